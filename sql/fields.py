"""Metadata fields as typed columns. One that no document has is refused, since SQL would read it as NULL."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..errors import InputError
from ..store.database import Database, literal
from ..store.location import Location
from ..store.manifests import Part, corpus_manifest
from ..store.run import StoredRun
from ..store.schema import DOCUMENTS, SENTENCE_SIZES, SENTENCES, Table
from ..wording import clean
from .values import Reading, read_columns

_STRING = r"'(?:[^']|'')*+'"
_KEY = rf"E?{_STRING}|\$\$.*?\$\$|\$\w+"
_COLUMN = r'(?:"metadata"|\bmetadata\b)(?:::JSON)?'
_FUNCTION = r"\bjson_(?:extract\w*|value)\s*\("
# The ways in which DuckDB reaches into JSON. Quotations and comments match too, so as to be passed over.
_ACCESS = re.compile(
    # `||` after a key is part of it, except after a bare ->>, which binds first.
    rf"(?:{_COLUMN}\)?\s*(?:(?P<tight>->>(?!\s*\())|->>?|\[|\.{_FUNCTION})"
    rf'|{_FUNCTION}\s*(?:"?\w+"?\.)?{_COLUMN}\s*,)[\s(]*'
    rf"(?P<keys>(?>{_KEY})|\[(?:\s*(?:{_KEY})\s*,?)+\])(?(tight)|(?!\s*\|\|))"
    rf'|{_COLUMN}\)?\.(?P<name>\w+\b(?!\s*\()|"[^"]*")'
    r"|(?P<own>\b(?:AS|FROM|JOIN)\s+metadata\b(?![-.\[])|\)\s*metadata\b|\bmetadata\s+AS\s*\()"
    rf'|{_STRING}|\$\$.*?\$\$|"[^"]*"|--[^\n]*|/\*.*?\*/',
    re.IGNORECASE | re.DOTALL,
)
_JSON_COLUMNS = {DOCUMENTS: "metadata", SENTENCES: "sentence_attributes"}
_CELLS = """
    SELECT unnest(json_keys({column})) AS name, unnest({column} ->> '$.*') AS value,
        unnest(json_type({column}, '$.*')) IN ('ARRAY', 'OBJECT') AS nested
    FROM {table} WHERE {column} NOT NULL
"""


@dataclass(frozen=True)
class Field:
    """A field of the documents' metadata, or an attribute of sentences. `table` says which."""

    name: str
    table: Table
    reading: Reading

    @property
    def sql(self) -> str:
        """SQL for the field's typed value, in a query of its table."""
        return self.reading.sql(self.stored_sql)

    @property
    def stored_sql(self) -> str:
        """SQL for the field's text as it was stored."""
        return f"({_JSON_COLUMNS[self.table]} ->> {literal(json_pointer(self.name))})"


def typed_fields(
    run: StoredRun, table: Table = DOCUMENTS, date_format: str | None = None
) -> dict[str, Field]:
    """Return the fields of `documents` or of `sentences`, by name. Their types take one read of the table."""
    parts = corpus_manifest(run.location, run.header).parts
    # The sentences that --only-words left out have their say, so that a field's type is that of a full run.
    names = (table.name, SENTENCE_SIZES.name) if table is SENTENCES else (table.name,)
    return _typed_fields(run.location, table, tuple(p for p in parts if p.table in names), date_format)


@lru_cache(maxsize=16)
def _typed_fields(
    run: Location, table: Table, parts: tuple[Part, ...], date_format: str | None
) -> dict[str, Field]:
    column = _JSON_COLUMNS[table]
    tables = [table, SENTENCE_SIZES] if table is SENTENCES else [table]
    rows = " UNION ALL ".join(f"SELECT {column} FROM {source.name}" for source in tables)
    cells = _CELLS.format(column=column, table=f"({rows})")
    readings = read_columns(Database.of_parts(run, tables, parts), cells, date_format=date_format)
    return {name: Field(name, table, reading) for name, reading in readings.items()}


def metadata_fields(run: StoredRun) -> list[str]:
    """Return the names of the documents' fields."""
    rows = run.database.once("SELECT DISTINCT unnest(json_keys(metadata)) AS key FROM documents ORDER BY 1")
    return [row["key"] for row in rows]


def spelling_among(fields: Sequence[str], name: str) -> str | None:
    """Return the field that a user means by this name, which may be in any case."""
    spellings = {field.lower(): field for field in fields} | {field: field for field in fields}
    return spellings.get(clean(name)) or spellings.get(clean(name).lower())


def attribute_among(attributes: Sequence[str], name: str) -> str | None:
    """Return the attribute of sentences that a user means by this name.

    A vertical file's `<speech party="...">` gives `speech_party`, which `party` finds if no other ends so.
    """
    endings = [key for key in attributes if key.lower().endswith(f"_{name.strip().lower()}")]
    return spelling_among(attributes, name) or (endings[0] if len(endings) == 1 else None)


def no_such_field(name: str, fields: Sequence[str]) -> InputError:
    return InputError(f"The documents have no field {name!r}. They have: {', '.join(fields) or 'none'}.")


def json_pointer(field: str) -> str:
    return "/" + field.replace("~", "~0").replace("/", "~1")


def check_fields(run: StoredRun, query: str, values: Mapping[str, Any]) -> None:
    """Refuse SQL that names a field which is not there, unless it has a `metadata` of its own."""
    found = list(_ACCESS.finditer(query))
    named = [match["name"].strip('"') for match in found if match["name"]]
    for match in found:
        keys = re.findall(_KEY, match["keys"] or "", _ACCESS.flags)
        named += filter(None, (_field(key, values) for key in keys))
    if named and not any(match["own"] for match in found):
        fields = metadata_fields(run)
        if absent := [name for name in named if name not in fields]:
            raise no_such_field(absent[0], fields)


def _field(key: str, values: Mapping[str, Any]) -> str | None:
    if key.endswith("'"):
        path = key.partition("'")[2][:-1].replace("''", "'")
    else:
        path = key[2:-2] if key.startswith("$$") else values.get(key[1:], "")
    return field_of_path(path) if isinstance(path, str) else None


def field_of_path(path: str) -> str | None:
    """Return the field with which a key, a JSON pointer or a JSON path begins."""
    if path.startswith("/"):
        return path.split("/")[1].replace("~1", "/").replace("~0", "~")
    if path.startswith("$"):
        first = re.match(r'\$\.("[^"]*"|[^.[*]+)', path)
        return first[1].strip('"') if first else None
    return path

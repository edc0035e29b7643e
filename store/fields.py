"""The documents' metadata fields. One that no document has is refused, since SQL would read it as NULL."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..inputs.errors import InputError
from ..inputs.text.unicode import clean
from .run import StoredRun

_STRING = r"'(?:[^']|'')*'"
# The ways in which DuckDB reaches into JSON. Strings and comments match too, so as to be passed over.
_ACCESS = re.compile(
    r"(?:\bmetadata\s*(?:->>?|\[)|\bjson_(?:extract\w*|value)\(\s*(?:\w+\.)?metadata\s*,)"
    rf"\s*(?:(?P<path>{_STRING})|\$(?P<parameter>\w+))(?!\s*\|\|)"
    rf'|\bmetadata\.(?P<name>\w+\b(?!\()|"[^"]*")|{_STRING}|--.*',
    re.IGNORECASE,
)


def metadata_fields(run: StoredRun) -> list[str]:
    rows = run.database.rows("SELECT DISTINCT unnest(json_keys(metadata)) AS key FROM documents ORDER BY 1")
    return [row["key"] for row in rows]


def spelling_among(fields: Sequence[str], name: str) -> str | None:
    """The field that a user means by this name, which may be in any case."""
    spellings = {field.lower(): field for field in fields} | {field: field for field in fields}
    return spellings.get(clean(name)) or spellings.get(clean(name).lower())


def no_such_field(name: str, fields: Sequence[str]) -> InputError:
    return InputError(f"The documents have no field {name!r}. They have: {', '.join(fields) or 'none'}.")


def json_pointer(field: str) -> str:
    return "/" + field.replace("~", "~0").replace("/", "~1")


def check_fields(run: StoredRun, query: str, values: Mapping[str, Any]) -> None:
    """Refuse SQL that names a field which is not there."""
    named = [name for match in _ACCESS.finditer(query) if (name := _field(match, values))]
    fields = metadata_fields(run) if named else []
    for name in named:
        if name not in fields:
            raise no_such_field(name, fields)


def _field(match: re.Match[str], values: Mapping[str, Any]) -> str | None:
    if match["name"]:
        return match["name"].strip('"')
    path = match["path"][1:-1].replace("''", "'") if match["path"] else values.get(match["parameter"])
    if not isinstance(path, str):
        return None
    if path.startswith("/"):
        return path.split("/")[1].replace("~1", "/").replace("~0", "~")
    if path.startswith("$"):
        first = re.match(r'\$\.("[^"]*"|[^.[*]+)', path)
        return first[1].strip('"') if first else None
    return path

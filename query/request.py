"""A request for occurrences, and the SQL that answers it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, cast

import duckdb
import pyarrow as pa

from ..errors import InputError
from ..inputs.corpus.documents import json_safe
from ..inputs.text.matching import match_key, name_of_key
from ..sql.fields import json_pointer, metadata_fields, no_such_field, spelling_among
from ..sql.listed_uses import every_word, searching_uses
from ..sql.word_search import ASKED, MATCHES, by_key
from ..store.layout import Store
from ..store.run import StoredRun
from ..store.schema import TOKENS
from .columns import OWN, Columns, Grouping, find_grouping, has_targets

Unit = Literal["words", "targets", "pieces"]

# The columns that occurrences always have. Marked targets have a `target_id` too, and words a `word_id`.
BASE = ("token_id", "token_count", "sentence_id", "word_start", "word_end", "word", "query", "spelling")
# Words are not ordered by token_id, since a treebank's words can share one.
_ORDER = {"words": "sentence_id, word_id, word_end", "targets": "target_id", "pieces": "token_id"}
# The key by which uses are one word if they are spelt alike, even in a run with a field called `word`.
SPELLING = "word.word"
_DOCUMENT_ROWS = ("SELECT document_id FROM documents", ["document_id"], dict[str, Any]())
# A query that grows with the corpus goes to disk past this limit.
SMALL_MEMORY = "SET memory_limit = '400MB'; SET threads = 1"


@dataclass(frozen=True)
class Request:
    """Which occurrences are wanted: those of `words`, or of every word, that meet all the `conditions`.

    `key` says which uses count as one word, and is None for their spelling. `where` is the user's own
    condition, which is among the `conditions` too. `values` are the conditions' parameters. `layer` is the
    one whose clusters the column `cluster` has.
    """

    run: StoredRun
    words: tuple[str, ...] | None
    unit: Unit
    key: Grouping | None = None
    where: str | None = None
    conditions: tuple[str, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    date_format: str | None = None
    layer: int | None = None

    @cached_property
    def columns(self) -> Columns:
        key = self.key.name if self.key else None
        return Columns(self.run, self.date_format, self.layer, key, self.unit == "targets")

    @property
    def base(self) -> dict[str, str]:
        """The columns that an `Occurrences` holds, each with its SQL."""
        base = {name: name for name in BASE}
        if self.unit == "pieces":
            return base | {"word": "type", "word_start": "char_start", "word_end": "char_end"}
        own_id = "target_id" if self.unit == "targets" else "word_id"
        return base | {own_id: own_id}

    @property
    def order(self) -> str:
        """The SQL of corpus order."""
        return _ORDER[self.unit]

    def meeting(self, condition: str, **values: Any) -> "Request":
        """Add a condition that bertspace itself wrote."""
        return replace(self, conditions=(*self.conditions, condition), values={**self.values, **values})

    @contextmanager
    def reading(
        self,
        *sql: str | None,
        held: pa.Table | None = None,
        documents: bool = False,
        blame: str | None = None,
    ) -> Iterator["Cursor"]:
        """Get ready to query the occurrences, with every column that the expressions `sql` name.

        With `held`, those rows are queried, and the search is not made again. They have a `_row` number.
        With `documents`, a row is a document, which is cheaper where the SQL names nothing finer.
        """
        try:
            if held is not None:
                with self._holding(held, sql) as cursor:
                    yield cursor
                return
            rows, present, values = _DOCUMENT_ROWS if documents else self._rows()
            condition = " AND ".join(f"({condition}\n)" for condition in self.conditions) or "true"
            source = self.columns.joined(rows, present, *self.conditions, *sql)
            source = f"(FROM {source} WHERE {condition}) AS {OWN}"
            named = " ".join([source, *filter(None, sql), "match_key"])
            if MATCHES in rows:
                ready = searching_uses(self.run, named, self.words or ())
            else:
                ready = self.run.database.reading(named)
            with ready as connection:
                yield Cursor(connection, source, {**self.values, **values})
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            cause = str(error).partition("LINE ")[0].strip()
            blame = blame or (f"--where {self.where!r}" if self.where else "The query")
            if unknown := re.search(r'Referenced column "(.+?)" (?:was )?not found', cause):
                cause = str(self.columns.no_such_column(unknown[1]))
            raise InputError(f"{blame}: {cause}") from None

    def check(self, *sql: str, blame: str | None = None) -> None:
        """Refuse the conditions, or these expressions, if DuckDB cannot bind them. No row is read."""
        with replace(self, words=None).reading(*sql, blame=blame) as cursor:
            cursor.table(f"SELECT {', '.join(['token_id', *sql])} FROM {cursor.source} LIMIT 0")

    @contextmanager
    def _holding(self, held: pa.Table, sql: Sequence[str | None]) -> Iterator["Cursor"]:
        present = [name for name in self.base if name in held.column_names]
        source = self.columns.joined("FROM temp.held_uses", present, *sql)
        numbered = held.select(present).append_column("_row", pa.arange(0, len(held)))
        with self.run.database.reading(" ".join([source, *filter(None, sql)])) as connection:
            # As a table it has a known size, so that DuckDB looks its few rows up in the large tables.
            connection.register("arrow_uses", numbered)
            connection.execute("CREATE OR REPLACE TEMP TABLE held_uses AS FROM arrow_uses")
            connection.unregister("arrow_uses")
            yield Cursor(connection, source, dict(self.values))

    def _rows(self) -> tuple[str, list[str], dict[str, Any]]:
        """Return the query for the words' uses before any condition, its columns, and its parameters."""
        fold = folds_case(self.run)
        values: dict[str, Any] = {}
        searched = self.words is not None and self.key is None
        if self.unit == "pieces":
            own = {column.name: column.name for column in TOKENS.columns}
            own |= {"token_count": "1::BIGINT", "query": "type", "spelling": "type"}
            table = "tokens"
            if self.words is not None:
                table += " WHERE type IN (SELECT unnest($_asked))"
                values["_asked"] = list(self.words)
            return _select(own, table), list(own), values
        own = {"token_id": "token_start", "token_count": "token_count::BIGINT", "sentence_id": "sentence_id"}
        if self.unit == "targets":
            own |= {"target_id": "target_id", "word": "target", "word_start": "char_start"}
            own["word_end"] = "char_end::BIGINT"
            table, name = "targets", "target"
            if searched:
                table += f" JOIN ({ASKED}) ON key = match_key(target, {fold})"
                values["_asked"] = json.dumps(by_key(self.run, self.words or (), fold_case=fold))
        else:
            own |= {"word_id": "word_id", "word": "word", "word_start": "word_start"}
            own["word_end"] = "word_end::BIGINT"
            table, name = (MATCHES, "word") if searched else every_word(self.run)
        own["spelling"] = _spelled(own["word"], fold)
        own["query"] = _spelled(name, fold)
        if searched:
            lower = "lower(replace(query, 'I', 'ı'))" if self.run.turkic else "lower(query)"
            own["query"] = lower if fold else "query"
        rows = _select(own, table)
        if self.key:
            first, *others = (f"({criterion.sql})::VARCHAR" for criterion in self.key.criteria)
            key = " || ', ' || ".join([_spelled(first, fold), *others])
            rows = _select(
                {column: column for column in own} | {"query": key}, self.columns.joined(rows, own, key)
            )
            if self.words is not None:
                rows += f" WHERE match_key({key}, {fold}) IN (SELECT unnest($_keys))"
                values["_keys"] = [word_key(self.run, word) for word in self.words]
        return rows, list(own), values


@dataclass(frozen=True)
class Cursor:
    """A connection on which occurrences can be queried. `source` is their FROM clause."""

    connection: duckdb.DuckDBPyConnection
    source: str
    values: dict[str, Any]

    def execute(self, query: str, **values: Any) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(query, self.bound(query) | values)

    def table(self, query: str, **values: Any) -> pa.Table:
        return self.connection.sql(query, params=self.bound(query) | values).to_arrow_table()

    def bound(self, query: str) -> dict[str, Any]:
        """Return the parameters that this query has. DuckDB refuses any others."""
        names = set(re.findall(r"\$(\w+)", query))
        return {name: value for name, value in self.values.items() if name in names}


def request_for(
    run: StoredRun,
    words: str | Iterable[str] | None = None,
    *,
    key: str | None = None,
    unit: str | None = None,
    where: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    metadata: Mapping[str, Any] | None = None,
    date_format: str | None = None,
) -> Request:
    """Check what a user asked for. By default any marked targets are meant, by their `lemma`."""
    if unit not in (None, *_ORDER):
        raise InputError(f"unit={unit!r}: choose from {', '.join(_ORDER)}.")
    if unit == "targets" and not has_targets(run):
        raise InputError(f"{run.location} has no marked targets. `embed --span-column` stores them.")
    chosen = cast(Unit, unit or ("targets" if has_targets(run) else "words"))
    if where is not None and not (isinstance(where, str) and where.strip()):
        raise InputError(f"--where {where!r}: give a SQL condition, such as year > 1800, or leave it out.")
    asked = None if words is None else tuple(str(word) for word in as_list(words))
    request = Request(run, asked, chosen, date_format=date_format)
    if key is None and chosen == "targets" and spelling_among(metadata_fields(run), "lemma"):
        key = "lemma"
    if key not in (None, SPELLING):
        request = _keyed(request, find_grouping(request.columns, str(key), "--key"))
    for number, (name, wanted) in enumerate((metadata or {}).items()):
        request = _with_values(request, number, name, wanted)
    if unused := sorted((parameters or {}).keys() - set(re.findall(r"\$(\w+)", where or ""))):
        raise InputError(f"where= has no ${unused[0]}, so that parameter would change nothing.")
    if where is not None:
        request.columns.check(where, f"--where {where!r}", parameters)
        request = replace(request.meeting(where, **(parameters or {})), where=where)
        request.check()
    return request


def folds_case(run: Store) -> bool:
    """Whether words match in any case, as they do if the model is uncased."""
    return bool(run.header.provenance["lowercases"])


def word_name(run: StoredRun, word: str) -> str:
    """Spell a word as results name it: without its typesetting, and in lower case if the model is uncased."""
    key = word_key(run, word)
    return name_of_key(key) if folds_case(run) else key


def word_key(run: StoredRun, word: str) -> str:
    """Return a key that is the same for all spellings that find the same occurrences."""
    return match_key(word, fold_case=folds_case(run), turkic=run.turkic)


def as_list(given: Any) -> list[Any]:
    """A lone value counts as a list of one."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _keyed(request: Request, key: Grouping) -> Request:
    if [criterion.sql for criterion in key.criteria] in ([f"{OWN}.query"], [f"{OWN}.spelling"]):
        return request
    if request.unit == "pieces":
        raise InputError(f"--key {key.name} is for whole words or targets, and not for pieces.")
    request.check(key.sql, blame=f"--key {key.name!r}")
    return replace(request, key=key)


def _with_values(request: Request, number: int, name: str, wanted: Any) -> Request:
    """Keep the documents whose field has one of these values. None stands for no value."""
    field = request.columns.field(name, of_sentences=False)
    if field is None:
        raise no_such_field(name, metadata_fields(request.run))
    # Both sides are read as the field's type, so that 1850, 1850.0 and "1850" are one year.
    allowed = [json_safe(value) for value in as_list(wanted)]
    listed = f"SELECT {field.reading.sql('value')} FROM unnest($_values{number}::JSON ->> '$[*]') AS t(value)"
    stored = f"({OWN}.metadata ->> $_field{number})"
    typed = field.reading.sql(stored)
    condition = f"{typed} IN ({listed}) OR list_contains($_values{number}::JSON ->> '$[*]', {stored})"
    if None in allowed:
        condition += f" OR {typed} IS NULL"
    values = {f"_field{number}": json_pointer(field.name), f"_values{number}": json.dumps(allowed)}
    return request.meeting(condition, **values)


def _spelled(text: str, fold: bool) -> str:
    """The SQL of `word_name`."""
    return f"word_name({text})" if fold else f"match_key({text}, false)"


def _select(columns: Mapping[str, str], source: str) -> str:
    return f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in columns.items())} FROM {source}"

"""Runs a user's SQL, or a named query, on a run. Every door calls `run_query`, and so has the same checks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from ..errors import InputError
from ..store.database import as_dicts
from ..store.run import StoredRun
from ..store.schema import Table
from .corpus_size import document_sizes, is_counted, is_sample, knows_its_size, sample_note, unlisted_note
from .fields import check_fields, no_such_field, spelling_among, typed_fields
from .listed_uses import forms_of, searching_uses
from .named import NamedQuery, bound, find_query
from .spellings import search_notes
from .word_search import MATCHES

DOCUMENT_FIELDS = "document_fields"

# What a named query has in the place of `{uses}`: a word's uses by document. A sample has them counted.
_FOUND_USES = f"SELECT document_id, 1 AS uses FROM {MATCHES} JOIN sentences USING (sentence_id)"
_COUNTED_USES = """
    SELECT document_id, uses FROM corpus_counts
    WHERE match_key(form, $_folds) IN (SELECT match_key(unnest($_forms::TEXT[]), $_folds))
"""
_OF_ENCODED_TEXT = {"sentences", "tokens", "types", "words", "word_index"}


@dataclass(frozen=True)
class Answer:
    """The results of a query's statements that have rows. Fetch each before asking for the next.

    `note` says what the user must know to read them, such as that a table was never computed.
    """

    results: Iterator[DuckDBPyConnection]
    note: str | None


@contextmanager
def run_query(run: StoredRun, query: str | NamedQuery | Table, values: Mapping[str, Any]) -> Iterator[Answer]:
    """Run SQL text or a named query, with `values` bound to its parameters, or read a whole table.

    A metadata field that no document has, a parameter without a value and a value without a parameter are
    refused before anything is run. DuckDB's errors become `InputError`, also while rows are fetched.
    """
    if isinstance(query, NamedQuery):
        text, running = query.text, _named(run, query, values)
    elif isinstance(query, Table):
        text, running = f"FROM {query.name}", _whole(run, query)
    else:
        text, running = query, _own(run, query, values)
    try:
        notes = list(_named_notes(run, text, values.get("word"))) if isinstance(query, NamedQuery) else []
        with running as results:
            yield Answer(results, " ".join(filter(None, [_note_on(run, text), *notes])) or None)
    except duckdb.Error as error:
        raise InputError(str(error)) from None


def named_rows(run: StoredRun, name: str, **values: Any) -> list[dict[str, Any]]:
    """Return all the rows of a named query."""
    with run_query(run, find_query(name), values) as answer:
        return as_dicts(next(answer.results))


def parameters(given: Sequence[str]) -> dict[str, str]:
    """Read the values of `--param NAME=VALUE`."""
    if malformed := [text for text in given if "=" not in text]:
        raise InputError(f"--param {malformed[0]}: write NAME=VALUE.")
    return dict(text.split("=", 1) for text in given)


def document_fields_view(run: StoredRun) -> str:
    """Return the statement that makes the view with a typed column for each metadata field."""
    columns = ["document_id"]
    for name, field in typed_fields(run).items():
        quoted = (name or "unnamed").replace('"', '""')
        columns.append(f'{field.sql} AS "{quoted}"')
    return f"CREATE VIEW IF NOT EXISTS {DOCUMENT_FIELDS} AS SELECT {', '.join(columns)} FROM documents"


@contextmanager
def _own(run: StoredRun, text: str, values: Mapping[str, Any]) -> Iterator[Iterator[DuckDBPyConnection]]:
    check_fields(run, text, values)
    # With every table, since the user's views and macros can read one without its name in the text.
    with run.database.for_statements(text).reading() as connection:
        statements = connection.extract_statements(text)
        wanted = {name for statement in statements for name in statement.named_parameters}
        if missing := sorted(wanted - values.keys()):
            raise InputError(f"The query needs --param {missing[0]}=... (in Python, {missing[0]}=...).")
        if unused := sorted(values.keys() - wanted):
            raise InputError(f"The query has no ${unused[0]}, so a value for it would change nothing.")
        if DOCUMENT_FIELDS in text.lower():
            connection.execute(document_fields_view(run))
        yield _results(connection, statements, values)


@contextmanager
def _whole(run: StoredRun, table: Table) -> Iterator[Iterator[DuckDBPyConnection]]:
    with run.database.reading(table.name) as connection:
        yield iter([connection.execute(f"FROM {table.name}")])


def _results(
    connection: DuckDBPyConnection, statements: Sequence[Any], values: Mapping[str, Any]
) -> Iterator[DuckDBPyConnection]:
    for statement in statements:
        result = connection.execute(statement, {name: values[name] for name in statement.named_parameters})
        silent = statement.type.name in ("CREATE", "SET")
        if not silent and [column[0] for column in result.description] != ["Success"]:
            yield result


@contextmanager
def _named(
    run: StoredRun, query: NamedQuery, given: Mapping[str, Any]
) -> Iterator[Iterator[DuckDBPyConnection]]:
    text, values = bound(run, query.name, given)
    if "{sizes}" in text:
        text = text.replace("{sizes}", document_sizes(run))
        values["_is_counted"] = is_counted(run, values["word"])
    if "{uses}" in text:
        text = text.replace("{uses}", _COUNTED_USES if is_sample(run) else _FOUND_USES)
        values["_is_sample"] = is_sample(run)
        if is_sample(run):
            values |= {"_forms": forms_of(run, [values.pop("word")]), "_folds": run.provenance["lowercases"]}
    if "{field}" in text:
        fields = typed_fields(run)
        asked = values.pop("field")
        if (name := spelling_among(list(fields), asked)) is None:
            raise no_such_field(asked, list(fields))
        text = text.replace("{field}", fields[name].sql)
    if MATCHES in text:
        words = [values.pop("word")]
        ready = searching_uses(run, text, words)
    else:
        ready = run.database.reading(text)
    with ready as connection:
        yield iter([connection.execute(text, values)])


def _named_notes(run: StoredRun, text: str, word: Any) -> Iterator[str]:
    """Say what a named query's counts are of, why a word's may fall short, or why it has no rate."""
    if is_sample(run) and "{words}" in text:
        yield "This run is a sample, and these are the counts in its ordinary sentences."
    if word is None or not (MATCHES in text or "{uses}" in text):
        return
    if is_sample(run) and MATCHES in text:
        yield sample_note(run)
    yield from search_notes(run, forms_of(run, [str(word)]))
    if not is_counted(run, str(word)):
        yield unlisted_note(run, str(word))
    if "{sizes}" in text and not knows_its_size(run):
        yield "This run did not count the words that --only-words left out. For rates, embed it anew."


def _note_on(run: StoredRun, text: str) -> str | None:
    """Say which of the query's tables are empty or out of date, since that would pass for a finding."""
    text = re.sub(r"--.*", "", text.lower())
    read = set(re.findall(r'\b(?:from|join)\s+"?(\w+)', text))
    contents = run.contents()
    stale = read & {table for result in contents.stale.values() for table in result.tables}
    said = []
    if missing := sorted(
        name for name in (read - stale) & run.database.tables.keys() if not contents.parts(name)
    ):
        said.append(f"Not computed for this run, and so empty: {', '.join(missing)}.")
    if stale:
        said.append(f"Rows of {', '.join(sorted(stale))} are left out. {contents.staleness}")
    if is_sample(run) and (partial := sorted(read & _OF_ENCODED_TEXT)):
        said.append(
            f"This run is a sample: only the sentences that were drawn are in {', '.join(partial)}. The "
            "drawn uses are in sampled_uses, and the corpus's counts in corpus_counts."
        )
    if DOCUMENT_FIELDS in read:
        for name, field in typed_fields(run).items():
            if field.reading.doubt and name.lower() in text:
                said.append(f"The field {name} is text here, not dates: {field.reading.doubt}.")
    return " ".join(said) or None

"""Runs a user's SQL on a run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from ..errors import InputError
from ..store.given_labels import BEHIND
from ..store.run import StoredRun


@contextmanager
def executing(
    run: StoredRun, text: str, values: Mapping[str, Any]
) -> Iterator[Iterator[duckdb.DuckDBPyConnection]]:
    """Yields the results of those statements that have rows. Fetch each before asking for the next."""
    try:
        # With every table, since their own views and macros can read one without its name in the text.
        with run.database.for_statements(text).reading() as connection:
            yield _results(connection, text, values)
    except duckdb.Error as error:
        raise InputError(str(error)) from None


def parameters(given: Sequence[str]) -> dict[str, str]:
    if malformed := [one for one in given if "=" not in one]:
        raise InputError(f"--param {malformed[0]}: write NAME=VALUE.")
    return dict(one.split("=", 1) for one in given)


def uncomputed_note(run: StoredRun, text: str) -> str | None:
    """An empty table would otherwise pass for a finding."""
    read = set(re.findall(r'\b(?:from|join)\s+"?(\w+)', re.sub(r"--.*", "", text.lower())))
    contents = run.contents()
    stale = read & {table for one in contents.stale.values() for table in one.tables}
    missing = sorted(name for name in (read - stale) & run.database.tables.keys() if not contents.parts(name))
    said = [f"Not computed for this run, and so empty: {', '.join(missing)}."] * bool(missing)
    said += [f"Rows of {', '.join(sorted(stale))} are left out. {contents.staleness}"] * bool(stale)
    said += [BEHIND] * (any("label" in name for name in read) and contents.labels_are_behind(run.location))
    return " ".join(said) or None


def _results(
    connection: duckdb.DuckDBPyConnection, text: str, values: Mapping[str, Any]
) -> Iterator[duckdb.DuckDBPyConnection]:
    for statement in connection.extract_statements(text):
        if missing := sorted(set(statement.named_parameters) - values.keys()):
            raise InputError(f"The query needs --param {missing[0]}=... (in Python, {missing[0]}=...).")
        result = connection.execute(statement, {name: values[name] for name in statement.named_parameters})
        silent = statement.type.name in ("CREATE", "SET")
        if not silent and [column[0] for column in result.description] != ["Success"]:
            yield result

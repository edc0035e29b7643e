"""The command `bertspace sql`: one query, statements from a pipe, or a prompt."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..wording import printable
from .printing import FORMATS, print_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from ..sql.named import NamedQuery
    from ..store.run import StoredRun


@click.command()
@click.argument("run", required=False)
@click.argument("query", required=False)
@click.option("--name", metavar="QUERY", help="Run a named query.")
@click.option("--list", "listing", is_flag=True, help="List the named queries.")
@click.option("--param", multiple=True, metavar="NAME=VALUE", help="Bind $NAME. May be repeated.")
@click.option("--format", type=click.Choice(FORMATS), default="table", show_default=True)
def sql(
    run: str | None, query: str | None, name: str | None, listing: bool, param: list[str], format: str
) -> None:
    """Query a run's tables with DuckDB.

    Without a QUERY, a prompt reads statements.
    """
    from ..api.analyses import TABLES
    from ..sql.named import find_query
    from ..sql.statements import parameters
    from ..store.location import Location
    from ..store.run import RunFolder

    if listing:
        _list_queries(format)
        return
    if run is None:
        raise InputError("sql needs a RUN, or --list.")
    if name and query:
        raise InputError("Give a QUERY or --name, not both.")
    values, stored = parameters(param), RunFolder(Location.of(run), TABLES).open()
    if name:
        _run(stored, find_query(name), values, format)
    elif query is not None or not sys.stdin.isatty():
        _run(stored, sys.stdin.read() if query is None else query, values, format)
    else:
        _prompt(stored, values, format)


def _list_queries(format: str) -> None:
    from ..sql.named import named_queries

    rows = [
        (
            query.name,
            " ".join(
                known.name if known.default is None else f"[{known.name}]" for known in query.parameters
            ),
            query.description,
        )
        for query in named_queries().values()
    ]
    print_rows(("name", "parameters", "description"), rows, format)


def _run(run: "StoredRun", query: "str | NamedQuery", values: dict[str, Any], format: str) -> None:
    from ..sql.statements import run_query

    with run_query(run, query, values) as answer:
        for result in answer.results:
            _print(result, format)
    if answer.note:
        print(printable(answer.note), file=sys.stderr)


def _print(result: "DuckDBPyConnection", format: str) -> None:
    first = result.fetchmany(10_000)  # before any output, so that an error leaves none

    def rows() -> Iterator[tuple[Any, ...]]:
        block = first
        while block:
            yield from block
            block = result.fetchmany(10_000)

    print_rows([column[0] for column in result.description], rows(), format)


def _prompt(run: "StoredRun", values: dict[str, str], format: str) -> None:
    """Read and run statements until the input ends. An error ends only its statement."""
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` its editing and history)
    print("End a statement with ;   SHOW TABLES; lists the tables   Ctrl-D leaves", file=sys.stderr)
    text = ""
    while True:
        try:
            text += input("  ... " if text else "sql> ") + "\n"
            if text.strip().lower().rstrip(";") in ("quit", "exit", ".quit", ".exit", "\\q"):
                return
            if _is_finished(text):
                statement, text = text, ""
                run = _as_it_is_now(run)
                # A --param serves the whole sitting, so a statement need not use it.
                _run(run, statement, _used_by(statement, values), format)
        except EOFError:
            print(file=sys.stderr)
            return
        except KeyboardInterrupt:
            print(file=sys.stderr)
            text = ""
        except InputError as error:
            print(error, file=sys.stderr)


def _used_by(text: str, values: dict[str, str]) -> dict[str, str]:
    import duckdb

    with suppress(duckdb.Error):  # running the text reports it
        names = {name for statement in duckdb.extract_statements(text) for name in statement.named_parameters}
        return {name: value for name, value in values.items() if name in names}
    return values


def _as_it_is_now(run: "StoredRun") -> "StoredRun":
    """Keep the connection, unless the run has grown or was replaced since the last statement."""
    from ..store.run import RunFolder

    now = RunFolder(run.location, run.tables).open()
    if now.header.fingerprints == run.header.fingerprints:
        return run
    print("The run has changed, and is opened again. Views and settings of yours are gone.", file=sys.stderr)
    return now


def _is_finished(text: str) -> bool:
    """Whether it holds no statement, or ends with a semicolon that is in no string and no comment."""
    import duckdb

    starts = [start for start, kind in duckdb.tokenize(text) if kind.name != "comment"]
    return not starts or text.encode()[starts[-1] :].startswith(b";")

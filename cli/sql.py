"""`bertspace sql`."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ..inputs.errors import InputError
from .printing import FORMATS, print_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from ..store.run import Run

HELP = "query a run's tables with DuckDB"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run's folder or URL")
    parser.add_argument(
        "query", nargs="?", metavar="QUERY", help="SQL; without it, a prompt reads statements"
    )
    parser.add_argument("--name", metavar="QUERY", help="run a named query")
    parser.add_argument("--list", action="store_true", help="list the named queries")
    parser.add_argument(
        "--param", action="append", default=[], metavar="NAME=VALUE", help="bind $NAME; may be repeated"
    )
    parser.add_argument("--format", choices=FORMATS, default="table", help="default: table")


def handle(arguments: argparse.Namespace) -> int:
    from ..sql.named import execute_named, find_query
    from ..store.run import open_run

    if arguments.list:
        _list_queries(arguments.format)
        return 0
    if arguments.run is None:
        raise InputError("sql needs a RUN, or --list.")
    if arguments.name and arguments.query:
        raise InputError("Give a QUERY or --name, not both.")
    if malformed := [one for one in arguments.param if "=" not in one]:
        raise InputError(f"--param {malformed[0]}: write NAME=VALUE.")
    values = dict(one.split("=", 1) for one in arguments.param)
    run = open_run(arguments.run)
    with run.connect() as connection:
        if arguments.query is None and not arguments.name:
            return _prompt(connection, values, arguments.format)
        with _plain_errors():
            if arguments.name:
                _print(execute_named(connection, run, arguments.name, values), arguments.format)
            else:
                _run(connection, arguments.query, values, arguments.format)
    _note_missing(run, find_query(arguments.name).text if arguments.name else arguments.query)
    return 0


def _note_missing(run: "Run", query: str) -> None:
    """An empty view would otherwise pass for a finding."""
    from ..store.schema import all_tables

    read = set(re.findall(r"\b(?:from|join)\s+(\w+)", re.sub(r"--.*", "", query.lower())))
    computed = {part.table for result in run.results().values() for part in result.parts}
    if missing := sorted((read & all_tables().keys()) - computed):
        print(f"Not computed for this run, and so empty: {', '.join(missing)}.", file=sys.stderr)


def _list_queries(format: str) -> None:
    from ..sql.named import named_queries

    rows = [
        (
            query.name,
            " ".join(one.name if one.default is None else f"[{one.name}]" for one in query.parameters),
            query.description,
        )
        for query in named_queries().values()
    ]
    print_rows(("name", "parameters", "description"), rows, format)


def _run(connection: "DuckDBPyConnection", text: str, values: dict[str, str], format: str) -> None:
    for statement in connection.extract_statements(text):
        if missing := sorted(set(statement.named_parameters) - values.keys()):
            raise InputError(f"The query needs --param {missing[0]}=...")
        result = connection.execute(statement, {name: values[name] for name in statement.named_parameters})
        if [column[0] for column in result.description] != ["Success"] and statement.type.name not in (
            "CREATE",
            "SET",
        ):
            _print(result, format)


def _print(result: "DuckDBPyConnection", format: str) -> None:
    first = result.fetchmany(10_000)  # before any output, so that an error leaves none

    def rows() -> Iterator[tuple[Any, ...]]:
        block = first
        while block:
            yield from block
            block = result.fetchmany(10_000)

    print_rows([column[0] for column in result.description], rows(), format)


def _prompt(connection: "DuckDBPyConnection", values: dict[str, str], format: str) -> int:
    """At a terminal an error ends only its statement. In a piped script it ends the script."""
    if not sys.stdin.isatty():
        with _plain_errors():
            _run(connection, sys.stdin.read(), values, format)
        return 0
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` its editing and history)
    print("End a statement with ;   SHOW TABLES; lists the tables   Ctrl-D leaves", file=sys.stderr)
    text = ""
    while True:
        try:
            text += input("  ... " if text else "sql> ") + "\n"
            if text.strip().lower().rstrip(";") in ("quit", "exit", ".quit", ".exit", "\\q"):
                return 0
            if _is_finished(text):
                statement, text = text, ""
                with _plain_errors():
                    _run(connection, statement, values, format)
        except EOFError:
            print(file=sys.stderr)
            return 0
        except KeyboardInterrupt:
            print(file=sys.stderr)
            text = ""
        except InputError as error:
            print(error, file=sys.stderr)


def _is_finished(text: str) -> bool:
    """Whether it holds no statement, or ends with a semicolon that is in no string and no comment."""
    import duckdb

    starts = [start for start, kind in duckdb.tokenize(text) if kind.name != "comment"]
    return not starts or text.encode()[starts[-1] :].startswith(b";")


@contextmanager
def _plain_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        raise InputError(str(error)) from None
    except RuntimeError as error:
        if "interrupted" not in str(error):  # how DuckDB reports Ctrl-C
            raise
        raise KeyboardInterrupt from None

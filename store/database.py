"""A run's tables as views in an in-memory DuckDB database, which locks nothing."""

import re
import tempfile
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress

import duckdb

from .errors import DamageError
from .header import Header
from .integrity import check_tables, fetch_small_tables
from .location import Location
from .manifests import Manifest, Part, check_part, current_manifests
from .schema import Table, all_tables

VIEWS = "views.sql"
_VIEWS_HEADING = "-- The tables of this run. In this folder: duckdb -init views.sql\n"


def open_database(run: Location, parts: Iterable[Part]) -> duckdb.DuckDBPyConnection:
    """Every table is a view over those of `parts` that are its own, and is empty if none is."""
    parts = list(parts)
    fetched = {} if run.local else fetch_small_tables(run, parts)
    parts = [part for part in parts if part.table not in fetched]
    check_tables(run, parts)
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            # DuckDB makes this folder when a query spills, and removes it again.
            "temp_directory": f"{tempfile.gettempdir()}/bertspace-spill-{uuid.uuid4().hex}",
        }
    )
    connection.execute("SET enable_progress_bar = false")
    if not run.local:
        connection.register_filesystem(run.filesystem)
        connection.execute("CREATE SCHEMA fetched")
    try:
        # DuckDB takes a path for a pattern.
        connection.execute(_views(parts, lambda path: re.sub(r"([*?[])", r"[\1]", (run / path).url)))
        for name in fetched.keys() & all_tables().keys():
            connection.from_arrow(fetched[name]).create(f"fetched.{name}")
            connection.execute(_view(all_tables()[name], f"fetched.{name}"))
    except duckdb.Error:
        for part in parts:
            check_part(run, part)
        raise
    return connection


def parts_of(manifests: Iterable[Manifest]) -> list[Part]:
    return [part for manifest in manifests for part in manifest.parts]


def save_views(run: Location, header: Header) -> None:
    """The same views with relative paths, for a copy of the run on a machine that has only DuckDB."""
    with suppress(DamageError):  # another result's damage is reported when that is read
        parts = parts_of(current_manifests(run, header).values())
        (run / VIEWS).write_bytes((_VIEWS_HEADING + _views(parts, str)).encode())


def _views(parts: list[Part], place: Callable[[str], str]) -> str:
    return "".join(
        _view(table, _files([place(part.path) for part in parts if part.table == name]))
        for name, table in all_tables().items()
    )


def _files(paths: list[str]) -> str | None:
    files = ", ".join("'" + path.replace("'", "''") + "'" for path in paths)
    return f"read_parquet([{files}], hive_partitioning = false)" if paths else None


def _view(table: Table, source: str | None) -> str:
    nothing = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
    if not source:
        return f"CREATE OR REPLACE VIEW {table.name} AS SELECT {nothing} WHERE false;\n"
    columns = ", ".join(
        f'"{column.name}"::JSON AS "{column.name}"' if column.type == "JSON" else f'"{column.name}"'
        for column in table.columns
    )
    return f"CREATE OR REPLACE VIEW {table.name} AS SELECT {columns} FROM {source};\n"

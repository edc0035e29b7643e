"""The SQL that shows Parquet files as a declared table."""

import os
from collections.abc import Callable, Iterable, Sequence

from .location import Location
from .macros import MACROS
from .manifests import Contents, Part
from .schema import Table

VIEWS = "views.sql"
_HEADING = "-- The tables of this run. In this folder: duckdb -init views.sql\n"


def save_views(run: Location, tables: Iterable[Table], contents: Contents) -> None:
    """With relative paths, for a copy of the run on a machine that has only DuckDB."""
    views = [
        failing_view(table, f"A manifest of {table.name} is damaged.")
        if table.name in contents.damaged
        else view(table, files(contents.parts(table.name), str))
        for table in tables
    ]
    macros = [statement for statement, _ in MACROS.values()]
    file, content = run / VIEWS, "".join([_HEADING, *views, *macros]).encode()
    if not file.exists() or file.read_bytes() != content:
        file.write_bytes(content)


def files(parts: Sequence[Part], place: Callable[[str], str]) -> str | None:
    """`place` turns a path within the run into one that DuckDB can open."""
    paths = ", ".join(literal(place(part.path)) for part in parts)
    # Two results may be of two releases, with different columns. Asking costs a look at every file.
    mixed = len({os.path.dirname(part.path) for part in parts}) > 1
    return f"read_parquet([{paths}], hive_partitioning = false, union_by_name = {mixed})" if parts else None


def view(table: Table, source: str | None) -> str:
    """A column that the source lacks is NULL, and without a source the table is empty."""
    rows = f"SELECT {_nulls(table)} WHERE false"
    if source:
        columns = ", ".join(f'"{one.name}"::{one.type} AS "{one.name}"' for one in table.columns)
        rows = f"SELECT {columns} FROM ({rows} UNION ALL BY NAME FROM {source})"
    return f"CREATE OR REPLACE VIEW {table.name} AS {rows};\n"


def failing_view(table: Table, message: str) -> str:
    """A query that reads this fails as it is bound, before the optimiser could fold the error away."""
    macro = f"CREATE OR REPLACE MACRO damage_of_{table.name}() AS"
    rows = f"SELECT {_nulls(table)} FROM range(damage_of_{table.name}())"
    return f"{macro} 0; CREATE OR REPLACE VIEW {table.name} AS {rows}; {macro} error({literal(message)});\n"


def _nulls(table: Table) -> str:
    return ", ".join(f'NULL::{one.type} AS "{one.name}"' for one in table.columns)


def literal(text: str) -> str:
    """Quote a text for SQL."""
    return "'" + text.replace("'", "''") + "'"

"""The tables that `run.map` has saved. No code declares them, so their manifests give their columns."""

import re

from ..errors import DamageError
from .location import Location
from .manifests import MAP, manifest_names, read_manifest, remedy
from .schema import Column, Table

# So begins the name of the result that holds such a table.
PREFIX = f"{MAP}_"
TABLE_NAME = re.compile("[a-z][a-z0-9_]{0,62}")
COLUMN_NAME = re.compile("[A-Za-z][A-Za-z0-9_]{0,62}")
_TYPE = re.compile(r"(BIGINT|BOOLEAN|DOUBLE|FLOAT|VARCHAR)(\[\])?")


def mapped_table(name: str, types: dict[str, str]) -> Table:
    """Declare the table that has a `token_id`, and columns of these DuckDB types, which it offers."""
    own = {column: kind for column, kind in types.items() if column != "token_id"}
    columns = [Column(column, kind, "from the function") for column, kind in own.items()]
    return Table(
        name,
        "a row of the store",
        (Column("token_id", "BIGINT", "the row"), *columns),
        offers=tuple((column, f'"{column}"') for column in own),
        mapped=True,
    )


def mapped_tables(run: Location) -> tuple[Table, ...]:
    """List the run's mapped tables, whether they are current or stale.

    One with a damaged manifest has only a `token_id`, so that a query which reads it is told of the damage.
    """
    tables = []
    for result, version in sorted(manifest_names(run).items()):
        name = result.removeprefix(PREFIX)
        if name == result or not TABLE_NAME.fullmatch(name):
            continue
        try:
            manifest = read_manifest(run, result, version)
        except DamageError:
            tables.append(mapped_table(name, {}))
            continue
        if manifest is None:
            continue
        types = manifest.columns.get(name, {})
        # These become part of SQL statements, and a run may come from anyone.
        if not all(COLUMN_NAME.fullmatch(column) and _TYPE.fullmatch(str(types[column])) for column in types):
            raise DamageError(f"{run}/tables/{result}.json is damaged. {remedy(result)}")
        tables.append(mapped_table(name, types))
    return tuple(tables)

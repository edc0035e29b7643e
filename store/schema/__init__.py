"""Every SQL table, declared once. Parquet files, empty views and the reference page all follow from this."""

import importlib
import pkgutil
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Column:
    """`type` is DuckDB's name for it."""

    name: str
    type: str
    meaning: str


@dataclass(frozen=True)
class Table:
    """`row` completes the phrase "a row is ..."."""

    name: str
    row: str
    columns: tuple[Column, ...]


LAYER = Column("layer", "INTEGER", "the model layer")
TYPE_ID = Column("type_id", "BIGINT", "the tokenizer's id")
TYPE = Column("type", "VARCHAR", "the word piece")


@cache
def all_tables() -> dict[str, Table]:
    """Each module of this package lists its own in `TABLES`."""
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return {table.name: table for module in modules for table in module.TABLES}

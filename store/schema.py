"""How a SQL table is declared. Its Parquet files, its view and its reference page all follow from that."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """`type` is DuckDB's name for it."""

    name: str
    type: str
    meaning: str


@dataclass(frozen=True)
class Table:
    """A table of a run. `row` completes the phrase "a row is ...".

    A table with a `token_id` can `offer` columns to occurrences, where `--where` and `--by` can name them.
    Each is a name and a SQL aggregate over one token's rows, in which `{layer}` is the layer in use.
    """

    name: str
    row: str
    columns: tuple[Column, ...]
    offers: tuple[tuple[str, str], ...] = ()


LAYER = Column("layer", "INTEGER", "the model layer")
TYPE_ID = Column("type_id", "BIGINT", "the tokenizer's id")
TYPE = Column("type", "VARCHAR", "the word piece")
SEGMENT = Column("segment", "INTEGER", "0 or 1")
BIN = (
    Column("bin_low", "DOUBLE", "inclusive"),
    Column("bin_high", "DOUBLE", "exclusive, except in the last bin"),
    Column("count", "BIGINT", "values in the bin"),
)
FREQUENCY_BIN = (
    Column("count_low", "BIGINT", "the least number of tokens of a type in this bin"),
    Column("count_high", "BIGINT", "the greatest"),
    Column("types", "BIGINT", "types in the bin"),
)
SPACE = Column("space", "VARCHAR", "`raw`, `centered` or `standardized`")
FIGURE = (
    Column("metric", "VARCHAR", "its name"),
    Column("value", "DOUBLE", "NULL where it cannot be measured"),
    Column("low", "DOUBLE", "of a 95% interval; for a `null_` metric, the least draw"),
    Column("high", "DOUBLE", "likewise, the greatest"),
)
RESAMPLED = Column("unit", "VARCHAR", "what was resampled: `documents`, or `sentences` where those are few")
SHARE = (
    Column("share", "DOUBLE", "of the word's occurrences in that group"),
    Column("low", "DOUBLE", "of a 95% interval; NULL with a single unit"),
    Column("high", "DOUBLE", "likewise"),
    RESAMPLED,
)

"""Batches of rows as CSV, Excel or Parquet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs.text.sheets import EXCEL_ROWS, Cell, as_text, write_workbook

VECTOR = "vector"
VECTOR_FIELD = pa.field(VECTOR, pa.list_(pa.float32()), metadata={"of": "an occurrence"})
_ROWS_AT_ONCE = 256
_WIDTHS = {"left": 60, "right": 60}


@dataclass(frozen=True)
class Table:
    """There is at least one batch, and they can be read once. `count` is their rows'."""

    batches: Iterable[pa.Table]
    count: int
    caption: str = ""


def write_csv(file: BinaryIO, table: Table) -> None:
    """Excel needs the byte order mark."""
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    try:
        csv.writer(text).writerows(map(as_text, row) for row in cells(table))
    finally:
        text.detach()


def write_excel(file: BinaryIO, table: Table) -> None:
    if table.count >= EXCEL_ROWS:
        raise InputError(
            f"Excel holds {EXCEL_ROWS - 1:,} rows, and these are {table.count:,}. Write .csv or .parquet."
        )
    names = next(rows := cells(table))
    write_workbook(file, [(str(name), _WIDTHS.get(str(name), 14)) for name in names], rows)


def write_parquet(file: BinaryIO, table: Table) -> None:
    first = next(batches := iter(table.batches))
    with pq.ParquetWriter(file, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)


def cells(table: Table) -> Iterator[list[Cell]]:
    """The headings, and then each row. A vector becomes a column for each dimension."""
    for number, batch in enumerate(table.batches):
        rest, vectors = split_vectors(batch)
        if not number:
            yield [*rest.column_names, *(f"dim_{at}" for at in range(vectors.shape[1]))]
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            columns = [map(_cell, one.to_pylist()) for one in rest.slice(start, _ROWS_AT_ONCE).columns]
            numbers = shortest(vectors[start : start + _ROWS_AT_ONCE]).tolist()
            yield from ([*row, *vector] for *row, vector in zip(*columns, numbers, strict=True))


def split_vectors(batch: pa.Table) -> tuple[pa.Table, NDArray[np.float32]]:
    """Only occurrences have any. A query's column of that name is a column like any other."""
    if batch.schema.field(-1).metadata != VECTOR_FIELD.metadata:
        return batch, np.empty((len(batch), 0), np.float32)
    flat = batch[VECTOR].combine_chunks().flatten().to_numpy()
    return batch.drop_columns(VECTOR), flat.reshape(len(batch), -1)


def shortest(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    """Floats that print in the fewest digits which read back as the same float32."""
    numbers: NDArray[np.float64] = pa.array(vectors.ravel()).cast(pa.string()).cast(pa.float64()).to_numpy()
    return numbers.reshape(vectors.shape)


def _cell(value: Any) -> Cell:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value if isinstance(value, Cell) else str(value)

"""Writes a stream of rows as CSV, Excel or Parquet, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..errors import InputError
from ..report import spreadsheets

VECTOR = "vector"
# Its metadata tells the occurrences' vectors from a query's column of that name.
VECTOR_FIELD = pa.field(VECTOR, pa.list_(pa.float32()), metadata={"of": "an occurrence"})
_ROWS_AT_ONCE = 256
_WIDE_COLUMNS = {"left": 60, "right": 60}
_USUAL_WIDTH = 14


@dataclass(frozen=True)
class RowStream:
    """So many rows as `count`, in at least one batch. The batches can be read only once."""

    batches: Iterable[pa.Table]
    count: int
    caption: str = ""


def write_csv(file: BinaryIO, rows: RowStream) -> None:
    spreadsheets.write_csv(file, as_lists(rows))


def write_excel(file: BinaryIO, rows: RowStream) -> None:
    most = spreadsheets.EXCEL_ROWS - 1
    if rows.count > most:
        raise InputError(f"Excel holds {most:,} rows, and these are {rows.count:,}. Write .csv or .parquet.")
    lists = as_lists(rows)
    columns = [(name, _WIDE_COLUMNS.get(name, _USUAL_WIDTH)) for name in next(lists)]
    spreadsheets.write_workbook(file, columns, lists)


def write_parquet(file: BinaryIO, rows: RowStream) -> None:
    batches = iter(rows.batches)
    first = next(batches)
    with pq.ParquetWriter(file, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)


def as_lists(rows: RowStream) -> Iterator[list[Any]]:
    """Yield the headings, and then each row's values. A vector becomes a column for each dimension."""
    for number, batch in enumerate(rows.batches):
        others, vectors = split_vectors(batch)
        if not number:
            yield [*others.column_names, *dimension_names(vectors.shape[1])]
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            columns = [column.to_pylist() for column in others.slice(start, _ROWS_AT_ONCE).columns]
            numbers = shortest(vectors[start : start + _ROWS_AT_ONCE]).tolist()
            for *values, vector in zip(*columns, numbers, strict=True):
                yield values + vector


def dimension_names(dimensions: int) -> list[str]:
    return [f"dim_{number}" for number in range(dimensions)]


def split_vectors(batch: pa.Table) -> tuple[pa.Table, NDArray[np.float32]]:
    """Separate a batch's vectors from its other columns. Rows that have none get vectors of no length."""
    if batch.schema.field(-1).metadata != VECTOR_FIELD.metadata:
        return batch, np.empty((len(batch), 0), np.float32)
    flat = batch[VECTOR].combine_chunks().flatten().to_numpy()
    return batch.drop_columns(VECTOR), flat.reshape(len(batch), -1)


def shortest(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return floats that print in the fewest digits which read back as the same float32."""
    numbers: NDArray[np.float64] = pa.array(vectors.ravel()).cast(pa.string()).cast(pa.float64()).to_numpy()
    return numbers.reshape(vectors.shape)

"""Occurrences for NumPy and for TensorFlow's projector."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..inputs.text.sheets import as_text
from .sheets import Table, cells, shortest, split_vectors, write_csv, write_parquet


def write_npy(file: BinaryIO, rows: BinaryIO, table: Table) -> None:
    write_csv(rows, replace(table, batches=_less_vectors(file, table)))


def write_npz(file: BinaryIO, table: Table) -> None:
    """`vectors`, and an array for each column. None needs pickle."""
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive, tempfile.TemporaryFile() as spool:
        with archive.open("vectors.npy", "w", force_zip64=True) as member:
            write_parquet(spool, replace(table, batches=_less_vectors(member, table)))
        rows, taken = pq.ParquetFile(spool), {"vectors"}
        for at, field in enumerate(rows.schema_arrow):
            key = re.sub(r"[^\w. -]", "_", field.name)  # it is also a file's name in the archive
            while key in taken:
                key = f"metadata.{key}"
            taken.add(key)
            kind = _dtype(field.type, _parts(rows, at))
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                _write_header(member, kind, (table.count,))
                for part in _parts(rows, at):
                    member.write(_array(part, kind).tobytes())


def write_projector(file: BinaryIO, metadata: BinaryIO, table: Table) -> None:
    """The projector knows no quoting, and names each point by its first column."""

    def rest() -> Iterator[pa.Table]:
        for batch, vectors in map(split_vectors, table.batches):
            file.writelines(("\t".join(map(repr, one.tolist())) + "\n").encode() for one in shortest(vectors))
            yield batch.select(["word", *(name for name in batch.column_names if name != "word")])

    for row in cells(replace(table, batches=rest())):
        texts = ("" if one is None else re.sub(r"\s", " ", str(as_text(one))) for one in row)
        metadata.write(("\t".join(texts) + "\n").encode())


def _less_vectors(file: IO[bytes], table: Table) -> Iterator[pa.Table]:
    """The batches, whose vectors go into a .npy file meanwhile."""
    for number, (batch, vectors) in enumerate(map(split_vectors, table.batches)):
        if not number:
            _write_header(file, vectors.dtype, (table.count, vectors.shape[1]))
        file.write(vectors.tobytes())
        yield batch


def _write_header(file: IO[bytes], kind: np.dtype[Any], shape: tuple[int, ...]) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": kind.str, "fortran_order": False, "shape": shape})


def _parts(rows: pq.ParquetFile, at: int) -> Iterator[pa.ChunkedArray]:
    return (rows.reader.read_row_group(group, [at]).column(0) for group in range(rows.num_row_groups))


def _dtype(kind: pa.DataType, parts: Iterable[pa.ChunkedArray]) -> np.dtype[Any]:
    """A number that is missing needs a float, to be NaN."""
    if kind == pa.string():
        return np.dtype(f"U{max(pc.max(pc.utf8_length(part)).as_py() or 1 for part in parts)}")
    return np.dtype(np.float64 if any(part.null_count for part in parts) else kind.to_pandas_dtype())


def _array(part: pa.ChunkedArray, kind: np.dtype[Any]) -> NDArray[Any]:
    return np.array((part.fill_null("") if kind.kind == "U" else part).to_pylist(), kind)

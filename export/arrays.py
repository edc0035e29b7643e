"""Writes vectors for NumPy, for TensorFlow's projector and in word2vec's formats."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..report.spreadsheets import csv_row
from .sheets import RowStream, as_lists, shortest, split_vectors, write_csv, write_parquet


def write_npy(file: BinaryIO, beside: BinaryIO, rows: RowStream) -> None:
    """Write the vectors to `file`, and the other columns as CSV `beside` it."""
    write_csv(beside, replace(rows, batches=_diverting_vectors(file, rows)))


def write_npz(file: BinaryIO, rows: RowStream) -> None:
    """Write the array `vectors`, and one for each column. None of them needs pickle.

    An archive takes one array at a time, so the columns wait in a temporary file.
    """
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive, tempfile.TemporaryFile() as spool:
        with archive.open("vectors.npy", "w", force_zip64=True) as member:
            write_parquet(spool, replace(rows, batches=_diverting_vectors(member, rows)))
        columns = pq.ParquetFile(spool)
        taken = {"vectors"}
        for number, field in enumerate(columns.schema_arrow):
            name = re.sub(r"[^\w. -]", "_", field.name)  # it is also a file's name in the archive
            while name in taken:
                name = f"metadata.{name}"
            taken.add(name)
            dtype = _dtype(field.type, _column_parts(columns, number))
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_header(member, dtype, (rows.count,))
                for part in _column_parts(columns, number):
                    filled = part.fill_null("") if dtype.kind == "U" else part
                    member.write(np.array(filled.to_pylist(), dtype).tobytes())


def write_projector(file: BinaryIO, beside: BinaryIO, rows: RowStream) -> None:
    """Write the projector's two files. It knows no quoting, and names each point by its first column."""

    def without_vectors() -> Iterator[pa.Table]:
        for batch, vectors in map(split_vectors, rows.batches):
            for vector in shortest(vectors):
                file.write(("\t".join(map(repr, vector.tolist())) + "\n").encode())
            yield batch.select(["word", *(name for name in batch.column_names if name != "word")])

    for row in as_lists(replace(rows, batches=without_vectors())):
        texts = ("" if cell is None else re.sub(r"\s", " ", str(cell)) for cell in csv_row(row))
        beside.write(("\t".join(texts) + "\n").encode())


def write_word2vec(
    file: BinaryIO, names: Sequence[str], vectors: NDArray[np.float32], *, binary: bool
) -> None:
    """Write named vectors in word2vec's text or binary format."""
    file.write(f"{len(names)} {vectors.shape[1]}\n".encode())
    taken = set[str]()
    for given, vector in zip(names, vectors, strict=True):
        name = re.sub(r"\s", "_", given)  # a space ends the name
        while name in taken:
            name += "_"
        taken.add(name)
        if binary:
            numbers = vector.astype("<f4").tobytes()
        else:
            numbers = " ".join(map(repr, shortest(vector).tolist())).encode()
        file.write(name.encode() + b" " + numbers + b"\n")


def _diverting_vectors(file: IO[bytes], rows: RowStream) -> Iterator[pa.Table]:
    """Yield the batches without their vectors, which go into a .npy file meanwhile."""
    for number, (batch, vectors) in enumerate(map(split_vectors, rows.batches)):
        if not number:
            _write_header(file, vectors.dtype, (rows.count, vectors.shape[1]))
        file.write(vectors.tobytes())
        yield batch


def _write_header(file: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})


def _column_parts(file: pq.ParquetFile, column: int) -> Iterator[pa.ChunkedArray]:
    return (file.reader.read_row_group(group, [column]).column(0) for group in range(file.num_row_groups))


def _dtype(kind: pa.DataType, parts: Iterable[pa.ChunkedArray]) -> np.dtype[Any]:
    """Choose a column's NumPy type. A missing date is NaT, and a missing number needs a float to be NaN."""
    if kind == pa.string():
        longest = max(pc.max(pc.utf8_length(part)).as_py() or 1 for part in parts)
        return np.dtype(f"U{longest}")
    if pa.types.is_temporal(kind):
        return np.dtype("datetime64[D]" if pa.types.is_date(kind) else "datetime64[us]")
    return np.dtype(np.float64 if any(part.null_count for part in parts) else kind.to_pandas_dtype())

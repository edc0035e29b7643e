"""Keeps Arrow tables in a run's staging folder, so that work which is stopped goes on where it was."""

from collections.abc import Sequence
from typing import Any

import google_crc32c
import pyarrow as pa

from ..store.location import Location


def save(file: Location, table: Any, compression: str = "lz4") -> None:
    """Write an Arrow table to the staging folder, with a checksum."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    content = sink.getvalue().to_pybytes()
    file.write_parts([_checksum(content), content])


def load(file: Location, columns: Sequence[int] = ()) -> Any:
    """Read a table that `save` wrote, or return None if it is missing or damaged."""
    try:
        saved = file.read_bytes()
    except FileNotFoundError:
        return None
    checksum, content = saved[:4], saved[4:]
    if not content or checksum != _checksum(content):
        return None
    options = pa.ipc.IpcReadOptions(included_fields=list(columns) or None, use_threads=False)
    return pa.ipc.open_file(content, options=options).read_all()


def _checksum(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(4)

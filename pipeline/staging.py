"""The parts of a plan that are done. They are kept in the run's folder until the plan is whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import google_crc32c
import pyarrow as pa

from ..errors import BertspaceError
from ..store.location import Location
from ..store.ownership import STAGING


@contextmanager
def staging(run: Location) -> Iterator[Location]:
    """What a kill or a fault leaves in it is of use to the next try, unless that is next to nothing."""
    folder = run / STAGING
    try:
        yield folder
    except Exception:
        with suppress(OSError, BertspaceError):
            if len(folder.names()) < 2:
                folder.remove()
        raise
    folder.remove()


def save(file: Location, table: Any) -> None:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    content = sink.getvalue().to_pybytes()
    file.write_parts([_checksum(content), content])


def load(file: Location, columns: Sequence[int] = ()) -> Any:
    """None if it is missing or damaged."""
    try:
        saved = file.read_bytes()
    except FileNotFoundError:
        return None
    if saved[:4] != _checksum(content := saved[4:]) or not content:
        return None
    options = pa.ipc.IpcReadOptions(included_fields=list(columns) or None, use_threads=False)
    return pa.ipc.open_file(content, options=options).read_all()


def _checksum(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(4)

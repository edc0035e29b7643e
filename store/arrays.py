"""Zarr v3 sharded arrays, written and read a file at a time.

Zarr's own reader takes a missing or empty shard for fill values. This one holds every chunk against a mark
that was written after the shard, so that no damage is ever read as data.
"""

import json
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import Any, Protocol

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from ..errors import REPAIR, DamageError, StoreError
from .header import ASIDE, repair_command
from .location import Location

# A stretch of rows: the first, and the one after the last.
Span = tuple[int, int]

_CRC = struct.Struct("<I")
_CODECS = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]


def cut(span: Span, step: int) -> list[Span]:
    """Cut a span into consecutive spans of at most `step` rows."""
    start, stop = span
    return [(at, min(at + step, stop)) for at in range(start, stop, step)]


class ReadableArray(Protocol):
    """An array that can be read and checked. One stands in for an array whose files an append replaced."""

    def gather(self, rows: NDArray[np.integer]) -> NDArray[Any]: ...

    def check(self, shard: int) -> dict[str, str]: ...


@dataclass(frozen=True)
class ShardedArray:
    """One array along the store's rows, or one layer of its vectors, as files of `shard_rows` rows.

    `key` is a shard's name within the store, with `{}` for its number.
    """

    run: Location
    key: str
    fingerprint: str
    dtype: str
    rows: int
    shard_rows: int
    chunk_rows: int
    row_shape: tuple[int, ...] = ()
    # The array's rows and fingerprint before each append. A shard keeps the one that it was filled under.
    earlier: tuple[tuple[int, str], ...] = ()
    # The shards that lie in ASIDE.
    aside: range = range(0)
    # Its values come from the corpus, so it cannot be made again from the store alone.
    from_corpus: bool = False
    # Finds the same values in the grown run, or returns None if no append has moved them.
    successor: Callable[[], ReadableArray | None] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        assert self.shard_rows % self.chunk_rows == 0, "a shard holds whole chunks"

    @property
    def shards(self) -> int:
        return -(-self.rows // self.shard_rows)

    @property
    def stored_bytes(self) -> int:
        """The size of all the shards together, once they are written."""
        return (self.shards - 1) * self._size(0) + self._size(self.shards - 1) if self.shards else 0

    def span(self, shard: int) -> tuple[int, int]:
        """Return a shard's first row, and the row after its last."""
        return shard * self.shard_rows, min((shard + 1) * self.shard_rows, self.rows)

    def paths(self, shard: int) -> tuple[str, str]:
        """Return the paths of a shard and of its mark, within the run."""
        key = self.key.format(shard)
        folder = f"{ASIDE}/" if shard in self.aside else ""
        return f"{folder}store.zarr/{key}", f"{folder}marks/{key.replace('/', '.')}.json"

    def fingerprint_of(self, shard: int) -> str:
        stop = self.span(shard)[1]
        return next((fingerprint for rows, fingerprint in self.earlier if stop <= rows), self.fingerprint)

    def file(self, shard: int) -> Location:
        return self.run / self.paths(shard)[0]

    def write(self, shard: int, values: NDArray[Any], made_by: Mapping[str, str] | None = None) -> None:
        """Write a whole shard, then its mark."""
        start, stop = self.span(shard)
        assert values.shape == (stop - start, *self.row_shape), "a shard is written whole"
        values = np.ascontiguousarray(values, self._stored)  # a GPU's result is written from where it lies
        if short := -len(values) % self.chunk_rows:
            values = np.concatenate([values, np.full((short, *self.row_shape), self._fill, self._stored)])
        chunks = values.reshape(self._chunks(shard), -1).view(np.uint8)
        sums = [_CRC.pack(google_crc32c.value(chunk)) for chunk in chunks]
        parts = [part for chunk, crc in zip(chunks, sums, strict=True) for part in (chunk.data, crc)]
        self.file(shard).write_parts([*parts, self._footer(shard)])
        mark = {
            "fingerprint": self.fingerprint_of(shard),
            "size": self._size(shard),
            "crc32c": b"".join(sums).hex(),
        }
        self._mark(shard).write_bytes(json.dumps(mark | {"made_by": dict(made_by or {})}).encode())

    def check(self, shard: int) -> dict[str, str]:
        """Read every byte of a shard and raise DamageError if one is wrong. Returns how it was made."""
        try:
            for _ in self._read_chunks(shard, np.arange(self._chunks(shard))):
                pass
            return self._read_mark(shard)[1]
        except DamageError as damage:
            return self._successor_or_raise(damage).check(shard)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Read rows `start` to `stop`, in the stored type."""
        return self.gather(np.arange(start, stop))

    def gather(self, rows: NDArray[np.integer]) -> NDArray[Any]:
        """Read any rows, in the order given and in the stored type. Only their chunks are read."""
        try:
            return self._gather(rows)
        except DamageError as damage:
            return self._successor_or_raise(damage).gather(rows)

    def _successor_or_raise(self, damage: DamageError) -> ReadableArray:
        if self.successor and (successor := self.successor()):
            return successor
        raise damage

    def _gather(self, rows: NDArray[np.integer]) -> NDArray[Any]:
        out = np.empty((len(rows), *self.row_shape), self.dtype)
        if not len(rows):
            return out
        if rows.min() < 0 or rows.max() >= self.rows:
            raise IndexError(f"{self.run} has rows 0 to {self.rows - 1}")
        order = np.argsort(rows, kind="stable")
        chunks, within = np.divmod(rows[order], self.chunk_rows)
        firsts = np.flatnonzero(np.diff(chunks, prepend=-1))
        bounds = iter(zip(firsts.tolist(), [*firsts[1:].tolist(), len(rows)], strict=True))
        shards, numbers = np.divmod(chunks[firsts], self.shard_rows // self.chunk_rows)
        ascending = bool((rows[1:] >= rows[:-1]).all())
        for shard in np.unique(shards).tolist():
            for values in self._read_chunks(shard, numbers[shards == shard]):
                low, high = next(bounds)
                if ascending:  # copied once and not twice; any other mode would go through a buffer
                    values.take(within[low:high], axis=0, out=out[low:high], mode="clip")
                else:
                    out[order[low:high]] = values[within[low:high]]
        return out

    def metadata(
        self, dimensions: tuple[str, ...], meaning: str, layers: int | None = None
    ) -> dict[str, Any]:
        """Return the content of the array's `zarr.json`."""
        one_layer, all_layers = ([], []) if layers is None else ([1], [layers])
        sharding = {
            "chunk_shape": [*one_layer, self.chunk_rows, *self.row_shape],
            "codecs": _CODECS,
            "index_codecs": _CODECS,
            "index_location": "end",
        }
        shard_shape = [*one_layer, self.shard_rows, *self.row_shape]
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [*all_layers, self.rows, *self.row_shape],
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shard_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": "NaN" if self._stored.kind == "f" else self._fill,
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
            "dimension_names": list(dimensions),
            "attributes": {"long_name": meaning},
        }

    @property
    def _stored(self) -> np.dtype[Any]:
        return np.dtype(self.dtype).newbyteorder("<")

    @property
    def _fill(self) -> float:
        return {"f": np.nan, "i": -1, "b": False}[self._stored.kind]

    @property
    def _stride(self) -> int:
        return self.chunk_rows * prod(self.row_shape) * self._stored.itemsize + _CRC.size

    def _chunks(self, shard: int) -> int:
        start, stop = self.span(shard)
        return -(-(stop - start) // self.chunk_rows)

    def _size(self, shard: int) -> int:
        return self._chunks(shard) * self._stride + 16 * (self.shard_rows // self.chunk_rows) + _CRC.size

    def _footer(self, shard: int) -> bytes:
        """Return Zarr's shard index: each chunk's offset and length, all ones for those past the end."""
        entries = np.full((self.shard_rows // self.chunk_rows, 2), 2**64 - 1, "<u8")
        count = self._chunks(shard)
        entries[:count, 0], entries[:count, 1] = np.arange(count) * self._stride, self._stride
        return entries.tobytes() + _CRC.pack(google_crc32c.value(entries.tobytes()))

    def _mark(self, shard: int) -> Location:
        return self.run / self.paths(shard)[1]

    def _read_mark(self, shard: int) -> tuple[bytes, dict[str, str]]:
        """Return a shard's checksums and how it was made, or raise DamageError."""
        try:
            mark = json.loads(self._mark(shard).read_bytes())
            sums, made_by = bytes.fromhex(mark["crc32c"]), dict(mark["made_by"])
            of_this_run = mark["fingerprint"] == self.fingerprint_of(shard) and mark["size"] == self._size(
                shard
            )
        except FileNotFoundError:
            raise self._damage(shard, "has no mark" if self.file(shard).exists() else "is missing") from None
        except StoreError:
            raise
        except (ValueError, KeyError, TypeError):
            raise self._damage(shard, "has an unreadable mark") from None
        if not of_this_run:
            raise self._damage(shard, "belongs to another run")
        return sums, made_by

    def _read_chunks(self, shard: int, numbers: NDArray[np.integer]) -> Iterator[NDArray[Any]]:
        """Yield the chunks with these ascending numbers, each checked against the shard's mark."""
        sums, _ = self._read_mark(shard)
        stride = self._stride
        file = self.file(shard)
        footer = self._footer(shard)
        # Neighbours are one request to a server. On a disk, a chunk at a time stays in the processor's cache.
        breaks = np.flatnonzero((np.diff(numbers) > 1) | file.local) + 1
        runs = [(int(run[0]), int(run[-1]) + 1) for run in np.split(numbers, breaks)]
        try:
            size = file.size()
            if size != self._size(shard):
                raise self._damage(shard, f"has {size:,} bytes, not {self._size(shard):,}")
            spans = [(size - len(footer), size), *((low * stride, high * stride) for low, high in runs)]
            blocks = file.read_spans(spans)
            if next(blocks) != footer:
                raise self._damage(shard, "was altered (its chunk index is wrong)")
            for (low, high), block in zip(runs, blocks, strict=True):
                for number in range(low, high):
                    end = (number - low + 1) * stride
                    chunk, trailer = block[end - stride : end - _CRC.size], block[end - _CRC.size : end]
                    expected = sums[number * _CRC.size : (number + 1) * _CRC.size]
                    if not _CRC.pack(google_crc32c.value(chunk)) == trailer == expected:
                        raise self._damage(shard, f"was altered (chunk {number} fails its checksum)")
                    yield np.frombuffer(chunk, self._stored).reshape(self.chunk_rows, *self.row_shape)
        except FileNotFoundError:
            raise self._damage(shard, "is missing") from None

    def _damage(self, shard: int, what: str) -> DamageError:
        remedy = REPAIR if self.from_corpus else f"`{repair_command(self.run)}` mends it."
        return DamageError(f"Shard {self.file(shard)} {what}. {remedy}")


class ArrayWriter:
    """Writes an array's rows in order: all of them, or those that follow its `earlier` state."""

    def __init__(self, array: ShardedArray, earlier: ShardedArray | None = None) -> None:
        self._array = array
        self._done = self._filled = 0
        self._buffer = np.empty(array.shard_rows, array.dtype)
        if earlier:
            self._done = earlier.rows - earlier.rows % array.shard_rows
            self.append(earlier.read(self._done, earlier.rows))

    def append(self, values: NDArray[Any]) -> None:
        while len(values):
            taken = min(len(values), len(self._buffer) - self._filled)
            self._buffer[self._filled : self._filled + taken] = values[:taken]
            values = values[taken:]
            self._filled += taken
            if self._filled == len(self._buffer):
                self.flush()

    def flush(self) -> None:
        """Write what is held. After a short shard, nothing more may be appended."""
        if self._filled:
            shard = self._done // len(self._buffer)
            self._done += self._filled
            self._array.write(shard, self._buffer[: self._filled])
            self._filled = 0


@dataclass(frozen=True)
class EarlierIndex:
    """An array of the type index as it was when the run had `tokens` rows, read from the grown run's.

    A reader that opened a run before an append goes on reading the run that it opened. An append replaces a
    file only after the header has stopped referring to it, and it only adds rows. So a file that does not
    match a reader's header is damaged only if the header on disk is still the same. Otherwise the reader's
    rows are the first rows of the grown arrays, and its index is the grown one less the added rows.
    """

    grown: ShardedArray
    grown_rows: ShardedArray
    tokens: int

    def gather(self, rows: NDArray[np.integer]) -> NDArray[Any]:
        added = _added_entries(self.grown_rows, self.tokens)
        earlier_entries_before = added - np.arange(len(added))
        return self.grown.gather(rows + np.searchsorted(earlier_entries_before, rows, side="right"))

    def check(self, shard: int) -> dict[str, str]:
        return self.grown.check(shard)


class EarlierOffsets(EarlierIndex):
    """The array of where each type's entries began in that earlier index."""

    def gather(self, rows: NDArray[np.integer]) -> NDArray[Any]:
        offsets: NDArray[Any] = self.grown.gather(rows)
        offsets -= np.searchsorted(_added_entries(self.grown_rows, self.tokens), offsets)
        return offsets


@lru_cache(maxsize=2)
def _added_entries(rows: ShardedArray, tokens: int) -> NDArray[np.int64]:
    """Return the places in the index of the rows from `tokens` on, ascending."""
    if rows.rows == tokens:
        return np.empty(0, np.int64)
    spans = map(rows.span, range(rows.shards))
    return np.concatenate([start + np.flatnonzero(rows.read(start, stop) >= tokens) for start, stop in spans])

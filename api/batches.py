"""`run.batches`: a run's vectors in shuffled batches, for training, with flat memory.

A vector can only be read with its whole chunk. So the corpus is cut into as many stretches as a buffer holds
chunks, each buffer gets one chunk from every stretch, and its rows are dealt out in random order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info

from ..compute.progress import note
from ..errors import InputError
from ..query.marked import only_targets
from ..query.numerics import Integers, widened
from ..query.occurrences import Occurrences, whole_number
from ..query.request import Request, as_list, request_for
from ..sql.corpus_size import is_sample
from ..store.run import StoredRun

Batch = dict[str, NDArray[Any]]


class Batches(IterableDataset[Batch]):
    """One epoch of shuffled batches. Every pass over it gives the same batches, and only the last is short.

    In `DataLoader(batches, batch_size=None, num_workers=2)` the workers share out the buffers, so each
    vector still comes once, and each worker ends with a short batch.
    """

    def __init__(
        self,
        run: StoredRun,
        size: int,
        *,
        layer: int | None,
        seed: int,
        columns: str | Sequence[str],
        where: str | None,
        special: bool,
        keep_first: bool,
        buffer_mb: float,
        owner: object,
    ) -> None:
        if run.pools_targets:
            raise InputError(f"batches are of pieces. {only_targets(run)}")
        if not (isinstance(buffer_mb, int | float) and 0 < buffer_mb < np.inf):
            raise InputError(f"buffer_mb={buffer_mb!r:.60}: it must be a number above 0.")
        self._run = run
        self._size = whole_number("size", size, least=1)
        self._seed = whole_number("seed", seed)
        self._layer = run.stored_layer(layer)
        self._special = special
        self._skips_first = run.text_in_sink and not keep_first
        self._buffer_bytes = buffer_mb * 1e6
        self._owner = owner  # which keeps a temporary run's folder
        self._where = where
        self._columns: dict[str, str] = {}
        pieces = Occurrences(request_for(run, unit="pieces", where=where))
        for name in as_list(columns):
            if name == "vectors":
                raise InputError("columns: a batch has its own `vectors`. Write (vectors) for your column.")
            # As a criterion `word` is the piece itself, and here the word that it belongs to is meant.
            self._columns[name] = "word.word" if name == "word" else pieces.column_sql(name)
        if is_sample(run):
            note("This run is a sample: most of its vectors are from sentences with the listed words.")

    def __iter__(self) -> Iterator[Batch]:
        held: list[Batch] = []
        missing = self._size
        for buffer in self._buffers():
            start, rows = 0, len(buffer["token_id"])
            while start < rows:
                stop = min(start + missing, rows)
                held.append(_cut(buffer, start, stop))
                missing -= stop - start
                start = stop
                if not missing:
                    yield _joined(held)
                    held, missing = [], self._size
            buffer.clear()  # before the next one is read
        if held:
            yield _joined(held)

    def __getstate__(self) -> dict[str, Any]:
        """A DataLoader's worker does not own a temporary run."""
        return vars(self) | {"_owner": None}

    def _buffers(self) -> Iterator[Batch]:
        """Yield this process's share of the buffers, each shuffled, with its vectors in the stored type."""
        vectors = self._run.vectors(self._layer)
        chunk_bytes = vectors.chunk_rows * self._run.header.dim * np.dtype(vectors.dtype).itemsize
        chunk_count = -(-vectors.rows // vectors.chunk_rows)
        buffer_count = -(-chunk_count // max(1, int(self._buffer_bytes // chunk_bytes)))
        stretches = np.arange(0, chunk_count, buffer_count)
        random = np.random.default_rng(self._seed)
        shifts = random.integers(buffer_count, size=len(stretches))
        turns = random.permutation(buffer_count)
        if worker := get_worker_info():
            turns = turns[worker.id :: worker.num_workers]
        request = None
        if self._where or self._columns:
            # A connection of its own, since a DataLoader's worker must not use its parent's.
            request = request_for(replace(self._run), unit="pieces", where=self._where)
        found = 0
        for turn in turns.tolist():
            chunks = stretches + (shifts + turn) % buffer_count
            rows = self._wanted(
                (chunks[:, None] * vectors.chunk_rows + np.arange(vectors.chunk_rows)).ravel()
            )
            columns = self._queried(request, rows) if request else {"token_id": rows}
            order = np.random.default_rng([self._seed, turn, 1]).permutation(len(columns["token_id"]))
            shuffled = {name: values[order] for name, values in columns.items()}
            found += len(order)
            yield {"vectors": vectors.gather(shuffled["token_id"]), **shuffled}
        if self._where and not found and not worker:
            raise InputError(f"No piece meets where={self._where!r}.")

    def _wanted(self, rows: Integers) -> Integers:
        """Leave out the rows past the store's end, special tokens, and a decoder's first position."""
        rows = rows[rows < self._run.header.tokens]
        if not self._special:
            rows = rows[~self._run.column("special").gather(rows)]
        if self._skips_first:
            rows = rows[self._run.column("position").gather(rows) > 0]
        return rows

    def _queried(self, request: Request, rows: Integers) -> Batch:
        """Return the `token_id` and the columns of those of these rows that meet the condition."""
        sql = {"token_id": "token_id"} | self._columns
        with request.reading(*sql.values()) as cursor:
            cursor.connection.register("buffer_rows", pa.table({"token_id": rows}))
            source = f"{cursor.source} SEMI JOIN buffer_rows USING (token_id)"
            listed = ", ".join(f"{text} AS _{at}" for at, text in enumerate(sql.values()))
            found = cursor.table(f"SELECT {listed} FROM {source} ORDER BY _0")
        return {name: column.to_numpy() for name, column in zip(sql, found.columns, strict=True)}


def _cut(buffer: Batch, start: int, stop: int) -> Batch:
    """Copy some rows out of a buffer, so that a batch which is kept does not keep the buffer."""
    batch = {name: values[start:stop] for name, values in buffer.items()}
    batch["vectors"] = widened(batch["vectors"])
    return {name: values if values.flags.owndata else values.copy() for name, values in batch.items()}


def _joined(parts: list[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

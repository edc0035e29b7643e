"""Lets a reader that opened a run before an append go on reading the run that it opened.

An append replaces a file only after the header has stopped referring to it, and it only adds rows. So a file
that does not match a reader's header is damaged only if the header on disk is still the same. Otherwise all
that the reader wants is part of the grown run, and is taken from there. This holds for any number of appends,
and no old copy of an array has to be kept.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import ShardedArray


@dataclass(frozen=True)
class EarlierIndex:
    """An array of the type index as it was when the run had `tokens` rows, read from the grown run's.

    Both are sorted in the same way, so the earlier entries are the grown ones less those of the added rows.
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
    """Where each type's entries began in that earlier index."""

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

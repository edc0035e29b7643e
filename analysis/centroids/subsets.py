"""The subsets of a type's tokens that the first pass adds up: all, each segment, each draw of the null."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...query.repeats import copies_at
from ...store.layout import Store

ALL, FIRST, SECOND = 0, 1, 2


def swapped(input_ids: NDArray[np.integer], seed: int, draw: int) -> NDArray[np.bool_]:
    """Whether the null swaps an input's two segment labels: the top bit of a SplitMix64 hash."""
    key = _mix(np.array([seed << 32 | draw], np.uint64))
    return (_mix(input_ids.astype(np.uint64) ^ key) >> np.uint64(63)).astype(bool)


class Members(NamedTuple):
    """`subsets` is (row, subset). `copies` is (row, 2): those in the token's own segment and in the other."""

    subsets: NDArray[np.bool_]
    copies: NDArray[np.int64]

    def part(self, rows: slice) -> "Members":
        return Members(self.subsets[rows], self.copies[rows])


def members(store: Store, rows: NDArray[np.integer], null_draws: int, seed: int) -> Members:
    """After ALL, FIRST and SECOND comes the second segment under each draw of the null.

    A sentence's copies are swapped together. Swapped apart they would cancel, and noise would pass for real.
    """
    paired, second = store.column("paired").gather(rows), store.column("segment").gather(rows) == 1
    found = copies_at(store, rows)
    nulls = [paired & (second ^ swapped(found.first_input_id, seed, draw)) for draw in range(null_draws)]
    return Members(
        np.stack([np.ones(len(rows), bool), paired & ~second, paired & second, *nulls], axis=1),
        np.stack([found.same_segment, found.other_segment], axis=1),
    )


def segment_weights(count: int) -> NDArray[np.float64]:
    """(2, labellings, subsets): each segment as a combination of `count` subsets. Labelling 0 is true."""
    unit = np.eye(count)
    return np.stack([unit[FIRST] + unit[SECOND] - unit[SECOND:], unit[SECOND:]])


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))

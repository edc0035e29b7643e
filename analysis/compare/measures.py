"""How alike two layers are, on aligned words. docs/comparing.md defines the figures."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...query.numerics import Floats, Rows, ratio, unit
from ...query.old_selection import pooled
from ...query.scan import GroupSums, RunningSums
from ...store.arrays import cut
from ...store.layout import Store
from ..space import Space
from ..statistics import NO_VARIANCE

_BLOCK_WORDS = 8192
_BLOCK_TYPES = 512


@dataclass(frozen=True)
class Side:
    """The aligned words in one layer of one run."""

    store: Store
    layer: int
    pool: str
    space: Space
    rows: Rows
    counts: Rows

    def vectors(self, low: int, high: int) -> NDArray[Any]:
        return self.space(
            pooled(self.store, self.layer, self.rows[low:high], self.counts[low:high], self.pool)
        )

    def centered(self, mean: Floats, low: int, high: int) -> NDArray[np.float32]:
        vectors: NDArray[np.float32] = (self.vectors(low, high) - mean).astype(np.float32)
        return vectors


class Spread(NamedTuple):
    """The words' mean, and the trace and the Frobenius norm of their scatter about it."""

    mean: Floats
    trace: float
    norm: float


class Shifts(NamedTuple):
    """For each word type. `nearest` is (run, type, rank)."""

    nearest: Rows
    overlap: Floats
    shift: Floats


def spread_of(side: Side) -> Spread:
    count = len(side.rows)
    sums = [side.vectors(*span).sum(axis=0, dtype=np.float64) for span in cut((0, count), _BLOCK_WORDS)]
    mean = np.sum(sums, axis=0) / count
    scatter = np.zeros((len(mean), len(mean)))
    for span in cut((0, count), _BLOCK_WORDS):
        vectors = side.centered(mean, *span)
        scatter += vectors.T @ vectors
    varies = np.trace(scatter) > NO_VARIANCE * count * (mean @ mean)
    return Spread(mean, float(np.trace(scatter)), float(np.linalg.norm(scatter)) if varies else np.nan)


def cka(pair: tuple[tuple[Side, Spread], tuple[Side, Spread]]) -> tuple[float, float]:
    """With its mean over all permutations of one side's words."""
    (ours, first), (theirs, second) = pair
    cross = np.zeros((len(first.mean), len(second.mean)))
    for span in cut((0, len(ours.rows)), _BLOCK_WORDS):
        cross += ours.centered(first.mean, *span).T @ theirs.centered(second.mean, *span)
    scale = first.norm * second.norm
    chance = first.trace * second.trace / (len(ours.rows) - 1)
    return float(np.minimum(np.vdot(cross, cross) / scale, 1)), chance / scale


def shifts_of(types: Rows, chosen: Rows, top: int, sides: tuple[Side, Side]) -> Shifts:
    """`types` numbers each word's spelling, and only the `chosen` numbers take part."""
    directions = [unit(_sums(side, types)[chosen]) for side in sides]
    nearest, shift = np.empty((2, len(chosen), top), np.int64), np.empty(len(chosen))
    for low, high in cut((0, len(chosen)), _BLOCK_TYPES):
        itself, profiles = (np.arange(high - low), np.arange(low, high)), []
        for side, own in enumerate(directions):
            cosines = own[low:high] @ own.T
            cosines[itself] = -np.inf
            best = np.sort(np.argpartition(-cosines, top - 1)[:, :top])
            order = np.argsort(-np.take_along_axis(cosines, best, 1), kind="stable")
            nearest[side, low:high] = np.take_along_axis(best, order, 1)
            cosines[itself] = 0
            cosines -= cosines.sum(axis=1, keepdims=True) / (len(chosen) - 1)
            cosines[itself] = 0
            profiles.append(cosines)
        lengths = np.prod([np.linalg.norm(one, axis=1) for one in profiles], axis=0)
        shift[low:high] = np.maximum(1 - ratio(np.vecdot(*profiles), lengths), 0)
    both = np.sort(np.concatenate(nearest, axis=1))
    return Shifts(nearest, (np.diff(both) == 0).sum(axis=1) / top, shift)


def _sums(side: Side, types: Rows) -> Floats:
    total = RunningSums.zero(np.arange(types.max() + 1), side.store.header.dim)
    for low, high in cut((0, len(types)), _BLOCK_WORDS):
        total += GroupSums.of(types[low:high], side.vectors(low, high))
    return total.sums

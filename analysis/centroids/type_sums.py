"""The first pass's kernel: float64 sums over subsets of each type's tokens, and what follows from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...query.numerics import Floats, ratio, squared_norms, widened
from .subsets import ALL, Members, segment_weights

_TILE_ROWS = 128


@dataclass(frozen=True)
class TypeSums:
    """Axes: type, subset, and dimension; or for `copies`, as in `Members`. `type_ids` ascend."""

    type_ids: NDArray[np.int64]
    counts: Floats
    squares: Floats
    sums: Floats
    copies: Floats

    @classmethod
    def zero(cls, type_ids: NDArray[np.int64], subsets: int, dim: int) -> "TypeSums":
        shape = (len(type_ids), subsets)
        return cls(type_ids, np.zeros(shape), np.zeros(shape), np.zeros((*shape, dim)), np.zeros((*shape, 2)))

    def add(self, types: NDArray[np.integer], members: Members, vectors: NDArray[Any]) -> None:
        """Tokens sorted by type, with the subsets that each is in."""
        if not len(types):
            return
        member = members.subsets
        slots, squares = np.searchsorted(self.type_ids, types), np.empty(len(types))
        firsts = np.flatnonzero(np.diff(slots, prepend=-1))
        cuts = np.union1d(firsts, np.arange(0, len(types), _TILE_ROWS)).tolist()
        for start, stop in zip(cuts, [*cuts[1:], len(types)], strict=True):
            if not (low := start % _TILE_ROWS):
                tile = widened(vectors[start : start + _TILE_ROWS]).astype(np.float64)
                weights = member[start : start + _TILE_ROWS].astype(np.float64)
                squares[start : start + _TILE_ROWS] = squared_norms(tile)
            self.sums[slots[start]] += weights[low : low + stop - start].T @ tile[low : low + stop - start]
        self.counts[slots[firsts]] += np.add.reduceat(member, firsts, dtype=np.float64)
        self.squares[slots[firsts]] += np.add.reduceat(member * squares[:, None], firsts)
        for side, copies in enumerate(members.copies.T):
            self.copies[slots[firsts], :, side] += np.add.reduceat(member * copies[:, None], firsts)

    def in_parts(self, types: int) -> Iterator["TypeSums"]:
        for first in range(0, len(self.type_ids), types):
            yield TypeSums(*(values[first : first + types] for values in vars(self).values()))

    def take_in(self, other: "TypeSums") -> "TypeSums":
        """Adds those of the same types, in place."""
        for name in ("counts", "squares", "sums", "copies"):
            getattr(self, name)[...] += getattr(other, name)
        return self


@dataclass(frozen=True)
class SegmentMoments:
    """Each type's two segments. Labelling 0 is the true one, and the others are draws of the null.

    `counts` and `deviations` (summed squared distances to their centroid) are (type, segment, labelling).
    `gaps`, the squared distances between two centroids, are (type, labelling); NaN if a segment is empty.
    `noise` is what sampling alone adds to a gap; NaN unless each segment has two distinct tokens.
    `shifts` is (labelling, dimension): second centroid less first, times `weights`, added up over the types.
    """

    type_ids: NDArray[np.int64]
    counts: Floats
    deviations: Floats
    gaps: Floats
    noise: Floats
    shifts: Floats

    @property
    def weights(self) -> Floats:
        """What a least-squares fit of one shift for all types gives to each."""
        return _weights(self.counts)


def join_moments(parts: Sequence[SegmentMoments]) -> SegmentMoments:
    order = np.argsort(np.concatenate([part.type_ids for part in parts]))
    names = ("type_ids", "counts", "deviations", "gaps", "noise")
    type_ids, counts, deviations, gaps, noise = (
        np.concatenate([getattr(part, name) for part in parts])[order] for name in names
    )
    return SegmentMoments(
        type_ids, counts, deviations, gaps, noise, np.sum([part.shifts for part in parts], axis=0)
    )


def centroids_of(sums: TypeSums) -> NDArray[np.float32]:
    return (sums.sums[:, ALL] / sums.counts[:, ALL, None]).astype(np.float32)


def segment_moments(sums: TypeSums) -> SegmentMoments:
    types, subsets, dim = sums.sums.shape
    segments = segment_weights(subsets)
    counts, squares = (np.einsum("slk,tk->tsl", segments, values) for values in (sums.counts, sums.squares))
    # Every centroid is a combination of the subsets' sums, so their inner products give all lengths.
    products = sums.sums @ sums.sums.transpose(0, 2, 1)
    means = ratio(segments[None], counts[..., None])
    lengths = ((means @ products[:, None]) * means).sum(-1)
    deviations = np.where(counts > 1, np.maximum(squares - counts * lengths, 0), 0)
    steps = means[:, 1] - means[:, 0]
    gaps = np.maximum(((steps @ products) * steps).sum(-1), 0)
    weighted = np.nan_to_num(steps) * _weights(counts)[..., None]
    shifts = weighted.transpose(1, 0, 2).reshape(subsets - 2, types * subsets) @ sums.sums.reshape(-1, dim)
    noise = _noise(counts, deviations, *np.einsum("slk,tkc->ctsl", segments, sums.copies))
    return SegmentMoments(sums.type_ids, counts, deviations, gaps, noise, shifts)


def _noise(counts: Floats, deviations: Floats, same: Floats, other: Floats) -> Floats:
    """Variance / n of each segment, where tokens have no copies.

    A token with a copies among the A in one segment, and b among B, weighs a / A - b / B in the step between
    the centroids. The squares of those weights add up from `same`, the sum of a², and `other`, that of a b.
    """
    variances = ratio(deviations, counts - ratio(same, counts))
    weights = ratio(same, counts**2) - ratio(other, counts.prod(axis=1, keepdims=True))
    noise: Floats = (variances * weights).sum(axis=1)
    return noise


def _weights(counts: Floats) -> Floats:
    weights: Floats = counts.prod(axis=1) / np.maximum(counts.sum(axis=1), 1)
    return weights

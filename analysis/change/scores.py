"""The four scores of a word in two groups, with their intervals and permutation tests.

All are computed from the dot products of the units' summed vectors, where a unit is a document or a sentence.
A permutation then costs the same however many uses the word has. docs/change-methods.md defines them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...query.numerics import Floats, Integers, ratio, squared_norms, sums_by, unit
from ..intervals import stratified_jackknife_margin
from ..permutations import PermutationTest, rescaling

METHODS = ("shift", "apd", "prt", "jsd")
_RANGES = np.array([[-np.inf, 0, 0, 0], [np.inf, 2, 2, 1]])
# `shift` divides by the mean cosine within the groups, which can be near 0 by chance.
_LEAST_WITHIN = 0.1
# Of a group's units, tests and intervals move at most so many.
MOVED_UNITS = 200


@dataclass(frozen=True)
class GroupUses:
    """A word's uses in one group, with their units, which are numbered from 0.

    `views` are their vectors, which `prt` takes; their directions, for `apd`; and, if `shift` is to take
    other directions than those, these too. `senses` has a row for each use and a column for each sense,
    and is true where the use has that sense. Only in a sample can the uses' `weights` differ.
    """

    views: Sequence[Floats]
    senses: NDArray[np.bool_]
    units: Integers
    weights: Floats | None = None

    @cached_property
    def unit_sums(self) -> Floats:
        """A row for each unit: its sum in each view, and its `_Totals`."""
        weights = None if self.weights is None else self.weights / self.weights.mean()
        sizes = np.bincount(self.units, weights)
        *sums, senses = (
            sums_by(self.units, values, len(sizes), weights) for values in (*self.views, self.senses)
        )
        return np.column_stack([*sums, sizes, sizes**2, squared_norms(sums[-1]), senses])


class _Totals(NamedTuple):
    """A group's uses, its pairs of uses within a unit, those pairs' summed cosines, and each sense's uses."""

    uses: Any
    own_pairs: Any
    own_cosines: Any
    senses: Any

    @classmethod
    def of(cls, columns: Floats) -> "_Totals":
        return cls(columns[0], columns[1], columns[2], columns[3:])

    def cosine_within(self, all_cosines: Any) -> Any:
        """Return the mean cosine of two uses in different units, given the sum over all pairs of uses."""
        return ratio(all_cosines - self.own_cosines, self.uses**2 - self.own_pairs)


def drift_gap(moved: Any, drift: Floats) -> Any:
    """Return how much of the gap between the mean cosines within and between two groups is the drift's.

    The word has `moved` so far in the drift's direction. That is taken back, but by no more than the drift's
    own length, so that a word keeps what it does beyond others, and one that stays gets no score from them.
    """
    shared = np.clip(moved, 0, np.linalg.norm(drift))
    return shared * (moved - shared / 2)


def shift_per_gap(within: Any, between: Any) -> Any:
    """Return the factor that turns the gap between these two mean cosines into `shift`."""
    return (1 - between) / np.maximum(within, _LEAST_WITHIN)


class Comparison(PermutationTest):
    """The scores, jackknife and permutation test for one word in two groups.

    `shift` leaves out the `drift`, which is how far ordinary words move from the first group to the second.
    Vectors are summed for each unit. At most 200 units of a group are permuted, and the rest are pooled into
    one fixed row. The rows are the first group's units, the second's, and then the two pooled ones.
    """

    def __init__(self, groups: Sequence[GroupUses], drift: Floats, generator: np.random.Generator) -> None:
        units = [int(group.units.max()) + 1 for group in groups]
        self._drift, self._generator = drift, generator
        self._moved = [min(count, MOVED_UNITS) for count in units]
        movable, dim = sum(self._moved), len(drift)
        moved, pooled = [], []
        for group in groups:
            sums = group.unit_sums[generator.permutation(len(group.unit_sums))]
            moved.append(sums[:MOVED_UNITS])
            pooled.append(sums[MOVED_UNITS:].sum(axis=0))
        ends = dim * np.arange(1, len(groups[0].views) + 1)
        *views, totals = np.split(np.vstack(moved + pooled), ends, axis=1)
        directions = views[-1]
        self._along = directions @ unit(drift)
        self._totals = totals.copy()  # a view would keep the sums of vectors in memory
        self._dot_products = [view @ view.T for view in views]
        self._in_first = np.concatenate([np.repeat([1.0, 0], self._moved), [1, 0]])
        self._movable = np.concatenate([np.ones(movable), [0, 0]])
        sizes = _Totals.of(self._totals.T).uses
        mean = (self._movable @ directions) / (self._movable @ sizes)
        self._scatter = squared_norms(directions - np.outer(sizes, mean))
        scores = self._scores(self._in_first, np.ones(movable + 2))
        super().__init__(METHODS, scores, self._scores(self._in_first * self._movable, self._movable), units)

    @cached_property
    def margins(self) -> Floats:
        kept = 1 - np.eye(len(self._in_first))[:-2]
        left_out = np.split(self._scores(kept * self._in_first, kept), [self._moved[0]], axis=1)
        margins: Floats = stratified_jackknife_margin(left_out, self.units)
        return margins

    def intervals(self) -> tuple[Floats, Floats]:
        low, high = np.clip(super().intervals(), *_RANGES)
        return low, high

    def permuted_scores(self, count: int) -> Floats:
        in_first = np.zeros((count, len(self._in_first)))
        in_first[:, :-2] = self._generator.permuted(np.tile(self._in_first[:-2], (count, 1)), axis=1)
        scores = self._scores(in_first, self._movable)
        scores[0] *= rescaling(self._chance(self._in_first * self._movable), self._chance(in_first))
        return scores

    def _chance(self, in_first: Floats) -> Any:
        """Return, for some splits, a number in proportion to how far `shift` scatters by chance."""
        variance: Any = 0
        across: Any = 2
        for side in (in_first, self._movable - in_first):
            totals, scatter = _Totals.of((side @ self._totals).T), side @ self._scatter
            variance += ratio(scatter**2 - side @ self._scatter**2, (totals.uses**2 - totals.own_pairs) ** 2)
            across *= ratio(scatter, totals.uses**2)
        return np.sqrt(np.maximum(variance + across, 0))

    def _scores(self, in_first: Floats, in_either: Floats) -> Floats:
        """Return each method's score for one or many splits, which are given as 0 or 1 for each row."""
        in_second = in_either - in_first
        first, second = _Totals.of((in_first @ self._totals).T), _Totals.of((in_second @ self._totals).T)
        products = [_products(matrix, in_first, in_either) for matrix in self._dot_products]
        cosines_a, cosines_b, cosines_across = products[-1]
        between = ratio(cosines_across, first.uses * second.uses)
        within = (first.cosine_within(cosines_a) + second.cosine_within(cosines_b)) / 2
        moved = ratio(in_second @ self._along, second.uses) - ratio(in_first @ self._along, first.uses)
        shift = shift_per_gap(within, between) * (within - between - drift_gap(moved, self._drift))
        apd = 1 - ratio(products[1][2], first.uses * second.uses)
        square_a, square_b, across = products[0]
        prt = np.maximum(1 - ratio(across, np.sqrt(np.abs(square_a * square_b))), 0)
        return np.array([shift, apd, prt, _jensen_shannon(first.senses, second.senses)])


def _products(matrix: Floats, in_first: Floats, in_either: Floats) -> tuple[Any, Any, Any]:
    """Return the dot product of the first group's sum with itself, the second's, and that of the two."""
    left, in_second = in_first @ matrix, in_either - in_first
    right = in_either @ matrix - left
    return np.vecdot(left, in_first), np.vecdot(right, in_second), np.vecdot(left, in_second)


def _jensen_shannon(first: Floats, second: Floats) -> Any:
    """Return the Jensen-Shannon distance in bits, from each sense's counts in the two groups."""
    shares = [ratio(counts, counts.sum(axis=0)) for counts in (first, second)]
    middle = (shares[0] + shares[1]) / 2
    divergence = sum(special.rel_entr(share, middle).sum(axis=0) for share in shares)
    return np.sqrt(np.maximum(divergence / np.log(4), 0))

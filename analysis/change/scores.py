"""The four scores of a word in two groups, with their intervals and permutation tests.

All are computed from the dot products of the units' summed vectors, where a unit is a document or a sentence.
A permutation then costs the same however many uses the word has. docs/change.md has the definitions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...query.numerics import Floats, Integers, ratio, sums_by

METHODS = ("shift", "apd", "prt", "jsd")
_RANGES = np.array([[-np.inf, 0, 0, 0], [np.inf, 2, 2, 1]])
# `shift` divides by the mean cosine within the groups, which can be near 0 by chance.
_LEAST_WITHIN = 0.1
# Of a group's units, tests and intervals move at most so many.
MOVED_UNITS = 200
# A test is settled once so many permutations have reached the score.
_SETTLED = 10
_BLOCK, _MOST_PERMUTATIONS = 2048, 1 << 20
_TIE = 1e-10


@dataclass(frozen=True)
class GroupUses:
    """A word's uses in one group: their vectors, the same at length 1, and their units, numbered from 0.

    `senses` has a row for each use and a column for each sense, and is true where the use has that sense.
    """

    vectors: Floats
    directions: Floats
    senses: NDArray[np.bool_]
    units: Integers

    def unit_sums(self) -> Floats:
        """Return a row for each unit: the sum of its vectors, that of its directions, and its `_Totals`."""
        sizes = np.bincount(self.units)
        vectors, directions, senses = (
            sums_by(self.units, values, len(sizes)) for values in (self.vectors, self.directions, self.senses)
        )
        own_cosines = np.vecdot(directions, directions)
        return np.column_stack([vectors, directions, sizes, sizes**2, own_cosines, senses])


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


class Comparison:
    """The scores, jackknife and permutation test for one word in two groups.

    Vectors are summed for each unit. At most 200 units of a group are permuted, and the rest are pooled into
    one fixed row. The rows are the first group's units, the second's, and then the two pooled ones.
    """

    def __init__(self, groups: Sequence[GroupUses], generator: np.random.Generator) -> None:
        self.units = [int(group.units.max()) + 1 for group in groups]
        self.permutations = 0
        self._generator = generator
        self._moved = [min(count, MOVED_UNITS) for count in self.units]
        self._reached = np.zeros(len(METHODS))
        movable, dim = sum(self._moved), groups[0].vectors.shape[1]
        sums = []
        for number, group in enumerate(groups):
            order = generator.permutation(self.units[number])
            rows = np.where(order < self._moved[number], order + number * self._moved[0], movable + number)
            sums.append(sums_by(rows, group.unit_sums(), movable + 2))
        vectors, directions, self._totals = np.split(sums[0] + sums[1], [dim, 2 * dim], axis=1)
        self._vector_products = vectors @ vectors.T
        self._direction_products = directions @ directions.T
        self._in_first = np.concatenate([np.repeat([1.0, 0], self._moved), [1, 0]])
        self._movable = np.concatenate([np.ones(movable), [0, 0]])
        self.scores = self._scores(self._in_first, np.ones(movable + 2))
        self._tested = self._scores(self._in_first * self._movable, self._movable)

    def intervals(self) -> Any:
        """Return each method's low and high ends, by a jackknife in each group with Welch's freedom."""
        kept = 1 - np.eye(len(self._in_first))[:-2]
        left_out = np.split(self._scores(kept * self._in_first, kept), [self._moved[0]], axis=1)
        spare = np.array(self.units)[:, None] - 1
        variances = spare * np.array([scores.var(axis=1) for scores in left_out])
        total = variances.sum(axis=0)
        freedom = ratio(total**2, ratio(variances**2, np.minimum(spare, MOVED_UNITS - 1)).sum(axis=0))
        margin = special.stdtrit(freedom, 0.975) * np.sqrt(total)
        return np.clip(self.scores + np.outer([-1, 1], np.where(margin > 1e-6, margin, np.nan)), *_RANGES)

    def permute(self, total: int) -> None:
        """Go on permuting until there have been `total` permutations."""
        while count := min(_BLOCK, total - self.permutations):
            in_first = np.zeros((count, len(self._in_first)))
            in_first[:, :-2] = self._generator.permuted(np.tile(self._in_first[:-2], (count, 1)), axis=1)
            # A permutation in which a score is undefined counts against the word.
            lower = self._scores(in_first, self._movable) < self._tested[:, None] - _TIE
            self._reached += (~lower).sum(axis=1)
            self.permutations += count

    @property
    def promising(self) -> bool:
        """Whether so few permutations have reached a score that more of them could lower its p-value."""
        return bool((self._reached < _SETTLED).any())

    @property
    def p_values(self) -> Any:
        measured = np.isfinite(self._tested) & (self.permutations > 0) & (min(self.units) > 1)
        return np.where(measured, (1 + self._reached) / (1 + self.permutations), np.nan)

    def _scores(self, in_first: Floats, in_either: Floats) -> Any:
        """Return each method's score for one or many splits, which are given as 0 or 1 for each row."""
        first = _Totals.of((in_first @ self._totals).T)
        second = _Totals.of(((in_either - in_first) @ self._totals).T)
        cosines_a, cosines_b, cosines_across = _products(self._direction_products, in_first, in_either)
        between = ratio(cosines_across, first.uses * second.uses)
        within = (first.cosine_within(cosines_a) + second.cosine_within(cosines_b)) / 2
        shift = (1 - between) * (within - between) / np.maximum(within, _LEAST_WITHIN)
        square_a, square_b, across = _products(self._vector_products, in_first, in_either)
        prt = np.maximum(1 - ratio(across, np.sqrt(np.abs(square_a * square_b))), 0)
        return np.array([shift, 1 - between, prt, _jensen_shannon(first.senses, second.senses)])


def permute_all(comparisons: Sequence[Comparison], least: int, tests: int) -> None:
    """Permute each `least` times, and promising ones until p could give a q of 0.01 among all the `tests`.

    These are a random sample of those: if many here are promising, many are in all, and a larger p will do.
    """
    going, total = list(comparisons), least
    while going and least:
        for comparison in going:
            comparison.permute(total)
        going = [comparison for comparison in going if comparison.promising]
        expected_findings = max(len(going), (len(going) - 4) * tests / len(comparisons), 1)
        needed = min(int(100 * tests / expected_findings), _MOST_PERMUTATIONS)
        if total >= needed:
            return
        total = min(4 * total, needed)


def q_values(p_values: Floats) -> Floats:
    """Return Benjamini and Hochberg's q-values, among the p-values that are defined."""
    from scipy.stats import false_discovery_control

    corrected, defined = np.full(len(p_values), np.nan), np.isfinite(p_values)
    corrected[defined] = false_discovery_control(p_values[defined])
    return corrected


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

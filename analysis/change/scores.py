"""The four scores, their intervals and their tests, from the products of the units' sums.

A unit is a document or a sentence. docs/change.md has the definitions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ...query.numerics import Floats, Rows, ratio, sums_by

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
class Side:
    """A word's uses in one group. `senses` is (use, sense), and true where it has that one."""

    vectors: Floats
    directions: Floats
    senses: Any
    units: Rows


class Comparison:
    """Its rows are the units that may move, the first group's first. Then each group's others, as one."""

    def __init__(self, sides: Sequence[Side], generator: np.random.Generator) -> None:
        self.units = [int(side.units.max()) + 1 for side in sides]
        self._moved, self._generator = [min(count, MOVED_UNITS) for count in self.units], generator
        free, dim, blocks = sum(self._moved), sides[0].vectors.shape[1], []
        for number, (side, count, moved) in enumerate(zip(sides, self.units, self._moved, strict=True)):
            order = generator.permutation(count)
            rows = np.where(order < moved, order + number * self._moved[0], free + number)
            sizes, directions = np.bincount(side.units), sums_by(side.units, side.directions, count)
            each = [sums_by(side.units, side.vectors, count), directions, sizes, sizes**2]
            each += [np.vecdot(directions, directions), sums_by(side.units, side.senses, count)]
            blocks.append(sums_by(rows, np.column_stack(each), free + 2))
        vectors, directions, self._plain = np.split(blocks[0] + blocks[1], [dim, 2 * dim], axis=1)
        self._products = vectors @ vectors.T, directions @ directions.T
        self._first = np.concatenate([np.repeat([1.0, 0], self._moved), [1, 0]])
        self._free = np.concatenate([np.ones(free), [0, 0]])
        self.scores = self._scores(self._first, np.ones(free + 2))
        self._tested = self._scores(self._first * self._free, self._free)
        self.permutations, self._reached = 0, np.zeros(len(METHODS))

    def intervals(self) -> Any:
        """(low and high, method), by a jackknife within each group, with Welch's degrees of freedom."""
        kept = 1 - np.eye(len(self._first))[:-2]
        without = np.split(self._scores(kept * self._first, kept), [self._moved[0]], axis=1)
        spare = np.array(self.units)[:, None] - 1
        variances = spare * np.array([one.var(axis=1) for one in without])
        freedom = ratio(
            variances.sum(axis=0) ** 2, ratio(variances**2, np.minimum(spare, MOVED_UNITS - 1)).sum(0)
        )
        margin = special.stdtrit(freedom, 0.975) * np.sqrt(variances.sum(axis=0))
        return np.clip(self.scores + np.outer([-1, 1], np.where(margin > 1e-6, margin, np.nan)), *_RANGES)

    def permute(self, total: int) -> None:
        """Until there have been so many permutations."""
        while count := min(_BLOCK, total - self.permutations):
            first = np.zeros((count, len(self._first)))
            first[:, :-2] = self._generator.permuted(np.tile(self._first[:-2], (count, 1)), axis=1)
            # A permutation in which a score is undefined counts against the word.
            self._reached += (~(self._scores(first, self._free) < self._tested[:, None] - _TIE)).sum(axis=1)
            self.permutations += count

    @property
    def promising(self) -> bool:
        return bool((self._reached < _SETTLED).any())

    @property
    def p_values(self) -> Any:
        measured = np.isfinite(self._tested) & (self.permutations > 0) & (min(self.units) > 1)
        return np.where(measured, (1 + self._reached) / (1 + self.permutations), np.nan)

    def _scores(self, first: Floats, both: Floats) -> Any:
        """(method, ...). The rows that are 1 in `first` are one group, and the rest of `both` the other."""
        second = both - first
        (size_a, own_a, square_a, *senses_a), (size_b, own_b, square_b, *senses_b) = (
            (one @ self._plain).T for one in (first, second)
        )
        (xa, xb, x), (ua, ub, u) = (_products(matrix, first, both) for matrix in self._products)
        between = ratio(u, size_a * size_b)
        within = (ratio(ua - square_a, size_a**2 - own_a) + ratio(ub - square_b, size_b**2 - own_b)) / 2
        shift = (1 - between) * (within - between) / np.maximum(within, _LEAST_WITHIN)
        prt = np.maximum(1 - ratio(x, np.sqrt(np.abs(xa * xb))), 0)
        return np.array([shift, 1 - between, prt, _jensen_shannon(senses_a, senses_b)])


def permute_all(comparisons: Sequence[Comparison], least: int, tests: int) -> None:
    """Promising ones go on until their p could be small enough for a q of 0.01 among all the `tests`.

    These are a random sample of those: if many here are promising, many are in all, and a larger p will do.
    """
    going, total = list(comparisons), least
    while going and least:
        for one in going:
            one.permute(total)
        going = [one for one in going if one.promising]
        found = max(len(going), (len(going) - 4) * tests / len(comparisons), 1)
        if total >= (needed := min(int(100 * tests / found), _MOST_PERMUTATIONS)):
            return
        total = min(4 * total, needed)


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's, among those that are defined."""
    from scipy.stats import false_discovery_control

    found, defined = np.full(len(p_values), np.nan), np.isfinite(p_values)
    found[defined] = false_discovery_control(p_values[defined])
    return found


def _products(matrix: Floats, first: Floats, both: Floats) -> tuple[Any, Any, Any]:
    """Of each group's sum with itself, and of the two."""
    left, second = first @ matrix, both - first
    return np.vecdot(left, first), np.vecdot(both @ matrix - left, second), np.vecdot(left, second)


def _jensen_shannon(first: list[Any], second: list[Any]) -> Any:
    """The distance in bits, from each sense's counts."""
    shares = [ratio(np.array(one), sum(one)) for one in (first, second)]
    middle = (shares[0] + shares[1]) / 2
    return np.sqrt(
        np.maximum(sum(special.rel_entr(one, middle).sum(axis=0) for one in shares) / np.log(4), 0)
    )

"""How far a word's score shifts between two groups, and whether that is more than other words' does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ...query.numerics import ROUNDING, Floats, Integers, numbered, ratio
from ..compared_groups import Pair
from ..controls import Term, unit_means
from ..intervals import Uncertainty
from ..permutations import PermutationTest
from ..strata import strata_of

# With fewer comparable words than this, nothing is said of what is usual.
LEAST_COMPARED = 5
# The share of comparable words whose shifts set the usual spread. The others may have shifts of their own.
_USUAL_SHARE = 0.8
# A few words answer to a style far more than most, so the test has the long tails of Student's t.
_TAIL_FREEDOM = 5
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Placed:
    """A word's uses, each with its group's code, its unit, its weight, and its values of what is `held`.

    `scores` has a column for each axis.
    """

    scores: Floats
    codes: Integers
    units: Integers
    weights: Floats
    held: Sequence[Term]


class Shift(PermutationTest):
    """A word's mean score on one axis in the second of two groups, less that in the first.

    With fields held fixed, units are compared and permuted only within strata, and each counts once. The
    permutations are of the shift over its standard error, so that a group may be smaller or scatter more.
    """

    def __init__(self, word: Placed, axis: int, pair: Pair, seed: Sequence[int] = (0,)) -> None:
        chosen = np.isin(word.codes, pair[0] + pair[1])
        sides = np.isin(word.codes[chosen], pair[1]).astype(np.int64)
        # A unit that has uses on both sides counts once on each.
        units, scores = numbered(sides, word.units[chosen]), word.scores[chosen, axis]
        if word.held:
            terms = [Term(sides, False), *(Term(term.values[chosen], term.is_number) for term in word.held)]
            unit_scores, (side, *held) = unit_means(scores, units, terms)
            strata = strata_of([term.values for term in held], [term.is_number for term in held])
            means, weights, second = unit_scores[:, 0], np.ones(len(strata)), side.values
        else:
            weights = np.bincount(units, word.weights[chosen]).astype(np.float64)
            means = np.bincount(units, word.weights[chosen] * scores) / weights
            second = (np.bincount(units, sides) > 0).astype(np.int64)
            strata = np.zeros(len(weights), np.int64)
        share = np.bincount(strata, second) / np.bincount(strata)
        rows = np.flatnonzero(((share > 0) & (share < 1))[strata])
        rows = rows[np.argsort(strata[rows], kind="stable")]
        self._strata, self._second = numbered(strata[rows]), second[rows].astype(np.float64)
        self._starts = np.flatnonzero(np.diff(self._strata, prepend=-1))
        self._weights, self._generator = weights[rows], np.random.default_rng(seed)
        counts = [int((1 - self._second).sum()), int(self._second.sum())]
        self.shift, self.uncertainty = np.nan, Uncertainty()
        if len(rows):
            self._means = means[rows] - self._stratum_means(means[rows])
            shift, influence = self._fitted(self._second)
            self.shift = float(shift)
            if min(counts) > 1:
                self.uncertainty = self._uncertainty(influence)
        size = np.array([ratio(abs(self.shift), self.uncertainty.error)])
        super().__init__(["shift"], size, size, counts)

    @property
    def margins(self) -> Floats:
        return np.array([self.uncertainty.around(0)[1]])

    def permuted_scores(self, count: int) -> Floats:
        sizes, block = [], max(_BLOCK_VALUES // len(self._strata), 1)
        for start in range(0, count, block):
            # The rows are in the order of their strata, so sorting these moves each within its own.
            keys = self._strata + self._generator.random((min(block, count - start), len(self._strata)))
            shifts, influence = self._fitted(self._second[np.argsort(keys, axis=1)])
            sizes.append(ratio(np.abs(shifts), np.linalg.norm(influence, axis=1)))
        return np.concatenate(sizes)[None]

    def _stratum_means(self, values: Floats) -> Any:
        sums = np.add.reduceat(self._weights * values, self._starts, axis=-1)
        return (sums / np.add.reduceat(self._weights, self._starts))[..., self._strata]

    def _fitted(self, second: Floats) -> tuple[Any, Any]:
        """Return the shift for one or many deals, and how far each unit moves it, as in a jackknife."""
        centred = second - self._stratum_means(second)
        pull = self._weights * centred
        pull /= np.vecdot(pull, centred)[..., None]
        shift = pull @ self._means
        own_share = self._weights / np.add.reduceat(self._weights, self._starts)[self._strata]
        free = np.maximum(1 - own_share - pull * centred, ROUNDING)
        return shift, pull * (self._means - shift[..., None] * centred) / np.sqrt(free)

    def _uncertainty(self, influence: Floats) -> Uncertainty:
        """Take the degrees of freedom from the smaller side, by Kish's effective number of units."""
        sides = [self._weights[self._second == side] for side in (0, 1)]
        freedom = min(weights.sum() ** 2 / (weights @ weights) for weights in sides) - 1
        return Uncertainty(float(np.linalg.norm(influence)), max(float(freedom), 1))


def beyond_usual(own: Shift, others: Sequence[Shift]) -> tuple[float, float]:
    """Return the median shift of comparable words, and a p for how far a word's own goes beyond theirs.

    A change of style moves all words, and each a little differently. So the median is taken back, though
    never so that a word which stays gets a shift. The spread that the others have beyond their own sampling
    errors is added to the word's error.
    """
    tested = [other for other in others if np.isfinite(other.uncertainty.error)]
    if len(tested) < LEAST_COMPARED:
        return np.nan, np.nan
    shifts, errors, freedom = np.array(
        [(other.shift, other.uncertainty.error, other.uncertainty.freedom) for other in tested]
    ).T
    usual, level = float(np.median(shifts)), (1 + _USUAL_SHARE) / 2
    unexplained = (shifts - usual) ** 2 - (special.stdtrit(freedom, level) * errors) ** 2
    variance = max(np.quantile(unexplained, _USUAL_SHARE), 0) / special.ndtri(level) ** 2
    excess = own.shift - np.clip(own.shift, min(usual, 0), max(usual, 0))
    size = ratio(abs(excess), np.sqrt(own.uncertainty.error**2 + variance))
    return usual, float(2 * special.stdtr(_TAIL_FREEDOM, -size))

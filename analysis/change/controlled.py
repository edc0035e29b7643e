"""The score of one term, such as the party, with others held fixed, such as the year.

Units are compared only within strata in which the other terms are alike, and are permuted only there. So
nothing is assumed about how those terms act on a word. docs/change-methods.md has the definition.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ...query.numerics import ROUNDING, Floats, Integers, ratio, squared_norms, unit
from ..controls import Term, unit_means
from ..permutations import PermutationTest, rescaling
from ..strata import strata_of
from .scores import METHODS, MOVED_UNITS, drift_gap, shift_per_gap

_MOST_ROWS = 2 * MOVED_UNITS
# Of a large stratum, at least so many units are kept.
_LEAST_OF_STRATUM = 8


class ControlledComparison(PermutationTest):
    """The score `shift` for the first of some terms, given the others.

    For categories, it is the score between two of them. For a number, it is that between the values one
    standard deviation below and above the mean rank. Each unit counts once, with the mean of its directions.
    A `drift` other than zeros is for a term whose values are 0 and 1, and goes from the one to the other.
    """

    def __init__(
        self,
        directions: Floats,
        units: Integers,
        terms: Sequence[Term],
        drift: Floats,
        generator: np.random.Generator,
    ) -> None:
        means, (term, *held) = unit_means(directions, units, terms)
        strata = strata_of([other.values for other in held], [other.is_number for other in held])
        rows = _informative(term, strata, generator)
        means, self._strata = means[rows], strata[rows]
        centring = _centring(self._strata)
        self._features = centring @ _features(Term(term.values[rows], term.is_number))
        self._scatter = squared_norms(centring @ means)
        self._drift, self._generator = drift, generator

        cosines = means @ means.T
        self._products = _centred(cosines, self._strata)
        self._alike = _centred(self._features @ self._features.T, self._strata)
        weight = float((self._alike**2).sum())
        self._weight = weight if weight > ROUNDING else np.nan
        self._gap = float((self._products * self._alike).sum()) / self._weight
        mean_cosine = (cosines.sum() - cosines.trace()) / max(len(rows) * (len(rows) - 1), 1)
        self._factor = shift_per_gap(mean_cosine + self._gap / 2, mean_cosine - self._gap / 2)
        # The product of these two is how far the word moves along the drift, within the strata.
        self._second = centring @ term.values[rows]
        self._along = ratio(means @ unit(drift), self._second @ self._second)

        scores = self._scores(np.arange(len(rows))[None])[0] if weight > ROUNDING else np.array([np.nan])
        values = term.values[rows]
        is_low = values <= (values.min() + values.max()) / 2 if len(rows) else values
        super().__init__(METHODS[:1], scores, scores, [int(is_low.sum()), len(rows) - int(is_low.sum())])

    @cached_property
    def margins(self) -> Floats:
        freedom = len(self._strata) - len(np.unique(self._strata)) - 1
        if freedom < 2:
            return np.array([np.nan])
        influence = ((self._products - self._gap * self._alike) * self._alike).sum(axis=1) / self._weight
        variance = 4 * (influence @ influence) * len(influence) / freedom
        return np.array([self._factor * special.stdtrit(freedom, 0.975) * np.sqrt(variance)])

    def permuted_scores(self, count: int) -> Floats:
        # The rows are in the order of their strata, so sorting these moves each within its own.
        keys = self._strata + self._generator.random((count, len(self._strata)))
        orders = np.argsort(keys, axis=1)
        chance = self._chance(np.arange(len(self._strata))), self._chance(orders)
        scores: Floats = self._scores(orders) * rescaling(*chance)
        return scores

    def _chance(self, orders: Integers) -> Any:
        """Return a number in proportion to the standard deviation that the score has by chance."""
        weighted = squared_norms(self._features)[orders] * self._scatter
        return np.sqrt(np.maximum(weighted.sum(axis=-1) ** 2 - (weighted**2).sum(axis=-1), 0))

    def _scores(self, orders: Integers) -> Floats:
        """Return the score for each way to deal the term's values to the rows."""
        gaps = np.zeros(len(orders))
        for feature in self._features.T:
            dealt = feature[orders]
            gaps += np.vecdot(dealt @ self._products, dealt) / self._weight
        gaps -= drift_gap(self._second[orders] @ self._along, self._drift)
        scores: Floats = self._factor * gaps[None]
        return scores


def _informative(term: Term, strata: Integers, generator: np.random.Generator) -> Integers:
    """Choose the units of the strata in which the term varies, or some of them if there are very many."""
    members = np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))[:-1])
    mixed = [rows for rows in members if len(rows) and np.ptp(term.values[rows]) > 0]
    if sum(map(len, mixed)) > _MOST_ROWS:
        most = max(_MOST_ROWS // len(mixed), _LEAST_OF_STRATUM)
        mixed = [_some(term, mixed[at], most, generator) for at in generator.permutation(len(mixed))]
    chosen = np.concatenate([np.empty(0, np.int64), *mixed])[:_MOST_ROWS]
    return chosen[np.argsort(strata[chosen], kind="stable")]


def _some(term: Term, rows: Integers, most: int, generator: np.random.Generator) -> Integers:
    """Draw some of a stratum's rows, from each category in turn, so that a rare one is not lost."""
    rows = generator.permutation(rows)
    turns = np.zeros(len(rows), np.int64)
    if not term.is_number and len(categories := np.unique(term.values[rows])) <= most // 2:
        for category in categories:
            theirs = term.values[rows] == category
            turns[theirs] = np.arange(theirs.sum())
    return rows[np.argsort(turns, kind="stable")[:most]]


def _features(term: Term) -> Floats:
    """Return rows whose dot product is 1 greater for two units that are alike than for two that differ."""
    values = term.values.astype(np.float64)
    if term.is_number and len(values):
        scaled: Floats = (values - values.mean())[:, None] / (np.sqrt(2) * values.std())
        return scaled
    indicators: Floats = (values[:, None] == np.unique(values)).astype(np.float64)
    return indicators


def _centring(strata: Integers) -> Floats:
    """Return the matrix that subtracts each stratum's mean."""
    together = strata[:, None] == strata
    centring: Floats = np.eye(len(strata)) - together / together.sum(axis=1, keepdims=True)
    return centring


def _centred(products: Floats, strata: Integers) -> Floats:
    """Take each stratum's mean out of a matrix of dot products, and leave out its diagonal.

    Within a stratum this is the U-centring of Székely and Rizzo (2014), which needs four rows. It keeps the
    score unbiased however noisy a unit is.
    """
    together = strata[:, None] == strata
    sizes = together.sum(axis=1, keepdims=True)
    centring = _centring(strata)
    pairs = together & ~np.eye(len(strata), dtype=bool)
    row_sums = (products * pairs).sum(axis=1, keepdims=True)
    spare = np.maximum(sizes - 2, 1)
    within = products - (row_sums + row_sums.T) / spare + (together @ row_sums) / (spare * (spare + 1))
    centred: Floats = np.where(together, within * pairs * (sizes >= 4), centring @ products @ centring)
    return centred

"""How well cosines agree with people's judgments, with intervals that allow for what pairs share.

Each score is approximated by a sum of one term for each pair, its *influence*. The variance of that sum
includes the products of all terms that may depend on each other (Aronow, Samii and Assenova 2015).
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...encoder.cosine import cosine
from ...query.numerics import ROUNDING, Floats, Integers
from ...store.arrays import cut
from ..intervals import Interval, Uncertainty

FOLDS = 10
_UNITS_AT_ONCE = 512
_NO_INTERVAL = (np.nan, np.nan)

Score = tuple[float, Interval]
Answers = NDArray[np.bool_]


@dataclass(frozen=True)
class Dependence:
    """Which pairs may resemble each other: those of one unit, and those of two units that share a text.

    `units` has each pair's unit as a number, and `texts` is a sparse matrix of (unit, text).
    """

    units: Integers
    texts: Any

    @classmethod
    def of(cls, units: Sequence[Hashable], texts: Sequence[Iterable[Hashable]]) -> "Dependence":
        """Take each pair's unit, and each pair's texts."""
        codes = _numbered(units)
        links = [(code, text) for code, own in zip(codes, texts, strict=True) for text in own]
        rows = np.array([code for code, _ in links], np.int64)
        columns = _numbered([text for _, text in links])
        return cls(
            codes, sparse.csr_array((np.ones(len(links)), (rows, columns)), shape=(len(codes), len(links)))
        )

    def interval(self, value: float, influence: Floats, least: float) -> Interval:
        """Return the 95% interval of a score that lies between `least` and 1. Its logit is symmetric."""
        sums = np.bincount(self.units, influence - influence.mean(), len(self.units))
        shares = np.bincount(self.units, minlength=len(self.units)) / len(self.units)
        variance = density = 0.0
        for start, stop in cut((0, len(sums)), _UNITS_AT_ONCE):
            related = (self.texts[start:stop] @ self.texts.T).sign()
            variance += sums[start:stop] @ (related @ sums)
            density += shares[start:stop] @ (related @ shares)
        # The influences add up to 0, which hides the share `density` of the variance. With equal units that
        # share nothing, it is 1 / their number.
        variance = max(variance, float(sums @ sums))
        half = (1 - least) / 2
        signed = (value - least) / half - 1
        if min(1 - density, 1 - abs(signed), np.sqrt(variance)) < ROUNDING:
            return _NO_INTERVAL
        error = np.sqrt(variance / (1 - density)) / half / (1 - signed**2)
        ends = Uncertainty(error, max(1 / density - 1, 1)).around(np.arctanh(signed))
        low, high = least + half * (np.tanh(ends) + 1)
        return float(low), float(high)


def spearman(x: Floats, y: Floats, dependence: Dependence) -> Score:
    """Return Spearman's correlation and its interval."""
    if len(x) < 2 or not np.ptp(x) or not np.ptp(y):
        return np.nan, _NO_INTERVAL
    x_ranks, y_ranks = (len(x) / 2 - _sums_above(values, np.ones(len(x))) for values in (x, y))
    rho = float(cosine(x_ranks, y_ranks))
    a, b = x_ranks / x_ranks.std(), y_ranks / y_ranks.std()
    # A pair counts by its own ranks, and by raising the ranks of the pairs above it.
    influence = a * b - rho * (a**2 + b**2) / 2
    influence += _sums_above(x, b - rho * a) / x_ranks.std() + _sums_above(y, a - rho * b) / y_ranks.std()
    return rho, dependence.interval(rho, influence / len(x), -1)


def area_under_curve(cosines: Floats, same: Answers, dependence: Dependence) -> Score:
    """Return how often a yes has a higher cosine than a no, with ties as a half, and DeLong's interval."""
    yes, no = same.sum(), (~same).sum()
    if not yes or not no:
        return np.nan, _NO_INTERVAL
    wins = np.where(same, 1 - _sums_above(cosines, ~same) / no, _sums_above(cosines, same) / yes)
    area = float(wins[same].mean())
    return area, dependence.interval(area, (wins - area) / np.where(same, yes, no), 0)


def held_out_accuracy(cosines: Floats, same: Answers, dependence: Dependence, seed: int) -> Score:
    """Return the share of right answers, where each fold of units gets the other folds' best threshold."""
    if len(set(dependence.units)) < 2:
        return np.nan, _NO_INTERVAL
    folds = np.random.default_rng(seed).permutation(dependence.units.max() + 1)[dependence.units] % FOLDS
    right = np.zeros(len(same))
    for fold in np.unique(folds):
        held = folds == fold
        right[held] = (cosines[held] > best_threshold(cosines[~held], same[~held])) == same[held]
    accuracy = float(right.mean())
    return accuracy, dependence.interval(accuracy, right / len(right), 0)


def best_threshold(cosines: Floats, same: Answers) -> float:
    """Return the lowest cosine above which a yes gives the most right answers. It lies between two pairs."""
    values, places = np.unique(cosines, return_inverse=True)
    gains = np.r_[0, np.bincount(places, np.where(same, -1, 1)).cumsum()]
    thresholds = np.r_[-np.inf, (values[:-1] + values[1:]) / 2, np.inf]
    return float(thresholds[gains.argmax()])


def _sums_above(values: Floats, weights: NDArray[Any]) -> Floats:
    """Return for each value the summed weights of the greater ones, and half those of the equal ones."""
    places = np.unique(values, return_inverse=True)[1]
    sums = np.bincount(places, weights)
    above: Floats = (sums.sum() - sums.cumsum() + sums / 2)[places]
    return above


def _numbered(items: Sequence[Hashable]) -> Integers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int64)

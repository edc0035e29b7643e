"""What the tests between groups share: counting permutations, and an interval that agrees with the test."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np

from ..query.numerics import ROUNDING, Floats, ratio

# A test is settled once so many permutations have reached the score.
_SETTLED = 10
_BLOCK, _MOST_PERMUTATIONS = 2048, 1 << 20
# The interval needs the scores of this many permutations at most. Tests that go on have a far lower p.
_KEPT = 1 << 16
_TIE = 1e-10
_LEVEL = 0.05


class PermutationTest(ABC):
    """Some `scores` of one word in two groups, one for each of the `methods`, with intervals and p-values.

    The first score is the default one, which is 0 where nothing differs. `tested` has the scores of the units
    that are permuted, which may be only some of the `units` of the two groups.
    """

    def __init__(self, methods: Sequence[str], scores: Floats, tested: Floats, units: Sequence[int]) -> None:
        self.methods, self.scores, self.units = methods, scores, units
        self.permutations = 0
        self._tested = tested
        self._reached = np.zeros(len(methods))
        self._null = np.empty(0)

    @property
    @abstractmethod
    def margins(self) -> Floats:
        """Half the width of each score's 95% jackknife interval, or NaN."""

    @abstractmethod
    def permuted_scores(self, count: int) -> Floats:
        """Return the scores of so many new permutations, with a row for each method."""

    def permute(self, total: int) -> None:
        """Go on permuting until there have been `total` permutations."""
        while (count := min(_BLOCK, total - self.permutations)) > 0:
            scores = self.permuted_scores(count)
            # A permutation in which a score is undefined counts against the word.
            scores = np.where(np.isnan(scores), np.inf, scores)
            self._reached += (scores >= self._tested[:, None] - _TIE).sum(axis=1)
            self.permutations += count
            if len(self._null) < _KEPT:
                self._null = np.append(self._null, scores[0])

    @property
    def promising(self) -> bool:
        """Whether so few permutations have reached the first score that more could lower its p-value."""
        return bool(self._reached[0] < _SETTLED)

    @property
    def p_values(self) -> Any:
        measured = np.isfinite(self._tested) & (self.permutations > 0) & (min(self.units) > 1)
        return np.where(measured, (1 + self._reached) / (1 + self.permutations), np.nan)

    def intervals(self) -> tuple[Floats, Floats]:
        """Return each score's low and high ends. The first's low end is above 0 just if p is below 0.05."""
        margins = self.margins
        low, high = self.scores - margins, self.scores + margins
        # So many of the highest permuted scores may reach the word's own, with p still below 0.05.
        allowed = ceil(_LEVEL * (1 + len(self._null)) - _TIE) - 2
        if allowed >= 0 and np.isfinite(low[0]):
            excess = self._tested[0] - np.sort(self._null)[-1 - allowed]
            if np.isfinite(excess):
                low[0] = _low_end(self.scores[0], margins[0], excess if excess > _TIE else min(excess, 0))
            else:
                low[0] = min(low[0], 0)
        return low, high


def rescaling(observed: Any, permuted: Any) -> Any:
    """Return the factors that put permuted scores on the observed one's scale, given how each scatters.

    This studentizes the test. Without it, a word that is rare in one group and common in the other would pass
    for changed, since its permutations have many uses on both sides and hardly scatter.
    """
    return np.where(permuted > ROUNDING, ratio(observed, permuted), 1)


def _low_end(score: float, margin: float, excess: float) -> float:
    """Return the least true score from which chance could lead to this one, as Wilson's interval does.

    A true score scatters the more the larger it is. So its variance is taken to go in a straight line from
    that of the permutations, whose 95th percentile the score passes by `excess`, to that of the jackknife.
    """
    if excess <= 0 or score <= 0:
        return min(excess, score)
    margin_at_zero = max(score - excess, 0)
    middle = score + (margin**2 - margin_at_zero**2) / (2 * score)
    at_zero = score**2 - margin_at_zero**2
    return float(at_zero / (middle + np.sqrt(max(middle**2 - at_zero, 0))))


def permute_further(tests: Sequence[PermutationTest], among: int) -> None:
    """Go on with the promising tests, until p could give a q of 0.01 `among` so many.

    These are a random sample of those: if many here are promising, many are in all, and a larger p will do.
    """
    going = [test for test in tests if test.permutations]
    while going := [test for test in going if test.promising]:
        expected_findings = max(len(going), (len(going) - 4) * among / len(tests), 1)
        needed = min(int(100 * among / expected_findings), _MOST_PERMUTATIONS)
        done = going[0].permutations
        if done >= needed:
            return
        for test in going:
            test.permute(min(4 * done, needed))

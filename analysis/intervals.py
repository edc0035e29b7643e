"""How uncertain a figure is: bootstrap and jackknife intervals, intervals of shares, and a null's range.

Every interval is a 95% one. A *unit* is whatever may be taken as independent, such as a document. An
interval that cannot be had, because there is one unit or nothing varies, is NaN.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..query.numerics import ROUNDING, Floats, Integers, ratio
from .statistics import Sample, Significance, t_test
from .summary import Metric

Interval = tuple[float, float]

# Distinct inputs are dealt into this many buckets, which the bootstrap draws. A smaller corpus has one each.
BUCKETS = 4096
RESAMPLES = 1000
_BLOCK_RESAMPLES = 50
_FLOAT32_ROUNDING = 1e-7
# One unit is missing from a quarter of the resamples or more, and two given ones from under a seventh.
_MOST_UNDEFINED = 0.2


def bootstrap(unit_sums: Floats, statistic: Callable[[Floats], Any], seed: int) -> Interval:
    """Return the percentile interval of a statistic that follows from sums.

    `unit_sums` has a row for each unit. `statistic` gets those rows added up, for all resamples at once: the
    sums' own axes come first, and the resamples last.
    """
    return bootstrapper(unit_sums, seed)(statistic)


def bootstrapper(unit_sums: Floats, seed: int) -> Callable[[Callable[[Floats], Any]], Interval]:
    """Resample the units once, and return a function that gives any statistic's `bootstrap` interval."""
    shape = unit_sums.shape[1:]
    rows = unit_sums.reshape(len(unit_sums), int(np.prod(shape)))
    rows = rows[rows.any(axis=1)]
    if len(rows) < 2:
        return lambda statistic: (np.nan, np.nan)
    totals = np.concatenate([counts.astype(np.float64) @ rows for counts in _resamples(len(rows), seed)])
    return lambda statistic: central_interval(statistic(totals.T.reshape(*shape, RESAMPLES)))


def bootstrapped(name: str, unit_sums: Floats, statistic: Callable[[Floats], Any], seed: int) -> Metric:
    """Return a statistic of all the units together, with its `bootstrap` interval."""
    return Metric(name, statistic(unit_sums.sum(axis=0)), bootstrap(unit_sums, statistic, seed))


def central_interval(values: Floats) -> Interval:
    """Return the middle 95% of a statistic's resamples, unless it rests on one unit or never varies."""
    defined = values[np.isfinite(values)]
    if len(defined) < (1 - _MOST_UNDEFINED) * len(values):
        return np.nan, np.nan
    low, high = np.quantile(defined, [0.025, 0.975])
    if high - low > ROUNDING * max(-low, high):
        return float(low), float(high)
    return np.nan, np.nan


@dataclass(frozen=True)
class Uncertainty:
    """A standard error with its degrees of freedom. The interval and the test both follow, and so agree."""

    error: float = np.nan
    freedom: float = np.nan

    def __add__(self, other: "Uncertainty") -> "Uncertainty":
        """Add the variances, with Welch's degrees of freedom."""
        variance = self.error**2 + other.error**2
        freedom = variance**2 / (self.error**4 / self.freedom + other.error**4 / other.freedom)
        return Uncertainty(float(np.sqrt(variance)), freedom)

    def around(self, value: float, possible: Interval = (-np.inf, np.inf)) -> Interval:
        """Return the interval of an estimate, cut to the values that are possible."""
        margin = special.stdtrit(self.freedom, 0.975) * self.error
        low, high = np.clip([value - margin, value + margin], *possible)
        return float(low), float(high)

    def test(self, value: float) -> Significance:
        """Test whether an estimate differs from 0."""
        t = float(ratio(value, self.error))
        return t_test(t, self.freedom) if np.isfinite(t) else Significance(np.nan, np.nan)


def jackknife(without_each: Floats, sizes: Floats) -> Uncertainty:
    """Return a statistic's uncertainty, from its values with each unit left out in turn.

    A few large units tell less than as many equal ones, so the degrees of freedom go by Kish's effective
    number of units of these `sizes`.
    """
    if len(without_each) < 2 or not np.isfinite(without_each).all():
        return Uncertainty()
    error = float(np.sqrt((len(without_each) - 1) * without_each.var()))
    if error <= _FLOAT32_ROUNDING:
        return Uncertainty()
    return Uncertainty(error, max(float(sizes.sum() ** 2 / (sizes**2).sum()) - 1, 1))


def jackknife_margin(without_each: Floats) -> float:
    """Return half the width of an interval, from a statistic's values with each unit left out in turn."""
    if len(without_each) < 2 or not np.isfinite(without_each).all():
        return np.nan
    return float(stratified_jackknife_margin([without_each], [len(without_each)]))


def stratified_jackknife_margin(without_each: Sequence[Floats], units: Sequence[int]) -> Any:
    """Return that margin where the units are left out within groups, with Welch's degrees of freedom.

    `without_each` has an array for each group. Its last axis is the unit that was left out, and any others
    are several statistics. `units` counts each group's units, of which only a sample need have been left out.
    """
    variance: Any = 0.0
    uncertainty: Any = 0.0
    for values, count in zip(without_each, units, strict=True):
        group_variance = (count - 1) * values.var(axis=-1)
        variance = variance + group_variance
        uncertainty = uncertainty + ratio(group_variance**2, values.shape[-1] - 1)
    margin = special.stdtrit(ratio(variance**2, uncertainty), 0.975) * np.sqrt(variance)
    return np.where(margin > _FLOAT32_ROUNDING, margin, np.nan)


def share_intervals(counts: Floats) -> tuple[Floats, Floats]:
    """Return the low and high ends for each column's share, where the rows of `counts` are the units.

    They are Wilson's, for as many independent uses as would vary as much as the units do (Korn and Graubard).
    """
    sizes = counts.sum(axis=1)
    units = np.count_nonzero(sizes)
    if units < 2:
        return np.full(counts.shape[1], np.nan), np.full(counts.shape[1], np.nan)
    of_columns = counts.sum(axis=0)
    total = of_columns.sum()
    share = of_columns / total
    variance = ((counts - np.outer(sizes, share)) ** 2).sum(axis=0) / total**2 * units / (units - 1)
    # Where the units all agree, each may be as good as a single use.
    uses = np.where(variance > ROUNDING, ratio(share * (1 - share), variance), total**2 / (sizes @ sizes))
    spread = special.stdtrit(units - 1, 0.975) ** 2 / np.minimum(uses, total)
    middle = share + spread / 2
    margin = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low = np.clip((middle - margin) / (1 + spread), 0, 1)
    high = np.clip((middle + margin) / (1 + spread), 0, 1)
    return np.minimum(low, share), np.maximum(high, share)


def null_range(name: str, draws: Floats) -> Metric:
    """Return a figure's mean over the draws of a null, with the least and the greatest as its interval.

    Draws in which the figure is undefined are left out.
    """
    extremes = float(np.fmin.reduce(draws)), float(np.fmax.reduce(draws))
    return Metric(name, float(Sample.of_defined(draws, axis=0).mean), extremes)


def _resamples(units: int, seed: int) -> Iterator[Integers]:
    """Yield blocks of resamples, each (resample, unit): how often the unit was drawn, with replacement."""
    generator = np.random.default_rng(seed)
    shape = _BLOCK_RESAMPLES, units
    for _ in range(RESAMPLES // _BLOCK_RESAMPLES):
        drawn = generator.integers(units, size=shape) + units * np.arange(_BLOCK_RESAMPLES)[:, None]
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(shape)

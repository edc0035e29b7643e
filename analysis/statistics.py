"""Tests and effect sizes from sums, so that no sample has to be held. What is undefined is NaN."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..query.numerics import ROUNDING, Floats, ratio

# Distinct inputs are dealt into this many buckets, which the bootstrap draws. A smaller corpus has one each.
BUCKETS = 4096
RESAMPLES, _BLOCK_RESAMPLES = 1000, 50
_FLOAT32_ROUNDING = 1e-7
# Relative to the vectors' squared lengths, a variance below this is the rounding of float16.
NO_VARIANCE = 1e-7
# One unit is missing from a quarter of the resamples or more, and two given ones from under a seventh.
_MOST_UNDEFINED = 0.2


@dataclass(frozen=True)
class Sample:
    """A count, a sum and a sum of squares; or arrays of them, one for each of several samples."""

    count: Any
    total: Any
    squares: Any

    @classmethod
    def of(cls, values: Floats) -> "Sample":
        return cls(len(values), values.sum(), values @ values)

    @property
    def mean(self) -> Any:
        return ratio(self.total, self.count)

    @property
    def deviations(self) -> Any:
        """The sum of squared deviations from the mean."""
        deviations = self.squares - self.total * self.mean
        return np.where(deviations <= ROUNDING * self.squares, 0, deviations)

    @property
    def sd(self) -> Any:
        return np.sqrt(ratio(self.deviations, self.count - 1))

    def distinct(self, copies: Any) -> "Sample":
        """Shrunk to Kish's effective size. `copies` adds up, over the values, how often each is there."""
        share = ratio(self.count, copies)
        return Sample(self.count * share, self.total * share, self.squares * share)


@dataclass(frozen=True)
class Significance:
    """A two-sided test. `log10_p` stays finite where p underflows."""

    statistic: float
    log10_p: float

    @property
    def p_value(self) -> float:
        return float(10.0**self.log10_p)


def cohens_d(first: Sample, second: Sample) -> Any:
    """The difference of means over the pooled standard deviation."""
    pooled = ratio(first.deviations + second.deviations, first.count + second.count - 2)
    return ratio(first.mean - second.mean, np.sqrt(pooled))


def paired_d(differences: Sample) -> Any:
    return ratio(differences.mean, differences.sd)


def paired_t_test(differences: Sample) -> Significance:
    return t_test(float(paired_d(differences) * np.sqrt(differences.count)), differences.count - 1)


def t_test(t: float, freedom: float) -> Significance:
    size = abs(t)
    tail = special.stdtr(freedom, -size)
    if not tail < 1e-300:
        return Significance(t, float(np.log10(2 * tail)))
    from scipy import integrate, stats

    # Beyond float64: the tail is the density at t, times the integral of the density relative to that.
    scale = (freedom + size**2) / ((freedom + 1) * size)

    def relative(u: float) -> float:
        step = u * scale
        return float(np.exp(-(freedom + 1) / 2 * np.log1p(step * (2 * size + step) / (freedom + size**2))))

    log_tail = stats.t.logpdf(size, freedom) + np.log(scale * integrate.quad(relative, 0, np.inf)[0])
    return Significance(t, float((np.log(2) + log_tail) / np.log(10)))


def rank_sum_test(first: NDArray[np.integer], second: NDArray[np.integer]) -> Significance:
    """Wilcoxon's, from two histograms on the same bins, corrected for ties. z > 0 if the first is higher."""
    a, b = first.astype(np.float64), second.astype(np.float64)  # the tie term overflows int64
    m, n = a.sum(), b.sum()
    if not m or not n:
        return Significance(np.nan, np.nan)
    excess = a @ (np.cumsum(b) - b / 2 - n / 2)
    ties = a + b
    variance = m * n / 12 * (m + n + 1 - (ties**3 - ties).sum() / ((m + n) * (m + n - 1)))
    z = float(ratio(excess, np.sqrt(max(variance, 0))))
    return Significance(z, float((np.log(2) + special.log_ndtr(-abs(z))) / np.log(10)))


def bootstrap(units: Floats, statistic: Callable[[Floats], Any], seed: int) -> tuple[float, float]:
    """A 95% percentile interval. A row of `units` has one unit's sums; `statistic` gets them added up.

    The sums' own axes come first in what `statistic` gets, and the resamples last.
    """
    flat = units.reshape(len(units), int(np.prod(units.shape[1:])))
    flat = flat[flat.any(axis=1)]
    if len(flat) < 2:
        return np.nan, np.nan
    generator = np.random.default_rng(seed)

    def weights() -> Floats:
        """How often each unit is drawn, in each of a block of resamples."""
        shape = _BLOCK_RESAMPLES, len(flat)
        drawn = generator.integers(len(flat), size=shape) + len(flat) * np.arange(_BLOCK_RESAMPLES)[:, None]
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(shape).astype(np.float64)

    blocks = [weights() @ flat for _ in range(RESAMPLES // _BLOCK_RESAMPLES)]
    totals = np.concatenate(blocks).T.reshape(*units.shape[1:], RESAMPLES)
    return central_interval(statistic(totals))


def jackknife_margin(without_each: Floats) -> float:
    """Half the width of a 95% interval, from a statistic's values with each unit left out in turn."""
    count = len(without_each)
    if count < 2 or not np.isfinite(without_each).all():
        return np.nan
    margin = float(special.stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * without_each.var()))
    return margin if margin > _FLOAT32_ROUNDING else np.nan


def share_intervals(counts: Floats) -> tuple[Floats, Floats]:
    """95% intervals of each column's share, where the rows of `counts` are independent units.

    They are Wilson's, for as many independent uses as would vary as much as the units do (Korn and Graubard).
    """
    sizes = counts.sum(axis=1)
    units, total = np.count_nonzero(sizes), sizes.sum()
    if units < 2:
        return np.full(counts.shape[1], np.nan), np.full(counts.shape[1], np.nan)
    share = counts.sum(axis=0) / total
    variance = ((counts - np.outer(sizes, share)) ** 2).sum(axis=0) / total**2 * units / (units - 1)
    # Where the units all agree, each may be as good as a single use.
    uses = np.where(variance > ROUNDING, ratio(share * (1 - share), variance), total**2 / (sizes @ sizes))
    spread = special.stdtrit(units - 1, 0.975) ** 2 / np.minimum(uses, total)
    middle, margin = share + spread / 2, np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = (np.clip((middle + side * margin) / (1 + spread), 0, 1) for side in (-1, 1))
    return np.minimum(low, share), np.maximum(high, share)


def central_interval(values: Floats) -> tuple[float, float]:
    """The middle 95% of a statistic's resamples. There is none if it rests on one unit, or never varies."""
    defined = values[np.isfinite(values)]
    if len(defined) < (1 - _MOST_UNDEFINED) * len(values):
        return np.nan, np.nan
    low, high = np.quantile(defined, [0.025, 0.975])
    return (float(low), float(high)) if high - low > ROUNDING * max(-low, high) else (np.nan, np.nan)


def doubling_bins(values: NDArray[np.integer]) -> NDArray[np.int64]:
    """Bin 0 holds 0, bin 1 holds 1, bin 2 holds 2 and 3, bin 3 holds 4 to 7, and so on."""
    bins: NDArray[np.int64] = np.frexp(values)[1].astype(np.int64)
    return bins


def doubling_range(bins: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The least and the greatest value of each bin."""
    top = np.left_shift(1, bins.astype(np.int64))
    return top >> 1, top - 1

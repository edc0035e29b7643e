"""Tests and effect sizes from sums, so that no sample has to be held. What is undefined is NaN."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..query.numerics import ROUNDING, Floats, ratio

# Relative to the vectors' squared lengths, a variance below this is the rounding of float16.
NO_VARIANCE = 1e-7


@dataclass(frozen=True)
class Sample:
    """A sample as its count, sum and sum of squares. Arrays of those stand for several samples."""

    count: Any
    total: Any
    squares: Any

    @classmethod
    def of(cls, values: Floats) -> "Sample":
        return cls(len(values), values.sum(), values @ values)

    @classmethod
    def of_defined(cls, values: Floats, axis: int | tuple[int, ...]) -> "Sample":
        """Take the values along these axes as a sample, without those that are NaN."""
        return cls((~np.isnan(values)).sum(axis), np.nansum(values, axis), np.nansum(values**2, axis))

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
        """Shrink to Kish's effective size. `copies` adds up, over the values, how often each is there."""
        share = ratio(self.count, copies)
        return Sample(self.count * share, self.total * share, self.squares * share)


@dataclass(frozen=True)
class Significance:
    """The outcome of a two-sided test. `log10_p` stays finite where p underflows."""

    statistic: float
    log10_p: float

    @property
    def p_value(self) -> float:
        return float(10.0**self.log10_p)


def cohens_d(first: Sample, second: Sample) -> Any:
    """Return the difference of the means over the pooled standard deviation."""
    pooled = ratio(first.deviations + second.deviations, first.count + second.count - 2)
    return ratio(first.mean - second.mean, np.sqrt(pooled))


def paired_d(differences: Sample) -> Any:
    """Return the mean difference over the differences' standard deviation."""
    return ratio(differences.mean, differences.sd)


def paired_t_test(differences: Sample) -> Significance:
    """Test whether the mean of the differences is 0."""
    return t_test(float(paired_d(differences) * np.sqrt(differences.count)), differences.count - 1)


def welch_test(first: Sample, second: Sample) -> Significance:
    """Test whether two samples have the same mean, without taking their variances to be equal."""
    first_error = ratio(first.sd**2, first.count)
    second_error = ratio(second.sd**2, second.count)
    variance = first_error + second_error
    if not variance > 0:
        return Significance(np.nan, np.nan)
    freedom = variance**2 / (first_error**2 / (first.count - 1) + second_error**2 / (second.count - 1))
    return t_test(float((first.mean - second.mean) / np.sqrt(variance)), float(freedom))


def t_test(t: float, freedom: float) -> Significance:
    """Return the p of Student's t with so many degrees of freedom, however small it is."""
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
    """Do Wilcoxon's rank-sum test on two histograms with the same bins, corrected for ties.

    z is above 0 if the first is higher.
    """
    a, b = first.astype(np.float64), second.astype(np.float64)  # the tie term overflows int64
    m, n = a.sum(), b.sum()
    if not m or not n:
        return Significance(np.nan, np.nan)
    excess = a @ (np.cumsum(b) - b / 2 - n / 2)
    ties = a + b
    variance = m * n / 12 * (m + n + 1 - (ties**3 - ties).sum() / ((m + n) * (m + n - 1)))
    z = float(ratio(excess, np.sqrt(max(variance, 0))))
    return Significance(z, float((np.log(2) + special.log_ndtr(-abs(z))) / np.log(10)))


def q_values(p_values: Iterable[float]) -> Floats:
    """Return Benjamini and Hochberg's q-values, among the p-values that are defined."""
    from scipy.stats import false_discovery_control

    given = np.array(list(p_values))
    corrected, defined = np.full(len(given), np.nan), np.isfinite(given)
    if defined.any():
        corrected[defined] = false_discovery_control(given[defined])
    return corrected


def mean_cosine(count: Any, directions: Floats) -> Any:
    """Return the mean cosine of all pairs among `count` vectors, from their sum when each has length 1."""
    return ratio(np.vecdot(directions, directions) - count, count * (count - 1))


def doubling_bins(values: NDArray[np.integer]) -> NDArray[np.int64]:
    """Return each value's bin: bin 0 holds 0, bin 1 holds 1, bin 2 holds 2 and 3, bin 3 holds 4 to 7."""
    bins: NDArray[np.int64] = np.frexp(values)[1].astype(np.int64)
    return bins


def doubling_range(bins: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the least and the greatest value of each of those bins."""
    top = np.left_shift(1, bins.astype(np.int64))
    return top >> 1, top - 1

"""Tests and effect sizes against SciPy and brute force."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from bertspace.analysis.analyze.centroids import swapped
from bertspace.analysis.analyze.cosines import CosineTally
from bertspace.analysis.cohesion.silhouettes import silhouette
from bertspace.analysis.intervals import (
    bootstrap,
    jackknife,
    jackknife_margin,
    stratified_jackknife_margin,
)
from bertspace.analysis.statistics import Sample, cohens_d, paired_t_test, rank_sum_test, t_test
from bertspace.query.numerics import ratio


@pytest.fixture
def generator():
    return np.random.default_rng(3)


def test_the_rank_sum_from_histograms_is_mann_whitney_with_ties(generator):
    first, second = generator.binomial(30, 0.52, 900), generator.binomial(30, 0.5, 700)
    found = rank_sum_test(np.bincount(first, minlength=31), np.bincount(second, minlength=31))
    expected = stats.mannwhitneyu(first, second, use_continuity=False, method="asymptotic")
    assert found.statistic > 0 and found.p_value == pytest.approx(expected.pvalue, rel=1e-9)


def test_the_rank_sum_holds_for_counts_whose_cubes_overflow():
    table = np.array([[5_000_000_000, 5_000_100_000], [5_000_100_000, 5_000_000_000]])
    chi_square = stats.chi2_contingency(table.astype(float), correction=False).statistic
    assert rank_sum_test(*table).statistic == pytest.approx(np.sqrt(chi_square), rel=1e-6)


@pytest.mark.parametrize(("t", "freedom"), [(3, 10), (-36, 1e4), (45, 1e4), (-900, 2000), (1e9, 50)])
def test_log_p_is_right_where_p_underflows(t, freedom):
    tail = mpmath.betainc(freedom / 2, 0.5, 0, mpmath.mpf(freedom) / (freedom + t**2), regularized=True)
    assert t_test(t, freedom).log10_p == pytest.approx(float(mpmath.log10(tail)), rel=1e-8)


def test_what_is_undefined_is_nan_and_not_a_number_that_looks_real():
    one, constant = Sample.of(np.ones(1)), Sample.of(np.ones(5))
    assert np.isnan([cohens_d(one, one), cohens_d(constant, constant), paired_t_test(one).p_value]).all()
    assert np.isnan(rank_sum_test(np.array([0, 0]), np.array([1, 2])).p_value)
    assert silhouette(np.zeros(1), np.zeros(1)) == 0


def test_the_bootstrap_agrees_with_scipys(generator):
    counts = generator.integers(1, 40, 300).astype(float)
    totals = counts * generator.normal(2, 1, 300)
    found = bootstrap(np.stack([counts, totals], axis=1), lambda sums: sums[1] / sums[0], seed=0)
    expected = stats.bootstrap(
        (counts, totals), lambda n, total: total.sum() / n.sum(), paired=True, method="percentile", rng=1
    ).confidence_interval
    assert found == pytest.approx(expected, abs=0.08 * (expected.high - expected.low))


def test_there_is_no_interval_from_one_unit_or_without_variance(generator):
    def mean(sums):
        return ratio(sums[1], sums[0])

    counts = generator.integers(1, 40, 30).astype(float)
    assert np.isnan(bootstrap(np.c_[counts, counts * 0.1], mean, seed=0)).all()
    assert np.isnan(paired_t_test(Sample.of(np.full(7, 0.1))).p_value)
    for holders in (1, 2):
        side = np.c_[counts, generator.normal(size=30)] * (np.arange(30) < holders)[:, None]
        units = np.stack([side, np.c_[counts, generator.normal(size=30)]], axis=1)
        found = bootstrap(units, lambda sums: mean(sums[0]) - mean(sums[1]), seed=0)
        assert np.isnan(found).all() == (holders == 1)


def test_p_by_sample_size_follows_real_subsamples(generator):
    sides = [generator.normal(mean, 0.1, 30_000) for mean in (0.31, 0.3)]
    histogram = np.stack([np.histogram(side, 200_000, (-1, 1))[0] for side in sides])
    found = CosineTally(histogram, np.zeros(0), np.zeros(0), 0).p_value_columns(seed=0)
    assert found["sample_size"][-1] == 20_000
    drawn = [
        stats.ranksums(*(generator.choice(side, 20_000, replace=False) for side in sides)) for _ in range(20)
    ]
    assert found["median_log10_p"][-1] == pytest.approx(
        np.median([np.log10(one.pvalue) for one in drawn]), rel=0.1
    )


def test_the_null_swaps_like_a_fair_coin_and_is_pinned():
    draws = np.array([swapped(np.arange(20_000), seed, draw) for seed in (0, 1) for draw in (0, 1)])
    assert np.abs(draws.mean(axis=1) - 0.5).max() < 0.015
    assert np.abs(np.corrcoef([*draws, np.roll(draws[0], 1)]) - np.eye(5)).max() < 0.03

    def mix(value):
        value = (value + 0x9E3779B97F4A7C15) % 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    assert mix(0) == 0xE220A8397B1DCDAF  # SplitMix64's first output
    assert draws[3, :50].tolist() == [bool(mix(at ^ mix(1 << 32 | 1)) >> 63) for at in range(50)]


def test_the_jackknife_of_a_difference_of_means_is_welchs_interval():
    generator = np.random.default_rng(0)
    first, second = generator.normal(size=7), 3 * generator.normal(size=12)
    without = [(sample.sum() - sample) / (len(sample) - 1) for sample in (first, second)]
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert stratified_jackknife_margin(without, [7, 12]) == pytest.approx((high - low) / 2)
    low, high = stats.ttest_1samp(first, 0).confidence_interval()
    assert jackknife_margin(without[0]) == pytest.approx((high - low) / 2)
    assert jackknife(without[0], np.ones(7)).around((low + high) / 2) == pytest.approx((low, high))

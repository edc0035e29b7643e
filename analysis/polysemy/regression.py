"""Least squares for observations that come in clusters. What is undefined is NaN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...query.numerics import ROUNDING, Floats, ratio
from ..statistics import Sample, Significance, t_test


@dataclass(frozen=True)
class Coefficient:
    """`error` allows for dependence within a cluster, and `naive_error` does not."""

    estimate: float = np.nan
    error: float = np.nan
    naive_error: float = np.nan
    clusters: int = 0

    @property
    def interval(self) -> tuple[float, float]:
        reach = float(special.stdtrit(self.clusters - 1, 0.975)) * self.error
        return self.estimate - reach, self.estimate + reach

    @property
    def test(self) -> Significance:
        t = float(ratio(self.estimate, self.error))
        return t_test(t, self.clusters - 1) if np.isfinite(t) else Significance(np.nan, np.nan)


def clustered_fit(
    outcome: Floats, predictors: list[Floats], clusters: NDArray[np.integer]
) -> list[Coefficient]:
    """The intercept, then each slope. The errors are the sandwich estimator's, corrected as CR1."""
    from statsmodels.regression.linear_model import OLS

    design = np.column_stack([np.ones(len(outcome)), *predictors])
    terms, groups = design.shape[1], len(np.unique(clusters))
    if groups <= terms or np.linalg.matrix_rank(design) < terms or not Sample.of(outcome).deviations > 0:
        return [Coefficient()] * terms
    naive = OLS(outcome, design).fit()
    with np.errstate(invalid="ignore"):
        errors = naive.get_robustcov_results("cluster", groups=clusters).bse
    # Where the fit meets the clusters' means exactly, nothing is left to estimate an error from.
    errors = np.where(errors**2 > ROUNDING * outcome.var(), errors, np.nan)
    return [Coefficient(naive.params[at], errors[at], naive.bse[at], groups) for at in range(terms)]

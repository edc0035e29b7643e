"""Least squares for observations that come in clusters. What is undefined is NaN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .statistics import Floats, Significance, ratio, sums_by, t_test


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
    design = np.column_stack([np.ones(len(outcome)), *predictors])
    rows, terms = design.shape
    names, labels = np.unique(clusters, return_inverse=True)
    groups = len(names)
    if groups <= terms or np.linalg.matrix_rank(design) < terms:
        return [Coefficient()] * terms
    solver = np.linalg.pinv(design)
    estimates = solver @ outcome
    residuals = outcome - design @ estimates
    influence = sums_by(labels, (solver * residuals).T, groups)
    clustered = (influence**2).sum(axis=0) * groups / (groups - 1) * (rows - 1) / (rows - terms)
    naive = (solver**2).sum(axis=1) * (residuals @ residuals) / (rows - terms)
    found = np.stack([estimates, np.sqrt(clustered), np.sqrt(naive)], axis=1).tolist()
    return [Coefficient(estimate, error, naive_error, groups) for estimate, error, naive_error in found]

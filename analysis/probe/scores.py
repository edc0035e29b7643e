"""The figures of the table `probe`, from the held-out answers. Every interval is over the held-out units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...query.numerics import Floats, Integers, ratio
from ..intervals import Interval, Uncertainty, jackknife, share_intervals
from . import ACCURACY, R_SQUARED
from .design import Target


@dataclass(frozen=True)
class Scoring:
    """Scores answers to a target. A score is 1 less the units' *losses* over their *sizes*.

    For classes those are the errors and the uses, which gives the accuracy. For numbers they are the squared
    errors and the squared distances from the mean, which gives R². So many `layers` are compared.
    """

    target: Target
    control: NDArray[Any]
    word_guesses: NDArray[Any]
    units: Integers
    layers: int

    def losses(self, answers: Any) -> Floats:
        """Add up the loss of each unit's answers."""
        errors = answers - self.target.values
        return np.bincount(self.units, errors != 0 if self.target.classes else errors**2).astype(np.float64)

    def figures(self, answers: NDArray[Any], control_answers: NDArray[Any]) -> dict[str, Any]:
        """Return one layer's columns."""
        values, losses = self.target.values, self.losses(answers)
        score, control_score = self._score(losses), self._control_score(control_answers)
        row: dict[str, Any] = {
            "accuracy": score,
            "control_accuracy": control_score,
            "selectivity": score - control_score,
            "baseline": self._score(self._baseline_losses),
            "word_accuracy": self._score(self._word_losses),
            "uses": len(values),
            "units": len(losses),
        }
        row["over_baseline_low"], row["over_baseline_high"] = self._lead_over_baseline(losses)
        row["over_word_low"], row["over_word_high"] = self.lead(losses, self._word_losses)
        if self.target.classes:
            low, high = share_intervals(np.column_stack([self._sizes - losses, losses]))
            balanced = np.mean(np.bincount(values, answers == values) / np.bincount(values))
            row |= {"low": low[0], "high": high[0], "balanced_accuracy": balanced}
            return row | {"measure": ACCURACY, "classes": len(self.target.classes)}
        row["low"], row["high"] = self._uncertainty(losses).around(score, (-np.inf, 1))
        row["mean_error"] = np.abs(answers - values).mean()
        row["baseline_error"] = np.abs(np.median(values) - values).mean()
        return row | {"measure": R_SQUARED}

    def lead(self, losses: Floats, rival_losses: Floats) -> Interval:
        """Return the interval of one score less another, on the same units.

        It is widened for the number of layers (Bonferroni), since the best of many is best partly by luck.
        """
        gains = rival_losses - losses
        return self._around(gains, self._uncertainty(gains))

    def _lead_over_baseline(self, losses: Floats) -> Interval:
        """Return the interval of the lead over the commonest class, for the corpus's own mix of classes.

        Where each unit has one class, the baseline is all right or all wrong in each, and the units' leads
        scatter far more than the probe's errors do. That scatter is no doubt about the probe. Both variances
        are at least the one for a given mix, so the smaller is taken.
        """
        gains = self._baseline_losses - losses
        paired, alone = self._uncertainty(gains), self._uncertainty(losses)
        return self._around(gains, alone if alone.error < paired.error else paired)

    def _around(self, gains: Floats, uncertainty: Uncertainty) -> Interval:
        lead = float(gains.sum() / self._sizes.sum())
        margin = special.stdtrit(uncertainty.freedom, 1 - 0.025 / self.layers) * uncertainty.error
        if np.isnan(margin) and self.target.classes:  # every unit has the same lead, most often none
            margin = 0.0
        return lead - margin, lead + margin

    def _score(self, losses: Floats) -> float:
        return float(1 - losses.sum() / self._sizes.sum())

    def _control_score(self, answers: NDArray[Any]) -> float:
        if np.ptp(self.control) == 0:
            return np.nan
        if self.target.classes:
            return float(np.mean(answers == self.control))
        return float(1 - np.mean((answers - self.control) ** 2) / self.control.var())

    def _uncertainty(self, sums: Floats) -> Uncertainty:
        without_each = ratio(sums.sum() - sums, self._sizes.sum() - self._sizes)
        return jackknife(without_each, np.bincount(self.units).astype(np.float64))

    @cached_property
    def _sizes(self) -> Floats:
        return np.bincount(self.units).astype(np.float64) if self.target.classes else self._baseline_losses

    @cached_property
    def _baseline_losses(self) -> Floats:
        values = self.target.values
        return self.losses(np.bincount(values).argmax() if self.target.classes else values.mean())

    @cached_property
    def _word_losses(self) -> Floats:
        return self.losses(self.word_guesses)

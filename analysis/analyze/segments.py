"""The segment experiment: mean squared errors across segments, and what is left of them under the null."""

from typing import Any

import numpy as np

from ...query.numerics import Floats, ratio
from ...store.schema import Table
from ...store.word_types import Types
from ..intervals import bootstrap
from ..statistics import Sample, cohens_d, doubling_bins, doubling_range, paired_d, paired_t_test
from ..summary import Metric, significance_metrics
from .centroids import SegmentMoments
from .tables import SEGMENT_BY_FREQUENCY, SEGMENT_DIRECTION, SEGMENT_MSE, SEGMENT_NULL, SEGMENT_SHIFT


class SegmentEffect:
    """Axes are type, segment and labelling. A value is NaN where one of the type's segments is empty."""

    def __init__(self, moments: SegmentMoments) -> None:
        self.moments, self.gaps = moments, moments.gaps
        self.own = np.where(np.isnan(self.gaps)[:, None], np.nan, ratio(moments.deviations, moments.counts))
        self.other = self.own + self.gaps[:, None]
        self.unbiased = self.gaps - moments.noise
        self.d = cohens_d(_over(self.own, (0, 1)), _over(self.other, (0, 1)))
        self.directions = ratio(moments.shifts, moments.weights.sum(axis=0)[:, None])
        self.both = np.flatnonzero(~np.isnan(self.gaps[:, 0]))

    def metrics(self, seed: int) -> list[Metric]:
        gap, unbiased = _over(self.gaps, 0).mean, _over(self.unbiased, 0).mean
        differences = _over(self.own - self.other, (0, 1))
        observed = Sample(differences.count[0], differences.total[0], differences.squares[0])
        shift = np.linalg.norm(self.directions, axis=1)
        # Sums for each type and labelling, from which a resample of the types gives every mean again.
        by_type = [
            _over(self.own, 1),
            _over(self.other, 1),
            _over(self.gaps[:, None], 1),
            _over(self.unbiased[:, None], 1),
        ]
        units = np.stack([np.stack([one.count, one.total, one.squares], axis=1) for one in by_type], axis=1)

        def excess(values: Floats) -> Any:
            return values[0] - values[1:].mean(axis=0)

        def d(sums: Floats) -> Any:
            return cohens_d(Sample(*sums[0]), Sample(*sums[1]))

        def estimate(name: str, statistic: Any) -> Metric:
            return Metric(name, statistic(units.sum(axis=0)), bootstrap(units, statistic, seed))

        return [
            Metric("types", len(self.both)),
            estimate("cohens_d", lambda sums: d(sums)[0]),
            Metric("paired_d", paired_d(observed)),
            *significance_metrics(paired_t_test(observed), "t"),
            _null("null_cohens_d", self.d),
            Metric("null_cohens_d_sd", _over(self.d[1:], 0).sd),
            estimate("excess_cohens_d", lambda sums: excess(d(sums))),
            Metric("mean_squared_gap", gap[0]),
            _null("null_mean_squared_gap", gap),
            estimate("unbiased_gap", lambda sums: Sample(*sums[3]).mean[0]),
            _null("null_unbiased_gap", unbiased),
            estimate("excess_unbiased_gap", lambda sums: excess(Sample(*sums[3]).mean)),
            # The raw gap's excess would be too small: swapping labels turns a real shift into noise.
            estimate(
                "real_gap_share", lambda sums: ratio(excess(Sample(*sums[3]).mean), Sample(*sums[2]).mean[0])
            ),
            Metric("shared_shift", shift[0]),
            _null("null_shared_shift", shift),
        ]

    def tables(self, types: Types) -> dict[Table, dict[str, Any]]:
        both, counts = self.both, self.moments.counts[self.both, :, 0].astype(np.int64)
        type_ids = self.moments.type_ids[both]
        null = _over(self.gaps[both, 1:], 1)
        gap = _over(self.gaps, 0)
        defined = np.isfinite(self.directions[:1]).all(axis=1)
        return {
            SEGMENT_MSE: {
                "type_id": type_ids.repeat(2),
                "type": types.names_of(type_ids.repeat(2)),
                "segment": np.tile([0, 1], len(both)),
                "count": counts.ravel(),
                "mse_own": self.own[both, :, 0].ravel(),
                "mse_other": self.other[both, :, 0].ravel(),
            },
            SEGMENT_SHIFT: {
                "type_id": type_ids,
                "type": types.names_of(type_ids),
                "count_first": counts[:, 0],
                "count_second": counts[:, 1],
                "squared_gap": self.gaps[both, 0],
                "unbiased_gap": self.unbiased[both, 0],
                "null_gap": null.mean,
                "null_gap_sd": null.sd,
            },
            SEGMENT_NULL: {
                "draw": np.arange(len(self.d) - 1),
                "types": gap.count[1:],
                "cohens_d": self.d[1:],
                "mean_squared_gap": gap.mean[1:],
                "unbiased_gap": _over(self.unbiased, 0).mean[1:],
            },
            SEGMENT_BY_FREQUENCY: self._by_frequency(),
            SEGMENT_DIRECTION: {"shift": self.directions[:1][defined]},
        }

    def _by_frequency(self) -> dict[str, Any]:
        bins = doubling_bins(self.moments.counts[:, :, 0].sum(axis=1).astype(np.int64))
        used = np.unique(bins[self.both])
        gaps = [_over(self.gaps[bins == one], 0) for one in used]
        nulls = [_null("", one.mean) for one in gaps]
        low, high = doubling_range(used)
        return {
            "count_low": low,
            "count_high": high,
            "types": [one.count[0] for one in gaps],
            "squared_gap": [one.mean[0] for one in gaps],
            "null_gap": [one.value for one in nulls],
            "null_gap_low": [one.interval[0] for one in nulls],
            "null_gap_high": [one.interval[1] for one in nulls],
            "unbiased_gap": [float(_over(self.unbiased[bins == one, 0], 0).mean) for one in used],
        }


def _over(values: Floats, axis: int | tuple[int, ...]) -> Sample:
    """The values that are defined."""
    return Sample((~np.isnan(values)).sum(axis), np.nansum(values, axis), np.nansum(values**2, axis))


def _null(name: str, by_labelling: Floats) -> Metric:
    """The mean over the draws, from the least to the greatest."""
    draws = by_labelling[1:]
    return Metric(
        name, float(_over(draws, 0).mean), (float(np.fmin.reduce(draws)), float(np.fmax.reduce(draws)))
    )

"""The segment experiment: does a token move when its sentence is the second of a pair?

The paper compares mean squared errors across segments. Each figure is also computed under a null that swaps
the segments' labels, since that comparison finds an effect in pure noise.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ...query.numerics import Floats, ratio, squared_norms
from ...query.repeats import copies_at
from ...store.schema import Table
from ...store.word_types import Types
from ..intervals import Uncertainty, bootstrapper, null_range
from ..statistics import Sample, cohens_d, doubling_bins, doubling_range, paired_d, paired_t_test
from ..summary import Metric, significance_metrics
from ..type_sample import TypeSample
from .centroids import FIRST, SECOND, Pass, SegmentMoments, TypeSums, segment_moments
from .tables import SEGMENT_BY_FREQUENCY, SEGMENT_DIRECTION, SEGMENT_MSE, SEGMENT_NULL, SEGMENT_SHIFT

_MSE_OWN, _MSE_OTHER, _GAP, _UNBIASED_GAP = range(4)
_BATCH_TYPES = 16


class WithoutDocuments(NamedTuple):
    """The sums by type of a sample, with one more axis, the last, for the group of documents left out."""

    sample: TypeSample
    sums: Floats


class SegmentEffect:
    """The experiment's figures and tables for one layer.

    The arrays' axes are type, segment and labelling, or those of them that apply. Labelling 0 is the true
    one, and the others are draws of the null. A value is NaN where one of the type's segments is empty.
    """

    def __init__(self, moments: SegmentMoments) -> None:
        self.moments = moments
        self.gaps = moments.gaps
        self.unbiased_gaps = self.gaps - moments.noise
        self.mse_own = np.where(
            np.isnan(self.gaps)[:, None], np.nan, ratio(moments.deviations, moments.counts)
        )
        self.mse_other = self.mse_own + self.gaps[:, None]
        self.d = cohens_d(Sample.of_defined(self.mse_own, (0, 1)), Sample.of_defined(self.mse_other, (0, 1)))
        self.directions = ratio(moments.shifts, moments.weights.sum(axis=0)[:, None])
        # The places of the types that occur in both segments.
        self.in_both = np.flatnonzero(~np.isnan(self.gaps[:, 0]))

    def metrics(self, seed: int, without: WithoutDocuments | None = None) -> list[Metric]:
        """Return the experiment's rows of `summary`.

        Their intervals resample types. With `without`, the variance over documents is added to that.
        """
        gap = Sample.of_defined(self.gaps, 0).mean
        unbiased_gap = Sample.of_defined(self.unbiased_gaps, 0).mean
        differences = Sample.of_defined(self.mse_own - self.mse_other, (0, 1))
        observed = Sample(differences.count[0], differences.total[0], differences.squares[0])
        shift = np.linalg.norm(self.directions, axis=1)
        by_type = self.sums_by_type()
        interval_of = bootstrapper(by_type, seed)

        def estimate(name: str, statistic: Callable[[Floats], Any]) -> Metric:
            metric = Metric(name, statistic(by_type.sum(axis=0)), interval_of(statistic))
            if without is None:
                return replace(metric, unit="types")
            low, high = metric.interval
            of_types = Uncertainty((high - low) / (2 * ndtri(0.975)), max(len(self.in_both) - 1, 1))
            uncertainty = of_types + without.sample.uncertainty(without.sums, statistic)
            return Metric(name, metric.value, uncertainty.around(metric.value), "types and documents")

        return [
            Metric("types", len(self.in_both)),
            estimate("cohens_d", lambda sums: _own_against_other(sums)[0]),
            Metric("paired_d", paired_d(observed)),
            *significance_metrics(paired_t_test(observed), "t"),
            null_range("null_cohens_d", self.d[1:]),
            Metric("null_cohens_d_sd", Sample.of_defined(self.d[1:], 0).sd),
            estimate("excess_cohens_d", lambda sums: _excess(_own_against_other(sums))),
            Metric("mean_squared_gap", gap[0]),
            null_range("null_mean_squared_gap", gap[1:]),
            estimate("unbiased_gap", lambda sums: Sample(*sums[_UNBIASED_GAP]).mean[0]),
            null_range("null_unbiased_gap", unbiased_gap[1:]),
            estimate("excess_unbiased_gap", _excess_unbiased_gap),
            estimate("real_gap_share", _real_gap_share),
            Metric("shared_shift", shift[0]),
            null_range("null_shared_shift", shift[1:]),
        ]

    def tables(self, types: Types) -> dict[Table, dict[str, Any]]:
        """Return the columns of the experiment's tables."""
        in_both = self.in_both
        type_ids = self.moments.type_ids[in_both]
        counts = self.moments.counts[in_both, :, 0].astype(np.int64)
        null_gap = Sample.of_defined(self.gaps[in_both, 1:], 1)
        gap = Sample.of_defined(self.gaps, 0)
        direction = self.directions[:1]
        return {
            SEGMENT_MSE: {
                "type_id": type_ids.repeat(2),
                "type": types.names_of(type_ids.repeat(2)),
                "segment": np.tile([0, 1], len(in_both)),
                "count": counts.ravel(),
                "mse_own": self.mse_own[in_both, :, 0].ravel(),
                "mse_other": self.mse_other[in_both, :, 0].ravel(),
            },
            SEGMENT_SHIFT: {
                "type_id": type_ids,
                "type": types.names_of(type_ids),
                "count_first": counts[:, 0],
                "count_second": counts[:, 1],
                "squared_gap": self.gaps[in_both, 0],
                "unbiased_gap": self.unbiased_gaps[in_both, 0],
                "null_gap": null_gap.mean,
                "null_gap_sd": null_gap.sd,
            },
            SEGMENT_NULL: {
                "draw": np.arange(len(self.d) - 1),
                "types": gap.count[1:],
                "cohens_d": self.d[1:],
                "mean_squared_gap": gap.mean[1:],
                "unbiased_gap": Sample.of_defined(self.unbiased_gaps, 0).mean[1:],
            },
            SEGMENT_BY_FREQUENCY: self._by_frequency(),
            SEGMENT_DIRECTION: {"shift": direction[np.isfinite(direction).all(axis=1)]},
        }

    def sums_by_type(self) -> Floats:
        """Return sums from which a resample of the types gives every mean again.

        The axes are type, quantity (such as `_GAP`), field of `Sample`, and labelling.
        """
        quantities = (self.mse_own, self.mse_other, self.gaps[:, None], self.unbiased_gaps[:, None])
        samples = [Sample.of_defined(values, 1) for values in quantities]
        fields = [np.stack([sample.count, sample.total, sample.squares], axis=1) for sample in samples]
        return np.stack(fields, axis=1)

    def _by_frequency(self) -> dict[str, Any]:
        bins = doubling_bins(self.moments.counts[:, :, 0].sum(axis=1).astype(np.int64))
        used = np.unique(bins[self.in_both])
        masks = [bins == number for number in used]
        gaps = [Sample.of_defined(self.gaps[mask], 0) for mask in masks]
        nulls = [null_range("null_gap", gap.mean[1:]) for gap in gaps]
        low, high = doubling_range(used)
        return {
            "count_low": low,
            "count_high": high,
            "types": [gap.count[0] for gap in gaps],
            "squared_gap": [gap.mean[0] for gap in gaps],
            "null_gap": [null.value for null in nulls],
            "null_gap_low": [null.interval[0] for null in nulls],
            "null_gap_high": [null.interval[1] for null in nulls],
            "unbiased_gap": [float(Sample.of_defined(self.unbiased_gaps[mask, 0], 0).mean) for mask in masks],
        }


def without_documents(job: Pass, sample: TypeSample) -> WithoutDocuments:
    """Compute the sampled types' segments again, without each group of documents in turn."""
    vectors = job.store.vectors(job.layer).gather(sample.rows)
    subsets = job.membership(sample.rows).subsets
    origins = sample.rows - copies_at(job.store, sample.rows).tokens_back
    types = sample.types
    by_type = []
    for first in range(0, len(types), _BATCH_TYPES):
        batch = types[first : first + _BATCH_TYPES]
        width = max(tokens.stop - tokens.start for tokens in batch)
        sums = [
            _sums_without(sample.without[:, tokens], subsets[tokens], origins[tokens], vectors[tokens], width)
            for tokens in batch
        ]
        # Each type comes once for each group, as if those were so many types.
        counts, squares, totals, copies = map(np.concatenate, zip(*sums, strict=True))
        moments = segment_moments(TypeSums.of_arrays(np.arange(len(counts)), counts, squares, totals, copies))
        found = SegmentEffect(moments).sums_by_type()
        by_type.append(np.moveaxis(found.reshape(len(batch), -1, *found.shape[1:]), 1, -1))
    return WithoutDocuments(sample, np.concatenate(by_type))


def _sums_without(
    without: Floats, subsets: Any, origins: Any, vectors: Any, width: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the arrays of one type's `TypeSums`, with a row for each group of documents that is left out.

    Only inner products matter, so the vectors are written in a basis of their own span, `width` wide. Copies
    share their `origins`, and are counted among these tokens alone.
    """
    triangle = np.asarray(np.linalg.qr(vectors.astype(np.float64).T, mode="r"))
    coordinates = np.zeros((len(vectors), width))
    coordinates[:, : len(triangle)] = triangle.T
    in_segment = (origins[:, None] == origins) @ subsets[:, [FIRST, SECOND]].astype(np.float64)
    copies = np.where(subsets[:, [SECOND]], in_segment[:, ::-1], in_segment)
    members = without[:, None] * subsets.T
    return members.sum(axis=2), members @ squared_norms(coordinates), members @ coordinates, members @ copies


def _own_against_other(sums: Floats) -> Any:
    """Return the paper's effect size, for each labelling."""
    return cohens_d(Sample(*sums[_MSE_OWN]), Sample(*sums[_MSE_OTHER]))


def _excess(by_labelling: Floats) -> Any:
    """Return the true labelling's value less the mean of the null's."""
    return by_labelling[0] - by_labelling[1:].mean(axis=0)


def _excess_unbiased_gap(sums: Floats) -> Any:
    return _excess(Sample(*sums[_UNBIASED_GAP]).mean)


def _real_gap_share(sums: Floats) -> Any:
    # The raw gap's excess would be too small: swapping labels turns a real shift into noise.
    return ratio(_excess_unbiased_gap(sums), Sample(*sums[_GAP]).mean[0])

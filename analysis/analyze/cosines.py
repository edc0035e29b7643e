"""The cosine experiment: all pairs of tokens within a sentence, first sentences against second."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...query.numerics import Floats, ratio
from ...query.repeats import copies_at
from ...query.scan import Block
from ...store.arrays import cut
from ..intervals import BUCKETS, bootstrap
from ..statistics import Sample, cohens_d, rank_sum_test
from ..summary import Metric, of_one_input, significance_metrics

# The vectors of some of a block's rows. A row of zeros has no direction, and is left out.
Vectors = Callable[[Block, slice], NDArray[np.float32]]

# Cosines that share one of the fine bins count as tied in the rank-sum test.
_FINE_BINS = 200_000
_BINS = 2000
_BLOCK_SENTENCES = 32
_P_REPEATS = 40
_EDGES = np.arange(-_BINS, _BINS + 1, 2) / _BINS
# Beside the two segments of pairs.
_SINGLE = 2


class CosineTally(NamedTuple):
    """`buckets` is (bucket of inputs, segment, weighting, sum): by pair, then by sentence; as in `Sample`.

    `repeats` adds up, over each segment's cosines, how many further copies each has. The last two fields
    are of the inputs that are no pair, and have no axis for the segment.
    """

    histogram: NDArray[np.int64]
    buckets: Floats
    directions: Floats
    tokens: int
    repeats: Any = 0
    single_histogram: Any = 0
    single_buckets: Any = 0

    def metrics(self, seed: int) -> list[Metric]:
        def estimate(name: str, statistic: Callable[[Floats], Any]) -> Metric:
            return Metric(name, statistic(self.buckets.sum(axis=0)), bootstrap(self.buckets, statistic, seed))

        def comparison(prefix: str, weighting: int) -> list[Metric]:
            def sample(sums: Floats, segment: int) -> Sample:
                return Sample(*sums[segment, weighting])

            return [
                estimate(f"{prefix}mean_first", lambda sums: sample(sums, 0).mean),
                estimate(f"{prefix}mean_second", lambda sums: sample(sums, 1).mean),
                estimate(
                    f"{prefix}mean_difference", lambda sums: sample(sums, 0).mean - sample(sums, 1).mean
                ),
                estimate(f"{prefix}cohens_d", lambda sums: cohens_d(sample(sums, 0), sample(sums, 1))),
            ]

        first, second = self.histogram
        # The mean cosine of all pairs of distinct tokens follows from the sum of their directions.
        anisotropy = ratio(
            self.directions @ self.directions - self.tokens, float(self.tokens * (self.tokens - 1))
        )
        metrics = [
            Metric("pairs_first", first.sum()),
            Metric("pairs_second", second.sum()),
            *comparison("", 0),
            *significance_metrics(rank_sum_test(*self._distinct(self.histogram)), "z"),
            *comparison("sentence_", 1),
            Metric("anisotropy", anisotropy),
        ]
        return (
            metrics if np.count_nonzero(self.buckets[:, :, 0, 0], axis=0).min() > 1 else of_one_input(metrics)
        )

    def single_metrics(self, seed: int) -> list[Metric]:
        total = self.single_buckets.sum(axis=0)

        def estimate(name: str, weighting: int) -> Metric:
            interval = bootstrap(self.single_buckets, lambda sums: Sample(*sums[weighting]).mean, seed)
            return Metric(name, Sample(*total[weighting]).mean, interval)

        if not (pairs := total[0, 0]):
            return []
        return [
            Metric("pairs_single", pairs),
            estimate("mean_single", 0),
            estimate("sentence_mean_single", 1),
        ]

    def single_histogram_columns(self) -> dict[str, Any]:
        return {"bin_low": _EDGES[:-1], "bin_high": _EDGES[1:], "count": self.single_histogram}

    def histogram_columns(self) -> dict[str, Any]:
        return {
            "segment": np.repeat([0, 1], _BINS),
            "bin_low": np.tile(_EDGES[:-1], 2),
            "bin_high": np.tile(_EDGES[1:], 2),
            "count": self._coarse().ravel(),
        }

    def p_value_columns(self, seed: int) -> dict[str, Any]:
        """The rank-sum test on random samples of each segment's cosines, at sizes 10, 20, 50 and so on."""
        generator, counts = np.random.default_rng(seed), self._distinct(self._coarse())
        least = counts.sum(axis=1).min()
        sizes = [size for power in range(1, 13) for step in (1, 2, 5) if (size := step * 10**power) <= least]

        def draw(bins: NDArray[np.int64], size: int) -> NDArray[np.int64]:
            if bins.sum() < 10**9:  # NumPy's limit for sampling without replacement
                return generator.multivariate_hypergeometric(bins, size, _P_REPEATS)
            return generator.multinomial(size, bins / bins.sum(), _P_REPEATS)

        logs = [
            [
                rank_sum_test(*pair).log10_p
                for pair in zip(draw(counts[0], n), draw(counts[1], n), strict=True)
            ]
            for n in sizes
        ]
        low, median, high = np.quantile(np.reshape(logs, (len(sizes), _P_REPEATS)), [0.1, 0.5, 0.9], axis=1)
        return {"sample_size": sizes, "median_log10_p": median, "low_log10_p": low, "high_log10_p": high}

    def _distinct(self, histogram: NDArray[np.int64]) -> NDArray[np.int64]:
        """Thinned evenly to Kish's effective size, so that a test counts repeated cosines once."""
        counts = histogram.sum(axis=1)
        shares = np.nan_to_num(ratio(counts, counts + self.repeats))[:, None]
        below: NDArray[np.int64] = np.rint(histogram.cumsum(axis=1) * shares).astype(np.int64)
        return np.diff(below, prepend=0)

    def _coarse(self) -> NDArray[np.int64]:
        coarse: NDArray[np.int64] = self.histogram.reshape(2, _BINS, -1).sum(axis=2)
        return coarse


def tally_cosines(block: Block, vectors: Vectors = Block.vectors) -> CosineTally:
    names = ("position", "segment", "special", "paired")
    position, segment, special, paired = map(block.column, names)
    copies, repeats = copies_at(block.store, block.rows), np.zeros(3)
    opens = (position == 0) | (np.diff(segment, prepend=0) != 0)
    firsts, kept = np.append(np.flatnonzero(opens), len(opens)), ~_opening(opens, special)
    histogram, buckets = np.zeros(3 * _FINE_BINS, np.int64), np.zeros((BUCKETS, 3, 6))
    directions, tokens = np.zeros(vectors(block, slice(0)).shape[1]), 0
    # A few sentences at a time, so that their vectors stay in the processor's cache.
    for low, high in cut((0, len(firsts) - 1), _BLOCK_SENTENCES):
        edges = firsts[low : high + 1].tolist()
        some = vectors(block, slice(edges[0], edges[-1]))
        norms = np.sqrt(np.vecdot(some, some))
        usable, bins = kept[edges[0] : edges[-1]] & (norms > 0), []
        units = some[usable]
        units *= 1 / norms[usable, None]
        directions += np.ones(len(units), np.float32) @ units
        tokens += len(units)
        cuts = np.append(0, np.cumsum(usable))[np.subtract(edges, edges[0])].tolist()
        for first, (begin, end) in zip(edges, pairwise(cuts), strict=False):
            if end - begin > 1:
                own = units[begin:end]
                cosines = (own @ own.T)[_above(len(own))].astype(np.float64)
                count, total = len(cosines), cosines.sum()
                side = int(segment[first]) if paired[first] else _SINGLE
                sums = count, total, cosines @ cosines, 1, total / count, (total / count) ** 2
                buckets[copies.first_input_id[first] % BUCKETS, side] += sums
                repeats[side] += count * (copies.same_segment[first] + copies.other_segment[first] - 1)
                # A cosine of 1.0000001 belongs in the last bin.
                fine = np.minimum(((cosines + 1) * (_FINE_BINS / 2)).astype(np.int32), _FINE_BINS - 1)
                bins.append(fine + side * _FINE_BINS)
        if bins:
            np.add.at(histogram, np.concatenate(bins), 1)
    by_side, sums_by_side = histogram.reshape(3, -1), buckets.reshape(BUCKETS, 3, 2, 3)
    single = by_side[_SINGLE].reshape(_BINS, -1).sum(axis=1), sums_by_side[:, _SINGLE]
    return CosineTally(by_side[:2], sums_by_side[:, :2], directions, tokens, repeats[:2], *single)


def _opening(opens: NDArray[np.bool_], special: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Special tokens before a sentence's first piece, like [CLS]."""
    pieces = np.cumsum(~special)
    before: NDArray[np.int64] = (pieces - ~special)[opens][np.cumsum(opens) - 1]
    leading: NDArray[np.bool_] = pieces == before
    return leading


@lru_cache(maxsize=256)
def _above(size: int) -> NDArray[np.bool_]:
    return ~np.tri(size, dtype=bool)

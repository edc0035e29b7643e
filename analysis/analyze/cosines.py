"""The cosine experiment: are the tokens of first sentences more alike than those of second ones?

Every pair of tokens within a sentence gives a cosine. None is held: the scan adds up histograms and sums.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...query.numerics import Floats, Integers, ratio
from ...query.repeats import copies_at
from ...query.scan import Block
from ...report.verdicts import SIGNED
from ..resampling import Documents, UnitSums
from ..statistics import Sample, cohens_d, mean_cosine, rank_sum_test
from ..summary import BASELINE_COSINE, Metric, of_one_input, significance_metrics
from .tiles import inner_products, summing_on, tiling

if TYPE_CHECKING:
    import torch

# A function for the vectors of some of a block's rows. A row of zeros has no direction, and is left out.
VectorReader = Callable[[Block, Integers], NDArray[np.float32]]

# Cosines that share one of the fine bins count as tied in the rank-sum test.
_FINE_BINS = 200_000
_BINS = 2000
_P_REPEATS = 40
_EDGES = np.arange(-_BINS, _BINS + 1, 2) / _BINS
# The side of the inputs that are no pair, after the two segments of those that are.
_SINGLE = 2
# The weightings: every pair of tokens counts once, or every sentence's mean does.
_BY_PAIR, _BY_SENTENCE = 0, 1


class CosineTally(NamedTuple):
    """What the scan adds up of the cosines, for each segment of the pair inputs.

    `by_unit` is (bucket, segment, weighting, field of `Sample`). `directions` is the sum of all the
    `tokens`, each scaled to length 1. `repeats` adds up, over each segment's cosines, how many further copies
    each has. The last two fields are of the inputs that are no pair, and have no axis for the segment.
    """

    histogram: NDArray[np.int64]
    by_unit: UnitSums
    directions: Floats
    tokens: int
    repeats: Any = 0
    single_histogram: Any = 0
    single_by_unit: Any = 0

    def metrics(self) -> list[Metric]:
        """Return the rows of `summary` for first against second sentences, and the baseline."""
        first, second = self.histogram
        metrics = [
            Metric("pairs_first", first.sum()),
            Metric("pairs_second", second.sum()),
            *self._comparison("", _BY_PAIR),
            self.by_unit.pick(slice(None), _BY_PAIR).test(_first_against_second, _both_counts),
            *significance_metrics(rank_sum_test(*self._distinct(self.histogram)), "z"),
            *self._comparison("sentence_", _BY_SENTENCE),
            Metric(BASELINE_COSINE, mean_cosine(float(self.tokens), self.directions)),
        ]
        buckets_by_segment = np.count_nonzero(self.by_unit.by_input[:, :, _BY_PAIR, 0], axis=0)
        return metrics if buckets_by_segment.min() > 1 else of_one_input(metrics)

    def single_metrics(self) -> list[Metric]:
        """Return the rows of `summary` for the inputs that are no pair, if there are any."""
        pairs = self.single_by_unit.by_input[:, _BY_PAIR, 0].sum()
        if not pairs:
            return []

        def mean(name: str, weighting: int) -> Metric:
            by_unit: UnitSums = self.single_by_unit.pick(weighting)
            return by_unit.estimate(name, _mean, _count, SIGNED)

        return [
            Metric("pairs_single", pairs),
            mean("mean_single", _BY_PAIR),
            mean("sentence_mean_single", _BY_SENTENCE),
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
        """Do the rank-sum test on random samples of each segment's cosines, of 10, 20, 50 and so on."""
        generator = np.random.default_rng(seed)
        counts = self._distinct(self._coarse())
        round_numbers = [step * 10**power for power in range(1, 13) for step in (1, 2, 5)]
        sizes = [size for size in round_numbers if size <= counts.sum(axis=1).min()]

        def draw(bins: NDArray[np.int64], size: int) -> NDArray[np.int64]:
            if bins.sum() < 10**9:  # NumPy's limit for sampling without replacement
                return generator.multivariate_hypergeometric(bins, size, _P_REPEATS)
            return generator.multinomial(size, bins / bins.sum(), _P_REPEATS)

        logs = np.empty((len(sizes), _P_REPEATS))
        for row, size in enumerate(sizes):
            samples = zip(draw(counts[0], size), draw(counts[1], size), strict=True)
            logs[row] = [rank_sum_test(first, second).log10_p for first, second in samples]
        low, median, high = np.quantile(logs, [0.1, 0.5, 0.9], axis=1)
        return {"sample_size": sizes, "median_log10_p": median, "low_log10_p": low, "high_log10_p": high}

    def _comparison(self, prefix: str, weighting: int) -> list[Metric]:
        both = self.by_unit.pick(slice(None), weighting)
        return [
            both.pick(0).estimate(f"{prefix}mean_first", _mean, _count, SIGNED),
            both.pick(1).estimate(f"{prefix}mean_second", _mean, _count, SIGNED),
            both.estimate(f"{prefix}mean_difference", _first_less_second, _both_counts),
            both.estimate(f"{prefix}cohens_d", _first_against_second, _both_counts),
        ]

    def _distinct(self, histogram: NDArray[np.int64]) -> NDArray[np.int64]:
        """Thin a histogram evenly to Kish's effective size, so that a test counts repeats once."""
        counts = histogram.sum(axis=1)
        shares = np.nan_to_num(ratio(counts, counts + self.repeats))[:, None]
        below: NDArray[np.int64] = np.rint(histogram.cumsum(axis=1) * shares).astype(np.int64)
        return np.diff(below, prepend=0)

    def _coarse(self) -> NDArray[np.int64]:
        coarse: NDArray[np.int64] = self.histogram.reshape(2, _BINS, -1).sum(axis=2)
        return coarse


def _mean(sums: Floats) -> Any:
    return Sample(*sums).mean


def _count(sums: Floats) -> Any:
    return Sample(*sums).count


def _both_counts(sums: Floats) -> Any:
    return _count(sums[0]) + _count(sums[1])


def _first_less_second(sums: Floats) -> Any:
    return _mean(sums[0]) - _mean(sums[1])


def _first_against_second(sums: Floats) -> Any:
    return cohens_d(Sample(*sums[0]), Sample(*sums[1]))


def tally_cosines(
    block: Block, documents: Documents, vectors: VectorReader | None = None, device: str = "cpu"
) -> CosineTally:
    """Add up the cosines within each sentence of a block. [SEP] counts, and [CLS] does not.

    They are those of the stored vectors, unless `vectors` gives others.
    """
    names = ("position", "segment", "special", "paired")
    position, segment, special, paired = map(block.column, names)
    opens = (position == 0) | (np.diff(segment, prepend=0) != 0)
    if block.store.by_document:
        opens = _running_sentences(block)
    firsts = np.flatnonzero(opens)
    kept = ~_opening(opens, special)
    if block.store.text_in_sink:
        kept &= position > 0
    sides = np.where(paired[firsts], segment[firsts], _SINGLE)
    lengths = np.add.reduceat(kept, firsts, dtype=np.int64)
    with summing_on(device, "the cosines of a block") as where:
        found = _within_sentences(block, vectors, np.flatnonzero(kept), lengths, sides, where)

    means = found.totals / np.maximum(found.pairs, 1)
    by_sentence = np.zeros((len(firsts), 3, 6))
    sums = found.pairs, found.totals, found.squares, found.pairs > 0, means, means**2
    by_sentence[np.arange(len(firsts)), sides] = np.column_stack(sums)
    copies = copies_at(block.store, block.start + firsts)
    repeats = np.bincount(sides, found.pairs * (copies.same_segment + copies.other_segment - 1), minlength=3)
    by_side = found.histogram
    by_unit = UnitSums.of(documents, copies.first_input_id, by_sentence.reshape(-1, 3, 2, 3))
    return CosineTally(
        histogram=by_side[:_SINGLE],
        by_unit=by_unit.pick(slice(_SINGLE)),
        directions=found.directions,
        tokens=found.tokens,
        repeats=repeats[:_SINGLE],
        single_histogram=by_side[_SINGLE].reshape(_BINS, -1).sum(axis=1),
        single_by_unit=by_unit.pick(_SINGLE),
    )


def _running_sentences(block: Block) -> NDArray[np.bool_]:
    """Mark the rows at which sentences begin. One that is longer than an input counts as several."""
    sentence_ids = block.column("sentence_id")
    places = np.arange(len(sentence_ids)) - np.searchsorted(sentence_ids, sentence_ids)
    opens: NDArray[np.bool_] = places % block.store.header.settings["max_length"] == 0
    return opens


class _SentenceSums(NamedTuple):
    """Each sentence's number of cosines, their sum and that of their squares, and the sums of all sentences.

    `histogram` is (side, fine bin). `directions` and `tokens` are as in `CosineTally`.
    """

    pairs: Integers
    totals: Floats
    squares: Floats
    histogram: Integers
    directions: Floats
    tokens: int


def _within_sentences(
    block: Block,
    reader: VectorReader | None,
    rows: Integers,
    lengths: Integers,
    sides: Integers,
    device: "torch.device",
) -> _SentenceSums:
    """Compute the cosines of sentences that have `lengths` of the block's `rows` each, a tile at a time.

    Padding and vectors of zeros are scaled by 0. Their cosines then add nothing to a sum, and are taken out
    of the histogram at the end.
    """
    import torch

    filled = np.flatnonzero(lengths)
    tiled = tiling((np.cumsum(lengths) - lengths)[filled], lengths[filled], device)
    sentences, rows = filled[tiled.runs], rows[tiled.tokens]
    places, is_real = torch.from_numpy(rows).to(device), torch.from_numpy(tiled.is_real).to(device)
    zero_bins = torch.from_numpy((sides[sentences, None] + 0.5) * _FINE_BINS).to(device)

    def vectors_at(tokens: slice) -> torch.Tensor:
        if reader:
            return torch.from_numpy(reader(block, rows[tokens])).to(device).float()
        return block.stored_on(device).index_select(0, places[tokens]).float()

    directions = vectors_at(slice(0)).sum(0, dtype=torch.float64)
    histogram = torch.zeros(3 * _FINE_BINS, dtype=torch.int64, device=device)
    sums = torch.zeros((3, len(sentences)), dtype=torch.float64, device=device)
    once = histogram.new_ones(1)
    # The pairs of a shorter sentence are the first of these.
    longest = int(lengths.max())
    later, earlier = torch.tril_indices(longest, longest, -1, device=device)
    counted = np.zeros(len(lengths), np.int64)
    for tile in tiled.tiles:
        vectors = vectors_at(tile.tokens)
        products = inner_products(vectors.view(-1, tile.length, len(directions)))
        squared_norms = products.diagonal(dim1=1, dim2=2)
        usable = is_real[tile.tokens].view(-1, tile.length) & (squared_norms > 0)
        scales = torch.where(usable, squared_norms.rsqrt(), 0)
        directions += scales.view(-1) @ vectors
        products *= scales[:, :, None]
        products *= scales[:, None]
        count = tile.length * (tile.length - 1) // 2
        below_diagonal = torch.add(earlier[:count], later[:count], alpha=tile.length)
        cosines = products.flatten(1).gather(1, below_diagonal.expand(len(products), -1)).double()
        sums[:, tile.runs] = torch.stack([usable.sum(1), cosines.sum(1), cosines.square().sum(1)])
        # A cosine of 1.0000001 belongs in the last bin.
        bins = torch.add(zero_bins[tile.runs], cosines.clamp_(-1, 1 - 1 / _FINE_BINS), alpha=_FINE_BINS / 2)
        histogram.scatter_add_(0, bins.long().view(-1), once.expand(bins.numel()))
        counted[sentences[tile.runs]] = count

    tokens, totals, squares = by_sentence = np.zeros((3, len(lengths)))
    by_sentence[:, sentences] = sums.cpu().numpy()
    pairs = (tokens * (tokens - 1) / 2).astype(np.int64)
    by_side = histogram.cpu().numpy().reshape(3, -1)
    np.subtract.at(by_side[:, _FINE_BINS // 2], sides, counted - pairs)
    return _SentenceSums(pairs, totals, squares, by_side, directions.cpu().numpy(), int(tokens.sum()))


def _opening(opens: NDArray[np.bool_], special: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the special tokens that stand before a sentence's first piece, like [CLS]."""
    pieces = np.cumsum(~special)
    before: NDArray[np.int64] = (pieces - ~special)[opens][np.cumsum(opens) - 1]
    leading: NDArray[np.bool_] = pieces == before
    return leading

"""The axis itself: its direction and how uncertain that is, random axes like it, and its own words' check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...query.numerics import ROUNDING, Floats, Integers, ratio, sums_by, unit
from ...query.occurrences import Occurrences
from ...query.space import Space
from ...query.units import BY_SENTENCES
from ...query.vocabulary import each_word
from ...query.weights import weights_in
from ..intervals import Uncertainty, jackknife
from ..nearest import without_fragments
from ..resampling import DOCUMENT_BUCKETS


class PoleWord(NamedTuple):
    """A pole word's mean `vector`, and the mean `direction` of its uses, each at length 1.

    `sums` has its vectors added up in each bucket of units, and `sizes` their weights.
    """

    uses: int
    vector: Floats
    direction: Floats
    sums: Floats
    sizes: Floats


def pole_words(space: Space, kind: str, batch: Occurrences) -> dict[str, PoleWord]:
    """Measure a batch of pole words, whose units are of this kind. A repeat goes with its first copy."""
    _, firsts, copies = np.unique(batch.origins, return_index=True, return_inverse=True)
    units = batch["sentence_id" if kind == BY_SENTENCES else "unit"][firsts][copies]
    vectors, weights, found = space[batch], weights_in(batch), {}
    for word, rows in each_word(batch):
        buckets = units[rows] % DOCUMENT_BUCKETS
        sums = sums_by(buckets, vectors[rows], DOCUMENT_BUCKETS, weights[rows])
        sizes = np.bincount(buckets, weights[rows], DOCUMENT_BUCKETS).astype(np.float64)
        vector, direction = _means(vectors[rows], weights[rows])
        found[word] = PoleWord(len(buckets), vector, direction, sums, sizes)
    return found


def word_means(space: Space, batch: Occurrences) -> dict[str, Floats]:
    """Return the mean vector and the mean direction of each whole word of a batch."""
    batch = without_fragments(batch)
    if not len(batch):
        return {}
    vectors, weights = space[batch], weights_in(batch)
    return {word: _means(vectors[rows], weights[rows]) for word, rows in each_word(batch)}


def _means(vectors: np.typing.NDArray[np.float32], weights: Floats) -> Floats:
    return np.array([weights @ vectors, weights @ unit(vectors)]) / float(weights.sum())


@dataclass(frozen=True)
class Axis:
    """The poles' `words`, whose `signs` are -1 for `--from` and 1 for `--to`, and random axes like theirs.

    A row of `drawn` is a random axis: for each pole word, the number of the word that stands in for it among
    the `stand_ins`, which have their `word_means` in `stand_in_means`.
    """

    words: Mapping[str, PoleWord]
    signs: Floats
    stand_ins: Sequence[str]
    stand_in_means: Floats
    drawn: Integers

    def shares(self, without: str | None = None) -> Floats:
        """Return what each pole word counts for. A word is never measured on an axis that it is part of."""
        signs = self.signs * [word != without for word in self.words]
        shares: Floats = signs / (signs[:, None] == signs).sum(axis=1)
        return shares

    def direction(self, without: str | None = None) -> Floats:
        """Return the difference of the poles' means, at length 1."""
        return unit(self.shares(without) @ np.array([word.vector for word in self.words.values()]))

    def uncertainty(self, word: str, direction: Floats) -> Uncertainty:
        """Return how far a word's score would vary if the poles' means were taken from other texts."""
        shares = self.shares(word)
        sums = np.array([pole_word.sums for pole_word in self.words.values()])
        sizes = np.array([pole_word.sizes for pole_word in self.words.values()])
        left = sizes.sum(axis=1, keepdims=True) - sizes
        # Where a bucket has all of a word's uses, the rest of its pole stand without it.
        present = (left > ROUNDING) & (shares != 0)[:, None]
        counts = (self.signs[:, None] == self.signs) @ present.astype(np.float64)
        factors = ratio(self.signs[:, None] * present, counts) / np.where(present, left, 1)
        axes = factors.T @ sums.sum(axis=1) - np.einsum("wb,wbd->bd", factors, sums)
        weights = np.abs(shares) @ (sizes / sizes.sum(axis=1, keepdims=True))
        return jackknife(unit(axes[weights > 0]) @ direction, weights[weights > 0])

    def p_lean(self, word: str, directions: Floats) -> Floats:
        """Test a word's mean direction in each group against the random axes that it is no part of."""
        is_itself = np.array([stand_in == word for stand_in in self.stand_ins], bool)
        drawn = self.drawn[~is_itself[self.drawn].any(axis=1)]
        if not len(drawn):
            return np.full(len(directions), np.nan)
        null, scores = self._random_axes(drawn, word) @ directions.T, directions @ self.direction(word)
        tail = np.minimum((null >= scores).sum(axis=0), (null <= scores).sum(axis=0))
        p_values: Floats = np.minimum(2 * (1 + tail) / (1 + len(null)), 1)
        return p_values

    def left_out(self) -> tuple[Floats, float]:
        """Score each pole word on the axis of the others, and test whether they lie towards their poles."""
        scores, null = np.full(len(self.words), np.nan), np.zeros(len(self.drawn))
        for at, (word, measured) in enumerate(self.words.items()):
            if (self.signs == self.signs[at]).sum() > 1:
                scores[at] = measured.direction @ self.direction(word)
                directions = self.stand_in_means[self.drawn[:, at], 1]
                null += self.signs[at] * np.vecdot(self._random_axes(self.drawn, word), directions)
        if np.isnan(scores).all() or not len(null):
            return scores, np.nan
        return scores, float((1 + (null >= np.nansum(self.signs * scores)).sum()) / (1 + len(null)))

    def _random_axes(self, drawn: Integers, without: str) -> Floats:
        axes = np.zeros((len(drawn), self.stand_in_means.shape[-1]))
        for share, numbers in zip(self.shares(without), drawn.T, strict=True):
            axes += share * self.stand_in_means[numbers, 0]
        return unit(axes)


def random_axes(candidates: Sequence[Sequence[int]], count: int, seed: int) -> Integers:
    """Draw one of each pole word's candidates for each axis, and none twice. Too few give no axis."""
    generator = np.random.default_rng(seed)
    drawn = np.zeros((count, len(candidates)), np.int64)
    for at, numbers in enumerate(candidates):
        is_taken = (drawn[:, :at, None] == np.array(numbers, np.int64)).any(axis=1)
        if is_taken.all(axis=1).any():
            return drawn[:0]
        drawn[:, at] = np.array(numbers)[(generator.random(is_taken.shape) + is_taken).argmin(axis=1)]
    return drawn

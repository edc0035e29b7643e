"""Benchmarks under one vector a word piece: a centroid, or word2vec's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...encoder.cosine import cosine
from ...encoder.tokenizer import Tokenizer
from ...inputs.benchmarks.similarity_sets import Benchmark
from ...inputs.text.matching import spelling_key
from ...store.run import StoredRun
from ..analyze.centroids import read_centroids
from ..analyze.tables import CENTROIDS
from ..word_pieces import pieces_of_words
from .schemes import Spaces
from .scores import Cosines

_NO_WORD = "a word is not a single piece with a vector"


@dataclass(frozen=True)
class TypeVectors:
    """`ids` ascend."""

    ids: NDArray[np.int64]
    vectors: NDArray[np.float32]

    def of(self, type_ids: NDArray[Any] | Sequence[int]) -> NDArray[np.float32]:
        """Zeros for a piece that has no vector."""
        wanted = np.asarray(type_ids, np.int64)
        places = np.searchsorted(self.ids, wanted).clip(max=len(self.ids) - 1)
        found: NDArray[np.float32] = self.vectors[places]
        found[self.ids[places] != wanted] = 0
        return found


def centroid_cosines(benchmark: Benchmark, tokenizer: Tokenizer, run: StoredRun, spaces: Spaces) -> Cosines:
    first, second = _word_pieces(benchmark, tokenizer)
    parts = run.contents().parts(CENTROIDS.name)
    centroids = (read_centroids(run.location, parts, layer) for layer in run.layers)
    tables = (
        TypeVectors(one.ids, space(one.vectors)) for one, space in zip(centroids, spaces(), strict=True)
    )
    return Cosines(np.stack([cosine(table.of(first), table.of(second)) for table in tables], 1), _NO_WORD)


def word_cosines(benchmark: Benchmark, tokenizer: Tokenizer, table: TypeVectors) -> Cosines:
    first, second = _word_pieces(benchmark, tokenizer)
    return Cosines(cosine(table.of(first), table.of(second))[:, None], _NO_WORD)


def summed_cosines(benchmark: Benchmark, tokenizer: Tokenizer, table: TypeVectors) -> Cosines:
    """A sentence is the sum of those of its pieces that have a vector."""
    sides = [[one.ids for one in tokenizer.split(texts)] for texts in (benchmark.first, benchmark.second)]
    # Sorted, so that two orders of the same pieces give the same sum to the last bit.
    first, second = (
        np.stack([table.of(sorted(ids)).sum(axis=0, dtype=np.float64) for ids in side]) for side in sides
    )
    known = np.isin([piece for side in sides for ids in side for piece in ids], table.ids)
    notes = () if known.all() else (f"{(~known).sum():,} of {len(known):,} pieces have no vector.",)
    return Cosines(cosine(first, second)[:, None], "no piece of a sentence has a vector", notes)


def _word_pieces(benchmark: Benchmark, tokenizer: Tokenizer) -> list[list[int]]:
    words = {*benchmark.first, *benchmark.second}
    pieces = pieces_of_words(tokenizer, words | set(map(spelling_key, words)))
    found = {word: pieces.get(word, pieces.get(spelling_key(word), -1)) for word in words}
    return [[found[word] for word in side] for side in (benchmark.first, benchmark.second)]

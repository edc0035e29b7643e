"""Benchmarks under one vector for each word piece: its centroid, or the word2vec baseline's.

word2vec is trained on the run's pieces or read from a file, and also goes through the cosine experiment.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...compute.progress import note
from ...encoder.cosine import cosine
from ...encoder.tokenizer import Tokenizer
from ...errors import InputError
from ...inputs.benchmarks.similarity_sets import Benchmark
from ...inputs.benchmarks.vectors import read_word_vectors
from ...inputs.download import file_sha256
from ...inputs.text.matching import spelling_key
from ...query.scan import Block, scan
from ...store.arrays import cut
from ...store.layout import Store
from ...store.location import Location
from ...store.manifests import Part
from ...store.results import Draft, read_parts
from ...store.run import StoredRun
from ...store.word_types import read_types
from ...wording import storable
from ..analyze.centroids import read_centroids
from ..analyze.cosines import tally_cosines
from ..analyze.tables import CENTROIDS, COSINE_P_VALUES
from ..resampling import distinct_documents
from ..summary import SUMMARY, summary_rows
from ..word_pieces import pieces_of_words, words_of_pieces
from . import TRAIN
from .schemes import Spaces
from .scores import Cosines
from .tables import WORD2VEC

_NO_WORD = "a word is not a single piece with a vector"


# Skip-gram. Every piece gets a vector, as each has a centroid. More threads would make the result vary.
TRAINING = {
    "sg": 1,
    "vector_size": 300,
    "window": 5,
    "negative": 5,
    "epochs": 5,
    "min_count": 1,
    "workers": 1,
}
_BLOCK_ROWS = 1 << 20
_FEW_PIECES = 1_000_000


@dataclass(frozen=True)
class TypeVectors:
    """A vector for each of some word pieces, whose `ids` ascend."""

    ids: NDArray[np.int64]
    vectors: NDArray[np.float32]

    def of(self, type_ids: NDArray[Any] | Sequence[int]) -> NDArray[np.float32]:
        """Return these pieces' vectors, with zeros for a piece that has none."""
        wanted = np.asarray(type_ids, np.int64)
        places = np.searchsorted(self.ids, wanted).clip(max=len(self.ids) - 1)
        found: NDArray[np.float32] = self.vectors[places]
        found[self.ids[places] != wanted] = 0
        return found


def centroid_cosines(benchmark: Benchmark, tokenizer: Tokenizer, run: StoredRun, spaces: Spaces) -> Cosines:
    """Compare each pair of words by their centroids, in every stored layer."""
    first, second = _word_pieces(benchmark, tokenizer)
    parts = run.contents().parts(CENTROIDS.name)
    by_layer = []
    for space in spaces():
        centroids = read_centroids(run.location, parts, space.layer)
        table = TypeVectors(centroids.ids, space.apply(centroids.vectors))
        by_layer.append(cosine(table.of(first), table.of(second)))
    return Cosines(np.stack(by_layer, axis=1), _NO_WORD)


def word_cosines(benchmark: Benchmark, tokenizer: Tokenizer, table: TypeVectors) -> Cosines:
    """Compare each pair of words by their vectors in `table`."""
    first, second = _word_pieces(benchmark, tokenizer)
    return Cosines(cosine(table.of(first), table.of(second))[:, None], _NO_WORD)


def summed_cosines(benchmark: Benchmark, tokenizer: Tokenizer, table: TypeVectors) -> Cosines:
    """Compare each pair of sentences by the sums of those of their pieces that have a vector."""
    split = map(tokenizer.split, (benchmark.first, benchmark.second))
    sides = [[pieces.ids for pieces in side] for side in split]
    # Sorted, so that two orders of the same pieces give the same sum to the last bit.
    first, second = (
        np.stack([table.of(sorted(ids)).sum(axis=0, dtype=np.float64) for ids in side]) for side in sides
    )
    known = np.isin([piece for side in sides for ids in side for piece in ids], table.ids)
    notes = () if known.all() else (f"{(~known).sum():,} of {len(known):,} pieces have no vector.",)
    return Cosines(cosine(first, second)[:, None], "no piece of a sentence has a vector", notes)


def _word_pieces(benchmark: Benchmark, tokenizer: Tokenizer) -> list[list[int]]:
    """Return the first words' type ids and the second words'. A word that is not one piece has -1."""
    words = {*benchmark.first, *benchmark.second}
    pieces = pieces_of_words(tokenizer, words | set(map(spelling_key, words)))
    found = {word: pieces.get(word, pieces.get(spelling_key(word), -1)) for word in words}
    return [[found[word] for word in side] for side in (benchmark.first, benchmark.second)]


def gensim_version() -> str:
    """Return the version of gensim, which only training needs, and which newer Pythons lack."""
    try:
        return version("gensim")
    except PackageNotFoundError:
        raise InputError(
            "--word2vec train needs gensim, which is not installed: gensim 4.4 has no build for Python 3.14. "
            "Use Python 3.11 to 3.13, or give --word2vec a file of vectors."
        ) from None


@dataclass(frozen=True)
class _Sentences:
    """A run's sentences as lists of type ids, read afresh for each epoch."""

    store: Store

    def __iter__(self) -> Iterator[list[int]]:
        for block in cut((0, self.store.header.tokens), _BLOCK_ROWS):
            start, stop = map(self.store.next_block, block)
            ids, special = (self.store.column(name).read(start, stop) for name in ("type_id", "special"))
            # Special tokens stand between any two sentences.
            for sentence in np.split(ids, np.flatnonzero(special)):
                if len(sentence) > 1:
                    yield sentence[1:].tolist()


def word2vec_settings(word2vec: str, seed: int) -> dict[str, Any]:
    """Return all that decides the vectors that `--word2vec` names."""
    if word2vec == TRAIN:
        return {"source": f"trained on the run with gensim {gensim_version()}", "seed": seed, **TRAINING}
    path = Path(os.path.expanduser(word2vec))
    return {"source": f"{storable(path.name)} (sha256 {file_sha256(path)})"}


def write_word2vec(
    given: str, encoding: str | None, tokenizer: Tokenizer, seed: int, draft: Draft
) -> list[Part]:
    """Train or read the vectors, and write them as the table `word2vec`."""
    if given == TRAIN:
        note("Training word2vec on the run's pieces.")
        part, notes = current_cluster().call("train word2vec", partial(_train, draft, seed))
    else:
        part, notes = _load(draft, given, tokenizer, encoding)
    draft.notes.extend(notes)
    return [part]


def _train(draft: Draft, seed: int) -> tuple[Part, list[str]]:
    """Train word2vec on the run's pieces. Return the table's part, and any notes."""
    from gensim.models import Word2Vec

    learnt = Word2Vec(_Sentences(draft.run), seed=seed, **TRAINING).wv
    order = np.argsort(learnt.index_to_key)
    ids = np.array(learnt.index_to_key)[order]
    types = read_types(draft.run)
    columns = {"type_id": ids, "type": types.names_of(ids), "vector": learnt.vectors[order]}
    pieces = types.counts[~types.special].sum()
    warning = f"word2vec: {pieces:,} pieces are too few to train it well, so this baseline is a weak one."
    return draft.write(WORD2VEC, columns), [warning] if pieces < _FEW_PIECES else []


def _load(
    draft: Draft, file: str, tokenizer: Tokenizer, encoding: str | None = None
) -> tuple[Part, list[str]]:
    """Read a file's vectors, and return the table's part and notes.

    A piece is found by its name (`##ing`, `Ġbank`), or else as the word that it spells.
    """
    special = set(tokenizer.pretrained.all_special_ids)
    names = {at: name for name, at in tokenizer.backend.get_vocab().items() if at not in special}
    words = words_of_pieces(tokenizer, names)
    found = read_word_vectors(file, {*names.values(), *words.values()}, encoding)
    keys = {at: name if name in found else words.get(at) for at, name in sorted(names.items())}
    vectors = {at: found[key] for at, key in keys.items() if key in found}
    if not vectors:
        raise InputError(f"{file}: none of its words is a word piece of the run's model.")
    ids = list(vectors)
    types = read_types(draft.run)
    share = types.counts[np.isin(types.ids, ids)].sum() / types.counts[~types.special].sum()
    columns = {"type_id": ids, "type": [names[at] for at in ids], "vector": np.stack(list(vectors.values()))}
    cover = f"word2vec: the file has {len(ids):,} of the model's pieces, and {share:.1%} of the run's tokens."
    return draft.write(WORD2VEC, columns), [cover]


@lru_cache(maxsize=1)
def stored_word2vec(run: Location, parts: tuple[Part, ...]) -> TypeVectors:
    table = read_parts(run, parts)
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    return TypeVectors(table["type_id"].to_numpy(), vectors)


def cosine_experiment(parts: tuple[Part, ...], seed: int, draft: Draft) -> list[Part]:
    """Compare the cosines within first and second sentences, with word2vec's vector for each token."""
    store = draft.run
    statistic = partial(
        tally_cosines, documents=distinct_documents(store), vectors=partial(_token_vectors, parts)
    )
    tally = scan("cosines of word2vec", store, None, statistic)
    return [
        draft.write(SUMMARY, summary_rows(store, None, "word2vec_cosines", tally.metrics())),
        draft.write(COSINE_P_VALUES, {"layer": None, "method": "word2vec", **tally.p_value_columns(seed)}),
    ]


def _token_vectors(parts: tuple[Part, ...], block: Block, which: NDArray[np.int64]) -> NDArray[np.float32]:
    return stored_word2vec(block.store.location, parts).of(block.column("type_id")[which])

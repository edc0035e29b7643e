"""The word2vec baseline: trained on a run's word pieces or read from a file, and its cosine experiment."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...compute.progress import note
from ...encoder.tokenizer import Tokenizer
from ...errors import InputError
from ...inputs.benchmarks.vectors import read_word_vectors
from ...inputs.download import file_sha256
from ...query.scan import Block, scan
from ...store.arrays import cut
from ...store.layout import Store
from ...store.location import Location
from ...store.manifests import Part
from ...store.results import Draft, read_parts
from ...store.word_types import read_types
from ...wording import storable
from ..analyze.cosines import tally_cosines
from ..analyze.tables import COSINE_P_VALUES
from ..summary import SUMMARY, summary_rows
from ..word_pieces import words_of_pieces
from . import TRAIN
from .tables import WORD2VEC
from .trainer import gensim_version
from .type_vectors import TypeVectors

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
class _Sentences:
    """A run's sentences as lists of type ids, read afresh for each epoch."""

    store: Store

    def __iter__(self) -> Iterator[list[int]]:
        for block in cut((0, self.store.header.tokens), _BLOCK_ROWS):
            start, stop = map(self.store.next_input, block)
            ids, special = (self.store.column(name).read(start, stop) for name in ("type_id", "special"))
            # Special tokens stand between any two sentences.
            for sentence in np.split(ids, np.flatnonzero(special)):
                if len(sentence) > 1:
                    yield sentence[1:].tolist()


def describe(word2vec: str, seed: int) -> dict[str, Any]:
    """All that decides the vectors."""
    if word2vec == TRAIN:
        return {"source": f"trained on the run with gensim {gensim_version()}", "seed": seed, **TRAINING}
    path = Path(os.path.expanduser(word2vec))
    return {"source": f"{storable(path.name)} (sha256 {file_sha256(path)})"}


def write_vectors(
    given: str, encoding: str | None, tokenizer: Tokenizer, seed: int, draft: Draft
) -> list[Part]:
    if given == TRAIN:
        note("Training word2vec on the run's pieces.")
        part, notes = current_cluster().call("train word2vec", partial(train, draft, seed))
    else:
        part, notes = load(draft, given, tokenizer, encoding)
    draft.notes.extend(notes)
    return [part]


def train(draft: Draft, seed: int) -> tuple[Part, list[str]]:
    """Also gives notes."""
    from gensim.models import Word2Vec

    learnt = Word2Vec(_Sentences(draft.run), seed=seed, **TRAINING).wv
    order = np.argsort(learnt.index_to_key)
    ids, types = np.array(learnt.index_to_key)[order], read_types(draft.run)
    columns = {"type_id": ids, "type": types.names_of(ids), "vector": learnt.vectors[order]}
    pieces = types.counts[~types.special].sum()
    warning = f"word2vec: {pieces:,} pieces are too few to train it well, so this baseline is a weak one."
    return draft.write(WORD2VEC, columns), [warning] if pieces < _FEW_PIECES else []


def load(
    draft: Draft, file: str, tokenizer: Tokenizer, encoding: str | None = None
) -> tuple[Part, list[str]]:
    """A piece is found by its name (`##ing`, `Ġbank`), or else as the word it spells. Also gives notes."""
    special = set(tokenizer.pretrained.all_special_ids)
    names = {at: name for name, at in tokenizer.backend.get_vocab().items() if at not in special}
    words = words_of_pieces(tokenizer, names)
    found = read_word_vectors(file, {*names.values(), *words.values()}, encoding)
    keys = {at: name if name in found else words.get(at) for at, name in sorted(names.items())}
    vectors = {at: found[key] for at, key in keys.items() if key in found}
    if not vectors:
        raise InputError(f"{file}: none of its words is a word piece of the run's model.")
    ids, types = list(vectors), read_types(draft.run)
    share = types.counts[np.isin(types.ids, ids)].sum() / types.counts[~types.special].sum()
    columns = {"type_id": ids, "type": [names[at] for at in ids], "vector": np.stack(list(vectors.values()))}
    cover = f"word2vec: the file has {len(ids):,} of the model's pieces, and {share:.1%} of the run's tokens."
    return draft.write(WORD2VEC, columns), [cover]


@lru_cache(maxsize=1)
def stored_vectors(run: Location, parts: tuple[Part, ...]) -> TypeVectors:
    table = read_parts(run, parts)
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    return TypeVectors(table["type_id"].to_numpy(), vectors)


def cosine_experiment(parts: tuple[Part, ...], seed: int, draft: Draft) -> list[Part]:
    store = draft.run
    tally = scan(
        "cosines of word2vec", store, None, partial(tally_cosines, vectors=partial(_token_vectors, parts))
    )
    return [
        draft.write(SUMMARY, summary_rows(store, None, "word2vec_cosines", tally.metrics(seed))),
        draft.write(COSINE_P_VALUES, {"layer": None, "method": "word2vec", **tally.p_value_columns(seed)}),
    ]


def _token_vectors(parts: tuple[Part, ...], block: Block, which: slice) -> NDArray[np.float32]:
    return stored_vectors(block.store.location, parts).of(block.column("type_id")[which])

"""A batch's vectors, word by word."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...query.numerics import Floats
from ...query.old_selection import pooled
from ...store.arrays import cut
from ...store.layout import Store
from ...store.word_types import read_types
from ..space import Space
from ..units import Places

# The last is how a byte-level tokenizer writes the first two bytes of a curly one.
_APOSTROPHES = ("'", "’", "âĢ")
_BLOCK_USES = 4096


@dataclass(frozen=True)
class Uses:
    """One word's, in corpus order. `columns` are the ledger's, with `position` and `segment`."""

    word: str
    vectors: Floats
    places: Places
    columns: dict[str, NDArray[Any]]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]


@dataclass(frozen=True)
class Reader:
    store: Store
    layer: int
    pool: str
    space: Space

    def __call__(self, batch: Any, *, whole_words: bool) -> Iterator[Uses]:
        """With `whole_words`, not those that mostly touch an apostrophe, as `don` and `ll` do."""
        store, columns = self.store, {name: batch[name].to_numpy() for name in batch.column_names}
        words, rows, counts = columns.pop("word"), columns["token_id"], columns["token_count"]
        columns |= {name: store.column(name).gather(rows) for name in ("position", "segment")}
        # Read in the store's order, so that no chunk is read twice.
        order, vectors = np.argsort(rows), np.empty((len(rows), store.header.dim), np.float32)
        for low, high in cut((0, len(rows)), _BLOCK_USES):
            block = order[low:high]
            vectors[block] = pooled(store, self.layer, rows[block], counts[block], self.pool)
        places, types = Places.of(store, rows, columns["document_id"]), read_types(store)
        marks = types.ids[[name.startswith(_APOSTROPHES) for name in types.names]]
        beside = np.concatenate([rows - 1, rows + counts]).clip(0, store.header.tokens - 1)
        touching: Any = np.isin(store.column("type_id").gather(beside), marks).reshape(2, -1).any(axis=0)
        for low, high in pairwise([0, *(np.flatnonzero(words[1:] != words[:-1]) + 1), len(words)]):
            some = slice(low, high)
            if not whole_words or touching[some].mean() <= 0.5:
                own = {name: values[some] for name, values in columns.items()}
                yield Uses(
                    words[low], self.space(vectors[some]).astype(np.float64, copy=False), places.at(some), own
                )

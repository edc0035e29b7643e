"""Exact cosine neighbours: the types nearest to a word, and the tokens nearest to one occurrence."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs.errors import InputError
from ..sql.named import as_dicts
from ..store.layout import Store
from ..store.run import Run
from ..store.selection import Rows
from .mapper import Mapper, Span, cut, map_rows
from .occurrences import Occurrences, unit
from .word_types import ANALYSIS, Centroids, read_types, stored_centroids

Floats = NDArray[np.float64]

_TASK_SHARDS = 16
_BLOCK_ROWS = 4096
_LINES = """
    SELECT token_id, cosine, type, name AS document,
        right(left(text, char_start), 45) AS before,
        text[char_start + 1 : char_end] AS match,
        left(text[char_end + 1 :], 45) AS after
    FROM (SELECT unnest($rows::BIGINT[]) AS token_id, unnest($cosines::DOUBLE[]) AS cosine)
    JOIN tokens USING (token_id) JOIN sentences USING (sentence_id) JOIN documents USING (document_id)
    ORDER BY cosine DESC, token_id
"""


@dataclass(frozen=True)
class Target:
    """One occurrence: `count` rows from `row` on."""

    row: int
    count: int
    vector: Floats


def nearest_types(run: Run, word: Occurrences, layer: int, top: int, mapper: Mapper) -> list[dict[str, Any]]:
    """By the cosine of their centroids with the word's mean. A type that is the whole word is left out."""
    total = sum(mapper("mean of the word", partial(_total, run, layer), word.blocks(), unit="blocks"))
    centroids = stored_centroids(run, layer) if is_analysed(run) else _scan_centroids(run, layer, mapper)
    cosines = _cosines(centroids.vectors, np.asarray(total))
    types = read_types(run)
    itself = run.column("type_id").gather(word.rows[word.counts == 1])
    others = np.flatnonzero(~np.isin(centroids.ids, [*np.unique(itself), *types.ids[types.special]]))
    return [
        {"type": centroids.names[at], "cosine": float(cosines[at]), "count": int(centroids.counts[at])}
        for at in _best(others, cosines[others], top)[0]
    ]


def is_analysed(run: Run) -> bool:
    return ANALYSIS in run.results()


def find_target(run: Run, token: int, word: Occurrences | None, layer: int) -> Target:
    """The token itself, or the occurrence of `word` of which it is a piece."""
    if not 0 <= token < run.header.tokens:
        raise InputError(f"--token {token}: {run.location} has tokens 0 to {run.header.tokens - 1}.")
    if word is None:
        return Target(token, 1, run.vectors(layer).read(token, token + 1)[0].astype(np.float64))
    one = word[(word.rows <= token) & (token < word.rows + word.counts)]
    if not len(one):
        firsts = ", ".join(map(str, word.rows[:5].tolist()))
        raise InputError(f"--token {token} is not in that word, whose first occurrences are at {firsts}.")
    return Target(int(one.rows[0]), int(one.counts[0]), one.vectors(run, layer)[0])


def nearest_tokens(run: Run, target: Target, layer: int, top: int, mapper: Mapper) -> list[dict[str, Any]]:
    """As concordance lines. Special tokens and the target's own are left out; the earlier wins a tie."""
    rows, cosines = np.empty(0, np.int64), np.empty(0)
    search = partial(_search, run, layer, target, top)
    for more_rows, more in map_rows(mapper, "nearest tokens", search, run, _TASK_SHARDS):
        rows, cosines = _best(np.append(rows, more_rows), np.append(cosines, more), top)
    with run.connect_corpus() as connection:
        return as_dicts(connection.execute(_LINES, {"rows": rows.tolist(), "cosines": cosines.tolist()}))


def _total(store: Store, layer: int, block: Occurrences) -> Floats:
    total: Floats = block.vectors(store, layer).sum(axis=0)
    return total


def _search(store: Store, layer: int, target: Target, top: int, span: Span) -> tuple[Rows, Floats]:
    rows, vectors = np.arange(*span), store.vectors(layer)
    cosines = np.concatenate(
        [_cosines(vectors.read(*block), target.vector) for block in cut(span, _BLOCK_ROWS)]
    )
    own = (target.row <= rows) & (rows < target.row + target.count)
    kept = ~own & ~store.column("special").read(*span)
    return _best(rows[kept], cosines[kept], top)


def _cosines(vectors: NDArray[Any], target: Floats) -> Floats:
    # Row by row, so that equal vectors tie exactly wherever they stand in a block.
    cosines: Floats = np.clip(np.vecdot(unit(vectors), unit(target)), -1, 1)
    return cosines


def _best(ids: Rows, cosines: Floats, top: int) -> tuple[Rows, Floats]:
    order = np.lexsort((ids, -cosines))[:top]
    return ids[order], cosines[order]


def _scan_centroids(store: Store, layer: int, mapper: Mapper) -> Centroids:
    """For a run that has not been analysed."""
    types = read_types(store)
    sums = np.zeros((len(types.ids), store.header.dim))
    for type_ids, part in map_rows(
        mapper, "centroids", partial(_type_sums, store, layer), store, _TASK_SHARDS
    ):
        sums[np.searchsorted(types.ids, type_ids)] += part
    return Centroids(types.ids, types.names, types.counts, (sums / types.counts[:, None]).astype(np.float32))


def _type_sums(store: Store, layer: int, span: Span) -> tuple[Rows, Floats]:
    from scipy.sparse import csr_array

    type_ids, slots = np.unique(store.column("type_id").read(*span), return_inverse=True)
    sums = np.zeros((len(type_ids), store.header.dim))
    for start, stop in cut(span, _BLOCK_ROWS):
        present, which = np.unique(slots[start - span[0] : stop - span[0]], return_inverse=True)
        members = csr_array((np.ones(len(which)), (which, np.arange(len(which)))))
        sums[present] += members @ store.vectors(layer).read(start, stop).astype(np.float64)
    return type_ids, sums

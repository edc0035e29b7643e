"""Exact cosine neighbours: the types nearest to a word, and the tokens nearest to one occurrence."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...compute.cluster import computing
from ...compute.progress import note
from ...encoder.cosine import cosine
from ...errors import InputError
from ...query.numerics import Floats, Rows
from ...query.scan import Block, scan
from ...store.arrays import cut
from ...store.layout import Store
from ...store.run import StoredRun
from ...store.word_types import read_types
from ..analyze.centroids import Centroids, Pass, first_pass, read_centroids
from ..analyze.tables import CENTROIDS
from ..occurrences import Occurrences, coverage_notes, find_occurrences
from ..space import Space, space_of
from . import NeighborOptions

_BLOCK_ROWS = 4096
_LINES = """
    WITH nearest AS (
        SELECT token_id, cosine, type, sentence_id, char_start AS word_start, char_end AS word_end
        FROM (SELECT unnest($rows::BIGINT[]) AS token_id, unnest($cosines::DOUBLE[]) AS cosine)
        JOIN tokens USING (token_id)
    )
    SELECT token_id, cosine, type, name AS document, before, match, after
    FROM in_context('nearest', 45) JOIN documents USING (document_id)
    ORDER BY cosine DESC, token_id
"""


@dataclass(frozen=True)
class Target:
    """One occurrence: `count` rows from `row` on."""

    row: int
    count: int
    vector: Floats


@dataclass(frozen=True)
class Nearest:
    """The `top` highest cosines, in order. The earlier id wins a tie."""

    ids: Rows
    cosines: Floats
    top: int

    @classmethod
    def of(cls, ids: Rows, cosines: Floats, top: int) -> "Nearest":
        order = np.lexsort((ids, -cosines))[:top]
        return cls(ids[order], cosines[order], top)

    def __add__(self, other: "Nearest") -> "Nearest":
        return Nearest.of(np.append(self.ids, other.ids), np.append(self.cosines, other.cosines), self.top)


def neighbors(run: StoredRun, options: NeighborOptions) -> list[dict[str, Any]]:
    layer = run.stored_layer(options.layer)
    found = None if options.word is None else find_occurrences(run, options.word)
    with computing(options):
        target = None if options.token is None else find_target(run, options.token, found, layer)
        space = space_of(run, layer, options.space)
        if target:
            return nearest_tokens(run, target, layer, options.top, space)
        assert found is not None and options.word is not None
        for message in coverage_notes(run, [options.word]):
            note(message)
        return nearest_types(run, found, layer, options.top, space)


def nearest_types(
    run: StoredRun, word: Occurrences, layer: int, top: int, space: Space
) -> list[dict[str, Any]]:
    """By the cosine of their centroids with the word's mean. A type that is the whole word is left out."""
    total = np.sum(word.map_blocks("mean of the word", run, partial(_total, run, layer)), axis=0)
    if parts := run.contents().parts(CENTROIDS.name):
        centroids = read_centroids(run.location, parts, layer)
    else:
        centroids = Centroids.joined(one for one, _ in first_pass(Pass(run, layer)))
    types, itself = read_types(run), run.column("type_id").gather(word.rows[word.counts == 1])
    others = np.flatnonzero(~np.isin(centroids.ids, [*np.unique(itself), *types.ids[types.special]]))
    best = Nearest.of(others, cosine(space(centroids.vectors[others]), space(total / len(word))), top)
    names = types.names_of(centroids.ids[best.ids])
    return [
        {"type": name, "cosine": float(value), "count": int(count)}
        for name, value, count in zip(names, best.cosines, centroids.counts[best.ids], strict=True)
    ]


def find_target(run: StoredRun, token: int, word: Occurrences | None, layer: int) -> Target:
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


def nearest_tokens(
    run: StoredRun, target: Target, layer: int, top: int, space: Space
) -> list[dict[str, Any]]:
    """As concordance lines."""
    best = search_tokens(run, target, layer, top, space)
    return run.database.rows(_LINES, {"rows": best.ids.tolist(), "cosines": best.cosines.tolist()})


def search_tokens(run: StoredRun, target: Target, layer: int, top: int, space: Space) -> Nearest:
    """Special tokens and the target's own are left out."""
    return scan("nearest tokens", run, layer, partial(_search, target, top, space))


def _total(store: Store, layer: int, block: Occurrences) -> Floats:
    total: Floats = block.vectors(store, layer).sum(axis=0)
    return total


def _search(target: Target, top: int, space: Space, block: Block) -> Nearest:
    rows = block.rows
    parts = [block.stored[low:high] for low, high in cut((0, len(rows)), _BLOCK_ROWS)]
    cosines = np.concatenate([cosine(space(part), space(target.vector)) for part in parts])
    own = (target.row <= rows) & (rows < target.row + target.count)
    kept = ~own & ~block.column("special")
    return Nearest.of(rows[kept], cosines[kept], top)

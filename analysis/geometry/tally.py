"""The sums from which a layer's geometry follows. A direction is a vector scaled to length 1."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...query.numerics import Floats, ratio, squared_norms, sums_by
from ...query.repeats import copies_at
from ...query.scan import Block, GroupSums, RunningSums, scan
from ...query.space import Space, measured, model_space
from ...store.arrays import cut
from ...store.layout import Store
from ...store.word_types import read_types
from ..resampling import DOCUMENT_BUCKETS, Documents
from . import GeometryOptions

# Documents or distinct inputs are dealt into this many buckets, which the jackknife leaves out in turn.
_BUCKETS = DOCUMENT_BUCKETS
# The covariance has only a few such groups, since each takes a matrix.
_GROUPS, _FEWEST_GROUPS, _GROUP_VALUES = 10, 3, 1 << 23
_CHUNK_ROWS = 2048
NORM_EDGES = np.concatenate([[0], 2 ** (np.arange(-640, 1024) / 32), [np.inf]])
# "directed" counts the tokens whose vector is not zero. "intra" adds up the sentences' mean cosines.
MEASURES = ("tokens", "directed", "norm", "norm2", "sentences", "intra")


class Tally(NamedTuple):
    """What the scan adds up of a layer.

    `by_bucket` has, for each bucket, the MEASURES and then the sum of directions.
    `by_type` has the directed tokens, those of them that are no repeat, and then the sum of directions.
    `moments` is, for each group, the sum of the outer products of (1, vector - shift) with itself.
    `norms` is (tokens and their squared lengths, bin).
    """

    by_bucket: Any
    by_type: GroupSums
    moments: Any
    norms: Any


def tally_layer(
    store: Store, layer: int, options: GeometryOptions, documents: Documents | None
) -> tuple[Tally, Floats]:
    """Scan a layer, and return its sums with the shift of their `moments`.

    The shift is a point amid the vectors, without which float32 would lose their variance. The buckets are of
    the `documents`, or without them of distinct inputs.
    """
    types = read_types(store)
    header = store.header
    current_cluster().expect_numpy(header.tokens * header.dim**2)
    space = model_space(store, layer, transform=options.space, keep_first=options.keep_first)
    rows = np.linspace(0, min(header.tokens, header.shard_rows) - 1, 255).astype(np.int64)
    probes = space.apply(store.vectors(layer).gather(rows).astype(np.float64))
    shift = np.median(probes, axis=0).astype(np.float32)
    frequent = types.ids[types.counts >= options.min_count]
    zero = Tally(0, RunningSums.zero(frequent, 2 + header.dim), np.zeros(1), 0)
    statistic = partial(_tally, space, shift, frequent, options.keep_first, documents)
    return scan(f"geometry of layer {layer}", store, layer, statistic, onto=zero), shift.astype(np.float64)


def _tally(
    space: Space,
    shift: NDArray[np.float32],
    frequent: NDArray[np.int64],
    keep_first: bool,
    documents: Documents | None,
    block: Block,
) -> Tally:
    """Add up one block: first by sentence and by type, and then the sentences by bucket."""
    kept = measured(block, keep_first=keep_first)
    repeats = copies_at(block.store, block.rows[kept])
    buckets = documents.bucket_of(repeats.first_input_id) if documents else repeats.first_input_id % _BUCKETS
    places = (2 * block.column("input_id") + block.column("segment"))[kept]
    if block.store.by_document:
        places = block.column("sentence_id")[kept]
    _, firsts, sentences = np.unique(places, return_index=True, return_inverse=True)
    buckets = buckets[firsts][sentences]  # a running sentence may lie in two inputs
    type_ids, types = np.unique(block.column("type_id")[kept], return_inverse=True)
    norms = np.empty(len(kept))
    by_type = np.zeros((len(type_ids), len(shift)))
    totals, directions = np.zeros((2, len(firsts), len(shift)))
    for low, high in cut((0, len(kept)), _CHUNK_ROWS):
        some = slice(low, high)
        vectors = space.apply(block.vectors(kept[some])).astype(np.float64, copy=False)
        norms[some] = np.sqrt(squared_norms(vectors))
        shrink = np.nan_to_num(ratio(1, norms[some]))
        _add(totals, sentences[some], vectors, None)
        _add(directions, sentences[some], vectors, shrink)
        _add(by_type, types[some], vectors, shrink)

    counts = sums_by(sentences, np.stack([np.ones(len(kept)), norms > 0, norms, norms**2], 1), len(firsts))
    intra = ratio(np.vecdot(directions, totals), counts[:, 1] * np.sqrt(squared_norms(totals)))
    by_sentence = np.column_stack([counts, np.isfinite(intra), np.nan_to_num(intra), directions])
    seen = sums_by(types, np.stack([norms > 0, (norms > 0) & (repeats.tokens_back == 0)], 1), len(type_ids))
    wanted = np.isin(type_ids, frequent)
    return Tally(
        sums_by(buckets[firsts], by_sentence, _BUCKETS),
        GroupSums(type_ids[wanted], np.column_stack([seen[wanted], by_type[wanted]])),
        _moments(block, kept, buckets, space, shift),
        np.stack([np.histogram(norms, NORM_EDGES, weights=weights)[0] for weights in (None, norms**2)]),
    )


def _add(sums: Floats, labels: NDArray[np.int64], vectors: Floats, weights: Floats | None) -> None:
    """Add the vectors to the rows of `sums` that their labels name."""
    present, places = np.unique(labels, return_inverse=True)
    sums[present] += sums_by(places, vectors, len(present), weights)


def _moments(
    block: Block,
    kept: NDArray[np.int64],
    buckets: NDArray[np.int64],
    space: Space,
    shift: NDArray[np.float32],
) -> NDArray[np.float32]:
    """Return the block's part of `Tally.moments`."""
    size = len(shift) + 1
    groups = int(np.clip(_GROUP_VALUES // size**2, _FEWEST_GROUPS, _GROUPS))
    moments = np.empty((groups, size, size), np.float32)
    for group in range(groups):
        rows = kept[buckets % groups == group]
        moved = np.ones((len(rows), size), np.float32)
        np.subtract(space.apply(block.vectors(rows)), shift, out=moved[:, 1:], casting="same_kind")
        np.matmul(moved.T, moved, out=moments[group])
    return moments

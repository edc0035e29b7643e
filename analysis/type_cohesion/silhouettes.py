"""Each token's cohesion, separation and silhouette, as a statistic of the scan."""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...encoder.device import choose_device
from ...query.numerics import Floats, ratio, squared_norms, sums_by
from ...query.repeats import copies_at
from ...query.scan import Block, GroupSums, TableRows
from ...store.arrays import cut
from ...store.location import Location
from ...store.manifests import Part
from ...store.results import Draft
from ..centroids.stored import Centroids, read_centroids
from ..statistics import BUCKETS, doubling_bins
from .nearest import CentroidSearch
from .tables import SILHOUETTES

# What is added up over tokens. "loo" is the leave-one-out silhouette, which a type seen once lacks.
# "copies" is how often the token's sentence occurs.
MEASURES = (
    *("tokens", "silhouette", "negative"),
    *("cohesion", "cohesion2", "separation", "separation2", "difference2"),
    *("loo_tokens", "loo", "loo_negative"),
    "copies",
)
EDGES = np.arange(-200, 201, 2) / 200
_POSITION_BINS = 20
_LOADING = threading.Lock()


class SilhouetteTally(NamedTuple):
    """The MEASURES by bucket of inputs, type and position bin. `residuals` are tokens less centroids."""

    rows: TableRows
    histogram: NDArray[np.int64]
    by_bucket: Floats
    by_type: GroupSums
    by_position: Floats
    residuals: Floats


def silhouette(cohesion: Floats, separation: Floats) -> Floats:
    """0 where both distances are."""
    larger = np.maximum(cohesion, separation)
    return (separation - cohesion) / np.where(larger == 0, 1, larger)


def tally_silhouettes(draft: Draft, parts: tuple[Part, ...], device: str, block: Block) -> SilhouetteTally:
    """For the tokens of every type that has a centroid in `parts`."""
    with _LOADING:
        centroids, search = _prepared(block.store.location, parts, block.layer, device)
    types = block.column("type_id")
    kept = np.flatnonzero(np.isin(types, centroids.ids))
    rows, own = block.rows[kept], np.searchsorted(centroids.ids, types[kept])
    positions = doubling_bins(block.column("position")[kept])
    cohesion, separation, nearest, residuals = _distances(block, search, kept, own, positions)
    score, counts = silhouette(cohesion, separation), centroids.counts[own]
    repeats = copies_at(block.store, rows)
    # The same input gives the same vector, so a token's copies in it would stand in for the token.
    others = counts - repeats.input_copies
    loo = silhouette(cohesion * ratio(counts, others), separation)
    columns = {
        "layer": np.full(len(rows), block.layer),
        "token_id": rows,
        "type_id": types[kept],
        "cohesion": cohesion,
        "separation": separation,
        "silhouette": score,
        "nearest_type_id": centroids.ids[nearest],
        "loo_silhouette": loo,
    }
    distances = [cohesion, cohesion**2, separation, separation**2, (cohesion - separation) ** 2]
    measures = np.stack(
        [
            np.ones(len(rows)),
            score,
            score < 0,
            *distances,
            others > 0,
            np.nan_to_num(loo),
            loo < 0,
            repeats.copies,
        ],
        axis=1,
    )
    return SilhouetteTally(
        TableRows.of(draft, SILHOUETTES, block, columns),
        np.histogram(score, EDGES)[0],
        sums_by(repeats.first_input_id % BUCKETS, measures, BUCKETS),
        GroupSums.of(types[kept], measures),
        sums_by(positions, measures, _POSITION_BINS),
        residuals,
    )


def _distances(
    block: Block,
    search: CentroidSearch,
    rows: NDArray[np.int64],
    own: NDArray[np.int64],
    bins: NDArray[np.int64],
) -> tuple[Floats, Floats, NDArray[np.int64], Floats]:
    cohesion, separation, nearest = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows), np.int64)
    residuals = np.zeros((_POSITION_BINS, block.store.header.dim))
    for low, high in cut((0, len(rows)), search.block_rows):
        some, vectors = slice(low, high), block.vectors(rows[low:high])
        residual = (vectors - search.centroids[own[some]]).astype(np.float64)
        cohesion[some] = np.sqrt(squared_norms(residual))
        residuals += np.eye(_POSITION_BINS)[bins[some]].T @ residual
        nearest[some], separation[some] = search.nearest_other(vectors, own[some])
    return cohesion, separation, nearest, residuals


@lru_cache(maxsize=1)
def _prepared(
    run: Location, parts: tuple[Part, ...], layer: int, device: str
) -> tuple[Centroids, CentroidSearch]:
    centroids = read_centroids(run, parts, layer)
    return centroids, CentroidSearch(centroids.vectors, choose_device(device))

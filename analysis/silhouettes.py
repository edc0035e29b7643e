"""The second pass: each token's cohesion, separation and silhouette, written by the task that has them."""

import threading
from dataclasses import dataclass
from functools import lru_cache, partial, reduce

import numpy as np
from numpy.typing import NDArray

from ..encoder.device import choose_device
from ..store.layout import Store
from ..store.location import Location
from ..store.manifests import Part
from ..store.results import Draft
from ..store.schema.analysis import SILHOUETTES
from .mapper import Mapper, Span, cut, map_rows
from .nearest import CentroidSearch
from .statistics import BUCKETS, Floats, doubling_bins, ratio, sums_by
from .vectors import squared_norms, widened
from .word_types import Centroids, read_centroids

# What is added up over tokens. "loo" is the leave-one-out silhouette, which a type seen once lacks.
MEASURES = (
    *(
        "tokens",
        "silhouette",
        "negative",
        "cohesion",
        "cohesion2",
        "separation",
        "separation2",
        "difference2",
    ),
    *("loo_tokens", "loo", "loo_negative"),
)
EDGES = np.arange(-200, 201, 2) / 200
_POSITION_BINS = 20
_TASK_SHARDS = 2
_LOADING = threading.Lock()


@dataclass(frozen=True)
class SilhouetteTally:
    """The MEASURES by bucket of inputs, centroid and position bin. `residuals` are tokens less centroids."""

    parts: tuple[Part, ...]
    histogram: NDArray[np.int64]
    by_bucket: Floats
    by_type: Floats
    by_position: Floats
    residuals: Floats

    def __add__(self, other: "SilhouetteTally") -> "SilhouetteTally":
        return SilhouetteTally(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def second_pass(
    draft: Draft, layer: int, centroids: tuple[Part, ...], device: str, mapper: Mapper
) -> SilhouetteTally:
    """Writes the table `silhouettes`, for the tokens of every type that has a centroid."""
    task = partial(_task, draft, layer, centroids, device)
    return reduce(
        SilhouetteTally.__add__,
        map_rows(mapper, f"silhouettes of layer {layer}", task, draft.run, _TASK_SHARDS),
    )


def silhouette(cohesion: Floats, separation: Floats) -> Floats:
    """0 where both distances are."""
    larger = np.maximum(cohesion, separation)
    return (separation - cohesion) / np.where(larger == 0, 1, larger)


def _task(draft: Draft, layer: int, parts: tuple[Part, ...], device: str, span: Span) -> SilhouetteTally:
    store = draft.run
    with _LOADING:
        centroids, search = _prepared(store.location, parts, layer, device)
    types = store.column("type_id").read(*span)
    kept = np.flatnonzero(np.isin(types, centroids.ids))
    rows, own = span[0] + kept, np.searchsorted(centroids.ids, types[kept])
    positions = doubling_bins(store.column("position").gather(rows))
    cohesion, separation, nearest, residuals = _distances(store, layer, search, rows, own, positions)
    score, counts = silhouette(cohesion, separation), centroids.counts[own]
    loo = silhouette(cohesion * ratio(counts, counts - 1), separation)
    columns = {
        "layer": layer,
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
        [np.ones(len(rows)), score, score < 0, *distances, counts > 1, np.nan_to_num(loo), loo < 0], axis=1
    )
    return SilhouetteTally(
        (draft.write(SILHOUETTES, columns, f"{layer}-{span[0]}"),),
        np.histogram(score, EDGES)[0],
        sums_by(store.column("input_id").gather(rows) % BUCKETS, measures, BUCKETS),
        sums_by(own, measures, len(centroids.ids)),
        sums_by(positions, measures, _POSITION_BINS),
        residuals,
    )


def _distances(
    store: Store,
    layer: int,
    search: CentroidSearch,
    rows: NDArray[np.int64],
    own: NDArray[np.int64],
    bins: NDArray[np.int64],
) -> tuple[Floats, Floats, NDArray[np.int64], Floats]:
    cohesion, separation, nearest = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows), np.int64)
    residuals = np.zeros((_POSITION_BINS, store.header.dim))
    for low, high in cut((0, len(rows)), search.block_rows):
        block, vectors = slice(low, high), widened(store.vectors(layer).gather(rows[low:high]))
        residual = (vectors - search.centroids[own[block]]).astype(np.float64)
        cohesion[block] = np.sqrt(squared_norms(residual))
        residuals += np.eye(_POSITION_BINS)[bins[block]].T @ residual
        nearest[block], separation[block] = search.nearest_other(vectors, own[block])
    return cohesion, separation, nearest, residuals


@lru_cache(maxsize=1)
def _prepared(
    run: Location, parts: tuple[Part, ...], layer: int, device: str
) -> tuple[Centroids, CentroidSearch]:
    centroids = read_centroids(run, parts, layer)
    return centroids, CentroidSearch(centroids.vectors, choose_device(device))

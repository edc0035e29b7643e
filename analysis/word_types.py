"""A run's word pieces and their centroids, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..store.errors import StoreError
from ..store.layout import Store
from ..store.location import Location
from ..store.manifests import Part, corpus_manifest
from ..store.results import read_parts
from ..store.run import Run

ANALYSIS = "analysis"


@dataclass(frozen=True)
class Types:
    """`ids` ascend."""

    ids: NDArray[np.int64]
    names: NDArray[np.object_]
    counts: NDArray[np.int64]
    special: NDArray[np.bool_]

    def names_of(self, type_ids: NDArray[np.integer]) -> NDArray[np.object_]:
        return self.names[np.searchsorted(self.ids, type_ids)]


@dataclass(frozen=True)
class Centroids:
    """`ids` ascend."""

    ids: NDArray[np.int64]
    names: NDArray[np.object_]
    counts: NDArray[np.int64]
    vectors: NDArray[np.float32]


def read_types(store: Store) -> Types:
    parts = corpus_manifest(store.location, store.header).parts
    table = read_parts(store.location, [part for part in parts if part.table == "types"])
    return Types(*_columns(table, "type_id", "type", "count", "is_special"))


def read_centroids(run: Location, parts: Iterable[Part], layer: int) -> Centroids:
    ours = [part for part in parts if part.path.rpartition("/")[2].startswith(f"centroids-{layer}-")]
    table = read_parts(run, ours).sort_by("type_id")
    vectors = table["centroid"].combine_chunks().flatten().to_numpy().reshape(len(table), -1).copy()
    ids, names, counts = _columns(table, "type_id", "type", "count")
    return Centroids(ids, names, counts, vectors)


def stored_centroids(run: Run, layer: int) -> Centroids:
    """Those of the run's current analysis."""
    analysis = run.results().get(ANALYSIS)
    if analysis is None:
        raise StoreError(f"{run.location} has no centroids yet. `bertspace analyze` computes them.")
    return read_centroids(run.location, analysis.parts, run.stored_layer(layer))


def _columns(table: Any, *names: str) -> list[NDArray[Any]]:
    return [table[name].to_numpy() for name in names]

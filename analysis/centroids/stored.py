"""Centroids as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...store.location import Location
from ...store.manifests import Part
from ...store.results import read_parts


@dataclass(frozen=True)
class Centroids:
    """`ids` ascend."""

    ids: NDArray[np.int64]
    counts: NDArray[np.int64]
    vectors: NDArray[np.float32]

    @classmethod
    def joined(cls, groups: Iterable["Centroids"]) -> "Centroids":
        ids, counts, vectors = map(np.concatenate, zip(*(vars(one).values() for one in groups), strict=True))
        order = np.argsort(ids)
        return cls(ids[order], counts[order], vectors[order])


def read_centroids(run: Location, parts: Iterable[Part], layer: int) -> Centroids:
    """`parts` are those of a result that has the table `centroids`."""
    ours = [part for part in parts if part.path.rpartition("/")[2].startswith(f"centroids-{layer}-")]
    table = read_parts(run, ours).sort_by("type_id")
    vectors = table["centroid"].combine_chunks().flatten().to_numpy().reshape(len(table), -1).copy()
    return Centroids(table["type_id"].to_numpy(), table["count"].to_numpy(), vectors)

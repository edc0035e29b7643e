"""Silhouettes against centroids, for any grouping. `analyze` groups by word piece, and `cohesion` by `--by`.

A *member* is a token or a word in a group. Its *cohesion* is its Euclidean distance to its group's centroid,
and its *separation* that to the nearest other centroid. Its silhouette compares the two.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ...encoder.device import computing_on
from ...query.numerics import Floats, Integers, ratio
from .nearest import CentroidSearch, squared_lengths

# What is added up over members, so that every figure follows from sums. A 2 marks squares, and `difference`
# is cohesion less separation. `loo` is the leave-one-out silhouette, which a group of one lacks.
MEASURES = (
    *("members", "silhouette", "negative"),
    *("cohesion", "cohesion2", "separation", "separation2", "difference2"),
    *("loo_members", "loo", "loo_negative"),
)
# Each of these figures is the sum of one measure over that of another.
FIGURES = {
    "mean_cohesion": ("cohesion", "members"),
    "mean_separation": ("separation", "members"),
    "mean_silhouette": ("silhouette", "members"),
    "negative_share": ("negative", "members"),
    "loo_mean_silhouette": ("loo", "loo_members"),
    "loo_negative_share": ("loo_negative", "loo_members"),
}


class Distances(NamedTuple):
    """Each member's two distances, and the number of the other centroid that is `nearest`."""

    cohesion: Floats
    separation: Floats
    nearest: Integers

    @classmethod
    def joined(cls, parts: Iterable["Distances"]) -> "Distances":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Scores(NamedTuple):
    """Each member's distances and silhouettes. The fields are named as the tables' columns are."""

    cohesion: Floats
    separation: Floats
    silhouette: Floats
    loo_silhouette: Floats

    @classmethod
    def of(cls, distances: Distances, group_sizes: Integers, copies: Integers) -> "Scores":
        """Score members, given for each the size of its group and how many of that are it or its copies.

        A member pulls its centroid towards itself, and so do its copies, since the same input gives the same
        vector. Without k such members of n, the centroid lies n / (n - k) times as far in the same direction.
        """
        cohesion, separation, _ = distances
        left_out = cohesion * ratio(group_sizes, group_sizes - copies)
        return cls(cohesion, separation, silhouette(cohesion, separation), silhouette(left_out, separation))

    def measures(self) -> Floats:
        """Return a row for each member, with a column for each of the MEASURES."""
        columns = {
            "members": np.ones(len(self.cohesion)),
            "silhouette": self.silhouette,
            "negative": self.silhouette < 0,
            "cohesion": self.cohesion,
            "cohesion2": self.cohesion**2,
            "separation": self.separation,
            "separation2": self.separation**2,
            "difference2": (self.cohesion - self.separation) ** 2,
            "loo_members": np.isfinite(self.loo_silhouette),
            "loo": np.nan_to_num(self.loo_silhouette),
            "loo_negative": self.loo_silhouette < 0,
        }
        return np.stack([columns[name] for name in MEASURES], axis=1)


def measure_distances(
    search: CentroidSearch, vectors: NDArray[np.floating] | Tensor, groups: Integers
) -> tuple[Distances, Tensor]:
    """Return the members' distances, and their offsets from their own centroids, on the search's device."""
    with computing_on(search.device, f"the vectors of {len(groups):,} members"):
        vectors = search.placed(vectors)
        nearest, separation = search.nearest_other(vectors, groups)
        offsets = search.offsets(vectors, search.placed(groups.astype(np.int64)))
        cohesion = np.sqrt(squared_lengths(offsets).cpu().numpy())
    return Distances(cohesion, separation, nearest), offsets


def silhouette(cohesion: Floats, separation: Floats) -> Floats:
    """Return separation less cohesion, over the larger of the two. It is 0 where both are."""
    larger = np.maximum(cohesion, separation)
    return (separation - cohesion) / np.where(larger == 0, 1, larger)


def sum_of(measure: str, sums: Floats) -> Any:
    """Pick a measure from sums that have the MEASURES along their first axis."""
    return sums[MEASURES.index(measure)]


def figure(name: str, sums: Floats) -> Any:
    """Compute one of the FIGURES from such sums."""
    numerator, denominator = FIGURES[name]
    return ratio(sum_of(numerator, sums), sum_of(denominator, sums))

"""Projects the vectors of some uses onto a plane, by PCA or t-SNE. docs/explorer.md has the method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, orthogonal_procrustes

from ...compute.progress import progress
from ...query.numerics import Floats, unit
from ...query.occurrences import Occurrences
from ...query.space import Space
from ...wording import percent

Method = Literal["pca", "tsne"]
# Takes vectors of length 1 to points.
Flatten = Callable[[Floats], Floats]

# A projection is fitted on so many distinct uses, and then places them all.
FITTED = {"pca": 5000, "tsne": 2000}
_TSNE_COMPONENTS, _TSNE_NEIGHBOURS, _LEAST_FOR_TSNE = 50, 5, 5
_BLOCK_USES = 1000
# Unit vectors that vary less than this are one vector, rounded in different batches.
_NO_VARIANCE = 1e-6


@dataclass(frozen=True)
class Projection:
    """The `points` of some uses, a row for each, centred on 0 and with a total variance of 1.

    `share` is the part of the vectors' variance that a PCA shows, and None for any other picture. `caveat`
    tells a reader what the picture hides.
    """

    points: Floats
    share: float | None
    caveat: str
    flatten: Flatten
    centre: Floats
    # Scales the centred plane, and may rotate or mirror it.
    turn: Floats

    def place(self, vectors: NDArray[Any]) -> Floats:
        """Return the points of other vectors of the same space."""
        return (self.flatten(unit(vectors)) - self.centre) @ self.turn

    def facing(self, other: "Projection") -> "Projection":
        """Rotate or mirror this to lie nearest to another projection of the same uses. Distances stay."""
        rotation = orthogonal_procrustes(self.points, other.points)[0]
        return replace(self, points=self.points @ rotation, turn=self.turn @ rotation)


def project(uses: Occurrences, space: Space, method: Method = "pca") -> Projection:
    """Lay the uses out in a plane. Vectors are scaled to length 1 first, so that distance follows the cosine.

    The fit sees each repeated sentence once, since many copies of one use would decide the axes.
    """
    fitted = uses.distinct().sample(FITTED[method])
    sample = _each_block(fitted, space, lambda vectors: vectors)
    flatten, share, caveat = _fit(sample, method, len(uses))
    points = flatten(sample) if len(fitted) == len(uses) else _each_block(uses, space, flatten)
    centre = points.mean(axis=0)
    turn = np.eye(2) / (np.sqrt(points.var(axis=0).sum()) or 1)
    return Projection((points - centre) @ turn, share, caveat, flatten, centre, turn)


def _each_block(uses: Occurrences, space: Space, function: Flatten) -> Floats:
    """Apply a function to the uses' unit vectors, without holding them all."""
    results, done = [], 0
    with progress(f"reading layer {space.layer}", len(uses), "occurrences") as reach:
        for block in uses.blocks(_BLOCK_USES):
            results.append(function(unit(space[block])))
            done += len(block)
            reach(done)
    return np.concatenate(results)


def _fit(sample: Floats, method: Method, placed: int) -> tuple[Flatten, float | None, str]:
    """Return a projection's `flatten`, `share` and `caveat`."""
    mean, dim = sample.mean(axis=0), sample.shape[1]
    covariance = (sample - mean).T @ (sample - mean) / len(sample)
    total = np.trace(covariance)
    if total < _NO_VARIANCE:
        caveat = "All these occurrences are repeats or have one vector in this layer, and so are one point."
        return partial(_on_axes, mean, np.zeros((dim, 2))), None, caveat
    variances, axes = _principal_axes(covariance, min(2 if method == "pca" else _TSNE_COMPONENTS, dim))
    caveat = ""
    if method == "tsne":
        reduce = partial(_on_axes, mean, axes)
        # In layer 0, other sentences can have the same vector too, and t-SNE would push them apart.
        different = np.unique(reduce(sample).round(6), axis=0)
        if len(different) >= _LEAST_FOR_TSNE:
            return _fit_tsne(reduce, different), None, _tsne_caveat(len(sample), placed)
        caveat = "There are too few points for t-SNE. "
    share = min(float(variances[:2].sum() / total), 1.0)
    caveat += (
        f"PCA shows the two directions in which the vectors differ most, which hold {percent(share)} of "
        "their differences. It hides the rest: points that are far apart here do differ, but so may points "
        "that are near."
    )
    return partial(_on_axes, mean, axes[:, :2]), share, caveat


def _principal_axes(covariance: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the greatest variances, from the first, and their directions as columns."""
    dim = len(covariance)
    variances, axes = eigh(covariance, subset_by_index=[dim - count, dim - 1])
    variances, axes = variances[::-1], axes[:, ::-1]
    # A direction's sign is arbitrary, and would mirror the map from one machine to the next.
    return variances, axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])


def _on_axes(mean: Floats, axes: Floats, vectors: Floats) -> Floats:
    return (vectors - mean) @ axes


def _fit_tsne(reduce: Flatten, known: Floats) -> Flatten:
    """Fit t-SNE on the `known` reduced vectors. Any other is put beside its nearest among them."""
    from sklearn.manifold import TSNE
    from sklearn.neighbors import NearestNeighbors

    with progress("fitting t-SNE", None, "points"):
        perplexity = min(30, (len(known) - 1) / 3)
        points = TSNE(perplexity=perplexity, max_iter=600, random_state=0).fit_transform(known)
    search = NearestNeighbors(n_neighbors=_TSNE_NEIGHBOURS).fit(known)

    def flatten(vectors: Floats) -> Floats:
        distances, nearest = search.kneighbors(reduce(vectors))
        # So steep that a fitted point stays where it is, and few others fall between two groups.
        weights = (distances + 1e-6) ** -8.0
        placed: Floats = np.einsum("ij,ijk->ik", weights, points[nearest]) / weights.sum(axis=1)[:, None]
        return placed

    return flatten


def _tsne_caveat(fitted: int, placed: int) -> str:
    caveat = (
        "t-SNE keeps near neighbours together. It hides how large the groups are and how far apart, and it "
        "can break one group into several."
    )
    if fitted < placed:
        caveat += f" It was fitted on {fitted:,} occurrences, and each other one is put by its nearest."
    return caveat

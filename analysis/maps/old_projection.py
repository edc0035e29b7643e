"""Vectors as points in a plane. docs/explorer.md has the method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.linalg import eigh, orthogonal_procrustes
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

from ...compute.progress import progress
from ...query.numerics import Floats, unit
from ...store.arrays import cut
from ...store.layout import Store
from ...wording import percent
from ..occurrences import Occurrences

Method = Literal["pca", "tsne"]

# A projection is fitted on so many occurrences, and then places them all.
FITTED = {"pca": 5000, "tsne": 2000}
_COMPONENTS, _NEIGHBOURS, _BLOCK = 50, 5, 1000
_LEAST_FOR_TSNE = 5
# Unit vectors that vary less than this are one vector, rounded in different batches.
_SAME = 1e-6


@dataclass(frozen=True)
class Layout:
    """`flatten` takes unit vectors to a plane, which is then centred and turned. `caveat`: what it hides."""

    points: Floats
    flatten: Callable[[Floats], Floats]
    centre: Floats
    turn: Floats
    caveat: str

    def place(self, vectors: Floats) -> Floats:
        return (self.flatten(unit(vectors)) - self.centre) @ self.turn

    def facing(self, other: "Layout") -> "Layout":
        """Turned or mirrored to lie nearest to another of the same occurrences. No distance changes."""
        turn = orthogonal_procrustes(self.points, other.points)[0]
        return replace(self, points=self.points @ turn, turn=self.turn @ turn)


def lay_out(store: Store, found: Occurrences, layer: int, method: Method) -> Layout:
    order = np.random.default_rng(0).permutation(len(found))
    fitted, rest = np.sort(order[: FITTED[method]]), np.sort(order[FITTED[method] :])
    sample = _each_block(store, found[fitted], layer, unit)
    flatten, caveat = _fitted(sample, method, len(found))
    points = np.empty((len(found), 2))
    points[fitted] = flatten(sample)
    if len(rest):
        points[rest] = _each_block(store, found[rest], layer, lambda block: flatten(unit(block)))
    centre = points.mean(axis=0)
    turn = np.eye(2) / (np.sqrt(points.var(axis=0).sum()) or 1)
    return Layout((points - centre) @ turn, flatten, centre, turn, caveat)


def _each_block(store: Store, found: Occurrences, layer: int, function: Callable[[Floats], Floats]) -> Floats:
    blocks = []
    with progress(f"reading layer {layer}", len(found), "occurrences") as reach:
        for start, stop in cut((0, len(found)), _BLOCK):
            blocks.append(function(found[start:stop].vectors(store, layer)))
            reach(stop)
    return np.concatenate(blocks)


def _fitted(sample: Floats, method: Method, count: int) -> tuple[Callable[[Floats], Floats], str]:
    mean, dim = sample.mean(axis=0), sample.shape[1]
    covariance = (sample - mean).T @ (sample - mean) / len(sample)
    if (total := np.trace(covariance)) < _SAME:
        same = "All these occurrences have the same vector in this layer, and so are one point."
        return partial(_projected, mean, np.zeros((dim, 2))), same
    kept = min(2 if method == "pca" else _COMPONENTS, dim)
    variances, axes = (one[..., ::-1] for one in eigh(covariance, subset_by_index=[dim - kept, dim - 1]))
    # A direction's sign is arbitrary, and would mirror the map from one machine to the next.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(kept)])
    project = partial(_projected, mean, axes)
    if method == "tsne" and len(distinct := np.unique(project(sample).round(6), axis=0)) >= _LEAST_FOR_TSNE:
        caveat = (
            "t-SNE keeps near neighbours together. It hides how large the groups are and how far apart, and "
            "it can break one group into several."
        )
        rest = f" It was fitted on {len(sample):,} occurrences, and each other one is put by its nearest."
        return _tsne(project, distinct), caveat + rest * (len(sample) < count)
    caveat = "There are too few points for t-SNE. " * (method == "tsne") + (
        f"PCA shows the two directions in which the vectors differ most, which hold "
        f"{percent(min(variances[:2].sum() / total, 1))} of their variance. It hides the rest: points that "
        "are far apart here do differ, but so may points that are near."
    )
    return partial(_projected, mean, axes[:, :2]), caveat


def _projected(mean: Floats, axes: Floats, vectors: Floats) -> Floats:
    return (vectors - mean) @ axes


def _tsne(project: Callable[[Floats], Floats], known: Floats) -> Callable[[Floats], Floats]:
    with progress("fitting t-SNE", None, "points"):
        perplexity = min(30, (len(known) - 1) / 3)
        points = TSNE(perplexity=perplexity, max_iter=600, random_state=0).fit_transform(known)
    search = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(known)

    def flatten(vectors: Floats) -> Floats:
        distances, nearest = search.kneighbors(project(vectors))
        # So steep that a fitted point stays where it is, and few others fall between two groups.
        weights = (distances + 1e-6) ** -8.0
        placed: Floats = np.einsum("ij,ijk->ik", weights, points[nearest]) / weights.sum(axis=1)[:, None]
        return placed

    return flatten

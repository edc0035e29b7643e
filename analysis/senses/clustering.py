"""k-means with a test of whether there is more than one cluster, and each cluster's stability."""

from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from ...compute.cluster import task_threads

Floats = NDArray[np.float64]
Labels = NDArray[np.intp]

COMPONENTS = 32
MOST_CLUSTERS = 8
# When the number of clusters is chosen: points for each cluster tried.
POINTS_A_CLUSTER = 5
NULL_DRAWS = 19
RESAMPLES = 20
# A cluster with a lower mean Jaccard overlap is not to be trusted.
STABLE = 0.6
_STARTS = 5


@dataclass(frozen=True)
class Clusters:
    """`centres` are in the space of the principal `axes`. NaN stands for what was not measured."""

    mean: Floats
    axes: Floats
    centres: Floats
    map_share: float
    stability: Floats
    silhouette: float = nan
    null_silhouette: float = nan

    def project(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.axes.T

    def assign(self, points: Floats) -> tuple[Labels, Floats]:
        """The nearest centre, and the distance to it."""
        distances = cdist(points, self.centres)
        return distances.argmin(axis=1), distances.min(axis=1)


def fit_clusters(vectors: Floats, count: int | None, seed: int) -> Clusters:
    """`count` clusters, or as many as there are distinct vectors. Without it, the best split that holds."""
    # One thread gives the same sums on every machine, and is faster on arrays of this size.
    with task_threads(), config_context(skip_parameter_validation=True, assume_finite=True):
        whole = _one_cluster(vectors)
        points, generator = whole.project(vectors), np.random.default_rng(seed)
        distinct = _distinct(points)
        most = min(count or min(MOST_CLUSTERS, len(points) // POINTS_A_CLUSTER), distinct, len(points) - 1)
        if most < 2:
            return whole
        counts = [most] if count else list(range(2, most + 1))
        splits = _splits(points, counts, seed)
        null = max(_splits(single_cloud(points, generator), counts, seed)[0][0] for _ in range(NULL_DRAWS))
        tested = replace(whole, silhouette=splits[0][0], null_silhouette=null)
        for silhouette, fitted in splits:
            if count or silhouette > null:
                stability = _stability(points, fitted.labels_, generator)
                if count or stability.min() >= STABLE:
                    centres = fitted.cluster_centers_
                    return replace(tested, centres=centres, stability=stability, silhouette=silhouette)
        return tested


def single_cloud(points: Floats, generator: np.random.Generator) -> Floats:
    """A Gaussian sample, given that its covariance is exactly that of these principal-component scores."""
    noise = generator.standard_normal((len(points), min(points.shape[1], len(points) - 1)))
    directions = np.linalg.qr(noise - noise.mean(axis=0)).Q
    cloud: Floats = directions * np.linalg.norm(points, axis=0)[: noise.shape[1]]
    return cloud


def explained_share(values: NDArray[Any], labels: Labels) -> float:
    """The share of the values' variance that lies between clusters, less what chance gives (adjusted R²)."""
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2 or len(values) == len(present) or values.min() == values.max():
        return nan
    means = np.bincount(labels, values) / np.bincount(labels)
    within = ((values - means[labels]) ** 2).sum() / (len(values) - len(present))
    return max(0.0, float(1 - within / values.var(ddof=1)))


def _one_cluster(vectors: Floats) -> Clusters:
    mean = vectors.mean(axis=0)
    _, spreads, directions = np.linalg.svd(vectors - mean, full_matrices=False)
    kept = directions[:COMPONENTS][spreads[:COMPONENTS] > 1e-9]
    # A direction's sign is arbitrary, and would mirror the map from one machine to the next.
    kept = kept * np.sign(kept[np.arange(len(kept)), np.abs(kept).argmax(axis=1)])[:, None]
    axes = np.pad(kept, ((0, max(0, 2 - len(kept))), (0, 0)))
    share = float((spreads[:2] ** 2).sum() / (spreads**2).sum()) if len(kept) else nan
    return Clusters(mean, axes, np.zeros((1, len(axes))), share, np.array([nan]))


def _distinct(points: Floats) -> int:
    return len(np.unique(points.round(7), axis=0))


def _k_means(points: Floats, count: int, seed: int) -> Any:
    return KMeans(count, n_init=_STARTS, random_state=seed).fit(points)


def _splits(points: Floats, counts: list[int], seed: int) -> list[tuple[float, Any]]:
    """Each number of clusters, fitted, with its mean silhouette. The best comes first."""
    distances, fits = cdist(points, points), [_k_means(points, count, seed) for count in counts]
    scores = [float(silhouette_score(distances, fit.labels_, metric="precomputed")) for fit in fits]
    return sorted(zip(scores, fits, strict=True), key=lambda split: -split[0])


def _stability(points: Floats, labels: Labels, generator: np.random.Generator) -> Floats:
    """Fit again on bootstrap samples, assign every point, and take each cluster's best Jaccard overlap."""
    count, overlaps = int(labels.max()) + 1, []
    for draw in range(RESAMPLES):
        sample = points[generator.integers(len(points), size=len(points))]
        again = _k_means(sample, min(count, _distinct(sample)), draw).predict(points)
        both = np.bincount(labels * count + again, minlength=count**2).reshape(count, count)
        overlaps.append((both / (both.sum(axis=1)[:, None] + both.sum(axis=0) - both)).max(axis=1))
    mean: Floats = np.mean(overlaps, axis=0)
    return mean

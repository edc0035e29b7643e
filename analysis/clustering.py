"""Clusters of a word's uses. docs/senses.md describes the method.

`cluster_uses` gives the clusters that are shown as a word's senses: k-means, with a test of whether there is
more than one cluster, and each cluster's stability. `ward_clusters` is a rough stand-in that is quick enough
for a whole vocabulary, and `varied_examples` picks uses that differ from each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist, squareform

from ..compute.cluster import task_threads
from ..query.numerics import Floats, Integers, ratio, sums_by, unit
from ..query.occurrences import Occurrences
from ..query.space import Space
from .intervals import share_intervals

# Clusters are fitted on a sample of so many uses, and on so many of its principal components.
FITTED, COMPONENTS = 1000, 32
MOST_CLUSTERS = 8
# When the number of clusters is chosen, each one that is tried needs so many uses.
POINTS_A_CLUSTER = 5
NULL_DRAWS = 19
RESAMPLES = 20
# A cluster with a lower mean Jaccard overlap is not to be trusted.
STABLE = 0.6
WARD_FITTED = 300
_MOST_WARD_CLUSTERS = 6
_STARTS = 5


@dataclass(frozen=True)
class Clusters:
    """A clustering of so many `fitted` vectors. Its `centres` are in the space of the principal `axes`.

    `null_silhouette` is the best that the same search found in single clouds. NaN means not measured.
    """

    fitted: int
    mean: Floats
    axes: Floats
    centres: Floats
    stability: Floats
    silhouette: float = nan
    null_silhouette: float = nan

    def project(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.axes.T

    def assign(self, vectors: Floats) -> tuple[Integers, Floats]:
        """Return each vector's nearest centre, and the distance to it."""
        distances = cdist(self.project(vectors), self.centres)
        return distances.argmin(axis=1), distances.min(axis=1)


class _Split(NamedTuple):
    """One way to divide some points, with its mean silhouette."""

    silhouette: float
    centres: Floats
    labels: Integers


def cluster_uses(
    sample: Occurrences, space: Space, count: int | None = None, seed: int = 0, *, measure_null: bool = True
) -> Clusters:
    """Cluster a word, given its `uses.sample(FITTED, seed)`. The largest cluster in the sample comes first.

    One copy of each use is fitted, since a sentence that a corpus repeats would be a perfect cluster.
    """
    clusters = fit_clusters(unit(space[sample.distinct()]), count, seed, measure_null=measure_null)
    labels, _ = clusters.assign(unit(space[sample]))
    order = _largest_first(labels, len(clusters.centres))
    return replace(clusters, centres=clusters.centres[order], stability=clusters.stability[order])


def fit_clusters(vectors: Floats, count: int | None, seed: int, *, measure_null: bool = True) -> Clusters:
    """Fit `count` clusters, or as many as there are distinct vectors.

    Without a count, take the stable split with the best silhouette, if it beats those of single clouds.
    Without `measure_null` the clusters are the same, but clouds are drawn only until the choice is settled.
    """
    whole = _one_cluster(vectors)
    points = whole.project(vectors)
    most = count or min(MOST_CLUSTERS, len(points) // POINTS_A_CLUSTER)
    most = min(most, _distinct(points), len(points) - 1)
    if most < 2:
        return whole
    counts = [most] if count else list(range(2, most + 1))
    splits = _splits(points, counts, seed)
    whole = replace(whole, silhouette=splits[0].silhouette)
    clouds = _null_silhouettes(points, counts, seed)
    if measure_null:
        whole = replace(whole, null_silhouette=max(clouds))
    # One cloud is enough to rule most splits of a word without senses out, before their costly resampling.
    to_beat = -np.inf
    if not count:
        to_beat = whole.null_silhouette if measure_null else next(clouds)
    for split in takewhile(lambda split: split.silhouette > to_beat, splits):
        stability = _stability(points, split.labels, seed)
        if count or stability.min() >= STABLE:
            if count or all(split.silhouette > null for null in clouds):
                return replace(whole, centres=split.centres, stability=stability, silhouette=split.silhouette)
            break
    return whole


def varied_examples(vectors: NDArray[Any], count: int, seed: int) -> Integers:
    """Pick up to `count` rows that differ: the most typical one of each k-means cluster, largest first."""
    directions = unit(vectors)
    centres, labels = _k_means(directions, min(count, _distinct(directions)), seed, starts=1)
    typical: Integers = cdist(directions, centres).argmin(axis=0)[_largest_first(labels, len(centres))]
    return typical


def ward_clusters(directions: Floats, fitted: Integers) -> Integers:
    """Cluster unit vectors by Ward's method on the rows `fitted`, cut where the silhouette is best.

    There is no test, so a word with one sense is split too. Clusters are numbered from 0, largest first.
    """
    sample = directions[fitted]
    if len(sample) < 3:
        return np.zeros(len(directions), np.int64)
    distances = np.sqrt(np.maximum(2 - 2 * (sample @ sample.T), 0))
    np.fill_diagonal(distances, 0)
    tree = ward(squareform(distances, checks=False))
    most = int(np.clip(len(sample) // POINTS_A_CLUSTER, 2, _MOST_WARD_CLUSTERS))
    cuts = (fcluster(tree, count, "maxclust") - 1 for count in range(2, most + 1))
    best = max(cuts, key=lambda labels: _silhouette(distances, labels))
    count = best.max() + 1
    labels = (directions @ unit(sums_by(best, sample, count)).T).argmax(axis=1)
    numbers: Integers = np.argsort(_largest_first(labels, count))[labels]
    return numbers


def sense_shares(senses: Integers, count: int, units: Integers) -> list[dict[str, Any]]:
    """Give each of `count` senses its number of uses, and their share with a 95% interval over the units."""
    counts = sums_by(units, senses[:, None] == np.arange(count), units.max() + 1)
    return [
        {"count": int(total), "share": total / len(senses), "low": low, "high": high}
        for total, low, high in zip(counts.sum(axis=0), *share_intervals(counts), strict=True)
    ]


def single_cloud(points: Floats, generator: np.random.Generator) -> Floats:
    """Draw a Gaussian sample whose covariance is exactly that of these principal-component scores."""
    noise = generator.standard_normal((len(points), min(points.shape[1], len(points) - 1)))
    directions = np.linalg.qr(noise - noise.mean(axis=0)).Q
    cloud: Floats = directions * np.linalg.norm(points, axis=0)[: noise.shape[1]]
    return cloud


def explained_share(values: NDArray[Any], labels: Integers) -> float:
    """Return the share of the values' variance that lies between clusters, less chance (adjusted R²)."""
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2 or len(values) == len(present) or values.min() == values.max():
        return nan
    means = np.bincount(labels, values) / np.bincount(labels)
    within = ((values - means[labels]) ** 2).sum() / (len(values) - len(present))
    return max(0.0, float(1 - within / values.var(ddof=1)))


def _one_cluster(vectors: Floats) -> Clusters:
    mean = vectors.mean(axis=0)
    _, spreads, directions = np.linalg.svd(vectors - mean, full_matrices=False)
    axes = directions[: max(1, np.count_nonzero(spreads[:COMPONENTS] > 1e-9))]
    return Clusters(len(vectors), mean, axes, np.zeros((1, len(axes))), np.array([nan]))


def _splits(points: Floats, counts: list[int], seed: int) -> list[_Split]:
    """Fit each number of clusters. The split with the best silhouette comes first."""
    distances = cdist(points, points)
    fits = (_k_means(points, count, seed) for count in counts)
    splits = [_Split(_silhouette(distances, labels), centres, labels) for centres, labels in fits]
    return sorted(splits, key=lambda split: -split.silhouette)


def _null_silhouettes(points: Floats, counts: list[int], seed: int) -> Iterator[float]:
    """Yield the best silhouette that the same search finds in each of some single clouds."""
    generator = np.random.default_rng(seed)
    for _ in range(NULL_DRAWS):
        yield _splits(single_cloud(points, generator), counts, seed)[0].silhouette


def _stability(points: Floats, labels: Integers, seed: int) -> Floats:
    """Fit again on bootstrap samples, assign every point, and take each cluster's best Jaccard overlap."""
    count = int(labels.max()) + 1
    generator = np.random.default_rng([seed, count])
    overlaps = []
    for draw in range(RESAMPLES):
        sample = points[generator.integers(len(points), size=len(points))]
        centres, _ = _k_means(sample, min(count, _distinct(sample)), draw)
        again = cdist(points, centres).argmin(axis=1)
        both = np.bincount(labels * count + again, minlength=count**2).reshape(count, count)
        overlaps.append((both / (both.sum(axis=1)[:, None] + both.sum(axis=0) - both)).max(axis=1))
    mean: Floats = np.mean(overlaps, axis=0)
    return mean


def _k_means(points: Floats, count: int, seed: int, starts: int = _STARTS) -> tuple[Floats, Integers]:
    """Return the centres, and each point's cluster."""
    from sklearn import config_context
    from sklearn.cluster import KMeans

    with task_threads(), config_context(skip_parameter_validation=True, assume_finite=True):
        fitted = KMeans(count, n_init=starts, random_state=seed).fit(points)
    return fitted.cluster_centers_, fitted.labels_.astype(np.int64)


def _silhouette(distances: Floats, labels: Integers) -> float:
    """Return the mean silhouette. A point that is alone in its cluster has 0."""
    members = labels[:, None] == np.unique(labels)
    if members.shape[1] < 2:
        return 0.0
    means = ratio(distances @ members, members.sum(axis=0) - members)
    near, far = means[members], np.where(members, np.inf, means).min(axis=1)
    return float(np.nan_to_num(ratio(far - near, np.maximum(near, far))).mean())


def _distinct(points: Floats) -> int:
    return len(np.unique(points.round(7), axis=0))


def _largest_first(labels: Integers, count: int) -> Integers:
    return np.argsort(-np.bincount(labels, minlength=count), kind="stable")

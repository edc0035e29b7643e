"""A quick clustering of a word's uses, which never sees their groups, and so leaves the test valid."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform

from ...query.numerics import Floats, Rows, ratio, sums_by, unit

_FITTED, _MOST, _USES_A_CLUSTER = 300, 6, 5


def cluster(directions: Floats, origins: Rows, generator: np.random.Generator) -> Rows:
    """Ward's method, cut where the silhouette is best. Clusters are numbered from 0, largest first."""
    some = directions[generator.permutation(np.unique(origins, return_index=True)[1])[:_FITTED]]
    if len(some) < 3:
        return np.zeros(len(directions), np.int64)
    distances = np.sqrt(np.maximum(2 - 2 * (some @ some.T), 0))
    np.fill_diagonal(distances, 0)
    tree = ward(squareform(distances, checks=False))
    counts = range(2, int(np.clip(len(some) // _USES_A_CLUSTER, 2, _MOST)) + 1)
    best = max(
        (fcluster(tree, count, "maxclust") - 1 for count in counts),
        key=lambda one: _silhouette(distances, one),
    )
    nearest = (directions @ unit(sums_by(best, some, best.max() + 1)).T).argmax(axis=1)
    numbers: Rows = np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))[nearest]
    return numbers


def _silhouette(distances: Floats, labels: Rows) -> float:
    own = labels[:, None] == np.arange(labels.max() + 1)
    means = ratio(distances @ own, own.sum(axis=0) - own)
    near, far = means[own], np.where(own, np.inf, means).min(axis=1)
    return float(np.nan_to_num(ratio(far - near, np.maximum(near, far))).mean()) if own.shape[1] > 1 else 0.0

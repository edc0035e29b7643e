"""Clusters of a word's uses, which are shown as its senses. docs/senses-methods.md describes the method.

`cluster_uses` clusters one word, and `clusters_of_words` a whole vocabulary, by the same rule.
`varied_examples` picks uses that differ from each other.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from math import ceil, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist, squareform

from ..compute.cluster import current_cluster, task_threads
from ..query.numerics import Floats, Integers, numbered, ratio, sums_by, unit
from ..query.occurrences import Occurrences
from ..query.options import Grain
from ..query.space import Space, Vectors
from ..query.vocabulary import Vocabulary, each_word
from .intervals import share_intervals

# Clusters are fitted on a sample of so many uses.
FITTED = 1000
# The search starts from at most one cluster for so many uses, so a word needs twice as many to be split.
POINTS_A_CLUSTER = 5
# A cluster with a lower stability is not to be trusted.
STABLE = 0.6
# Two clusters stay apart if the `_evidence` for that is at least this.
THRESHOLDS: dict[Grain, float] = {"coarse": 0.32, "usual": 0.225, "fine": 0.17}
# Senses lie closer together in the layers before the last, whose thresholds are lower by this factor.
_EARLIER_LAYER = 0.8
# The least distinctness of each.
_HOMONYM, _DISTINCT_SENSE = 0.27, 0.12
# Fewer uses than this are strays, however distinct they are.
_LEAST_USES = 3
# A cluster that is looser than this counts as this cohesive, so that noise is not magnified.
_LEAST_COHESION = 0.3
_MOST_SPELLINGS = 64
# The effect of opening a sentence falls to about a third over so many characters.
_OPENING = 10
# The effect of a spelling or an opening is shrunk as if so many more uses had shown none.
_PRIOR_USES = 2
_RESAMPLES, _RESAMPLED_SHARE = 8, 0.75


@dataclass(frozen=True)
class Clusters:
    """The clusters of one word, numbered from 0 with the largest first. Each array has a row for each.

    They were found in so many `fitted` uses, of which each has its `sizes`. `distinctness` says, from 0 to 1,
    how much a cluster differs from the one most like it, which is its `nearest`. `stability` is its mean
    Jaccard overlap with its best match when parts of the sample are clustered. A cluster that is alone has
    NaN for both, and -1 as its nearest. `ambiguity` ranks words by how clearly they have several senses.
    """

    fitted: int
    centres: Vectors
    sizes: Integers
    distinctness: Floats
    nearest: Integers
    stability: Floats
    ambiguity: float

    def __len__(self) -> int:
        return len(self.centres)

    def assign(self, directions: Floats) -> tuple[Integers, Floats]:
        """Return the cluster of each unit vector, and its cosine distance from that cluster's centre."""
        cosines = directions @ self.centres.T
        return cosines.argmax(axis=1), np.maximum(1 - cosines.max(axis=1), 0)


def distinctness_in_words(value: float) -> str:
    """Say what a cluster of this distinctness usually is. A cluster that is alone (NaN) gets no words."""
    if np.isnan(value):
        return ""
    if value >= _HOMONYM:
        return "like a homonym"
    return "distinct sense" if value >= _DISTINCT_SENSE else "shade of use"


def cluster_uses(
    sample: Occurrences, space: Space, count: int | None = None, seed: int = 0, grain: Grain = "usual"
) -> Clusters:
    """Cluster a word, given its `uses.sample(FITTED, seed)`.

    One copy of each use is fitted, since a sentence that a corpus repeats would be a perfect cluster.
    """
    distinct = sample.distinct()
    forms = form_features(distinct["spelling"], distinct["word_start"], distinct["segment"])
    return fit_clusters(unit(space[distinct]), count, seed, threshold_of(space, grain), forms=forms)


def clusters_of_words(
    vocabulary: Vocabulary,
    words: Iterable[str],
    space: Space,
    count: int | None = None,
    seed: int = 0,
    grain: Grain = "usual",
    *,
    with_stability: bool = True,
) -> Iterator[tuple[str, Clusters]]:
    """Yield each word, as the column `query` has it, with the clusters that `cluster_uses` gives it.

    The words come in a random order, and one without uses is left out. Batches of them are tasks of the
    current cluster, so memory does not grow with the corpus.
    """
    batches = vocabulary.samples(words, FITTED, seed)
    fit = partial(_cluster_batch, space, count, seed if with_stability else None, grain)
    with closing(current_cluster().stream("cluster words", fit, batches)) as results:
        for clustered in results:
            yield from clustered


def _cluster_batch(
    space: Space, count: int | None, seed: int | None, grain: Grain, batch: Occurrences
) -> list[tuple[str, Clusters]]:
    vectors, threshold = space[batch], threshold_of(space, grain)
    spellings, starts, segments = batch["spelling"], batch["word_start"], batch["segment"]
    clustered = []
    for word, rows in each_word(batch):
        distinct = rows.start + np.sort(np.unique(batch.origins[rows], return_index=True)[1])
        forms = form_features(spellings[distinct], starts[distinct], segments[distinct])
        clustered.append((word, fit_clusters(unit(vectors[distinct]), count, seed, threshold, forms=forms)))
    return clustered


def threshold_of(space: Space, grain: Grain) -> float:
    """Return the evidence that two clusters need to stay apart, in this space's layer."""
    is_last = space.layer == space.store.header.provenance["model"].get("depth", space.layer)
    return THRESHOLDS[grain] * (1 if is_last else _EARLIER_LAYER)


def fit_clusters(
    directions: Floats,
    count: int | None = None,
    seed: int | None = 0,
    threshold: float = THRESHOLDS["usual"],
    *,
    forms: Floats | None = None,
) -> Clusters:
    """Cluster unit vectors: into `count` clusters if they allow it, or else into as many as are distinct.

    What the uses' `form_features` add to their vectors is taken out first. The seed decides only stability,
    which takes most of the time. With None for a seed it is not measured, and is NaN.
    """
    formless = directions if forms is None else without_forms(directions, forms)
    cosines = formless @ formless.T
    labels = _merged(cosines, _ward_parts(cosines, count), count, threshold)
    while True:
        centres = unit(sums_by(labels, formless, labels.max() + 1)).astype(np.float32)
        centres, labels = _settle(directions, centres, 1 if count else _LEAST_USES)
        # Uses have moved, so two clusters may have come to be alike.
        merged = _merged(cosines, labels, count, threshold)
        if merged.max() == labels.max():
            break
        labels = merged
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return Clusters(len(labels), centres, sizes, np.array([nan]), np.array([-1]), np.array([nan]), 0.0)
    members = np.eye(len(sizes))[labels]
    apart = _distinctness(members.T @ cosines @ members, sizes)
    smaller = np.minimum.outer(sizes, sizes)
    # The clearest split counts, discounted so that a handful of uses cannot outrank a common second sense.
    clarity = apart * (1 - smaller**-0.5) * (2 * smaller / len(labels)) ** 0.2
    others = np.where(np.eye(len(sizes), dtype=bool), np.inf, apart)
    return Clusters(
        fitted=len(labels),
        centres=centres,
        sizes=sizes,
        distinctness=others.min(axis=1),
        nearest=others.argmin(axis=1),
        stability=np.full(len(sizes), nan) if seed is None else _stability(cosines, labels, seed),
        ambiguity=float(clarity[np.triu_indices(len(sizes), 1)].max()),
    )


def form_features(spellings: NDArray[Any], word_starts: Integers, segments: Integers) -> Floats:
    """Return a row for each use: how it is spelt, how near it is to its sentence's start, and its segment.

    These move a vector whatever the word means, so a plural or an opening word would pass for a sense. A
    word such as *hence* differs between the segments by more than the mean that the space takes out.
    """
    return np.column_stack([spelling_features(spellings), np.exp(word_starts / -_OPENING), segments])


def spelling_features(spellings: NDArray[Any]) -> Floats:
    """Return a column for each of the commonest spellings, which is 1 for the uses that have it."""
    spelt, counts = np.unique(spellings, return_counts=True)
    commonest = spelt[np.argsort(-counts, kind="stable")[:_MOST_SPELLINGS]]
    features: Floats = (spellings[:, None] == commonest).astype(np.float64)
    return features


def without_forms(directions: Floats, forms: Floats, groups: Integers | None = None) -> Floats:
    """Subtract what a ridge regression on the forms explains.

    With `groups`, which are numbered from 0, the effect is measured only within those.
    """
    centred = within = forms - forms.mean(axis=0)
    if groups is not None:
        sizes = np.bincount(groups)
        within = forms - (sums_by(groups, forms, len(sizes)) / sizes[:, None])[groups]
    shrunk = within.T @ within + _PRIOR_USES * np.eye(forms.shape[1])
    return unit(directions - centred @ np.linalg.solve(shrunk, within.T @ directions))


def _ward_parts(cosines: Floats, count: int | None) -> Integers:
    """Cut Ward's tree into more parts than a word is likely to have senses, and at least `count`."""
    uses = len(cosines)
    most = max(count or 1, min(uses // POINTS_A_CLUSTER, max(8, round(0.7 * uses**0.5))))
    if min(most, uses) == 1:
        return np.zeros(uses, np.int64)
    # Rounding puts equal vectors at a distance of exactly 0, and they are never divided.
    tree = ward(np.sqrt(np.maximum(2 - 2 * squareform(cosines, checks=False), 0).round(10)))
    return numbered(fcluster(tree, min(most, 1 + np.count_nonzero(tree[:, 2])), "maxclust"))


def _merged(cosines: Floats, parts: Integers, count: int | None, threshold: float = np.inf) -> Integers:
    """Merge the two most alike clusters until `count` are left, or else until all reach the threshold."""
    joined = np.eye(parts.max() + 1)  # a row for each part, and a column for each cluster
    part_totals, part_sizes = joined[parts].T @ cosines @ joined[parts], np.bincount(parts)
    while joined.shape[1] > (count or 1):
        evidence = _evidence(joined.T @ part_totals @ joined, part_sizes @ joined)
        if not count and evidence.min() >= threshold:
            break
        kept, merged = np.unravel_index(evidence.argmin(), evidence.shape)
        joined[:, kept] += joined[:, merged]
        joined = np.delete(joined, merged, axis=1)
    labels: Integers = joined.argmax(axis=1)[parts]
    return labels


def _mean_cosines(totals: Floats, sizes: NDArray[Any]) -> tuple[Floats, Floats]:
    """Turn the sums of cosines between clusters' uses into means: within each cluster, and across each two.

    The first is a cluster's cohesion. It leaves out each use's cosine with itself.
    """
    cohesion = np.where(sizes > 1, (totals.diagonal() - sizes) / np.maximum(sizes * (sizes - 1), 1), 1)
    return cohesion, totals / np.outer(sizes, sizes)


def _evidence(totals: Floats, sizes: Floats) -> Floats:
    """Return the case for keeping each two clusters apart, which is infinite for a cluster and itself.

    It is the squared distance between their means, scaled down if the smaller is tight, since a set phrase
    lies far out without being a sense. A small cluster is discounted, since some few uses lie out by chance,
    and the more so in a large sample. For strays it is negative, and lowest with the cluster most like them.
    """
    cohesion, across = _mean_cosines(totals, sizes)
    gap = np.add.outer(cohesion, cohesion) - 2 * across
    tightness = np.where(np.less.outer(sizes, sizes), cohesion[:, None], cohesion)
    tightness = np.maximum(tightness, tightness.T).clip(_LEAST_COHESION)  # of two of one size, the tighter
    smaller = np.minimum.outer(sizes, sizes)
    discount = (1 - 0.6 / np.sqrt(smaller)) * (2 * smaller / sizes.sum()) ** 0.07
    evidence = np.where(smaller < _LEAST_USES, -2 - across, gap / (2 * tightness) ** 1.5 * discount)
    np.fill_diagonal(evidence, np.inf)
    return evidence


def _distinctness(totals: Floats, sizes: Integers) -> Floats:
    """Return for each two clusters the silhouette of the looser one against the other, by cosine distance."""
    cohesion, across = _mean_cosines(totals, sizes)
    silhouettes = ratio(np.minimum.outer(cohesion, cohesion) - across, 1 - across)
    apart: Floats = np.nan_to_num(silhouettes).clip(0, 1)
    return apart


def _settle(directions: Floats, centres: Vectors, least: int) -> tuple[Vectors, Integers]:
    """Give each use its nearest centre. Drop centres with under `least` uses, and put the largest first."""
    while True:
        labels = (directions @ centres.T).argmax(axis=1)
        sizes = np.bincount(labels, minlength=len(centres))
        if len(centres) == 1 or sizes.min() >= least:
            order = _largest_first(labels, len(centres))
            return centres[order], np.argsort(order)[labels]
        centres = np.delete(centres, sizes.argmin(), axis=0)


def _stability(cosines: Floats, labels: Integers, seed: int) -> Floats:
    """Cluster random parts of the uses into as many clusters, and average each one's best Jaccard overlap."""
    count = int(labels.max()) + 1
    generator = np.random.default_rng(seed)
    overlaps = []
    for _ in range(_RESAMPLES):
        drawn = generator.permutation(len(labels))[: ceil(_RESAMPLED_SHARE * len(labels))]
        among = cosines[drawn][:, drawn]
        members = np.zeros((len(labels), count))
        members[drawn, _merged(among, _ward_parts(among, count), count)] = 1
        summed = cosines @ members
        lengths = np.sqrt(np.maximum(np.vecdot(members.T, summed.T), 1e-12))
        again = (summed / lengths).argmax(axis=1)
        both = np.bincount(labels * count + again, minlength=count**2).reshape(count, count)
        overlaps.append((both / (both.sum(axis=1)[:, None] + both.sum(axis=0) - both)).max(axis=1))
    mean: Floats = np.mean(overlaps, axis=0)
    return mean


def varied_examples(vectors: NDArray[Any], count: int, seed: int) -> Integers:
    """Pick up to `count` rows that differ: the most typical one of each k-means cluster, largest first."""
    directions = unit(vectors)
    centres, labels = _k_means(directions, min(count, _distinct(directions)), seed)
    typical: Integers = cdist(directions, centres).argmin(axis=0)[_largest_first(labels, len(centres))]
    return typical


def sense_shares(senses: Integers, count: int, units: Integers, weights: Floats) -> list[dict[str, Any]]:
    """Give each of `count` senses its number of uses, and their share with a 95% interval over the units.

    In the share, each use counts by its weight.
    """
    members = senses[:, None] == np.arange(count)
    counts = sums_by(units, members, units.max() + 1, weights / weights.mean())
    of_senses = counts.sum(axis=0)
    shares = of_senses / of_senses.sum()  # so a lone sense has exactly 1
    return [
        {"count": int(total), "share": share, "low": low, "high": high}
        for total, share, low, high in zip(members.sum(axis=0), shares, *share_intervals(counts), strict=True)
    ]


def explained_share(values: NDArray[Any], labels: Integers) -> float:
    """Return the share of the values' variance that lies between clusters, less chance (adjusted R²)."""
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2 or len(values) == len(present) or values.min() == values.max():
        return nan
    means = np.bincount(labels, values) / np.bincount(labels)
    within = ((values - means[labels]) ** 2).sum() / (len(values) - len(present))
    return max(0.0, float(1 - within / values.var(ddof=1)))


def _k_means(points: Floats, count: int, seed: int) -> tuple[Floats, Integers]:
    """Return the centres, and each point's cluster."""
    from sklearn import config_context
    from sklearn.cluster import KMeans

    with task_threads(), config_context(skip_parameter_validation=True, assume_finite=True):
        fitted = KMeans(count, n_init=1, random_state=seed).fit(points)
    return fitted.cluster_centers_, fitted.labels_.astype(np.int64)


def _distinct(points: Floats) -> int:
    return len(np.unique(points.round(7), axis=0))


def _largest_first(labels: Integers, count: int) -> Integers:
    return np.argsort(-np.bincount(labels, minlength=count), kind="stable")

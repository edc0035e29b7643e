"""Words' silhouettes in one layer, with their own groups and with shuffled ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...encoder.device import choose_device
from ...query.numerics import Floats, Rows, ratio, squared_norms
from ...query.old_selection import pooled
from ...query.scan import GroupSums, RunningSums
from ...store.arrays import cut
from ...store.layout import Store
from ..analyze.piece_cohesion import silhouette
from ..space import Space
from .members import Members
from .nearest import CentroidSearch

# A shuffle's centroids are of all the words, and this many are measured against them.
NULL_WORDS = 5000
_BLOCK_WORDS, _TASK_WORDS = 4096, 32768
# What is added up over words. "loo" is the leave-one-out silhouette.
MEASURES = ("words", "silhouette", "negative", "loo_words", "loo", "loo_negative")

Vectors = NDArray[np.float32]


class Scores(NamedTuple):
    cohesion: Floats
    separation: Floats
    nearest: Rows
    silhouette: Floats
    loo: Floats

    @property
    def measures(self) -> Floats:
        """(word, measure)"""
        own, loo = self.silhouette, self.loo
        return np.stack([np.ones(len(own)), own, own < 0, np.isfinite(loo), np.nan_to_num(loo), loo < 0], 1)


@dataclass(frozen=True)
class Scorer:
    store: Store
    layer: int
    pool: str
    space: Space
    device: str

    def observed(self, members: Members) -> Scores:
        cluster, name = current_cluster(), f"groups in layer {self.layer}"
        centroids = cluster.call(f"centroids of {name}", partial(self._centroids, members))
        blocks = [members[low:high] for low, high in cut((0, len(members)), _TASK_WORDS)]
        task, sizes = partial(self._distances, centroids), list(map(len, blocks))
        found = cluster.map(f"silhouettes of {name}", task, blocks, sizes=sizes, unit="words", on_device=True)
        return _scores(members, slice(None), *map(np.concatenate, zip(*found, strict=True)))

    def null(self, members: Members, draws: int, seed: int) -> Floats:
        """(draw, measure)"""
        name, task = f"shuffled groups in layer {self.layer}", partial(self._draw, members, seed)
        return np.array(list(current_cluster().map(name, task, range(draws), unit="draws", on_device=True)))

    def _draw(self, members: Members, seed: int, draw: int) -> Floats:
        generator = np.random.default_rng([seed, draw])
        shuffled = members.shuffled(generator)
        some = np.sort(generator.permutation(len(members))[:NULL_WORDS])
        distances = self._distances(self._centroids(shuffled), shuffled[some])
        sums: Floats = _scores(shuffled, some, *distances).measures.sum(axis=0)
        return sums

    def _blocks(self, members: Members) -> Iterator[tuple[Rows, Vectors]]:
        for low, high in cut((0, len(members)), _BLOCK_WORDS):
            some = members[low:high]
            vectors = self.space(pooled(self.store, self.layer, some.rows, some.counts, self.pool))
            yield some.groups, vectors.astype(np.float32, copy=False)

    def _centroids(self, members: Members) -> Vectors:
        sizes = np.bincount(members.groups)
        total = RunningSums.zero(np.arange(len(sizes)), self.store.header.dim)
        for groups, vectors in self._blocks(members):
            total += GroupSums.of(groups, vectors)
        return np.divide(total.sums, sizes[:, None], out=total.sums).astype(np.float32)

    def _distances(self, centroids: Vectors, members: Members) -> tuple[Floats, Floats, Rows]:
        search, found = CentroidSearch(centroids, choose_device(self.device)), []
        for groups, vectors in self._blocks(members):
            nearest, separation = search.nearest_other(vectors, groups)
            found.append((np.sqrt(squared_norms(vectors - centroids[groups])), separation, nearest))
        cohesion, separation, nearest = map(np.concatenate, zip(*found, strict=True))
        return cohesion, separation, nearest


def _scores(
    members: Members, which: slice | Rows, cohesion: Floats, separation: Floats, nearest: Rows
) -> Scores:
    """Without a word and its twins, the centroid moves straight away from them."""
    farther = ratio(np.bincount(members.groups)[members.groups], members.others())[which]
    own, loo = silhouette(cohesion, separation), silhouette(cohesion * farther, separation)
    return Scores(cohesion, separation, nearest, own, loo)

"""Uses divided into groups: how they are scored in a space, and how the groups are shuffled for the null."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...encoder.device import choose_device
from ...query.groups import Resampled
from ...query.numerics import Floats, Integers, numbered
from ...query.occurrences import Occurrences
from ...query.repeats import copies_at
from ...query.sampling import draw_order
from ...query.scan import GroupSums, RunningSums
from ...query.space import Space, Vectors
from ...store.arrays import cut
from .nearest import CentroidSearch
from .silhouettes import Distances, Scores, measure_distances

# A shuffle's centroids are of all the uses, and this many are measured against them.
NULL_USES = 5000
_BLOCK_USES, _TASK_USES = 4096, 32768
_INPUT_ENDS = """
    SELECT token_start + token_count - 1 AS last FROM inputs
    WHERE input_id IN (SELECT unnest($ids)) ORDER BY input_id
"""


@dataclass(frozen=True)
class Partition:
    """The number of each use's group, with what a null and a leave-one-out silhouette must know of the use.

    Uses with the same `duplicates` are one use in copies of one input. Those with the same `units` are
    shuffled together, and `shuffled_by` says what those are: `documents`, `sentences` or `words`.
    """

    groups: Integers
    duplicates: Integers
    units: Integers
    shuffled_by: str

    @classmethod
    def of(cls, uses: Occurrences, groups: Integers) -> "Partition":
        shuffled_by, units = _shuffling_units(uses, groups)
        return cls(groups, _duplicates(uses), units, shuffled_by)

    def shuffled(self, generator: np.random.Generator) -> "Partition":
        """Deal the units to the groups anew. Every group keeps its number of them."""
        _, firsts = np.unique(self.units, return_index=True)
        return replace(self, groups=generator.permutation(self.groups[firsts])[self.units])

    def scores(self, distances: Distances, which: slice | Integers = slice(None)) -> Scores:
        """Turn the distances of these uses into silhouettes."""
        alike = numbered(self.duplicates, self.groups)
        group_sizes = np.bincount(self.groups)[self.groups[which]]
        return Scores.of(distances, group_sizes, np.bincount(alike)[alike[which]])


def observed_distances(uses: Occurrences, partition: Partition, space: Space) -> Distances:
    """Measure every use against the centroids of the true groups."""
    cluster = current_cluster()
    name = f"groups in layer {space.layer}"
    spans = _spans(uses)
    centroids = cluster.call(f"centroids of {name}", partial(_centroids, space, (spans, partition.groups)))
    blocks = [(spans[low:high], partition.groups[low:high]) for low, high in cut((0, len(uses)), _TASK_USES)]
    task = partial(_distances, space, cluster.device, centroids)
    sizes = [len(groups) for _, groups in blocks]
    return Distances.joined(
        cluster.map(f"silhouettes of {name}", task, blocks, sizes=sizes, unit="words", on_device=True)
    )


def null_sums(uses: Occurrences, partition: Partition, space: Space, draws: int, seed: int) -> Floats:
    """Shuffle the groups so many times, and return the sums of the MEASURES as (measure, draw)."""
    cluster = current_cluster()
    # The draws take turns through the uses in a random order, so that their range has the sampling noise too.
    order = np.arange(len(uses))
    if len(uses) > NULL_USES:
        order = np.argsort(uses.select(draw_order("token_id", seed))[0].to_numpy(), kind="stable")
    size = min(len(uses), NULL_USES)
    samples = [
        (number, np.sort(order.take(number * size + np.arange(size), mode="wrap"))) for number in range(draws)
    ]
    task = partial(_null_draw, space, cluster.device, _spans(uses), partition, seed)
    name = f"shuffled groups in layer {space.layer}"
    return np.array(list(cluster.map(name, task, samples, unit="draws", on_device=True))).T


# What a task needs of some uses: their `_spans`, and their groups.
_Grouped = tuple[Integers, Integers]


def _spans(uses: Occurrences) -> Integers:
    """Return each use's first row and number of rows, which is less to send to a task than the uses are."""
    return np.column_stack([uses["token_id"], uses["token_count"]])


def _null_draw(
    space: Space, device: str, spans: Integers, partition: Partition, seed: int, sample: tuple[int, Integers]
) -> Floats:
    number, measured = sample
    shuffled = partition.shuffled(np.random.default_rng([seed, number]))
    centroids = _centroids(space, (spans, shuffled.groups))
    distances = _distances(space, device, centroids, (spans[measured], shuffled.groups[measured]))
    sums: Floats = shuffled.scores(distances, measured).measures().sum(axis=0)
    return sums


def _centroids(space: Space, grouped: _Grouped) -> Vectors:
    sizes = np.bincount(grouped[1])
    total = RunningSums.zero(np.arange(len(sizes)), space.store.header.dim)
    for vectors, groups in _blocks(space, grouped):
        total += GroupSums.of(groups, vectors)
    return np.divide(total.sums, sizes[:, None], out=total.sums).astype(np.float32)


def _distances(space: Space, device: str, centroids: Vectors, grouped: _Grouped) -> Distances:
    search = CentroidSearch(centroids, choose_device(device))
    return Distances.joined(
        measure_distances(search, vectors, groups)[0] for vectors, groups in _blocks(space, grouped)
    )


def _blocks(space: Space, grouped: _Grouped) -> Iterator[tuple[Vectors, Integers]]:
    spans, groups = grouped
    for low, high in cut((0, len(groups)), _BLOCK_USES):
        yield space.at(spans[low:high, 0], spans[low:high, 1]), groups[low:high]


def _shuffling_units(uses: Occurrences, groups: Integers) -> tuple[str, Integers]:
    """Choose the largest stretch of text that never spans two groups, and of which some group has several.

    A document's words resemble each other whatever its genre, so a null for genres must move documents whole.
    """
    group_count = _distinct(groups)
    columns: dict[Resampled, str] = {"documents": "document_id", "sentences": "sentence_id"}
    for kind, column in columns.items():
        stretches = uses[column].astype(np.int64)
        stretch_count = _distinct(stretches)
        if _distinct(numbered(stretches, groups)) == stretch_count and group_count < stretch_count < len(
            uses
        ):
            # A repeat goes with its first copy, unless that is in another group.
            units = numbered(uses.units(kind), groups)
            if _distinct(units) > group_count:
                return kind, units
    return "words", numbered(uses.origins, groups)


def _distinct(values: NDArray[np.integer]) -> int:
    return len(np.unique(values))


def _duplicates(uses: Occurrences) -> Integers:
    """Number the uses so that the same place in copies of one input gets one number.

    Two inputs are copies if their first rows repeat the same row, and their last rows too.
    """
    run = uses.run
    numbers = np.arange(len(uses))
    repeated = np.flatnonzero(copies_at(run, uses["token_id"]).input_copies > 1)
    if len(repeated):
        copies = uses[repeated]
        input_ids, input_of = np.unique(copies["input_id"], return_inverse=True)
        first_rows = copies["token_id"] - copies["position"]
        last_rows = run.database.columns(_INPUT_ENDS, {"ids": input_ids.tolist()})["last"][input_of]
        origins = [rows - copies_at(run, rows).tokens_back for rows in (first_rows, last_rows)]
        numbers[repeated] = len(uses) + numbered(*origins, copies["position"], copies["token_count"])
    return numbers

"""The first pass: centroids and segment moments, a group of types to a task.

A frequent type gets running sums while the store is scanned. A rare type's vectors take less room than its
sums would, so they are fetched through the index and summed at once. Either way a task's memory is bounded.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...compute.threads import one_blas_thread
from ...store.arrays import Span, cut
from ...store.layout import Store
from ...store.word_types import read_types
from .stored import Centroids
from .subsets import ALL, Members, members
from .type_sums import SegmentMoments, TypeSums, centroids_of, join_moments, segment_moments

TASK_BYTES = 256 << 20
SCAN_SHARDS = 256
_BLOCK_SHARDS = 4
_BATCH_TYPES = 64

TypeIds = NDArray[np.int64]


@dataclass(frozen=True)
class Pass:
    store: Store
    layer: int
    keep_special: bool = False
    null_draws: int = 0
    seed: int = 0

    def zero(self, type_ids: TypeIds) -> TypeSums:
        return TypeSums.zero(type_ids, 3 + self.null_draws, self.store.header.dim)

    def members(self, rows: NDArray[np.integer]) -> Members:
        return members(self.store, rows, self.null_draws, self.seed)


def first_pass(job: Pass) -> Iterator[tuple[Centroids, SegmentMoments]]:
    """Of each group of types."""
    header, types, cluster = job.store.header, read_types(job.store), current_cluster()
    cluster.expect_reading(header.tokens * header.dim)
    kept = job.keep_special | ~types.special
    type_ids, counts = types.ids[kept], types.counts[kept]
    raw_bytes = counts * header.dim * np.dtype(header.dtype).itemsize
    sum_bytes = (3 + job.null_draws) * header.dim * 8
    rare = raw_bytes < sum_bytes
    spans = cut((0, header.tokens), SCAN_SHARDS * header.shard_rows)
    frequent = _deal(type_ids[~rare], sum_bytes * int((~rare).sum()))
    items: list[tuple[TypeIds, Span | None]] = [(group, span) for group in frequent for span in spans]
    items += [(group, None) for group in _deal(type_ids[rare], int(raw_bytes[rare].sum()))]
    # Sums are added up here as they come: a graph of merges would let workers hold those of every span.
    total = None
    for at, found in enumerate(cluster.map(f"centroids of layer {job.layer}", partial(_task, job), items)):
        if not isinstance(found, dict):
            yield found
            continue
        total = TypeSums(**found) if total is None else total.take_in(TypeSums(**found))
        found.clear()  # before the next arrives
        if (at + 1) % len(spans) == 0:
            yield _finish(total.in_parts(_BATCH_TYPES))
            total = None


def _deal(type_ids: TypeIds, size: int) -> list[TypeIds]:
    groups = min(-(-size // TASK_BYTES), len(type_ids))
    return [type_ids[group::groups] for group in range(groups)]


@one_blas_thread()
def _task(job: Pass, item: tuple[TypeIds, Span | None]) -> dict[str, Any] | tuple[Centroids, SegmentMoments]:
    """Sums, if other spans have more to add: as bare arrays, which Dask sends without copying them.

    Rare types have no span.
    """
    type_ids, span = item
    if span is None:
        return _finish(_fetch(job, type_ids))
    sums = _scan(job, type_ids, span)
    is_whole = span == (0, job.store.header.tokens)
    return _finish(sums.in_parts(_BATCH_TYPES)) if is_whole else dict(vars(sums))


def _scan(job: Pass, type_ids: TypeIds, span: Span) -> TypeSums:
    store, sums = job.store, job.zero(type_ids)
    for start, stop in cut(span, _BLOCK_SHARDS * store.header.shard_rows):
        types = store.column("type_id").read(start, stop)
        ours = np.flatnonzero(np.isin(types, type_ids))
        ours = ours[np.argsort(types[ours], kind="stable")]
        sums.add(
            types[ours],
            job.members(start + ours),
            store.vectors(job.layer).gather(start + ours),
        )
    return sums


def _fetch(job: Pass, type_ids: TypeIds) -> Iterator[TypeSums]:
    """Yields the sums of rare types, a few types at a time."""
    store = job.store
    starts, stops = store.offsets.gather(type_ids), store.offsets.gather(type_ids + 1)
    bounds = np.concatenate([[0], np.cumsum(stops - starts)])
    rows = store.index("row").gather(np.repeat(starts - bounds[:-1], stops - starts) + np.arange(bounds[-1]))
    types, member = np.repeat(type_ids, stops - starts), job.members(rows)
    vectors = store.vectors(job.layer).gather(rows)
    for first, last in cut((0, len(type_ids)), _BATCH_TYPES):
        sums, ours = job.zero(type_ids[first:last]), slice(bounds[first], bounds[last])
        sums.add(types[ours], member.part(ours), vectors[ours])
        yield sums


@one_blas_thread()
def _finish(groups: Iterable[TypeSums]) -> tuple[Centroids, SegmentMoments]:
    centroids, moments = [], []
    for sums in groups:
        centroids.append(Centroids(sums.type_ids, sums.counts[:, ALL].astype(np.int64), centroids_of(sums)))
        moments.append(segment_moments(sums))
    return Centroids.joined(centroids), join_moments(moments)

"""The first pass: centroids and segment moments, a group of types to a task.

A frequent type gets running sums while the store is scanned. A rare type's vectors take less room than its
sums would, so they are fetched through the index and summed at once. Either way a task's memory is bounded.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from ..store.manifests import Part
from ..store.results import Draft
from ..store.schema.analysis import CENTROIDS
from .labels import ALL, subsets
from .mapper import Mapper, Span, cut
from .options import AnalysisOptions
from .type_sums import SegmentMoments, TypeSums, centroids_of, join_moments, merge_sums, segment_moments
from .word_types import read_types

TASK_BYTES = 256 << 20
SCAN_SHARDS = 256
_BLOCK_SHARDS = 4
_BATCH_TYPES = 64

TypeIds = NDArray[np.int64]


@dataclass(frozen=True)
class _Pass:
    draft: Draft
    layer: int
    options: AnalysisOptions

    def zero(self, type_ids: TypeIds) -> TypeSums:
        return TypeSums.zero(type_ids, 3 + self.options.null_draws, self.draft.run.header.dim)


def first_pass(
    draft: Draft, layer: int, options: AnalysisOptions, mapper: Mapper
) -> tuple[list[Part], SegmentMoments]:
    """Writes the table `centroids`."""
    header, job = draft.run.header, _Pass(draft, layer, options)
    types = read_types(draft.run)
    kept = options.keep_special | ~types.special
    type_ids, counts = types.ids[kept], types.counts[kept]
    raw_bytes = counts * header.dim * np.dtype(header.dtype).itemsize
    sum_bytes = (3 + options.null_draws) * header.dim * 8
    rare = raw_bytes < sum_bytes
    spans = cut((0, header.tokens), SCAN_SHARDS * header.shard_rows)
    scans = [
        reduce(delayed(merge_sums), [delayed(partial(_scan, job, group, span))() for span in spans])
        for group in _deal(type_ids[~rare], sum_bytes * int((~rare).sum()))
    ]
    items = [*scans, *_deal(type_ids[rare], int(raw_bytes[rare].sum()))]
    results = list(mapper(f"centroids of layer {layer}", partial(_finish, job), items, unit="type groups"))
    return [part for part, _ in results], join_moments([moments for _, moments in results])


def _deal(type_ids: TypeIds, size: int) -> list[TypeIds]:
    groups = min(-(-size // TASK_BYTES), len(type_ids))
    return [type_ids[group::groups] for group in range(groups)]


def _scan(job: _Pass, type_ids: TypeIds, span: Span) -> TypeSums:
    store, sums = job.draft.run, job.zero(type_ids)
    for start, stop in cut(span, _BLOCK_SHARDS * store.header.shard_rows):
        types = store.column("type_id").read(start, stop)
        ours = np.flatnonzero(np.isin(types, type_ids))
        ours = ours[np.argsort(types[ours], kind="stable")]
        sums.add(
            types[ours],
            subsets(store, start + ours, job.options),
            store.vectors(job.layer).gather(start + ours),
        )
    return sums


def _fetch(job: _Pass, type_ids: TypeIds) -> Iterator[TypeSums]:
    """Yields the sums of rare types, a few types at a time."""
    store = job.draft.run
    starts, stops = store.offsets.gather(type_ids), store.offsets.gather(type_ids + 1)
    bounds = np.concatenate([[0], np.cumsum(stops - starts)])
    rows = store.index("row").gather(np.repeat(starts - bounds[:-1], stops - starts) + np.arange(bounds[-1]))
    types, member = np.repeat(type_ids, stops - starts), subsets(store, rows, job.options)
    vectors = store.vectors(job.layer).gather(rows)
    for first, last in cut((0, len(type_ids)), _BATCH_TYPES):
        sums, ours = job.zero(type_ids[first:last]), slice(bounds[first], bounds[last])
        sums.add(types[ours], member[ours], vectors[ours])
        yield sums


def _finish(job: _Pass, group: TypeSums | TypeIds) -> tuple[Part, SegmentMoments]:
    batches = [group] if isinstance(group, TypeSums) else _fetch(job, group)
    found = [
        (sums.type_ids, sums.counts[:, ALL], centroids_of(sums), segment_moments(sums)) for sums in batches
    ]
    type_ids, counts, centroids = (np.concatenate([batch[at] for batch in found]) for at in range(3))
    names = read_types(job.draft.run).names_of(type_ids)
    columns = {
        "layer": job.layer,
        "type_id": type_ids,
        "type": names,
        "count": counts.astype(np.int64),
        "centroid": centroids,
    }
    return job.draft.write(CENTROIDS, columns, f"{job.layer}-{type_ids[0]}"), join_moments(
        [batch[3] for batch in found]
    )

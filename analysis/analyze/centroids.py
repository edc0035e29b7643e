"""The first pass over a layer: each type's centroid, and the moments of its two segments.

Both follow from float64 sums over subsets of a type's tokens: all of them, each segment, and the second
segment under each draw of the null. A task has a group of types. A frequent type gets running sums while the
store is scanned. A rare type's vectors take less room than its sums would, so they are fetched through the
index and summed at once. Either way a task's memory is bounded. A GPU has room for the running sums of every
type, so there the layer is read once.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...compute.cluster import current_cluster
from ...compute.overlap import overlapped
from ...compute.progress import task_reached
from ...query.numerics import Floats, Integers, ratio
from ...query.repeats import copies_at
from ...store.arrays import Span, cut
from ...store.layout import Store
from ...store.location import Location
from ...store.manifests import Part
from ...store.results import read_parts
from ...store.word_types import read_types
from .tiles import inner_products, summing_device, summing_on, tiling

if TYPE_CHECKING:
    import torch

# The first three subsets of a type's tokens. The draws of the null follow them.
ALL, FIRST, SECOND = 0, 1, 2
TASK_BYTES = 256 << 20
# The share of a GPU's memory that running sums may take.
GPU_SHARE = 0.25
SCAN_SHARDS = 256
_BLOCK_SHARDS = 4
_LONGEST_CPU_RUN = 128
_BATCH_TYPES, _GPU_BATCH_TYPES = 64, 4096
_SUMS = "the sums by type. Lower --null-draws"

TypeIds = NDArray[np.int64]


@dataclass(frozen=True)
class Centroids:
    """The mean vectors of some types, with their numbers of tokens. `ids` ascend."""

    ids: NDArray[np.int64]
    counts: NDArray[np.int64]
    vectors: NDArray[np.float32]

    @classmethod
    def joined(cls, groups: Iterable["Centroids"]) -> "Centroids":
        fields = [(group.ids, group.counts, group.vectors) for group in groups]
        ids, counts, vectors = map(np.concatenate, zip(*fields, strict=True))
        order = np.argsort(ids)
        return cls(ids[order], counts[order], vectors[order])


def read_centroids(run: Location, parts: Iterable[Part], layer: int) -> Centroids:
    """Read a layer's centroids from the `parts` of the result that has their table."""
    of_layer = [part for part in parts if part.path.rpartition("/")[2].startswith(f"centroids-{layer}-")]
    table = read_parts(run, of_layer).sort_by("type_id")
    vectors = table["centroid"].combine_chunks().flatten().to_numpy().reshape(len(table), -1).copy()
    return Centroids(table["type_id"].to_numpy(), table["count"].to_numpy(), vectors)


def swapped(input_ids: NDArray[np.integer], seed: int, draw: int) -> NDArray[np.bool_]:
    """Say whether the null swaps an input's two segment labels: the top bit of a SplitMix64 hash."""
    key = _mix(np.array([seed << 32 | draw], np.uint64))
    return (_mix(input_ids.astype(np.uint64) ^ key) >> np.uint64(63)).astype(bool)


class Membership(NamedTuple):
    """Which subsets some tokens are in, as (token, subset).

    `copies` is (token, 2): the occurrences of its sentence in its own segment, and in the other.
    """

    subsets: NDArray[np.bool_]
    copies: NDArray[np.int64]

    def part(self, rows: slice | Integers) -> "Membership":
        return Membership(self.subsets[rows], self.copies[rows])


def membership(store: Store, rows: NDArray[np.integer], null_draws: int, seed: int) -> Membership:
    """Place tokens in ALL, FIRST and SECOND, and in the second segment under each draw of the null.

    A sentence's copies are swapped together. Swapped apart they would cancel, and noise would pass for real.
    """
    paired = store.column("paired").gather(rows)
    second = store.column("segment").gather(rows) == 1
    found = copies_at(store, rows)
    inputs, input_of = np.unique(found.first_input_id, return_inverse=True)
    nulls = [paired & (second ^ swapped(inputs, seed, draw)[input_of]) for draw in range(null_draws)]
    return Membership(
        np.stack([np.ones(len(rows), bool), paired & ~second, paired & second, *nulls], axis=1),
        np.stack([found.same_segment, found.other_segment], axis=1),
    )


def segment_weights(count: int) -> NDArray[np.float64]:
    """Write each segment as a combination of `count` subsets: (segment, labelling, subset).

    Labelling 0 is the true one.
    """
    unit = np.eye(count)
    return np.stack([unit[FIRST] + unit[SECOND] - unit[SECOND:], unit[SECOND:]])


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


@dataclass(frozen=True)
class TypeSums:
    """Counts, squared lengths and vectors, added up for each (type, subset). `type_ids` ascend.

    `sums` has a third axis for the dimension, and `copies` one as in `Membership`. Only `sums` is large, so
    only it is kept on the device.
    """

    type_ids: NDArray[np.int64]
    counts: Floats
    squares: Floats
    sums: "torch.Tensor"
    copies: Floats

    @classmethod
    def zero(cls, type_ids: NDArray[np.int64], subsets: int, dim: int, device: "torch.device") -> "TypeSums":
        import torch

        shape = (len(type_ids), subsets)
        if device.type == "cpu":  # the heap seldom reuses PyTorch's aligned blocks, and would grow
            sums = torch.from_numpy(np.zeros((*shape, dim)))
        else:
            sums = torch.zeros((*shape, dim), dtype=torch.float64, device=device)
        return cls(type_ids, np.zeros(shape), np.zeros(shape), sums, np.zeros((*shape, 2)))

    @classmethod
    def of_arrays(
        cls, type_ids: TypeIds, counts: Floats, squares: Floats, sums: Floats, copies: Floats
    ) -> "TypeSums":
        import torch

        return cls(type_ids, counts, squares, torch.from_numpy(np.require(sums, requirements="W")), copies)

    def add(
        self, types: NDArray[np.integer], members: Membership, vectors: NDArray[Any], rows: Integers
    ) -> None:
        """Add tokens, which must be sorted by type. Their vectors are these `rows` of `vectors`."""
        if not len(types):
            return
        firsts = np.flatnonzero(np.diff(types, prepend=-1))
        slots = np.searchsorted(self.type_ids, types[firsts])
        squares = self._add_vectors(types, firsts, members.subsets, vectors, rows)
        # A row of this matrix has one type's tokens, with a weight for each.
        bounds = np.append(firsts, len(types))
        member = members.subsets.astype(np.float64)
        totals = self.counts, self.squares, self.copies[..., 0], self.copies[..., 1]
        for total, weights in zip(totals, (np.ones(len(types)), squares, *members.copies.T), strict=True):
            total[slots] += sparse.csr_array((weights, np.arange(len(types)), bounds)) @ member

    def _add_vectors(
        self,
        types: NDArray[np.integer],
        firsts: Integers,
        member: NDArray[np.bool_],
        vectors: NDArray[Any],
        rows: Integers,
    ) -> Floats:
        """Add to `sums`, a tile at a time, and return the tokens' squared lengths."""
        import torch

        device = self.sums.device
        _, subsets, dim = self.sums.shape
        # A GPU would add the runs of one type in any order, so there a type has only one.
        if device.type == "cpu":
            within = np.arange(len(types)) - np.repeat(firsts, np.diff(firsts, append=len(types)))
            firsts = np.flatnonzero(within % _LONGEST_CPU_RUN == 0)
        tiled = tiling(firsts, np.diff(firsts, append=len(types)), device, subsets)
        stored, places, slots, weights = (
            torch.from_numpy(values).to(device)
            for values in (
                vectors,
                rows[tiled.tokens],
                np.searchsorted(self.type_ids, types[firsts[tiled.runs]]),
                member[tiled.tokens] & tiled.is_real[:, None],
            )
        )
        # A few hundred values of 11 bits add up in float32 with next to no rounding, and twice as fast.
        narrow = device.type == "cpu" and stored.dtype == torch.float16
        weights = weights.float() if narrow else weights.double()
        norms = self.sums.new_empty(len(places))
        for tile in tiled.tiles:
            # By way of float32, for which a processor has an instruction.
            single = stored.index_select(0, places[tile.tokens]).float()
            double = single.double()
            torch.linalg.vector_norm(double, dim=1, out=norms[tile.tokens])
            runs = (single if narrow else double).view(-1, tile.length, dim)
            added = weights[tile.tokens].view(-1, tile.length, subsets).mT @ runs
            self.sums.index_add_(0, slots[tile.runs], added.double())
        squares = np.empty(len(types))
        squares[tiled.tokens[tiled.is_real]] = norms.cpu().numpy()[tiled.is_real] ** 2
        return squares

    def in_parts(self) -> Iterator["TypeSums"]:
        """Yield the sums of a few types at a time."""
        types = _BATCH_TYPES if self.sums.device.type == "cpu" else _GPU_BATCH_TYPES
        for first in range(0, len(self.type_ids), types):
            yield TypeSums(*(values[first : first + types] for values in vars(self).values()))

    def take_in(self, other: "TypeSums") -> "TypeSums":
        """Add other sums of the same types, in place."""
        for name in ("counts", "squares", "sums", "copies"):
            getattr(self, name)[...] += getattr(other, name)
        return self


@dataclass(frozen=True)
class SegmentMoments:
    """How each type's two segments lie. Labelling 0 is the true one, and the others are the null's.

    `counts` and `deviations` (summed squared distances to their centroid) are (type, segment, labelling).
    `gaps`, the squared distances between two centroids, are (type, labelling); NaN if a segment is empty.
    `noise` is what sampling alone adds to a gap; NaN unless each segment has two distinct tokens.
    `shifts` is (labelling, dimension): second centroid less first, times `weights`, added up over the types.
    """

    type_ids: NDArray[np.int64]
    counts: Floats
    deviations: Floats
    gaps: Floats
    noise: Floats
    shifts: Floats

    @property
    def weights(self) -> Floats:
        """Each type's weight in the least-squares fit of one shift for all types."""
        return _weights(self.counts)


def join_moments(parts: Sequence[SegmentMoments]) -> SegmentMoments:
    """Join the moments of several groups of types, in the order of the types."""
    order = np.argsort(np.concatenate([part.type_ids for part in parts]))
    names = ("type_ids", "counts", "deviations", "gaps", "noise")
    type_ids, counts, deviations, gaps, noise = (
        np.concatenate([getattr(part, name) for part in parts])[order] for name in names
    )
    shifts = reduce(np.add, (part.shifts for part in parts))
    return SegmentMoments(type_ids, counts, deviations, gaps, noise, shifts)


def centroids_of(sums: TypeSums) -> NDArray[np.float32]:
    means = sums.sums[:, ALL].cpu().numpy() / np.maximum(sums.counts[:, ALL, None], 1)
    return np.asarray(means, np.float32)


def segment_moments(sums: TypeSums) -> SegmentMoments:
    """Derive the moments of every labelling from the subsets' sums, without reading a vector again."""
    import torch

    types, subsets, dim = sums.sums.shape
    segments = segment_weights(subsets)
    counts, squares = (np.einsum("slk,tk->tsl", segments, values) for values in (sums.counts, sums.squares))
    # Every centroid is a combination of the subsets' sums, so their inner products give all lengths.
    products = inner_products(sums.sums).cpu().numpy()
    means = ratio(segments[None], counts[..., None])
    lengths = ((means @ products[:, None]) * means).sum(-1)
    deviations = np.where(counts > 1, np.maximum(squares - counts * lengths, 0), 0)
    steps = means[:, 1] - means[:, 0]
    gaps = np.maximum(((steps @ products) * steps).sum(-1), 0)
    weighted = np.nan_to_num(steps) * _weights(counts)[..., None]
    weighted = weighted.transpose(1, 0, 2).reshape(subsets - 2, types * subsets)
    shifts = (torch.from_numpy(weighted).to(sums.sums.device) @ sums.sums.reshape(-1, dim)).cpu().numpy()
    noise = _noise(counts, deviations, *np.einsum("slk,tkc->ctsl", segments, sums.copies))
    return SegmentMoments(sums.type_ids, counts, deviations, gaps, noise, shifts)


def _noise(counts: Floats, deviations: Floats, same: Floats, other: Floats) -> Floats:
    """Return what sampling alone adds to each gap. Without copies it is variance / n of each segment.

    A token with a copies among the A in one segment, and b among B, weighs a / A - b / B in the step between
    the centroids. The squares of those weights add up from `same`, the sum of a², and `other`, that of a b.
    """
    variances = ratio(deviations, counts - ratio(same, counts))
    weights = ratio(same, counts**2) - ratio(other, counts.prod(axis=1, keepdims=True))
    noise: Floats = (variances * weights).sum(axis=1)
    return noise


def _weights(counts: Floats) -> Floats:
    weights: Floats = counts.prod(axis=1) / np.maximum(counts.sum(axis=1), 1)
    return weights


@dataclass(frozen=True)
class Pass:
    """What a first pass is to read. Without `null_draws`, it has only the true segments.

    With `skip_first`, the tokens at an input's first position are in no subset.
    """

    store: Store
    layer: int
    keep_special: bool = False
    null_draws: int = 0
    seed: int = 0
    skip_first: bool = False
    device: str = "cpu"

    def zero(self, type_ids: TypeIds, device: "torch.device") -> TypeSums:
        return TypeSums.zero(type_ids, 3 + self.null_draws, self.store.header.dim, device)

    def membership(self, rows: NDArray[np.integer]) -> Membership:
        members = membership(self.store, rows, self.null_draws, self.seed)
        if self.skip_first:
            members.subsets[self.store.column("position").gather(rows) == 0] = False
        return members


def first_pass(job: Pass) -> Iterator[tuple[Centroids, SegmentMoments]]:
    """Yield the centroids and the moments of each group of types."""
    header = job.store.header
    types = read_types(job.store)
    cluster = current_cluster()
    cluster.expect_reading(header.tokens * header.dim)
    kept = job.keep_special | ~types.special
    type_ids, counts = types.ids[kept], types.counts[kept]
    raw_bytes = counts * header.dim * np.dtype(header.dtype).itemsize
    sum_bytes = (3 + job.null_draws) * header.dim * 8
    name = f"centroids of layer {job.layer}"
    if job.device != "cpu" and (room := cluster.call(name, partial(_gpu_room, job.device), on_device=True)):
        groups = _deal(type_ids, sum_bytes * len(type_ids), room)
        yield from cluster.map(name, partial(_gpu_task, job), groups, on_device=True, gradual=True)
        return
    rare = raw_bytes < sum_bytes
    spans = cut((0, header.tokens), SCAN_SHARDS * header.shard_rows)
    frequent = _deal(type_ids[~rare], sum_bytes * int((~rare).sum()), TASK_BYTES)
    items: list[tuple[TypeIds, Span | None]] = [(group, span) for group in frequent for span in spans]
    items += [(group, None) for group in _deal(type_ids[rare], int(raw_bytes[rare].sum()), TASK_BYTES)]
    # Sums are added up here as they come: a graph of merges would let workers hold those of every span.
    total = None
    for at, found in enumerate(cluster.map(name, partial(_cpu_task, job), items)):
        if not isinstance(found, dict):
            yield found
            continue
        total = TypeSums.of_arrays(**found) if total is None else total.take_in(TypeSums.of_arrays(**found))
        found.clear()  # before the next arrives
        if (at + 1) % len(spans) == 0:
            with summing_on("cpu", _SUMS):
                finished = _finish(total.in_parts())
            total = None
            yield finished


def _gpu_room(name: str) -> int:
    """Return the bytes that a task's sums may take on this worker's GPU, or 0 if it uses none."""
    import torch

    device = summing_device(name)
    if device.type == "cpu":
        return 0
    return int(GPU_SHARE * torch.cuda.get_device_properties(device).total_memory)


def _deal(type_ids: TypeIds, size: int, room: int) -> list[TypeIds]:
    """Deal types that take `size` bytes in all into groups that each fit into `room`."""
    groups = min(-(-size // room), len(type_ids))
    return [type_ids[group::groups] for group in range(groups)]


def _gpu_task(job: Pass, type_ids: TypeIds) -> tuple[Centroids, SegmentMoments]:
    """Sum a group of types over the whole store and finish them, so that their sums never leave the GPU."""
    with summing_on(job.device, _SUMS) as device:
        return _finish(_scan(job, type_ids, (0, job.store.header.tokens), device).in_parts())


def _cpu_task(
    job: Pass, item: tuple[TypeIds, Span | None]
) -> dict[str, Any] | tuple[Centroids, SegmentMoments]:
    """Sum a group of types over a span of rows, and finish them unless other spans have more to add.

    Unfinished sums go back as bare arrays, which Dask sends without a copy. Rare types have no span.
    """
    type_ids, span = item
    with summing_on("cpu", _SUMS) as device:
        if span is None:
            return _finish(_fetch(job, type_ids, device))
        sums = _scan(job, type_ids, span, device)
        if span == (0, job.store.header.tokens):
            return _finish(sums.in_parts())
    return vars(sums) | {"sums": sums.sums.numpy()}


def _scan(job: Pass, type_ids: TypeIds, span: Span, device: "torch.device") -> TypeSums:
    """Sum some types while reading a span of the store in order."""
    store = job.store
    sums = job.zero(type_ids, device)

    def read(block: Span) -> tuple[Any, ...]:
        types = store.column("type_id").read(*block)
        tokens = np.flatnonzero(np.isin(types, type_ids))
        order = np.argsort(types[tokens], kind="stable")
        rows = block[0] + tokens
        return (
            types[tokens[order]],
            job.membership(rows).part(order),
            store.vectors(job.layer).gather(rows),
            order,
        )

    def add(block: Span, tokens: tuple[Any, ...]) -> tuple[()]:
        sums.add(*tokens)
        task_reached((block[1] - span[0]) / (span[1] - span[0]))
        return ()  # nothing to write

    blocks = cut(span, _BLOCK_SHARDS * store.header.shard_rows)
    if device.type == "cpu":  # a worker has one core, so reading ahead would only take memory
        for block in blocks:
            add(block, read(block))
    else:
        overlapped(blocks, read, add)
    return sums


def _fetch(job: Pass, type_ids: TypeIds, device: "torch.device") -> Iterator[TypeSums]:
    """Yield the sums of rare types, a few types at a time."""
    store = job.store
    starts, stops = store.offsets.gather(type_ids), store.offsets.gather(type_ids + 1)
    bounds = np.concatenate([[0], np.cumsum(stops - starts)])
    rows = store.index("row").gather(np.repeat(starts - bounds[:-1], stops - starts) + np.arange(bounds[-1]))
    types = np.repeat(type_ids, stops - starts)
    member = job.membership(rows)
    vectors = store.vectors(job.layer).gather(rows)
    for first, last in cut((0, len(type_ids)), _BATCH_TYPES):
        sums = job.zero(type_ids[first:last], device)
        tokens = np.arange(bounds[first], bounds[last])
        sums.add(types[tokens], member.part(tokens), vectors, tokens)
        yield sums


def _finish(groups: Iterable[TypeSums]) -> tuple[Centroids, SegmentMoments]:
    centroids, moments = [], []
    for sums in groups:
        counts = sums.counts[:, ALL].astype(np.int64)
        seen = counts > 0
        centroids.append(Centroids(sums.type_ids[seen], counts[seen], centroids_of(sums)[seen]))
        moments.append(segment_moments(sums))
    return Centroids.joined(centroids), join_moments(moments)

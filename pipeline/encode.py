"""The encode stage. On a CPU a task is one shard. On a GPU it is many, encoded in groups of neighbours."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, pairwise

import numpy as np

from ..compute.cluster import current_cluster
from ..compute.overlap import overlapped
from ..compute.progress import note
from ..encoder.batch import ModelInput
from ..encoder.forward import Encoder, release_encoder, resident_encoder
from ..encoder.source import ModelSource
from ..errors import DamageError
from ..store.header import Header
from ..store.layout import Store

# The GPU is idle while a task reads its first group and writes its last.
_TASK_GROUPS = 16


@dataclass(frozen=True)
class EncodeJob:
    """The model that encodes, with its device and precision."""

    source: ModelSource
    device: str
    precision: str

    def encoder(self) -> Encoder:
        return resident_encoder(self.source, self.device, self.precision)


def try_model(job: EncodeJob, ids: Sequence[int], header: Header) -> None:
    """Make this worker ready. Raise now if the weights are unusable, or this input's vectors overflow."""
    job.encoder().encode([ModelInput(np.array(ids), np.zeros(len(ids), int))], header.layers, header.dtype)


def encode_missing(store: Store, job: EncodeJob, shards: range) -> tuple[list[dict[str, str]], int]:
    """Returns the ways in which these shards were made, and how many were made now."""
    cluster, made_by = current_cluster(), dict[int, dict[str, str] | None].fromkeys(shards)
    if (store.location / "store.zarr/embedding").exists():
        found = cluster.map("check shards", partial(finished, store), shards, unit="shards")
        made_by = dict(zip(shards, found, strict=True))
        note(f"{sum(map(bool, made_by.values())):,} of {len(shards):,} shards are already stored.")
    missing = [shard for shard in shards if not made_by[shard]]
    made = [*made_by.values(), *(_encode(store, job, missing) if missing else ())]
    ways = sorted({tuple(sorted(way.items())) for way in made if way})
    return [dict(way) for way in ways], len(missing)


def _encode(store: Store, job: EncodeJob, shards: list[int]) -> list[dict[str, str]]:
    cluster, header = current_cluster(), store.header
    piece_bytes = len(header.layers) * header.dim * np.dtype(header.dtype).itemsize
    pieces = cluster.call("load model", partial(_call_pieces, job, piece_bytes), everywhere=True)
    together = max(1, pieces // header.shard_rows)
    groups = _groups(shards, together)
    count = min(_TASK_GROUPS, -(-len(groups) // cluster.device_workers)) if pieces else 1
    tasks = [list(chain(*groups[at : at + count])) for at in range(0, len(groups), count)]
    sizes = [sum(stop - start for start, stop in map(store.vectors().span, task)) for task in tasks]
    encode = partial(encode_shards, store, job, together)
    ways = list(chain(*cluster.map("encode", encode, tasks, sizes=sizes, unit="pieces", on_device=True)))
    if cluster.threads(1):  # these are our own CPU workers, and the next stages can use their memory
        cluster.call("release model", release_encoder, everywhere=True)
    return ways


def _call_pieces(job: EncodeJob, piece_bytes: int) -> int:
    return job.encoder().call_pieces(piece_bytes)


def _groups(shards: Iterable[int], most: int) -> list[list[int]]:
    """Runs of neighbours. Batches move a 16-bit vector's last bits, so no cut depends on the cluster."""
    runs = groupby(enumerate(shards), lambda one: (one[1] - one[0], one[1] // most))
    return [[shard for _, shard in run] for _, run in runs]


def encode_shards(store: Store, job: EncodeJob, together: int, shards: list[int]) -> list[dict[str, str]]:
    """Write every layer of those that are not there, encoding so many at once. Returns how they were made."""
    # A dead worker's finished tasks are run again, so the task itself has to look.
    before = {shard: way for shard in shards if (way := finished(store, shard))}
    if not (groups := _groups((shard for shard in shards if shard not in before), together)):
        return list(before.values())
    encoder, header, span = job.encoder(), store.header, store.vectors().span

    def read(group: list[int]) -> tuple[int, list[ModelInput]]:
        return inputs_between(store, span(group[0])[0], span(group[-1])[1])

    def encode(group: list[int], given: tuple[int, list[ModelInput]]) -> list[Callable[[], None]]:
        first, inputs = given
        vectors = encoder.encode(inputs, header.layers, header.dtype)
        return [
            partial(store.vectors(layer).write, shard, values[start - first : stop - first], encoder.made_by)
            for shard, (start, stop) in zip(group, map(span, group), strict=True)
            for layer, values in zip(header.layers, vectors, strict=True)
        ]

    overlapped(groups, read, encode)
    return [*before.values(), encoder.made_by]


def finished(store: Store, shard: int) -> dict[str, str] | None:
    """How a shard was made, if every layer of it is whole."""
    try:
        return [store.vectors(layer).check(shard) for layer in store.header.layers][-1]
    except DamageError:
        return None


def inputs_between(store: Store, start: int, stop: int) -> tuple[int, list[ModelInput]]:
    """The whole inputs that touch these rows, and the first one's first row."""
    start, stop = store.input_start(start), store.next_input(stop)
    ids, segments, positions = (
        store.column(name).read(start, stop) for name in ("type_id", "segment", "position")
    )
    cuts = [*np.flatnonzero(positions == 0).tolist(), len(ids)]
    return start, [ModelInput(ids[low:high], segments[low:high]) for low, high in pairwise(cuts)]

"""Encodes a planned store's inputs, which it reads from the store's own columns and never from the corpus.

On a CPU a task is one shard. On a GPU it is many, encoded in groups of neighbours.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compute.cluster import current_cluster
from ..compute.overlap import overlapped
from ..compute.progress import note
from ..encoder.batch import ModelInput
from ..encoder.cosine import cosine
from ..encoder.device import bfloat16_advice
from ..encoder.forward import Encoder, reference_encoder, release_encoder, resident_encoder
from ..encoder.source import ModelSource
from ..errors import DamageError, StoreError
from ..store.description import was_padded
from ..store.header import Header
from ..store.layout import Store
from ..store.windows import Window, windows_between
from .options import SAMPLE_INPUTS
from .recipe import Recipe

# The GPU is idle while a task reads its first group and writes its last.
_TASK_GROUPS = 16
# The least cosine that is still rounding. Products in 16 bits move a few tokens much more than most.
_EXACT, _REDUCED = 0.99999, 0.95
# A model's largest values are at its first token and at punctuation.
_TRIAL = "The river rose, and in 1850 it took the bank. Why?"
_TRIAL_SECONDS = 1
_LONG_JOB_SECONDS = 900


@dataclass(frozen=True)
class EncodeJob:
    """The model that encodes, with its device and precision."""

    source: ModelSource
    device: str
    precision: str

    def encoder(self) -> Encoder:
        return resident_encoder(self.source, self.device, self.precision)


@dataclass(frozen=True)
class Encoded:
    """The `ways` in which a store's shards were made (device, path and precision), and how many are new."""

    ways: list[dict[str, str]]
    new_shards: int


def expect_encoding(source: ModelSource, header: Header, pieces: int, *, advise: bool = False) -> None:
    """Tell the cluster how many pieces are to be encoded. With `advise`, suggest a faster precision."""
    cluster = current_cluster()
    row_values = len(header.layers) * header.dim
    cluster.expect_reading(row_values * (pieces or header.tokens))
    cluster.expect_model(source, pieces, more_bytes=4 * row_values * header.shard_rows)
    if advise and cluster.sees_files:
        work = pieces * max(header.layers) // source.depth  # the pass stops at the highest layer
        if advice := bfloat16_advice(source, work, cluster.device, header.settings["precision"]):
            note(advice)


def try_model(recipe: Recipe, header: Header) -> None:
    """Load the model in every worker. Raise now if its weights are unusable, or its vectors overflow."""
    cluster = current_cluster()
    frame = recipe.tokenizer.first
    (pieces,) = recipe.tokenizer.split([_TRIAL])
    ids = (*frame.before, *pieces.ids[: recipe.rules.room], *frame.after)
    job = EncodeJob(recipe.source, cluster.device, header.settings["precision"])
    cluster.call("load model", partial(_encode_trial, job, ids, header), everywhere=True)


def _encode_trial(job: EncodeJob, ids: Sequence[int], header: Header) -> None:
    job.encoder().encode([ModelInput(np.array(ids), np.zeros(len(ids), int))], header.layers, header.dtype)


def encoding_seconds(source: ModelSource, header: Header, pieces: int, length: int) -> float:
    """Return how long the model will take for so many pieces in inputs of this length, by a short trial.

    All the workers take part at once, since they will share the machine in the job too.
    """
    cluster = current_cluster()
    job = EncodeJob(source, cluster.device, header.settings["precision"])
    trial = partial(_pieces_a_second, job, header, pieces, length)
    return pieces / cluster.call("time model", trial, everywhere=True) / cluster.device_workers


def _pieces_a_second(job: EncodeJob, header: Header, pieces: int, length: int) -> float:
    """Encode ever larger calls of made-up inputs, until one takes long enough or the whole job would not."""
    encoder = job.encoder()
    piece_bytes = len(header.layers) * header.dim * np.dtype(header.dtype).itemsize
    most = max(header.shard_rows, encoder.call_pieces(piece_bytes))
    # Ordinary pieces are in the middle of a vocabulary.
    ids = np.arange(length) % (header.vocabulary // 4) + header.vocabulary // 2
    given = [ModelInput(ids, np.zeros(length, int))]
    encoder.encode(given, header.layers)  # the first call is slower than any other
    while True:
        began = time.perf_counter()
        encoder.encode(given, header.layers)
        seconds = time.perf_counter() - began
        rate = len(given) * length / seconds
        # Small calls stall on busy cores, and a job that seems long can afford a longer trial.
        enough = _TRIAL_SECONDS * (5 if pieces / rate > _LONG_JOB_SECONDS else 1)
        if seconds > enough or len(given) * length >= most or pieces / rate < 20 * _TRIAL_SECONDS:
            return rate
        given = given * 2


def encode_store(store: Store, source: ModelSource, first_row: int = 0) -> Encoded:
    """Encode the shards that are missing or damaged, from the one that holds `first_row` on."""
    for name in ("store.zarr", "marks", "tables"):
        (store.location / name).sweep()
    job = EncodeJob(source, current_cluster().device, store.header.settings["precision"])
    return encode_missing(store, job, range(first_row // store.header.shard_rows, store.vectors().shards))


def encode_missing(store: Store, job: EncodeJob, shards: range) -> Encoded:
    """Check these shards, and encode those that are not whole."""
    made_by: dict[int, dict[str, str] | None] = dict.fromkeys(shards)
    if (store.location / "store.zarr/embedding").exists():
        found = current_cluster().map("check shards", partial(finished, store), shards, unit="shards")
        made_by = dict(zip(shards, found, strict=True))
        note(f"{sum(map(bool, made_by.values())):,} of {len(shards):,} shards are already stored.")
    missing = [shard for shard in shards if not made_by[shard]]
    if missing:
        _refuse_mixing(
            store, job, [*filter(None, made_by.values()), *store.header.provenance.get("encoded_by", ())]
        )
    made = [*made_by.values(), *(_encode(store, job, missing) if missing else ())]
    ways = sorted({tuple(sorted(way.items())) for way in made if way})
    return Encoded([dict(way) for way in ways], len(missing))


def _refuse_mixing(store: Store, job: EncodeJob, earlier: list[dict[str, str]]) -> None:
    """Refuse to add to vectors that were encoded with padding, if this model's vectors depend on it."""
    if not any(map(was_padded, earlier)):
        return
    if not current_cluster().call("load model", partial(_takes_padding, job), everywhere=True):
        raise StoreError(
            f"{store.location} was encoded in padded batches, which change the vectors of {job.source.name}. "
            "Right vectors cannot be put beside them: embed the corpus again, with another --out."
        )


def _takes_padding(job: EncodeJob) -> bool:
    return job.encoder().batcher.batching == "padded"


def _encode(store: Store, job: EncodeJob, shards: list[int]) -> list[dict[str, str]]:
    """Encode these shards in tasks that suit the device, and return the ways in which they were made."""
    cluster = current_cluster()
    header = store.header
    piece_bytes = len(header.layers) * header.dim * np.dtype(header.dtype).itemsize
    pieces = cluster.call("load model", partial(_call_pieces, job, piece_bytes), everywhere=True)
    together = max(1, pieces // header.shard_rows)
    groups = _groups(shards, together)
    count = min(_TASK_GROUPS, -(-len(groups) // cluster.device_workers)) if pieces else 1
    tasks = [list(chain(*groups[at : at + count])) for at in range(0, len(groups), count)]
    sizes = [sum(stop - start for start, stop in map(store.vectors().span, task)) for task in tasks]
    encode = partial(encode_shards, store, job, together)
    ways = list(chain(*cluster.map("encode", encode, tasks, sizes=sizes, unit="pieces", on_device=True)))
    if all(way["precision"] == "float32" for way in ways):  # or else once its drift is measured
        _release_model()
    return ways


def _release_model() -> None:
    cluster = current_cluster()
    if cluster.threads(1):  # these are our own CPU workers, and the next stages can use their memory
        cluster.call("release model", release_encoder, everywhere=True)


def _call_pieces(job: EncodeJob, piece_bytes: int) -> int:
    return job.encoder().call_pieces(piece_bytes)


def _groups(shards: Iterable[int], most: int) -> list[list[int]]:
    """Cut shards into groups of at most `most` neighbours.

    Batches move a 16-bit vector's last bits, so no cut depends on the cluster.
    """
    runs = groupby(enumerate(shards), lambda placed: (placed[1] - placed[0], placed[1] // most))
    return [[shard for _, shard in run] for _, run in runs]


def encode_shards(store: Store, job: EncodeJob, together: int, shards: list[int]) -> list[dict[str, str]]:
    """Write every layer of the shards that are not whole, `together` at once. Return how they were made."""
    # A dead worker's finished tasks are run again, so the task itself has to look.
    before = {shard: way for shard in shards if (way := finished(store, shard))}
    groups = _groups((shard for shard in shards if shard not in before), together)
    if not groups:
        return list(before.values())
    encoder = job.encoder()
    header = store.header
    span = store.vectors().span
    ways = list(before.values())

    def read(group: list[int]) -> list[Window]:
        return windows_between(store, span(group[0])[0], span(group[-1])[1])

    def encode(group: list[int], windows: list[Window]) -> list[Callable[[], None]]:
        first = windows[0].first_row
        vectors, made_by = encoder.encode_recorded(_model_inputs(windows), header.layers, header.dtype)
        vectors = _stored_part(vectors, windows)
        ways.append(made_by)
        return [
            partial(store.vectors(layer).write, shard, values[start - first : stop - first], made_by)
            for shard, (start, stop) in zip(group, map(span, group), strict=True)
            for layer, values in zip(header.layers, vectors, strict=True)
        ]

    overlapped(groups, read, encode)
    return ways


def finished(store: Store, shard: int) -> dict[str, str] | None:
    """Return how a shard was made if every layer of it is whole, and else None."""
    try:
        return [store.vectors(layer).check(shard) for layer in store.header.layers][-1]
    except DamageError:
        return None


def _model_inputs(windows: list[Window]) -> list[ModelInput]:
    return [ModelInput(window.ids, window.segments) for window in windows]


def _stored_part(vectors: NDArray[Any], windows: list[Window]) -> NDArray[Any]:
    """Drop what is only context from the vectors of some windows, which are (layer, token, dim)."""
    if all(len(window.rows) == len(window.ids) for window in windows):
        return vectors
    of_windows = np.split(vectors, np.cumsum([len(window.ids) for window in windows])[:-1], axis=1)
    stored = [values[:, window.stored] for values, window in zip(of_windows, windows, strict=True)]
    return np.concatenate(stored, axis=1)


@dataclass(frozen=True)
class Agreement:
    """How close stored vectors are to those that plain transformers gives in float32."""

    tokens: int
    least_cosine: float
    mean_cosine: float
    largest_norm_error: float

    def holds(self, *, reduced_precision: bool) -> bool:
        least, norm = (_REDUCED, 0.1) if reduced_precision else (_EXACT, 0.002)
        return self.least_cosine >= least and self.largest_norm_error <= norm


def measure_agreement(store: Store, job: EncodeJob, inputs: int = SAMPLE_INPUTS) -> Agreement:
    """Encode a sample again and compare all stored layers. Its inputs are spread evenly over the rows."""
    layers = store.header.layers
    sample: dict[int, Window] = {}
    for row in np.linspace(0, store.header.tokens - 1, inputs).astype(np.int64).tolist():
        (window,) = windows_between(store, row, row + 1)
        sample[window.first_row] = window
    windows = list(sample.values())
    rows = np.concatenate([window.rows for window in windows])
    stored = np.stack([store.vectors(layer).gather(rows) for layer in layers]).astype(np.float32)
    fresh = _stored_part(
        reference_encoder(job.source, job.device).encode(_model_inputs(windows), layers), windows
    )
    cosines = cosine(stored, fresh)
    norms = np.linalg.norm(stored, axis=-1) / np.linalg.norm(fresh, axis=-1)
    return Agreement(len(rows), float(cosines.min()), float(cosines.mean()), float(np.abs(norms - 1).max()))


def measure_drift(store: Store, source: ModelSource, encoded: Encoded) -> Agreement | None:
    """Measure and tell how far products in 16 bits have moved the vectors. None if there were none."""
    if all(way["precision"] == "float32" for way in encoded.ways):
        return None
    cluster = current_cluster()
    job = EncodeJob(source, cluster.device, store.header.settings["precision"])
    drift = cluster.call("measure drift", partial(measure_agreement, store, job), on_device=True)
    _release_model()
    note(
        f"Against float32, on {drift.tokens:,} tokens: "
        f"mean cosine {drift.mean_cosine:.6f}, least {drift.least_cosine:.6f}."
    )
    return drift

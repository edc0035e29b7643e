"""A GPU that costs nothing, for `gpu.py --only bound`: what a card would compute is ready at once.

All that the host does beside a card is still done: reading, batching, tiling, checksums, tables and files.
Left out with the card's work are the copies to and from it, the starts of its kernels, and CUDA's own start.
The vectors are random, so the run's figures mean nothing.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import torch

from bertspace.analysis.analyze import centroids, cosines, piece_cohesion, tiles
from bertspace.analysis.cohesion.silhouettes import Distances
from bertspace.compute import cluster
from bertspace.encoder.batch import Batch, Batcher, ModelInput
from bertspace.encoder.forward import gpu_call_pieces
from bertspace.pipeline.encode import EncodeJob

CARD, HOST = torch.device("cuda"), torch.device("cpu")
# The pieces in a batch on a GPU, and an H100's memory.
BATCH, CARD_BYTES = 32768, 80 << 30
# More pieces than one call of the encoder has, and how many of their vectors differ.
READY_ROWS, DISTINCT_ROWS = 1 << 18, 4096


class FreeEncoder:
    """Makes batches as a GPU's encoder does, and returns vectors that exist already."""

    def __init__(self, dim: int) -> None:
        distinct = np.random.default_rng(0).normal(size=(DISTINCT_ROWS, dim)).astype(np.float16)
        self.vectors = np.tile(distinct, (READY_ROWS // DISTINCT_ROWS, 1))

    def call_pieces(self, piece_bytes: int) -> int:
        return gpu_call_pieces(piece_bytes)

    def encode(self, inputs: Sequence[ModelInput], layers: Sequence[int], dtype: str = "") -> np.ndarray:
        lengths = [len(given) for given in inputs]
        Batcher(CARD, BATCH, padded=False).run(
            lengths, lambda taken: Batch.of([inputs[at] for at in taken], HOST)
        )
        vectors = self.vectors[: sum(lengths)]
        return np.broadcast_to(vectors, (len(layers), *vectors.shape))

    def encode_recorded(self, *arguments: Any) -> tuple[np.ndarray, dict[str, str]]:
        # As float32, since drift is measured on the card.
        return self.encode(*arguments), {"device": "none", "precision": "float32", "path": "packed"}


def free_cosines(
    block: Any, reader: None, rows: np.ndarray, lengths: np.ndarray, sides: np.ndarray, device: torch.device
) -> Any:
    """Read and tile a block, and give each sentence's cosines as if they lay evenly between 0 and 0.5."""
    filled = lengths > 0
    tiles.tiling((np.cumsum(lengths) - lengths)[filled], lengths[filled], CARD)
    directions = block.stored[0].astype(float)
    pairs = lengths * (lengths - 1) // 2
    histogram = np.zeros((3, cosines._FINE_BINS), np.int64)
    bins = histogram[:, cosines._FINE_BINS // 2 : cosines._FINE_BINS * 3 // 4]
    bins += np.bincount(sides, pairs, 3).astype(np.int64)[:, None] // bins.shape[1] + 1
    return cosines._SentenceSums(pairs, pairs / 4, pairs / 12, histogram, directions, len(rows))


def free_distances(
    search: Any, block: Any, kept: np.ndarray, groups: np.ndarray, positions: np.ndarray
) -> Any:
    """Read a block, and give random distances."""
    cohesion, separation = np.random.default_rng(block.start).uniform(10, 20, (2, len(kept)))
    offsets = np.zeros((piece_cohesion._POSITION_BINS, block.stored.shape[1]))
    return Distances(cohesion, separation, (groups == 0).astype(np.int64)), offsets


@contextmanager
def free_device(dim: int) -> Iterator[None]:
    """Within this, a job on the CPU takes a GPU's way through its tasks, and all of them run in this process.

    The model is really loaded. The sums by type are really made, but of one dimension.
    """
    load, add, zero = EncodeJob.encoder, centroids.TypeSums.add, centroids.TypeSums.zero

    encoder = FreeEncoder(dim)

    def loaded_encoder(job: EncodeJob) -> FreeEncoder:
        load(job)
        return encoder

    def whole_centroids(sums: Any) -> np.ndarray:
        return np.random.default_rng(0).random((len(sums.type_ids), dim), np.float32)

    def narrow_zero(type_ids: np.ndarray, subsets: int, dim: int, device: torch.device) -> Any:
        return zero(type_ids, subsets, 1, device)

    def narrow_add(sums: Any, types: np.ndarray, members: Any, vectors: np.ndarray, rows: np.ndarray) -> None:
        add(sums, types, members, vectors[:, :1], rows)

    changes: list[tuple[Any, str, Any]] = [
        (cluster, "SMALL_SECONDS", np.inf),
        (cluster.Cluster, "expect_text", lambda self, characters: None),
        (EncodeJob, "encoder", loaded_encoder),
        (centroids, "_gpu_room", lambda name: int(centroids.GPU_SHARE * CARD_BYTES)),
        (centroids, "_BATCH_TYPES", centroids._GPU_BATCH_TYPES),
        (centroids, "_LONGEST_CPU_RUN", 1 << 30),
        (centroids, "tiling", lambda starts, lengths, _, rows: tiles.tiling(starts, lengths, CARD, rows)),
        (centroids, "centroids_of", whole_centroids),
        (centroids.TypeSums, "zero", narrow_zero),
        (centroids.TypeSums, "add", narrow_add),
        (cosines, "_within_sentences", free_cosines),
        (piece_cohesion, "_measure_block", free_distances),
        (piece_cohesion, "CentroidSearch", lambda vectors, device: None),
    ]
    with ExitStack() as stack:
        for owner, name, stand_in in changes:
            stack.enter_context(mock.patch.object(owner, name, stand_in))
        yield


@dataclass
class TaskWatch:
    """An observer that keeps each stage's seconds, and those of its tasks which any CPU worker may take."""

    echo: bool = True
    has_bar: bool = False
    seconds: dict[str, float] = field(default_factory=dict)
    # By stage, and then by the name of the tasks.
    cpu_tasks: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    _tasks: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def stage(self, name: str, work: Callable[[], Any]) -> Any:
        self._tasks = self.cpu_tasks[name] = defaultdict(list)
        began = time.perf_counter()
        with mock.patch.object(cluster, "_run_task", partial(self._timed, cluster._run_task)):
            answer = work()
        self.seconds[name] = time.perf_counter() - began
        return answer

    def _timed(self, run_task: Callable[..., Any], function: Any, on_device: bool, task: Any) -> Any:
        began = time.perf_counter()
        result = run_task(function, on_device, task)
        if not on_device:
            self._tasks[getattr(function, "func", function).__name__].append(time.perf_counter() - began)
        return result

    def with_workers(self, stage: str, workers: int) -> float:
        """Return a stage's seconds if so many workers, already started, shared those tasks at no cost."""
        kinds = self.cpu_tasks[stage].values()
        return self.seconds[stage] - sum(sum(tasks) - max(sum(tasks) / workers, *tasks) for tasks in kinds)

    def log(self, message: str) -> None:
        """Do nothing, since notes go to standard error already."""

    def progress(self, name: str) -> Callable[[float], object]:
        return lambda share: None

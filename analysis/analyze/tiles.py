"""Arranges many short runs of vectors for batched matrix products, on the CPU or on a GPU.

A *run* is some tokens that are multiplied together, such as a sentence's or a type's. A *tile* is several
runs of about one length, padded to the longest, so that one product serves them all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import task_threads
from ...query.numerics import Integers

if TYPE_CHECKING:
    import torch

# A CPU's tile must stay in its cache. A GPU's is large, since starting a product takes as long as doing it.
CPU_TILE_ROWS, GPU_TILE_ROWS = 768, 1 << 15
# No run is shorter than this share of its tile's longest.
_CPU_FILL, _GPU_FILL = 0.8, 0.4


class Tile(NamedTuple):
    """A tile's stretch of `Tiling.runs`, its stretch of `Tiling.tokens`, and the length of a padded run."""

    runs: slice
    tokens: slice
    length: int


@dataclass(frozen=True)
class Tiling:
    """Runs in tiles. `runs` has their numbers, longest first, and `tokens` their tokens in that order.

    Padding repeats a run's last token, and is False in `is_real`.
    """

    runs: Integers
    tokens: Integers
    is_real: NDArray[np.bool_]
    tiles: list[Tile]


def tiling(starts: Integers, lengths: Integers, device: "torch.device", result_rows: int = 0) -> Tiling:
    """Arrange runs of consecutive tokens, none of them empty. Each run's product takes `result_rows` more."""
    room, fill = (CPU_TILE_ROWS, _CPU_FILL) if device.type == "cpu" else (GPU_TILE_ROWS, _GPU_FILL)
    runs = np.argsort(-lengths, kind="stable")
    starts, lengths = starts[runs], lengths[runs]
    alike_until = np.searchsorted(-lengths, -fill * lengths, side="right")
    padded = np.empty_like(lengths)
    tiles = []
    run = token = 0
    while run < len(runs):
        length = int(lengths[run])
        count = min(max(1, room // (length + result_rows)), int(alike_until[run]) - run)
        padded[run : run + count] = length
        tiles.append(Tile(slice(run, run + count), slice(token, token + count * length), length))
        run += count
        token += count * length
    within = np.arange(token) - np.repeat(np.cumsum(padded) - padded, padded)
    last = np.repeat(lengths - 1, padded)
    return Tiling(runs, np.repeat(starts, padded) + np.minimum(within, last), within <= last, tiles)


def inner_products(vectors: "torch.Tensor") -> "torch.Tensor":
    """Return the inner products within each run of a tile, as (run, vector, vector)."""
    import torch

    if vectors.device.type != "cpu":
        return vectors @ vectors.mT
    array = vectors.numpy()  # NumPy sees that the result is symmetric, and computes half of it
    return torch.from_numpy(array @ array.mT)


def summing_device(name: str) -> "torch.device":
    """Return where sums in float64 are made under `--device`: on a CUDA card, or else on the CPU."""
    import torch

    from ...encoder.device import choose_device

    device = choose_device(name)
    return device if device.type == "cuda" else torch.device("cpu")


@contextmanager
def summing_on(name: str, what: str) -> Iterator["torch.device"]:
    """Yield the `summing_device`, with TF32 off and one thread, so that no sum depends on the workers."""
    from ...encoder.device import computing_on

    device = summing_device(name)
    with task_threads(threads=1), computing_on(device, what):
        yield device

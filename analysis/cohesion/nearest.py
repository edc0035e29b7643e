"""Finds each vector's nearest other centroid, exactly.

A matrix product bounds every centroid's score from above (`bounds.py`): in float16 on a CUDA card, in 8-bit
integers on an x86 processor, and otherwise in float32. The centroid with the highest bound is measured by
subtraction in float64, and then only its *rivals*, whose bounds reach its true score. A CUDA card does all of
that itself, and the host waits for it only to learn how many rivals a block has.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...encoder.device import computing_on
from ...query.numerics import Floats, Integers
from .bounds import FloatProduct, QuantizedProduct, can_quantize

# By the kind of device: the most scores and rows in a block, and the most numbers to subtract at once.
_BLOCK_SCORES = {"cpu": 1 << 22, "cuda": 1 << 28, "mps": 1 << 26}
_BLOCK_ROWS = {"cpu": 1024, "cuda": 16384, "mps": 4096}
_BLOCK_DIFFERENCES = {"cpu": 1 << 18, "cuda": 1 << 24}
_LEAST_ROWS = 128
# Measuring one rival costs about as much as this many scores in float32.
_SCORES_A_RIVAL = {"cpu": 100, "cuda": 500}
_ORIGIN_CENTROIDS = 256


class CentroidSearch:
    """A search among two centroids or more, prepared once for many vectors.

    `device` is where distances are measured. That is the CPU if the products are on Apple's GPU, which has no
    float64. `block_rows` is how many vectors are searched at once.
    """

    def __init__(self, centroids: NDArray[np.float32], device: torch.device) -> None:
        self.device = device if device.type == "cuda" else torch.device("cpu")
        self._product_device = device
        rows = _BLOCK_SCORES[device.type] // len(centroids)
        self.block_rows = int(np.clip(rows, _LEAST_ROWS, _BLOCK_ROWS[device.type]))
        # Halved for good whenever memory runs out. Callers' blocks stay, and so does the order of their sums.
        self._fitting_rows = self.block_rows
        self._block_pairs = max(1, _BLOCK_DIFFERENCES[self.device.type] // centroids.shape[1])
        self._rough: FloatProduct | QuantizedProduct | None = None
        with computing_on(device, "the centroids"):
            self._centroids = self.placed(centroids)
            # Around their middle the vectors are shorter, and so the product's rounding error is smaller.
            middle = np.median(
                centroids[:: max(1, len(centroids) // _ORIGIN_CENTROIDS)].astype(float), axis=0
            )
            self._origin = self.placed(middle)
            lengths = torch.cat([moved.norm(dim=1) for moved in self._moved_centroids()])
            self._longest = float(lengths.max()) or 1.0
            if device.type == "cuda":
                self._rough = FloatProduct(self._scaled_centroids(), device, torch.float16)
            elif device.type == "cpu" and can_quantize():
                self._rough = QuantizedProduct(self._scaled_centroids())

    def placed(self, values: NDArray[Any] | Tensor) -> Tensor:
        """Return an array as a tensor on `device`. One that is there already is not copied."""
        if isinstance(values, np.ndarray):
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        # Only a copy to a card is safe to use before it has been waited for.
        return values.to(self.device, non_blocking=self.device.type == "cuda")

    def offsets(self, vectors: Tensor, numbers: Tensor) -> Tensor:
        """Return each vector less the centroid of that number, in float64."""
        return vectors.to(torch.float64, copy=True).sub_(self._centroids.index_select(0, numbers))

    def nearest_other(
        self, vectors: NDArray[np.floating] | Tensor, own: NDArray[np.integer]
    ) -> tuple[Integers, Floats]:
        """Return each vector's nearest centroid but number `own`, and its distance. The first wins a tie."""
        nearest = np.empty(len(own), np.int64)
        squares = np.empty(len(own))
        done = 0
        while done < len(own):
            some = slice(done, min(len(own), done + self._fitting_rows))
            try:
                with computing_on(self._product_device, f"a search among {len(self._centroids):,} centroids"):
                    nearest[some], squares[some] = self._search(vectors[some], own[some])
                done = some.stop
            except MemoryError:
                if some.stop - done == 1:
                    raise
                self._fitting_rows = (some.stop - done) // 2
        return nearest, np.sqrt(squares)

    def _search(
        self, given: NDArray[np.floating] | Tensor, own: NDArray[np.integer]
    ) -> tuple[Integers, Floats]:
        """Return a block's nearest centroids and their squared distances."""
        vectors = self.placed(given)
        nearest, squares, rivals, width = self._narrow(vectors, self.placed(own.astype(np.int64)))
        # A few huge dimensions or centroids, as some models have, leave too few digits for the others.
        if len(rivals) * _SCORES_A_RIVAL[self.device.type] > len(own) * width:
            self._rough = None
        for low in range(0, len(rivals), self._block_pairs):
            places = rivals[low : low + self._block_pairs]
            rows, columns = places // width, places % width
            found = squared_lengths(self.offsets(vectors.index_select(0, rows), columns))
            least = squares.scatter_reduce(0, rows, found, "amin")
            # Whatever is further than the least gets a number above all, and the lowest number wins.
            nearest.masked_fill_(squares > least, width)
            nearest.scatter_reduce_(0, rows, columns.masked_fill(found > least[rows], width), "amin")
            squares = least
        return nearest.cpu().numpy(), squares.cpu().numpy()

    def _narrow(self, vectors: Tensor, own: Tensor) -> tuple[Tensor, Tensor, Tensor, int]:
        """Return the likeliest centroids, their squared distances, and their rivals.

        A rival is its place in a flattened table with a row for each vector, whose width is returned too.
        """
        scaled = (vectors.double() - self._origin).div_(self._longest)
        values, units, slack = (self._rough or self._in_float32).bounds(scaled)
        values.scatter_(1, own.to(values.device)[:, None], -torch.inf)
        # NumPy's argmax and nonzero are vectorised, and PyTorch's are not on a CPU.
        best = torch.from_numpy(values.numpy().argmax(1)) if values.is_cpu else values.argmax(1)
        values.scatter_(1, best[:, None], -torch.inf)
        best = best.to(self.device)
        squares = squared_lengths(self.offsets(vectors, best))
        scores = (torch.linalg.vecdot(scaled, scaled) - squares / self._longest**2) / 2
        # Rounding keeps order, so a value that reaches a floor also reaches the floor rounded to its type.
        floors = ((scores - slack) / units).clamp(min=torch.finfo(values.dtype).min).to(values.dtype)[:, None]
        if values.is_cpu:
            rivals = torch.from_numpy(np.flatnonzero(values.numpy() >= floors.numpy()))
        else:
            rivals = (values >= floors.to(values.device)).flatten().nonzero()[:, 0].to(self.device)
        return best, squares, rivals, values.shape[1]

    @cached_property
    def _in_float32(self) -> FloatProduct:
        return FloatProduct(self._scaled_centroids(), self._product_device, torch.float32)

    def _moved_centroids(self) -> Iterator[Tensor]:
        """Yield the centroids less the origin in float64, a few at a time."""
        return (some.double() - self._origin for some in self._centroids.split(self._block_pairs))

    def _scaled_centroids(self) -> Tensor:
        return torch.cat([moved.div_(self._longest).float() for moved in self._moved_centroids()])


def squared_lengths(rows: Tensor) -> Tensor:
    """Return each row's sum of squares, added in an order that depends on the row's length alone.

    The order of a card's own sums depends on the number of rows, so equal distances might not tie.
    """
    squares = rows.square()
    width = squares.shape[1]
    while width > 1:
        half = width // 2
        squares[:, :half].add_(squares[:, width - half : width])
        width -= half
    return squares[:, 0].clone()

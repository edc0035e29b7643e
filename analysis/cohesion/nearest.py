"""Finds each vector's nearest other centroid, exactly.

A matrix product narrows the field, and subtraction gives the distances.
The score x.c - |c|^2 / 2 is greatest for the nearest c. The product bounds every score from above. The
centroid with the highest bound is measured, and then only those whose bound reaches its true score. On a CPU
the product is in 8-bit integers, which is far faster.
"""

from functools import cache, cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...encoder.device import computing_on
from ...encoder.linear import Linear
from ...query.numerics import Floats, Integers

_BLOCK_SCORES = 4 << 20
_BLOCK_PAIRS = 64
# Measuring one centroid costs about as much as this many scores in float32.
_SCORES_A_MEASUREMENT = 25


class CentroidSearch:
    """A search among two centroids or more, prepared once for many vectors."""

    def __init__(self, centroids: NDArray[np.float32], device: torch.device) -> None:
        self.centroids = centroids
        self._device = device
        # Around their own mean the vectors are shorter, and so the product's rounding error is smaller.
        self._origin = centroids.mean(axis=0, dtype=np.float64).astype(np.float32)
        moved = torch.from_numpy(centroids - self._origin)
        lengths = moved.norm(dim=1)
        self._longest = float(lengths.max())
        self._bias = -(lengths**2) / 2
        on_cpu = device.type == "cpu"
        with computing_on(device, "the centroids"):
            self._quantized = QuantizedProduct(moved, self._bias) if on_cpu and can_quantize() else None
        self.block_rows = int(np.clip(_BLOCK_SCORES // len(centroids), 128, 1024)) if on_cpu else 4096
        # Halved for good whenever memory runs out. Callers' blocks stay, and so does the order of their sums.
        self._fitting_rows = self.block_rows

    def nearest_other(
        self, vectors: NDArray[np.float32], own: NDArray[np.integer]
    ) -> tuple[Integers, Floats]:
        """Return each vector's nearest centroid but number `own`, and its distance. The first wins a tie."""
        nearest = np.empty(len(own), np.int64)
        distances = np.empty(len(own))
        done = 0
        while done < len(own):
            some = slice(done, min(len(own), done + self._fitting_rows))
            try:
                nearest[some], distances[some] = self._search(vectors[some], own[some])
                done = some.stop
            except MemoryError:
                if some.stop - done == 1:
                    raise
                self._fitting_rows = (some.stop - done) // 2
        return nearest, distances

    def _search(self, vectors: NDArray[np.float32], own: NDArray[np.integer]) -> tuple[Integers, Floats]:
        moved = torch.from_numpy(vectors - self._origin)
        with computing_on(self._device, f"a search among {len(self.centroids):,} centroids"):
            if quantized := self._quantized:
                bounds, steps = quantized.bounds(moved)
                best, squares, rivals = self._narrow(vectors, own, moved, bounds, steps.numpy())
                # A few huge dimensions, as some models have, leave too few levels for the others.
                if len(rivals) * _SCORES_A_MEASUREMENT > bounds.numel():
                    self._quantized = None
            else:
                bounds = self._exact(moved.to(self._device))
                best, squares, rivals = self._narrow(vectors, own, moved, bounds, 1.0)
        rows, columns = np.divmod(rivals, len(self.centroids))
        squares = np.concatenate([squares, self._squared_distances(vectors, rows, columns)])
        rows, columns = np.concatenate([np.arange(len(own)), rows]), np.concatenate([best, columns])
        order = np.lexsort((columns, squares, rows))
        winners = order[np.searchsorted(rows[order], np.arange(len(own)))]
        return columns[winners], np.sqrt(squares[winners])

    @cached_property
    def _exact(self) -> Linear:
        moved = torch.from_numpy(self.centroids - self._origin)
        return Linear(moved.to(self._device), self._bias.to(self._device), torch.float32)

    def _narrow(
        self,
        vectors: NDArray[np.float32],
        own: NDArray[np.integer],
        moved: Tensor,
        bounds: Tensor,
        steps: NDArray[np.float32] | float,
    ) -> tuple[Integers, Floats, Integers]:
        """Return the likeliest centroids, their squared distances, and their rivals' places in `bounds`."""
        rows = np.arange(len(own))
        bounds[rows, own] = -torch.inf
        # NumPy's argmax and nonzero are vectorised, and PyTorch's are not on a CPU.
        best = bounds.numpy().argmax(1) if bounds.is_cpu else bounds.argmax(1).cpu().numpy()
        bounds[rows, best] = -torch.inf
        squares = self._squared_distances(vectors, rows, best)
        lengths = moved.norm(dim=1).double().numpy()
        # More than float32 can lose in sums of this length, in any order.
        slack = (moved.shape[1] + 8) * 2.0**-23 * (lengths + self._longest) ** 2
        floors = (((lengths**2 - squares) / 2 - slack) / steps).astype(np.float32)[:, None]
        if not bounds.is_cpu:
            reaching = bounds >= torch.from_numpy(floors).to(self._device)
            return best, squares, reaching.flatten().nonzero()[:, 0].cpu().numpy()
        return best, squares, np.flatnonzero(bounds.numpy() >= floors)

    def _squared_distances(self, vectors: NDArray[np.float32], rows: Integers, columns: Integers) -> Floats:
        squares = np.empty(len(rows))
        for low in range(0, len(rows), _BLOCK_PAIRS):
            block = slice(low, low + _BLOCK_PAIRS)
            differences = self.centroids[columns[block]].astype(np.float64)
            differences -= vectors[rows[block]]
            squares[block] = np.vecdot(differences, differences)
        return squares


# A processor without VNNI adds two products of bytes in 16 bits, so one side gets only 7.
_ROW_LEVELS, _WEIGHT_LEVELS, _ZERO = 127, 63, 128
_TYPICAL_ROWS = 512


class QuantizedProduct:
    """Upper bounds on a matrix product, from the same product in 8-bit integers.

    With x' and w' for the rounded vectors, x.w <= x'.w' + |x - x'| |w| + |x'| |w - w'|.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        levels, self._steps, errors = _quantized(weight, _WEIGHT_LEVELS)
        self._weight = torch.ops.onednn.qlinear_prepack(
            levels.to(torch.int8), [_TYPICAL_ROWS, weight.shape[1]]
        )
        self._terms = torch.stack([bias, weight.norm(dim=1), errors])
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)

    def bounds(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's bounds on `row @ weight.T + bias`, in units of its own step; and the steps."""
        levels, steps, errors = _quantized(rows, _ROW_LEVELS)
        fed = (levels + _ZERO).to(torch.uint8)
        products: Tensor = torch.ops.onednn.qlinear_pointwise(
            fed,
            1.0,
            _ZERO,
            self._weight,
            self._steps,
            self._zeros,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        factors = torch.stack([1 / steps, errors / steps, levels.norm(dim=1)], dim=1)
        return products.addmm_(factors, self._terms), steps


@cache
def can_quantize() -> bool:
    """Say whether 8-bit products work here. PyTorch's are private and for x86 only, so they are tried."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    signs = torch.randn(255, 512, generator=torch.Generator().manual_seed(0)).sign()
    weight = torch.cat([signs, torch.ones(1, 512)])
    try:
        found, steps = QuantizedProduct(weight, torch.zeros(len(weight))).bounds(weight)
    except (AttributeError, RuntimeError):
        return False
    return torch.allclose(found * steps[:, None], weight @ weight.T, rtol=0, atol=1e-3)


def _quantized(vectors: Tensor, top: int) -> tuple[Tensor, Tensor, Tensor]:
    """Round to whole numbers from -top to top. Also return each vector's step and its error's length."""
    steps = (vectors.abs().amax(dim=1) / top).clamp(min=1e-20)
    levels = (vectors / steps[:, None]).round_()
    return levels, steps, torch.addcmul(vectors, levels, steps[:, None], value=-1).norm(dim=1)

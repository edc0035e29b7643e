"""The exact nearest other centroid. A matrix product narrows the field, and subtraction gives distances."""

import numpy as np
import torch
from numpy.typing import NDArray

from ..encoder.linear import Linear
from .statistics import Floats
from .vectors import squared_norms

_BLOCK_SCORES = 6 << 20


class CentroidSearch:
    """Needs two centroids or more."""

    def __init__(self, centroids: NDArray[np.float32], device: torch.device) -> None:
        self.centroids, self._device = centroids, device
        # Around their own mean the vectors are shorter, and so the product's rounding error is smaller.
        self._origin = centroids.mean(axis=0, dtype=np.float64).astype(np.float32)
        moved = centroids - self._origin
        squares = np.concatenate(
            [squared_norms(part) for part in np.array_split(moved, len(moved) // 1024 + 1)]
        )
        self._longest = float(np.sqrt(squares.max()))
        weight, bias = torch.from_numpy(moved), torch.from_numpy(-squares / 2)
        # x.c - |c|^2 / 2 is greatest for the nearest c.
        self._score = Linear(weight.to(device), bias.to(device), torch.float32)
        self.block_rows = (
            int(np.clip(_BLOCK_SCORES // len(centroids), 64, 1024)) if device.type == "cpu" else 4096
        )

    def nearest_other(
        self, vectors: NDArray[np.float32], own: NDArray[np.integer]
    ) -> tuple[NDArray[np.int64], Floats]:
        """For each vector, the nearest centroid but number `own`, and its distance. The first wins a tie."""
        moved = vectors - self._origin
        scores = self._score(torch.from_numpy(moved).to(self._device))
        rows = torch.arange(len(own), device=self._device)
        scores[rows, torch.from_numpy(own).to(self._device)] = -torch.inf
        # NumPy's argmax is vectorised, and PyTorch's is not on a CPU.
        best = scores.argmax(1) if scores.is_cuda else torch.from_numpy(scores.numpy().argmax(1))
        top = scores[rows, best]
        scores[rows, best] = -torch.inf
        # No float32 sum of this length, in any order, errs by more than half of this.
        slack = (
            (moved.shape[1] + 8)
            * 2.0**-23
            * self._longest
            * (np.linalg.norm(moved, axis=1) + self._longest / 2)
        )
        floor = top - torch.from_numpy(slack).to(self._device)
        nearest = best.cpu().numpy()
        for row in (scores.amax(1) >= floor).nonzero()[:, 0].tolist():
            rivals = np.sort(
                np.append((scores[row] >= floor[row]).nonzero()[:, 0].cpu().numpy(), nearest[row])
            )
            nearest[row] = rivals[
                squared_norms(self.centroids[rivals] - vectors[row].astype(np.float64)).argmin()
            ]
        return nearest, np.sqrt(squared_norms(vectors - self.centroids[nearest]))

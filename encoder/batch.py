"""What the model is fed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class ModelInput:
    """One input, special tokens included. `segments` is each piece's slot: 0 or 1."""

    ids: NDArray[np.integer]
    segments: NDArray[np.integer]

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Batch:
    """Inputs laid end to end, with no padding."""

    ids: Tensor
    segments: Tensor
    positions: Tensor
    lengths: list[int]

    @classmethod
    def of(cls, inputs: Sequence[ModelInput], device: torch.device) -> "Batch":
        def joined(parts: Sequence[NDArray[np.integer]]) -> Tensor:
            return torch.from_numpy(np.concatenate(parts).astype(np.int64)).to(device)

        return cls(
            joined([one.ids for one in inputs]),
            joined([one.segments for one in inputs]),
            joined([np.arange(len(one)) for one in inputs]),
            [len(one) for one in inputs],
        )

    def real(self) -> Tensor:
        """(inputs, longest): where the batch would hold a piece if it were padded."""
        lengths = torch.tensor(self.lengths, device=self.ids.device)
        return torch.arange(max(self.lengths), device=self.ids.device) < lengths[:, None]

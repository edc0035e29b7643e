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
        lengths = [len(one) for one in inputs]
        columns = [one.ids for one in inputs], [one.segments for one in inputs], list(map(np.arange, lengths))
        joined = np.array([np.concatenate(parts) for parts in columns], np.int64)
        ids, segments, positions = torch.from_numpy(joined).to(device)
        return cls(ids, segments, positions, lengths)

    def real(self) -> Tensor:
        """(inputs, longest): where the batch would hold a piece if it were padded."""
        lengths = torch.tensor(self.lengths, device=self.ids.device)
        return torch.arange(max(self.lengths), device=self.ids.device) < lengths[:, None]

"""A cloze: one model input with a masked word, in which a vector stands in for the focus piece."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .batch import Batch, ModelInput


@dataclass(frozen=True)
class Cloze:
    """An input's pieces, special ones included, and the positions of the focus and of the mask."""

    ids: tuple[int, ...]
    segments: tuple[int, ...]
    focus: int
    mask: int

    def __post_init__(self) -> None:
        length = len(self.ids)
        if len(self.segments) != length or not (0 <= self.focus < length and 0 <= self.mask < length):
            raise ValueError(f"Positions or segments do not fit the input's {length} pieces.")
        if self.focus == self.mask:
            raise ValueError("The focus piece cannot be the masked one.")

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class ClozeBatch:
    """Clozes laid end to end. `focus` and `mask` are row numbers in `pieces`, one a cloze."""

    pieces: Batch
    focus: Tensor
    mask: Tensor

    @classmethod
    def of(cls, clozes: Sequence[Cloze], device: torch.device) -> "ClozeBatch":
        pieces = Batch.of([ModelInput(np.array(one.ids), np.array(one.segments)) for one in clozes], device)
        starts = np.cumsum([0, *pieces.lengths[:-1]])
        focus, mask = torch.tensor(starts + np.array([(one.focus, one.mask) for one in clozes]).T).to(device)
        return cls(pieces, focus, mask)

    def words(self, table: torch.nn.Module, vectors: Tensor) -> Tensor:
        """Every piece's word embedding, with `vectors` in the focus rows."""
        words: Tensor = table(self.pieces.ids)
        return words.index_copy(0, self.focus, vectors)

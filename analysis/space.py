"""The space in which vectors are compared: raw, centered or standardized."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..query.numerics import ROUNDING, Floats
from ..query.scan import Block, scan
from ..store.arrays import cut
from ..store.layout import Store

RAW = "raw"
_CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Space:
    """A vector x stands as (x - origin) / scale."""

    name: str = RAW
    origin: Floats | float = 0.0
    scale: Floats | float = 1.0

    def __call__(self, vectors: NDArray[Any]) -> NDArray[Any]:
        if self.name == RAW:
            return vectors
        moved: NDArray[Any] = vectors - self.origin
        moved /= self.scale
        return moved

    def of_block(self, block: Block, which: slice) -> NDArray[np.float32]:
        return self(block.vectors(which)).astype(np.float32, copy=False)


def space_of(store: Store, layer: int, name: str, *, keep_first: bool = False) -> Space:
    """Any but the raw one costs a scan. A dimension that never varies is not scaled."""
    if name == RAW:
        return Space()
    moments = partial(_moments, keep_first)
    count, sums, squares = scan(f"the {name} space of layer {layer}", store, layer, moments)
    mean, mean_square = sums / max(count, 1), squares / max(count, 1)
    variance = mean_square - mean**2
    scale = np.sqrt(np.where(variance > ROUNDING * mean_square, variance, 1))
    return Space(name, mean, scale if name == "standardized" else 1.0)


def measured(block: Block, *, keep_first: bool = False) -> NDArray[np.int64]:
    """The places in a block of the text's own pieces, less any that is at a decoder's first position."""
    left_out = block.column("special")
    if block.store.text_in_sink and not keep_first:
        left_out = left_out | (block.column("position") == 0)
    return np.flatnonzero(~left_out)


def _moments(keep_first: bool, block: Block) -> tuple[int, Floats, Floats]:
    rows, sums = measured(block, keep_first=keep_first), np.zeros((2, block.store.header.dim))
    for low, high in cut((0, len(rows)), _CHUNK_ROWS):
        vectors = block.vectors(rows[low:high]).astype(np.float64)
        sums += vectors.sum(axis=0), np.einsum("ij,ij->j", vectors, vectors)
    return len(rows), sums[0], sums[1]

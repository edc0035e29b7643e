"""Arithmetic on arrays that every analysis shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Rows = Integers

# Relative to the values, a spread below this is what float64 lost in adding them up.
ROUNDING = 1e-12


def widened(vectors: NDArray[Any]) -> NDArray[np.float32]:
    """Convert to float32, with PyTorch: it has the processor's own instruction for float16."""
    import torch

    if vectors.dtype == np.float32:
        return vectors
    wide = np.empty(vectors.shape, np.float32)  # where there is no room, NumPy says so with a MemoryError
    torch.from_numpy(wide).copy_(torch.from_numpy(vectors))
    return wide


def squared_norms(vectors: NDArray[Any]) -> NDArray[np.float64]:
    """Return each vector's squared length, added up in float64."""
    wide = vectors.astype(np.float64, copy=False)
    norms: NDArray[np.float64] = np.vecdot(wide, wide)
    return norms


def unit(vectors: NDArray[Any]) -> NDArray[np.float64]:
    """Scale each vector to length 1. A zero vector stays as it is."""
    wide = vectors.astype(np.float64, copy=False)
    lengths = np.sqrt(np.vecdot(wide, wide))[..., None]
    scaled: NDArray[np.float64] = wide / np.where(lengths > 0, lengths, 1)
    return scaled


def ratio(numerator: Any, denominator: Any) -> Any:
    """Divide, with NaN where the denominator is not positive."""
    return numerator / np.where(np.asarray(denominator) > 0, denominator, np.nan)


def numbered(*keys: NDArray[Any]) -> NDArray[np.int64]:
    """Number the distinct combinations of these whole numbers, from 0."""
    numbers = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        numbers = np.unique(numbers * (int(key.max(initial=0)) + 1) + key, return_inverse=True)[1]
    return numbers


def sums_by(
    labels: NDArray[np.integer], values: NDArray[Any], count: int, weights: Floats | None = None
) -> Floats:
    """Add up the rows of `values` by label, in their order and in float64. The result has `count` rows."""
    from scipy import sparse

    rows = np.arange(len(labels))
    weights = np.ones(len(rows)) if weights is None else weights
    members = sparse.coo_array((weights, (labels, rows)), shape=(count, len(rows)))
    sums: Floats = members @ values.astype(np.float64, copy=False)
    return sums

"""The cosine of two vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def cosine(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Along the last axis, in float64. NaN where a vector is zero.

    Each pair is taken alone, so that equal pairs tie exactly wherever they stand, and equal vectors give 1.
    """
    a, b = first.astype(np.float64, copy=False), second.astype(np.float64, copy=False)
    with np.errstate(invalid="ignore"):
        values: NDArray[np.float64] = np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
    return np.clip(values, -1, 1)

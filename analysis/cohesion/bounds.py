"""Fast matrix products that are never too low, with which the search among centroids narrows its field.

The *score* of a centroid c for a vector x is x.c - |c|^2 / 2, which is greatest for the nearest c. Each class
here bounds all scores from above, whatever the rounding and the order of the sums. No centroid may be longer
than 1, and vectors may have any length.

Every rounding error but underflow is at most a small share of (|x|^2 + |c|^2) / 2. The part of c is added to
its bias in advance and the part of x is returned, so one long centroid does not loosen the others' bounds.
"""

from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...encoder.linear import Linear


class Bounds(NamedTuple):
    """No score of vector i is above `values[i] * units[i] + slack[i]`, which has a column for each centroid.

    `values` is on the product's device, and may end in columns of -inf. The rest lies beside the vectors.
    """

    values: Tensor
    units: Tensor
    slack: Tensor


def _float32_share(dim: int) -> float:
    """Return the share that covers sums of `dim` terms in float32, even if each step truncates.

    A step then loses at most 2^-23 of the sum of the terms' sizes, which is under |x|^2 + |c|^2. This is
    twice what all the steps can lose, and the other half covers the steps around the product.
    """
    return (dim + 16) * 2.0**-21


# Both sides are stretched by this, which keeps most numbers clear of float16's underflow. Their lengths are
# at most 1 and 1.12 before, so no sum passes 18,400, and float16 holds 65,504.
_STRETCH = 128
# Tensor cores are fast only if each side of a matrix is a multiple of this.
_ALIGNMENT = 8


class FloatProduct:
    """Bounds from a product in float16 or float32. It must run within `computing_on`, to sum in float32.

    The score is the dot product of (x, 1) and (c, bias), and the first is scaled to length 1. Rounding both
    sides and the result loses 3 eps / 2 of the sum of the terms' sizes, which a share of 4 eps covers.
    """

    def __init__(self, centroids: Tensor, device: torch.device, dtype: torch.dtype) -> None:
        self._count, dim = centroids.shape
        self._device = device
        self._padding = -(dim + 1) % _ALIGNMENT
        self._share = 4 * torch.finfo(dtype).eps + _float32_share(dim)
        # This holds even on a device that takes every number below `tiny` for 0.
        self._underflow = 4 * torch.finfo(dtype).tiny * (dim + 1) ** 0.5 * _STRETCH
        bias = -(1 - self._share) * centroids.square().sum(1, keepdim=True) / 2
        weight = torch.cat([centroids, bias], 1).mul_(_STRETCH).to(dtype)
        weight = F.pad(weight, (0, self._padding, 0, -self._count % _ALIGNMENT))
        self._linear = Linear(weight.to(device), None, dtype)

    def bounds(self, vectors: Tensor) -> Bounds:
        """Bound the scores of these float64 vectors."""
        squares = torch.linalg.vecdot(vectors, vectors)
        lengths = (squares + 1).sqrt()
        rows = F.pad(vectors, (0, 1), value=1).mul_((_STRETCH / lengths)[:, None]).to(self._linear.dtype)
        values = self._linear(F.pad(rows, (0, self._padding)).to(self._device))
        values[:, self._count :].fill_(-torch.inf)
        units = lengths / _STRETCH**2
        return Bounds(values, units, self._share * squares / 2 + self._underflow * units)


# A processor without VNNI adds two products of bytes in 16 bits, so one side gets only 7.
_ROW_LEVELS, _WEIGHT_LEVELS, _ZERO = 127, 63, 128
_TYPICAL_ROWS = 512
_LEAST_STEP = 1e-20
# More than float32 loses where the squares of a length underflow.
_UNDERFLOW = 1e-15


class QuantizedProduct:
    """Bounds from a product in 8-bit integers, on an x86 processor.

    With x' and c' for the rounded vectors, x.c <= x'.c' + |x - x'| |c| + |x'| |c - c'|.
    """

    def __init__(self, centroids: Tensor) -> None:
        count, dim = centroids.shape
        self._share = _float32_share(dim)
        levels, self._steps, errors = _quantized(centroids, _WEIGHT_LEVELS)
        self._weight = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), [_TYPICAL_ROWS, dim])
        # Rows are fed with _ZERO added. oneDNN can take that out, but works out this sum in every call.
        self._shift = -_ZERO * levels.sum(1) * self._steps
        lengths = centroids.norm(dim=1)
        self._terms = torch.stack([-(1 - self._share) * lengths**2 / 2, lengths, errors])
        self._zeros = torch.zeros(count, dtype=torch.int64)

    def bounds(self, vectors: Tensor) -> Bounds:
        """Bound the scores of these float64 vectors."""
        squares = torch.linalg.vecdot(vectors, vectors)
        lengths = (squares + 1).sqrt()
        levels, steps, errors = _quantized((vectors / lengths[:, None]).float(), _ROW_LEVELS)
        fed = (levels + _ZERO).to(torch.uint8)
        values: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(fed, 1.0, 0),
            *(self._weight, self._steps, self._zeros, self._shift),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        units = lengths * steps
        factors = torch.stack([(1 / units).float(), errors / steps, levels.norm(dim=1)], dim=1)
        values.addmm_(factors, self._terms)
        return Bounds(values, units, self._share * squares / 2 + _UNDERFLOW * lengths)


@cache
def can_quantize() -> bool:
    """Say whether 8-bit products work here. PyTorch's are private and for x86 only, so they are tried."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    signs = torch.randn(255, 512, generator=torch.Generator().manual_seed(0)).sign()
    centroids = torch.cat([signs, torch.ones(1, 512)]) / 512**0.5
    try:
        values, units, _ = QuantizedProduct(centroids).bounds(centroids.double())
    except (AttributeError, RuntimeError):
        return False
    scores = (centroids @ centroids.T - 0.5).double()
    return torch.allclose(values * units[:, None], scores, rtol=0, atol=_float32_share(512))


def _quantized(vectors: Tensor, top: int) -> tuple[Tensor, Tensor, Tensor]:
    """Round to whole numbers from -top to top. Also return each vector's step and its error's length."""
    steps = (vectors.abs().amax(dim=1) / top).clamp(min=_LEAST_STEP)
    levels = (vectors / steps[:, None]).round_()
    return levels, steps, torch.addcmul(vectors, levels, steps[:, None], value=-1).norm(dim=1)

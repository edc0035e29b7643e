"""A large float32 product from seven products of its quarters, not eight: Strassen's way, in Winograd's form.

A row is mixed with another on the way, so its rounding error is about three times a plain product's, and in
proportion to the larger of the two rows. That does not suit code that bounds the error of each row.
"""

from functools import cache

import torch
from torch import Tensor

from .linear import Linear, time_ratio

# Below these sizes the extra additions cost more than the eighth product.
_LEAST_ROWS, _LEAST_WIDTH = 768, 768
# The gain is smaller than a short trial's noise, so the trial only rules out a loss that recurs.
_CLEAR_LOSS = 1.05


class StrassenLinear(Linear):
    """Takes the plain way for few rows, or an odd number of them."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__(weight, bias, torch.float32, prepack=False)
        left, right = bias.detach().chunk(2)
        self._biases = left, right - left

    def __call__(self, x: Tensor, *, gelu: bool = False) -> Tensor:
        if not _halves(x):
            return super().__call__(x, gelu=gelu)
        out = self._product(x)
        return torch.ops.aten.gelu_(out) if gelu else out

    def plus(self, x: Tensor, residual: Tensor) -> Tensor:
        return self._product(x).add_(residual) if _halves(x) else super().plus(x, residual)

    def _product(self, x: Tensor) -> Tensor:
        out = x.new_empty(len(x), len(self.weight))
        a11, a12, a21, a22 = _quarters(x)
        b11, b12, b21, b22 = _quarters(self.weight.T)
        c11, c12, c21, c22 = _quarters(out)
        # The first product goes into all four quarters and the third into the right two: they carry the bias.
        torch.addmm(self._biases[0], a11, b11, out=c21)
        torch.addmm(c21, a12, b21, out=c11)
        # The weights' sums are made afresh, as keeping them would double a worker's memory.
        s, t = a21 + a22, b12 - b11
        torch.addmm(self._biases[1], s, t, out=c22)
        c21.addmm_(s.sub_(a11), torch.sub(b22, t, out=t))
        torch.add(c21, c22, out=c12).addmm_(s.sub_(a12), b22, alpha=-1)
        c21.addmm_(torch.sub(a11, a21, out=s), b22 - b12)
        c22.add_(c21)
        c21.addmm_(a22, t.sub_(b21), alpha=-1)
        return out


def suits_strassen(weight: Tensor, dtype: torch.dtype) -> bool:
    large = all(size >= _LEAST_WIDTH and size % 2 == 0 for size in weight.shape)
    return large and weight.device.type == "cpu" and dtype == torch.float32 and strassen_pays()


@cache
def strassen_pays() -> bool:
    """It trades arithmetic for memory traffic, which pays on some processors only."""
    x, weight, bias = torch.ones(1536, 768), torch.ones(1536, 768), torch.ones(1536)
    plain, halved = Linear(weight, bias, torch.float32), StrassenLinear(weight, bias)
    return any(time_ratio(lambda: halved(x), lambda: plain(x), 3) < _CLEAR_LOSS for _ in range(3))


def _halves(x: Tensor) -> bool:
    return len(x) >= _LEAST_ROWS and len(x) % 2 == 0


def _quarters(matrix: Tensor) -> list[Tensor]:
    return [quarter for half in matrix.chunk(2) for quarter in half.chunk(2, dim=1)]

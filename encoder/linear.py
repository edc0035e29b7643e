"""Frozen linear layers, prepacked for oneDNN where that is available and faster."""

import time
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

_TYPICAL_ROWS = 1024
# On a busy machine a short trial can show a tie where oneDNN is a fifth slower.
_CLEAR_WIN = 0.9


class Linear:
    """`x @ weight.T + bias`, with GELU or a residual addition fused in where the backend can."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, *, prepack: bool | None = None
    ) -> None:
        self.dtype = dtype
        self.bias = None if bias is None else bias.detach().to(dtype)
        self.weight = weight.detach().to(dtype)
        self.prepacked = weight.device.type == "cpu" and (onednn_wins(dtype) if prepack is None else prepack)
        if self.prepacked:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), _TYPICAL_ROWS)

    def __call__(self, x: Tensor, *, gelu: bool = False) -> Tensor:
        x = x.to(self.dtype)
        if self.prepacked:
            fused: tuple[object, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
            out: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, *fused)
            return out
        out = F.linear(x, self.weight, self.bias)
        return torch.ops.aten.gelu_(out) if gelu else out

    def plus(self, x: Tensor, residual: Tensor) -> Tensor:
        """`residual + self(x)`, in the residual's float32."""
        if not self.prepacked and self.bias is not None and self.dtype == residual.dtype:
            return (residual + self.bias).addmm_(x, self.weight.T)  # one pass over the rows fewer
        out = self(x)
        return out.add_(residual) if out.dtype == residual.dtype else residual + out


@cache
def onednn_wins(dtype: torch.dtype) -> bool:
    """The oneDNN operators are private to PyTorch, so try them: they must work, and be faster."""
    generator = torch.Generator().manual_seed(0)
    x, weight = (torch.randn(rows, 768, generator=generator) / 28 for rows in (384, 1536))
    plain = Linear(weight, None, dtype, prepack=False)
    try:
        packed = Linear(weight, None, dtype, prepack=True)
        if not torch.allclose(packed(x, gelu=True), plain(x, gelu=True), atol=1e-2):
            return False
    except (AttributeError, RuntimeError):
        return False

    def use(layer: Linear) -> None:
        for gelu in (False, False, True):  # as in a layer: on some processors the fused GELU is slow
            layer(x, gelu=gelu)

    return time_ratio(lambda: use(packed), lambda: use(plain), 4) < _CLEAR_WIN


def time_ratio(first: Callable[[], object], second: Callable[[], object], rounds: int) -> float:
    """Of this process's processor time, in each one's best round: other work must not decide."""
    best = {first: float("inf"), second: float("inf")}
    for _ in range(rounds):
        for way in best:
            began = time.process_time()
            way()
            best[way] = min(best[way], time.process_time() - began)
    return best[first] / max(best[second], 1e-9)

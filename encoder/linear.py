"""Frozen linear layers, prepacked for oneDNN on the processors where that is faster."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_TYPICAL_ROWS = 1024


def uses_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether to use oneDNN, which can be twice as fast with AVX-512, and a fifth slower with AVX2."""
    return (
        device.type == "cpu"
        and dtype != torch.float16
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")  # private to PyTorch, and not in every build
    )


class Linear:
    """`x @ weight.T + bias`, with GELU or a residual addition fused in where the backend can."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.bias = None if bias is None else bias.detach().to(dtype)
        self.weight = weight.detach().to(dtype)
        self.prepacked = uses_onednn(weight.device, dtype)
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


class DifferentiableLinear:
    """A linear layer with a gradient for its input alone, so that both directions are frozen products."""

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        self._directions = Linear(weight, bias, dtype), Linear(weight.T, None, dtype)

    def __call__(self, x: Tensor, *, gelu: bool = False) -> Tensor:
        out: Tensor = _Product.apply(x, *self._directions)  # type: ignore[no-untyped-call]
        return F.gelu(out) if gelu else out

    def plus(self, x: Tensor, residual: Tensor) -> Tensor:
        return self(x) + residual


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, linear: Linear, transposed: Linear) -> Tensor:
        ctx.transposed = transposed
        return _product(linear, rows)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _product(ctx.transposed, gradients[0]), None, None


def _product(linear: Linear, rows: Tensor) -> Tensor:
    if len(rows) == 1:
        # A lone row gets a kernel that rounds differently, and an optimiser would amplify the difference.
        return linear(rows.repeat(2, 1))[:1].clone()
    return linear(rows.contiguous())

"""The BERT family's pass with a gradient for the input alone.

Inputs of all lengths share each matrix product, without padding, and the last layer finishes only the rows
that are read. Both directions of a linear layer are frozen products, prepacked where that is faster.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .cloze import ClozeBatch
from .linear import Linear
from .packed import attention_by_length, padded_attention
from .source import ModelSource


def _product(linear: Linear, rows: Tensor) -> Tensor:
    if len(rows) == 1:
        # A lone row gets a kernel that rounds differently, and an optimiser would amplify the difference.
        return linear(rows.repeat(2, 1))[:1].clone()
    return linear(rows.contiguous())


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, dense: "_Dense") -> Tensor:
        ctx.transposed = dense.transposed
        return _product(dense.linear, rows)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _product(ctx.transposed, gradients[0]), None


class _Dense:
    """One differentiable product for linear layers that read the same input."""

    def __init__(self, *parts: Any) -> None:
        weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        self.linear = Linear(weight, bias, torch.float32)
        self.transposed = Linear(weight.T, None, torch.float32)

    def __call__(self, rows: Tensor) -> Tensor:
        out: Tensor = _Product.apply(rows, self)  # type: ignore[no-untyped-call]
        return out


@dataclass(frozen=True)
class _Layer:
    qkv: _Dense
    mix: _Dense
    mix_norm: torch.nn.Module
    up: _Dense
    down: _Dense
    down_norm: torch.nn.Module


class FrozenBert:
    name = "frozen"

    def __init__(self, network: Any, source: ModelSource) -> None:
        self._embeddings = network.base_model.embeddings
        self._head = network.cls if network.config.model_type == "bert" else network.lm_head
        self._heads = network.config.num_attention_heads
        self._source = source
        self._attention = attention_by_length if network.device.type == "cpu" else padded_attention
        self._layers = [
            _Layer(
                qkv=_Dense(layer.attention.self.query, layer.attention.self.key, layer.attention.self.value),
                mix=_Dense(layer.attention.output.dense),
                mix_norm=layer.attention.output.LayerNorm,
                up=_Dense(layer.intermediate.dense),
                down=_Dense(layer.output.dense),
                down_norm=layer.output.LayerNorm,
            )
            for layer in network.base_model.encoder.layer
        ]

    def states(self, batch: ClozeBatch, vectors: Tensor, rows: Tensor) -> Tensor:
        """The last layer's output at `rows`."""
        x: Tensor = self._embeddings(
            inputs_embeds=batch.words(self._embeddings.word_embeddings, vectors)[None],
            token_type_ids=batch.pieces.segments[None] * self._source.has_segments,
            position_ids=batch.pieces.positions[None] + self._source.first_position,
        )[0]
        attend = self._attention(batch.pieces)
        for layer in self._layers:
            context = attend(layer.qkv(x).view(len(x), 3, self._heads, -1)).flatten(1)
            if layer is self._layers[-1]:
                x, context = x[rows], context[rows]
            x = layer.mix_norm(layer.mix(context) + x)
            x = layer.down_norm(layer.down(F.gelu(layer.up(x))) + x)
        return x

    def logits(self, batch: ClozeBatch, vectors: Tensor, rows: Tensor) -> Tensor:
        out: Tensor = self._head(self.states(batch, vectors, rows))
        return out

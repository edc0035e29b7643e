"""The BERT family's forward pass over unpadded batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .batch import Batch
from .linear import Linear
from .source import ModelSource
from .strassen import StrassenLinear, suits_strassen

_FAMILY = frozenset({"bert", "roberta", "xlm-roberta", "camembert"})

# (pieces, 3, heads, head size) queries, keys and values -> (pieces, heads, head size)
Attention = Callable[[Tensor], Tensor]


def can_pack(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type in _FAMILY and absolute and config.hidden_act == "gelu"


@dataclass(frozen=True)
class _Layer:
    qkv: Linear
    mix: Linear
    mix_norm: torch.nn.Module
    up: Linear
    down: Linear
    down_norm: torch.nn.Module

    @classmethod
    def of(cls, layer: Any, dtype: torch.dtype) -> "_Layer":
        def linear(*parts: Any) -> Linear:
            weight = torch.cat([part.weight for part in parts])
            bias = torch.cat([part.bias for part in parts])
            if suits_strassen(weight, dtype):
                return StrassenLinear(weight, bias)
            return Linear(weight, bias, dtype)

        attention = layer.attention.self
        return cls(
            qkv=linear(attention.query, attention.key, attention.value),
            mix=linear(layer.attention.output.dense),
            mix_norm=layer.attention.output.LayerNorm,
            up=linear(layer.intermediate.dense),
            down=linear(layer.output.dense),
            down_norm=layer.output.LayerNorm,
        )


class PackedBert:
    """Every product runs over real pieces only. Only attention knows where an input ends."""

    name = "packed"

    def __init__(self, model: Any, source: ModelSource, dtype: torch.dtype) -> None:
        self._embeddings = model.embeddings
        self._layers = [_Layer.of(layer, dtype) for layer in model.encoder.layer]
        self._heads = model.config.num_attention_heads
        self._source = source
        # A call for each input suits a CPU. On a GPU the calls would cost more than padding does.
        self.attention = attention_by_length if model.device.type == "cpu" else padded_attention

    @property
    def segment_encodings(self) -> Tensor:
        encodings: Tensor = self._embeddings.token_type_embeddings.weight
        return encodings

    @property
    def norms(self) -> list[torch.nn.Module]:
        """The embedding layer's LayerNorm, then each layer's two."""
        later = [norm for layer in self._layers for norm in (layer.mix_norm, layer.down_norm)]
        return [self._embeddings.LayerNorm, *later]

    def __call__(self, batch: Batch, layers: Sequence[int]) -> list[Tensor]:
        x = self._embeddings(
            input_ids=batch.ids[None],
            token_type_ids=batch.segments[None] * self._source.has_segments,
            position_ids=batch.positions[None] + self._source.first_position,
        )[0]
        attend = self.attention(batch)
        kept = {0: x}
        for number, layer in enumerate(self._layers[: max(layers)], start=1):
            context = attend(layer.qkv(x).view(len(x), 3, self._heads, -1))
            x = layer.mix_norm(layer.mix.plus(context.flatten(1), x))
            x = layer.down_norm(layer.down.plus(layer.up(x, gelu=True), x))
            if number in layers:
                kept[number] = x
        return [kept[number] for number in layers]


def attention_by_length(batch: Batch) -> Attention:
    """One call for each run of inputs of equal length."""
    runs = [(len(list(same)), length) for length, same in groupby(batch.lengths)]
    sizes = [count * length for count, length in runs]

    def attend(qkv: Tensor) -> Tensor:
        parts = []
        for run, part in zip(runs, qkv.split(sizes), strict=True):
            query, key, value = part.unflatten(0, run).permute(2, 0, 3, 1, 4)
            parts.append(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(0, 1))
        return torch.cat(parts)

    return attend


def padded_attention(batch: Batch) -> Attention:
    """One masked call for the batch."""
    real = batch.real()
    slots = real.flatten().nonzero()[:, 0]

    def attend(qkv: Tensor) -> Tensor:
        padded = qkv.new_zeros(real.numel(), *qkv.shape[1:]).index_copy_(0, slots, qkv)
        query, key, value = padded.unflatten(0, real.shape).permute(2, 0, 3, 1, 4)
        context = F.scaled_dot_product_attention(query, key, value, attn_mask=real[:, None, None, :])
        return context.transpose(1, 2).flatten(0, 1)[slots]

    return attend

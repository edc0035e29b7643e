"""The BERT family's forward pass over inputs that lie end to end, with no padding."""

from collections.abc import Callable, Sequence
from itertools import accumulate, groupby
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .batch import Batch
from .linear import DifferentiableLinear, Linear
from .source import ModelSource

_FAMILY = frozenset({"bert", "roberta", "xlm-roberta", "camembert"})

LinearKind = type[Linear] | type[DifferentiableLinear]


# (pieces, 3, heads, head size) queries, keys and values -> (pieces, heads, head size)
Attention = Callable[[Tensor], Tensor]


def can_pack(config: Any) -> bool:
    """Whether `PackedBert` implements a model with this configuration."""
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    both_ways = not getattr(config, "is_decoder", False)
    return config.model_type in _FAMILY and absolute and both_ways and config.hidden_act == "gelu"


class PackedBert:
    """BERT's layers, with every product over real pieces only. Only attention knows where an input ends."""

    name = "packed"

    def __init__(
        self, model: Any, source: ModelSource, dtype: torch.dtype, linear: LinearKind = Linear
    ) -> None:
        self.embeddings, self._source = model.embeddings, source
        self.layers = [_Layer(layer, linear, dtype) for layer in model.encoder.layer]

    def embed(self, batch: Batch, words: Tensor) -> Tensor:
        """Return layer 0, from each piece's word embedding."""
        x: Tensor = self.embeddings(
            inputs_embeds=words[None],
            token_type_ids=batch.segments[None] * self._source.has_segments,
            position_ids=batch.positions[None] + self._source.first_position,
        )
        return x[0]

    def __call__(self, batch: Batch, layers: Sequence[int]) -> list[Tensor]:
        attend = attention_for(batch)
        x = self.embed(batch, self.embeddings.word_embeddings(batch.ids))
        kept = {0: x}
        for number, layer in enumerate(self.layers[: max(layers)], start=1):
            x = layer(x, attend)
            if number in layers:
                kept[number] = x
        return [kept[number] for number in layers]


class _Layer:
    """One transformer layer, with its queries, keys and values from a single product."""

    def __init__(self, layer: Any, linear: LinearKind, dtype: torch.dtype) -> None:
        attention = layer.attention.self
        parts = attention.query, attention.key, attention.value
        weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        self.heads = attention.num_attention_heads
        self.qkv = linear(weight, bias, dtype)
        self.mix, self.up, self.down = (
            linear(part.dense.weight, part.dense.bias, dtype)
            for part in (layer.attention.output, layer.intermediate, layer.output)
        )
        self.mix_norm, self.down_norm = layer.attention.output.LayerNorm, layer.output.LayerNorm

    def __call__(self, x: Tensor, attend: Attention, rows: Tensor | None = None) -> Tensor:
        """The output at `rows`, or at all."""
        context = attend(self.qkv(x).view(len(x), 3, self.heads, -1)).flatten(1)
        if rows is not None:
            x, context = x[rows], context[rows]
        x = self.mix_norm(self.mix.plus(context, x))
        out: Tensor = self.down_norm(self.down.plus(self.up(x, gelu=True), x))
        return out


def attention_for(batch: Batch) -> Attention:
    """Return attention that stays within each of the batch's inputs."""
    return _variable_length(batch) if batch.ids.is_cuda else _by_length(batch)


def _by_length(batch: Batch) -> Attention:
    """Attend with one call for each run of inputs of equal length."""
    runs = [(len(list(same)), length) for length, same in groupby(batch.lengths)]
    sizes = [count * length for count, length in runs]

    def attend(qkv: Tensor) -> Tensor:
        parts = []
        for run, part in zip(runs, qkv.split(sizes), strict=True):
            query, key, value = part.unflatten(0, run).permute(2, 0, 3, 1, 4)
            parts.append(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(0, 1))
        return torch.cat(parts)

    return attend


def _variable_length(batch: Batch) -> Attention:
    """Attend with one call of the kernel behind nested tensors. Unlike FlashAttention, it takes float32."""
    starts = torch.tensor([0, *accumulate(batch.lengths)], dtype=torch.int32)
    starts = starts.to(batch.ids.device, non_blocking=True)  # the host need not wait for the batch before
    longest = max(batch.lengths)

    def attend(qkv: Tensor) -> Tensor:
        size = qkv.shape[-1]
        if size % 8:  # the kernel reads 16 bytes at a time
            qkv = F.pad(qkv, (0, -size % 8))
        context: Tensor = torch.ops.aten._efficient_attention_forward(
            *qkv[None].unbind(2),
            bias=None,
            cu_seqlens_q=starts,
            cu_seqlens_k=starts,
            max_seqlen_q=longest,
            max_seqlen_k=longest,
            dropout_p=0.0,
            custom_mask_type=0,
            compute_log_sumexp=qkv.requires_grad,
            scale=size**-0.5,
        )[0]
        return context.squeeze(0)[..., :size]

    return attend

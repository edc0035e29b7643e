"""The two passes of a masked model that give a gradient for the input alone: packed, and transformers'."""

from typing import Any

import torch
from torch import Tensor

from .attention import attention_for
from .cloze import ClozeBatch
from .linear import DifferentiableLinear
from .packed import PackedBert
from .source import ModelSource


class FrozenBert:
    """The BERT family's pass, without padding. The last layer finishes only the rows that are read."""

    name = "frozen"

    def __init__(self, network: Any, source: ModelSource) -> None:
        self._bert = PackedBert(network.base_model, source, torch.float32, DifferentiableLinear)
        self._head = network.cls if network.config.model_type == "bert" else network.lm_head

    def states(self, batch: ClozeBatch, vectors: Tensor, rows: Tensor) -> Tensor:
        """The last layer's output at `rows`."""
        attend, (*earlier, last) = attention_for(batch.pieces), self._bert.layers
        x = self._bert.embed(batch.pieces, batch.words(self._bert.embeddings.word_embeddings, vectors))
        for layer in earlier:
            x = layer(x, attend)
        return last(x, attend, rows)

    def logits(self, batch: ClozeBatch, vectors: Tensor, rows: Tensor) -> Tensor:
        out: Tensor = self._head(self.states(batch, vectors, rows))
        return out


class FrozenPadded:
    """Any masked model's pass, padded, as transformers defines it."""

    name = "transformers"

    def __init__(self, network: Any, source: ModelSource) -> None:
        self._network, self._source = network, source

    def states(self, batch: ClozeBatch, vectors: Tensor, rows: Tensor) -> Tensor:
        return self._run(self._network.base_model, batch, vectors, rows)

    def logits(self, batch: ClozeBatch, vectors: Tensor, rows: Tensor) -> Tensor:
        return self._run(self._network, batch, vectors, rows)

    def _run(self, module: Any, batch: ClozeBatch, vectors: Tensor, rows: Tensor) -> Tensor:
        real = batch.pieces.real()

        def padded(values: Tensor) -> Tensor:
            return values.new_zeros(*real.shape, *values.shape[1:]).index_put((real,), values)

        given = {"inputs_embeds": padded(batch.words(self._network.get_input_embeddings(), vectors))}
        if self._source.has_segments:
            given["token_type_ids"] = padded(batch.pieces.segments)
        out: Tensor = module(**given, attention_mask=real.long())[0]
        inputs, positions = real.nonzero()[rows].T
        return out[inputs, positions]

"""Equation 3 of Mickus et al.: what the residual connections alone carry of the segment encoding."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .batch import Batch, ModelInput
from .device import computing_on
from .forward import Encoder
from .packed import PackedBert


def segment_term(encoder: Encoder, given: ModelInput, layers: Sequence[int]) -> NDArray[np.float64] | None:
    """(layer, piece, dim): the second segment's encoding less the first's, times each gain over its sigma.

    The embedding layer's LayerNorm counts too. None for a model that is not built as the equation assumes.
    """
    forward = encoder.forward
    if not (isinstance(forward, PackedBert) and encoder.source.has_segments):
        return None
    first, second = forward.embeddings.token_type_embeddings.weight[:2].cpu().double()
    carried, thread = [(second - first)[None]], threading.get_ident()

    def watch(norm: Any, arguments: tuple[torch.Tensor]) -> None:
        if threading.get_ident() == thread:  # a worker's threads share one model
            variance = (
                arguments[0].reshape(len(given), -1).cpu().double().var(dim=1, correction=0, keepdim=True)
            )
            carried.append(carried[-1] * norm.weight.cpu().double() / (variance + norm.eps).sqrt())

    later = [norm for layer in forward.layers for norm in (layer.mix_norm, layer.down_norm)]
    with ExitStack() as hooks, torch.inference_mode(), computing_on(encoder.device, "one input"):
        for norm in (forward.embeddings.LayerNorm, *later):
            hooks.enter_context(norm.register_forward_pre_hook(watch))
        forward(Batch.of([given], encoder.device), layers)
    return np.stack([carried[1 + 2 * layer].numpy() for layer in layers])

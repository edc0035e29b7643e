"""Any encoder's forward pass, through transformers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .batch import Batch
from .errors import ModelError
from .source import ModelSource, folder_here


def load_model(source: ModelSource, device: torch.device) -> Any:
    """The bare encoder. Weights that transformers would make up at random are refused."""
    from transformers import AutoModel

    model, absent = load_weights(AutoModel, source)
    if missing := [key for key in absent if not key.startswith("pooler.")]:
        raise ModelError(f"{source.name}: the checkpoint lacks {len(missing)} weights, such as {missing[0]}")
    return model.to(device)


def load_weights(kind: Any, source: ModelSource) -> tuple[Any, list[str]]:
    """A model of one of transformers' `Auto` kinds, frozen and in float32, and the weights that it lacks."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    folder = folder_here(source)
    try:
        model, found = kind.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    except MemoryError:
        raise
    except Exception as error:  # safetensors, pickle and transformers each have their own
        raise ModelError(f"{source.name}: its weights do not load: {str(error).splitlines()[0]}") from None
    return model.eval().requires_grad_(False), sorted(found["missing_keys"])


class PaddedModel:
    """Pads a batch, runs the model as transformers defines it, and drops the padding again."""

    name = "transformers"

    def __init__(self, model: Any, source: ModelSource, dtype: torch.dtype) -> None:
        self._model, self._source, self._dtype = model, source, dtype

    def __call__(self, batch: Batch, layers: Sequence[int]) -> list[Tensor]:
        real = batch.real()

        def padded(values: Tensor, fill: int) -> Tensor:
            return values.new_full(real.shape, fill).masked_scatter_(real, values)

        given = {"input_ids": padded(batch.ids, self._model.config.pad_token_id or 0)}
        if self._source.has_segments:
            given["token_type_ids"] = padded(batch.segments, 0)
        with torch.autocast(real.device.type, self._dtype, enabled=self._dtype != torch.float32):
            states = self._model(**given, attention_mask=real.long(), output_hidden_states=True).hidden_states
        shape = (*real.shape, self._source.dim)
        if len(states) != self._source.depth + 1 or any(states[layer].shape != shape for layer in layers):
            raise ModelError(f"{self._source.name} is unsuitable: it does not give a vector a piece a layer")
        return [states[layer][real].float() for layer in layers]

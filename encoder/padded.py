"""Any model's forward pass, through transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ..errors import ModelError
from .batch import Batch
from .device import computing_on
from .early_exit import EarlyExit
from .kinds import ENCODER_DECODER
from .source import ModelSource, folder_here

_DEVICE_ERROR = 1e-3


def load_model(source: ModelSource, device: torch.device) -> Any:
    """The bare model, or its encoder. Weights that transformers would make up at random are refused."""
    from transformers import AutoModel

    model, absent = load_weights(AutoModel, source)
    if missing := [key for key in absent if not key.startswith(("pooler.", "decoder."))]:
        raise ModelError(f"{source.name}: the checkpoint lacks {len(missing)} weights, such as {missing[0]}")
    if source.kind == ENCODER_DECODER:
        model = model.get_encoder()
    model.config.use_cache = False
    return moved(model, source, device)


def moved(model: Any, source: ModelSource, device: torch.device) -> Any:
    """The model on a device, where it has to give what it gave on the CPU."""
    if device.type == "cpu":
        return model
    ids = torch.tensor([[model.config.vocab_size * step // 8 for step in range(1, 8)]])
    with computing_on(ids.device, source.name):
        expected = model.base_model(input_ids=ids)[0]
    with computing_on(device, source.name):
        found = model.to(device).base_model(input_ids=ids.to(device))[0].cpu()
    error = float((found - expected).norm() / expected.norm())
    # Damaged weights are not the device's fault, and are reported as such later.
    if expected.isfinite().all() and not error <= _DEVICE_ERROR:
        raise ModelError(
            f"{device} is unusable: its vectors from {source.name} differ from the CPU's by {error:.1e} of "
            "their length. Use --device cpu."
        )
    return model


def load_weights(kind: Any, source: ModelSource) -> tuple[Any, list[str]]:
    """A model of one of transformers' `Auto` kinds, frozen and in float32, and the weights that it lacks."""
    folder = folder_here(source)
    try:
        with quietly(), computing_on(torch.device("cpu"), source.name):
            model, found = kind.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
    except MemoryError:
        raise
    except Exception as error:  # safetensors, pickle and transformers each have their own
        raise ModelError(f"{source.name}: its weights do not load: {str(error).splitlines()[0]}") from None
    return model.eval().requires_grad_(False), sorted(found["missing_keys"])


@contextmanager
def quietly() -> Iterator[None]:
    """The user's own calls of transformers keep their warnings and bars."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


class PaddedModel:
    """Pads a batch, runs the model as transformers defines it, and drops the padding again."""

    name = "transformers"

    def __init__(
        self, model: Any, source: ModelSource, dtype: torch.dtype, early_exit: EarlyExit | None = None
    ) -> None:
        self._model, self._source, self._dtype, self._early_exit = model, source, dtype, early_exit

    def __call__(self, batch: Batch, layers: Sequence[int]) -> list[Tensor]:
        real = batch.real()

        def padded(values: Tensor, fill: int) -> Tensor:
            return values.new_full(real.shape, fill).masked_scatter_(real, values)

        filler = max(getattr(self._model.config, "pad_token_id", None) or 0, 0)
        given = {"input_ids": padded(batch.ids, filler), "attention_mask": real.long()}
        if self._source.has_segments:
            given["token_type_ids"] = padded(batch.segments, 0)
        with torch.autocast(real.device.type, self._dtype, enabled=self._dtype != torch.float32):
            states = self._early_exit(given, layers) if self._early_exit else self._of_all(given, layers)
        if len(states) != len(layers) or any(one.shape != (*real.shape, self._source.dim) for one in states):
            raise ModelError(f"{self._source.name} is unsuitable: it does not give a vector a piece a layer")
        return [state[real].float() for state in states]

    def _of_all(self, given: dict[str, Tensor], layers: Sequence[int]) -> list[Tensor]:
        states = self._model(**given, output_hidden_states=True).hidden_states
        return [states[layer] for layer in layers] if len(states) == self._source.depth + 1 else []

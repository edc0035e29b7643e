"""A decoder with its language-model head, which says how likely each next piece is."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import ModelError
from .batch import Batch, Batcher, ModelInput
from .device import choose_device, computing_on
from .nature import find_batching
from .padded import check_devices, load_weights
from .placement import Footprint, Layout, find_layout, resident, streamed
from .source import ModelSource, source_here

Floats = NDArray[np.float32]

# Each piece of a pass has a logit for every type, which is up to a megabyte.
_PASS_PIECES = {"cpu": 512, "cuda": 4096, "mps": 1024}
_LOADING = threading.Lock()


class CausalModel:
    """Gives three surprisals at each place, in nats and always from float32.

    They are those of the piece that `follows` there, of any piece among the `boundaries`, and of any other.
    """

    def __init__(self, network: Any, source: ModelSource, device: torch.device) -> None:
        self._network, self._source, self._device = network, source, device
        batching = find_batching(network.base_model, source, device)
        self._batcher = Batcher(device, _PASS_PIECES[device.type], padded=True, batching=batching)

    @torch.inference_mode()
    def surprisals(
        self, inputs: Sequence[ModelInput], follows: Sequence[NDArray[Any]], boundaries: NDArray[np.int64]
    ) -> list[Floats]:
        """Run the model. Each input's `follows` are for as many of its last places."""
        found: dict[int, Floats] = {}

        def work(members: list[int]) -> None:
            batch = Batch.of([inputs[member] for member in members], self._device)
            real = batch.real()
            given = {"input_ids": batch.ids}
            if self._source.has_segments:
                given["token_type_ids"] = batch.segments
            padded = {
                name: row.new_zeros(real.shape).masked_scatter_(real, row) for name, row in given.items()
            }
            logits = self._network(**padded, attention_mask=real.long()).logits
            for member, length, of_input in zip(members, batch.lengths, logits, strict=True):
                wanted = of_input[length - len(follows[member]) : length]
                found[member] = _surprisals(wanted, follows[member], boundaries)

        self._batcher.run([len(given) for given in inputs], work)
        return [found[number] for number in range(len(inputs))]

    @torch.inference_mode()
    def surprisals_from(
        self, states: NDArray[Any], follows: NDArray[Any], boundaries: NDArray[np.int64]
    ) -> Floats:
        """Put vectors of the last layer through the head alone. NaN means that the model has no such part."""
        found = np.full((len(states), 3), np.nan, np.float32)
        step = self._batcher.pieces
        with computing_on(self._device, "the language-model head"):
            for start in range(0, len(states), step):
                rows = slice(start, start + step)
                logits = self._head(torch.tensor(states[rows], device=self._device).float())
                if logits is not None:
                    found[rows] = _surprisals(logits, follows[rows], boundaries)
        return found

    def _head(self, states: Tensor) -> Tensor | None:
        """Run the network on a stand-in, and give its output matrix these states instead.

        So whatever an architecture does to its logits afterwards, such as capping or scaling them, is done.
        """
        thread = threading.get_ident()
        replaced = []

        def give_states(module: Any, given: Any) -> tuple[Tensor] | None:
            if threading.get_ident() != thread:  # a worker's threads share one model
                return None
            replaced.append(module)
            return (states[None],)

        matrix = self._network.get_output_embeddings()
        if getattr(matrix, "in_features", None) != states.shape[1]:
            return None
        with matrix.register_forward_pre_hook(give_states):
            logits: Tensor = self._network(input_ids=torch.tensor([[1]], device=self._device)).logits[0]
        return logits if replaced else None


def _surprisals(logits: Tensor, follows: NDArray[Any], boundaries: NDArray[np.int64]) -> Floats:
    logs = logits.float().log_softmax(dim=1)
    own = logs.gather(1, torch.tensor(follows, device=logs.device)[:, None])
    is_boundary = torch.from_numpy(np.isin(np.arange(logs.shape[1]), boundaries)).to(logs.device)
    masses = logs.exp_() @ torch.stack([is_boundary, ~is_boundary], dim=1).float()
    return (-torch.cat([own, masses.log()], dim=1)).cpu().numpy()


def load_causal_model(source: ModelSource, device: str = "auto") -> CausalModel:
    """Load a decoder with its head. One whose head would be made up at random is refused."""
    from transformers import AutoModelForCausalLM

    where = choose_device(device)
    checkpoint, missing = load_weights(AutoModelForCausalLM, source_here(source))
    if missing:
        raise ModelError(
            f"{source.name} has no trained language-model head (it lacks {missing[0]}), so its predictions "
            "would be random. Use a language model, such as openai-community/gpt2."
        )
    checkpoint.config.use_cache = False
    layout = find_layout(Footprint.of(checkpoint, source, torch.float32), where)
    check_devices(checkpoint, source, layout or Layout(where))
    if layout is None:
        return CausalModel(streamed(checkpoint, source, Layout(where)), source, where)
    return CausalModel(resident(checkpoint, source, layout, torch.float32), source, where)


def resident_causal_model(source: ModelSource, device: str) -> CausalModel:
    """Return this process's model, which is loaded once however many threads ask for it."""
    with _LOADING:
        return _last_loaded(source, device)


_last_loaded = lru_cache(maxsize=1)(load_causal_model)

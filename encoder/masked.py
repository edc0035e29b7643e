"""A masked language model that takes any vector in place of one word's embedding."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .cloze import Cloze, ClozeBatch
from .device import choose_device
from .errors import ModelError
from .frozen import FrozenBert
from .packed import can_pack
from .padded import load_weights
from .source import ModelSource

Floats = NDArray[np.float32]

# A gradient keeps about half a megabyte for each piece of bert-base.
_PASS_PIECES = {"cpu": 512, "cuda": 4096}
_LOADING = threading.Lock()


class _Transformers:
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


@dataclass(frozen=True)
class MaskedModel:
    """Always float32, on CUDA too: a line search compares losses that differ in the fourth digit."""

    forward: FrozenBert | _Transformers
    table: torch.nn.Module
    device: torch.device
    # The standard deviation with which the model's own embeddings were initialised.
    start_spread: float

    def embeddings(self, clozes: Sequence[Cloze]) -> Floats:
        """The focus pieces' own input embeddings."""
        return _array(self.table(torch.tensor([one.ids[one.focus] for one in clozes], device=self.device)))

    def targets(self, inputs: Sequence[tuple[int, ...]], positions: Sequence[int]) -> Floats:
        """The last layer's output at one position of each single-sentence input, with nothing masked."""
        whole = [
            Cloze(ids, (0,) * len(ids), at, mask=len(ids) - 1)
            for ids, at in zip(inputs, positions, strict=True)
        ]
        return self.outputs(whole, self.embeddings(whole))

    def outputs(self, clozes: Sequence[Cloze], vectors: Floats) -> Floats:
        """The last layer's output at each cloze's focus."""
        parts: dict[int, Floats] = {}
        for members, batch in self._passes(clozes):
            states = self.forward.states(batch, self._tensor(vectors[members]), batch.focus)
            parts.update(zip(members, _array(states), strict=True))
        return np.stack([parts[number] for number in range(len(clozes))])

    def loss_and_gradient(
        self, clozes: Sequence[Cloze], vectors: Floats, targets: Floats
    ) -> tuple[NDArray[np.float64], Floats]:
        """Each cloze's summed squared distance to its target, and the gradient for its vector."""
        losses, gradients = np.empty(len(clozes)), np.empty_like(vectors)
        for members, batch in self._passes(clozes):
            with torch.enable_grad():
                leaves = self._tensor(vectors[members]).requires_grad_()
                states = self.forward.states(batch, leaves, batch.focus)
            residuals = states.detach() - self._tensor(targets[members])
            gradients[members] = _array(torch.autograd.grad(states, leaves, 2 * residuals)[0])
            losses[members] = np.square(_array(residuals), dtype=np.float64).sum(axis=1)
        return losses, gradients

    def predict(
        self, clozes: Sequence[Cloze], vectors: Floats, top: int, *, at_focus: bool = False
    ) -> tuple[NDArray[np.int64], Floats]:
        """The likeliest types at each cloze's mask (or focus), and their probabilities."""
        ids, probabilities = np.empty((len(clozes), top), np.int64), np.empty((len(clozes), top), np.float32)
        for members, batch in self._passes(clozes):
            rows = batch.focus if at_focus else batch.mask
            best = self.forward.logits(batch, self._tensor(vectors[members]), rows).softmax(dim=1).topk(top)
            ids[members], probabilities[members] = best.indices.cpu().numpy(), _array(best.values)
        return ids, probabilities

    def _passes(self, clozes: Sequence[Cloze]) -> Iterator[tuple[list[int], ClozeBatch]]:
        """Longest first, in passes of bounded size."""
        waiting = sorted(range(len(clozes)), key=lambda at: -len(clozes[at]))
        while waiting:
            count = max(1, _PASS_PIECES[self.device.type] // len(clozes[waiting[0]]))
            members, waiting = waiting[:count], waiting[count:]
            yield members, ClozeBatch.of([clozes[at] for at in members], self.device)

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy()


def load_masked_model(source: ModelSource, device: str = "auto") -> MaskedModel:
    """The frozen path where the model allows it and it agrees with transformers; otherwise transformers."""
    where = choose_device(device)
    network = _network(source).to(where)
    spread = float(getattr(network.config, "initializer_range", 0.02))
    plain = MaskedModel(_Transformers(network, source), network.get_input_embeddings(), where, spread)
    if can_pack(network.config):
        fast = replace(plain, forward=FrozenBert(network, source))
        if _agrees(fast, network):
            return fast
        warnings.warn("the frozen path differs from transformers; not using it", stacklevel=2)
    if not _agrees(plain, network):
        raise ModelError(f"{source.name} is unsuitable: a word's embedding does not give what its id gives")
    return plain


def resident_masked_model(source: ModelSource, device: str) -> MaskedModel:
    """This process's model, loaded once however many threads ask for it."""
    with _LOADING:
        return _last_loaded(source, device)


_last_loaded = lru_cache(maxsize=1)(load_masked_model)


def _network(source: ModelSource) -> Any:
    from transformers import AutoModelForMaskedLM

    network, missing = load_weights(AutoModelForMaskedLM, source)
    if missing:
        raise ModelError(
            f"{source.name} has no trained masked-LM head (it lacks {missing[0]}), so its predictions would "
            "be random. Use a masked language model, such as google-bert/bert-base-cased."
        )
    return network


def _agrees(model: MaskedModel, network: Any) -> bool:
    """Whether a piece's own embedding, put in its place, gives what the piece's id gives."""
    ids = tuple(network.config.vocab_size * step // 8 for step in range(1, 8))
    # The longer one beside it shows whether padding leaks in.
    clozes = [Cloze(one, (0,) * len(one), focus=2, mask=4) for one in (ids[:5], ids)]
    expected = _array(network.base_model(input_ids=torch.tensor([ids[:5]], device=model.device))[0][0, 2])
    try:
        found = model.outputs(clozes, model.embeddings(clozes))[0]
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False
    return bool(np.linalg.norm(found - expected) <= 1e-3 * np.linalg.norm(expected))

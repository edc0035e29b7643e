"""A masked language model that takes any vector in place of one word's embedding."""

import threading
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import ModelError
from .batcher import Batcher
from .cloze import Cloze, ClozeBatch
from .device import choose_device, computing_on
from .frozen import FrozenBert, FrozenPadded
from .packed import can_pack
from .padded import load_weights, moved
from .source import ModelSource

Floats = NDArray[np.float32]

# A gradient keeps about half a megabyte for each piece of bert-base.
_PASS_PIECES = {"cpu": 512, "cuda": 4096, "mps": 2048}
_LOADING = threading.Lock()


class MaskedModel:
    """Always float32, on CUDA too: a line search compares losses that differ in the fourth digit."""

    def __init__(self, forward: FrozenBert | FrozenPadded, network: Any) -> None:
        self.forward, self.table = forward, network.get_input_embeddings()
        self.device: torch.device = network.device
        self.batcher = Batcher(self.device, _PASS_PIECES[self.device.type], padded=forward.name != "frozen")
        # The standard deviation with which the model's own embeddings were initialised.
        self.start_spread = float(getattr(network.config, "initializer_range", 0.02))

    def embeddings(self, clozes: Sequence[Cloze]) -> Floats:
        """The focus pieces' own input embeddings."""
        ids = torch.tensor([one.ids[one.focus] for one in clozes])
        with computing_on(self.device, "the embeddings"):
            return _array(self.table(ids.to(self.device)))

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

        def work(members: list[int], batch: ClozeBatch) -> None:
            states = self.forward.states(batch, self._tensor(vectors[members]), batch.focus)
            parts.update(zip(members, _array(states), strict=True))

        self._passes(clozes, work)
        return np.stack([parts[number] for number in range(len(clozes))])

    def loss_and_gradient(
        self, clozes: Sequence[Cloze], vectors: Floats, targets: Floats
    ) -> tuple[NDArray[np.float64], Floats]:
        """Each cloze's summed squared distance to its target, and the gradient for its vector."""
        losses, gradients = np.empty(len(clozes)), np.empty_like(vectors)

        def work(members: list[int], batch: ClozeBatch) -> None:
            with torch.enable_grad():
                leaves = self._tensor(vectors[members]).requires_grad_()
                states = self.forward.states(batch, leaves, batch.focus)
            residuals = states.detach() - self._tensor(targets[members])
            gradients[members] = _array(torch.autograd.grad(states, leaves, 2 * residuals)[0])
            losses[members] = np.square(_array(residuals), dtype=np.float64).sum(axis=1)

        self._passes(clozes, work)
        return losses, gradients

    def predict(
        self, clozes: Sequence[Cloze], vectors: Floats, top: int, *, at_focus: bool = False
    ) -> tuple[NDArray[np.int64], Floats]:
        """The likeliest types at each cloze's mask (or focus), and their probabilities."""
        ids, probabilities = np.empty((len(clozes), top), np.int64), np.empty((len(clozes), top), np.float32)

        def work(members: list[int], batch: ClozeBatch) -> None:
            rows = batch.focus if at_focus else batch.mask
            best = self.forward.logits(batch, self._tensor(vectors[members]), rows).softmax(dim=1).topk(top)
            ids[members], probabilities[members] = best.indices.cpu().numpy(), _array(best.values)

        self._passes(clozes, work)
        return ids, probabilities

    def _passes(self, clozes: Sequence[Cloze], work: Callable[[list[int], ClozeBatch], None]) -> None:
        self.batcher.run(
            [len(one) for one in clozes],
            lambda members: work(members, ClozeBatch.of([clozes[at] for at in members], self.device)),
        )

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy()


def load_masked_model(source: ModelSource, device: str = "auto") -> MaskedModel:
    """The frozen path where the model allows it and it agrees with transformers; otherwise transformers."""
    where = choose_device(device)
    with computing_on(where, source.name):
        network = moved(_network(source), source, where)
        plain = MaskedModel(FrozenPadded(network, source), network)
        if can_pack(network.config):
            fast = MaskedModel(FrozenBert(network, source), network)
            if _agrees(fast, network, gradient_of=plain):
                return fast
            warnings.warn("the frozen path differs from transformers; not using it", stacklevel=2)
        if _agrees(plain, network):
            return plain
    raise ModelError(f"{source.name} is unsuitable: a word's embedding does not give what its id gives")


def resident_masked_model(source: ModelSource, device: str) -> MaskedModel:
    """This process's model, loaded once however many threads ask for it."""
    with _LOADING:
        return _last_loaded(source, device)


_last_loaded = lru_cache(maxsize=1)(load_masked_model)


def _network(source: ModelSource) -> Any:
    from transformers import AutoModelForMaskedLM

    source.require_masked_head()
    network, missing = load_weights(AutoModelForMaskedLM, source)
    if missing:
        raise ModelError(
            f"{source.name} has no trained masked-LM head (it lacks {missing[0]}), so its predictions would "
            "be random. Use a masked language model, such as google-bert/bert-base-cased."
        )
    return network


def _agrees(model: MaskedModel, network: Any, gradient_of: MaskedModel | None = None) -> bool:
    """Whether a piece's own embedding, put in its place, gives what its id gives; and the same gradient."""
    ids = tuple(network.config.vocab_size * step // 8 for step in range(1, 8))
    # The longer one beside it shows whether padding leaks in.
    clozes = [Cloze(one, (0,) * len(one), focus=2, mask=4) for one in (ids[:5], ids)]
    expected = _array(network.base_model(input_ids=torch.tensor([ids[:5]], device=model.device))[0][0, 2])
    try:
        vectors = model.embeddings(clozes)
        pairs = [(model.outputs(clozes, vectors)[0], expected)]
        if gradient_of:
            targets = np.random.default_rng(0).standard_normal(vectors.shape, np.float32)
            ours, theirs = (
                one.loss_and_gradient(clozes, vectors, targets)[1] for one in (model, gradient_of)
            )
            pairs.append((ours, theirs))
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False
    return all(np.linalg.norm(found - right) <= 1e-3 * np.linalg.norm(right) for found, right in pairs)

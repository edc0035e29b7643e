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
from .batch import Batcher, Cloze, ClozeBatch
from .device import choose_device, computing_on
from .linear import DifferentiableLinear
from .nature import find_batching
from .packed import PackedBert, attention_for, can_pack
from .padded import check_devices, load_weights
from .placement import Footprint, Layout, plain, room_on
from .source import ModelSource, source_here

Floats = NDArray[np.float32]

# A gradient keeps about half a megabyte for each piece of bert-base.
_PASS_PIECES = {"cpu": 512, "cuda": 4096, "mps": 2048}
_LOADING = threading.Lock()


class FrozenBert:
    """The BERT family's pass, without padding. The last layer finishes only the rows that are read."""

    name = "frozen"

    def __init__(self, network: Any, source: ModelSource) -> None:
        self._bert = PackedBert(network.base_model, source, torch.float32, DifferentiableLinear)
        self._head = network.cls if network.config.model_type == "bert" else network.lm_head

    def states(self, batch: ClozeBatch, vectors: Tensor, rows: Tensor) -> Tensor:
        """The last layer's output at `rows`."""
        attend = attention_for(batch.pieces)
        *earlier, last = self._bert.layers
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


class MaskedModel:
    """Gives the outputs, gradients and predictions of clozes, with given vectors at their foci.

    It is always float32, on CUDA too: a line search compares losses that differ in the fourth digit.
    """

    def __init__(self, forward: FrozenBert | FrozenPadded, network: Any) -> None:
        self.forward, self.table = forward, network.get_input_embeddings()
        self._network = network
        self.device: torch.device = network.device
        self.batcher = Batcher(self.device, _PASS_PIECES[self.device.type], padded=forward.name != "frozen")
        # The standard deviation with which the model's own embeddings were initialised.
        self.start_spread = float(getattr(network.config, "initializer_range", 0.02))

    def embeddings(self, clozes: Sequence[Cloze]) -> Floats:
        """The focus pieces' own input embeddings."""
        ids = torch.tensor([cloze.ids[cloze.focus] for cloze in clozes])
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
        """The likeliest types at each cloze's mask (or focus), and their probabilities.

        There are `top` of them, or all the vocabulary's types if it has fewer.
        """
        top = min(top, len(self.table.weight))
        ids, probabilities = np.empty((len(clozes), top), np.int64), np.empty((len(clozes), top), np.float32)

        def work(members: list[int], batch: ClozeBatch) -> None:
            rows = batch.focus if at_focus else batch.mask
            best = self.forward.logits(batch, self._tensor(vectors[members]), rows).softmax(dim=1).topk(top)
            ids[members], probabilities[members] = best.indices.cpu().numpy(), _array(best.values)

        self._passes(clozes, work)
        return ids, probabilities

    def surprisals(self, clozes: Sequence[Cloze], answers: Sequence[int]) -> Floats:
        """Return the surprisal, in nats, of each cloze's answer at its mask."""
        found, vectors = np.empty(len(clozes), np.float32), self.embeddings(clozes)

        def work(members: list[int], batch: ClozeBatch) -> None:
            logits = self.forward.logits(batch, self._tensor(vectors[members]), batch.mask)
            right = torch.tensor([answers[member] for member in members], device=self.device)
            found[members] = _array(torch.nn.functional.cross_entropy(logits, right, reduction="none"))

        self._passes(clozes, work)
        return found

    def head_scores(self, states: Floats) -> Floats:
        """Put vectors of the last layer through the masked-LM head, and return their logits for each type.

        The head's bias is left out, since it favours frequent words whatever the vector says.
        """
        thread = threading.get_ident()

        def give_states(module: Any, inputs: Any, output: Any) -> None:
            if threading.get_ident() == thread:
                output["last_hidden_state"] = self._tensor(states)[None]

        # Each architecture has its own head, so the network runs on a stand-in, whose states are replaced.
        stand_in = torch.arange(1, 6, device=self.device)[None]
        with (
            computing_on(self.device, "the masked-LM head"),
            self._network.base_model.register_forward_hook(give_states),
        ):
            logits = self._network(input_ids=stand_in, return_dict=True).logits[0]
        bias = getattr(self._network.get_output_embeddings(), "bias", None)
        return _array(logits if bias is None else logits - bias)

    def _passes(self, clozes: Sequence[Cloze], work: Callable[[list[int], ClozeBatch], None]) -> None:
        self.batcher.run(
            [len(cloze) for cloze in clozes],
            lambda members: work(members, ClozeBatch.of([clozes[at] for at in members], self.device)),
        )

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy()


def load_masked_model(source: ModelSource, device: str = "auto") -> MaskedModel:
    """Load a model on the frozen path if that agrees with transformers, and otherwise on transformers'."""
    where = choose_device(device)
    with computing_on(where, source.name):
        network = _network(source, where)
        padded = MaskedModel(FrozenPadded(network, source), network)
        if can_pack(network.config):
            fast = MaskedModel(FrozenBert(network, source), network)
            if _agrees(fast, network, gradient_of=padded):
                return fast
            warnings.warn("the frozen path differs from transformers; not using it", stacklevel=2)
        padded.batcher.batching = find_batching(network.base_model, source, where)
        if _agrees(padded, network):
            return padded
    raise ModelError(f"{source.name} is unsuitable: a word's embedding does not give what its id gives")


def resident_masked_model(source: ModelSource, device: str) -> MaskedModel:
    """This process's model, loaded once however many threads ask for it."""
    with _LOADING:
        return _last_loaded(source, device)


_last_loaded = lru_cache(maxsize=1)(load_masked_model)


def _network(source: ModelSource, device: torch.device) -> Any:
    """Load the model and its head on one device. A gradient needs all their weights in float32 at once."""
    from transformers import AutoModelForMaskedLM

    source.require_masked_head()
    checkpoint, missing = load_weights(AutoModelForMaskedLM, source_here(source))
    if missing:
        raise ModelError(
            f"{source.name} has no trained masked-LM head (it lacks {missing[0]}), so its predictions would "
            "be random. Use a masked language model, such as google-bert/bert-base-cased."
        )
    footprint = Footprint.of(checkpoint, source, torch.float32, plain=True)
    if footprint.weights > room_on(device):
        raise footprint.refusal(source.name, torch.float32, device, [room_on(device)])
    check_devices(checkpoint, source, Layout(device))
    return plain(checkpoint, source, Layout(device))


def _agrees(model: MaskedModel, network: Any, gradient_of: MaskedModel | None = None) -> bool:
    """Whether a piece's own embedding, put in its place, gives what its id gives; and the same gradient."""
    ids = tuple(network.config.vocab_size * step // 8 for step in range(1, 8))
    # The longer one beside it shows whether padding leaks in.
    clozes = [Cloze(pieces, (0,) * len(pieces), focus=2, mask=4) for pieces in (ids[:5], ids)]
    expected = _array(network.base_model(input_ids=torch.tensor([ids[:5]], device=model.device))[0][0, 2])
    try:
        vectors = model.embeddings(clozes)
        pairs = [(model.outputs(clozes, vectors)[0], expected)]
        if gradient_of:
            targets = np.random.default_rng(0).standard_normal(vectors.shape, np.float32)
            _, gradient = model.loss_and_gradient(clozes, vectors, targets)
            _, plain_gradient = gradient_of.loss_and_gradient(clozes, vectors, targets)
            pairs.append((gradient, plain_gradient))
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False
    return all(np.linalg.norm(found - right) <= 1e-3 * np.linalg.norm(right) for found, right in pairs)

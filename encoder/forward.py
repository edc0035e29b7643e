"""Inputs to vectors: picks the forward pass, checks it, and batches by length."""

import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from .batch import Batch, ModelInput
from .device import choose_device, choose_precision
from .errors import ModelError
from .packed import PackedBert, can_pack
from .padded import PaddedModel, load_model
from .source import ModelSource

_LEAST_COSINE = 0.99999
_REDUCED_COSINE = 0.998
_BATCH_PIECES = {"cpu": 2048, "cuda": 32768}
_PADDED_PIECES = {"cpu": 512, "cuda": 16384}
_LOADING = threading.Lock()


@dataclass
class Encoder:
    forward: PackedBert | PaddedModel
    source: ModelSource
    device: torch.device
    precision: str
    batch_pieces: int

    def encode(self, inputs: Sequence[ModelInput], layers: Sequence[int]) -> NDArray[np.float32]:
        """(layer, piece, dim), with the inputs' pieces end to end in the order given."""
        starts = np.cumsum([0, *map(len, inputs)])
        out = np.empty((len(layers), starts[-1], self.source.dim), np.float32)
        waiting = sorted(range(len(inputs)), key=lambda at: -len(inputs[at]))
        lengths, done = np.array([len(inputs[at]) for at in waiting]), 0
        while done < len(waiting):
            longest = len(inputs[waiting[done]])
            taken = waiting[done : done + self._fitting(lengths[done:])]
            try:
                with torch.inference_mode():
                    states = self.forward(self._batch([inputs[at] for at in taken]), layers)
            except torch.OutOfMemoryError:
                if len(taken) == 1:
                    raise MemoryError(
                        f"{self.device} has no room for one input of {longest} pieces"
                    ) from None
                self.batch_pieces = min(self.batch_pieces, len(taken) * longest) // 2
                torch.cuda.empty_cache()
                continue
            rows = np.concatenate([np.arange(starts[at], starts[at + 1]) for at in taken])
            for layer, state in zip(out, states, strict=True):
                layer[rows] = state[: len(rows)].cpu().numpy()
            done += len(taken)
        return out

    @property
    def _unpadded(self) -> bool:
        return self.forward.name == "packed" and self.device.type == "cpu"

    def _batch(self, inputs: list[ModelInput]) -> Batch:
        if self._unpadded and sum(map(len, inputs)) % 2:  # Strassen's products need an even number of rows
            inputs = [*inputs, ModelInput(inputs[0].ids[:1], inputs[0].segments[:1])]
        return Batch.of(inputs, self.device)

    def _fitting(self, lengths: NDArray[np.integer]) -> int:
        """How many of these inputs, longest first, make the next batch."""
        if not self._unpadded:
            return max(1, self.batch_pieces // int(lengths[0]))
        # Batches of equal size: a short last one would read every weight for a few rows.
        ends = np.cumsum(lengths)
        return int(np.searchsorted(ends, ends[-1] / -(-ends[-1] // self.batch_pieces))) + 1


def load_encoder(source: ModelSource, device: str = "auto", precision: str = "auto") -> Encoder:
    """The packed path where the model allows it and it agrees with transformers; otherwise transformers."""
    where = choose_device(device)
    dtype = choose_precision(precision, where)
    model = load_model(source, where)
    name, pieces = str(dtype).removeprefix("torch."), _BATCH_PIECES[where.type]
    plain = Encoder(PaddedModel(model, source, dtype), source, where, name, _PADDED_PIECES[where.type])
    inputs, layers = _trial_inputs(source, model.config.vocab_size), [source.depth]
    exact = Encoder(PaddedModel(model, source, torch.float32), source, where, "float32", pieces)
    expected = exact.encode(inputs, layers)
    if not np.isfinite(expected).all():
        raise ModelError(f"{source.name}: its output is not finite, so its weights are damaged")
    if not can_pack(model.config):
        return plain
    packed = Encoder(PackedBert(model, source, dtype), source, where, name, pieces)
    cosines = token_cosines(packed.encode(inputs, layers), expected)
    # In 16 bits a few tokens move far on either path, so there the middle one has to agree.
    found, needed = (
        (cosines.min(), _LEAST_COSINE) if name == "float32" else (np.median(cosines), _REDUCED_COSINE)
    )
    if found >= needed:
        return packed
    warnings.warn(f"the packed path differs from transformers (cosine {found}); not using it", stacklevel=2)
    return plain


def reference_encoder(source: ModelSource, device: str = "auto") -> Encoder:
    """Plain transformers in float32, to hold other vectors against."""
    where = choose_device(device)
    plain = PaddedModel(load_model(source, where), source, torch.float32)
    return Encoder(plain, source, where, "float32", _PADDED_PIECES[where.type])


def resident_encoder(source: ModelSource, device: str, precision: str) -> Encoder:
    """This process's encoder, loaded once however many threads ask for it."""
    with _LOADING:
        return _last_loaded(source, device, precision)


_last_loaded = lru_cache(maxsize=1)(load_encoder)


def token_cosines(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.float64]:
    a, b = first.astype(np.float64), second.astype(np.float64)
    cosines: NDArray[np.float64] = (a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1))
    return cosines


def _trial_inputs(source: ModelSource, vocabulary: int) -> list[ModelInput]:
    """Unequal and equal lengths, both segments, and no padding id."""
    generator = np.random.default_rng(0)
    lengths = [min(length, source.max_length) for length in (13, 6, 6, 3)]
    low = min(1000, vocabulary // 2)
    return [ModelInput(generator.integers(low, vocabulary, n), np.arange(n) * 2 // n) for n in lengths]

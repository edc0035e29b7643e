"""Inputs to vectors: picks the forward pass, checks it, and runs it."""

import gc
import math
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import ModelError
from .batch import Batch, Batcher, Batching, ModelInput
from .cosine import cosine
from .device import choose_device, choose_precision, computing_on, device_name
from .linear import uses_onednn
from .nature import find_batching, trial_inputs
from .packed import PackedBert, can_pack
from .padded import EarlyExit, PaddedModel, check_devices, load_checkpoint
from .placement import Footprint, Layout, cards_of, find_layout, resident, room_on, streamed
from .source import ModelSource, source_here

_LEAST_COSINE = 0.99999
_REDUCED_COSINE = 0.998
# Unequal and equal lengths.
_TRIAL_LENGTHS = (13, 6, 6, 5)
_BATCH_PIECES = {
    "packed": {"cpu": 2048, "cuda": 32768, "mps": 8192},
    "transformers": {"cpu": 512, "cuda": 16384, "mps": 4096},
}
# A GPU waits for the host at the end of each call, so a call should have several batches.
_CALL_PIECES = 1 << 17
# PyTorch keeps pinned memory for reuse, so a larger result goes to ordinary memory.
_PINNED_BYTES = 1 << 30
_LOADING = threading.Lock()
# The checkpoints that this process's encoders keep, by model and by the device that has passed its check.
_checkpoints: WeakValueDictionary[tuple[ModelSource, torch.device], Any] = WeakValueDictionary()


class _Overflow(ModelError):
    """Products in 16 bits have given a value that is not finite."""


class Encoder:
    """A model on a device, which turns inputs into vectors. `made_by` is what a run records of it.

    `in_float32`, if it is set, is the encoder that takes over a call whose 16-bit products overflow.
    With such products it keeps its `checkpoint`, against which their drift is measured.
    """

    def __init__(
        self,
        forward: PackedBert | PaddedModel,
        source: ModelSource,
        device: torch.device,
        dtype: torch.dtype,
        batching: Batching = "padded",
    ) -> None:
        self.in_float32: Encoder | None = None
        self.checkpoint: Any = None
        self.forward, self.source, self.device = forward, source, device
        self.precision = str(dtype).removeprefix("torch.")
        packed = forward.name == "packed"
        self.batcher = Batcher(device, _BATCH_PIECES[forward.name][device.type], not packed, batching)
        self.made_by = {
            "device": device_name(device),
            "precision": self.precision,
            "path": forward.name,
            "products": "onednn" if packed and uses_onednn(device, dtype) else "plain",
        }
        if batching != "padded":
            self.made_by["batches"] = batching

    def call_pieces(self, piece_bytes: int) -> int:
        """How many pieces to give `encode` at once, if each one's vectors have this size. 0: few will do."""
        return gpu_call_pieces(piece_bytes) if self.device.type == "cuda" else 0

    def encode(
        self, inputs: Sequence[ModelInput], layers: Sequence[int], dtype: str = "float32"
    ) -> NDArray[Any]:
        """Return (layer, piece, dim) vectors in `dtype`, with the inputs' pieces end to end.

        A value that is not finite is a ModelError.
        """
        return self.encode_recorded(inputs, layers, dtype)[0]

    def encode_recorded(
        self, inputs: Sequence[ModelInput], layers: Sequence[int], dtype: str
    ) -> tuple[NDArray[Any], dict[str, str]]:
        """Return what `encode` does, and the `made_by` of the encoder that gave it."""
        try:
            return self._encode(inputs, layers, dtype), self.made_by
        except _Overflow:
            if self.in_float32 is None:
                raise
        # For this call alone, so that a vector does not depend on what its worker has encoded before.
        return self.in_float32.encode_recorded(inputs, layers, dtype)

    @torch.inference_mode()
    def _encode(self, inputs: Sequence[ModelInput], layers: Sequence[int], dtype: str) -> NDArray[Any]:
        lengths = [len(given) for given in inputs]
        kind = getattr(torch, dtype)
        starts = np.cumsum([0, *lengths])
        shape = len(layers), int(starts[-1]), self.source.dim
        with computing_on(self.device, f"the vectors of {shape[1]:,} pieces"):
            if self.device.type == "cuda" and math.prod(shape) * kind.itemsize <= _PINNED_BYTES:
                out = torch.empty(shape, dtype=kind, pin_memory=True)
            else:  # NumPy asks for huge pages, which spares most of the page faults
                out = torch.from_numpy(np.empty(shape, dtype))
            peaks = torch.zeros(len(layers), dtype=torch.float32, device=self.device)
            copies = _Copies(self.device)

        def work(taken: list[int]) -> None:
            states = self.forward(Batch.of([inputs[at] for at in taken], self.device), layers)
            for layer, peak, state in zip(out, peaks, states, strict=True):
                peak.copy_(torch.stack([peak, *state.aminmax()]).abs().amax())
                if (np.diff(taken) == 1).all():
                    copies.start(state.to(kind), layer[starts[taken[0]] : starts[taken[-1] + 1]])
                else:
                    rows = np.concatenate([np.arange(starts[at], starts[at + 1]) for at in taken])
                    layer.index_copy_(0, torch.from_numpy(rows), state.to(kind).cpu())

        self.batcher.run(lengths, work)
        copies.finish()
        for layer, peak in zip(layers, peaks.cpu(), strict=True):
            if not peak.isfinite() and self.precision == "float32":
                raise ModelError(f"{self.source.name}: its output is not finite, so its weights are damaged")
            if not peak.isfinite():
                raise _Overflow(f"{self.source.name}: layer {layer} overflows. Use --precision float32.")
            if not peak.to(kind).isfinite():
                raise ModelError(f"{self.source.name}: layer {layer} overflows. Use --dtype float32.")
        return out.numpy()


def gpu_call_pieces(piece_bytes: int) -> int:
    """Return how many pieces a GPU gets in one call, so that the result fits in pinned memory."""
    return min(_CALL_PIECES, _PINNED_BYTES * 3 // 4 // piece_bytes)


class _Copies:
    """Copies vectors from the device to the host. On CUDA they run beside the next batch, in a stream."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def start(self, source: Tensor, target: Tensor) -> None:
        if self._stream is None:
            target.copy_(source)
            return
        self._stream.wait_stream(torch.cuda.current_stream(source.device))
        with torch.cuda.stream(self._stream):
            target.copy_(source, non_blocking=True)
        source.record_stream(self._stream)  # or the next batch could be given its memory too soon

    def finish(self) -> None:
        if self._stream is not None:
            self._stream.synchronize()


def load_encoder(source: ModelSource, device: str = "auto", precision: str = "auto") -> Encoder:
    """Load a model on the packed path if that agrees with transformers, and otherwise on transformers'.

    With `auto`, products are in 16 bits only if a trial in them agrees with float32.
    """
    where = choose_device(device)
    dtype = choose_precision(precision, where)
    checkpoint = load_checkpoint(source_here(source))
    trials = _Trials(checkpoint, source, _layout(checkpoint, source, where, dtype) or Layout(where))
    if dtype == torch.float32 or precision != "auto":
        encoder = trials.encoder(dtype)
    elif agreeing := trials.encoder_if_it_agrees(dtype):
        encoder = agreeing
        encoder.in_float32 = trials.exact
    else:
        gc.collect()  # float32 needs the room that the trial took
        encoder = trials.encoder(torch.float32)
    if trials.packed_fault and encoder.forward.name != "packed":
        warnings.warn(
            f"the packed path differs from transformers ({trials.packed_fault}); not using it", stacklevel=2
        )
    if encoder.precision != "float32":
        encoder.checkpoint = _checkpoints[source, where] = checkpoint
    return encoder


def _layout(checkpoint: Any, source: ModelSource, device: torch.device, dtype: torch.dtype) -> Layout | None:
    """Lay a model out. If there is no room, 16 bits are refused, and for float32 the answer is None."""
    footprint = Footprint.of(checkpoint, source, dtype)
    layout = find_layout(footprint, device)
    if layout is None and dtype != torch.float32:
        raise footprint.refusal(source.name, dtype, device, [room_on(card) for card in cards_of(device)])
    return layout


class _Trials:
    """Builds a checkpoint's encoders, and holds each against `exact`.

    That is transformers in float32 with the checkpoint's own values, which it reads a matrix at a time.
    `packed_fault` says why the packed path has failed, if it has.
    """

    def __init__(self, checkpoint: Any, source: ModelSource, layout: Layout) -> None:
        check_devices(checkpoint, source, layout)
        self._checkpoint, self._source, self._device = checkpoint, source, layout.home
        self._checked = layout.devices
        self.packed_fault: str | None = None
        self._model = streamed(checkpoint, source, layout)
        self._batching: Batching = "padded"
        if not can_pack(checkpoint.config):
            self._batching = find_batching(self._model, source, self._device)
        self._inputs = trial_inputs(source, checkpoint.config.vocab_size, _TRIAL_LENGTHS)
        self._layers = range(source.depth + 1)
        self._expected = self._padded(self._model, torch.float32, stops=False).encode(
            self._inputs, self._layers
        )

    @cached_property
    def exact(self) -> Encoder:
        """The float32 encoder that takes hardly any memory. It stops early, if that gives the same."""
        stopping = self._padded(self._model, torch.float32, stops=True)
        with suppress(ModelError):  # its blocks are given something else than a vector a piece
            if np.allclose(stopping.encode(self._inputs, self._layers), self._expected, rtol=1e-4, atol=1e-4):
                return stopping
        return self._padded(self._model, torch.float32, stops=False)

    def encoder(self, dtype: torch.dtype) -> Encoder:
        """Return the fastest encoder with products of this type that the devices have room for."""
        layout = _layout(self._checkpoint, self._source, self._device, dtype)
        if layout is None:
            warnings.warn(
                f"{self._device} has no room for {self._source.name} in float32, so each batch reads its "
                "weights anew, which is slow",
                stacklevel=2,
            )
            return self.exact
        if not set(layout.devices) <= set(self._checked):
            check_devices(self._checkpoint, self._source, layout)
        if can_pack(self._checkpoint.config) and not layout.blocks and (packed := self._packed(dtype)):
            return packed
        stops = isinstance(self.exact.forward, PaddedModel) and self.exact.forward.early_exit is not None
        return self._padded(resident(self._checkpoint, self._source, layout, dtype), dtype, stops=stops)

    def encoder_if_it_agrees(self, dtype: torch.dtype) -> Encoder | None:
        """Return the encoder with 16-bit products, or None if they fail, overflow or give other vectors."""
        with suppress(ModelError):
            encoder = self.encoder(dtype)
            if encoder.forward.name == "packed" or self._agrees(encoder):
                return encoder
        return None

    def _packed(self, dtype: torch.dtype) -> Encoder | None:
        """Return the encoder on the packed path, if that has room and agrees with transformers."""
        source, device = self._source, self._device
        # This path has all of its weights in the type of its products.
        footprint = Footprint.of(self._checkpoint, source, dtype, plain=dtype == torch.float32)
        if footprint.spread([room_on(device)]) is None:
            return None
        model = streamed(self._checkpoint, source, Layout(device), with_tables=True)
        try:
            with computing_on(device, source.name):
                packed = Encoder(PackedBert(model, source, dtype), source, device, dtype)
            if self._agrees(packed):
                return packed
            self.packed_fault = "its vectors are others"
        except RuntimeError as error:  # it calls operators that are private to PyTorch
            self.packed_fault = str(error).partition("\n")[0] or repr(error)
        return None

    def _padded(self, model: Any, dtype: torch.dtype, *, stops: bool) -> Encoder:
        early_exit = EarlyExit.of(model, self._source.depth) if stops else None
        forward = PaddedModel(model, self._source, dtype, early_exit)
        return Encoder(forward, self._source, self._device, dtype, self._batching)

    def _agrees(self, encoder: Encoder) -> bool:
        cosines = cosine(encoder.encode(self._inputs, self._layers[-1:]), self._expected[-1:])
        if encoder.precision == "float32":
            return bool(cosines.min() >= _LEAST_COSINE)
        # In 16 bits a few tokens move far on either path, so there the middle one has to agree.
        return bool(np.median(cosines) >= _REDUCED_COSINE)


def reference_encoder(source: ModelSource, device: str = "auto") -> Encoder:
    """Return plain transformers, in float32 and for one input at a time, to hold other vectors against.

    It reads the checkpoint's own values a matrix at a time, so it fits beside an encoder of the same model.
    If this process has one, nothing is loaded.
    """
    where = choose_device(device)
    checkpoint = _checkpoints.get((source, where))
    if checkpoint is None:
        checkpoint = load_checkpoint(source_here(source))
        check_devices(checkpoint, source, Layout(where))
    model = streamed(checkpoint, source, Layout(where))
    plain = Encoder(PaddedModel(model, source, torch.float32), source, where, torch.float32)
    plain.batcher.pieces = 1
    return plain


def resident_encoder(source: ModelSource, device: str, precision: str) -> Encoder:
    """Return this process's encoder, which is loaded once however many threads ask for it."""
    with _LOADING:
        return _last_loaded(source, device, precision)


def release_encoder() -> None:
    with _LOADING:
        _last_loaded.cache_clear()
    gc.collect()


@lru_cache(maxsize=1)
def _last_loaded(source: ModelSource, device: str, precision: str) -> Encoder:
    if _last_loaded.cache_info().currsize:  # the model before would take this one's room
        _last_loaded.cache_clear()
        gc.collect()
    return load_encoder(source, device, precision)


def segment_term(encoder: Encoder, given: ModelInput, layers: Sequence[int]) -> NDArray[np.float64] | None:
    """Compute what the residual connections alone carry of the segment encoding (Mickus et al., eq. 3).

    It is (layer, piece, dim): the second segment's encoding less the first's, times each LayerNorm's gain
    over its sigma, the embedding layer's too. It is None for a model that is built otherwise.
    """
    forward = encoder.forward
    if not (isinstance(forward, PackedBert) and encoder.source.has_segments):
        return None
    first, second = forward.embeddings.token_type_embeddings.weight[:2].cpu().double()
    carried = [(second - first)[None]]
    thread = threading.get_ident()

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

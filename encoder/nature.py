"""Finds by trial what no configuration tells: whether a token sees what follows it, and its batch.

Every trial is in float32, whatever precision the model is then used in.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ..errors import ModelError
from .architecture import DECODER, ENCODER, ENCODER_DECODER, read_config
from .batch import Batch, Batching, ModelInput
from .device import computing_on
from .padded import PaddedModel, load_model, quietly, text_part, untrained, with_settings

if TYPE_CHECKING:
    from .source import ModelSource

_CPU = torch.device("cpu")
# Sizes that make a model large, and have no say in what a token sees.
_BULK = {
    **dict.fromkeys(("vocab_size", "vocab_size_per_layer_input"), 64),
    **dict.fromkeys(("intermediate_size", "moe_intermediate_size", "ffn_dim", "d_ff", "n_inner"), 32),
}
# How far rounding can move a vector, as a share of its length: in batches of one shape, and of two shapes.
_SAME_SHAPE, _OTHER_SHAPE = 1e-5, 1e-3


@lru_cache(maxsize=64)
def with_kind(source: "ModelSource") -> "ModelSource":
    """Return the source as a DECODER if its tokens do not see what follows them, and else as it is.

    The answer lies in the architecture, so it is asked of a small stand-in with random weights. Only where
    no stand-in gives an answer are the model's own weights read.
    """
    if source.kind == ENCODER_DECODER:
        return source
    sees_ahead = None
    with suppress(Exception):  # a configuration's sizes can depend on each other in any way
        sees_ahead = _sees_ahead(_stand_in(source), source)
    if sees_ahead is None:
        sees_ahead = _sees_ahead(load_model(source, _CPU), source)
    if sees_ahead is None:  # as MRA, whose attention gives zeros without its CUDA kernel
        raise ModelError(
            f"{source.name} is unsuitable: in a trial, its vectors did not depend on their context"
        )
    return replace(source, kind=ENCODER if sees_ahead else DECODER)


def _stand_in(source: "ModelSource") -> Any:
    """Build the model with a tiny vocabulary, thin feed-forward parts, and a layer or two of each type."""
    config = with_settings(read_config(source.name, source.folder), source)
    stated = vars(config)
    depth = config.num_hidden_layers
    layer_types = list(stated.get("layer_types") or ())
    kept = min(depth, max([2, *(layer_types.index(name) + 1 for name in layer_types)]))
    for name, value in list(stated.items()):
        if isinstance(value, int) and name in _BULK:
            stated[name] = min(value, _BULK[name])
        elif isinstance(value, int) and name.endswith("_token_id"):
            stated[name] = min(value, 1)
        elif isinstance(value, list | tuple) and len(value) == depth:
            stated[name] = value[:kept]
    with suppress(NotImplementedError):  # some count their layers from other fields
        config.num_hidden_layers = kept
    with quietly(), torch.random.fork_rng(devices=[]), computing_on(_CPU, source.name):
        torch.default_generator.manual_seed(0)
        return text_part(untrained(config), source)


@torch.inference_mode()
def _sees_ahead(model: Any, source: "ModelSource") -> bool | None:
    """Change each half of an input, and see if the other moves. None if even the second half does not."""
    half = min(6, source.max_length // 2)
    given, other = trial_inputs(source, model.config.vocab_size, (2 * half, 2 * half))
    new_end = replace(given, ids=np.r_[given.ids[:half], other.ids[half:]])
    new_start = replace(given, ids=np.r_[other.ids[:half], given.ids[half:]])
    forward = PaddedModel(model, source, torch.float32)
    with quietly(), computing_on(_CPU, source.name):
        before, after_end, after_start = (
            forward.output(Batch.of([variant], _CPU)) for variant in (given, new_end, new_start)
        )
    from_ahead = _moved(after_end[:half], before[:half])
    from_behind = _moved(after_start[half:], before[half:])
    if not from_behind > 10 * _SAME_SHAPE:
        return None
    return from_ahead > _SAME_SHAPE


@torch.inference_mode()
def find_batching(model: Any, source: "ModelSource", device: torch.device) -> Batching:
    """Return the freest way of batching in which an input gets the vectors that it gets alone."""
    short, mate, other_mate, long = trial_inputs(source, model.config.vocab_size, (7, 7, 7, 40))

    def vectors(*mates: ModelInput, filler: int | None = None) -> Tensor:
        forward = PaddedModel(model, source, torch.float32, filler=filler)
        return forward.output(Batch.of([short, *mates], device))[: len(short)]

    with computing_on(device, source.name):
        alone = vectors()
        with suppress(ModelError):  # it takes no padding
            padded = vectors(long)
            # A faint leak hides in the rounding of another shape, but shows when only the padding changes.
            refilled = padded if source.kind == DECODER else vectors(long, filler=int(mate.ids[0]))
            if _moved(padded, alone) <= _OTHER_SHAPE and _moved(refilled, padded) <= _SAME_SHAPE:
                return "padded"
        with suppress(ModelError):  # it takes no batches
            together, with_other = vectors(mate), vectors(other_mate)
            if _moved(together, alone) <= _OTHER_SHAPE and _moved(with_other, together) <= _SAME_SHAPE:
                return "unpadded"
    return "single"


def trial_inputs(source: "ModelSource", vocabulary: int, lengths: Iterable[int]) -> list[ModelInput]:
    """Make random inputs of these lengths, with both segments and no padding id."""
    generator = np.random.default_rng(0)
    low = min(1000, vocabulary // 2)
    fitting = [min(length, source.max_length) for length in lengths]
    return [ModelInput(generator.integers(low, vocabulary, n), np.arange(n) * 2 // n) for n in fitting]


def _moved(found: Tensor, expected: Tensor) -> float:
    """Return the furthest that a vector has moved, as a share of its length."""
    return float(((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max())

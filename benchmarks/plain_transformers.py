"""Encodes with transformers as people use it, to hold the encoder against. It needs only torch and numpy."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch


def sorted_batches(inputs: Sequence[Any], size: int) -> Iterator[list[int]]:
    order = sorted(range(len(inputs)), key=lambda at: len(inputs[at]))
    return (order[at : at + size] for at in range(0, len(order), size))


def padded(batch: Sequence[Any]) -> np.ndarray:
    """Return the ids, the segments and the mask of a batch, padded to its longest input."""
    fed = np.zeros((3, len(batch), max(map(len, batch))), np.int64)
    for row, given in enumerate(batch):
        fed[:, row, : len(given)] = given.ids, given.segments, np.ones(len(given))
    return fed


def encode_sorted(states: Callable[[list[Any]], np.ndarray], inputs: Sequence[Any], size: int) -> np.ndarray:
    """Call `states` on length-sorted batches of `size`, and return the pieces in the inputs' order."""
    found = {}
    for batch in sorted_batches(inputs, size):
        for at, state in zip(batch, states([inputs[at] for at in batch]), strict=True):
            found[at] = state[: len(inputs[at])]
    return np.concatenate([found[at] for at in range(len(inputs))])


def encode_padded(model: Any, inputs: Sequence[Any], size: int) -> np.ndarray:
    """Return the last layer of every piece."""

    @torch.inference_mode()
    def states(batch: list[Any]) -> np.ndarray:
        ids, segments, mask = torch.from_numpy(padded(batch)).to(model.device)
        return (
            model(ids, attention_mask=mask, token_type_ids=segments).last_hidden_state.float().cpu().numpy()
        )

    return encode_sorted(states, inputs, size)

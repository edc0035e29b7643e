"""transformers as people use it, to hold the encoder against. It needs only torch and numpy."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch


def sorted_batches(inputs: Sequence[Any], size: int) -> Iterator[list[int]]:
    order = sorted(range(len(inputs)), key=lambda at: len(inputs[at]))
    return (order[at : at + size] for at in range(0, len(order), size))


def encode_padded(model: Any, inputs: Sequence[Any], size: int) -> np.ndarray:
    """The last layer, in length-sorted batches of `size`, with the pieces in the inputs' order."""
    found = {}
    for batch in sorted_batches(inputs, size):
        fed = np.zeros((3, len(batch), len(inputs[batch[-1]])), np.int64)
        for row, at in enumerate(batch):
            one = inputs[at]
            fed[:, row, : len(one)] = one.ids, one.segments, np.ones(len(one))
        ids, segments, mask = torch.from_numpy(fed).to(model.device)
        with torch.inference_mode():
            states = model(ids, attention_mask=mask, token_type_ids=segments).last_hidden_state
        for at, state in zip(batch, states.float().cpu().numpy(), strict=True):
            found[at] = state[: len(inputs[at])]
    return np.concatenate([found[at] for at in range(len(inputs))])

"""What the model was given for some rows of a store, read from the store's own columns.

With `--inputs document` that is more than the rows themselves: a long document is read in windows that
overlap, and each token is stored from only one of them.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .layout import Store

# Pimentel and Meister (2024) move GPT-2's 1,024 positions on by 823 pieces, and predict a window's first new
# piece from the vector of its 199th. A decoder of another length keeps these proportions.
_GPT2_LENGTH, _GPT2_STRIDE, _GPT2_CONTEXT = 1024, 823, 198


@dataclass(frozen=True)
class Windowing:
    """How a document is cut into windows of `room` pieces, each framed by the tokens `before` and `after`.

    A window begins `stride` pieces after the one before it. It stores `stride` pieces after its first
    `context`. The first window also stores the document's beginning, and the last one its end.
    """

    before: tuple[int, ...]
    after: tuple[int, ...]
    room: int
    stride: int
    context: int

    @classmethod
    def for_model(
        cls, before: tuple[int, ...], after: tuple[int, ...], max_length: int, *, causal: bool
    ) -> "Windowing":
        """Give a decoder's pieces a fifth of a window on their left, and others a quarter on each side."""
        room = max_length - len(before) - len(after)
        if causal:
            context = max_length * _GPT2_CONTEXT // _GPT2_LENGTH
            stride = min(max_length * _GPT2_STRIDE // _GPT2_LENGTH, room - context)
        else:
            context = room // 4
            stride = room - 2 * context
        return cls(before, after, room, stride, context)

    def inputs(self, pieces: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return each window's number of stored rows and the position of the first, for some documents.

        `pieces` has each document's length without special tokens.
        """
        counts = 1 + np.maximum(0, -((self.room - pieces) // self.stride))
        numbers = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        is_last = numbers == np.repeat(counts - 1, counts)
        first_new = len(self.before) + self.context
        ends = len(self.before) + np.repeat(pieces, counts) - numbers * self.stride + len(self.after)
        starts = np.where(numbers == 0, 0, first_new)
        return np.where(is_last, ends, first_new + self.stride) - starts, starts


@dataclass(frozen=True)
class Window:
    """One whole input of the model. The store has the part `stored` of it, in the rows from `first_row`."""

    ids: NDArray[Any]
    segments: NDArray[Any]
    first_row: int
    stored: slice

    @property
    def rows(self) -> range:
        return range(self.first_row, self.first_row + self.stored.stop - self.stored.start)


def windows_in_words(max_length: int, windowing: Windowing) -> str:
    """Say in a sentence how documents were read."""
    return (
        f"Each document is running text, in windows of up to {max_length:,} tokens that overlap by "
        f"{windowing.room - windowing.stride:,}, and each token is stored once."
    )


def windows_between(store: Store, start: int, stop: int) -> list[Window]:
    """Return the model's inputs from which these rows were stored, in any kind of run."""
    start, stop = store.input_start(start), store.next_input(stop)
    if store.by_document:
        return _document_windows(store, start, stop)
    ids, segments, positions = (
        store.column(name).read(start, stop) for name in ("type_id", "segment", "position")
    )
    cuts = [*np.flatnonzero(positions == 0).tolist(), len(ids)]
    return [
        Window(ids[low:high], segments[low:high], start + low, slice(0, high - low))
        for low, high in pairwise(cuts)
    ]


def _document_windows(store: Store, start: int, stop: int) -> list[Window]:
    """Put each input's context around it, from the neighbouring rows of its document."""
    windowing = Windowing(**store.header.provenance["windowing"])
    offset, end = max(0, start - windowing.room), min(stop + windowing.room, store.header.tokens)
    ids, positions, special, input_ids = (
        store.column(name).read(offset, end) for name in ("type_id", "position", "special", "input_id")
    )
    firsts = start - offset + np.flatnonzero(np.diff(input_ids[start - offset : stop - offset], prepend=-1))
    text_ends = np.r_[np.flatnonzero(special | (positions == 0)), len(ids)]
    windows = []
    for low, high in pairwise([*firsts.tolist(), stop - offset]):
        position = int(positions[low])
        text_start = low - position + len(windowing.before)
        text_end = text_ends[np.searchsorted(text_ends, text_start, side="right")]
        text = ids[text_start:text_end][: windowing.room]
        framed = np.array([*windowing.before, *text.tolist(), *windowing.after], np.int64)
        stored = slice(position, position + high - low)
        windows.append(Window(framed, np.zeros(len(framed), np.int8), offset + low, stored))
    return windows

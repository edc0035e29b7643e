"""Which passages make up which model inputs: pairs, singles and windows."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoder.tokenizer import Numbers
from .entries import Kind, Rules

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Layout:
    """A value for every passage that is encoded. `at` is its entry, and `opening` its sentence's."""

    at: Numbers
    opening: Numbers
    second: Flags
    paired: Flags
    window: Flags
    # With the special tokens.
    rows: Numbers

    @property
    def new_sentence(self) -> Flags:
        return np.diff(self.opening, prepend=-1) > 0


def lay_out(entries: Any, rules: Rules) -> Layout:
    """A document's sentences are taken two by two. Two that do not fit into one input go in alone."""
    kinds, frames = entries["kind"].to_numpy(), (len(rules.cutter.first), len(rules.cutter.second))
    at = np.flatnonzero(kinds >= Kind.SENTENCE)
    lengths, window = entries["length"].to_numpy()[at].astype(np.int64), kinds[at] != Kind.SENTENCE
    opening = np.maximum.accumulate(np.where(kinds[at] == Kind.LATER_WINDOW, 0, at))
    fits = ~window & ~np.roll(window, 1) & (lengths + np.roll(lengths, 1) + frames[1] <= rules.room)
    second = rules.pairs & fits & (_ranks(kinds)[at] % 2 == 0)
    paired, wanted = second | np.roll(second, -1), entries["wanted"].to_numpy()[at]
    kept = wanted | (paired & np.where(second, np.roll(wanted, 1), np.roll(wanted, -1)))
    rows = lengths + np.where(second, frames[1], frames[0])
    return Layout(*(values[kept] for values in (at, opening, second, paired, window, rows)))


def settled(entries: Any, rules: Rules) -> int:
    """How many entries no later one bears on: all but a last sentence that may yet get a partner."""
    kinds = entries["kind"].to_numpy()
    if rules.pairs and len(kinds) and _ranks(kinds)[-1] % 2:
        return int(np.flatnonzero(_opens_sentence(kinds))[-1])
    return len(kinds)


def counts_of(entries: Any, layout: Layout) -> Counter[str]:
    kinds = entries["kind"].to_numpy()
    counts = {
        "documents": kinds == Kind.HEADING,
        "sentences": layout.new_sentence,
        "blank_sentences": kinds == Kind.BLANK,
        "sentence_ids": takes_id(kinds),
        "inputs": ~layout.second,
        "pairs": layout.second,
        "singles": ~layout.paired & ~layout.window,
        "windows": layout.window,
        "targets": entries["target"].is_valid().to_numpy()[layout.at],
        "tokens": layout.rows,
        "unseen_words": entries["unseen"].to_numpy()[layout.at[layout.new_sentence]],
    }
    return Counter({name: int(values.sum()) for name, values in counts.items()})


def takes_id(kinds: NDArray[np.int8]) -> Flags:
    return np.isin(kinds, (Kind.BLANK, Kind.SENTENCE, Kind.FIRST_WINDOW))


def _opens_sentence(kinds: NDArray[np.int8]) -> Flags:
    return np.isin(kinds, (Kind.SENTENCE, Kind.FIRST_WINDOW))


def _ranks(kinds: NDArray[np.int8]) -> Numbers:
    """At each entry, how many sentences its document has had."""
    sentences = np.cumsum(_opens_sentence(kinds), dtype=np.int64)
    ranks: Numbers = sentences - np.maximum.accumulate(np.where(kinds == Kind.HEADING, sentences, 0))
    return ranks

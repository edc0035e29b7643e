"""Where a word occurs, and its vectors a block at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs.errors import InputError
from ..inputs.text.unicode import clean
from ..store.layout import CHUNK_ROWS, Store
from ..store.run import Run
from ..store.selection import Rows, Selection, matches, pooled
from .mapper import cut

BLOCK = 4096
_SIMILAR = """
    SELECT word FROM words GROUP BY word
    HAVING jaro_winkler_similarity(lower(word), lower($word)) > 0.9
    ORDER BY jaro_winkler_similarity(lower(word), lower($word)) DESC, count(*) DESC, word LIMIT 5
"""


@dataclass(frozen=True)
class Occurrences:
    """Each has `counts` rows from `rows` on, and the characters `starts` to `ends` of its sentence."""

    rows: Rows
    counts: Rows
    starts: Rows
    ends: Rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Occurrences":
        return Occurrences(self.rows[which], self.counts[which], self.starts[which], self.ends[which])

    def blocks(self) -> list["Occurrences"]:
        return [self[start:stop] for start, stop in cut((0, len(self)), BLOCK)]

    def vectors(self, store: Store, layer: int) -> NDArray[np.float64]:
        """The mean of each one's pieces."""
        return pooled(store, layer, self.rows, self.counts, "mean").astype(np.float64)

    def rows_read(self, store: Store) -> int:
        """At most, as the store is read in chunks."""
        return min(len(self) * CHUNK_ROWS, store.header.tokens)


def run_spelling(run: Run, word: str) -> str:
    """One spelling for all those that select the same occurrences."""
    return clean(word).lower() if run.provenance["lowercases"] else clean(word)


def find_occurrences(run: Run, word: str) -> Occurrences:
    """In corpus order. A word that does not occur is refused."""
    found = matches(run, Selection(word=word))
    if not len(found["token_id"]):
        with run.connect_corpus() as connection:
            similar = [row[0] for row in connection.execute(_SIMILAR, {"word": clean(word)}).fetchall()]
        hint = f" Similar words that do: {', '.join(similar)}." if similar else ""
        raise InputError(f"The word {word!r} does not occur in {run.location}.{hint}")
    names = ("token_id", "token_count", "word_start", "word_end")
    return Occurrences(*(found[name].astype(np.int64) for name in names))


def coverage_notes(run: Run, word: str) -> list[str]:
    """What a reader might take to be among a word's occurrences, and is not."""
    notes, word = [], run_spelling(run, word)
    listed = run.header.settings["only_words"]
    if listed and word not in {run_spelling(run, one) for one in listed}:
        notes.append(f"{word!r} was not among this run's --only-words, so the corpus may have more of it.")
    if not run.provenance["lowercases"]:
        with run.connect_corpus() as connection:
            others = connection.execute(
                "SELECT word, count(*) FROM words WHERE lower(word) = lower($1) AND word <> $1 "
                "GROUP BY word ORDER BY 2 DESC, 1",
                [word],
            ).fetchall()
        if others:
            counts = ", ".join(f"{other} ({count:,})" for other, count in others)
            notes.append(f"The model is cased, so {word!r} leaves out: {counts}.")
    return notes


def unit(vectors: NDArray[Any]) -> NDArray[np.float64]:
    """Scaled to length 1. A zero vector stays as it is."""
    wide = vectors.astype(np.float64, copy=False)
    lengths = np.sqrt(np.vecdot(wide, wide))[..., None]
    scaled: NDArray[np.float64] = wide / np.where(lengths > 0, lengths, 1)
    return scaled

"""Where a word occurs, and its vectors a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..compute.cluster import current_cluster
from ..inputs.errors import InputError
from ..inputs.text.unicode import clean
from ..store.layout import CHUNK_ROWS, Store
from ..store.run import StoredRun
from ..store.selection import Rows, Selection, matches, pooled
from ..store.spans import cut

Result = TypeVar("Result")

BLOCK = 4096
_SIMILAR = """
    SELECT word FROM words GROUP BY word
    HAVING jaro_winkler_similarity(lower(word), lower($word)) > 0.9
    ORDER BY jaro_winkler_similarity(lower(word), lower($word)) DESC, count(*) DESC, word LIMIT 5
"""
_OTHER_CASES = """
    SELECT word, count(*) AS count FROM words WHERE lower(word) = lower($word) AND word <> $word
    GROUP BY word ORDER BY 2 DESC, 1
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

    def vectors(self, store: Store, layer: int) -> NDArray[np.float64]:
        """The mean of each one's pieces."""
        return pooled(store, layer, self.rows, self.counts, "mean").astype(np.float64)

    def map_blocks(
        self, name: str, store: Store, function: Callable[["Occurrences"], Result]
    ) -> list[Result]:
        """A task for each block of occurrences."""
        cluster = current_cluster()
        cluster.expect_reading(min(len(self) * CHUNK_ROWS, store.header.tokens) * store.header.dim)
        blocks = [self[start:stop] for start, stop in cut((0, len(self)), BLOCK)]
        return list(cluster.map(name, function, blocks, unit="blocks"))


def run_spelling(run: StoredRun, word: str) -> str:
    """One spelling for all those that select the same occurrences."""
    return clean(word).lower() if run.provenance["lowercases"] else clean(word)


def find_occurrences(run: StoredRun, word: str) -> Occurrences:
    """In corpus order. A word that does not occur is refused."""
    names = ("token_id", "token_count", "word_start", "word_end")
    found = matches(run, Selection(word=word), ", ".join(names))
    if not len(found["token_id"]):
        raise InputError(absence(run, word))
    return Occurrences(*(found[name].astype(np.int64) for name in names))


def absence(run: StoredRun, word: str) -> str:
    similar = [row["word"] for row in run.database.rows(_SIMILAR, {"word": clean(word)})]
    hint = f" Similar words that do: {', '.join(similar)}." if similar else ""
    return f"The word {word!r} does not occur in {run.location}.{hint}"


def coverage_notes(run: StoredRun, word: str) -> list[str]:
    """What a reader might take to be among a word's occurrences, and is not."""
    notes, word = [], run_spelling(run, word)
    listed = run.header.settings["only_words"]
    if listed and word not in {run_spelling(run, one) for one in listed}:
        notes.append(f"{word!r} was not among this run's --only-words, so the corpus may have more of it.")
    if not run.provenance["lowercases"] and (others := run.database.rows(_OTHER_CASES, {"word": word})):
        counts = ", ".join(f"{row['word']} ({row['count']:,})" for row in others)
        notes.append(f"The model is cased, so {word!r} leaves out: {counts}.")
    return notes

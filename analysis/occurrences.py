"""Where a word occurs, and its vectors a block at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..compute.cluster import current_cluster
from ..errors import InputError
from ..inputs.text.matching import match_key
from ..query.numerics import Rows
from ..query.old_selection import Selection, matches, pooled
from ..sql.word_search import MATCHES, searching
from ..store.arrays import cut
from ..store.layout import CHUNK_ROWS, Store
from ..store.run import StoredRun

Result = TypeVar("Result")

BLOCK = 4096
_SIMILAR = """
    SELECT word, jaro_winkler_similarity(match_key(word), $key) AS similarity
    FROM (SELECT {column} AS word, count(*) AS count FROM {table} GROUP BY 1)
    WHERE similarity > 0.9 ORDER BY similarity DESC, count DESC, word LIMIT 5
"""
_SPELLINGS = f"SELECT word, count(*) FROM {MATCHES} GROUP BY word"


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
        return pooled(store, layer, self.rows, self.counts, store.usual_pool).astype(np.float64)

    def map_blocks(
        self, name: str, store: Store, function: Callable[["Occurrences"], Result]
    ) -> list[Result]:
        """A task for each block of occurrences."""
        cluster = current_cluster()
        cluster.expect_reading(min(len(self) * CHUNK_ROWS, store.header.tokens) * store.header.dim)
        blocks = [self[start:stop] for start, stop in cut((0, len(self)), BLOCK)]
        return list(cluster.map(name, function, blocks, unit="blocks"))


def run_spelling(run: StoredRun, word: str) -> str:
    """The word as results name it: without its typesetting, and in lower case if the model is uncased."""
    plain = match_key(word, fold_case=False)
    return plain.lower() if run.provenance["lowercases"] else plain


def run_key(run: StoredRun, word: str) -> str:
    """The same for all words that select the same occurrences."""
    return match_key(word, fold_case=run.provenance["lowercases"])


def find_occurrences(run: StoredRun, word: str) -> Occurrences:
    """In corpus order. A word that does not occur is refused."""
    names = ("token_id", "token_count", "word_start", "word_end")
    found = matches(run, Selection(word=word), ", ".join(names))
    if not len(found["token_id"]):
        raise InputError(absence(run, word))
    return Occurrences(*(found[name].astype(np.int64) for name in names))


def absence(run: StoredRun, word: str, *, targets: bool = False) -> str:
    table, column = ("targets", "target") if targets else ("words", "word")
    query, key = _SIMILAR.format(table=table, column=column), match_key(word, fold_case=True)
    similar = [row["word"] for row in run.database.rows(query, {"key": key})]
    hint = f" Similar words that do: {', '.join(similar)}." if similar else ""
    return f"The word {word!r} does not occur {'as a target ' * targets}in {run.location}.{hint}"


def coverage_notes(run: StoredRun, words: Sequence[str]) -> list[str]:
    """What a reader might take to be among these words' occurrences, and is not."""
    notes, spellings = [], Counter[str]()
    listed = {run_key(run, one) for one in run.header.settings["only_words"] or ()}
    if words and not run.provenance["lowercases"]:
        with searching(run, _SPELLINGS, words, fold_case=True) as connection:
            for written, count in sorted(connection.execute(_SPELLINGS).fetchall()):
                spellings[run_spelling(run, written)] += count
    for word in dict.fromkeys(run_spelling(run, one) for one in words):
        if listed and run_key(run, word) not in listed:
            notes.append(
                f"{word!r} was not among this run's --only-words, so the corpus may have more of it."
            )
        if others := [
            f"{other} ({count:,})"
            for other, count in spellings.most_common()
            if other != word and match_key(other, fold_case=True) == match_key(word, fold_case=True)
        ]:
            notes.append(f"The model is cased, so {word!r} leaves out: {', '.join(others)}.")
    return notes

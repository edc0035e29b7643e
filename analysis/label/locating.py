"""Finds labels' occurrences in a run, by their token or by their text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...inputs.errors import InputError
from ...inputs.labels import Entry, Spot
from ...store.run import StoredRun
from ...store.selection import matches
from ..groupings import Items
from ..occurrences import run_key

_SENTENCES = """
    SELECT sentence_id, text, row_number() OVER (PARTITION BY text ORDER BY sentence_id) AS copy
    FROM sentences WHERE text IN (SELECT unnest($texts::VARCHAR[]))
        OR text IN (SELECT text FROM sentences WHERE sentence_id IN (SELECT unnest($ids::BIGINT[])))
"""


@dataclass(frozen=True)
class Use:
    """An occurrence, with `count` rows from `row` on."""

    word: str
    spot: Spot
    row: int
    count: int


class Finder:
    """Knows every occurrence in the sentences that these entries name.

    `shared` has the rows that are the first of several words, as in a treebank's `au` of `à` and `le`.
    """

    def __init__(self, run: StoredRun, items: Items, entries: Sequence[Entry]) -> None:
        self._run, self._items = run, items
        tokens = [one.token_id for one in entries if one.token_id is not None]
        rows = np.array([one for one in tokens if one < run.header.tokens], np.int64)
        wanted = {
            "ids": np.unique(run.column("sentence_id").gather(rows)).tolist(),
            "texts": list({one.spot.text for one in entries if one.spot}),
        }
        sentences = {one["sentence_id"]: one for one in run.database.rows(_SENTENCES, wanted)}
        selection = items.selection(
            run, where=f"sentence_id IN (SELECT unnest($ids::BIGINT[])) AND {items.key.sql} NOT NULL"
        )
        columns = f"sentence_id, word_start, word_end, token_id, token_count, {items.key.sql} AS _key"
        found = matches(run, replace(selection, parameters={"ids": list(sentences)}), columns, blame="--key")
        self._by_spot, self._by_token = dict[Spot, Use](), dict[int, Use]()
        self.shared = set[int]()
        for sentence, start, end, row, count, word in zip(
            *(one.tolist() for one in found.values()), strict=True
        ):
            use = Use(
                word, Spot(sentences[sentence]["text"], start, end, sentences[sentence]["copy"]), row, count
            )
            if self._by_spot.setdefault(use.spot, use).word != word:
                self.shared.add(row)
            for token in range(row, row + count):
                self._by_token.setdefault(token, use)

    def get(self, entry: Entry) -> Use | None:
        return self._by_spot.get(entry.spot) if entry.spot else self._by_token.get(entry.token_id or 0)

    def find(self, entry: Entry) -> Use:
        """Or else says what is wrong with the entry."""
        run, use = self._run, self.get(entry)
        kind = "a marked target (for any word, give --unit words)" if self._items.targets else "a word"
        if use is None and (spot := entry.spot):
            raise InputError(
                f"{spot.text[spot.start : spot.end]!r:.60} in {spot.text!r:.80} is not {kind} of this run. "
                "--skip-missing passes over such rows."
            )
        if use is None:
            last = f", whose tokens are 0 to {run.header.tokens - 1}"
            raise InputError(f"token_id {entry.token_id} is not in {kind} of this run{last}.")
        written = use.spot.text[use.spot.start : use.spot.end]
        if entry.word and run_key(run, entry.word).lower() not in (
            run_key(run, one).lower() for one in (written, use.word)
        ):
            raise InputError(
                f"the row is of {entry.word!r:.60}, but points at {written!r:.60} in this run. If it is from "
                "another run, label that run, and give its given-labels.csv here."
            )
        return use


def by_word(located: Iterable[tuple[Entry, Use | None]]) -> dict[str, list[tuple[Entry, Use]]]:
    """Those that the run has, in corpus order. A token that words share has one label."""
    words = defaultdict(list)
    for _, pair in sorted({use.row: (entry, use) for entry, use in located if use}.items()):
        words[pair[1].word].append(pair)
    return dict(sorted(words.items()))

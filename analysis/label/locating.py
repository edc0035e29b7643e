"""Finds labels' uses in a run, by their token or by their text. All of `label`'s finding is done here."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...inputs.labels import Spot
from ...query.old_joins import ANNOTATIONS
from ...query.old_selection import matches
from ...store.run import StoredRun
from ..groupings import Items, find_items
from ..occurrences import Occurrences

# Every copy of the sentences that are asked for, with what could tell the copies apart.
_SENTENCES = """
    WITH copies AS MATERIALIZED (
        SELECT sentence_id, document_id, text, sentence_attributes FROM sentences
        WHERE text IN (SELECT unnest($texts::VARCHAR[]))
            OR text IN (SELECT text FROM sentences WHERE sentence_id IN (SELECT unnest($ids::BIGINT[])))
    )
    SELECT copies.sentence_id, copies.text, documents.name AS document, documents.file_name AS file,
        documents.metadata::VARCHAR AS metadata,
        md5(concat(earlier.text, chr(10), later.text)) AS neighbours,
        md5(concat(documents.metadata::VARCHAR, copies.sentence_attributes::VARCHAR)) AS fields
    FROM copies JOIN documents USING (document_id)
    LEFT JOIN sentences earlier
        ON earlier.sentence_id = copies.sentence_id - 1 AND earlier.document_id = copies.document_id
    LEFT JOIN sentences later
        ON later.sentence_id = copies.sentence_id + 1 AND later.document_id = copies.document_id
    ORDER BY copies.sentence_id
"""
# What a sentence is known by, beside its text, from the surest clue to the weakest.
_CLUES = (("file", "neighbours", "fields"), ("neighbours", "fields"), ("file", "neighbours"), ("file",), ())


class Scheme(NamedTuple):
    """What a label is put on (`words` or `targets`), and the key that makes uses one word."""

    unit: str
    key: str

    @classmethod
    def of(cls, items: Items) -> "Scheme":
        """Name the key so that it keeps its meaning if an append brings a metadata field of that name."""
        name = items.key.name.removeprefix("word.")
        is_annotation = name in ANNOTATIONS and items.key.sql == f"{name}::VARCHAR"
        return cls(
            items.unit, f"word.{name}" if is_annotation or items.key.sql == "query" else items.key.name
        )

    def items(self, run: StoredRun) -> Items:
        return find_items(run, self.unit, self.key)


SPELLING = Scheme("words", "word.word")


@dataclass(frozen=True)
class Sentence:
    """The `copy`-th of the run's sentences with this text. `place` holds the clues that single it out."""

    id: int
    text: str
    copy: int
    place: str
    is_repeated: bool
    document: str
    metadata: str


@dataclass(frozen=True)
class Use:
    """An occurrence of `word`, as `scheme` names it, with `count` tokens from `token` on.

    It `is_shared` if it is the first of several words with one token, as `à` is in a treebank's `au`.
    """

    scheme: Scheme
    word: str
    sentence: Sentence
    start: int
    end: int
    token: int
    count: int
    is_shared: bool = False

    @property
    def spot(self) -> Spot:
        return Spot(self.sentence.text, self.start, self.end, self.sentence.copy, self.sentence.place)

    @property
    def written(self) -> str:
        return self.sentence.text[self.start : self.end]


class Finder:
    """Finds the uses at some spots and tokens, under any scheme."""

    def __init__(self, run: StoredRun, wanted: Iterable[Spot | int]) -> None:
        self._run = run
        wanted = list(wanted)
        tokens = [token for token in wanted if isinstance(token, int) and 0 <= token < run.header.tokens]
        ids = np.unique(run.column("sentence_id").gather(np.array(tokens, np.int64))).tolist()
        texts = list({spot.text for spot in wanted if isinstance(spot, Spot)})
        copies = defaultdict(list)
        for row in run.database.rows(_SENTENCES, {"ids": ids, "texts": texts}) if wanted else []:
            copies[row["text"]].append(row)
        self._by_copy = {
            (sentence.text, sentence.copy): sentence
            for rows in copies.values()
            for sentence in _told_apart(rows)
        }
        self._by_clue = {
            (sentence.text, clue): sentence
            for sentence in self._by_copy.values()
            for clue in sentence.place.split(".")
        }
        named = (self._sentence_of(spot) for spot in wanted if isinstance(spot, Spot))
        needed = {*ids, *(sentence.id for sentence in named if sentence)}
        self._by_id = {sentence.id: sentence for sentence in self._by_copy.values() if sentence.id in needed}
        self._uses: dict[Scheme, dict[tuple[int, int, int] | int, Use]] = {}

    def get(self, where: Spot | int, scheme: Scheme) -> Use | None:
        """Return the use with exactly this spot, or the one that has this token among its pieces."""
        if scheme not in self._uses:
            self._uses[scheme] = self._index(scheme)
        if isinstance(where, int):
            return self._uses[scheme].get(where)
        sentence = self._sentence_of(where)
        return self._uses[scheme].get((sentence.id, where.start, where.end)) if sentence else None

    def is_unclear(self, spot: Spot) -> bool:
        """Whether the run has the spot's text, but no copy that is known to be the one meant."""
        return (spot.text, 1) in self._by_copy and not self._sentence_of(spot)

    def _sentence_of(self, spot: Spot) -> Sentence | None:
        if not spot.place:
            return self._by_copy.get((spot.text, spot.copy))
        return next(
            filter(None, (self._by_clue.get((spot.text, clue)) for clue in spot.place.split("."))), None
        )

    def _index(self, scheme: Scheme) -> dict[tuple[int, int, int] | int, Use]:
        """Return every use in the sentences, by its sentence and span, and by each of its tokens."""
        run, items = self._run, scheme.items(self._run)
        where = f"sentence_id IN (SELECT unnest($ids::BIGINT[])) AND {items.key.sql} NOT NULL"
        selection = replace(items.selection(run, where=where), parameters={"ids": list(self._by_id)})
        columns = f"sentence_id, word_start, word_end, token_id, token_count, {items.key.sql} AS _key"
        found = [column.tolist() for column in matches(run, selection, columns, blame="--key").values()]
        uses: dict[tuple[int, int, int] | int, Use] = {}
        for sentence, start, end, token, count, word in zip(*found, strict=True):
            use = Use(scheme, word, self._by_id[sentence], start, end, token, count)
            first = uses.setdefault((sentence, start, end), use)
            if first.word != word:
                uses[sentence, start, end] = uses[first.token] = replace(first, is_shared=True)
            for piece in range(token, token + count):
                uses.setdefault(piece, use)
        return uses


def occurrences_of(run: StoredRun, scheme: Scheme, words: Sequence[str]) -> dict[str, Occurrences]:
    """Return all uses of these words. A token is listed once, though a treebank's words can share it."""
    items = scheme.items(run)
    columns = f"token_id, token_count, word_start, word_end, {items.key.sql} AS _key"
    *found, keys = matches(run, items.selection(run, words), columns, blame="--key").values()
    every = Occurrences(*(column.astype(np.int64) for column in found))
    firsts = np.unique(every.rows, return_index=True)[1]
    names, numbers = np.unique(keys[firsts].astype(object), return_inverse=True)
    groups = np.split(firsts[np.argsort(numbers, kind="stable")], np.cumsum(np.bincount(numbers))[:-1])
    return {name: every[group] for name, group in zip(names, groups, strict=False)}


def _told_apart(copies: list[dict[str, Any]]) -> list[Sentence]:
    """Give each copy of a sentence the clues that fit no other, so that any order of the corpus finds it.

    Copies that are alike in every clue are told apart by their order.
    """
    kinds = [tuple(row[name] for name in _CLUES[0]) for row in copies]
    distinct = dict(zip(kinds, copies, strict=True)).values()
    fitting = Counter(_clue(row, names) for row in distinct for names in _CLUES)
    seen, sentences = Counter[tuple[str, ...]](), []
    for copy, (row, kind) in enumerate(zip(copies, kinds, strict=True), 1):
        seen[kind] += 1
        clues = [clue for names in _CLUES if fitting[clue := _clue(row, names)] == 1]
        # The letter keeps a spreadsheet from reading a number.
        place = ".".join(
            "p" + hashlib.sha256(f"{clue} {seen[kind]}".encode()).hexdigest()[:8] for clue in clues
        )
        sentences.append(
            Sentence(
                row["sentence_id"],
                row["text"],
                copy,
                place,
                len(copies) > 1,
                row["document"],
                row["metadata"],
            )
        )
    return sentences


def _clue(row: dict[str, Any], names: Sequence[str]) -> str:
    return "\n".join(f"{name}={row[name]}" for name in names)

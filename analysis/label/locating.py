"""Finds where labels fall in a run: by their token, or by their sentence's text and their span in it."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...inputs.labels import Spot
from ...query.columns import OWN
from ...query.finding import find
from ...query.occurrences import Occurrences
from ...query.request import SPELLING
from ...sql.word_forms import ANNOTATIONS
from ...store.run import StoredRun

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
_IN_SENTENCES = f"{OWN}.sentence_id IN (SELECT unnest($_sentences::JSON::BIGINT[])) AND {OWN}.query NOT NULL"
# What a sentence is known by, beside its text, from the surest clue to the weakest.
_CLUES = (("file", "neighbours", "fields"), ("neighbours", "fields"), ("file", "neighbours"), ("file",), ())


class Scheme(NamedTuple):
    """The `unit` that labels are put on and the `key` that makes uses one word, as `find` takes them."""

    unit: str
    key: str

    @classmethod
    def of(cls, run: StoredRun, unit: str | None = None, key: str | None = None) -> "Scheme":
        """Check a unit and a key, and fill in the run's defaults.

        An annotation is named as `word.lemma`, which keeps its meaning if an append brings a field `lemma`.
        """
        uses = find(run, key=key, unit=unit)
        grouping = uses.request.key
        if grouping is None:
            return cls(uses.request.unit, SPELLING)
        if results := uses.results_read():
            raise InputError(f"--key {key}: labels must last, so their key cannot read {results[0].name}.")
        is_annotation = grouping.name in ANNOTATIONS and grouping.criteria[0].kind == "column"
        return cls(uses.request.unit, f"{OWN}.{grouping.name}" if is_annotation else grouping.name)

    def find(self, run: StoredRun, words: Sequence[str] | None = None) -> Occurrences:
        """Find the uses of these words, or of every word."""
        return find(run, words, key=self.key, unit=self.unit)

    def __str__(self) -> str:
        return f"{self.unit} by {self.key.removeprefix(f'{OWN}.')}"


BY_SPELLING = Scheme("words", SPELLING)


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
class Anchor:
    """What ties a label to a run: a span of a sentence, its first `token`, and the `word` it counts for.

    `row` is its number among the occurrences that the `Finder` holds for this `scheme`. It `is_shared` if it
    is the first of several words with one token, as `à` is in a treebank's `au`.
    """

    scheme: Scheme
    word: str
    sentence: Sentence
    start: int
    end: int
    token: int
    row: int
    is_shared: bool = False

    @property
    def spot(self) -> Spot:
        """The same place, in the terms that hold in every run of the corpus."""
        return Spot(self.sentence.text, self.start, self.end, self.sentence.copy, self.sentence.place)

    @property
    def written(self) -> str:
        return self.sentence.text[self.start : self.end]


# Anchors by each of their tokens, and by their sentence_id, start and end.
_Index = dict[int | tuple[int, int, int], Anchor]


class Finder:
    """Finds the anchors at some spots and tokens, under any scheme. It reads only their sentences."""

    def __init__(self, run: StoredRun, wanted: Iterable[Spot | int]) -> None:
        self._run = run
        wanted = list(wanted)
        spots = [spot for spot in wanted if isinstance(spot, Spot)]
        tokens = [token for token in wanted if isinstance(token, int) and 0 <= token < run.header.tokens]
        ids = np.unique(run.column("sentence_id").gather(np.array(tokens, np.int64))).tolist()
        copies = defaultdict(list)
        if wanted:
            for row in run.database.rows(_SENTENCES, {"ids": ids, "texts": list({s.text for s in spots})}):
                copies[row["text"]].append(row)
        sentences = [sentence for rows in copies.values() for sentence in _told_apart(rows)]
        self._by_copy = {(sentence.text, sentence.copy): sentence for sentence in sentences}
        self._by_clue = {
            (sentence.text, clue): sentence for sentence in sentences for clue in sentence.place.split(".")
        }
        needed = {*ids, *(sentence.id for sentence in map(self._sentence_of, spots) if sentence)}
        self._by_id = {sentence.id: sentence for sentence in sentences if sentence.id in needed}
        self._uses: dict[Scheme, Occurrences] = {}
        self._indexes: dict[Scheme, _Index] = {}

    def get(self, where: Spot | int, scheme: Scheme) -> Anchor | None:
        """Return the anchor with exactly this spot, or the one that has this token among its pieces."""
        if scheme not in self._indexes:
            self._indexes[scheme] = self._index(scheme)
        if isinstance(where, int):
            return self._indexes[scheme].get(where)
        sentence = self._sentence_of(where)
        return self._indexes[scheme].get((sentence.id, where.start, where.end)) if sentence else None

    def spot_in(self, sentence_id: int, start: int, end: int) -> Spot:
        """Return the spot of a span in the sentence of a token that was wanted."""
        sentence = self._by_id[sentence_id]
        return Spot(sentence.text, start, end, sentence.copy, sentence.place)

    def uses_at(self, anchors: Sequence[Anchor]) -> Occurrences:
        """Return the occurrences at these anchors, in their order. They must be of one scheme."""
        return self._uses[anchors[0].scheme][[anchor.row for anchor in anchors]]

    def is_unclear(self, spot: Spot) -> bool:
        """Whether the run has the spot's text, but no copy that is known to be the one meant."""
        return (spot.text, 1) in self._by_copy and not self._sentence_of(spot)

    def _sentence_of(self, spot: Spot) -> Sentence | None:
        if not spot.place:
            return self._by_copy.get((spot.text, spot.copy))
        fitting = (self._by_clue.get((spot.text, clue)) for clue in spot.place.split("."))
        return next(filter(None, fitting), None)

    def _index(self, scheme: Scheme) -> _Index:
        uses = scheme.find(self._run).meeting(_IN_SENTENCES, _sentences=json.dumps(list(self._by_id)))
        self._uses[scheme] = uses
        names = ("sentence_id", "word_start", "word_end", "token_id", "token_count", "query")
        rows = zip(*(uses[name].tolist() for name in names), strict=True)
        index: _Index = {}
        for row, (sentence_id, start, end, token, count, word) in enumerate(rows):
            anchor = Anchor(scheme, word, self._by_id[sentence_id], start, end, token, row)
            first = index.setdefault((sentence_id, start, end), anchor)
            if first.word != word:
                index[sentence_id, start, end] = index[first.token] = replace(first, is_shared=True)
            for piece in range(token, token + count):
                index.setdefault(piece, anchor)
        return index


def by_word(uses: Occurrences) -> dict[str, Occurrences]:
    """Divide uses by the word that they count as. A token that a treebank's words share is kept once."""
    firsts = np.unique(uses["token_id"], return_index=True)[1]
    rows = defaultdict(list)
    for row, word in zip(firsts.tolist(), uses["query"][firsts].tolist(), strict=True):
        rows[word].append(row)
    return {word: uses[rows[word]] for word in rows}


def _told_apart(copies: list[dict[str, Any]]) -> list[Sentence]:
    """Give each copy of a sentence the clues that fit no other, so that any order of the corpus finds it.

    Copies that are alike in every clue are told apart by their order.
    """
    kinds = [tuple(row[name] for name in _CLUES[0]) for row in copies]
    distinct = dict(zip(kinds, copies, strict=True)).values()
    fitting = Counter(_clue(row, names) for row in distinct for names in _CLUES)
    seen = Counter[tuple[str, ...]]()
    is_repeated = len(copies) > 1
    sentences = []
    for copy, (row, kind) in enumerate(zip(copies, kinds, strict=True), 1):
        seen[kind] += 1
        clues = [_clue(row, names) for names in _CLUES]
        digests = [hashlib.sha256(f"{c} {seen[kind]}".encode()).hexdigest() for c in clues if fitting[c] == 1]
        # The letter keeps a spreadsheet from reading a number.
        place = ".".join(f"p{digest[:8]}" for digest in digests)
        sentences.append(
            Sentence(
                row["sentence_id"], row["text"], copy, place, is_repeated, row["document"], row["metadata"]
            )
        )
    return sentences


def _clue(row: dict[str, Any], names: Sequence[str]) -> str:
    return "\n".join(f"{name}={row[name]}" for name in names)

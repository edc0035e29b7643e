"""The task that scores a batch of words, and finds their examples and their senses' shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from ...query.numerics import Floats, Rows, unit
from ...store.manifests import Part
from ...store.results import Draft
from ..units import DOCUMENTS, ENOUGH_DOCUMENTS, SENTENCES, shares_of
from . import ChangeOptions
from .doubts import doubts
from .groups import Groups, Pair
from .scores import METHODS, Comparison, Side, permute_all
from .tables import CHANGE_EXAMPLES, CHANGE_SENSES, DEFAULT_METHOD
from .usages import cluster
from .uses import Reader, Uses

Row = dict[str, Any]
_EXAMPLES = 3


class Scored(NamedTuple):
    """Rows of `change` without their q, and what is known of `changed_words` before the ranking."""

    scores: list[Row]
    words: list[Row]
    parts: list[Part]
    uses: int


@dataclass(frozen=True)
class Word:
    """`senses` numbers each use's among `names`, and is -1 where it has none."""

    uses: Uses
    directions: Floats
    senses: Rows
    names: list[str]

    def side(self, places: tuple[int, ...], kind: str) -> Side:
        ours = np.isin(self.uses["place"], places)
        senses = self.senses[ours, None] == np.arange(len(self.names))
        return Side(
            self.uses.vectors[ours], self.directions[ours], senses, self.uses.places.at(ours).units(kind)
        )


@dataclass(frozen=True)
class Screen:
    """`tests` is about how many pairs of groups are compared in all, and `key` the columns of every row."""

    read: Reader
    groups: Groups
    options: ChangeOptions
    whole_words: bool
    tests: int
    draft: Draft
    key: Row

    def __call__(self, numbered: tuple[int, Any]) -> Scored:
        (number, batch), compared, words, examples, shares = numbered, [], [], list[Row](), list[Row]()
        for uses in self.read(batch, whole_words=self.whole_words):
            generator = np.random.default_rng([self.options.seed, crc32(uses.word.encode())])
            key, places = self.key | {"word": uses.word}, np.unique(uses["place"]).tolist()
            (word, source), found = _with_senses(uses, generator), dict[Pair, Comparison]()
            for pair in self.groups.pairs(places):
                kind = self._unit(*pair)
                found[pair] = Comparison([word.side(side, kind) for side in pair], generator.spawn(1)[0])
                sizes = [int(np.isin(uses["place"], side).sum()) for side in pair]
                row = key | self._names("group", pair) | {"n_a": sizes[0], "n_b": sizes[1], "unit": kind}
                compared.append((row, found[pair]))
            score = {
                pair: np.nan_to_num(one.scores[METHODS.index(DEFAULT_METHOD)], nan=-9)
                for pair, one in found.items()
            }
            top, row = max(found, key=score.__getitem__), key | {"senses": source}
            if self.groups.ordered:
                steps = [((first,), (second,)) for first, second in pairwise(places)]
                row |= self._names("step", max(steps, key=score.__getitem__))
            words.append(
                row
                | self._names("group", top)
                | {"doubts": "; ".join(doubts(uses, top, self.groups)) or None}
            )
            examples += [key | one for one in self._examples(word, top)]
            shares += [key | one for place in places for one in self._shares(word, place)]
        permute_all([one for _, one in compared], self.options.permutations, self.tests)
        parts = [
            self.draft.write(CHANGE_EXAMPLES, examples, number),
            self.draft.write(CHANGE_SENSES, shares, number),
        ]
        return Scored(
            [row | one for row, found in compared for one in _rows(found)], words, parts, len(batch)
        )

    def _unit(self, *sides: tuple[int, ...]) -> str:
        fewest = min(sum(self.groups.documents[at] for at in side) for side in sides)
        return self.options.resample or (DOCUMENTS if fewest >= ENOUGH_DOCUMENTS else SENTENCES)

    def _names(self, prefix: str, pair: Pair) -> Row:
        return {f"{prefix}_a": self.groups.name(pair[0]), f"{prefix}_b": self.groups.name(pair[1])}

    def _shares(self, word: Word, place: int) -> Iterator[Row]:
        if (ours := (word.uses["place"] == place) & (word.senses >= 0)).any():
            shares = shares_of(
                word.senses[ours], len(word.names), word.uses.places.at(ours), self._unit((place,))
            )
            for sense, share in zip(word.names, shares, strict=True):
                yield {"name": self.groups.names[place], "place": place + 1, "sense": sense} | share

    def _examples(self, word: Word, pair: Pair) -> Iterator[Row]:
        sides = [np.isin(word.uses["place"], side) for side in pair]
        means = [unit(side @ word.directions) for side in sides]
        for places, ours, own, other in zip(pair, sides, means, means[::-1], strict=True):
            for row in _typical(word, ours, own - other, _EXAMPLES):
                yield row | {"name": self.groups.name(places)}
        for sense in np.unique(word.senses[word.senses >= 0]):
            yield from _typical(word, ours := word.senses == sense, ours @ word.directions, 1)


def _with_senses(uses: Uses, generator: np.random.Generator) -> tuple[Word, str]:
    """Its labels, if it has two among these uses."""
    directions, labels = unit(uses.vectors), uses["label"].tolist()
    if len(names := sorted(set(labels) - {None})) > 1:
        numbers = {name: at for at, name in enumerate(names)}
        return Word(uses, directions, np.array([numbers.get(one, -1) for one in labels]), names), "labels"
    senses = cluster(directions, uses.places.origins, generator)
    return Word(uses, directions, senses, [str(one + 1) for one in range(senses.max() + 1)]), "clusters"


def _typical(word: Word, ours: Any, direction: Floats, count: int) -> Iterator[Row]:
    """The uses farthest along a direction, from different sentences, and documents as far as may be."""
    uses, ranked = (
        word.uses,
        np.flatnonzero(ours)[np.argsort(-(word.directions @ direction)[ours], kind="stable")],
    )
    ranked = ranked[np.sort(np.unique(uses.places.sentences[ranked], return_index=True)[1])][: 3 * count]
    again = np.ones(len(ranked), bool)
    again[np.unique(uses.places.documents[ranked], return_index=True)[1]] = False
    for rank, at in enumerate(ranked[np.argsort(again, kind="stable")][:count], 1):
        place = {name: int(uses[name][at]) for name in ("token_id", "sentence_id", "word_start", "word_end")}
        yield place | {"rank": rank, "sense": word.names[word.senses[at]] if word.senses[at] >= 0 else None}


def _rows(found: Comparison) -> Iterator[Row]:
    for method, *figures in zip(METHODS, found.scores, *found.intervals(), found.p_values, strict=True):
        row: Row = dict(zip(("score", "low", "high", "p_value"), map(float, figures), strict=True))
        row |= {"units_a": found.units[0], "units_b": found.units[1]}
        yield row | {"method": method, "is_default": method == DEFAULT_METHOD}

"""The tasks of `change`, each of which takes a batch of words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa

from ...query.occurrences import Occurrences
from ...query.space import Space
from ...store.results import arrow_table
from ..clustering import Clusters
from ..nearest import without_fragments
from . import ChangeOptions
from .groups import ComparedGroups, Pair
from .scores import METHODS, Comparison, permute_all
from .tables import CHANGE_EXAMPLES, CHANGE_SENSES, DEFAULT_METHOD
from .word_uses import Row, Senses, WordUses, doubts, example_rows, group_uses, share_rows, words_of


class Described(NamedTuple):
    """Some words' rows of `change_examples` and of `change_senses`."""

    examples: pa.Table
    shares: pa.Table


class Scored(NamedTuple):
    """A batch's rows of `change` without their q, and of `changed_words` before the ranking.

    `pairs` has the two sides between which each word differs most.
    """

    scores: list[Row]
    words: list[Row]
    pairs: dict[str, Pair]
    described: Described
    uses: int


@dataclass(frozen=True)
class Screening:
    """What the tasks share. About so many `tests` are made in all, and every row has the columns of `key`.

    Where the words were not `chosen`, by naming or marking them, fragments of words are left out.
    """

    space: Space
    groups: ComparedGroups
    options: ChangeOptions
    chosen: bool
    tests: int
    key: Row

    def score(self, batch: Occurrences) -> Scored:
        """Score and test each word, and describe it by its labels or by rough clusters."""
        compared, words, pairs = list[tuple[Row, Comparison]](), list[Row](), dict[str, Pair]()
        examples, shares = list[Row](), list[Row]()
        for uses in words_of(batch if self.chosen else without_fragments(batch), self.space):
            key = self.key | {"word": uses.word}
            senses = Senses.labelled(uses) or Senses.rough(uses)
            comparisons = self._comparisons(uses, senses)
            compared += [(key | self._sizes(uses, pair), found) for pair, found in comparisons.items()]
            pair, summary = self._summary(uses, comparisons)
            pairs[uses.word] = pair
            words.append(key | summary | {"senses": senses.kind})
            examples += [key | row for row in example_rows(uses, senses, pair, self.groups)]
            shares += [key | row for row in share_rows(uses, senses, self.groups)]
        permute_all([comparison for _, comparison in compared], self.options.permutations, self.tests)
        scores = [row | figures for row, comparison in compared for figures in _figures(comparison)]
        return Scored(scores, words, pairs, _described(examples, shares), len(batch))

    def describe(
        self, clusters: Mapping[str, Clusters], pairs: Mapping[str, Pair], batch: Occurrences
    ) -> Described:
        """Describe each word by the clusters that were fitted for it."""
        examples, shares = list[Row](), list[Row]()
        for uses in words_of(batch, self.space):
            key = self.key | {"word": uses.word}
            senses = Senses.clustered(uses, clusters[uses.word])
            examples += [key | row for row in example_rows(uses, senses, pairs[uses.word], self.groups)]
            shares += [key | row for row in share_rows(uses, senses, self.groups)]
        return _described(examples, shares)

    def _comparisons(self, uses: WordUses, senses: Senses) -> dict[Pair, Comparison]:
        # Seeded by the word, so that no number depends on which words share its batch.
        generator = np.random.default_rng([self.options.seed, crc32(uses.word.encode())])
        comparisons = {}
        for pair in self.groups.pairs(uses.codes):
            sides = [group_uses(uses, senses, side, self.groups.unit(*pair)) for side in pair]
            comparisons[pair] = Comparison(sides, generator.spawn(1)[0])
        return comparisons

    def _summary(self, uses: WordUses, comparisons: dict[Pair, Comparison]) -> tuple[Pair, Row]:
        """Return the pair with the word's highest score, and its columns of `changed_words`."""

        def score(pair: Pair) -> float:
            return float(np.nan_to_num(comparisons[pair].scores[METHODS.index(DEFAULT_METHOD)], nan=-np.inf))

        pair = max(comparisons, key=score)
        row = self._names("group", pair) | {"doubts": "; ".join(doubts(uses, pair, self.groups)) or None}
        if self.groups.ordered:
            row |= self._names("step", max(self.groups.steps(uses.codes), key=score))
        return pair, row

    def _sizes(self, uses: WordUses, pair: Pair) -> Row:
        first, second = (int(uses.on(side).sum()) for side in pair)
        return self._names("group", pair) | {"n_a": first, "n_b": second, "unit": self.groups.unit(*pair)}

    def _names(self, prefix: str, pair: Pair) -> Row:
        return {f"{prefix}_a": self.groups.name(pair[0]), f"{prefix}_b": self.groups.name(pair[1])}


def _described(examples: list[Row], shares: list[Row]) -> Described:
    return Described(arrow_table(CHANGE_EXAMPLES, examples), arrow_table(CHANGE_SENSES, shares))


def _figures(comparison: Comparison) -> Iterator[Row]:
    """Yield each method's columns of `change`."""
    units = {"units_a": comparison.units[0], "units_b": comparison.units[1]}
    columns = (comparison.scores, *comparison.intervals(), comparison.p_values)
    for method, *figures in zip(METHODS, *columns, strict=True):
        row: Row = dict(zip(("score", "low", "high", "p_value"), map(float, figures), strict=True))
        yield row | units | {"method": method, "is_default": method == DEFAULT_METHOD}

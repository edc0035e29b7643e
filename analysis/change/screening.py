"""The tasks of `change`, each of which takes a batch of words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa

from ...query.numerics import Floats, numbered
from ...query.occurrences import Occurrences
from ...query.space import Space
from ...store.results import arrow_table
from ..clustering import Clusters
from ..compared_groups import ComparedGroups, Pair, Side
from ..controls import Term
from ..nearest import without_fragments
from ..ordinary import Drift
from ..permutations import PermutationTest, permute_further
from ..word_arrays import WordUses, words_of
from . import ChangeOptions
from .controlled import ControlledComparison
from .doubts import doubts
from .scores import Comparison, GroupUses
from .tables import CHANGE_EXAMPLES, CHANGE_SENSES, DEFAULT_METHOD
from .word_uses import Row, Senses, example_rows, share_rows


class Scored(NamedTuple):
    """A batch's rows of `change` and `change_effects` without their q, and of `changed_words` unranked.

    `pairs` has the two sides between which each word differs most surely.
    """

    scores: list[Row]
    effects: list[Row]
    words: list[Row]
    pairs: dict[str, Pair]
    examples: pa.Table
    shares: pa.Table
    uses: int


@dataclass(frozen=True)
class Screening:
    """What the tasks share. About so many `tests` are made in all, and every row has the columns of `key`.

    Where the words were not `chosen`, by naming, listing or marking them, fragments of words are left out.
    """

    space: Space
    groups: ComparedGroups
    drift: Drift
    options: ChangeOptions
    chosen: bool
    tests: int
    key: Row

    def score(self, words_and_clusters: tuple[Occurrences, Mapping[str, Clusters]]) -> Scored:
        """Score and test each word, and describe it by its labels or else by its clusters."""
        batch, clusters = words_and_clusters
        compared, controlled = list[tuple[Row, PermutationTest]](), list[tuple[Row, PermutationTest]]()
        words, pairs = list[Row](), dict[str, Pair]()
        examples, shares = list[Row](), list[Row]()
        for uses in self._words(batch if self.chosen else without_fragments(batch)):
            key = self.key | {"word": uses.word}
            senses = Senses.labelled(uses) or Senses.clustered(uses, clusters[uses.word])
            tests = self._compare(uses, self.groups.pairs(uses.codes), senses)
            for pair, test in tests.items():
                test.permute(self.options.permutations if self.groups.can_test(*pair) else 0)
                compared.append((key | self._sizes(uses, pair, test), test))
            controlled += [(key | {"term": name}, test) for name, test in self._controls(uses)]
            pairs[uses.word], summary = self._summary(uses, tests)
            words.append(key | summary | {"senses": senses.kind})
            examples += [key | row for row in example_rows(uses, senses, pairs[uses.word], self.groups)]
            shares += [key | row for row in share_rows(uses, senses, self.groups)]
        for rows in (compared, controlled):
            permute_further([test for _, test in rows], self.tests)
        scores = [
            row | found | _method(name) for row, test in compared for name, found in self._figures(row, test)
        ]
        effects = [row | found for row, test in controlled for _, found in self._figures(row, test)]
        described = arrow_table(CHANGE_EXAMPLES, examples), arrow_table(CHANGE_SENSES, shares)
        return Scored(scores, effects, words, pairs, *described, len(batch))

    def highest_scores(self, batch: Occurrences) -> dict[str, float]:
        """Return each ordinary word's highest score between any two groups, if it has one."""
        highest = {}
        for uses in self._words(without_fragments(batch)):
            tests = self._compare(uses, self.groups.pairs(uses.codes))
            highest[uses.word] = np.fmax.reduce([test.scores[0] for test in tests.values()])
        return {word: float(score) for word, score in highest.items() if np.isfinite(score)}

    def _words(self, batch: Occurrences) -> Iterator[WordUses]:
        return (uses for uses in words_of(batch, self.space, self.groups.controls) if len(uses.codes) > 1)

    def _compare(
        self, uses: WordUses, pairs: list[Pair], senses: Senses | None = None
    ) -> dict[Pair, PermutationTest]:
        members = senses.members if senses else np.zeros((len(uses), 0), bool)
        views = [uses.vectors, uses.directions]
        if uses.formless is not uses.directions:
            views.append(uses.formless)

        @cache
        def group_uses(side: Side, kind: str) -> GroupUses:
            on = uses.on(side)
            return GroupUses(
                [view[on] for view in views], members[on], uses.units(on, kind), uses["weight"][on]
            )

        tests: dict[Pair, PermutationTest] = {}
        for pair in pairs:
            kind, drift = self.groups.unit(*pair), self.drift.between(pair)
            generator = self._generator(uses, *pair[0], *pair[1])
            if self.groups.controls:
                both = uses.where(uses.on(pair[0] + pair[1]))
                side = both.on(pair[1]).astype(np.int64)
                # A unit that has uses on both sides counts once on each.
                units = numbered(side, both.units(np.ones(len(both), bool), kind))
                terms = [Term(side, False), *self._held(both)]
                tests[pair] = ControlledComparison(both.formless, units, terms, drift, generator)
            else:
                tests[pair] = Comparison([group_uses(side, kind) for side in pair], drift, generator)
        return tests

    def _score(self, uses: WordUses, pair: Pair) -> float:
        return float(self._compare(uses, [pair])[pair].scores[0])

    def _controls(self, uses: WordUses) -> Iterator[tuple[str, PermutationTest]]:
        """Test each control's own effect, with the groups and the other controls held fixed."""
        held, everywhere = self._held(uses), tuple(uses.codes)
        for at, control in enumerate(self.groups.controls):
            terms = [held[at], Term(uses["code"], False), *held[:at], *held[at + 1 :]]
            units = uses.units(uses.on(everywhere), self.groups.unit(everywhere))
            no_drift: Floats = np.zeros(uses.vectors.shape[1])
            test = ControlledComparison(uses.formless, units, terms, no_drift, self._generator(uses, at))
            test.permute(self.options.permutations if self.groups.can_test(everywhere) else 0)
            yield control.name, test

    def _held(self, uses: WordUses) -> list[Term]:
        return [
            Term(uses[f"control_{at}"], control.is_number) for at, control in enumerate(self.groups.controls)
        ]

    def _generator(self, uses: WordUses, *numbers: int) -> np.random.Generator:
        """Seed by the word, so that no number depends on which words share its batch."""
        return np.random.default_rng([self.options.seed, crc32(uses.word.encode()), *numbers])

    def _summary(self, uses: WordUses, tests: dict[Pair, PermutationTest]) -> tuple[Pair, Row]:
        """Return the pair with the highest low end, or else score, and its columns of `changed_words`."""
        sureness = {}
        for pair, test in tests.items():
            low = test.intervals()[0][0] if self.groups.can_test(*pair) else np.nan
            sureness[pair] = tuple(np.nan_to_num([low, test.scores[0]], nan=-np.inf))
        pair = max(tests, key=sureness.__getitem__)
        row = self._names("group", pair)
        low, score = sureness[pair]
        if score > 0 and (low >= 0 or np.isinf(low)):
            found = doubts(uses, pair, self.groups, partial(self._score, pair=pair))
            row["doubts"] = "; ".join(found) or None
        if self.groups.ordered:
            row |= self._names("step", max(self.groups.steps(uses.codes), key=sureness.__getitem__))
        return pair, {"doubts": None, "how": None} | row

    def _sizes(self, uses: WordUses, pair: Pair, test: PermutationTest) -> Row:
        first, second = (int(uses.on(side).sum()) for side in pair)
        sizes = {"n_a": first, "n_b": second, "units_a": test.units[0], "units_b": test.units[1]}
        return self._names("group", pair) | sizes | {"unit": self.groups.unit(*pair)}

    def _names(self, prefix: str, pair: Pair) -> Row:
        return {f"{prefix}_a": self.groups.name(pair[0]), f"{prefix}_b": self.groups.name(pair[1])}

    def _figures(self, row: Row, test: PermutationTest) -> Iterator[tuple[str, Row]]:
        """Yield each method's figures. Where there is no test, an interval would claim too much."""
        is_sound = row.get("unit", self.groups.resampling.name) == self.groups.resampling.name
        ends = test.intervals() if is_sound else np.full((2, len(test.methods)), np.nan)
        for method, *figures in zip(test.methods, test.scores, *ends, test.p_values, strict=True):
            yield method, dict(zip(("score", "low", "high", "p_value"), map(float, figures), strict=True))


def _method(name: str) -> Row:
    return {"method": name, "is_default": name == DEFAULT_METHOD}

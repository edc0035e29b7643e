"""The groups that `change` and `axis` compare: their sizes, and which are set against which."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import comb

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..inputs.corpus.corpus import some_of
from ..query.columns import Grouping
from ..query.groups import Groups
from ..query.occurrences import Occurrences
from ..query.rates import corpus_words
from ..query.units import BY_DOCUMENTS, BY_SENTENCES, Resampling, resampling_for
from ..wording import counted
from .controls import Control

MOST_GROUPS = 50
# Of more groups than this that have no order, each is set against all the rest.
_ALL_PAIRS = 8
_REST = "(the rest)"

# The codes of the groups on one side of a comparison, and those on both sides.
Side = tuple[int, ...]
Pair = tuple[Side, Side]


@dataclass(frozen=True)
class ComparedGroups:
    """The groups in order, each with its number of running `words` in the whole corpus, and of `documents`.

    Tests move the units of `resampling` whole, and hold the `controls` fixed.
    """

    names: tuple[str, ...]
    ordered: bool
    words: tuple[int | None, ...]
    documents: tuple[int, ...]
    resampling: Resampling
    controls: tuple[Control, ...]

    @classmethod
    def of(
        cls, groups: Groups[Occurrences], resample: str | None, held: Sequence[Grouping]
    ) -> "ComparedGroups":
        """Measure the groups of every word, and refuse too few or too many."""
        _check_count(groups)
        controls = tuple(Control.of(groups.uses, grouping) for grouping in held)
        resampling = resampling_for(groups, resample, held)
        return cls(groups.names, groups.ordered, corpus_words(groups), groups.documents, resampling, controls)

    def pairs(self, codes: Sequence[int]) -> list[Pair]:
        """Pair the groups in which a word has enough uses. Ordered ones give each step, and both ends."""
        if self.ordered:
            ends: list[Pair] = [((codes[0],), (codes[-1],))] if len(codes) > 2 else []
            return self.steps(codes) + ends
        if len(self.names) <= _ALL_PAIRS or len(codes) == 2:
            return [((first,), (second,)) for first, second in combinations(codes, 2)]
        return [((code,), tuple(other for other in codes if other != code)) for code in codes]

    def steps(self, codes: Sequence[int]) -> list[Pair]:
        return [((first,), (second,)) for first, second in pairwise(codes)]

    def name(self, side: Side) -> str:
        return self.names[side[0]] if len(side) == 1 else _REST

    def can_test(self, *sides: Side) -> bool:
        """Whether each side has two units. With one, nothing tells a group's difference from that unit's."""
        return _fewest(self.resampling.counts, sides) > 1

    def splits(self, pair: Pair) -> int:
        """Count the ways to split the units between two sides, at least up to a number that is plenty.

        Two sides of one size score the same when they change places.
        """
        first, second = (min(_fewest(self.resampling.counts, [side]), 1000) for side in pair)
        return comb(first + second, first) // (2 if first == second else 1)

    def unit(self, *sides: Side) -> str:
        """Name the units that a score rests on: the largest of which each side has two."""
        if self.can_test(*sides):
            return self.resampling.name
        return BY_DOCUMENTS if _fewest(self.documents, sides) > 1 else BY_SENTENCES


def scored_cells(counts: pa.Table, least: int) -> pa.Table:
    """Keep a vocabulary's counts where a word has enough uses, for the words that have two such groups."""
    enough = counts.filter(pc.field("uses") >= least)
    groups = enough.group_by("word").aggregate([("code", "count")])
    words = groups.filter(pc.field("code_count") > 1)["word"].combine_chunks()
    return enough.filter(pc.is_in(enough["word"], words))


def _fewest(counts: Sequence[int], sides: Sequence[Side]) -> int:
    return min(sum(counts[code] for code in side) for side in sides)


def _check_count(groups: Groups[Occurrences]) -> None:
    if 2 <= len(groups) <= MOST_GROUPS:
        return
    message = f"--by {groups.grouping.name} gives {counted(len(groups), 'group')}"
    if groups.names:
        message += f" ({some_of(groups.names, 3)})"
    message += f", and a comparison takes 2 to {MOST_GROUPS}."
    if groups.ordered and len(groups) > MOST_GROUPS:
        message += " Join its values with --bins."
    raise InputError(message)

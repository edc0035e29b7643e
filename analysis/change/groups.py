"""The groups that `change` compares: their sizes, and which are set against which."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from ...errors import InputError
from ...inputs.corpus.corpus import some_of
from ...query.groups import Groups, Resampled, resampled
from ...query.occurrences import Occurrences
from ...wording import counted
from ..nearest import running_words

MOST_GROUPS = 50
# Of more groups than this that have no order, each is set against all the rest.
_ALL_PAIRS = 8
_REST = "(the rest)"

# The codes of the groups on one side of a comparison, and those on both sides.
Side = tuple[int, ...]
Pair = tuple[Side, Side]


@dataclass(frozen=True)
class ComparedGroups:
    """The groups in order, each with its number of running `words` and of `documents`.

    They are `apart` if no document is in two of them. `resample` is the unit that the user chose, if any.
    """

    names: tuple[str, ...]
    ordered: bool
    words: tuple[int, ...]
    documents: tuple[int, ...]
    apart: bool
    resample: Resampled | None

    @classmethod
    def of(cls, groups: Groups[Occurrences], resample: Resampled | None) -> "ComparedGroups":
        """Measure the groups of every word, and refuse too few or too many."""
        _check_count(groups)
        sql = groups.grouping.sql
        with running_words(groups.uses).request.reading(sql, "document_id") as cursor:
            listed = f"{sql} AS value, document_id, count(*) AS words"
            cells = cursor.table(f"SELECT {listed} FROM {cursor.source} GROUP BY ALL")
        cells = cells.join(groups.places, "value", join_type="inner")
        words = np.bincount(cells["code"].to_numpy(), cells["words"].to_numpy(), len(groups)).astype(int)
        memberships = cells.group_by(["document_id", "code"]).aggregate([])
        apart = len(memberships) == len(cells["document_id"].unique())
        return cls(groups.names, groups.ordered, tuple(words.tolist()), groups.documents, apart, resample)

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

    def unit(self, *sides: Side) -> Resampled:
        """Choose what a test or an interval over these sides moves whole."""
        fewest = min(sum(self.documents[code] for code in side) for side in sides)
        return self.resample or resampled(fewest)


def _check_count(groups: Groups[Occurrences]) -> None:
    if 2 <= len(groups) <= MOST_GROUPS:
        return
    message = f"--by {groups.grouping.name} gives {counted(len(groups), 'group')}"
    if groups.names:
        message += f" ({some_of(groups.names, 3)})"
    message += f", and change takes 2 to {MOST_GROUPS}."
    if groups.ordered and len(groups) > MOST_GROUPS:
        message += " Join its values with --bins."
    raise InputError(message)

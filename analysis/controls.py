"""The fields that `--control` holds fixed, and whether they can be told apart from the groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..query.columns import Grouping
from ..query.groups import Groups, codes_among, corpus_values, groups_of
from ..query.numerics import Floats, Integers, numbered, ratio, sums_by
from ..query.occurrences import Occurrences
from ..query.units import Resampling
from .strata import strata_of

# If less of the groups' variation than this is left within the strata, a note says so.
_LITTLE_OVERLAP = 0.25


class Term(NamedTuple):
    """A field's value for each use or unit: the number of its category, or the rank of its number or date."""

    values: Integers | Floats
    is_number: bool


@dataclass(frozen=True)
class Control:
    """A field to hold fixed. `places` has the number of each `value` of its SQL, in order if `is_number`."""

    name: str
    sql: str
    places: pa.Table
    is_number: bool

    @classmethod
    def of(cls, uses: Occurrences, grouping: Grouping) -> "Control":
        values = groups_of(uses, grouping, None)
        if len(values) < 2:
            raise InputError(
                f"--control {grouping.name}: it never varies, so there is nothing to hold fixed."
            )
        return cls(grouping.name, grouping.sql, values.places, values.ordered)

    def codes(self, values: pa.ChunkedArray) -> Integers:
        """Return the number of each of these values, or -1 for a missing one."""
        return codes_among(self.places, values)


def check_controls(
    groups: Groups[Occurrences], controls: Sequence[Control], resampling: Resampling
) -> Iterator[str]:
    """Refuse a control that cannot be told apart from the groups, and yield notes on lesser troubles."""
    if not controls:
        return
    field = groups.grouping.name
    sql = [groups.grouping.sql, resampling.sql, *(control.sql for control in controls)]
    group_values, _, *values = corpus_values(groups.uses.request, *sql).columns
    codes = np.array([groups.codes_of_values(group_values), *map(Control.codes, controls, values)])
    if lacking := int((codes[1:, codes[0] >= 0] < 0).any(axis=0).sum()):
        yield f"This leaves out the texts that lack a value to hold fixed ({lacking:,})."
    group, *held = codes[:, (codes >= 0).all(axis=0)]
    terms = {control.name: Term(row, control.is_number) for control, row in zip(controls, held, strict=True)}

    for name, term in terms.items():
        if _decides(term, Term(group, False)):
            raise InputError(
                f"{field} and {name} cannot be told apart: texts that are alike in {name} are always in the "
                f"same group of {field}. With --control {name}, no difference is left to measure."
            )
    strata = strata_of([term.values for term in terms.values()], [term.is_number for term in terms.values()])
    left, names = _variation_within(group, strata), " and ".join(terms)
    if not left > 0:
        raise InputError(
            f"{field} cannot be told apart from {names} together: texts that are alike in them are always in "
            "the same group. Leave out a --control."
        )
    if left < _LITTLE_OVERLAP:
        yield (
            f"{field} can hardly be told apart from {names}: the groups overlap so little that the scores "
            f"rest on about {left:.0%} of the evidence."
        )
    for first, second in combinations(terms, 2):
        if _decides(terms[first], terms[second]) or _decides(terms[second], terms[first]):
            yield f"{first} and {second} cannot be told apart. Both are held fixed all the same."


def unit_means(directions: Floats, units: Integers, terms: Sequence[Term]) -> tuple[Floats, list[Term]]:
    """Return each unit's mean direction, and its value of each term.

    Where a category varies within a unit, only its commonest is kept, since the unit is evidence only once.
    """
    cells = numbered(units, *(term.values for term in terms if not term.is_number))
    sizes = np.bincount(cells)
    unit_of_cell = units[np.unique(cells, return_index=True)[1]]
    by_size = np.argsort(-sizes, kind="stable")
    kept = by_size[np.unique(unit_of_cell[by_size], return_index=True)[1]]

    def mean(values: Integers | Floats) -> Floats:
        means: Floats = sums_by(cells, values.reshape(len(cells), -1), len(sizes))[kept] / sizes[kept, None]
        return means

    return mean(directions), [Term(mean(term.values)[:, 0], term.is_number) for term in terms]


def _decides(term: Term, other: Term) -> bool:
    """Whether one term's value tells the other's, so that holding it fixed leaves the other no room.

    A number does so if each of the other's values has a stretch of it to itself.
    """
    pairs = np.unique(np.column_stack([term.values, other.values]), axis=0)
    if len(pairs) > len(np.unique(term.values)):
        return False
    if not term.is_number:
        return True
    steps = np.diff(pairs[:, 1])
    if other.is_number:
        return bool((steps >= 0).all() or (steps <= 0).all())
    return bool(np.count_nonzero(steps) == len(np.unique(other.values)) - 1)


def _variation_within(group: Integers, strata: Integers) -> float:
    """Return the share of the groups' variation that lies within the strata."""

    def variation(cells: Integers) -> float:
        counts = sums_by(cells, group[:, None] == np.unique(group), int(cells.max()) + 1)
        return float(len(group) - ((counts**2).sum(axis=1) / counts.sum(axis=1)).sum())

    return float(ratio(variation(numbered(strata)), variation(np.zeros_like(group))))

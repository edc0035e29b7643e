"""The groups that are compared: their order, their bins, and which are set against which."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from ...errors import InputError
from ...wording import counted

MOST_GROUPS = 50
# Of more groups than this that have no order, each is set against all the rest.
_ALL_PAIRS = 8
_REST = "(the rest)"
_NUMBER, _DATE = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d\d?)?"), re.compile(r"(\d{4})-\d\d\b.*")

# The places of the groups on each side.
Pair = tuple[tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True)
class Groups:
    """In order, each with its words and documents. They are `apart` if no document is in two of them."""

    names: tuple[str, ...]
    ordered: bool
    words: tuple[int, ...]
    documents: tuple[int, ...]
    apart: bool

    def pairs(self, places: Sequence[int]) -> list[Pair]:
        """Among the groups in which a word has enough uses. Ordered ones give each step, and both ends."""
        if self.ordered:
            steps = [*pairwise(places), *[(places[0], places[-1])] * (len(places) > 2)]
            return [((first,), (second,)) for first, second in steps]
        if len(self.names) <= _ALL_PAIRS or len(places) == 2:
            return [((first,), (second,)) for first, second in combinations(places, 2)]
        return [((one,), tuple(other for other in places if other != one)) for one in places]

    def name(self, side: tuple[int, ...]) -> str:
        return self.names[side[0]] if len(side) == 1 else _REST


def arrange(
    values: Iterable[str], bins: int | str | Sequence[float] | None, field: str
) -> tuple[dict[str, int], list[str], bool]:
    """Each value's place, the groups' names, and whether they have an order."""
    numbers = {value: _number(value) for value in sorted(values)}
    stray = next((value for value, number in numbers.items() if np.isnan(number)), None)
    if bins is not None and stray is not None:
        raise InputError(
            f"--bins needs numbers or dates, and {field} has the value {stray!r:.60}. "
            "--where can leave it out."
        )
    order = list(numbers) if stray is not None else sorted(numbers, key=numbers.__getitem__)
    if bins is None or not order:
        # 1850 and 1850.0 are one year.
        keys = [numbers[value] if stray is None and _NUMBER.fullmatch(value) else value for value in order]
    else:
        ascending = [numbers[value] for value in order]
        keys = np.searchsorted(_starts(bins, ascending[0], ascending[-1]), ascending, side="right").tolist()
    members = dict[object, list[str]]()
    for key, value in zip(keys, order, strict=True):
        members.setdefault(key, []).append(value)
    if not 2 <= len(members) <= MOST_GROUPS:
        remedy = " Join its values with --bins." * (stray is None and len(members) > MOST_GROUPS)
        raise InputError(
            f"--by {field} gives {counted(len(members), 'group')}, and change takes 2 to "
            f"{MOST_GROUPS}.{remedy}"
        )
    names = [
        own[0] if bins is None else _range(numbers[own[0]], numbers[own[-1]]) for own in members.values()
    ]
    return {value: at for at, own in enumerate(members.values()) for value in own}, names, stray is None


def _number(value: str) -> float:
    """A date counts as its year."""
    date = _DATE.fullmatch(value)
    return float(date[1]) if date else float(value) if _NUMBER.fullmatch(value) else np.nan


def _starts(bins: int | str | Sequence[float], least: float, most: float) -> list[float]:
    """Where a new bin begins. A lone number that could be a count of bins is one."""
    words = bins.split(",") if isinstance(bins, str) else map(str, np.atleast_1d(bins))
    numbers = [_number(one.strip()) for one in words if one.strip()]
    if not numbers or np.isnan(numbers).any():
        raise InputError(f"--bins {bins}: give a count, such as 4, or where bins begin, such as 1700,1800.")
    lone = isinstance(bins, int) or (isinstance(bins, str) and bins.strip().isdigit())
    if lone and 0 < numbers[0] <= MOST_GROUPS:
        return list(np.linspace(least, most, int(numbers[0]) + 1)[1:-1])
    return sorted(numbers)


def _range(least: float, most: float) -> str:
    return f"{least:.15g}" if least == most else f"{least:.15g}–{most:.15g}"

"""What a `--by` or a `--key` names: a metadata field, a column, several of those crossed, or any SQL."""

import re
from dataclasses import dataclass
from typing import Literal

from ..errors import InputError
from ..sql.values import Precision
from .columns import ANNOTATIONS, FIELD, OWN, Columns, annotations, quoted


@dataclass(frozen=True)
class Criterion:
    """One thing by which uses are told apart. `precision` is the coarsest unit of a field's dates."""

    sql: str
    kind: Literal["field", "column", "expression"]
    precision: Precision = "day"


@dataclass(frozen=True)
class Grouping:
    """One criterion, or several that are crossed. `name` is how results show it, and finds it again."""

    name: str
    criteria: tuple[Criterion, ...]

    @property
    def sql(self) -> str:
        """SQL for a text that is the same for uses with the same values. It is NULL if any value is."""
        return " || chr(31) || ".join(f"({criterion.sql})::VARCHAR" for criterion in self.criteria)


def find_grouping(columns: Columns, given: str, flag: str = "--by") -> Grouping:
    """Read a `--by` or a `--key`. A field has first right to its name; `word.NAME` is the column."""
    blame = f"{flag} {given!r}"
    if found := _named(columns, given, blame):
        return found
    crossed = {name: _named(columns, name, blame) for name in given.split(",")}
    unknown = [name.strip() for name, grouping in crossed.items() if grouping is None]
    if not all(re.fullmatch(r"\w*", name) for name in unknown):
        columns.check(given, blame)
        return Grouping(given.strip(), (Criterion(f"({given}\n)", "expression"),))
    if unknown:
        raise columns.no_such_column(unknown[0])
    parts = [grouping for grouping in crossed.values() if grouping]
    return Grouping(", ".join(part.name for part in parts), tuple(part.criteria[0] for part in parts))


def _named(columns: Columns, given: str, blame: str) -> Grouping | None:
    name = given.strip().lower().removeprefix(f"{OWN}.")
    is_own = columns.is_own(name)
    field = columns.field(given, of_sentences=not is_own and name.isidentifier())
    if field := field or columns.field(given.strip().removeprefix(FIELD), of_sentences=False):
        field.reading.refuse_unclear_dates(field.name)
        return Grouping(
            field.name, (Criterion(quoted(FIELD + field.name), "field", field.reading.precision),)
        )
    if not is_own:
        return None
    if name in ANNOTATIONS and name not in annotations(columns.run):
        raise InputError(
            f"{blame}: no word of {columns.run.location} has a {name}. A treebank or a vertical file has."
        )
    # Uses are one `word` if they have one key, whatever their spelling in the text.
    sql = f"{OWN}.{'query' if name == 'word' else name}"
    columns.check(sql, blame)
    shown = f"{OWN}.{name}" if columns.field(name, of_sentences=False) else name
    return Grouping(shown, (Criterion(sql, "column"),))

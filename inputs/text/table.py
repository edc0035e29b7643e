"""A table's rows, and its columns by name."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError

_NUMBER = re.compile(r"[+\-−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")


@dataclass(frozen=True)
class Row:
    """One record. `line` is where it starts in the file, from 1."""

    line: int
    cells: tuple[str, ...]

    def stripped(self) -> "Row":
        return Row(self.line, tuple(map(str.strip, self.cells)))


@dataclass(frozen=True)
class Table:
    """An open table. Every row has a cell for each column; `columns` is empty where there is no header."""

    path: Path
    columns: tuple[str, ...]
    separator: str
    rows: Iterator[Row]

    def find(self, *names: str) -> int | None:
        """The index of the first of `names` that is a column, whatever its case and punctuation."""
        return find_column(self.path, self.columns, names)

    def column(self, *names: str) -> int:
        """As `find`, for a column that must be there."""
        index = self.find(*names)
        if index is None:
            raise missing_column(self.path, self.columns, names)
        return index


def column_key(name: str) -> str:
    """What `Sentence A`, `sentence_a` and `SENTENCE-A` have in common."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", folded) or folded.strip()


def find_column(where: Path | str, columns: Sequence[str], names: Iterable[str]) -> int | None:
    """The index of the first of `names` among `columns`. A name that fits two columns is refused."""
    keys = [column_key(column) for column in columns]
    for name in names:
        wanted = column_key(name)
        found = [index for index, key in enumerate(keys) if key == wanted]
        if len(found) > 1:
            found = [index for index in found if columns[index] == name]
            if len(found) != 1:
                raise InputError(f"{where}: more than one column is called {name!r}. Rename one.")
        if found:
            return found[0]
    return None


def list_columns(columns: Sequence[str]) -> str:
    """Column names for a message."""
    return ", ".join(repr(column[:40]) for column in columns[:50] if column) or "none"


def missing_column(where: Path | str, columns: Sequence[str], names: Sequence[str]) -> InputError:
    """The error for a column that is not there, which lists those that are."""
    wanted = " or ".join(map(repr, names))
    return InputError(f"{where}: no column called {wanted}. The columns are: {list_columns(columns)}.")


def parse_number(cell: str) -> float | None:
    """A finite number, with a decimal point or a decimal comma."""
    if not _NUMBER.fullmatch(cell):
        return None
    number = float(cell.replace(",", ".").replace("−", "-"))
    return number if math.isfinite(number) else None

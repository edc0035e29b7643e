"""Which of a table's first rows is its header, and neither a title above it nor data below it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from .table import Row, column_key, parse_number

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 30
# So many columns show whether a row has names above numbers.
_JUDGED_COLUMNS = 256

# What a title such as "Exported:" or "12 May 2024" has, and a column's name has not.
_NO_NAME = re.compile(r"^#\s|:$|\d[-./:]\d|\d \w+ \d{4}|(?:\S+\s+){4}\S")
_FIGURES = re.compile(r"-?\d[-\d.,/:T ]*")


def filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def first_full_row(rows: Sequence[Row]) -> Row:
    """The header of a table that has none of the expected columns."""
    width = usual_width(rows)
    return next((row for row in rows if len(row.cells) == width and filled(row) > 1), rows[0])


def named_header(rows: Sequence[Row], names: Collection[str]) -> Row | None:
    """The row that holds one of `names` as a column's name."""
    return max(_naming(rows, set(map(column_key, names))), key=lambda row: rank(row, rows), default=None)


def rank(header: Row, rows: Sequence[Row]) -> tuple[bool, int, int, int]:
    """Higher for a likelier header. A title can hold a column's name too, but lacks the shape of the rest."""
    alike = [len(row.cells) == len(header.cells) for row in rows if row.line > header.line]
    fits = filled(header) > 1 and sum(alike) >= 0.8 * len(alike) > 0
    return fits, -header.line, filled(header), len(header.cells)


def is_data(line: int, rows: Sequence[Row]) -> bool:
    """Whether a line only continues the rows above it, as `1,text,Hello` does below `id,type,message`."""
    earlier = [row for row in rows if row.line <= line]
    if len(earlier) < 2:
        return False
    row, below = earlier[-1], rows[len(earlier) :]
    alike = takewhile(lambda one: len(one.cells) == len(row.cells), reversed(earlier[:-1]))
    # A data frame's index has no name, and an author's name below a title fills few of many columns.
    above = [one for one in alike if filled(one) >= max(min(2, len(row.cells)), filled(row) - 1)]
    if any(map(_is_number, row.cells)):
        return bool(above)
    for index, cell in enumerate(row.cells[:_JUDGED_COLUMNS]):
        column = [value for one in below for value in one.cells[index : index + 1] if value]
        if cell[:1].isalpha() and cell != "NA" and column and all(map(_FIGURES.fullmatch, column)):
            return False  # a name above numbers or dates
    if _apart(earlier[-2], row) and not (below and _apart(row, below[0])):
        return False  # an empty line ends a title
    return any(map(_could_be_names, above))


def _apart(row: Row, following: Row) -> bool:
    return following.line > row.line + 1 + sum(cell.count("\n") for cell in row.cells)


def _could_be_names(row: Row) -> bool:
    if len(row.cells) == 1:
        return row.cells[0].isidentifier()
    return not any(_is_number(cell) or _NO_NAME.search(cell[:200]) for cell in row.cells)


def _naming(rows: Sequence[Row], keys: set[str]) -> Iterator[Row]:
    for row in rows[:MAX_TITLE_ROWS]:
        named = keys & {column_key(cell) for cell in set(row.cells) if len(cell) < 200}
        if len(named) > 1 or (named and not is_data(row.line, rows)):
            yield row


def _is_number(cell: str) -> bool:
    return parse_number(cell) is not None

"""Tables of words and numbers, which come with any header or with none."""

import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from .decoding import Note
from .delimited import Row, Table, open_table
from .errors import InputError

_NUMBER = re.compile(r"[+\-−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_NO_VALUE = ("", "-", "?", "na", "n/a", "#n/a", "nan", "inf", "none", "null")
_MAX_ROWS_ABOVE = 30


def parse_number(cell: str) -> float | None:
    """A finite number, with a decimal point or a decimal comma."""
    if not _NUMBER.fullmatch(cell):
        return None
    number = float(cell.replace(",", ".").replace("−", "-"))
    return number if math.isfinite(number) else None


@contextmanager
def open_number_table(path: Path, header_names: Collection[str], width: int, note: Note) -> Iterator[Table]:
    """As `open_table`, for rows of at least `width` cells of which one is a number.

    Where no row holds one of `header_names`, the header is the row without a number just above the first
    such row, if there is one.
    """
    with open_table(path, header_names, note=note, header_optional=True) as table:
        yield table if table.columns else _below_header(table, width, note)


def _below_header(table: Table, width: int, note: Note) -> Table:
    above: list[Row] = []
    for row in table.rows:
        comment = row.cells[0].startswith("# ") or (row.cells[0] == "#" and len(_filled(row)) > width)
        if not comment and len(_filled(row)) >= width and any(parse_number(c) is not None for c in row.cells):
            break
        above.append(row)
        if len(above) > _MAX_ROWS_ABOVE:
            raise _no_numbers(table.path, above, width)
    else:
        raise _no_numbers(table.path, above, width)
    columns: tuple[str, ...] = ()
    first = [row]
    # A row that only lacks its number is neither title nor header. It is kept, for the caller to refuse.
    if above and _lacks_number(above[-1], row):
        first.insert(0, above.pop())
    elif above and len(_filled(above[-1])) >= width and _trimmed(above[-1]) == _trimmed(row):
        header = above.pop()
        columns = header.cells
        note(f"{table.path.name}: line {header.line} is taken as the header: {', '.join(_filled(header))}.")
    if above:
        note(f"{table.path.name}: passed over {len(above)} line(s) at the top, up to line {above[-1].line}.")
    return replace(table, columns=columns, rows=chain(first, table.rows))


def _lacks_number(row: Row, model: Row) -> bool:
    if len(row.cells) != len(model.cells) or len(_filled(row)) < 2:
        return False
    return all(
        cell.lower() in _NO_VALUE if parse_number(other) is not None else bool(cell) == bool(other)
        for cell, other in zip(row.cells, model.cells, strict=True)
    )


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _trimmed(row: Row) -> int:
    """The row's width without the empty cells at its end."""
    return max(index for index, cell in enumerate(row.cells, 1) if cell)


def _no_numbers(path: Path, rows: list[Row], width: int) -> InputError:
    first = ", ".join(repr(cell[:40]) for cell in rows[0].cells[:10])
    return InputError(
        f"{path}: expected rows of {width} cells, one of them a number. Line {rows[0].line} has: {first}."
    )

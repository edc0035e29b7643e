"""Tables of words and numbers, which come with any header or with none."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path

from ...errors import InputError
from ...wording import counted
from .decoding import Note
from .delimited import open_table
from .header_row import MAX_TITLE_ROWS
from .table import Row, Table, parse_number

# How people, R, pandas and spreadsheets write that there is no number.
NO_VALUE = ("", "-", "–", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "none", "null")
# Most rows of SemEval's STS files have no score.
_MAX_ROWS_ABOVE = 100_000


@contextmanager
def open_number_table(
    path: Path, header_names: Collection[str], width: int, note: Note, encoding: str | None
) -> Iterator[Table]:
    """As `open_table`, for rows of at least `width` cells of which one is a number.

    Where no row holds one of `header_names`, the header is a row of names above the first such row,
    if there is one.
    """
    with open_table(path, header_names, note=note, encoding=encoding, header_optional=True) as table:
        yield table if table.columns else _below_header(table, width, note)


def _below_header(table: Table, width: int, note: Note) -> Table:
    above: list[Row] = []
    for model in table.rows:
        numbers = any(parse_number(cell) is not None for cell in model.cells)
        if numbers and len(_filled(model)) >= width and not _is_comment(model, width):
            break
        above.append(model)
        if len(above) > _MAX_ROWS_ABOVE:
            raise _no_numbers(table.path, above, width)
    else:
        raise _no_numbers(table.path, above, width)
    # What is as wide as the data is the header or a faulty row, which is kept for the caller to refuse.
    titles = list(takewhile(lambda row: _is_title(row, model, width), above))
    rows = above[len(titles) :]
    if len(titles) > MAX_TITLE_ROWS:
        raise _no_numbers(table.path, above, width)
    if titles:
        note(
            f"{table.path.name}: passed over {counted(len(titles), 'line')} at the top, "
            f"up to line {titles[-1].line}."
        )
    if rows and _is_header(rows[0], model):
        header = rows.pop(0)
        note(f"{table.path.name}: line {header.line} is taken as the header: {', '.join(_filled(header))}.")
        table = replace(table, columns=header.cells)
    return replace(table, rows=chain(rows, [model], table.rows))


def _is_comment(row: Row, width: int) -> bool:
    return row.cells[0].startswith("# ") or (row.cells[0] == "#" and len(_filled(row)) > width)


def _is_title(row: Row, model: Row, width: int) -> bool:
    return len(_filled(row)) < 2 or len(row.cells) != len(model.cells) or _is_comment(row, width)


def _is_header(row: Row, model: Row) -> bool:
    """Whether `row` has a name, and not a mistyped number, above the last number in `model`."""
    pairs = zip(row.cells, model.cells, strict=True)
    name = [cell for cell, below in pairs if parse_number(below) is not None][-1]
    return (
        name[:1].isalpha()
        and name.lower() not in (*NO_VALUE, "inf", "infinity")
        and parse_number(name.split()[-1]) is None
    )


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _no_numbers(path: Path, rows: list[Row], width: int) -> InputError:
    first = ", ".join(repr(cell[:40]) for cell in rows[0].cells[:10])
    return InputError(
        f"{path}: expected rows of {width} cells, one of them a number. Line {rows[0].line} has: {first}."
    )

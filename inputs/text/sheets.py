"""Tables as CSV or Excel, in which text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from ...errors import InputError

Cell = str | int | float | None
# Excel's limits.
CELL_CHARACTERS, EXCEL_ROWS = 32767, 1 << 20
# What a spreadsheet would run. A lone sign, or a number, is harmless.
FORMULA = re.compile(r"(?!-?\d+(\.\d+)?$)\s*[=+\-@].*\w", re.DOTALL)
# What it would save as something else: 007, 1e5, 3.10, 1/2, twenty digits, true. A whole date is safe.
_CHANGED = re.compile(r"(?!(0|[1-9]\d{0,14}|\d{4}-\d\d-\d\d)$)\d[\d.,:/e+-]*|true|false", re.IGNORECASE)


def csv_bytes(columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    """Excel needs the byte order mark."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([f"'{one}" if _needs_guard(one) else one for one in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def excel_bytes(columns: dict[str, int], rows: Iterable[Sequence[Cell]]) -> bytes:
    """`columns` has each one's width, in characters. What is typed into them stays text too."""
    write_workbook(content := io.BytesIO(), list(columns.items()), rows, {"num_format": "@"})
    return content.getvalue()


def write_workbook(
    file: BinaryIO,
    columns: Sequence[tuple[str, int]],
    rows: Iterable[Sequence[Cell]],
    style: dict[str, str] | None = None,
) -> None:
    """A row at a time, whatever their number."""
    from xlsxwriter import Workbook

    with TemporaryDirectory() as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True, "nan_inf_to_errors": True}
        with Workbook(file, settings) as book:
            sheet, format = book.add_worksheet(), book.add_format(style)
            for place, (_, width) in enumerate(columns):
                sheet.set_column(place, place, width, format)
            for line, row in enumerate(chain([[name for name, _ in columns]], rows)):
                for place, cell in enumerate(row):
                    if _write_cell(sheet, line, place, cell):
                        raise InputError(
                            f"Row {line + 1:,} does not fit Excel, in column {columns[place][0]!r}: a cell "
                            f"holds {CELL_CHARACTERS:,} characters, and a row 16,384 cells. Write .csv."
                        )
            sheet.freeze_panes(1, 0)


def as_text(cell: Cell) -> Cell:
    """For a CSV file that programs read too: guarded only if a spreadsheet would run it or change it."""
    if isinstance(cell, str) and (FORMULA.match(cell) or _CHANGED.fullmatch(cell) or unguarded(cell) != cell):
        return f"'{cell}"
    return cell


def _write_cell(sheet: Any, line: int, place: int, cell: Cell) -> object:
    """Returns something true if it does not fit."""
    if not (isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15)):
        return sheet.write(line, place, cell)
    if (text := str(cell)).startswith("<r>"):  # XlsxWriter would copy it into the file as XML
        return sheet.write_rich_string(line, place, text[0], text[1], text[2:])
    return sheet.write_string(line, place, text)


def guarded(cell: str) -> str:
    """Return text with an apostrophe in front, if a spreadsheet might run it or change it."""
    return f"'{cell}" if _needs_guard(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell


def _needs_guard(cell: Cell) -> bool:
    """A spreadsheet runs `=1+1` as a formula, and saves `007` as 7 and `true` as TRUE."""
    return (
        isinstance(cell, str)
        and bool(cell)
        and (not cell[0].isalpha() or cell.casefold() in ("true", "false"))
    )

"""The sheet of an Excel or OpenDocument workbook that holds a table, as rows of text."""

import datetime
import os
import zipfile
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from ...wording import counted
from .decoding import Note
from .limits import MAX_RECORD, Allowance, check_columns
from .table import SAMPLE_ROWS, Row, filled, list_columns, named_header
from .trial_read import TrialError, try_workbook

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# Unpacked. A sheet cannot be streamed.
MAX_WORKBOOK_BYTES = 500_000_000
# Bytes of memory that any workbook may take, and twice its unpacked size besides.
BASE_MEMORY = 1_000_000_000

_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ODS = b"mimetypeapplication/vnd.oasis.opendocument.spreadsheet"


def is_workbook(path: Path) -> bool:
    """Return whether a file is a workbook.

    Word files begin as workbooks do, and many a `.xls` is text, so both name and content count.
    """
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            head = file.read(128)
        if not head.startswith((_ZIP, _OLE)):
            return False
        if path.suffix.lower() in _SUFFIXES or _ODS in head:
            return True
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def workbook_rows(path: Path, header_names: Collection[str], note: Note) -> Iterator[Row]:
    """Stream the rows that are not empty.

    Of several sheets, one must stand out by its header or its shape.
    """
    sheets = _sheets(path)
    ranks = {}
    for name, (sheet, visible) in sheets.items():
        sample = [row.stripped() for row in islice(_rows(sheet, path, lambda message: None), SAMPLE_ROWS)]
        if sample:
            shaped = sum(filled(row) > 1 for row in sample) > 1
            ranks[name] = (visible, named_header(sample, header_names) is not None, shaped)
    if not ranks:
        raise InputError(f"{path}: the workbook is empty.")
    highest = max(ranks.values())
    best = [name for name, rank in ranks.items() if rank == highest]
    if len(best) > 1:
        raise InputError(
            f"{path}: more than one sheet could be the table: {list_columns(best)}. "
            "Hide all but one, or save each as a file."
        )
    if others := [name for name in ranks if name not in best]:
        note(f"{path.name}: read the sheet {best[0]!r}, and passed over {list_columns(others)}.")
    sheet = sheets[best[0]][0]
    if merged := [start[0] + 1 for start, end in sheet.merged_cell_ranges or () if start[0] < end[0]]:
        note(
            f"{path.name}: {counted(len(merged), 'cell is', 'cells are')} merged across rows, "
            f"as in row {min(merged)}. Only the first of those rows has the value."
        )
    return _rows(sheet, path, note)


def _sheets(path: Path) -> dict[str, tuple["CalamineSheet", bool]]:
    """Return each worksheet by its name, with whether it is visible."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = max(size, sum(member.file_size for member in archive.infolist()))
        if size > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{path}: the workbook unpacks to {size:,} bytes, and the limit is {MAX_WORKBOOK_BYTES:,}. "
                "Save the sheet as CSV, which has no limit."
            )
        status = path.stat()
        _check_expansion(path, size, (status.st_ino, status.st_size, status.st_mtime_ns))
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            return {
                sheet.name: (book.get_sheet_by_name(sheet.name), sheet.visible == SheetVisibleEnum.Visible)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
            }
    except (CalamineError, TrialError, zipfile.BadZipFile, OSError) as error:
        raise InputError(
            f"{path}: the workbook cannot be read ({error}). It is damaged, or has a password, or has "
            "a stray cell far from the rest. Save the sheet as CSV."
        ) from error


@lru_cache(maxsize=256)
def _check_expansion(path: Path, unpacked: int, version: object) -> None:
    """Refuse a workbook that is small on disk and huge once read. Each version of a file is tried once."""
    memory = BASE_MEMORY + 2 * unpacked
    try:
        size = try_workbook(path, memory)
    except MemoryError:
        raise InputError(
            f"{path}: the workbook needs more than the limit of {memory:,} bytes of memory. It repeats a "
            "value in very many cells, or has a stray cell far from the rest. Remove those, or save the "
            "sheet as CSV."
        ) from None
    if size.longest_row > MAX_RECORD:
        raise InputError(f"{path}: a row is longer than the limit of {MAX_RECORD:,} characters.")
    Allowance.for_file(path).spend(size.characters, size.cells)


def _rows(sheet: "CalamineSheet", path: Path, note: Note) -> Iterator[Row]:
    check_columns(sheet.width, path)
    blank = [""] * sheet.width
    midnight = 0  # the first row that has a time of 00:00:00
    for line, values in enumerate(sheet.iter_rows(), 1):
        if values == blank:
            continue
        cells = tuple(map(_as_text, values))
        if any(map(str.strip, cells)):
            if not midnight and datetime.time() in values:
                midnight = line
            yield Row(line, cells)
    if midnight:
        note(f"{path.name}: row {midnight} reads 00:00:00. If that is a date before 1900, type it as text.")


def _as_text(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case float():
            # A spreadsheet shows 15 digits, so 0.1 + 0.2 is 0.3.
            return repr(float(f"{value:.15g}")).removesuffix(".0")
        case datetime.date() | datetime.time():
            return value.isoformat()
    return str(value)

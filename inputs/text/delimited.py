"""The one reader of CSV, TSV and their relatives, as people and spreadsheets save them.

with open_table(path, ["sentence", "text"], note=print) as table:
    sentence = table.column("sentence", "text")
    for row in table.rows:
        print(row.line, row.cells[sentence])
"""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from ..errors import InputError
from .decoding import MAX_RECORD, Note, numbered_lines, open_text

# The comma loses a tie, since it is also in prose and in decimal numbers.
_SEPARATORS = ("\t", ";", "|", ",")
_SPACES = " "
# Stands in for the separator of a table with one column, whose commas are then text.
_NO_SEPARATOR = "\x1f"
_SAMPLE_LINES = 200
_MAX_TITLE_ROWS = 30
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """One record. `line` is where it starts in the file, from 1. Cells have no spaces around them."""

    line: int
    cells: tuple[str, ...]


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
    for name in names:
        found = [index for index, column in enumerate(columns) if column_key(column) == column_key(name)]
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


@contextmanager
def open_table(
    path: Path,
    header_names: Collection[str],
    *,
    note: Note | None = None,
    encoding: str | None = None,
    header_optional: bool = False,
    extra_cells: bool = False,
) -> Iterator[Table]:
    """Stream a table, leaving out empty rows and whatever stands above the header.

    The header is the row that holds one of `header_names`. Where no row does, it is the first row of full
    width, so that `Table.column` can list the columns there are. With `header_optional` such a table has no
    header instead, its rows come as they are, and spaces may separate its cells.

    A row with more cells than the header usually has an unquoted separator in its text, and is refused
    unless `extra_cells` is set.
    """
    # The csv module's own limit is global, and too low for a book in a cell.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    note = note or (lambda message: None)
    with _open_lines(path, encoding) as lines:
        sample = list(islice(lines, _SAMPLE_LINES))
    hint = _EXCEL_HINT.fullmatch(sample[0][1]) if sample else None
    start = 2 if hint else 1
    separators = (hint[1],) if hint else _SEPARATORS + ((_SPACES,) if header_optional else ())
    samples = {separator: _sample_rows(sample[start - 1 :], separator, path) for separator in separators}
    if not any(samples.values()):
        raise InputError(f"{path}: the file has no rows.")
    separator, header = _named_header(samples, header_names) or _shape(samples, header_optional)
    if header:
        if above := sum(row.line < header.line for row in samples[separator]):
            note(
                f"{path.name}: passed over {above} line(s) above the header, which is on line {header.line}."
            )
        start = header.line
        if len(header.cells) == 1:
            separator = _NO_SEPARATOR
    quoted = separator in ",;" or not _has_bare_quotes(path, encoding, separator, start)
    with _open_lines(path, encoding, start, note) as lines:
        rows = _rows(lines, separator, path, quoted=quoted)
        columns = next(rows).cells if header else ()
        yield Table(
            path, columns, separator, _fitted(rows, columns, path, extra_cells, note) if header else rows
        )


@contextmanager
def _open_lines(
    path: Path, encoding: str | None, start: int = 1, note: Note | None = None
) -> Iterator[Iterator[tuple[int, str]]]:
    with open_text(path, encoding, note) as text:
        yield islice(numbered_lines(text, path), start - 1, None)


def _records(
    lines: Iterable[tuple[int, str]], separator: str, path: Path, *, quoted: bool, strict: bool = True
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each record's first line number, its cells, and the lines that they came from."""
    taken: list[str] = []
    first = 0

    def feed() -> Iterator[str]:
        nonlocal first
        for number, line in lines:
            if not taken:
                first = number
            taken.append(line)
            if separator == _SPACES:
                yield line.replace("\t", " ").strip() + "\n"
            else:
                yield line.rstrip(" \n") + "\n"

    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(feed(), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield first, cells, taken
            taken = []
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_RECORD:,} characters, or a quote is not closed"
        else:
            cause = 'a quote is not closed where its cell ends. Inside a quoted cell, write " as ""'
        raise _QuotingError(f"{path}, line {first}: {cause}.") from error


class _QuotingError(InputError):
    """The file does not follow CSV's rules for quotes."""


def _rows(
    lines: Iterable[tuple[int, str]], separator: str, path: Path, *, quoted: bool, strict: bool = True
) -> Iterator[Row]:
    for line, cells, _ in _records(lines, separator, path, quoted=quoted, strict=strict):
        stripped = tuple(cell.strip() for cell in cells)
        if any(stripped):
            yield Row(line, stripped)


def _sample_rows(lines: list[tuple[int, str]], separator: str, path: Path) -> list[Row]:
    # Line by line, so that one bare quote cannot swallow the sample.
    if separator not in ",;":
        return [row for line in lines for row in _rows([line], separator, path, quoted=True, strict=False)]
    return list(_rows(lines, separator, path, quoted=True, strict=False))


def _named_header(samples: dict[str, list[Row]], names: Collection[str]) -> tuple[str, Row] | None:
    keys = {column_key(name) for name in names}
    candidates = []
    for separator, rows in samples.items():
        for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
            if any(len(cell) < 200 and column_key(cell) in keys for cell in row.cells):
                # A title can hold a column's name too, but it lacks the shape of the rows below.
                alike = [len(other.cells) == len(row.cells) for other in rows[index + 1 :]]
                filled = sum(map(bool, row.cells))
                fits = filled > 1 and sum(alike) >= 0.8 * len(alike) > 0
                candidates.append(((fits, -row.line, filled, len(row.cells)), separator, row))
    if not candidates:
        return None
    _, separator, row = max(candidates, key=lambda candidate: candidate[0])
    return separator, row


def _shape(samples: dict[str, list[Row]], header_optional: bool) -> tuple[str, Row | None]:
    """The separator that cuts most rows into the same number of cells, and the first row of that width."""

    def width(separator: str) -> int:
        widths = Counter(len(row.cells) for row in samples[separator])
        return max(widths, key=lambda cells: (widths[cells], cells), default=0)

    def score(separator: str) -> tuple[bool, float]:
        rows, cells = samples[separator], width(separator)
        if cells < 2:
            return False, 0.0
        # Prose has spaces and commas but no tabs, so tabs count even in rows of uneven width.
        alike = sum(len(row.cells) == cells or (separator == "\t" and len(row.cells) > 1) for row in rows)
        return separator != _SPACES and alike > len(rows) / 2, alike / len(rows)

    separator = max((separator for separator in samples if samples[separator]), key=score)
    if header_optional:
        return separator, None
    rows = samples[separator]
    cells = width(separator)
    full = (row for row in rows if len(row.cells) == cells and sum(map(bool, row.cells)) > 1)
    return separator, next(full, rows[0]) if cells > 1 else rows[0]


def _has_bare_quotes(path: Path, encoding: str | None, separator: str, start: int) -> bool:
    """Whether quotes are ordinary characters, as in most TSV. Read as CSV quotes they would join rows."""
    mark = re.escape(separator)
    cell = rf'(?: *"(?:[^"]++|"")*+"|[^"{mark}]*+)'
    well_quoted = re.compile(rf"{cell}(?:{mark}{cell})*")
    with _open_lines(path, encoding, start) as lines, suppress(_QuotingError):
        width = 0
        for _, cells, raw in _records(lines, separator, path, quoted=True):
            if not width:
                # The first record may itself be rows joined by a quote, and then its first line is a row.
                in_line = raw[0].count(separator) + 1
                width = in_line if len(raw) > 1 and in_line > 2 else len(cells)
            record = "".join(raw).rstrip(" \n")
            if '"' in record and not well_quoted.fullmatch(record):
                return True
            if len(raw) > 1 and width > 1 and all(line.count(separator) >= width - 1 for line in raw):
                return True
        return False
    return True


def _fitted(
    rows: Iterator[Row], columns: tuple[str, ...], path: Path, extra_cells: bool, note: Note
) -> Iterator[Row]:
    width = len(columns)
    short = repeated = 0
    for row in rows:
        if row.cells == columns and width > 1:
            repeated += 1
        elif any(row.cells[width:]) and not extra_cells:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} cells, but the header has {width}. "
                "Put quotes around a cell that holds the separator."
            )
        else:
            short += len(row.cells) < width
            yield Row(row.line, row.cells + ("",) * (width - len(row.cells)))
    if short:
        note(f"{path.name}: {short:,} row(s) have fewer cells than the header; the rest count as empty.")
    if repeated:
        note(f"{path.name}: passed over {repeated:,} repeat(s) of the header.")

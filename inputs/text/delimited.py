"""The one reader of tables: CSV, TSV, their relatives and workbooks, as people and spreadsheets save them.

with open_table(path, ["sentence", "text"], note=print) as table:
    sentence = table.column("sentence", "text")
    for row in table.rows:
        print(row.line, row.cells[sentence])
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import chain, dropwhile, islice, takewhile
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...wording import counted
from .decoding import Note, numbered_lines, open_text
from .limits import MAX_COLUMNS, MAX_RECORD, MAX_RECORD_LINES, Allowance, check_columns
from .table import (
    MAX_TITLE_ROWS,
    SAMPLE_ROWS,
    Row,
    Table,
    column_key,
    find_column,
    first_full_row,
    is_data,
    list_columns,
    missing_column,
    named_header,
    parse_number,
    rank,
    usual_width,
)
from .workbook import is_workbook, workbook_rows

__all__ = ["Row", "Table", "column_key", "find_column", "list_columns", "missing_column", "open_table"]

# The comma loses a tie, since it is also in prose and in decimal numbers.
_SEPARATORS = "\t;|,"
# Stands in for the separator of a table with one column, whose commas are then text.
_NO_SEPARATOR = "\x1f"
# The second closes a table that was pasted from Markdown.
_NO_ROW = ("", "```")
# The layout is judged by at most this much of a file's beginning.
_SAMPLE_CHARACTERS = 2_000_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<!\S)[-+−]?\d+,\d+(?!\S)")


@contextmanager
def open_table(
    path: Path,
    header_names: Collection[str],
    *,
    note: Note | None = None,
    encoding: str | None = None,
    header_optional: bool = False,
    extra_cells: bool = False,
    strip: bool = True,
    held: bool = True,
) -> Iterator[Table]:
    """Stream a table, leaving out empty rows and whatever stands above the header.

    The header is the row that holds one of `header_names`. Where no row does, it is the first row of full
    width, so that `Table.column` can list the columns there are. With `header_optional` such a table has no
    header instead, its rows come as they are, and spaces may separate its cells.

    A row with more cells than the header usually has an unquoted separator in its text, and is refused
    unless `extra_cells` is set. Without `strip`, a cell keeps every character, so that offsets hold.
    A caller that keeps no rows in memory says `held=False`, and may then read far more of a compressed file.
    """
    note = note or (lambda message: None)
    with ExitStack() as stack:
        if is_workbook(path):
            separator = ""
            rows = workbook_rows(path, header_names, note)
            head = list(islice(rows, SAMPLE_ROWS))
            sample = [row.stripped() for row in head]
            rows = chain(head, rows)
            header = named_header(sample, header_names) or (
                None if header_optional else first_full_row(sample)
            )
        else:
            separator, sample, header = _layout(path, encoding, header_names, header_optional)
            start = (header or sample[0]).line
            quoted = separator in ",;" or not _has_bare_quotes(path, encoding, separator, start, strip)
            lines = stack.enter_context(_open_lines(path, encoding, start, note))
            first = next(lines)
            # Spaces after the header's separators show that those in other rows are padding too.
            padded = strip or separator + " " in first[1]
            records = _records(chain([first], lines), separator, path, quoted=quoted, padded=padded)
            rows = (row for row, _ in records if "".join(row.cells).strip() not in _NO_ROW)
        if strip:
            rows = map(Row.stripped, rows)
        allowance = Allowance.for_file(path, held=held)
        if held:
            rows = _counted(rows, allowance)
        if not header:
            yield Table(path, (), separator, rows)
            return
        if above := sum(row.line < header.line for row in sample):
            note(
                f"{path.name}: passed over {counted(above, 'line')} above the header, "
                f"which is on line {header.line}."
            )
        rows = dropwhile(lambda row: row.line < header.line, rows)
        top = next(rows)
        rows = _fitted(rows, top.cells, allowance, extra_cells, note)
        yield Table(path, top.stripped().cells, separator, rows)


def _counted(rows: Iterator[Row], allowance: Allowance) -> Iterator[Row]:
    for row in rows:
        allowance.spend(sum(map(len, row.cells)), len(row.cells))
        yield row


def _first_lines(path: Path, encoding: str | None) -> list[tuple[int, str]]:
    """Return the lines that the layout is judged by. The last is cut short if they are very long."""
    lines = []
    room = _SAMPLE_CHARACTERS
    with _open_lines(path, encoding) as numbered:
        for number, line in islice(numbered, SAMPLE_ROWS):
            lines.append((number, line[:room]))
            room -= len(line)
            if room <= 0:
                break
    return lines


def _layout(
    path: Path, encoding: str | None, names: Collection[str], header_optional: bool
) -> tuple[str, list[Row], Row | None]:
    """Find a text table's separator, its first rows and its header.

    The csv module's sniffer and DuckDB's both miss the separator of some tables of prose, and neither can be
    told which column to expect.
    """
    lines = _first_lines(path, encoding)
    separators = _SEPARATORS + " " if header_optional else _SEPARATORS
    if hint := lines and _EXCEL_HINT.fullmatch(lines[0][1]):
        separators = hint[1]
        lines = lines[1:]
    elif header_optional:
        decimal = ["," not in _DECIMAL_COMMA.sub("", line) for _, line in lines if "," in line]
        if sum(decimal) > len(decimal) / 2:
            separators = separators.replace(",", "")
    samples = {mark: rows for mark in separators if (rows := _sample(lines, mark, path))}
    if not samples:
        raise InputError(f"{path}: the file has no rows.")
    likeliest = max(samples, key=lambda mark: _evenness(mark, samples[mark]))
    named = {
        mark: row
        for mark, rows in samples.items()
        if (row := named_header(rows, names))
        and (mark == likeliest or rank(row, rows)[0] or not is_data(row.line, samples[likeliest]))
    }
    separator = max(named, key=lambda mark: rank(named[mark], samples[mark]), default=likeliest)
    header = named.get(separator) or (None if header_optional else first_full_row(samples[separator]))
    return _NO_SEPARATOR if header and len(header.cells) == 1 else separator, samples[separator], header


def _sample(lines: list[tuple[int, str]], separator: str, path: Path) -> list[Row]:
    """Return the rows that some lines would give with a separator, whatever faults they have."""
    # Line by line, so that one bare quote cannot swallow the sample.
    parts = [lines] if separator in ",;" else [[line] for line in lines]
    rows = (row.stripped() for part in parts for row, _ in _records(part, separator, path, strict=False))
    return [row for row in rows if any(row.cells)]


def _evenness(separator: str, rows: list[Row]) -> tuple[bool, float]:
    """Score a separator, higher if it cuts more rows into the same number of cells."""
    if (width := usual_width(rows)) < 2:
        return False, 0.0
    # Prose has spaces and commas but no tabs, so tabs count even in rows of uneven width.
    alike = sum(len(row.cells) == width or (separator == "\t" and len(row.cells) > 1) for row in rows)
    return separator != " " and alike > len(rows) / 2, alike / len(rows)


@contextmanager
def _open_lines(
    path: Path, encoding: str | None, start: int = 1, note: Note | None = None
) -> Iterator[Iterator[tuple[int, str]]]:
    with open_text(path, encoding, note) as text:
        yield islice(numbered_lines(text, path), start - 1, None)


class _QuotingError(InputError):
    """The file does not follow CSV's rules for quotes."""


class _LongRecordError(InputError):
    """A record passes a limit. `lines` are those that were read of it."""

    lines: list[str]


def _records(
    lines: Iterable[tuple[int, str]],
    separator: str,
    path: Path,
    *,
    quoted: bool = True,
    padded: bool = True,
    strict: bool = True,
) -> Iterator[tuple[Row, list[str]]]:
    """Yield each record, and the lines that it came from. Only `strict` refuses faults and surplus cells."""
    taken: list[str] = []
    last = size = 0

    def feed() -> Iterator[str]:
        nonlocal last, size
        for last, line in lines:
            taken.append(line)
            size += len(line)
            # The end of the last line does not count.
            if size > MAX_RECORD + 1 or len(taken) > MAX_RECORD_LINES:
                error = _LongRecordError(
                    f"{path}, line {last - len(taken) + 1}: a row is longer than the limit of "
                    f"{MAX_RECORD:,} characters or {MAX_RECORD_LINES:,} lines, or a quote is not closed."
                )
                error.lines = taken
                raise error
            if separator == " ":
                line = line.replace("\t", " ").strip()
            yield line.rstrip(" \n") + "\n" if padded else line

    # The csv module's own limit is global, and too low for a book in a cell.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD))
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    try:
        for cells in csv.reader(
            feed(), delimiter=separator, quoting=quoting, skipinitialspace=padded, strict=strict
        ):
            first = last - len(taken) + 1
            if strict:
                check_columns(len(cells), path, first)
            yield Row(first, tuple(cells[:MAX_COLUMNS])), taken
            taken, size = [], 0
    except csv.Error as error:
        cause = 'a quote is not closed where its cell ends. Inside a quoted cell, write " as ""'
        raise _QuotingError(f"{path}, line {last - len(taken) + 1}: {cause}.") from error


def _has_bare_quotes(path: Path, encoding: str | None, separator: str, start: int, strip: bool) -> bool:
    """Return whether quotes are ordinary characters, as in most TSV. As CSV's quotes they would join rows.

    `"Go."` follows CSV's rules too. Where exact characters matter, its quotes are kept if a cell like it has
    none and no cell needs any, since a program that writes CSV treats like cells alike.
    """
    mark = re.escape(separator)
    cell = rf'(?: *"(?:[^"]++|"")*+"|[^"{mark}]*+)'
    well_quoted = re.compile(rf"{cell}(?:{mark}{cell})*")
    width = 0
    may_be_text = not strip
    kinds: dict[bool, set[tuple[int, bool]]] = {True: set(), False: set()}
    with _open_lines(path, encoding, start) as lines, suppress(_QuotingError):
        for row, raw in _records_or_bare_quote(lines, separator, path):
            if not width:
                # The first record may itself be rows joined by a quote, and then its first line is a row.
                in_line = raw[0].count(separator) + 1
                width = in_line if len(raw) > 1 and in_line > 2 else len(row.cells)
            record = "".join(raw).rstrip(" \n")
            if '"' in record and not well_quoted.fullmatch(record):
                return True
            if len(raw) > 1 and width > 1 and all(line.count(separator) >= width - 1 for line in raw):
                return True
            may_be_text = may_be_text and not any(re.search(f'["\n{mark}]', text) for text in row.cells)
            if row.line == start:
                may_be_text = may_be_text and '"' not in record
            elif may_be_text:
                for index, text in enumerate(record.split(separator)):
                    if text.strip('" ') and parse_number(text) is None:
                        kinds['"' in text].add((index, "," in text or ";" in text))
        return may_be_text and not kinds[True].isdisjoint(kinds[False])
    return True


def _records_or_bare_quote(
    lines: Iterable[tuple[int, str]], separator: str, path: Path
) -> Iterator[tuple[Row, list[str]]]:
    """Yield `_records`, but blame a bare quote for a record past the limit whose lines look like rows."""
    try:
        yield from _records(lines, separator, path)
    except _LongRecordError as error:
        filled = [line for line in error.lines if not line.isspace()]
        if 2 * sum(separator in line for line in filled) > len(filled) > 1:
            raise _QuotingError(str(error)) from error
        raise


def _fitted(
    rows: Iterator[Row], columns: tuple[str, ...], allowance: Allowance, extra_cells: bool, note: Note
) -> Iterator[Row]:
    """Give each row the header's width. The names and the cells that a row so gains count as its own."""
    path = allowance.path
    width = len(columns)
    names = sum(map(len, columns))
    short = repeated = 0
    for row in rows:
        if row.cells == columns and width > 1:
            repeated += 1
        elif any(map(str.strip, row.cells[width:])) and not extra_cells:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} cells, but the header has {width}. "
                "Put quotes around a cell that holds the separator."
            )
        else:
            short += len(row.cells) < width
            allowance.spend(0 if allowance.held else names, max(0, width - len(row.cells)))
            yield Row(row.line, row.cells + ("",) * (width - len(row.cells)))
    if short:
        note(
            f"{path.name}: {counted(short, 'row has', 'rows have')} fewer cells than the header; "
            "the rest count as empty."
        )
    if repeated:
        note(f"{path.name}: passed over {counted(repeated, 'repeat')} of the header.")


# Tables of words and numbers, which come with any header or with none.


# How people, R, pandas and spreadsheets write that there is no number.
NO_VALUE = ("", "-", "–", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "none", "null")
# Most rows of SemEval's STS files have no score.
_MAX_ROWS_ABOVE = 100_000


@contextmanager
def open_number_table(
    path: Path, header_names: Collection[str], width: int, note: Note, encoding: str | None
) -> Iterator[Table]:
    """Open a table whose rows have at least `width` cells, one of which is a number.

    Where no row holds one of `header_names`, the header is a row of names above the first such row, if there
    is one.
    """
    with open_table(path, header_names, note=note, encoding=encoding, header_optional=True) as table:
        yield table if table.columns else _below_header(table, width, note)


def _below_header(table: Table, width: int, note: Note) -> Table:
    """Find the first row of data, pass over the titles above it, and take a row of names as the header."""
    above: list[Row] = []
    for model in table.rows:
        numbers = any(parse_number(cell) is not None for cell in model.cells)
        if numbers and len(_filled_cells(model)) >= width and not _is_comment(model, width):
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
        names = ", ".join(_filled_cells(header))
        note(f"{table.path.name}: line {header.line} is taken as the header: {names}.")
        table = replace(table, columns=header.cells)
    return replace(table, rows=chain(rows, [model], table.rows))


def _is_comment(row: Row, width: int) -> bool:
    return row.cells[0].startswith("# ") or (row.cells[0] == "#" and len(_filled_cells(row)) > width)


def _is_title(row: Row, model: Row, width: int) -> bool:
    return len(_filled_cells(row)) < 2 or len(row.cells) != len(model.cells) or _is_comment(row, width)


def _is_header(row: Row, model: Row) -> bool:
    """Return whether `row` has a name, and not a mistyped number, above the last number in `model`."""
    pairs = zip(row.cells, model.cells, strict=True)
    name = [cell for cell, below in pairs if parse_number(below) is not None][-1]
    return (
        name[:1].isalpha()
        and name.lower() not in (*NO_VALUE, "inf", "infinity")
        and parse_number(name.split()[-1]) is None
    )


def _filled_cells(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _no_numbers(path: Path, rows: list[Row], width: int) -> InputError:
    first = ", ".join(repr(cell[:40]) for cell in rows[0].cells[:10])
    return InputError(
        f"{path}: expected rows of {width} cells, one of them a number. Line {rows[0].line} has: {first}."
    )

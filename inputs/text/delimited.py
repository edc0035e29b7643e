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
from itertools import chain, dropwhile, islice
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
    number_cells: int = 0,
    extra_cells: bool = False,
    strip: bool = True,
    held: bool = True,
) -> Iterator[Table]:
    """Stream a table, leaving out empty rows and whatever stands above the header.

    The header is the row that holds one of `header_names`. Where no row does, it is the first row of full
    width, so that `Table.column` can list the columns there are. `number_cells` says that a row has at least
    so many cells, one of them a number. Such a table may lack a header, and spaces may separate its cells.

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
            header = _header(sample, header_names, number_cells > 0)
        else:
            separator, sample, header = _layout(
                _first_lines(path, encoding), header_names, number_cells > 0, path
            )
            start = (header or sample[0]).line
            quoted = separator in ",;" or not _has_bare_quotes(path, encoding, separator, start, strip)
            lines = stack.enter_context(_open_lines(path, encoding, start, note, exact=not strip))
            first = next(lines)
            # Spaces after the header's separators show that those in other rows are padding too.
            padded = strip or separator + " " in first[1]
            records = _records(_unmarked(first, lines), separator, path, quoted=quoted, padded=padded)
            rows = (row for row, _ in records if "".join(row.cells).strip() not in _NO_ROW)
        if strip:
            rows = map(Row.stripped, rows)
        allowance = Allowance.for_file(path, held=held)
        if held:
            rows = _counted(rows, allowance)
        if not header:
            yield _number_table(Table(path, (), separator, rows), number_cells, note)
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
    lines: list[tuple[int, str]], names: Collection[str], header_optional: bool, path: Path
) -> tuple[str, list[Row], Row | None]:
    """Find a text table's separator, its first rows and its header.

    The csv module's sniffer and DuckDB's both miss the separator of some tables of prose, and neither can be
    told which column to expect.
    """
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
    header = named.get(separator) or _header(samples[separator], (), header_optional)
    return _NO_SEPARATOR if header and len(header.cells) == 1 else separator, samples[separator], header


def _header(rows: list[Row], names: Collection[str], optional: bool) -> Row | None:
    return named_header(rows, names) or (None if optional else first_full_row(rows))


def apparent_header(lines: list[str], names: Collection[str], path: Path) -> tuple[str, ...]:
    """Return the header that `open_table` would find in some lines, or no cells if they are prose."""
    # A tab that indents a line is no separator.
    numbered = [(number, line.strip()[:10_000]) for number, line in enumerate(lines[:SAMPLE_ROWS], 1)]
    if not any(mark in line for _, line in numbered for mark in _SEPARATORS):
        return ()
    try:
        separator, rows, header = _layout(numbered, names, False, path)
    except InputError:  # nothing but separators
        return ()
    if not header or len(header.cells) < 2:
        return ()
    # In prose a space follows the mark, or a figure does, as in 1,000.
    is_tight = separator == "\t" or f"{separator} " not in numbered[header.line - 1][1]
    if is_tight and named_header([header], names):
        if header.line == 1:
            return header.cells
        rows = [row for row in rows if row.line >= header.line and "".join(row.cells) not in _NO_ROW]
    alike = sum(len(row.cells) == len(header.cells) for row in rows)
    if alike < max(2, 0.8 * len(rows)):
        return ()
    has_names = all(re.fullmatch(r"\w[\w .-]{0,40}(?<!\.)", cell) for cell in header.cells[1:])
    label = re.compile(rf'(?a)"?[\w-]+"?{re.escape(separator)}[^\s\d]')
    has_labels = sum(bool(label.match(line)) for _, line in numbered) >= max(3, alike)
    return header.cells if separator == "\t" or (has_names and is_tight) or has_labels else ()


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
    path: Path, encoding: str | None, start: int = 1, note: Note | None = None, *, exact: bool = False
) -> Iterator[Iterator[tuple[int, str]]]:
    with open_text(path, encoding, note) as text:
        yield islice(numbered_lines(text, path, exact=exact), start - 1, None)


def _unmarked(first: tuple[int, str], lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Drop a byte order mark before the header, its repeats and a quote. Any other is part of its cell."""
    header = first[1].removeprefix("\ufeff").rstrip()
    for number, line in chain([first], lines):
        yield number, line[1:] if line.startswith((f"\ufeff{header}", '\ufeff"')) else line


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
            # The csv module refuses spaces after a closing quote.
            content = line.rstrip(" \r\n")
            yield content + line[len(content) :].lstrip(" ") if padded and content.endswith('"') else line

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


def _number_table(table: Table, width: int, note: Note) -> Table:
    """Begin a table with none of the expected names at its first full row, which is data or a header."""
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
    top = first_full_row([row for row in [*above, model] if not _is_comment(row, width)], len(model.cells))
    titles = [row for row in above if row.line < top.line]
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

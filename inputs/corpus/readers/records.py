"""Reads corpora in which a record is a document: CSV files, workbooks and JSON.

One column of a record holds its text, and the others its metadata. Parquet files and texts in memory give
records too, which become documents here.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TextIO

from ....errors import InputError
from ....wording import clean, counted
from ...text.decoding import Note, open_text, with_newlines
from ...text.delimited import open_table
from ...text.json_lines import check_values, json_objects
from ...text.limits import MAX_RECORD, Allowance, check_columns
from ...text.table import find_column, missing_column
from ..broken_words import mended, note_mending
from ..documents import (
    WARNING,
    Document,
    ReadOptions,
    Record,
    Sentence,
    exact_number,
    json_safe,
    metadata_keys,
    within_limit,
)
from ..languages import find_language
from ..splitter import RunningText
from .html_in_cells import cell_text, marked_cell_text
from .plain_text import markup_in
from .spans import (
    HOW_TO_COUNT,
    PLAIN,
    Marked,
    Survey,
    UncertainTargetError,
    cuts_a_word,
    parse_span,
    survey_spans,
)

TEXT_COLUMNS = ("text", "sentence", "content", "body")
# Starts a stream of a file's records. A file with spans is read twice, first to see how they count.
OpenRecords = Callable[[Note], Iterator[Record]]
_CHECKED_RECORDS = 1000
_CHECKED_SIZE = 1 << 20
_REMARKS = {
    "empty": ("record has", "records have", "no text, the first at {}."),
    "markup": ("record holds", "records hold", "markup, which is embedded as it stands: {}."),
    "cut": (
        "target begins or ends",
        "targets begin or end",
        "within a word: {}. " + HOW_TO_COUNT,
    ),
    "uncertain": ("record is", "records are", "left out for want of a sure target, the first at {}"),
}


def text_columns(options: ReadOptions) -> tuple[str, ...]:
    """Return the names that the text column may have, the likeliest first."""
    if options.text_column:
        return (options.text_column,)
    # The name in DWUG and its kin.
    return (*TEXT_COLUMNS, "context") if options.span_column else TEXT_COLUMNS


def find_text_column(records: Iterator[Record], path: Path, options: ReadOptions) -> str:
    """Return the column that holds the text, judged by the first records. Their spans are checked too."""
    names = text_columns(options)
    sample: list[Record] = []
    size = 0
    whole = True
    for record in _flat(records, path, options):
        sample.append(record)
        size += len(str(record[2]))
        if len(sample) >= _CHECKED_RECORDS or size >= _CHECKED_SIZE:
            whole = False
            break
    if not sample:
        raise InputError(f"{path}: the file has no records.")
    layouts = dict.fromkeys(columns for _, columns, _ in sample)
    paths = (name for _, columns, values in sample[:20] for name in nested_names(columns, values))
    present = list(dict.fromkeys(paths))
    span = options.span_column
    if span and all(find_column(path, columns, [span]) is None for columns in layouts):
        raise InputError(f"{missing_column(path, present, [span])} Choose one with --span-column.")
    for name in names:
        indexes = {columns: find_column(path, columns, [name]) for columns in layouts}
        texts = [
            _text(values[index], name, f"{path}, {place}")
            for place, columns, values in sample
            if (index := indexes[columns]) is not None
        ]
        if texts and whole and not any(map(str.strip, texts)):
            raise _no_text(path, name)
        if texts:
            return name
    raise InputError(f"{missing_column(path, present, names)} Choose one with --text-column.")


def read_records(
    records: OpenRecords, path: Path, name: str, options: ReadOptions, note: Note
) -> Iterator[Document]:
    """Yield a document for each record that has text, named by its number among the file's records."""
    found = False
    for number, (metadata, sentences) in enumerate(record_texts(records, path, options, note), 1):
        if sentences is not None:
            found = True
            yield Document(f"{name}#{number}", metadata, sentences)
    if not found:
        raise _no_text(path, text_columns(options)[0])


def record_texts(
    records: OpenRecords, path: Path, options: ReadOptions, note: Note, *, split: bool = True
) -> Iterator[tuple[dict[str, Any], Iterable[Sentence] | None]]:
    """Yield each record's metadata and its sentences, which are None if it has no text."""

    @lru_cache(maxsize=256)
    def layout(columns: tuple[str, ...]) -> tuple[int | None, int | None, list[tuple[int, str]]]:
        """Return the indexes of the text and of the span, and each metadata column's index and key."""
        text = find_column(path, columns, text_columns(options))
        span = find_column(path, columns, filter(None, [options.span_column]))
        return text, span, [(index, key) for index, key in enumerate(metadata_keys(columns)) if index != text]

    def remark(kind: str, example: str) -> None:
        counts[kind] += 1
        firsts.setdefault(kind, example)

    language = find_language(options.language)
    file = str(path)
    counts: Counter[str] = Counter()
    firsts: dict[str, str] = {}
    hyphens: Counter[str] = Counter()
    total = 0
    survey = Survey()
    if options.span_column:
        survey = survey_spans(_marked_records(records(lambda message: None), path, options), file)
    if survey.countings[0] != PLAIN:
        note(
            f"{path.name}: the spans fit their words when they count {survey.countings[0]}, and are read so."
        )
    for place, columns, values in _flat(records(note), path, options):
        total += 1
        where = f"{file}, {place}"
        column, span, others = layout(columns)
        try:
            metadata = {
                key: json_safe(values[index])
                for index, key in others
                if columns[index] or values[index] is not None
            }
        except RecursionError as error:
            raise InputError(f"{where}: the record is nested too deeply.") from error
        text = "" if column is None else _text(values[column], columns[column], where)
        plain = cell_text(text)
        if found := markup_in(plain):
            remark("markup", f"{found[:40]!r} at {place}")
        if not plain or plain.isspace():
            remark("empty", place)
            yield metadata, None
        elif options.span_column:
            try:
                sentence = survey.sentence(_marked(text, span, values, where), where)
            except UncertainTargetError as error:
                remark("uncertain", str(error).removeprefix(f"{file}, "))
                yield metadata, None
                continue
            if sentence.target and cuts_a_word(sentence):
                remark("cut", f"{sentence.text[slice(*sentence.target)][:40]!r} at {place}")
            yield metadata, [marked_cell_text(sentence)]
        elif split:
            lines = mended(with_newlines(plain), hyphens).split("\n")
            yield metadata, RunningText(lines, language, where)
        else:
            yield metadata, [Sentence(within_limit(clean(plain), where))]
    if 2 * counts["uncertain"] > total - counts["empty"]:
        raise InputError(f"{file}: most records have no sure target, the first at {firsts['uncertain']}")
    note_mending(path.name, hyphens, note)
    for kind, count in counts.items():
        warning = f"{WARNING} " if kind != "markup" and 2 * count > total else ""
        singular, plural, what = _REMARKS[kind]
        note(f"{warning}{path.name}: {counted(count, singular, plural)} {what.format(firsts[kind])}")


def _flat(records: Iterator[Record], path: Path, options: ReadOptions) -> Iterator[Record]:
    """Return the records with the text and the span as columns, even where those are nested fields."""
    return unnested(records, path, [options.text_column or "", options.span_column or ""])


def _no_text(path: Path, column: str) -> InputError:
    return InputError(f"{path}: the column {column!r} is empty in every record.")


def _text(value: Any, column: str, where: str) -> str:
    """Return a cell of the text column as a string, which is empty for a missing value."""
    if isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError as error:
            raise InputError(f"{where}: the column {column!r} holds bytes that are not UTF-8.") from error
    if isinstance(value, str):
        if len(value) > MAX_RECORD:
            raise InputError(f"{where}: the text is longer than the limit of {MAX_RECORD:,} characters.")
        return value
    if isinstance(value, list | dict):
        raise InputError(
            f"{where}: the column {column!r} holds a list or an object, and not one string. "
            "--text-column a.b names a nested field."
        )
    # pandas writes a missing text as NaN, and a text such as "1984" may have been saved as a number.
    return "" if (safe := json_safe(value)) is None else str(safe)


def _marked_records(records: Iterator[Record], path: Path, options: ReadOptions) -> Iterator[Marked]:
    """Yield the records that have a text, with their spans."""
    find = lru_cache(maxsize=256)(partial(find_column, path))
    for place, columns, values in _flat(records, path, options):
        column = find(columns, text_columns(options))
        text = "" if column is None else _text(values[column], columns[column], f"{path}, {place}")
        if cell_text(text).strip():
            yield _marked(text, find(columns, (options.span_column,)), values, f"{path}, {place}")


def _marked(text: str, span_column: int | None, values: Sequence[Any], where: str) -> Marked:
    span = parse_span(None if span_column is None else values[span_column], where)
    return Marked(text, span, [value for value in values if value is not text])


# The rows of CSV files and workbooks as records.


def csv_records(path: Path, options: ReadOptions, note: Note, names: Sequence[str] = ()) -> Iterator[Record]:
    """Stream a table's rows, with every cell as text, or None if it is empty.

    The header is the row that has one of `names`, which by default are those of the text column.
    """
    names = names or text_columns(options)
    # A span counts from the start of its cell, spaces and carriage returns included.
    with open_table(
        path, names, note=note, encoding=options.encoding, strip=not options.span_column, held=False
    ) as table:
        text = table.find(*names) if options.span_column else None
        for row in table.rows:
            cells = row.cells[: len(table.columns)]
            yield (
                f"line {row.line}",
                table.columns,
                [(cell if at == text else _tidied(cell)) or None for at, cell in enumerate(cells)],
            )


def _tidied(cell: str) -> str:
    return with_newlines(cell).removeprefix("\ufeff").strip()


def typed_csv_records(
    path: Path, options: ReadOptions, note: Note, names: Sequence[str] = ()
) -> Iterator[Record]:
    """Stream a table's rows, with numbers in the columns that hold nothing else. That takes two passes."""
    numeric: Collection[int] | None = None
    for _, columns, cells in csv_records(path, options, lambda message: None, names):
        candidates = range(len(columns)) if numeric is None else numeric
        numeric = [i for i in candidates if cells[i] is None or exact_number(cells[i]) is not None]
        if not numeric:
            break
    for place, columns, cells in csv_records(path, options, note, names):
        values = list(cells)
        for index in numeric or ():
            values[index] = cells[index] and exact_number(cells[index])
        yield place, columns, values


# JSON as records: an array of them, or objects one after another, and the fields nested in them.


_BLOCK = 1 << 20
_BETWEEN = re.compile(r"[\s,\ufeff]*")


def jsonl_records(path: Path, options: ReadOptions, note: Note) -> Iterator[Record]:
    """Stream the objects of a JSON Lines file."""
    for line, record in json_objects(path, options.encoding):
        yield f"line {line}", tuple(record), tuple(record.values())


def json_records(path: Path, options: ReadOptions, note: Note) -> Iterator[Record]:
    """Stream the objects of a JSON file. A string in place of an object is a record with only a text."""
    with open_text(path, options.encoding) as text:
        for line, record in _json_values(text, path):
            if isinstance(record, str) or record is None:
                record = {options.text_column or "text": record}
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {line}: {json.dumps(record)[:40]} is not a JSON object.")
            check_columns(len(record), path, line)
            yield f"line {line}", tuple(record), tuple(record.values())


def _json_values(text: TextIO, path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each value at the top, or in an array at the top, with its line. One is in memory at a time."""
    decode = json.JSONDecoder().raw_decode
    held, at = "", 0  # the text that has been read, and how far it has been parsed
    line = 1
    in_array = ended = False
    while True:
        start = _BETWEEN.match(held, at).end()  # type: ignore[union-attr]
        line += held.count("\n", at, start)
        at = start
        if held.startswith("]" if in_array else "[", at):
            in_array = not in_array
            at += 1
            continue
        if ended and at == len(held) and not in_array:
            return
        try:
            value, end = decode(held, at)
        except (ValueError, RecursionError) as error:
            if ended or len(held) - at > MAX_RECORD:
                line += held.count("\n", at, getattr(error, "pos", at))
                limit = "" if ended else f", or a record longer than the limit of {MAX_RECORD:,} characters"
                cause = "it is cut short" if at == len(held) else getattr(error, "msg", str(error))
                raise InputError(f"{path}, line {line}: not valid JSON ({cause}){limit}.") from error
            held, at = held[at:], 0
            check_values(held, path, line)
            more = text.read(min(max(_BLOCK, len(held)), MAX_RECORD + 1 - len(held)))
            held += more
            ended = not more
            continue
        check_values(held[at:end], path, line)
        yield line, value
        line += held.count("\n", at, end)
        at = end


def unnested(records: Iterator[Record], path: Path, names: Sequence[str]) -> Iterator[Record]:
    """Make a column of each nested field that `names` has as `a.b`.

    A list on the way gives a record for each item, whose fields come beside those around the list.
    """
    for name in (name for name in names if "." in name):
        records = _with_column(records, path, name)
    return records


def nested_names(columns: Sequence[str], values: Sequence[Any], depth: int = 4) -> Iterator[str]:
    """Yield the columns' names, with the paths to their fields in place of those that have some."""
    for name, value in zip(columns, values, strict=True):
        value = value[0] if isinstance(value, list) and value else value
        if isinstance(value, dict) and value and depth:
            yield from (
                f"{name}.{inner}" for inner in nested_names(list(value), list(value.values()), depth - 1)
            )
        else:
            yield name


def _with_column(records: Iterator[Record], path: Path, name: str) -> Iterator[Record]:
    # What stands around a list is repeated for each of its items.
    allowance = Allowance(path, 0)
    for place, columns, values in records:
        if find_column(path, columns, [name]) is not None:
            yield place, columns, values
            continue
        allowance.size += len(str(values))
        for value, rest, beside in _lifted(dict(zip(columns, values, strict=True)), name.split("."), path):
            record = rest | beside | ({} if value is ... else {name: value})
            allowance.spend(len(str(record)), len(record))
            yield place, tuple(record), tuple(record.values())


def _lifted(holder: Any, steps: list[str], path: Path) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Follow a path of keys into a JSON value, and take out what it leads to.

    Yield each value found, what is left of `holder` without it, and the other fields of the lists' items on
    the way. An ellipsis stands for nothing, since None is a value.
    """
    if not steps:
        yield holder, ..., {}
    elif isinstance(holder, list) and steps[0].isdecimal():
        numbered = {str(at): item for at, item in enumerate(holder)}
        for value, rest, beside in _lifted(numbered, steps, path):
            yield value, list(rest.values()), beside
    elif isinstance(holder, list) and holder:
        for item in holder:
            for value, rest, beside in _lifted(item, steps, path):
                yield value, ..., (rest if isinstance(rest, dict) else {}) | beside
    elif isinstance(holder, dict) and (at := find_column(path, list(holder), steps[:1])) is not None:
        key = list(holder)[at]
        for value, rest, beside in _lifted(holder[key], steps[1:], path):
            left = {name: field for name, field in (holder | {key: rest}).items() if field is not ...}
            # An item's field must not hide one of the same name around its list.
            yield (
                value,
                left,
                {f"{key}.{name}" if name in left else name: field for name, field in beside.items()},
            )
    else:
        yield ..., holder, {}

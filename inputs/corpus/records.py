"""Corpora in which a record is a document: one column holds its text, and the others its metadata."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..text.decoding import MAX_RECORD, Note
from ..text.delimited import find_column, missing_column, open_table
from ..text.json_lines import json_objects
from .documents import Document, ReadOptions, Sentence
from .languages import Language, find_language
from .metadata import exact_number, json_safe, metadata_keys
from .splitter import split_sentences

# Where it is ("line 3"), its columns' names, and their values.
Record = tuple[str, tuple[str, ...], Sequence[Any]]
RecordReader = Callable[[Path, ReadOptions, Note], Iterator[Record]]

_TEXT_COLUMNS = ("text", "sentence", "content", "body")
_CHECKED_RECORDS = 1000
_CHECKED_SIZE = 1 << 20
_LINE_END = re.compile(r"\r\n?|\n")


def text_columns(options: ReadOptions) -> tuple[str, ...]:
    """The names that the text column may have, the likeliest first."""
    return (options.text_column,) if options.text_column else _TEXT_COLUMNS


def find_text_column(records: RecordReader, path: Path, options: ReadOptions) -> str:
    """The column that holds the text, judged by the first records."""
    names = text_columns(options)
    sample: list[Record] = []
    size, whole = 0, True
    for record in records(path, options, lambda message: None):
        sample.append(record)
        size += sum(len(value) for value in record[2] if isinstance(value, str | bytes | list))
        if len(sample) >= _CHECKED_RECORDS or size >= _CHECKED_SIZE:
            whole = False
            break
    if not sample:
        raise InputError(f"{path}: the file has no records.")
    layouts = dict.fromkeys(columns for _, columns, _ in sample)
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
    present = list(dict.fromkeys(column for columns in layouts for column in columns))
    raise InputError(f"{missing_column(path, present, names)} Choose one with --text-column.")


def read_records(
    records: Iterator[Record], path: Path, name: str, options: ReadOptions, note: Note
) -> Iterator[Document]:
    """A document for each record that has text, named by its number among the file's records."""
    language, skipped, first_skipped, number = find_language(options.language), 0, "", 0
    for number, (place, text, metadata) in enumerate(texts_and_metadata(records, path, options), 1):
        if text and not text.isspace():
            yield Document(f"{name}#{number}", metadata, split_text(text, language, f"{path}, {place}"))
        else:
            skipped += 1
            first_skipped = first_skipped or place
    if skipped == number:
        raise _no_text(path, text_columns(options)[0])
    if skipped:
        note(f"{path.name}: passed over {skipped:,} record(s) without text, the first at {first_skipped}.")


def texts_and_metadata(
    records: Iterator[Record], path: Path, options: ReadOptions
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each record's place, its text and its other columns."""

    @lru_cache(maxsize=256)
    def layout(columns: tuple[str, ...]) -> tuple[int | None, list[tuple[int, str]]]:
        text = find_column(path, columns, text_columns(options))
        return text, [(index, key) for index, key in enumerate(metadata_keys(columns)) if index != text]

    file = str(path)
    for place, columns, values in records:
        where = f"{file}, {place}"
        column, others = layout(columns)
        try:
            metadata = {
                key: json_safe(values[index])
                for index, key in others
                if columns[index] or values[index] is not None
            }
        except RecursionError as error:
            raise InputError(f"{where}: the record is nested too deeply.") from error
        yield place, "" if column is None else _text(values[column], columns[column], where), metadata


def split_text(text: str, language: Language, where: str) -> Iterator[Sentence]:
    return split_sentences(_LINE_END.split(text), language, where)


def jsonl_records(path: Path, options: ReadOptions, note: Note) -> Iterator[Record]:
    """The objects of a JSON Lines file."""
    for line, record in json_objects(path, options.encoding):
        yield f"line {line}", tuple(record), tuple(record.values())


def csv_records(path: Path, options: ReadOptions, note: Note) -> Iterator[Record]:
    """The rows of a table, with every cell as text, or None if it is empty."""
    with open_table(path, text_columns(options), note=note, encoding=options.encoding) as table:
        for row in table.rows:
            yield (
                f"line {row.line}",
                table.columns,
                [cell or None for cell in row.cells[: len(table.columns)]],
            )


def typed_csv_records(path: Path, options: ReadOptions, note: Note) -> Iterator[Record]:
    """As `csv_records`, with numbers in the columns that hold nothing else. That takes a pass to learn."""
    numeric: list[int] | None = None
    for _, columns, cells in csv_records(path, options, lambda message: None):
        candidates = range(len(columns)) if numeric is None else numeric
        numeric = [i for i in candidates if cells[i] is None or exact_number(cells[i]) is not None]
        if not numeric:
            break
    for place, columns, cells in csv_records(path, options, note):
        values = list(cells)
        for index in numeric or ():
            values[index] = cells[index] and exact_number(cells[index])
        yield place, columns, values


def _no_text(path: Path, column: str) -> InputError:
    return InputError(f"{path}: the column {column!r} is empty in every record.")


def _text(value: Any, column: str, where: str) -> str:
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
        raise InputError(f"{where}: the column {column!r} holds a list or an object, and not one string.")
    # pandas writes a missing text as NaN, and a text such as "1984" may have been saved as a number.
    return "" if (safe := json_safe(value)) is None else str(safe)

"""Corpora in which a record is a document: one column holds its text, and the others its metadata."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from ....errors import InputError
from ....wording import clean, counted
from ...text.decoding import Note
from ...text.limits import MAX_RECORD
from ...text.table import find_column, missing_column
from ..documents import WARNING, Document, ReadOptions, Record, Sentence, within_limit
from ..metadata import json_safe, metadata_keys
from ..prose.languages import find_language
from ..prose.running_text import RunningText
from ..prose.stray_markup import markup_in
from .json_files import nested_names, unnested
from .spans import cuts_a_word, marked_sentence

TEXT_COLUMNS = ("text", "sentence", "content", "body")
_CHECKED_RECORDS = 1000
_CHECKED_SIZE = 1 << 20
_LINE_END = re.compile(r"\r*\n|\r")
_REMARKS = {
    "empty": ("record has", "records have", "no text, the first at {}."),
    "markup": ("record holds", "records hold", "markup, which is embedded as it stands: {}."),
    "cut": (
        "target begins or ends",
        "targets begin or end",
        "within a word: {}. A span counts characters from 0, and its END is one past the last.",
    ),
}


def text_columns(options: ReadOptions) -> tuple[str, ...]:
    """The names that the text column may have, the likeliest first."""
    if options.text_column:
        return (options.text_column,)
    # The name in DWUG and its kin.
    return (*TEXT_COLUMNS, "context") if options.span_column else TEXT_COLUMNS


def find_text_column(records: Iterator[Record], path: Path, options: ReadOptions) -> str:
    """The column that holds the text, judged by the first records. Their spans are checked too."""
    names = text_columns(options)
    sample: list[Record] = []
    size, whole = 0, True
    for record in _flat(records, path, options):
        sample.append(record)
        size += len(str(record[2]))
        if len(sample) >= _CHECKED_RECORDS or size >= _CHECKED_SIZE:
            whole = False
            break
    if not sample:
        raise InputError(f"{path}: the file has no records.")
    layouts = dict.fromkeys(columns for _, columns, _ in sample)
    present = list(dict.fromkeys(name for _, *record in sample[:20] for name in nested_names(*record)))  # type: ignore[arg-type]
    if (span := options.span_column) and all(find_column(path, one, [span]) is None for one in layouts):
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
    records: Iterator[Record], path: Path, name: str, options: ReadOptions, note: Note
) -> Iterator[Document]:
    """A document for each record that has text, named by its number among the file's records."""
    found = False
    for number, (metadata, sentences) in enumerate(record_texts(records, path, options, note), 1):
        if sentences is not None:
            found = True
            yield Document(f"{name}#{number}", metadata, sentences)
    if not found:
        raise _no_text(path, text_columns(options)[0])


def record_texts(
    records: Iterator[Record], path: Path, options: ReadOptions, note: Note, *, split: bool = True
) -> Iterator[tuple[dict[str, Any], Iterable[Sentence] | None]]:
    """Each record's other columns, and its sentences if it has text."""

    @lru_cache(maxsize=256)
    def layout(columns: tuple[str, ...]) -> tuple[int | None, int | None, list[tuple[int, str]]]:
        text = find_column(path, columns, text_columns(options))
        span = find_column(path, columns, filter(None, [options.span_column]))
        return text, span, [(index, key) for index, key in enumerate(metadata_keys(columns)) if index != text]

    def remark(kind: str, example: str) -> None:
        counts[kind] += 1
        firsts.setdefault(kind, example)

    language, file, counts, firsts = (
        find_language(options.language),
        str(path),
        Counter[str](),
        dict[str, str](),
    )
    total = 0
    for place, columns, values in _flat(records, path, options):
        where, total = f"{file}, {place}", total + 1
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
        if found := markup_in(text):
            remark("markup", f"{found[:40]!r} at {place}")
        if not text or text.isspace():
            remark("empty", place)
            yield metadata, None
        elif options.span_column:
            sentence = marked_sentence(text, None if span is None else values[span], where)
            if sentence.target and cuts_a_word(sentence):
                remark("cut", f"{sentence.text[slice(*sentence.target)][:40]!r} at {place}")
            yield metadata, [sentence]
        elif split:
            yield metadata, RunningText(_LINE_END.split(text), language, where)
        else:
            yield metadata, [Sentence(within_limit(clean(text), where))]
    for kind, count in counts.items():
        most = f"{WARNING} " * (kind != "markup" and 2 * count > total)
        one, many, what = _REMARKS[kind]
        note(f"{most}{path.name}: {counted(count, one, many)} {what.format(firsts[kind])}")


def _flat(records: Iterator[Record], path: Path, options: ReadOptions) -> Iterator[Record]:
    return unnested(records, path, [options.text_column or "", options.span_column or ""])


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
        raise InputError(
            f"{where}: the column {column!r} holds a list or an object, and not one string. "
            "--text-column a.b names a nested field."
        )
    # pandas writes a missing text as NaN, and a text such as "1984" may have been saved as a number.
    return "" if (safe := json_safe(value)) is None else str(safe)

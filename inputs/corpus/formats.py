"""The reader of each format, and how a corpus file is settled on one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...errors import InputError
from ..download import file_sha256
from ..text.decoding import Note, first_line, note_guess, text_encoding
from .annotated.conllu import check_conllu, read_conllu
from .annotated.vertical import check_vertical, read_vertical
from .documents import Document, ReadOptions, Record, Source
from .markup.reading import check_html, check_xml, read_html, read_xml
from .prose.languages import find_language
from .prose.plain_text import read_lines, read_text
from .prose.subtitles import check_subtitles, read_subtitles
from .recognition import binary_format, text_format
from .records.json_files import json_records, jsonl_records
from .records.parquet import parquet_records
from .records.reading import find_text_column, read_records, text_columns
from .records.tables import csv_records, typed_csv_records

Reader = Callable[[Path, str, ReadOptions, Note], Iterator[Document]]

# A format's reader, and what refuses a broken file before any work starts.
_READERS: dict[str, tuple[Reader, Callable[[Path, ReadOptions], None] | None]] = {
    "text": (read_text, None),
    "lines": (read_lines, None),
    "conllu": (read_conllu, check_conllu),
    "vrt": (read_vertical, check_vertical),
    "xml": (read_xml, check_xml),
    "html": (read_html, check_html),
    "subtitles": (read_subtitles, check_subtitles),
}
# Where a record is a document.
RECORDS: dict[str, Callable[[Path, ReadOptions, Note], Iterator[Record]]] = {
    "jsonl": jsonl_records,
    "json": json_records,
    "csv": typed_csv_records,
    "excel": typed_csv_records,
    "parquet": parquet_records,
}
TOKEN_FORMATS = ("conllu", "vrt")
_BINARY = ("parquet", "excel")
_SELF_DECLARED = ("xml", "html")


def settled_format(path: Path, options: ReadOptions) -> ReadOptions:
    """The options with this file's format and, unless that format has its own, its encoding."""
    if options.format in ("auto", "csv"):
        options = replace(options, format=binary_format(path) or options.format)
    if options.format in _BINARY:
        return replace(options, encoding=None)
    settled = replace(options, encoding=text_encoding(path, options.encoding))
    if not first_line(path, settled.encoding):
        raise InputError(f"{path}: the file is empty but for white space.")
    if options.format == "auto":
        settled = replace(settled, format=text_format(path, settled))
    return replace(settled, encoding=options.encoding) if settled.format in _SELF_DECLARED else settled


def file_source(path: Path, name: str, options: ReadOptions) -> Source:
    """Check a file as far as that is cheap, and settle how it will be read."""
    settled = settled_format(path, options)
    settings = {"format": settled.format, "encoding": settled.encoding}
    if settled.format in RECORDS:
        records = csv_records if RECORDS[settled.format] is typed_csv_records else RECORDS[settled.format]
        column = find_text_column(records(path, settled, lambda message: None), path, settled)
        settled = replace(settled, text_column=column)
        settings |= {"text_column": column, "span_column": options.span_column}
    elif options.span_column:
        raise InputError(
            f"{path}: is read as {settled.format}, but --span-column is for tables. "
            "Leave the file out, for instance with --include."
        )
    elif check := _READERS[settled.format][1]:
        check(path, settled)
    if settled.format == "xml":
        settings["text_column"] = options.text_column
    if settled.format in TOKEN_FORMATS:
        settings["token_columns"] = options.token_columns
    elif settled.format != "lines" and not options.span_column:
        settings["language"] = find_language(options.language).name
    given = {key: value for key, value in settings.items() if value}
    read = partial(_read, path, name, options, settled)
    return Source(name, given, partial(file_sha256, path), read, (path, options), size=path.stat().st_size)


def _read(path: Path, name: str, given: ReadOptions, settled: ReadOptions, note: Note) -> Iterator[Document]:
    if settled.encoding and not given.encoding:
        note_guess(path, settled.encoding, note)
    if settled.format not in RECORDS:
        return _READERS[settled.format][0](path, name, settled, note)
    if settled.text_column != text_columns(given)[0]:
        note(f"{path.name}: the text is taken from the column {settled.text_column!r}.")
    return read_records(RECORDS[settled.format](path, settled, note), path, name, settled, note)

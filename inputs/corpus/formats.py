"""Which reader a corpus file gets."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..download import file_sha256
from ..errors import InputError
from ..text.decoding import Note, first_line, note_guess, open_bytes, open_text, text_encoding
from ..text.delimited import column_key
from .conllu import check_conllu, read_conllu
from .documents import Document, Format, ReadOptions, Source
from .languages import find_language
from .parquet import MAGIC, parquet_records
from .plain_text import read_lines, read_text
from .records import (
    RecordReader,
    csv_records,
    find_text_column,
    jsonl_records,
    read_records,
    text_columns,
    typed_csv_records,
)

TABLE_FORMATS = ("jsonl", "csv", "parquet")

_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "csv"),
    **dict.fromkeys((".conllu", ".conll", ".conllup"), "conllu"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_JSON_OBJECT = re.compile(r'\{\s*"[^"]*"\s*:')
_CONLLU_WORD = re.compile(r"(?:#.*\n+)*+1(?:-[0-9]+)?(?:\t[^\t\n]+){9}$", re.MULTILINE)
_MARKUP = re.compile(r"<(?:\?xml|!doctype|html|TEI)\b", re.IGNORECASE)
_RECORDS: dict[str, RecordReader] = {"jsonl": jsonl_records, "csv": csv_records, "parquet": parquet_records}


def file_source(path: Path, name: str, options: ReadOptions) -> Source:
    """Check a file as far as that is cheap, and settle how it will be read."""
    settled = options
    if options.format == "auto":
        settled = replace(settled, format=_format_by_name(path))
    settings: dict[str, str] = {}
    if settled.format != "parquet":
        settings["encoding"] = text_encoding(path, options.encoding)
        settled = replace(settled, encoding=settings["encoding"])
        if not first_line(path, settled.encoding):
            raise InputError(f"{path}: the file is empty but for white space.")
    if settled.format == "auto":
        settled = replace(settled, format=_format_by_content(path, settled))
    settings["format"] = settled.format
    if settled.format == "conllu":
        check_conllu(path, settled)
    elif settled.format != "lines":
        settings["language"] = find_language(options.language).name
    if settled.format in TABLE_FORMATS:
        settings["text_column"] = find_text_column(_RECORDS[settled.format], path, settled)
        settled = replace(settled, text_column=settings["text_column"])
    return Source(name, settings, partial(file_sha256, path), partial(_read, path, name, options, settled))


def _read(path: Path, name: str, given: ReadOptions, settled: ReadOptions, note: Note) -> Iterator[Document]:
    if settled.encoding and not given.encoding:
        note_guess(path, settled.encoding, note)
    if settled.format in TABLE_FORMATS:
        if settled.text_column != text_columns(given)[0]:
            note(f"{path.name}: the text is taken from the column {settled.text_column!r}.")
        records = typed_csv_records if settled.format == "csv" else _RECORDS[settled.format]
        return read_records(records(path, settled, note), path, name, settled, note)
    read = {"text": read_text, "lines": read_lines, "conllu": read_conllu}[settled.format]
    return read(path, name, settled, note)


def _format_by_name(path: Path) -> Format:
    with open_bytes(path) as raw:
        head = raw.read(len(MAGIC) + 1)
    if head.startswith(MAGIC) and head[-1] < ord(" "):
        return "parquet"
    return _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix, "auto")


def _format_by_content(path: Path, options: ReadOptions) -> Format:
    with open_text(path, options.encoding) as text:
        head = text.read(1 << 14).lstrip()
    if _JSON_OBJECT.match(head):
        return "jsonl"
    if _CONLLU_WORD.match(head):
        return "conllu"
    if _MARKUP.match(head):
        raise InputError(f"{path}: is HTML or XML. Extract its text, or give --format text to keep the tags.")
    # Prose has commas too, so they make a header only with no space after them.
    cells = re.split(r"\t|[,;|](?! )", head.partition("\n")[0])
    if len(cells) > 1 and set(map(column_key, cells)) & set(map(column_key, text_columns(options))):
        return "csv"
    return "text"

"""Recognises the format of a corpus file, and chooses its reader."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

from ...errors import InputError
from ..download import file_sha256
from ..text.compression import open_bytes, unpacked_name
from ..text.decoding import Note, first_characters, first_line, note_guess, text_encoding
from ..text.delimited import apparent_header
from ..text.table import column_key, list_columns
from ..text.workbook import is_workbook
from .documents import Document, Format, ReadOptions, Record, Source
from .languages import find_language
from .readers.coha import COHA_BEGINNING, MASK, read_coha
from .readers.parquet import MAGIC, parquet_records
from .readers.plain_text import looks_like_leipzig, read_lines, read_text
from .readers.records import (
    csv_records,
    find_text_column,
    json_records,
    jsonl_records,
    read_records,
    text_columns,
    typed_csv_records,
)
from .readers.subtitles import check_subtitles, read_subtitles
from .readers.token_files import check_conllu, check_vertical, looks_vertical, read_conllu, read_vertical
from .readers.web_pages import check_html, read_html
from .readers.word_tables import WORD_NAMES, check_words, is_word_table, read_words, word_records
from .readers.xml.reader import check_xml, read_xml

Reader = Callable[[Path, str, ReadOptions, Note], Iterator[Document]]

# A format's reader, and what refuses a broken file before any work starts.
_READERS: dict[str, tuple[Reader, Callable[[Path, ReadOptions], None] | None]] = {
    "text": (read_text, None),
    "lines": (read_lines, None),
    "conllu": (read_conllu, check_conllu),
    "vrt": (read_vertical, check_vertical),
    "words": (read_words, check_words),
    "coha": (read_coha, None),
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
    """Return the options with this file's format and, unless that format has its own, its encoding."""
    if options.format == "words" or (options.format == "auto" and _has_word_rows(path, options)):
        encoding = None if binary_format(path) else text_encoding(path, options.encoding)
        return replace(options, format="words", encoding=encoding)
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
    if settled.format == "words":
        settings["word_columns"] = options.word_columns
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
    return read_records(partial(RECORDS[settled.format], path, settled), path, name, settled, note)


# Recognising a format by a file's name and beginning. What is plainly not prose never passes for it.


_HEAD = 1 << 16
_SUFFIXES: dict[Format, str] = {
    "jsonl": ".jsonl .ndjson",
    "json": ".json",
    "csv": ".csv .tsv .tab .psv",
    "conllu": ".conllu .conll .conllup .cupt .conllulex",
    "vrt": ".vrt .vert .vertical",
    "html": ".html .htm .xhtml",
    "xml": ".xml .tei",
    "subtitles": ".srt .vtt",
}
_BEGINNINGS: dict[Format, str] = {
    "json": r'\{\s*"[^"]*"\s*:|\[\s*(?:\{\s*"|"(?:[^"\\\n]|\\.)*+"\s*(?:,\s*"|\]\s*\Z))',
    "conllu": r"(?m)(?:#.*\n+)*?(?:# *global\.columns|1(?:-[0-9]+)?(?:(?:\t[^\t\n]+){9}){1,2}$)",
    "subtitles": r"WEBVTT\b|(?:\d+ *\n)?[\d:]+[,.]\d+ *--> *\d",
    "html": r"(?is)(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(?:!doctype\s+html|html|head|body|div|p|h1|meta)[\s>]",
    # Prose may open with a word in italics, or with a placeholder such as <unk>, which nothing closes.
    "xml": r"(?s)<\?xml|<!DOCTYPE|(?:<!--.*?-->\s*)*+"
    r"<(?![ibu]>|em>)([^\W\d][\w:.-]*+)(?:\s[^<>]*=|\s*>\s*<(?!unk>)|>.*?</\1>)",
}
_XHTML = r"(?is)(?:<\?.*?\?>\s*|<!--.*?-->\s*)*+<(?:!doctype\s+html|html)[\s>]"
# What is recognised and not read: its suffixes, and how it begins.
_UNREAD = {
    "a subtitle file, but not SRT or WebVTT": (
        ".ass .ssa .sbv .sub",
        r"\[Script Info\]|\{\d+\}\{\d+\}|\d+:\d\d:\d\d\.\d+,\d",
    ),
    "a transcript with times on its lines": (
        ".lrc .stm .ctm",
        r"\[?[\d:]+[,.]\d+ *--> *[\d:,.]+\] |(?:(?:\S+ +){1,3}\d+\.\d\d+ +\d+\.\d\d+ +\S.*\n){2}",
    ),
    "tiers of annotation, or translations side by side": (
        ".eaf .exb .flextext .tmx .xlf .xliff",
        r"\\_sh v\d|\\ref .*\n\\\w+ |(?:<\?xml[^>]*>\s*)?<(?:ANNOTATION_DOCUMENT|tmx|xliff)\s",
    ),
    "e-mail": (".eml .mbox", r"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+)*?(?i:MIME-Version): 1"),
    "text with fastText's labels": ("", r"__label__\S"),
    "a CHAT transcript": (".cha", r"@(?:UTF8|Begin)\s"),
    "a Praat TextGrid": (".textgrid", r'File type = "ooTextFile'),
    "a treebank in brackets": (".mrg .psd .ptb", r"(?:\(\s*)+[A-Z0-9][\w=-]*\s+\([A-Z0-9][\w$=-]*\s"),
    "LaTeX or BibTeX": (".tex .bib", r"(?:%.*\n\s*)*+\\documentclass"),
    "a web archive": (".warc .wet", r"WARC/\d"),
    "a program, or its settings": (".py .r .js .css .sh .ipynb .yaml .yml .toml .xsl .xsd .dtd .rng", r"#!/"),
}
_TAGGED_WORD = re.compile(r"[^\s/_]+[/_](?:[A-Za-z][\w$*+-]{0,9}|[^\w\s]{1,2})")
_TAG = re.compile(r"[BIES]-[A-Za-z_-]+|[A-Z][A-Z$0-9-]*|[^\w\s]+")


def binary_format(path: Path) -> Format | None:
    """Return `parquet` or `excel` if the file is one of those, and otherwise None."""
    with open_bytes(path) as raw:
        head = raw.read(len(MAGIC) + 1)
    if (head.startswith(MAGIC) and head[-1] < ord(" ")) or suffix(path) in (".parquet", ".pq"):
        return "parquet"
    return "excel" if is_workbook(path) else None


def _has_word_rows(path: Path, options: ReadOptions) -> bool:
    """Return whether the options say that a file has a row for each word, or a binary table's header does."""
    if options.word_columns or not binary_format(path):
        return bool(options.word_columns)
    with suppress(InputError):  # which the file's usual reader reports
        first = next(word_records(path, options, lambda message: None), None)
        return first is not None and is_word_table(first[1], options)
    return False


def suffix(path: Path) -> str:
    """Return a file's suffix in lower case, leaving aside that of its compression."""
    return Path(unpacked_name(path.name.lower())).suffix


def text_format(path: Path, options: ReadOptions) -> Format:
    """Recognise a text file by its suffix, its beginning or its shape. Refuse kinds that have no reader."""
    head = first_characters(path, options.encoding, _HEAD)
    # The last line may have been cut.
    lines = head.split("\n")
    if len(head) == _HEAD and len(lines) > 1:
        lines.pop()
    head = head.lstrip()
    named = next((name for name, suffixes in _SUFFIXES.items() if suffix(path) in suffixes.split()), None)
    if named in (None, "xml") and looks_vertical(lines):
        return "vrt"
    if named == "xml" and re.match(_XHTML, head):
        return "html"
    columns_named = options.text_column or options.span_column or options.token_columns
    if named in (None, "csv") and not columns_named:
        # A space after each comma makes a header look like prose.
        if is_word_table(apparent_header(lines, WORD_NAMES, path) or lines[0].split(", "), options):
            return "words"
        if re.match(COHA_BEGINNING, head):
            return "coha"
        if looks_like_leipzig(lines):
            return "lines"
    if named:
        return "json" if named == "jsonl" and head.startswith(("[", "{\n")) else named
    for kind, (suffixes, beginning) in _UNREAD.items():
        if suffix(path) in suffixes.split() or re.match(beginning, head):
            raise _not_prose(path, kind, "Extract its text, or leave it out with --include")
    found = next((name for name, beginning in _BEGINNINGS.items() if re.match(beginning, head)), None)
    return found or _by_shape(path, [line for line in lines if line.strip()], options)


def _by_shape(path: Path, lines: list[str], options: ReadOptions) -> Format:
    """Tell tables, columns of tokens and tagged text from prose, by the look of their lines."""
    if options.token_columns:
        return "vrt"
    columns = apparent_header(lines, text_columns(options), path)
    if set(map(column_key, columns)) & set(map(column_key, text_columns(options))):
        return "csv"
    if _has_token_columns(lines):
        raise _not_prose(
            path, "a file with a token a line and its tags in columns", "Give --format vrt to read it"
        )
    if columns:
        if options.text_column:
            return "csv"
        remedy = "Name the column with its text by --text-column, below a header if it has none"
        if WORD_NAMES[0] in map(column_key, columns):
            remedy += ", or give --word-columns if each row is a word"
        raise _not_prose(path, f"a table, whose first row is {list_columns(columns)}", remedy)
    words = " ".join(lines).split()[:500]
    if len(words) > 2 and sum(bool(_TAGGED_WORD.fullmatch(word)) for word in words) > 0.8 * len(words):
        raise _not_prose(
            path, f"tagged text, such as {words[0][:40]!r}", "Convert it to a token a line, for --format vrt"
        )
    return "coha" if any(f" {MASK} " in line and line.strip("@ ") for line in lines) else "text"


def _has_token_columns(lines: list[str]) -> bool:
    """Return whether each line has a word and at least one tag, as in CoNLL-2003 and TreeTagger's output."""
    rows = [line.split() for line in lines[:500] if not line.startswith(("#", "-DOCSTART-"))]
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    if width < 2 or count < max(3, 0.9 * len(rows)):
        return False
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    has_tags = [sum(bool(_TAG.fullmatch(cell)) for cell in column) > 0.9 * count for column in columns]
    if all(has_tags):  # as headings in capitals are
        return False
    # Lines that each end in a spaced full stop have no real tag, so some tag must begin with a letter.
    tag_columns = compress(columns[1:], has_tags[1:])
    return any(cell[0].isalpha() for column in tag_columns for cell in column)


def _not_prose(path: Path, kind: str, remedy: str) -> InputError:
    return InputError(
        f"{path}: is not prose, but {kind}. {remedy}. To embed it as it stands, give --format text."
    )

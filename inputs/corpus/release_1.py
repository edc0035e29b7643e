"""The fingerprint that release 1.0 gave a corpus. Its runs recorded nothing else of their files.

This only tells whether such a run was made from the files at hand. It reads no corpus, and must not change.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...errors import InputError
from ..text.decoding import codec_name, open_bytes, text_encoding
from ..text.table import column_key
from .corpus import Corpus
from .documents import ReadOptions, Source
from .languages import find_language

_TEXT_COLUMNS = ("text", "sentence", "content", "body")
_SUFFIXES = {
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "csv": (".csv", ".tsv", ".tab", ".psv"),
    "conllu": (".conllu", ".conll", ".conllup"),
    "parquet": (".parquet", ".pq"),
}
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def fingerprints_in_1_0(corpus: Corpus) -> Iterator[str]:
    """One for each text column that 1.0 may have taken where today's reader takes another, or none."""
    if any(source.metadata or "span_column" in source.settings for source in corpus.sources):
        return
    ways = [_settings(*source.origin) if source.origin else source.settings for source in corpus.sources]
    for trust_today in (True, False):
        for column in _TEXT_COLUMNS:
            pairs = zip(corpus.sources, ways, strict=True)
            yield corpus.digest([_with_column(*pair, column, trust_today) for pair in pairs], splitter=1)


def _with_column(source: Source, settings: dict[str, str], column: str, trust_today: bool) -> dict[str, str]:
    if not source.origin or settings["format"] not in ("jsonl", "csv", "parquet"):
        return settings
    today = source.settings.get("text_column") if trust_today else None
    return settings | {"text_column": source.origin[1].text_column or today or column}


def _settings(path: Path, options: ReadOptions) -> dict[str, str]:
    with open_bytes(path) as raw:
        head = raw.read(1 << 16)
    format: str = options.format
    if format == "auto":
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        format = next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes), format)
        format = "parquet" if re.match(rb"PAR1[\x00-\x1f]", head) else format
    settings = {} if format == "parquet" else {"encoding": _encoding(path, head[:4096], options.encoding)}
    if format == "auto":
        text = re.sub(r"\r\n?", "\n", head.decode(settings["encoding"], "ignore"))
        format = _format(text[: 1 << 14].lstrip(), options)
    language = {} if format in ("conllu", "lines") else {"language": find_language(options.language).name}
    return settings | language | {"format": format}


def _encoding(path: Path, head: bytes, encoding: str | None) -> str:
    given = codec_name(encoding) if encoding else ""
    if marked := next((name for name, marks in _MARKS.items() if head.startswith(marks)), None):
        return marked
    even, odd = head[0::2].count(0), head[1::2].count(0)
    wide = max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 50
    if wide and not given.startswith(("utf-16", "utf-32")):
        return "utf-16-be" if even > odd else "utf-16-le"
    with suppress(InputError):
        given = given or "utf-8" * (text_encoding(path) == "utf-8")
    return given or "cp1252"


def _format(head: str, options: ReadOptions) -> str:
    if re.match(r'\{\s*"[^"]*"\s*:', head):
        return "jsonl"
    if re.match(r"(?m)(?:#.*\n+)*+1(?:-[0-9]+)?(?:\t[^\t\n]+){9}$", head):
        return "conllu"
    cells = re.split(r"\t|[,;|](?! )", head.partition("\n")[0])
    names = [options.text_column] if options.text_column else _TEXT_COLUMNS
    return "csv" if len(cells) > 1 and set(map(column_key, cells)) & set(map(column_key, names)) else "text"

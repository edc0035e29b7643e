"""What every corpus reader is given and yields: options, documents, sentences and their metadata."""

import datetime
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from ...errors import InputError
from ...options import Option, Options, PathName
from ...wording import clean, storable
from ..text.decoding import Encoding, Note

# Characters. The longest sentence in NLTK's Gutenberg selection has under 10,000.
MAX_SENTENCE = 1_000_000
# A note that begins so is kept with the run, and heads its report.
WARNING = "Warning:"
# A row of a table or a JSON object: where it is ("line 3"), its columns' names, and their values.
Record = tuple[str, tuple[str, ...], Sequence[Any]]

Format = Literal[
    "auto",
    "text",
    "lines",
    "jsonl",
    "json",
    "csv",
    "excel",
    "parquet",
    "conllu",
    "vrt",
    "words",
    "coha",
    "xml",
    "html",
    "subtitles",
]
WordColumns = Annotated[
    str | None,
    Option(
        "In a table with a row for a word, the columns of the word, of its text (one or more) and of its "
        "number in that text, such as word,item,zone.",
        "NAMES",
    ),
]


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """How to read the files of a corpus."""

    format: Annotated[Format, Option("The format of the corpus files; `lines` is a sentence a line.")] = (
        "auto"
    )
    text_column: Annotated[
        str | None, Option("The column or XML element that holds the text; `a.b` for a nested field.", "NAME")
    ] = None
    span_column: Annotated[
        str | None,
        Option("The column that marks a target as START:END. Each record is then one input.", "NAME"),
    ] = None
    token_columns: Annotated[
        str | None, Option("The columns of a file with a token a line, such as word,lemma,pos.", "NAMES")
    ] = None
    word_columns: WordColumns = None
    metadata: Annotated[
        PathName | None,
        Option("A table with a row for each corpus file: its name, and its metadata.", "FILE"),
    ] = None
    include: Annotated[
        Sequence[str] | None,
        Option("Within a folder, read only the files that match, such as *.txt.", "PATTERN"),
    ] = None
    language: Annotated[
        str,
        Option("The text's language, for the sentence splitter and for a model that asks for it.", "NAME"),
    ] = "english"
    encoding: Encoding = None


@dataclass(frozen=True)
class Word:
    """What a treebank or a vertical file says about one of its words. None where it says nothing."""

    form: str
    lemma: str | None = None
    pos: str | None = None
    source_id: int | None = None
    xpos: str | None = None
    feats: str | None = None
    head: int | None = None
    deprel: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Annotation:
    """Where a word stands in its sentence's text. The words of one token may overlap."""

    char_start: int
    char_end: int
    word: Word


@dataclass(frozen=True)
class Sentence:
    """A sentence, with any words and attributes that its file gives it.

    `text` has been through `clean`. `target` is the start and end of what is marked in it.
    """

    text: str
    annotations: tuple[Annotation, ...] = ()
    attributes: dict[str, Any] | None = None
    target: tuple[int, int] | None = None


@dataclass(frozen=True)
class Document:
    """A named run of sentences with its metadata.

    `sentences` may be a stream from an open file: read it once, before asking for the next document.
    """

    name: str
    metadata: dict[str, Any]
    sentences: Iterable[Sentence]
    file: str = ""


@dataclass(frozen=True)
class Source:
    """One file or book of a corpus, checked but not read yet."""

    name: str
    # The options that bear on this source's sentences, and no others.
    settings: dict[str, str]
    sha256: Callable[[], str]
    documents: Callable[[Note], Iterator[Document]]
    # If the source is a file: its path, and the options that were given for it.
    origin: tuple[Path, ReadOptions] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    # Its size in bytes, as it is stored.
    size: int = 0


def within_limit(sentence: str, where: str) -> str:
    """Return the sentence unchanged, or refuse it if it is too long to be one."""
    if len(sentence) > MAX_SENTENCE:
        raise InputError(
            f"{where}: a sentence is longer than the limit of {MAX_SENTENCE:,} characters. It begins "
            f"{sentence[:40]!r}. Text without punctuation needs a sentence a line, and --format lines."
        )
    return sentence


# The warning for a file of which less than half is read.


def text_size(text: str) -> int:
    """Count the characters other than white space, so that indentation weighs nothing."""
    return len("".join(text.split()))


def warn_of_loss(name: str, kept: int, lost: int, what: str, note: Note) -> None:
    """Warn if more characters were lost than kept. `what` says what the lost characters were taken for."""
    if lost > kept:
        share = 100 * lost // (kept + lost)
        note(f"{WARNING} {name}: {share}% of the text was left out as {what}. Check that this is right.")


# Metadata, as JSON that SQL can query whatever format it came in.


# Longer runs of digits are ids, which a reader of JSON would round.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+(?:e[+-][0-9]+)?|-?[0-9]e[+-][0-9]+")


def metadata_keys(columns: Sequence[str]) -> list[str]:
    """Return the columns' names in lower case, made distinct so that no column hides another."""
    names = [clean(column) or f"column_{number}" for number, column in enumerate(columns, 1)]
    lowered = Counter(name.lower() for name in set(names))
    keys: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for name in names:
        key = stem = name.lower() if lowered[name.lower()] == 1 else name
        while key in keys:
            repeats[stem] = repeats.get(stem, 1) + 1
            key = f"{stem}_{repeats[stem]}"
        keys[key] = None
    return list(keys)


def exact_number(cell: str) -> int | float | None:
    """Return the number that would be written exactly as this cell is. There is none for 007 or 1.10."""
    if _INTEGER.fullmatch(cell):
        return int(cell)
    if _DECIMAL.fullmatch(cell) and repr(number := float(cell)) == cell:
        return number
    return None


def number_or_text(cell: str) -> int | float | str:
    return cell if (number := exact_number(cell)) is None else number


def json_safe(value: Any) -> Any:
    """Convert a value from JSON, Parquet, NumPy or pandas to one that strict JSON can hold."""
    match value:
        case str():
            return value if value.isascii() else unicodedata.normalize("NFC", storable(value))
        case None | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case dict():
            return {storable(str(key)): json_safe(item) for key, item in value.items()}
        case list() | tuple():
            return [json_safe(item) for item in value]
        case _ if type(value).__name__ in ("NAType", "NaTType"):  # pandas's missing values
            return None
        case _ if type(value).__name__ == "datetime64" and isinstance(value.item(), int):  # in nanoseconds
            return json_safe(value.astype("datetime64[us]"))
        case datetime.date() | datetime.time():
            return value.isoformat()
        case Decimal():
            return number_or_text(str(value))
        case bytes():  # a picture or a hash, and not text
            return value.hex()
    return json_safe(value.tolist()) if hasattr(value, "tolist") else storable(str(value))

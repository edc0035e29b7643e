"""What every corpus reader is given, and what it yields."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from ..errors import InputError
from ..options import Option, Options
from ..text.decoding import Note

# Characters. The longest sentence in NLTK's Gutenberg selection has under 10,000.
MAX_SENTENCE = 1_000_000


Format = Literal["auto", "text", "lines", "jsonl", "csv", "conllu", "parquet"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """How to read the files of a corpus."""

    format: Annotated[Format, Option("The format of the corpus files; `lines` is a sentence a line.")] = (
        "auto"
    )
    text_column: Annotated[str | None, Option("The column of a table that holds the text.", "NAME")] = None
    language: Annotated[str, Option("The language of the sentence splitter.", "NAME")] = "english"
    encoding: Annotated[str | None, Option("The files' text encoding; by default detected.", "NAME")] = None


@dataclass(frozen=True)
class Annotation:
    """What a treebank says about `sentence.text[char_start:char_end]`. None where it says nothing."""

    char_start: int
    char_end: int
    lemma: str | None
    pos: str | None


@dataclass(frozen=True)
class Sentence:
    """`text` has been through `clean`."""

    text: str
    annotations: tuple[Annotation, ...] = ()


@dataclass(frozen=True)
class Document:
    """`sentences` may be a stream from an open file: read it once, before asking for the next document."""

    name: str
    metadata: dict[str, Any]
    sentences: Iterable[Sentence]


@dataclass(frozen=True)
class Source:
    """One file or book of a corpus, checked but not read yet."""

    name: str
    # The options that bear on this source's sentences, and no others.
    settings: dict[str, str]
    sha256: Callable[[], str]
    documents: Callable[[Note], Iterator[Document]]


def within_limit(sentence: str, where: str) -> str:
    """The sentence itself, unless it is too long to be one."""
    if len(sentence) > MAX_SENTENCE:
        raise InputError(
            f"{where}: a sentence is longer than the limit of {MAX_SENTENCE:,} characters. It begins "
            f"{sentence[:40]!r}. Text without punctuation needs a sentence a line, and --format lines."
        )
    return sentence

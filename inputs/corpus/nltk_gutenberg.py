"""NLTK's selection from Project Gutenberg, taken as NLTK gives it, since that is what the paper used."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..nltk_data import locate_package, package_files, read_package_file
from ..text.decoding import Note
from .documents import Document, Source
from .prose.languages import Language
from .prose.running_text import RunningText

SHA256 = "2d3c3ab548c653944310f37f536443ec85d0a0ad855fcae217a0c9efdce2d611"

# Mickus et al. leave out the Bible and Shakespeare.
PAPER_BOOKS = (
    "austen-emma.txt",
    "austen-persuasion.txt",
    "austen-sense.txt",
    "blake-poems.txt",
    "bryant-stories.txt",
    "burgess-busterbrown.txt",
    "carroll-alice.txt",
    "chesterton-ball.txt",
    "chesterton-brown.txt",
    "chesterton-thursday.txt",
    "edgeworth-parents.txt",
    "melville-moby_dick.txt",
    "milton-paradise.txt",
    "whitman-leaves.txt",
)
# Their mean, which is near enough to choose the number of workers.
_BOOK_BYTES = 500_000
_TITLE_LINE = re.compile(r"\[(?P<title>.+?),? by (?P<author>.+?),?(?: (?P<year>\d{4}))?\]")


def gutenberg_sources(file_id: str | None, language: Language) -> list[Source]:
    """One book by its file id, or else the paper's 14."""
    package = locate_package("gutenberg", SHA256)
    books = [name for name in package_files(package) if name.endswith(".txt")]
    wanted = PAPER_BOOKS if file_id is None else (file_id.removesuffix(".txt") + ".txt",)
    for book in wanted:
        if book not in books:
            raise InputError(f"{package} has no book {book!r}. It has: {', '.join(books) or 'none'}.")
    settings = {"format": "nltk", "language": language.name}
    return [
        Source(
            book,
            settings,
            partial(_sha256, package, book),
            partial(_read, package, book, language),
            size=_BOOK_BYTES,
        )
        for book in wanted
    ]


def _sha256(package: Path, book: str) -> str:
    return hashlib.sha256(read_package_file(package, book)).hexdigest()


def _read(package: Path, book: str, language: Language, note: Note) -> Iterator[Document]:
    lines = [line.decode("latin-1") for line in read_package_file(package, book).splitlines()]
    metadata: dict[str, Any] = {}
    if lines and (title := _TITLE_LINE.match(lines[0])):
        metadata = {**title.groupdict(), "year": int(title["year"]) if title["year"] else None}
    yield Document(book, metadata, RunningText(lines, language, book))

"""Text files: running text, or a sentence a line. A file is one document."""

from collections.abc import Iterator
from pathlib import Path

from ....wording import clean
from ...text.decoding import Note, numbered_lines, open_text
from ..documents import Document, ReadOptions, Sentence, within_limit
from .gutenberg_body import body_lines
from .languages import find_language
from .running_text import RunningText
from .stray_markup import note_markup


def read_text(path: Path, name: str, options: ReadOptions, note: Note) -> Iterator[Document]:
    """Running text."""
    lines = (line for _, line in _lines(path, options, note))
    yield Document(name, {}, RunningText(lines, find_language(options.language), str(path)))


def read_lines(path: Path, name: str, options: ReadOptions, note: Note) -> Iterator[Document]:
    """A sentence a line."""
    sentences = (
        Sentence(within_limit(text, f"{path}, line {number}"))
        for number, line in _lines(path, options, note)
        if (text := clean(line))
    )
    yield Document(name, {}, sentences)


def _lines(path: Path, options: ReadOptions, note: Note) -> Iterator[tuple[int, str]]:
    with open_text(path, options.encoding) as text:
        noted = False
        for number, line in body_lines(numbered_lines(text, path), path.name, note):
            if not noted and ("<" in line or "&" in line):
                noted = note_markup(f"{path.name}, line {number}", line, note)
            yield number, line

"""Words that a user lists: in a file of one a line, or in a dictionary."""

import os
from pathlib import Path

from ...errors import InputError
from ...wording import clean
from .decoding import Note, numbered_lines, open_text
from .matching import match_key


def spelling_key(word: str) -> str:
    """For matching a model's vocabulary, where a lone ligature or curly apostrophe is a piece of its own."""
    return match_key(word, fold_case=False) if len(word) > 1 else word


def read_word_list(path: str, encoding: str | None = None, note: Note | None = None) -> tuple[str, ...]:
    """The distinct words of a file, in their order there."""
    file = Path(os.path.expanduser(path))
    words: dict[str, None] = {}
    with open_text(file, encoding, note) as text:
        for number, line in numbered_lines(text, file):
            word = clean(line)
            if " " in word:
                raise InputError(f"{file}, line {number}: expected one word a line, but found {word[:60]!r}.")
            if word:
                words[word] = None
    if not words:
        raise InputError(f"{file}: the file has no words.")
    return tuple(words)

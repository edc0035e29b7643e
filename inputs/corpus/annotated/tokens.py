"""A sentence that comes as tokens: its text, and the place of each of the source's words in it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ....wording import clean
from ..documents import Annotation, Sentence, Word


@dataclass
class Token:
    """What stands in the text. A multiword token, such as Spanish "del", holds several words."""

    form: str
    space_after: bool = True
    words: list[Word] = field(default_factory=list)


def spelt_out(tokens: Sequence[Token]) -> Sentence:
    text = clean("".join(token.form + " " * token.space_after for token in tokens))
    # Without a space, a form that begins with a combining mark merges with the one before.
    sentence = aligned(text, tokens) or aligned(clean(" ".join(token.form for token in tokens)), tokens)
    assert sentence is not None
    return sentence


def aligned(text: str, tokens: Sequence[Token]) -> Sentence | None:
    """The text with its annotations, if the tokens spell it."""
    annotations: list[Annotation] = []
    position = 0
    for token in tokens:
        position += text.startswith(" ", position)
        if not text.startswith(token.form, position):
            return None
        annotations += _placed(token, position)
        position += len(token.form)
    return Sentence(text, tuple(annotations)) if position == len(text) else None


def _placed(token: Token, offset: int) -> Iterator[Annotation]:
    """A word has its own letters where the token shows them (do, n't), and else the whole token (à, le)."""
    start, end = -1, 0
    for word in token.words:
        if word.form == token.form:
            yield Annotation(offset, offset + len(token.form), word)
            continue
        letters = re.compile(re.escape(word.form), re.IGNORECASE)
        # In "del", de and el share a letter.
        found = word.form and (letters.search(token.form, end) or letters.search(token.form, start + 1))
        if found:
            start, end = found.span()
            yield Annotation(offset + start, offset + end, word)
        else:
            yield Annotation(offset, offset + len(token.form), word)

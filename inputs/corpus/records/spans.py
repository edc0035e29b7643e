"""A record's marked target, carried over from the text as it was written to the text as it is stored."""

import re
import unicodedata
from typing import Any

from ....errors import InputError
from ....wording import clean
from ..documents import Sentence, within_limit

_SPAN = re.compile(r"[\[(]?\s*([0-9]{1,9})\s*[:,-]\s*([0-9]{1,9})\s*[\])]?")


def marked_sentence(text: str, span: Any, where: str) -> Sentence:
    """`span` is START:END or a list of the two, in code points from 0. END is one past the last."""
    if not (found := _SPAN.fullmatch(str(span).strip())):
        shown = "is missing" if span is None else f"is {str(span)[:40]!r}"
        raise InputError(f"{where}: the span {shown}. It must be START:END, such as 4:8.")
    start, end = map(int, found.groups())
    if not start < end <= len(text):
        raise InputError(
            f"{where}: the span {start}:{end} marks nothing in a text of {len(text):,} characters."
        )
    target, whole = clean(text[start:end]), within_limit(clean(text), where)
    if all(unicodedata.category(one)[0] in "CZ" for one in target):
        raise InputError(f"{where}: the span {start}:{end} marks only white space.")
    # The letter keeps a space before the target from being stripped.
    at = len(clean(text[: end - len(text[start:end].lstrip())] + "x")) - 1
    if not whole.startswith(target, at):
        raise InputError(f"{where}: the span {start}:{end} parts a letter from its accent.")
    return Sentence(whole, target=(at, at + len(target)))


def cuts_a_word(sentence: Sentence) -> bool:
    """As a span does that counts bytes or words, counts from 1, or includes its end."""
    edges = [sentence.text[at - 1 : at + 1] for at in sentence.target or () if at]
    # Scripts without case mostly have no spaces or no free words either.
    return any(len(pair) == 2 and all(one.islower() or one.isupper() for one in pair) for pair in edges)

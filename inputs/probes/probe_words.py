"""Finds the focus word and the masked word in a probe's sentence, as whole words."""

import re
import unicodedata
from itertools import groupby

from ...errors import InputError
from ..text.matching import UNSEEN, match_key

# Code points: the first of a word, and the one after its last.
Span = tuple[int, int]

# Stands for the masked word in a sentence that has none. Brackets could fuse with a full stop into one piece.
BLANK = "MASK"
_MASK_TOKEN = re.compile(r"\[MASK\]|<mask>", re.IGNORECASE)
_UNSEEN_INSIDE = re.compile(rf"(?<=\w)[{UNSEEN}]+(?=\w)")


def folded(word: str) -> str:
    """What a word's spellings have in common, whatever their case and typesetting."""
    return match_key(word, fold_case=True)


def with_blank(text: str) -> str:
    return _MASK_TOKEN.sub(BLANK, text)


def word_spans(sentence: str) -> list[Span]:
    """Runs of letters, digits and accents. As for BERT, an ideograph is a word, and a soft hyphen no gap."""
    spans: list[Span] = []
    start = 0
    for kind, run in groupby(sentence, _kind):
        end = start + len(list(run))
        if kind == "letter":
            joined = spans and _UNSEEN_INSIDE.match(sentence, spans[-1][1])
            if joined and joined.end() == start and _kind(sentence[spans[-1][0]]) == "letter":
                start = spans.pop()[0]
            spans.append((start, end))
        elif kind == "ideograph":
            spans += [(at, at + 1) for at in range(start, end)]
        start = end
    return spans


def occurrences(sentence: str, word: str) -> list[Span]:
    """Where `word` stands whole, in any case: "on" is not in "Monday"."""
    inside = {at for start, end in word_spans(sentence) for at in range(start + 1, end)}
    key, found = folded(word), []
    seen = [at for at, character in enumerate(sentence) if folded(character)]
    for index, start in enumerate(seen):
        # A ligature stands for several letters, so the word may be shorter than its key.
        ends = () if start in inside else (last + 1 for last in seen[index : index + len(key)])
        found += [(start, end) for end in ends if end not in inside and folded(sentence[start:end]) == key]
    return found


def blanks(sentence: str) -> list[Span]:
    return [(start, end) for start, end in word_spans(sentence) if sentence[start:end] == BLANK]


def at_index(sentence: str, spans: list[Span], index: int) -> list[Span]:
    """Those of `spans` that begin in the sentence's word number `index`, counted at spaces from 0."""
    return [span for span in spans if index_of(sentence, span) == index]


def index_of(sentence: str, span: Span) -> int:
    return sentence.count(" ", 0, span[0])


def only(sentence: str, word: str, spans: list[Span], index: int | None, role: str) -> Span:
    """The one occurrence that is meant. `role` is `focus` or `mask`, which names the index's column too."""
    chosen = spans if index is None else at_index(sentence, spans, index)
    if len(chosen) == 1:
        return chosen[0]
    indices = " or ".join(str(index_of(sentence, span)) for span in spans)
    if not spans:
        cause = f"the {role} word {word!r} is not in {sentence!r}."
    elif index is None:
        cause = (
            f"the {role} word {word!r} occurs {len(spans)} times in {sentence!r}. Give {role}_index {indices}"
        )
    else:
        cause = f"{role}_index {index} does not pick one {word!r} in {sentence!r}. It is at {indices}"
    raise InputError(cause + (" (words are counted at spaces, from 0)." if spans else ""))


def overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _kind(character: str) -> str:
    if unicodedata.category(character)[0] not in "LNM":
        return "other"
    ideograph = unicodedata.name(character, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY"))
    return "ideograph" if ideograph else "letter"

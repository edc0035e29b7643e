"""Running text to sentences: Punkt with lists of our own, a paragraph at a time.

Punkt decides each full stop from the word on either side. The places to ask about are found here, which
adds other scripts' marks and keeps the result the same wherever a stream happens to be cut.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from ..text.unicode import clean
from .documents import Sentence, within_limit
from .languages import Language

# Part of every corpus fingerprint. Raise it with any change, here or in a word list, that moves a boundary.
SPLITTER_VERSION = 1

_BLOCK = 1 << 16
_PART_OF_LINE = re.compile(rf"(?s).{{1,{_BLOCK}}}\S*")
_INVISIBLE = re.compile(r"[\s\u200b-\u200f\u2060\ufeff]+")
_OPENERS = "\"'`([{“‘„‚«»‹›¿¡_*"
_CLOSERS = r"\"')\]}”’“‘»«›‹_*"
_MARKS = ".!?…؟۔։።"
_UNSPACED_MARKS = "。！？｡।॥"
_END = re.compile(
    # French sets a space before a closing guillemet, and older books a dash between two quotations.
    rf"(?<![{_MARKS}])(?P<marks>[{_MARKS}]++)[{_CLOSERS}]*+(?: »(?= |$))?+"
    rf"(?= |(?<![{_MARKS}])(?:--|—) ?[\"'“‘A-Z])"
    # These need no space after them. Japanese goes on after a quotation with と.
    rf"|(?<![{_UNSPACED_MARKS}])[{_UNSPACED_MARKS}]++(?:[」』）】》”’)]|[\"'](?= |$))*+"
    r"(?!(?<=[」』])(?:と|って))"
)
_DOTTED = re.compile(r"(?:[^\W\d_]\.)+[^\W\d_]")
_BEFORE_WORD = re.compile(rf"--|[—–/(\[{_UNSPACED_MARKS}]")
_LONGEST_WORD = 40
_ELLIPSIS = "…"


def split_sentences(lines: Iterable[str], language: Language, where: str) -> Iterator[Sentence]:
    """Stream the sentences of some lines. A blank line ends a sentence; a line end does not."""
    pending: list[str] = []
    size = 0
    for line in lines:
        if not line.strip() or _INVISIBLE.fullmatch(line):
            yield from _sentences(split_paragraph(" ".join(pending), language), where)
            # A line that only looks blank is passed on, for the tokenizer to skip and count.
            yield from _sentences(split_paragraph(line, language), where)
            pending, size = [], 0
            continue
        for part in _PART_OF_LINE.finditer(line):
            pending.append(part[0])
            size += len(part[0])
            if size >= _BLOCK:
                # What follows can still move the last boundary, so two sentences wait for it.
                text = clean(" ".join(pending))
                starts = [0, *_boundaries(text, language)]
                kept = starts[-2:][0]
                yield from _sentences(_cut(text[:kept], starts[1:-2]), where)
                within_limit(text[starts[-1] :], where)
                pending, size = [text[kept:]], 0
    yield from _sentences(split_paragraph(" ".join(pending), language), where)


def split_paragraph(paragraph: str, language: Language) -> list[str]:
    """The sentences of one paragraph, cleaned. Only the spaces between them are lost."""
    text = clean(paragraph)
    return _cut(text, list(_boundaries(text, language)))


def _sentences(texts: list[str], where: str) -> Iterator[Sentence]:
    return (Sentence(within_limit(text, where)) for text in texts)


def _cut(text: str, boundaries: list[int]) -> list[str]:
    spans = zip([0, *boundaries], [*boundaries, len(text)], strict=True)
    return [sentence for start, end in spans if (sentence := text[start:end].strip())]


def _boundaries(text: str, language: Language) -> Iterator[int]:
    for end in _END.finditer(text):
        marks = end["marks"]
        if marks and marks[-1] in ".…" and marks[0] in ".…":
            before = text[max(0, end.start() - _LONGEST_WORD) : end.start()]
            word = _BEFORE_WORD.split(before.rpartition(" ")[2])[-1].lstrip(_OPENERS)
            if marks != "." or before.endswith(". "):
                word = _ELLIPSIS
            following = text[end.end() : end.end() + _LONGEST_WORD].lstrip(" -—").partition(" ")[0]
            if not _full_stop_judge(language)(word, following, end.end() > end.end("marks")):
                continue
        yield end.end()


@cache
def _full_stop_judge(language: Language) -> Callable[[str, str, bool], bool]:
    """Whether a full stop after `word` and before `following` ends a sentence.

    `closed` says that a quotation mark or a bracket closes after it.
    """
    prefixes, before_numbers = set(language.prefixes.split()), set(language.before_numbers.split())
    abbreviations, starters = set(language.abbreviations.split()), set(language.starters.split())

    @cache
    def punkt() -> Any:
        # Importing NLTK takes seconds, and a short text seldom has a full stop that needs it.
        from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

        parameters = PunktParameters()
        parameters.abbrev_types, parameters.sent_starters = abbreviations, starters
        return PunktSentenceTokenizer(parameters)

    def ends_sentence(word: str, following: str, closed: bool) -> bool:
        key = word.lower()
        if following.startswith(".") or key in prefixes:
            return False
        if key in before_numbers and following[:1].isdigit():
            return False
        # Punkt always says yes to an ordinary word, and asking it is most of the cost.
        if len(word) > 1 and word.isalpha() and key not in abbreviations:
            return True
        next_word = re.split(r"\W", following.lstrip(_OPENERS))[0]
        if closed and not next_word[:1].islower():
            return True
        # Untrained, Punkt takes "said I. Then" for an initial and a name, and cannot know every "U.S.A."
        initial = len(word) == 1 and word.isupper()
        ordinal = language.dotted_ordinals and word.isdigit() and len(word) < 4
        if initial or ordinal or word == _ELLIPSIS or _DOTTED.fullmatch(word):
            starter = next_word.lower() in starters or following[:1] in "\"'“‘"
            return next_word[:1].isupper() and starter
        letter = len(word) == 1 and key not in abbreviations
        if not word[-1:].isalnum() or (letter and not next_word[:1].islower()):
            return True
        return bool(punkt().text_contains_sentbreak(f"{_last_token(word)}. {next_word or '-'}"))

    return ends_sentence


def _last_token(word: str) -> str:
    # Punkt would see a sentence end inside "what?--no", and releases differ on which quotes end a token.
    return re.split(r"[^\w.,'’-]", word)[-1].replace("'", "x").replace("’", "x")

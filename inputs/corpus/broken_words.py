"""Joins words that a hyphen breaks at the end of a line, by how the same text spells them elsewhere.

The evidence never comes from another file, so a file reads the same in any corpus and with any workers.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from ...wording import counted
from ..text.decoding import Note

# Characters. Text is held in stretches of this size, which is more than most books have.
STRETCH = 2_000_000
# What a line costs in memory beside its text, so that a stretch of blank lines is bounded too.
_LINE_OVERHEAD = 8

_HYPHENS = "-\u2010\u2011⸗"
# The soft hyphen, and the sign that transcribers of old print use for it, only ever break a word.
_SOFT_HYPHENS = "\u00ad¬"
_LETTER = r"[\w\u0300-\u036f]"
_WORD = re.compile(rf"{_LETTER}+(?:[{_HYPHENS}]{_LETTER}+)*")
_HYPHEN = re.compile(f"[{_HYPHENS}]")
_BREAK = re.compile(
    rf"(?P<hyphen>[{_HYPHENS}{_SOFT_HYPHENS}])(?<={_LETTER}.)(?P<gap>[^\S\n]*+\n\s*+)(?=(?P<right>{_LETTER}+))"
)
_LAST_WORD = re.compile(rf"{_LETTER}+\Z")
_LONGEST_WORD = 80
# After a hyphen, these show that half of a compound is left out, as in "pre- and post-war".
_CONJUNCTIONS = re.compile("and|or|nor|und|oder|bzw|sowie|noch|en|och|og|eller|ja|tai|et|ou|és|vagy|и|или")


class Spellings:
    """How often a text has each word, and each pair of words with a hyphen between them."""

    def __init__(self, *texts: str) -> None:
        self._counts = Counter[str]()
        self._as_written = Counter[str]()
        for as_written, counts in map(_counted_words, filter(None, texts)):
            self._as_written.update(as_written)
            self._counts.update(counts)

    def count(self, spelling: str) -> int:
        """Return how often the text has a word, or two words with a plain hyphen between them."""
        return self._counts[_folded(spelling)]

    def between(self, left: str, hyphen: str, right: str) -> str:
        """Return what belongs between two parts that a hyphen and a line end divide.

        That is nothing if they are one word, the hyphen if they are a compound or nothing is known of them,
        and the hyphen with a space before a conjunction or where it is a dash.
        """
        if hyphen in _SOFT_HYPHENS:
            return ""
        if left[-1:].islower() and right[:1].isupper():
            return self._before_capital(left, hyphen, right)
        if self.is_one_word(left, right):
            return ""
        left, right = _folded(left), _folded(right)
        if self._counts[f"{left}-{right}"]:
            return hyphen
        if _CONJUNCTIONS.fullmatch(right):
            return f"{hyphen} "
        # Another form of the word will do, as "government" does for "govern-ments".
        stem = right[: max(3, len(right) - 2)]
        inflected = len(stem) >= 3 and (left + right).isalpha() and self._begins_a_word(left + stem)
        return "" if inflected and not self._begins_a_word(f"{left}-{stem}") else hyphen

    def _before_capital(self, left: str, hyphen: str, right: str) -> str:
        """Tell "Mc-Donald" from "Anglo-Saxon", and both from a dash before the next line of a poem."""
        if self._as_written[left + right]:
            return ""
        is_common_word = self._as_written[right.lower()] or _CONJUNCTIONS.fullmatch(right.lower())
        return f"{hyphen} " if is_common_word and not self.count(f"{left}-{right}") else hyphen

    def is_one_word(self, left: str, right: str) -> bool:
        """Return whether the text has these parts as one word more often than with a hyphen."""
        left, right = _folded(left), _folded(right)
        if left[-1:].isdigit() or right[:1].isdigit():
            return False
        return self._counts[left + right] > self._counts[f"{left}-{right}"]

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._counts)

    def _begins_a_word(self, beginning: str) -> bool:
        at = bisect_left(self._sorted, beginning)
        return at < len(self._sorted) and self._sorted[at].startswith(beginning)


@lru_cache(maxsize=1)
def _counted_words(text: str) -> tuple[dict[str, int], dict[str, int]]:
    """Count a text's words as they are written, and their folded parts and pairs of parts.

    The last answer is kept, since a stretch is evidence for the next one too.
    """
    as_written: dict[str, int] = defaultdict(int)
    for chunk, count in Counter(text.split()).items():
        for compound in (chunk,) if chunk.isalpha() else _WORD.findall(chunk):
            as_written[compound] += count
    counts: dict[str, int] = defaultdict(int)
    for compound, count in as_written.items():
        if compound.isalpha():
            counts[_folded(compound)] += count
            continue
        parts = _HYPHEN.split(_folded(compound))
        for spelling in (*parts, *map("-".join, zip(parts, parts[1:], strict=False))):
            counts[spelling] += count
    return as_written, counts


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold()


def join_broken_words(lines: Iterable[str], name: str, note: Note) -> Iterator[str]:
    """Stream a text's lines without their ends. Two lines that share a word come as one.

    The evidence for a word is its own stretch of the text, and the stretch before.
    """
    outcomes = Counter[str]()
    previous = ""
    for stretch in _stretches(lines):
        yield from mended(stretch, outcomes, previous).split("\n")
        previous = stretch
    note_mending(name, outcomes, note)


def note_mending(name: str, outcomes: Counter[str], note: Note) -> None:
    """Say what became of a file's hyphens at line ends, if it has any."""
    if outcomes:
        note(
            f"{name}: joined {counted(outcomes['joined'], 'word')} broken at a line end, and left the hyphen "
            f"in {outcomes['kept']:,} that the text does not show to be one word."
        )


def _stretches(lines: Iterable[str]) -> Iterator[str]:
    """Join lines into stretches, which end where no word is broken if there is such a place."""
    held: list[str] = []
    size = 0
    for line in lines:
        held.append(line.removesuffix("\n"))
        size += len(line) + _LINE_OVERHEAD
        if size >= STRETCH and (line.rstrip()[-1:] not in _HYPHENS + _SOFT_HYPHENS or size >= 2 * STRETCH):
            yield "\n".join(held)
            held, size = [], 0
    if held:
        yield "\n".join(held)


def mended(stretch: str, outcomes: Counter[str], previous: str = "") -> str:
    """Return a stretch of text with its broken words closed up, and count what became of their hyphens."""
    if not _BREAK.search(stretch):
        return stretch
    spellings = Spellings(previous, stretch)

    def mend(found: re.Match[str]) -> str:
        last_word = _LAST_WORD.search(stretch, max(0, found.start() - _LONGEST_WORD), found.start())
        assert last_word is not None
        left, hyphen, right = last_word[0], found["hyphen"], found["right"]
        # A blank line may be the end of a page, but only a word that is surely broken crosses it.
        crosses_blank = found["gap"].count("\n") > 1
        if crosses_blank and not (right.islower() and spellings.is_one_word(left, right)):
            return found[0]
        between = spellings.between(left, hyphen, right)
        outcomes["kept" if between else "joined"] += 1
        return between

    return _BREAK.sub(mend, stretch)

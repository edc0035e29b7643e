"""Counts running words and finds listed words in text that has not been split into sentences.

A run's words are made of its tokenizer's pieces, and no word crosses a space. So each distinct stretch
between spaces, here called a chunk, is tokenised once, and what it holds is remembered. That gives the uses
that sql/word_search.py finds in a finished run, at the cost of a look-up for most of the text.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from ..encoder.tokenizer import Cutter
from ..inputs.corpus.documents import Sentence
from ..inputs.text.boundaries import finder, has_unspaced
from ..inputs.text.matching import UNSEEN, match_key
from .passages import Tokenised, own_words

# These bound the memory of what is remembered, and of what is tokenised at once.
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 1 << 19, 60
_CHUNKS_AT_ONCE = 512
# Where Thai begins.
_FIRST_UNSPACED = "\u0e00"
# A soft hyphen or its like between two letters is no end of a word, even where it is a piece of its own.
_WITHIN = UNSEEN.replace("\u200b", "")
_LETTER = r"[^\p{P}\p{S}\p{Z}\p{C}\p{Han}]"
_JOINT = regex.compile(f"(?<={_LETTER}[{_WITHIN}]*)(?=[{_WITHIN}]*{_LETTER})")


class Use(NamedTuple):
    """A use of the listed form with this number, at characters `start` to `end`."""

    form: int
    start: int
    end: int


class Content(NamedTuple):
    """How many running words some text has, and its uses of listed forms in order."""

    words: int
    uses: tuple[Use, ...] = ()


_ONE_WORD = Content(1)


@dataclass(frozen=True)
class Matching:
    """The listed forms, and all that decides where a text has them. `fingerprint` is the tokenizer's."""

    forms: tuple[str, ...]
    fold_case: bool
    turkic: bool
    fingerprint: str
    cutter: Cutter = field(compare=False)


@lru_cache(maxsize=1)
def use_finder(matching: Matching) -> "UseFinder":
    """Return this process's finder, so that one task gains from the chunks that earlier ones have met."""
    return UseFinder(matching)


class UseFinder:
    """Finds the listed forms in chunks and in sentences."""

    def __init__(self, matching: Matching) -> None:
        key_of = partial(match_key, fold_case=matching.fold_case, turkic=matching.turkic)
        self._cutter = matching.cutter
        self._any_key = lru_cache(maxsize=1 << 16)(key_of)
        self._ascii_key = str.lower if matching.fold_case else str
        self._turkic = matching.turkic
        self._numbers = {key_of(form): number for number, form in enumerate(matching.forms)}
        self._openings = {key[:length] for key in self._numbers for length in range(1, len(key) + 1)}
        self._find_unspaced = finder(self._numbers, key_of)
        self._remembered: dict[str, Content] = {}

    def in_chunks(self, chunks: Sequence[str]) -> list[Content]:
        """Return what each chunk holds. A use's characters are those of the chunk in NFC."""
        contents = list(map(self._remembered.get, chunks))
        unknown = dict.fromkeys(chunk for chunk, known in zip(chunks, contents, strict=True) if not known)
        found = {chunk: self._in_plain_word(_composed(chunk)) for chunk in unknown if _is_plain_word(chunk)}
        others = [chunk for chunk in unknown if chunk not in found]
        for start in range(0, len(others), _CHUNKS_AT_ONCE):
            some = others[start : start + _CHUNKS_AT_ONCE]
            found.update(zip(some, self._tokenised(list(map(_composed, some))), strict=True))
        if len(self._remembered) + len(found) > _MOST_REMEMBERED:
            self._remembered = {}
        self._remembered.update(pair for pair in found.items() if len(pair[0]) <= _LONGEST_REMEMBERED)
        return [known or found[chunk] for chunk, known in zip(chunks, contents, strict=True)]

    def in_sentence(self, sentence: Sentence) -> Content:
        """Return what a sentence holds. If its file gives it words, those are its running words."""
        if sentence.annotations:
            return self._in_annotated(sentence)
        chunks = sentence.text.split(" ")
        words = offset = 0
        uses: list[Use] = []
        for chunk, content in zip(chunks, self.in_chunks(chunks), strict=True):
            words += content.words
            uses += [Use(form, offset + start, offset + end) for form, start, end in content.uses]
            offset += len(chunk) + 1
        return Content(words, tuple(uses))

    def _key(self, text: str) -> str:
        """Return `match_key`, which for most words is only a matter of case."""
        if text.isascii() and " " not in text and not self._turkic:
            return self._ascii_key(text)
        return self._any_key(text)

    def _in_plain_word(self, word: str) -> Content:
        form = self._numbers.get(self._key(word))
        return _ONE_WORD if form is None else Content(1, (Use(form, 0, len(word)),))

    def _tokenised(self, chunks: list[str]) -> list[Content]:
        """Tokenise the chunks as one text, in which each follows a word and a space as most do."""
        chunks = ["a", *chunks]
        cut = self._cutter.cut([" ".join(chunks)])
        firsts = np.flatnonzero(np.diff(cut.words, prepend=-1))
        starts, ends = cut.starts[firsts], cut.ends[np.r_[firsts[1:], len(cut.words)] - 1]
        offsets = np.cumsum([0, *(len(chunk) + 1 for chunk in chunks)])
        bounds = np.searchsorted(ends, offsets, side="right")
        bases = np.repeat(offsets[:-1], np.diff(bounds))
        words = list(zip(np.maximum(starts - bases, 0).tolist(), (ends - bases).tolist(), strict=True))
        return [
            Content(stop - first, self._in_plain_text(chunk, words[first:stop]))
            for chunk, (first, stop) in zip(chunks, pairwise(bounds.tolist()), strict=True)
        ][1:]

    def _in_plain_text(self, text: str, words: list[tuple[int, int]]) -> tuple[Use, ...]:
        uses = self._spanning(text, words)
        if text.isascii():
            return _in_order(uses) if uses else ()
        unseen = [word for word in words if not text[slice(*word)].strip(_WITHIN)]
        joints = {place for word in unseen if _JOINT.match(text, word[0]) for place in word}
        uses = {use for use in uses if joints.isdisjoint((use.start, use.end))}
        if has_unspaced(text):
            inner = (stretch for stretch in self._find_unspaced(text) if stretch.whole)
            uses |= {Use(self._numbers[stretch.key], stretch.start, stretch.end) for stretch in inner}
        return _in_order(uses)

    def _in_annotated(self, sentence: Sentence) -> Content:
        whole = Tokenised(sentence, self._cutter.cut([sentence.text]).of(0))
        kept = [sentence.annotations[at] for at in own_words(whole).kept]
        uses = self._spanning(sentence.text, [(word.char_start, word.char_end) for word in kept])
        for annotation in kept:
            if (form := self._numbers.get(self._key(annotation.word.form))) is not None:
                uses.add(Use(form, annotation.char_start, annotation.char_end))
        return Content(len(kept), _in_order(uses))

    def _spanning(self, text: str, words: list[tuple[int, int]]) -> set[Use]:
        """Return the uses that reach from the start of one word to the end of the same or a later one."""
        uses = set()
        for first, (start, first_end) in enumerate(words):
            if self._key(text[start:first_end]) not in self._openings:
                continue
            for last in range(first, len(words)):
                last_start, end = words[last]
                key = self._key(text[start:end])
                if key not in self._openings:
                    break
                if key in self._numbers and self._key(text[last_start:end]):
                    uses.add(Use(self._numbers[key], start, end))
        return uses


def _is_plain_word(chunk: str) -> bool:
    """Whether a chunk is one word to any tokenizer: only letters and digits, of a script that has spaces."""
    return chunk.isalnum() and (chunk.isascii() or max(chunk) < _FIRST_UNSPACED)


def _composed(chunk: str) -> str:
    return chunk if chunk.isascii() else unicodedata.normalize("NFC", chunk)


def _in_order(uses: Iterable[Use]) -> tuple[Use, ...]:
    return tuple(sorted(uses, key=lambda use: (use.start, use.end, use.form)))

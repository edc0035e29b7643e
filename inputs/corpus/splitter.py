"""Running text to sentences: Punkt with lists of our own, a paragraph at a time.

Punkt decides each full stop from the word on either side. The places to ask about are found here, which
adds other scripts' marks and keeps the result the same wherever a stream happens to be cut.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, pairwise, takewhile
from typing import Any

import regex

from ...wording import clean
from .documents import Sentence, within_limit
from .languages import Language
from .quotations import QUOTE_OR_BRACKET, Quotations

# Which lines begin the items of a list, and which only happen to begin with a dash or a number.


EMOJI = "\u231a-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
LABEL = r"[0-9]{1,3}(?:\.[0-9]{1,3}){0,3}|[a-zA-Zа-я]|[ivx]{2,5}|[IVX]{2,5}"

_ONLY_BULLETS = "•◦▪▫‣⁃●○■□►▶➤➢\uf0b7"
_LIST_MARKER = re.compile(
    rf"\s*+(?:(?P<bullet>[-–—*+·{_ONLY_BULLETS}{EMOJI}])\ufe0f?|[(\[]?(?P<label>{LABEL})(?:\.\)?|[)\]]))\s++\S"
)
_ROMAN = [
    tens + units
    for tens in ("", "x", "xx")
    for units in ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
]


def with_item_starts(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether a list's item begins with it.

    Wrapped prose can put a marker at the start of a line, so a marker counts only if it opens a paragraph,
    follows a colon, or is in step with its neighbour.
    """
    before = ""
    line: str | None = None
    marker: re.Match[str] | None = None
    last: re.Match[str] | None = None
    in_list = False
    for following in chain(lines, [""]):
        next_marker = _LIST_MARKER.match(following)
        if marker and line:
            starts = (
                before.rstrip()[-1:] in ("", ":")
                or (marker["bullet"] or " ") in _ONLY_BULLETS
                or (bool(in_list or marker["label"]) and _in_step(last, marker))
                or _in_step(marker, next_marker)
            )
            if starts or not in_list:
                last, in_list = marker, starts
            yield line, starts
        elif line is not None:
            if last and not line.strip():
                last, in_list = None, False
            yield line, False
        before, line, marker = line or "", following, next_marker


def _in_step(first: re.Match[str] | None, second: re.Match[str] | None) -> bool:
    """Return whether two markers are the same bullet, or consecutive numbers, letters or Roman numerals."""
    if not first or not second:
        return False
    if first["bullet"] or second["bullet"]:
        return first["bullet"] == second["bullet"]
    earlier, later = (marker["label"].rpartition(".")[2].lower() for marker in (first, second))
    if earlier.isdigit() and later.isdigit():
        return int(later) == int(earlier) + 1
    letters = len(earlier) == len(later) == 1 and ord(later) == ord(earlier) + 1
    return letters or (earlier in _ROMAN[:-1] and _ROMAN[_ROMAN.index(earlier) + 1] == later)


# Splitting paragraphs into sentences.


# Part of every corpus fingerprint. Raise it with any change, here or in a word list, that moves a boundary.
SPLITTER_VERSION = 3

_BLOCK = 1 << 16
_PART_OF_LINE = re.compile(rf"(?s).{{1,{_BLOCK}}}\S*")
_INVISIBLE = re.compile(r"[\s\u200b-\u200f\u2060\ufeff]+")
_OPENERS = "\"'`([{“‘„‚«»‹›¿¡_*"
_CLOSERS = r"\"')\]}”’“‘»«›‹_*"
_MARKS = ".!?…؟۔։።"
_UNSPACED_MARKS = "。！？｡।॥"
# Footnote marks, emoji and emoticons stand after the end of the sentence that they belong to.
_NUMBERS = r"[0-9]{1,3}(?:[,–-] ?[0-9]{1,3}){0,9}"
_FOOTNOTE = (
    rf"\[[^\[\]{_MARKS}{_UNSPACED_MARKS}]{{1,30}}\](?::{_NUMBERS})?|\({_NUMBERS}\)|\{{{_NUMBERS}\}}"
    r"|[⁰¹²³⁴-⁹†‡][⁰¹²³⁴-⁹†‡⁻˒,–]*+"
)
_EMOJI_PARTS = rf"{EMOJI}\ufe0f\u20e3\U000e0020-\U000e007f"
_EMOTICON = (
    r"(?:>?[:;=]['-]?[()DPpOo/\\|*\]3]++|[xX]D++|</?3++|\^[_.-]*+\^|-_+-|[ToO]_[ToO]|\(-?:|:[a-z_]{2,30}:"
    rf"|¯\\_\(ツ\)_/¯)(?![^ :{EMOJI}])"
)
_EMOTION = rf" ?(?:(?:[{EMOJI}]|\S[\ufe0f\u20e3])[{_EMOJI_PARTS}\u200d]*+|{_EMOTICON})"
# After a space, a mark could also open the next sentence, as in "[3] shows".
_SPACED_FOOTNOTE = rf" (?:\[{_NUMBERS}\])++(?= [\"'“‘]?[A-ZÀ-ÞА-Я]|$)"
_END = re.compile(
    # Matching the first mark before looking behind it lets the search skip to the marks.
    rf"[{_MARKS}{_UNSPACED_MARKS}](?:(?<=[{_MARKS}])(?<![{_MARKS}].)(?P<marks>[{_MARKS}]*+)[{_CLOSERS}]*+"
    # Older books set a dash between two quotations.
    rf"(?:(?:(?:{_FOOTNOTE}|{_SPACED_FOOTNOTE}|{_EMOTION})[{_CLOSERS}]*+)++[!?.]*+"
    rf"(?= |$|(?<=[{_EMOJI_PARTS}])[\w#@])|(?= |(?<![{_MARKS}])(?:--|—) ?[\"'“‘A-Z])"
    # A footnote's number that has lost its superscript.
    rf"|(?:(?<=[^\W\d_]{{4}}\.)|(?<=\.[”\")]))(?P<number>{_NUMBERS})(?= [\"“]?[A-ZÀ-ÞА-Я]))"
    # These need no space after them. Japanese goes on after a quotation with と.
    rf"|(?<=[{_UNSPACED_MARKS}])(?<![{_UNSPACED_MARKS}].)[{_UNSPACED_MARKS}]*+"
    rf"(?:[」』）】》”’)]|[\"'](?= |$)|\[{_NUMBERS}\]|{_EMOTION})*+(?!(?<=[」』])(?:と|って)))"
)
# Quotation marks and brackets after a sentence's last mark, with a space before one of them.
_SPACED_MARKS = re.compile(
    rf"[{_MARKS}{_UNSPACED_MARKS}][{_CLOSERS}]*+(?: (?:{QUOTE_OR_BRACKET.pattern})++(?![^\s\w\[]*+\w))++"
)
_GOES_ON = re.compile(r" [,;:](?: |$)")
_LIST_LABEL = re.compile(rf" ?\(?(?:{LABEL})\.\)?")
_FIRST_LABELS = (": 1.", ": a.")
_NUMBER = re.compile(r"\(?\d|[A-Z]\.?\d|[IVX]{2,}\b")
_DOTTED = re.compile(r"(?:[^\W\d_]\.)+[^\W\d_]")
_BEFORE_WORD = re.compile(rf"--|[—–/(\[{_UNSPACED_MARKS}]")
_LONGEST_WORD = 40
_ELLIPSIS = "…"


def split_sentences(lines: Iterable[str], language: Language, where: str) -> Iterator[Sentence]:
    """Stream the sentences of some lines. A blank line or a list's next item ends one, but no line end."""
    return _split_lines(with_item_starts(lines), language, where, _no_quotations(language))


def _split_lines(
    lines: Iterable[tuple[str, bool]], language: Language, where: str, quotations: Quotations
) -> Iterator[Sentence]:
    """Split lines that say whether they begin a list's item. `quotations` are open before the first."""
    pending: list[str] = []
    size = 0
    for line, starts_item in lines:
        blank = not line or _INVISIBLE.fullmatch(line)
        if pending and (blank or starts_item):
            yield from _sentences(_split_paragraph(" ".join(pending), language, quotations), where)
            pending, size = [], 0
            quotations = _no_quotations(language)
        if blank:
            # A line that only looks blank is passed on, for the tokenizer to skip and count.
            if line.strip():
                yield from _sentences(_split_paragraph(line, language, quotations), where)
            continue
        parts = (line,) if len(line) <= _BLOCK else (found[0] for found in _PART_OF_LINE.finditer(line))
        for part in parts:
            pending.append(part)
            size += len(part)
            if size >= _BLOCK:
                # What follows can still move the last boundary, so two sentences wait for it.
                text = clean(" ".join(pending))
                starts = [0, *_boundaries(text, language, quotations)]
                kept = starts[-2] if len(starts) > 1 else 0
                yield from _sentences(_cut(text[:kept], starts[1:-2]), where)
                within_limit(text[starts[-1] :], where)
                pending, size = [text[kept:]], 0
                quotations = quotations.at(text, kept)
    yield from _sentences(_split_paragraph(" ".join(pending), language, quotations), where)


def _no_quotations(language: Language) -> Quotations:
    """Return the state of the quotations at the start of a paragraph."""
    return Quotations(inward=language.name == "german")


def only_punctuation(text: str) -> bool:
    """Return whether a text has no word, number or symbol."""
    return all(character in " `" or unicodedata.category(character)[0] == "P" for character in text)


def _split_paragraph(paragraph: str, language: Language, quotations: Quotations) -> list[str]:
    """Return the sentences of one paragraph, cleaned. Only the spaces between them are lost."""
    text = clean(paragraph)
    return _cut(text, _boundaries(text, language, quotations))


def _sentences(texts: list[str], where: str) -> Iterator[Sentence]:
    return (Sentence(within_limit(text, where)) for text in texts)


def _cut(text: str, boundaries: list[int]) -> list[str]:
    spans = zip([0, *boundaries], [*boundaries, len(text)], strict=True)
    return [sentence for start, end in spans if (sentence := text[start:end].strip())]


def _boundaries(text: str, language: Language, quotations: Quotations) -> list[int]:
    """Return the offset at which each sentence but the last ends.

    Punctuation with no word joins the sentence before it, unless it opens the next one.
    """
    ends = list(_sentence_ends(text, _closed_up(text, quotations), language))
    boundaries: list[int] = []
    joins_next = True
    for start, end in pairwise([0, *ends, len(text)]):
        piece = text[start:end].lstrip()
        wordless = only_punctuation(piece)
        if not joins_next and (not wordless or piece.startswith(tuple(_OPENERS))):
            boundaries.append(start)
            joins_next = True
        joins_next = joins_next and wordless
    # What was left to open a sentence has found none.
    return boundaries[:-1] if joins_next else boundaries


def _closed_up(text: str, quotations: Quotations) -> str:
    """Return the text with a bracket for each space between a sentence's last mark and what closes after it.

    Offsets stay the same, and `. "` is then found just as `."` is.
    """
    runs = list(_SPACED_MARKS.finditer(text))
    if not runs:
        return text
    closing = {offset for offset, closes, _ in quotations.through(text) if closes}
    characters = list(text)
    for run in runs:
        spaces = (offset for offset in range(*run.span()) if text[offset] == " ")
        for space in takewhile(lambda offset: offset + 1 in closing, spaces):
            characters[space] = ")"
    return "".join(characters)


def _sentence_ends(text: str, closed_up: str, language: Language) -> Iterator[int]:
    """Yield the offset after each mark that ends a sentence within the text."""
    start = 0
    for found in _END.finditer(closed_up):
        first, end = found.span()
        if end == len(text):
            return
        if _GOES_ON.match(text, end):
            continue
        last = found.end("marks")
        if text[first] in ".…" and text[last - 1] in ".…":
            if _LIST_LABEL.fullmatch(text, start, end) or text.endswith(_FIRST_LABELS, start, end):
                continue
            before = text[max(start, first - _LONGEST_WORD) : first]
            word = _BEFORE_WORD.split(before.rpartition(" ")[2])[-1].lstrip(_OPENERS)
            if text[first:last] != "." or before.endswith(". "):
                word = _ELLIPSIS
            following = text[end : end + _LONGEST_WORD].lstrip(" -—").partition(" ")[0]
            if found["number"]:  # as in "Chap.3 The Owl"
                ends = _full_stop_judge(language)(word, found["number"], False)
            else:
                ends = _full_stop_judge(language)(word, following, end > last)
            if not ends:
                continue
        start = end
        yield end


@cache
def _full_stop_judge(language: Language) -> Callable[[str, str, bool], bool]:
    """Return a function that says whether a full stop between `word` and `following` ends a sentence.

    Its argument `closed` says that a quotation mark or a bracket closes after the full stop.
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
        if key in before_numbers and _NUMBER.match(following):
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


# Running text is handed to workers in blocks of about this many characters.
_HANDED_ON = 1 << 13
# A long paragraph is handed on in pieces of at least this size, each cut after a sentence that surely ends.
_PIECE = 1 << 10
# A longer stretch with no such place is split where it is read.
_LONGEST_HELD = 1 << 19
# A full stop after two words in lower case and before a capital. Only an abbreviation ends no sentence there.
_SURE_END = regex.compile(r"\.(?<=\p{Ll}\s+(?P<word>\p{Ll}{3,})\.)(?=\s+\p{Lu}\p{Ll})")


@dataclass(frozen=True)
class RunningText:
    """Text that has not been split yet, so that a worker can do that.

    Iterating over it gives its sentences. A piece of a paragraph has the `quotations` that precede it.
    """

    lines: Iterable[str]
    language: Language
    where: str
    quotations: Quotations | None = None

    def __iter__(self) -> Iterator[Sentence]:
        quotations = self.quotations or _no_quotations(self.language)
        return _split_lines(with_item_starts(self.lines), self.language, self.where, quotations)

    def blocks(self) -> Iterator["RunningText | Sentence"]:
        """Cut the text into blocks that give the same sentences alone.

        Most cuts are at blank lines, where the splitter keeps no state. Some text comes as sentences.
        """
        held: list[str] = []
        size = 0
        lines = iter(self.lines)
        for line in lines:
            held.append(line)
            size += len(line) + 1
            if size < _HANDED_ON:
                continue
            if not line.strip():
                yield replace(self, lines=held)
            elif size >= 2 * _HANDED_ON:
                yield from self._pieces(with_item_starts(chain(held, takewhile(str.strip, lines))))
            else:
                continue
            held, size = [], 0
        if held:
            yield replace(self, lines=held)

    def _pieces(self, lines: Iterator[tuple[str, bool]]) -> Iterator["RunningText | Sentence"]:
        """Cut long paragraphs into pieces of one line each."""
        pending: list[str] = []
        size = searched = 0
        quotations = _no_quotations(self.language)
        for line, starts_item in lines:
            blank = not line or _INVISIBLE.fullmatch(line)
            if pending and (blank or starts_item):
                yield replace(self, lines=[" ".join(pending)], quotations=quotations)
                pending, size, searched = [], 0, 0
                quotations = _no_quotations(self.language)
            if blank:
                yield replace(self, lines=[line])
                continue
            pending.append(line)
            size += len(line) + 1
            if size < 2 * max(searched, _PIECE):
                continue
            text = " ".join(pending)
            start = 0
            for end in _sure_ends(text, self.language):
                piece = text[start:end]
                yield RunningText([piece], self.language, self.where, quotations)
                if QUOTE_OR_BRACKET.search(piece):
                    quotations = quotations.after(clean(piece))
                start = end
            pending = [text[start:]]
            size = searched = len(text) - start
            if size >= _LONGEST_HELD:
                rest = chain([(pending[0], False)], lines)
                yield from _split_lines(rest, self.language, self.where, quotations)
                return
        if pending:
            yield replace(self, lines=[" ".join(pending)], quotations=quotations)


def _sure_ends(text: str, language: Language) -> Iterator[int]:
    """Yield offsets, at least `_PIECE` apart, at which a sentence ends whatever stands further away."""
    start = _PIECE
    while found := _SURE_END.search(text, start):
        start = found.end()
        if found["word"].lower() not in _abbreviations(language):
            yield start
            start += _PIECE


@cache
def _abbreviations(language: Language) -> frozenset[str]:
    return frozenset(f"{language.prefixes} {language.abbreviations} {language.before_numbers}".split())

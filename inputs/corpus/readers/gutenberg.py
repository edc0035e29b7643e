"""Project Gutenberg's books: NLTK's selection of them, and raw downloads.

NLTK's selection is taken as NLTK gives it, since that is what the paper used. A raw download loses its
licence, credits and emphasis marks. Since 2003 a book lies between starred START and END lines. Before that
the licence, or "small print", came first, except in 2002, when a notice in the header said that it had moved
to the end.
"""

import hashlib
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from ....errors import InputError
from ....wording import counted
from ...download import locate_package, package_files, read_package_file
from ...text.decoding import Note
from ..documents import WARNING, Document, Source, warn_of_loss
from ..languages import Language
from ..splitter import RunningText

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
# The books' mean size, which is near enough to choose the number of workers.
_BOOK_BYTES = 500_000
_TITLE_LINE = re.compile(r"\[(?P<title>.+?),? by (?P<author>.+?),?(?: (?P<year>\d{4}))?\]")


def gutenberg_sources(file_id: str | None, language: Language) -> list[Source]:
    """Return one book of NLTK's selection by its file id, or else the paper's 14."""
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
            partial(_read_book, package, book, language),
            size=_BOOK_BYTES,
        )
        for book in wanted
    ]


def _sha256(package: Path, book: str) -> str:
    return hashlib.sha256(read_package_file(package, book)).hexdigest()


def _read_book(package: Path, book: str, language: Language, note: Note) -> Iterator[Document]:
    lines = [line.decode("latin-1") for line in read_package_file(package, book).splitlines()]
    metadata: dict[str, Any] = {}
    if lines and (title := _TITLE_LINE.match(lines[0])):
        metadata = {**title.groupdict(), "year": int(title["year"]) if title["year"] else None}
    yield Document(book, metadata, RunningText(lines, language, book))


# Raw downloads.


Line = tuple[int, str]

# Characters. The longest headers and the longest licences have under 20,000 each.
_HEADER_LIMIT = 100_000
_LONGEST_CUT = 40_000
# Lines. Text with a sentence a line may have no blank line to end a paragraph.
_LONGEST_PARAGRAPH = 12


def _pattern(words: str) -> re.Pattern[str]:
    """Compile words in which a space stands for any white space, since lines are wrapped anywhere."""
    return re.compile(r"\s*+(?:" + words.replace(" ", r"\s+") + ")", re.IGNORECASE)


_PROJECT = "Proje[ck]t Gutenb[eu]rg?"
_OF_THE_BOOK = f"OF (?:TH(?:E|IS) )?(?:COPYRIGHTED )?{_PROJECT}"
_MARKERS = {
    "start": rf"\*+\s*START {_OF_THE_BOOK}|To contact {_PROJECT} of Australia",
    "end": rf"\*+\s*(?:END {_OF_THE_BOOK}|START:? (?:THE )?FULL LICEN[CS]E)",
    "print_start": r"\*+\s*START[*\s]+THE SMALL PRINT",
    "print_end": r"\*+\s*END[*\s]+THE SMALL PRINT|\*+\s*SMALL PRINT!\s*Ver\.|\[\W?Small Print\W? V\.",
    "notice": r"The \W?legal small print\W? and other information",
    # The rest could be prose in other text, so they count only in a file that is known for a download.
    "sign_off": rf"(?-i:(?=[EFHT]))(?:(?:The )?End (?:{_OF_THE_BOOK}|{_PROJECT}|of this E-?text)"
    rf"|(?:Here ends the|Fin d[eu]|Ende dieses?(?: Etextes von)?) {_PROJECT}|Ende dieses Etextes)",
    "licence": r"More information about this book is at the top|We need your donations more than ever"
    r"|\*+\s*The Legal Small Print|START: FULL LICENSE",
    "insert": "<<THIS ELECTRONIC VERSION OF",
}
_MARKER = _pattern("|".join(f"(?P<{kind}>{words})" for kind, words in _MARKERS.items()))
_MAY_BE_MARKER = re.compile(
    r"\s*+(?:[*\[<]|E[Nn]|Fin|Here|The\s+\W?(?:[Ee]nd|legal|$)|THE END|To c|More|We n|START)"
)
_TITLE = rf"\W*(?:(?:The|This|A) )?{_PROJECT}(?:['’]s| of Australia)? E-?(?:text|book)\b"
_OPENS_DOWNLOAD = _pattern(_TITLE)
_CREDIT = _pattern(
    rf"(?:Produced|Transcribed|Scanned(?: and proof\w+)?|(?:This )?(?:{_PROJECT} )?E-?(?:text|book) (?:was )?"
    rf"(?:prepared|produced|scanned|created|typed)) (?:by|from) |{_TITLE}|\[Portions of this header"
    r"|Ver\.[\d./]+\*END"
)
_HEADER_PARAGRAPH = _pattern(
    r"Copyright laws are changing|This header should be|Please (?:take a look at|read) the|\*\*\*\s*$"
    r"|\W*(?:Welcome To The World of Free|(?:These |This )?E-?(?:text|book)s? (?:Readable|Were|is for the))"
    r"|(?:Title|Author|(?:Release|Posting) Date|Edition|Language|Character set encoding):"
)
_EMPHASIS = re.compile(r"(?<!_)_(?!_)")


def body_lines(lines: Iterator[Line], name: str, note: Note) -> Iterator[Line]:
    """Stream the lines of a downloaded book, or of several joined end to end. Other text passes unchanged."""
    return _Download(lines, name, note).body()


class _Download:
    """Reads a file's lines with some look-ahead, and cuts what Project Gutenberg put around the books."""

    def __init__(self, lines: Iterator[Line], name: str, note: Note) -> None:
        self._lines = lines
        self._name = name
        self._note = note
        self._ahead: deque[Line] = deque()
        self._lost = 0

    def body(self) -> Iterator[Line]:
        """Yield the lines that belong to the books, and at the end say what was cut."""
        known = self._cut_header()
        kept = marks = inserts = 0
        while line := self._ahead.popleft() if self._ahead else next(self._lines, None):
            number, text = line
            if _MAY_BE_MARKER.match(text):
                self._ahead.appendleft(line)
                kind = self._marker(0)
                if kind == "insert":
                    self._drop(self._paragraph(0))
                    inserts += 1
                    continue
                if kind in ("start", "end", "print_start", "print_end") or (kind and known):
                    known = self._cut_footer(kind) or known
                    yield number, "\n"
                    continue
                self._ahead.popleft()
            if known and "_" in text:
                text, count = _EMPHASIS.subn("", text)
                marks += count
            kept += len(text.strip())
            yield number, text
        if inserts:
            self._note(f"{self._name}: cut {counted(inserts, 'copyright notice')} from within the text.")
        if marks:
            self._note(f"{self._name}: removed {counted(marks, 'underscore')} of _emphasis_.")
        warn_of_loss(self._name, kept, self._lost, "Project Gutenberg's header and licence", self._note)

    def _cut_header(self) -> bool:
        """Cut the header, if there is one, and say whether the file is known for a download."""
        if not (length := self._header_length()):
            return False
        lost = self._lost
        last = self._ahead[length - 1][0]
        self._drop(length)
        self._report(f"header, {counted(length, 'line')} up to line {last:,}", self._lost - lost)
        self._cut_credits()
        return True

    def _header_length(self) -> int:
        """Return how many of the next lines are a header."""
        notice = small_print = None
        for index, kind in self._markers(0, _HEADER_LIMIT):
            if kind == "start":
                return self._past_markers(index)
            if kind == "print_end" and notice is None and self._is_before_the_book(small_print, index):
                return self._past_markers(index)
            if kind in ("print_end", "end") or (kind == "sign_off" and (notice or small_print is None)):
                break
            notice = index if kind == "notice" else notice
            small_print = index if kind == "print_start" else small_print
        if notice is None and not _OPENS_DOWNLOAD.match(self._text(self._filled(0))):
            return 0
        return self._past(0 if notice is None else self._paragraph(notice), _CREDIT, _HEADER_PARAGRAPH)

    def _is_before_the_book(self, start: int | None, end: int) -> bool:
        """Return whether small print ends a header. In a short file, it may as well follow the book."""
        first = self._past(self._past_marker(end), _CREDIT)
        stop = next((index for index, kind in self._markers(first, 2000) if kind == "sign_off"), first + 1000)
        after = sum(len(self._text(index).strip()) for index in range(first, stop))
        before = "".join(text.strip() for _, text in islice(self._ahead, start or 0))
        return after > 0 and (after > len(before) or before.lower().count("gutenberg") > 2)

    def _past_markers(self, index: int) -> int:
        """Return the end of a header's marker, or of a second one: some have small print and a START line."""
        end = self._past_marker(index)
        for later, kind in self._markers(end, _LONGEST_CUT // 2):
            between = "".join(text for _, text in islice(self._ahead, end, later))
            if (kind == "start" and len(between) < 1000) or (
                kind == "print_end" and "World Library" in between
            ):
                return self._past_marker(later)
            if kind != "insert":
                break
        return end

    def _cut_footer(self, kind: str) -> bool:
        """Cut from a marker to the next book, and say whether there is one."""
        first = self._ahead[0][0]
        lost = self._lost
        count = 0
        if kind == "sign_off" and self._text_goes_on():
            count = self._drop(self._paragraph(0))
        else:
            while self._has(0):
                kind = self._marker(0)
                if kind not in ("start", "print_end", "notice"):
                    count += self._drop(1)
                    continue
                length = self._header_length() if kind != "print_end" else self._past_markers(0)
                count += self._drop(length or self._paragraph(0))
                following = self._past(0, _CREDIT)
                ended = self._marker(self._filled(following)) or not self._has(self._filled(following))
                if not ended and not (kind == "print_end" and self._next_book_has_header()):
                    break
        if more := self._has(0):
            self._report(
                f"text between two works, {counted(count, 'line')} from line {first:,} on", self._lost - lost
            )
            self._cut_credits()
        else:
            self._report(f"footer, {counted(count, 'line')} from line {first:,} on", self._lost - lost)
        return more

    def _next_book_has_header(self) -> bool:
        return "Gutenberg" in self._text(self._filled(0)) and self._header_length() > 0

    def _text_goes_on(self) -> bool:
        """Return whether a sign-off ends only one work of a collection: no licence is as long as the rest."""
        kinds = {kind for _, kind in self._markers(0, _LONGEST_CUT // 2)}
        return kinds == {"sign_off"} and sum(len(text) for _, text in self._ahead) > _LONGEST_CUT // 2

    def _cut_credits(self) -> None:
        if length := self._past(0, _CREDIT):
            start = self._filled(0)
            number, text = self._ahead[start]
            self._note(
                f"{self._name}: cut {counted(length - start, 'line')} of credits from line {number:,}: "
                f"{text.strip()[:60]!r}."
            )
            self._drop(length)

    def _report(self, what: str, size: int) -> None:
        message = f"{self._name}: cut Project Gutenberg's {what}."
        if size > _LONGEST_CUT:
            message = f"{WARNING} {message} That is {size:,} characters, more than any licence has."
        self._note(message)

    # The rest looks ahead. An index counts lines from the next one to be read.

    def _has(self, index: int) -> bool:
        self._ahead.extend(islice(self._lines, max(0, index + 1 - len(self._ahead))))
        return index < len(self._ahead)

    def _text(self, index: int) -> str:
        return self._ahead[index][1] if self._has(index) else ""

    def _drop(self, count: int) -> int:
        self._lost += sum(len(self._ahead.popleft()[1].strip()) for _ in range(count))
        return count

    def _marker(self, index: int) -> str:
        """Return the kind of marker that begins on a line: a key of `_MARKERS`, or an empty string."""
        text = self._text(index)
        if not _MAY_BE_MARKER.match(text):
            return ""
        found = _MARKER.match(text.lstrip()[:200] + self._text(index + 1)[:200])
        return (found.lastgroup or "") if found else ""

    def _markers(self, index: int, size: int) -> Iterator[tuple[int, str]]:
        """Yield the index and the kind of each marker within the next `size` characters."""
        while size > 0 and self._has(index):
            if kind := self._marker(index):
                yield index, kind
            size -= len(self._ahead[index][1]) + 1
            index += 1

    def _filled(self, index: int) -> int:
        """Return the first line from here on that is not blank."""
        return next((at for at in range(index, index + 1000) if not self._text(at).isspace()), index)

    def _paragraph(self, index: int) -> int:
        """Return where the paragraph that starts here ends."""
        rest = range(index + 1, index + 1 + _LONGEST_PARAGRAPH)
        length = 1 + sum(1 for _ in takewhile(lambda at: self._text(at).strip(), rest))
        return index + (length if length <= _LONGEST_PARAGRAPH else 1)

    def _past_marker(self, index: int) -> int:
        """Return where a marker ends. It may be wrapped, and ends with a star, a bracket or its paragraph."""
        end = self._paragraph(index)
        lines = range(index, min(index + 5, max(end, index + 2)))
        return next((at + 1 for at in lines if self._text(at).rstrip().endswith(("*", "]"))), end)

    def _past(self, index: int, *openings: re.Pattern[str]) -> int:
        """Return the end of the run of paragraphs that begin in one of these ways."""
        for _ in range(30):
            start = self._filled(index)
            if not any(opening.match(self._text(start)) for opening in openings):
                break
            index = self._paragraph(start)
        return index

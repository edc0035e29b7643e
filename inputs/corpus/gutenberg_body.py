"""A raw Project Gutenberg download without its licence, credits and emphasis marks."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise, takewhile

from ..text.decoding import Note

Line = tuple[int, str]

# Characters. The longest headers, with the "small print" of the 1990s, have under 20,000.
_HEADER_LIMIT = 100_000
_START = re.compile(
    r"\s*\*+\s*(?:START\s+OF\s+(?:TH(?:E|IS)\s+)?(?:COPYRIGHTED\s+)?PROJECT\s+GUTENBERG"
    r"|END[*\s]+THE\s+SMALL\s+PRINT)",
    re.IGNORECASE,
)
_END_WORDS = r"END\s+OF\s+(?:TH(?:E|IS)\s+)?(?:COPYRIGHTED\s+)?PROJECT\s+GUTENBERG"
_END = re.compile(rf"\s*\*+\s*{_END_WORDS}", re.IGNORECASE)
_SIGN_OFF = re.compile(rf"\s*(?=E)(?i:{_END_WORDS})")
_CREDIT = re.compile(
    r"\s*(?:Produced|Transcribed|(?:This )?E-?(?:text|book) (?:was )?(?:prepared|produced)) (?:by|from) ",
    re.IGNORECASE,
)
_EMPHASIS = re.compile(r"(?<!_)_(?!_)")
_LONGEST_MARKER = 4


def body_lines(lines: Iterator[Line], name: str, note: Note) -> Iterator[Line]:
    """The lines of the book, or of several joined end to end. Any other text passes unchanged."""
    head: list[Line] = []
    size = 0
    for line in lines:
        head.append(line)
        if (size := size + len(line[1])) > _HEADER_LIMIT:
            break
    markers = (text for _, _, text in _with_next(head) if _START.match(text) or _END.match(text))
    has_header = bool(_START.match(next(markers, "")))
    return _body(_with_next(chain(head, lines)), has_header, name, note)


def _with_next(lines: Iterable[Line]) -> Iterator[tuple[int, str, str]]:
    """Each line, and also that line run on into the next, since a marker can be wrapped anywhere."""
    for (number, line), (_, following) in pairwise(chain(lines, [(0, "")])):
        yield number, line, line[:200] + following[:200] if line.strip() else ""


def _body(lines: Iterator[tuple[int, str, str]], has_header: bool, name: str, note: Note) -> Iterator[Line]:
    footer = marks = cut = 0
    inside, opening = not has_header, False
    for number, line, run_on in lines:
        if not inside:
            cut += 1
            if _START.match(run_on):
                wrapped = _rest_of_marker(line, lines)
                cut, last = cut + wrapped, number + wrapped
                note(f"{name}: cut Project Gutenberg's header, {cut:,} line(s) up to line {last:,}.")
                inside, opening, has_header, cut = True, True, True, 0
        elif _END.match(run_on) or (has_header and _SIGN_OFF.match(run_on)):
            inside, footer, cut = False, number, 1
            yield number, "\n"
        elif opening and _CREDIT.match(line):
            credit = 1 + sum(1 for _ in takewhile(lambda rest: rest[1].strip(), lines))
            note(f"{name}: cut {credit:,} line(s) of credits from line {number:,}: {line.strip()[:60]!r}.")
            opening = False
        else:
            opening = opening and not line.strip()
            if has_header:
                line, count = _EMPHASIS.subn("", line)
                marks += count
            yield number, line
    if cut:
        note(f"{name}: cut Project Gutenberg's footer, {cut:,} line(s) from line {footer:,} on.")
    if marks:
        note(f"{name}: removed {marks:,} underscore(s) that mark _emphasis_.")


def _rest_of_marker(line: str, lines: Iterator[tuple[int, str, str]]) -> int:
    """Pass over a wrapped marker, which ends with a star or at a blank line, and count the lines."""
    count = 0
    while line.strip() and not line.rstrip().endswith("*") and count < _LONGEST_MARKER:
        line = next(lines, (0, "", ""))[1]
        count += bool(line)
    return count

"""Reads subtitles in SRT or WebVTT: what is said, run on from cue to cue. A file is one document."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from itertools import chain, islice, pairwise
from pathlib import Path

from ....errors import InputError
from ....wording import counted
from ...text.decoding import Note, numbered_lines, open_text
from ..documents import Document, ReadOptions, text_size, warn_of_loss
from ..languages import find_language
from ..splitter import RunningText

_TIME = r"-?(?:\d+:)?\d\d?:\d\d?(?:[,.:]\d{1,3})?"
_TIMES = re.compile(rf"{_TIME}\s*(?:-{{1,2}}|[–—])\s?>\s*{_TIME}")
_VTT_BLOCK = re.compile(r"(?:WEBVTT|NOTE)(?:\s|$)|(?:STYLE|REGION)$")
_WORD_TIME = re.compile(rf"<{_TIME}>")
_STYLING = re.compile(
    rf"(?i)<rt>[^<]*|</?(?:[ibuscv]|font|lang|ruby|rt|span|em|strong)(?:[ .][^<>]*)?>|{_WORD_TIME.pattern}"
    r"|\{(?:\\[^{}]*|/?[ibu]|y:[ibu])\}"
)
_LINE_BREAK = re.compile(r"(?i)<br ?/?>|\\[Nh]")
_ENTITY = re.compile(r"&#?\w+;")
# In captions for the deaf: [door slams], (SIGHS), and the notes that stand around a song's words.
_SOUND = re.compile(r"\[[^\[\]]*\]|\([A-Z][A-Z ,'-]{3,}\)|^[-–— ]*\([^()]*\)$|[♪♫]+")
_TURN = re.compile(r"(?:[-–—](?![-\d])|>>+)\s*")
_CHECKED_LINES = 1000


def check_subtitles(path: Path, options: ReadOptions) -> None:
    """Refuse a file that does not begin with cues."""
    for _ in islice(_cue_lines(path, options, Counter()), _CHECKED_LINES):
        pass


def read_subtitles(path: Path, name: str, options: ReadOptions, note: Note) -> Iterator[Document]:
    """Read what is said, and split it into sentences wherever the cues begin and end."""
    yield Document(
        name, {}, RunningText(_speech(path, options, note), find_language(options.language), str(path))
    )


def _speech(path: Path, options: ReadOptions, note: Note) -> Iterator[str]:
    """Yield the spoken lines without styling and sounds, and a blank line where the speaker changes."""
    left_out: Counter[str] = Counter()
    kept = 0
    previous = ""
    rolling = False
    for written in _cue_lines(path, options, left_out):
        line = _LINE_BREAK.sub(" ", _STYLING.sub("", written))
        line = _ENTITY.sub(lambda entity: unescape(entity[0]), line).strip()
        # Automatic captions time each word, and show every line again while the next is spoken.
        timed = bool(_WORD_TIME.search(written))
        rolling = rolling or timed
        if rolling and not timed and line == previous:
            left_out["repeats"] += 1
            continue
        previous = line
        size = text_size(line)
        line, sounds = _SOUND.subn("", line)
        left_out["sounds"] += sounds
        left_out["characters"] += size - text_size(line)
        if turn := _TURN.match(line):
            line = line[turn.end() :]
            yield ""
        if line.strip():
            kept += text_size(line)
            yield line
    kinds = {"sounds": "sound description", "notes": "note line", "repeats": "repeated line"}
    if listed := ", ".join(counted(left_out[key], kind) for key, kind in kinds.items() if left_out[key]):
        note(f"{path.name}: left out {listed}.")
    warn_of_loss(path.name, kept, left_out["characters"], "notes and descriptions of sounds", note)


def _cue_lines(path: Path, options: ReadOptions, left_out: Counter[str]) -> Iterator[str]:
    """Yield the lines of the cues' text. Cues are found by their times, as blank lines cannot be trusted."""
    webvtt = in_note = in_cues = False
    after_blank = True
    with open_text(path, options.encoding) as text:
        lines = ((number, line.strip()) for number, line in numbered_lines(text, path))
        for number, line, following, blank_between in _with_next(lines):
            starts_block, after_blank = after_blank, blank_between
            webvtt = webvtt or (not in_cues and line.startswith("WEBVTT"))
            if starts_block:
                in_note = webvtt and bool(_VTT_BLOCK.match(line))
            if _TIMES.match(line):
                in_cues, in_note = True, False
            elif _TIMES.match(following) and _names_a_cue(line, starts_block, blank_between, webvtt):
                continue
            elif in_note or not in_cues:
                if not line.startswith("WEBVTT"):
                    left_out.update(notes=1, characters=text_size(line))
                if not in_cues and not webvtt and number > 100:
                    break
            elif re.match(r"[\d:,. ]{5,}--?>|\d\d:\d\d:\d\d,\d", line):
                raise InputError(
                    f"{path}, line {number}: a cue's times are damaged or cut short: {line[:60]!r}."
                )
            elif following or not (starts_block and line.isdigit()):
                yield line
    if not in_cues:
        raise InputError(
            f"{path}: not subtitles in SRT or WebVTT. No line has a cue's times, with --> between."
        )


def _names_a_cue(line: str, starts_block: bool, blank_before_times: bool, webvtt: bool) -> bool:
    """Return whether the line before a cue's times is its number or name, and not the last cue's text."""
    if line.isdigit():
        return starts_block or not blank_before_times
    return webvtt and starts_block and not blank_before_times


def _with_next(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str, str, bool]]:
    """Yield each line that is not blank, with the next such line and whether a blank one lies between."""
    filled = chain((line for line in lines if line[1]), [(0, "")])
    for (number, line), (next_number, following) in pairwise(filled):
        yield number, line, following, next_number != number + 1

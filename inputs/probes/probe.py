"""A probe: a sentence, its ambiguous focus word, and the word that settles the sense and is masked."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...errors import InputError
from ...wording import clean
from ..text.decoding import Note
from .probe_words import BLANK, Span, blanks, occurrences, only, overlap, with_blank, word_spans

NEITHER, UNJUDGED = "neither", "unjudged"
FULL_STOP = "no full stop, so the mask would predict one; it was appended"
_SHOWN = 10


@dataclass(frozen=True)
class Probe:
    """`token_id` is the focus's row in a corpus's store, for a probe that was picked from one."""

    sentence: str
    focus_span: Span
    mask_span: Span
    sense: str | None = None
    token_id: int | None = None
    source: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    def __post_init__(self) -> None:
        if overlap(self.focus_span, self.mask_span):
            raise InputError(f"the focus word {self.focus!r} cannot be the masked word too. Name another.")
        if self.sense in (NEITHER, UNJUDGED):
            raise InputError(f"a sense cannot be called {self.sense!r}, which is a verdict.")

    @property
    def focus(self) -> str:
        return self.sentence[slice(*self.focus_span)]

    @property
    def masked_word(self) -> str:
        return self.sentence[slice(*self.mask_span)]

    @property
    def frame(self) -> str:
        return f"{self.sentence[: self.mask_span[0]]}[MASK]{self.sentence[self.mask_span[1] :]}"

    @property
    def place(self) -> str:
        return _place(self.source, [self.line]) if self.token_id is None else f"token {self.token_id}"


def sense_name(text: str) -> str | None:
    """`Social event` and `social_event` are one sense."""
    return re.sub(r"[\s|;,]+", "_", clean(text).casefold()) or None


class Findings:
    """One file's repairs and faults. A repair is told once with all its lines, and the faults together."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.line = 0
        self._repairs: dict[str, list[int]] = defaultdict(list)
        self._faults: list[str] = []

    @contextmanager
    def at(self, line: int, entry: str = "") -> Iterator[None]:
        self.line = line
        try:
            yield
        except InputError as error:
            self._faults.append(f"{_place(self.source, [line])}{entry}: {error}")

    def repair(self, what: str) -> None:
        self._repairs[what].append(self.line)

    def tell(self, note: Note) -> None:
        if self._faults:
            more = [f"... and {len(self._faults) - _SHOWN:,} more."] if len(self._faults) > _SHOWN else []
            raise InputError("\n".join(self._faults[:_SHOWN] + more))
        for what, lines in self._repairs.items():
            note(f"{_place(self.source, lines)}: {what}.")


def make_probe(
    findings: Findings,
    text: str,
    focus: str,
    mask: str = "",
    *,
    sense: str = "",
    focus_index: int | None = None,
    mask_index: int | None = None,
    frame_only: bool = False,
) -> Probe:
    """Locate both words. With `frame_only`, the sentence may hold a mask in place of a word."""
    sentence, focus, mask = with_blank(clean(text)), clean(focus), with_blank(clean(mask))
    if not sentence or not focus:
        raise InputError(f"the {'focus word' if sentence else 'sentence'} is empty.")
    focus_span = only(sentence, focus, occurrences(sentence, focus), focus_index, "focus")
    empty = blanks(sentence)
    if empty and not frame_only:
        raise InputError(
            f"{text!r} has a mask, but the target is read from the whole sentence. Give the word."
        )
    if len(empty) > 1:
        raise InputError(f"{text!r} has {len(empty)} masks, and can have only one.")
    mask_span = empty[0] if empty else _masked(findings, sentence, mask, mask_index, focus_span)
    if mask_span[1] == len(sentence) and sentence[-1].isalnum():
        findings.repair(FULL_STOP)
        sentence += "."
    return Probe(sentence, focus_span, mask_span, sense_name(sense), None, findings.source, findings.line)


def _masked(findings: Findings, sentence: str, mask: str, index: int | None, focus_span: Span) -> Span:
    named = occurrences(sentence, mask)
    if named or index is not None:
        others = [span for span in named if not overlap(span, focus_span)]
        return only(sentence, mask, others or named, index, "mask")
    last = (word_spans(sentence) or [focus_span])[-1]
    if not mask:
        findings.repair("no word to mask is given, so the last word is masked")
    else:
        wanted = "a mask" if mask == BLANK else repr(mask)
        findings.repair(
            f"the sentence lacks {wanted}, so its last word, {sentence[slice(*last)]!r}, is masked"
        )
    return last


def _place(source: str, lines: list[int]) -> str:
    """`basic.csv, lines 62, 71-74`. Line 0 is for a probe that is in no file."""
    if not any(lines):
        return source
    runs: list[list[int]] = []
    for line in sorted(set(lines)):
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return f"{source}, line {text}" if len(set(lines)) == 1 else f"{source}, lines {text}"

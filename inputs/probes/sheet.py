"""The sheet of unjudged words that a person fills in. Filled in, it is a lexicon."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass

from .probe import NEITHER


@dataclass(frozen=True, order=True)
class Question:
    """Which of `choices` has `focus` when `word` fills the blank? Nothing here says what predicted it."""

    focus: str
    word: str
    context: str
    choices: tuple[str, ...]


def sheet_bytes(questions: Iterable[Question]) -> bytes:
    """CSV in alphabetical order, which hides rank and method. Excel needs the byte order mark."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["focus", "word", "sense", "choices", "context"])
    for one in sorted(questions):
        choices = " | ".join([*one.choices, NEITHER])
        writer.writerow(map(_guarded, [one.focus, one.word, "", choices, one.context]))
    return text.getvalue().encode("utf-8-sig")


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell


def _guarded(cell: str) -> str:
    return f"'{cell}" if _needs_guard(cell) else cell


def _needs_guard(cell: str) -> bool:
    """A spreadsheet runs `=1+1` as a formula, and saves `007` as 7 and `true` as TRUE."""
    return bool(cell) and (not cell[0].isalpha() or cell.casefold() in ("true", "false"))

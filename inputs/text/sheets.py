"""The apostrophe that keeps a spreadsheet from running or changing a CSV cell's text, and its removal."""

import re

# What a spreadsheet would run. A lone sign, or a number, is harmless.
_FORMULA = re.compile(r"(?!-?\d+(\.\d+)?$)\s*[=+\-@].*\w", re.DOTALL)
# What it would save as something else: 007, 1e5, 3.10, 1/2, (1), 5%, twenty digits, true.
_CHANGED = re.compile(r"[-(.$€£]?\d[\d.,:/e+%)-]*|true|false", re.IGNORECASE)
# Of those, a short whole number without a sign and a whole date come back as they were.
_UNCHANGED = re.compile(r"0|[1-9]\d{0,14}|\d{4}-\d\d-\d\d")


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run or change. `unguarded` undoes this."""
    is_changed = _CHANGED.fullmatch(text) and not _UNCHANGED.fullmatch(text)
    if is_changed or _FORMULA.match(text) or unguarded(text) != text:
        return f"'{text}"
    return text


def unguarded(cell: str) -> str:
    """Take off a leading apostrophe, unless it begins a word, as in 'tis."""
    text = cell.removeprefix("'")
    is_guard = bool(text) and (not text[0].isalpha() or text.casefold() in ("true", "false"))
    return text if is_guard else cell

"""Users' text as Prefect may have it. Its log obeys escape codes, and its artifacts are Markdown."""

import re

from ..wording import printable, storable

# What marks up anywhere in a line, and what does so at its start.
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|#]|^[-+=]|(?<=\d)[.)](?= |$)")


def shown(text: str) -> str:
    """On one line, and fit for JSON even if it is a file name that is not UTF-8."""
    return printable(storable(text))


def prose(text: str) -> str:
    """Markdown that reads as this text."""
    return _MARKUP.sub(r"\\\g<0>", shown(text).strip())


def code(text: str) -> str:
    """The same as a code span, for a name or a path."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " * (len(fence) > 1)
    return f"{fence}{pad}{shown(text)}{pad}{fence}"

"""Text as bertspace stores it and as it shows it: one normal form, and counts and lists in a sentence."""

import re
import unicodedata
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def clean(text: str) -> str:
    """Text in NFC, with single spaces between words and none at the ends."""
    return unicodedata.normalize("NFC", " ".join(storable(text).split()))


def storable(text: str) -> str:
    """Text that UTF-8 can hold: half a surrogate pair, as in a truncated tweet, becomes U+FFFD."""
    return _SURROGATE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def shortened(left: str, right: str, width: int) -> tuple[str, str]:
    """A side of over `width` characters is cut, between words if it has a space, and gets an ellipsis."""
    if len(left) > width:
        left = left[-width - 1 :]
        left = "… " + (left.partition(" ")[2] or left[1:])
    if len(right) > width:
        right = right[: width + 1]
        right = (right.rpartition(" ")[0] or right[:-1]) + " …"
    return left, right


def in_space(name: str | None) -> str:
    """Name the space for the end of a finding, unless it is the raw one."""
    return "" if name in (None, "raw") else f" in the {name} space"


def percent(share: float) -> str:
    """Write a share as a percentage. One that is not 0 or 1 is never rounded to either."""
    if 0 < abs(share) < 0.0005 or 0 < 1 - share < 0.0005:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}".replace("-", "−")

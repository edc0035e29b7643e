"""The one form in which text is stored and compared."""

import re
import unicodedata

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

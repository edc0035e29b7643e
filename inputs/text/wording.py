"""Counts, lists and quotations in a sentence."""

from collections.abc import Sequence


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


def percent(share: float) -> str:
    """Write a share as a percentage. One that is not 0 or 1 is never rounded to either."""
    if 0 < abs(share) < 0.0005 or 0 < 1 - share < 0.0005:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}".replace("-", "−")

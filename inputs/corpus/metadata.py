"""A record's other columns, as JSON that SQL can query whatever format they came in."""

import datetime
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from ...wording import clean, storable

# Longer runs of digits are ids, which a reader of JSON would round.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+(?:e[+-][0-9]+)?|-?[0-9]e[+-][0-9]+")


def metadata_keys(columns: Sequence[str]) -> list[str]:
    """Column names in lower case, and distinct, so that no column hides another."""
    names = [clean(column) or f"column_{number}" for number, column in enumerate(columns, 1)]
    lowered = Counter(name.lower() for name in set(names))
    keys: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for name in names:
        key = stem = name.lower() if lowered[name.lower()] == 1 else name
        while key in keys:
            repeats[stem] = repeats.get(stem, 1) + 1
            key = f"{stem}_{repeats[stem]}"
        keys[key] = None
    return list(keys)


def exact_number(cell: str) -> int | float | None:
    """The number that would be written exactly as this cell is. There is none for 007 or 1.10."""
    if _INTEGER.fullmatch(cell):
        return int(cell)
    if _DECIMAL.fullmatch(cell) and repr(number := float(cell)) == cell:
        return number
    return None


def number_or_text(cell: str) -> int | float | str:
    return cell if (number := exact_number(cell)) is None else number


def json_safe(value: Any) -> Any:
    """A value from JSON, Parquet, NumPy or pandas that strict JSON can hold."""
    match value:
        case str():
            return value if value.isascii() else unicodedata.normalize("NFC", storable(value))
        case None | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case dict():
            return {storable(str(key)): json_safe(item) for key, item in value.items()}
        case list() | tuple():
            return [json_safe(item) for item in value]
        case _ if type(value).__name__ in ("NAType", "NaTType"):  # pandas's missing values
            return None
        case _ if type(value).__name__ == "datetime64" and isinstance(value.item(), int):  # in nanoseconds
            return json_safe(value.astype("datetime64[us]"))
        case datetime.date() | datetime.time():
            return value.isoformat()
        case Decimal():
            return number_or_text(str(value))
        case bytes():  # a picture or a hash, and not text
            return value.hex()
    return json_safe(value.tolist()) if hasattr(value, "tolist") else storable(str(value))

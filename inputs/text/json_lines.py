"""Reads JSON Lines, which has an object on each line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from .decoding import Note, numbered_lines, open_text
from .limits import MAX_RECORD_VALUES, Allowance, check_columns
from .workbook import is_workbook

_JSON = re.compile(r'\s*(\[\s*\]|(\[\s*)?\{\s*")')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def is_json(path: Path, encoding: str | None = None) -> bool:
    """Return whether a file begins as JSON Lines or an array of objects does, whatever it is called."""
    if is_workbook(path):
        return False
    with open_text(path, encoding) as text:
        head = text.read(4096).removeprefix("\ufeff")
    # Below a stray first line it is still JSON, so that the error names that line.
    return bool(_JSON.match(head) or (".json" in path.name.lower() and _JSON.search(head)))


def json_objects(
    path: Path, encoding: str | None = None, note: Note | None = None, allowance: Allowance | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Stream each line's number and object, leaving out blank lines. To keep them, give an allowance."""
    with open_text(path, encoding, note) as text:
        for number, line in numbered_lines(text, path):
            if line.isspace() or not line:
                continue
            check_values(line, path, number)
            if allowance:
                allowance.spend(len(line), value_count(line))
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise _not_an_object(path, number, line, getattr(error, "msg", str(error))) from error
            if not isinstance(record, dict):
                raise _not_an_object(path, number, line, f"it begins {line.strip()[:30]!r}")
            check_columns(len(record), path, number)
            yield number, record


def value_count(text: str) -> int:
    """Return about how many items and fields a JSON text has, without parsing it."""
    structure = _STRING.sub("", text)
    return sum(map(structure.count, ",[{"))


def check_values(record: str, path: Path, line: int) -> None:
    """Refuse a record of so many small values that they would take many times its length in memory."""
    if len(record) > MAX_RECORD_VALUES and value_count(record) > MAX_RECORD_VALUES:
        raise InputError(f"{path}, line {line}: has more than the limit of {MAX_RECORD_VALUES:,} values.")


def _not_an_object(path: Path, number: int, line: str, cause: str) -> InputError:
    advice = ""
    if line.lstrip().startswith("[") or line.strip() == "{":
        advice = " Only a corpus may be a JSON array, or have longer records: give --format json."
    return InputError(f"{path}, line {number}: not a JSON object on one line ({cause}).{advice}")

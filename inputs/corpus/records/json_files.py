"""JSON as records: an array of them, or objects one after another, and fields that are nested in them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from ....errors import InputError
from ...text.decoding import Note, open_text
from ...text.json_lines import check_values, json_objects
from ...text.limits import MAX_RECORD, Allowance, check_columns
from ...text.table import find_column
from ..documents import ReadOptions, Record

_BLOCK = 1 << 20
_BETWEEN = re.compile(r"[\s,\ufeff]*")


def jsonl_records(path: Path, options: ReadOptions, note: Note) -> Iterator[Record]:
    for line, record in json_objects(path, options.encoding):
        yield f"line {line}", tuple(record), tuple(record.values())


def json_records(path: Path, options: ReadOptions, note: Note) -> Iterator[Record]:
    """A string in place of an object is a record with only a text."""
    with open_text(path, options.encoding) as text:
        for line, record in _values(text, path):
            if isinstance(record, str) or record is None:
                record = {options.text_column or "text": record}
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {line}: {json.dumps(record)[:40]} is not a JSON object.")
            check_columns(len(record), path, line)
            yield f"line {line}", tuple(record), tuple(record.values())


def _values(text: TextIO, path: Path) -> Iterator[tuple[int, Any]]:
    """Each value at the top, or in an array at the top, with its line. Only one is in memory at a time."""
    decode, held, at, line, in_array, ended = json.JSONDecoder().raw_decode, "", 0, 1, False, False
    while True:
        start = _BETWEEN.match(held, at).end()  # type: ignore[union-attr]
        line, at = line + held.count("\n", at, start), start
        if held.startswith("]" if in_array else "[", at):
            in_array, at = not in_array, at + 1
            continue
        if ended and at == len(held) and not in_array:
            return
        try:
            value, end = decode(held, at)
        except (ValueError, RecursionError) as error:
            if ended or len(held) - at > MAX_RECORD:
                line += held.count("\n", at, getattr(error, "pos", at))
                limit = "" if ended else f", or a record longer than the limit of {MAX_RECORD:,} characters"
                cause = "it is cut short" if at == len(held) else getattr(error, "msg", str(error))
                raise InputError(f"{path}, line {line}: not valid JSON ({cause}){limit}.") from error
            held, at = held[at:], 0
            check_values(held, path, line)
            more = text.read(min(max(_BLOCK, len(held)), MAX_RECORD + 1 - len(held)))
            held, ended = held + more, not more
            continue
        check_values(held[at:end], path, line)
        yield line, value
        line, at = line + held.count("\n", at, end), end


def unnested(records: Iterator[Record], path: Path, names: Sequence[str]) -> Iterator[Record]:
    """Makes a column of each nested field that `names` has as `a.b`.

    A list on the way gives a record for each item, whose fields come beside those around the list.
    """
    for name in (name for name in names if "." in name):
        records = _with_column(records, path, name)
    return records


def nested_names(columns: Sequence[str], values: Sequence[Any], depth: int = 4) -> Iterator[str]:
    """The columns, with the paths to their fields in place of those that have some."""
    for name, value in zip(columns, values, strict=True):
        value = value[0] if isinstance(value, list) and value else value
        if isinstance(value, dict) and value and depth:
            yield from (f"{name}.{one}" for one in nested_names(list(value), list(value.values()), depth - 1))
        else:
            yield name


def _with_column(records: Iterator[Record], path: Path, name: str) -> Iterator[Record]:
    # What stands around a list is repeated for each of its items.
    allowance = Allowance(path, 0)
    for place, columns, values in records:
        if find_column(path, columns, [name]) is not None:
            yield place, columns, values
            continue
        allowance.size += len(str(values))
        for value, rest, beside in _lifted(dict(zip(columns, values, strict=True)), name.split("."), path):
            record = rest | beside | ({} if value is ... else {name: value})
            allowance.spend(len(str(record)), len(record))
            yield place, tuple(record), tuple(record.values())


def _lifted(holder: Any, steps: list[str], path: Path) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Each value that the steps lead to (or ...), the rest of `holder`, and the fields of lists' items."""
    if not steps:
        yield holder, ..., {}
    elif isinstance(holder, list) and steps[0].isdecimal():
        for value, rest, beside in _lifted({str(at): one for at, one in enumerate(holder)}, steps, path):
            yield value, list(rest.values()), beside
    elif isinstance(holder, list) and holder:
        for item in holder:
            for value, rest, beside in _lifted(item, steps, path):
                yield value, ..., (rest if isinstance(rest, dict) else {}) | beside
    elif isinstance(holder, dict) and (at := find_column(path, list(holder), steps[:1])) is not None:
        key = list(holder)[at]
        for value, rest, beside in _lifted(holder[key], steps[1:], path):
            left = {name: one for name, one in (holder | {key: rest}).items() if one is not ...}
            # An item's field must not hide one of the same name around its list.
            yield (
                value,
                left,
                {f"{key}.{name}" if name in left else name: one for name, one in beside.items()},
            )
    else:
        yield ..., holder, {}

"""Metadata for whole files, from a table that has a row for each."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from ...errors import InputError
from ...wording import clean, counted
from ..text.decoding import Note
from ..text.limits import Allowance
from ..text.table import find_column, list_columns
from .corpus import some_of
from .documents import WARNING, ReadOptions, Source
from .formats import RECORDS, settled_format
from .metadata import json_safe, metadata_keys
from .recognition import binary_format, suffix
from .records.tables import typed_csv_records

_KEY_COLUMNS = ("file", "filename", "path", "name", "document", "id")


def with_metadata(sources: Sequence[Source], path: Path, options: ReadOptions, note: Note) -> list[Source]:
    """A row names its file by the end of its path, in any case, with or without the suffix."""
    named: dict[str, set[int]] = defaultdict(set)
    for at, source in enumerate(sources):
        for name in _names(source):
            named[name].add(at)
    rows = _rows(path, options, note)
    key = _key_column(path, rows, named)
    found: dict[int, tuple[str, dict[str, Any]]] = {}
    unused = []
    for place, row in rows:
        given = row.get(key)
        matching = sorted(named.get(_spelling(given), ()))
        # A file's very name wins over another's that differs in case or in a suffix.
        matching = [at for at in matching if sources[at].name == given] or matching
        if len(matching) > 1:
            files = " and ".join(sources[at].name for at in matching[:2])
            raise InputError(f"{path}, {place}: {given!r} could be {files}. Write more of its path.")
        if not matching:
            unused.append(f"{given!r:.60} at {place}")
        elif matching[0] in found:
            raise InputError(
                f"{path}, {place}: {sources[matching[0]].name} has a row at {found[matching[0]][0]} too."
            )
        else:
            found[matching[0]] = place, {name: value for name, value in row.items() if name != key}
    if unused:
        note(
            f"{path.name}: {counted(len(unused), 'row names', 'rows name')} no file of the corpus, "
            f"such as {unused[0]}."
        )
    if missing := [source.name for at, source in enumerate(sources) if at not in found]:
        note(
            f"{WARNING} {counted(len(missing), 'file has', 'files have')} no row in {path.name}: "
            f"{some_of(missing)}."
        )
    return [replace(one, metadata=found[at][1]) if at in found else one for at, one in enumerate(sources)]


def _rows(path: Path, options: ReadOptions, note: Note) -> list[tuple[str, dict[str, Any]]]:
    if binary_format(path) == "parquet" or suffix(path) in (".json", ".jsonl", ".ndjson"):
        settled = settled_format(path, ReadOptions(encoding=options.encoding))
        records = RECORDS[settled.format](path, settled, note)
    else:
        records = typed_csv_records(path, ReadOptions(encoding=options.encoding), note, _KEY_COLUMNS)
    rows, allowance, keys_of = [], Allowance.for_file(path, held=True), lru_cache(metadata_keys)
    for place, columns, values in records:
        written = str(values)
        # Each list or object among the values takes the memory of a cell, or more.
        allowance.spend(len(written), len(values) + written.count("[") + written.count("{"))
        row = {
            key: json_safe(value.replace("\xa0", " ") if isinstance(value, str) else value)
            for key, column, value in zip(keys_of(columns), columns, values, strict=True)
            if column or value is not None
        }
        rows.append((place, row))
    return rows


def _key_column(path: Path, rows: list[tuple[str, dict[str, Any]]], named: dict[str, set[int]]) -> str:
    """The one that names most files; of several, the one that is called so."""
    files: dict[str, set[str]] = defaultdict(set)
    for _, row in rows:
        for column, value in row.items():
            files[column] |= named.keys() & {_spelling(value)}
    columns, hits = list(files), {column: len(names) for column, names in files.items()}
    if not any(hits.values()):
        raise InputError(
            f"{path}: no column names the corpus's files, such as {min(named, key=len)!r}. It needs a "
            f"header, and a row for each file. The columns are: {list_columns(columns)}."
        )
    most = max(hits.values())
    best = [column for column in columns if hits[column] == most]
    return best[find_column(path, best, _KEY_COLUMNS) or 0]


def _names(source: Source) -> set[str]:
    whole = PurePosixPath(_spelling(os.path.abspath(source.origin[0]) if source.origin else source.name))
    ends = {"/".join(whole.parts[at:]).replace("//", "/") for at in range(len(whole.parts))}
    unzipped = {end.removesuffix(".gz") for end in ends}
    return ends | unzipped | {os.path.splitext(end)[0] for end in unzipped}


def _spelling(name: Any) -> str:
    return "" if name is None else clean(str(name)).casefold().replace("\\", "/").removeprefix("./")

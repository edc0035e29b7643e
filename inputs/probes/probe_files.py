"""Probes from the names that a user gives: files, folders, `mapp-dataset`, or nothing."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ..download import fetch
from ..files import CorpusFile, distinct_names, list_files
from ..text.decoding import Note, open_text
from ..text.json_lines import check_values, is_json
from ..text.limits import MAX_RECORD
from .probe_queries import read_queries
from .probe_set import Entry, ProbeSet, gather
from .probe_table import read_table

DEFAULT_PROBES = Path(__file__).parents[1] / "data" / "mapp_probes.csv"
DATASET = "mapp-dataset"

_DATASET_URL = (
    "https://raw.githubusercontent.com/tai314159/PWIBM-Putting-Words-in-Bert-s-Mouth/"
    "a7f4716e6c342f00defdd2ed1dc8650a203234bc/data/csv/MaPP_Dataset_final%20-%20{}_portion.csv"
)
_PORTIONS = {
    "Basic": "7aca47229982c750c069940f676a8c9c4ed7fde08fdce25a5f7da7d46cc7f744",
    "Minimal_pairs": "86031a780de1dd88a78208eb0909455a9b0897e06e56e2f00e33076b8069d433",
    "Generalization": "5facbcb2ae3b2700175d67b9585a923fa0ea3de5fcf0f96cc8f793d37891ebb4",
}


def open_probes(names: Sequence[str], note: Note, encoding: str | None = None) -> ProbeSet:
    """Read and check every probe. `note` hears each repair. `encoding` is that of the user's own files."""
    given = {
        os.path.realpath(file.path): (file, encoding if names and name != DATASET else None)
        for name in names or [str(DEFAULT_PROBES)]
        for file in _files(name, note)
    }.values()
    sources = distinct_names([file for file, _ in given])
    found = [_read(file.path, name, note, codec) for (file, codec), name in zip(given, sources, strict=True)]
    return gather(found, note)


def _files(name: str, note: Note) -> list[CorpusFile]:
    if not name.strip():
        raise InputError("The name of a probe file is empty.")
    if name != DATASET:
        return list_files(Path(os.path.expanduser(name)), note)
    paths = [
        fetch(_DATASET_URL.format(portion), sha256, f"mapp/{portion.lower()}.csv")
        for portion, sha256 in _PORTIONS.items()
    ]
    return [file for path in paths for file in list_files(path, note)]


def _read(path: Path, source: str, note: Note, encoding: str | None) -> list[Entry]:
    # The authors' JSON files end in .txt, so the content decides.
    if is_json(path, encoding):
        with open_text(path, encoding, note) as text:
            queries = text.read(MAX_RECORD + 1)
        if len(queries) > MAX_RECORD:
            raise InputError(f"{path}: longer than the limit of {MAX_RECORD:,} characters. Split the file.")
        check_values(queries, path, 1)
        entries = read_queries(queries.removeprefix("\ufeff"), source, note)
    else:
        entries = read_table(path, source, note, encoding)
    if not entries:
        raise InputError(f"{path}: the file has no probes.")
    return entries

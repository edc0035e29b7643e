"""Keeps the files that commands write for users from taking the place of any run's labels."""

from pathlib import Path

from ..errors import InputError
from .given_labels import GIVEN_FILE, HISTORY_FILE

LABEL_FILES = (GIVEN_FILE, HISTORY_FILE)
# A sheet has no `source`, and an export none of these but `text`.
_OWN_COLUMNS = {b"source", b"start", b"end", b"copy", b"text"}
_HEADER_BYTES = 4096


def refuse_label_file(path: Path) -> None:
    """Raise InputError if writing here would replace a run's labels or their history, or pose as them."""
    if {path.name.casefold(), path.resolve().name.casefold()} & set(LABEL_FILES) or _holds_labels(path):
        raise InputError(
            f"{path} is where a run keeps its labels, which nothing replaces. Name another file."
        )


def _holds_labels(path: Path) -> bool:
    """A run may have a link to its labels, which are then kept elsewhere and under any name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(_HEADER_BYTES)
    return {name.strip(b'"\r\n ') for name in header.replace(b";", b",").split(b",")} >= _OWN_COLUMNS

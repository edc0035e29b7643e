"""The two files in which a run keeps its user's labels, and the guard that keeps other output off them."""

from pathlib import Path

from ..errors import InputError

# A plain file, from which every table of labels can be made again.
GIVEN_FILE = "given-labels.csv"
# Every change to that file, a line each.
HISTORY_FILE = "given-labels-history.jsonl"
LABEL_FILES = (GIVEN_FILE, HISTORY_FILE)
# A sheet has no `source`, and an export none of these but `text`.
_OWN_COLUMNS = {b"source", b"start", b"end", b"copy", b"text"}
_HEADER_BYTES = 4096


def refuse_label_file(path: Path) -> None:
    """Raise InputError if writing here would replace a run's labels or their history, or pose as them."""
    names = {path.name.casefold(), path.resolve().name.casefold()}
    if names & set(LABEL_FILES) or _holds_labels(path):
        raise InputError(
            f"{path} is where a run keeps its labels, which nothing replaces. Name another file."
        )


def _holds_labels(path: Path) -> bool:
    """Tell a file of labels by its header, since a run may link to one that has any name and place."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(_HEADER_BYTES)
    return {name.strip(b'"\r\n ') for name in header.replace(b";", b",").split(b",")} >= _OWN_COLUMNS

"""Where a run keeps the labels that its user gave. They are not bertspace's, so nothing removes them."""

import hashlib
from collections.abc import Mapping
from typing import Any

from .location import Location

# A plain file, from which every table of labels can be made again.
GIVEN_FILE = "given-labels.csv"
# Every change to that file, a line each.
HISTORY_FILE = "given-labels-history.jsonl"
# The result that places them in the corpus. New rows leave it true.
GIVEN_RESULT = "given_labels"
BEHIND = f"{GIVEN_FILE} has changed since the tables of labels were made. `bertspace label RUN` updates them."


def given_digest(run: Location) -> str | None:
    """Return a text that changes whenever the labels do, or None if the run has never had any."""
    file, history = run / GIVEN_FILE, run / HISTORY_FILE
    marks = []
    if file.exists():
        marks.append(hashlib.sha256(file.read_bytes()).hexdigest())
    if history.exists():
        marks.append(str(history.size()))  # it only ever grows
    return "+".join(marks) or None


def is_behind(run: Location, options: Mapping[str, Any]) -> bool:
    """Whether the labels have changed since the result with these options was made from them."""
    now = given_digest(run)
    return now is not None and options.get("file", now) != now

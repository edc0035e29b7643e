"""Where a run keeps the labels that its user gave. They are not bertspace's, so nothing removes them."""

import hashlib
from collections.abc import Mapping
from typing import Any

from .location import Location

# A plain file, from which every table of labels can be made again.
GIVEN_FILE = "given-labels.csv"
# The result that places them in the corpus. New rows leave it true.
GIVEN_RESULT = "given_labels"
BEHIND = f"{GIVEN_FILE} has changed since the tables of labels were made. `bertspace label RUN` updates them."


def given_digest(run: Location) -> str | None:
    """None if there is no such file."""
    file = run / GIVEN_FILE
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else None


def is_behind(run: Location, options: Mapping[str, Any]) -> bool:
    """Whether the file has changed since the result with these options was made from it."""
    now = given_digest(run)
    return now is not None and options.get("file", now) != now

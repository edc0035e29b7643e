"""Whether the tables of labels still match the file in which a run keeps them. Importing this is cheap.

People edit that file, and the explorer writes it even while a command holds the run. Until `label` has made
the tables again, nothing may read them, so that no door gives a label that the user has changed.
"""

import hashlib
from typing import TYPE_CHECKING

from ..inputs.label_files import GIVEN_FILE, HISTORY_FILE

if TYPE_CHECKING:
    from ..store.location import Location
    from ..store.manifests import Contents

# The result that places the file's labels in the corpus.
GIVEN_RESULT = "given_labels"
LABEL_COLUMNS = ("label", "label_source", "confidence")


def given_digest(run: "Location") -> str | None:
    """Return a text that changes whenever the labels do, or None if the run has never had any."""
    file = run / GIVEN_FILE
    history = run / HISTORY_FILE
    marks = []
    if file.exists():
        marks.append(hashlib.sha256(file.read_bytes()).hexdigest())
    if history.exists():
        marks.append(str(history.size()))  # it only ever grows
    return "+".join(marks) or None


def why_labels_are_behind(run: "Location", contents: "Contents") -> str | None:
    """Return the message for tables of labels that do not match their file, or None if they do."""
    present = given_digest(run)
    if present is None:
        return None
    if GIVEN_RESULT not in contents.results:
        return f"No table has the labels of {GIVEN_FILE} yet. `bertspace label RUN` makes them."
    if contents.results[GIVEN_RESULT].options.get("file", present) == present:
        return None
    return (
        f"{GIVEN_FILE} has changed since the tables of labels were made. `bertspace label RUN` updates them."
    )

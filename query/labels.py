"""A user's labels as a column of occurrences."""

import pyarrow as pa
import pyarrow.compute as pc

from ..compute.progress import note
from ..errors import InputError
from ..store.given_labels import BEHIND
from ..store.manifests import Contents
from ..store.run import StoredRun
from ..store.schema import Table
from .numerics import Integers

LABEL_COLUMNS = ("label", "label_source", "confidence")


def refuse_outdated_labels(run: StoredRun, contents: Contents, table: Table) -> None:
    """Refuse to read the table of labels if their file has changed since it was made."""
    if table.name == "labels" and contents.labels_are_behind(run.location):
        raise InputError(f"{run.location}: {BEHIND}")


def label_columns(run: StoredRun, token_ids: Integers) -> dict[str, pa.Array]:
    """Return the `LABEL_COLUMNS` of the uses that begin at these tokens."""
    if run.contents().labels_are_behind(run.location):
        note(f"The labels may be out of date. {BEHIND}")
    query = "SELECT token_id, label, source, confidence FROM labels"
    with run.database.reading(query) as connection:
        labels = connection.sql(query).to_arrow_table()
    found = labels.take(pc.index_in(pa.array(token_ids, pa.int64()), labels["token_id"]))
    return dict(zip(LABEL_COLUMNS, found.columns[1:], strict=True))

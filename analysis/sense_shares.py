"""How a word's clusters divide among the values of documents' fields."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..inputs.errors import InputError
from ..inputs.text.unicode import clean
from ..sql.named import as_dicts
from ..store.run import Run

# Fields whose values are combined.
Crossing = tuple[str, ...]

# Stands for the document's name, unless the metadata has a field of this name.
DOCUMENT = "document"
_SHARES = """
    WITH by_document AS (
        SELECT document_id, sense, count(*) AS count
        FROM assigned JOIN tokens USING (token_id) JOIN sentences USING (sentence_id) GROUP BY ALL
    ),
    counted AS (
        SELECT sense, sum(count)::BIGINT AS count, list_transform(
            $pointers::VARCHAR[],
            lambda pointer: coalesce(json_extract_string(fields, pointer), '(none)')
        ) AS vals
        FROM by_document JOIN (
            SELECT document_id, json_merge_patch(json_object('document', name), metadata) AS fields
            FROM documents
        ) USING (document_id)
        GROUP BY sense, vals
    ),
    totals AS (
        SELECT vals, sum(count) AS total, row_number() OVER (
            ORDER BY list_transform(vals, lambda one: (try_cast(one AS DOUBLE), one = '(none)', one))
        ) AS place
        FROM counted GROUP BY vals
    )
    SELECT $field AS field, array_to_string(vals, ', ') AS value, place, sense,
        coalesce(count, 0) AS count, coalesce(count, 0) / total AS share
    FROM totals CROSS JOIN (SELECT DISTINCT sense FROM assigned) LEFT JOIN counted USING (vals, sense)
    ORDER BY place, sense
"""


def find_fields(run: Run, wanted: Sequence[str]) -> tuple[Crossing, ...]:
    """Each is a field's name in any case, or several names with commas between them."""
    if not wanted:
        return ()
    with run.connect_corpus() as connection:
        keys = connection.execute("SELECT DISTINCT unnest(json_keys(metadata)) FROM documents").fetchall()
    fields = sorted({DOCUMENT, *(key for (key,) in keys)})
    spellings = {field.lower(): field for field in fields} | {field: field for field in fields}

    def field_of(name: str) -> str | None:
        return spellings.get(clean(name)) or spellings.get(clean(name).lower())

    def crossing(given: str) -> Crossing:
        names = [given] if field_of(given) else given.split(",")
        if unknown := [name for name in names if not field_of(name)]:
            raise InputError(
                f"--by {given}: the documents have no field {unknown[0]!r}. They have: {', '.join(fields)}."
            )
        return tuple(filter(None, map(field_of, names)))

    return tuple(dict.fromkeys(map(crossing, wanted)))


def share_rows(
    run: Run, fields: Crossing, token_ids: NDArray[np.integer], senses: NDArray[np.integer]
) -> list[dict[str, Any]]:
    """A row for every value and cluster. Values that are numbers sort as numbers."""
    pointers = ["/" + field.replace("~", "~0").replace("/", "~1") for field in fields]
    with run.connect_corpus() as connection:
        connection.register("assigned", pa.table({"token_id": token_ids, "sense": senses}))
        return as_dicts(connection.execute(_SHARES, {"pointers": pointers, "field": ", ".join(fields)}))

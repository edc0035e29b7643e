"""How a word's clusters divide among the values of documents' fields."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...store.database import as_dicts
from ...store.fields import json_pointer, metadata_fields, no_such_field, spelling_among
from ...store.run import StoredRun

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


def find_fields(run: StoredRun, wanted: Sequence[str]) -> tuple[Crossing, ...]:
    """Each is a field's name in any case, or several names with commas between them."""
    fields = sorted({DOCUMENT, *metadata_fields(run)}) if wanted else []

    def field_of(name: str) -> str:
        if (field := spelling_among(fields, name)) is None:
            raise no_such_field(name, fields)
        return field

    crossings = ([given] if spelling_among(fields, given) else given.split(",") for given in wanted)
    return tuple(dict.fromkeys(tuple(map(field_of, names)) for names in crossings))


def share_rows(
    run: StoredRun, fields: Crossing, token_ids: NDArray[np.integer], senses: NDArray[np.integer]
) -> list[dict[str, Any]]:
    """A row for every value and cluster. Values that are numbers sort as numbers."""
    values = {"pointers": list(map(json_pointer, fields)), "field": ", ".join(fields)}
    with run.new_database().reading(_SHARES) as connection:
        connection.register("assigned", pa.table({"token_id": token_ids, "sense": senses}))
        return as_dicts(connection.execute(_SHARES, values))

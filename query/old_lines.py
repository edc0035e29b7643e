"""The sentences and documents around some occurrences.

Each is fetched once: beside every occurrence, a long one would be copied many times.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..store.run import StoredRun
from ..wording import shortened
from .numerics import Rows

Texts = NDArray[np.object_]

# The bounds let DuckDB pass over most files.
_BY_ID = """
    SELECT {columns} FROM {row}s
    WHERE {row}_id BETWEEN $low AND $high AND {row}_id IN (SELECT unnest($ids::JSON::BIGINT[]))
    ORDER BY {row}_id
"""


@dataclass(frozen=True)
class Documents:
    """`ids` has each occurrence's document, and `places` its place in `names` and `records`."""

    ids: Rows
    places: NDArray[np.intp]
    names: Texts
    records: list[dict[str, Any]]


def documents_of(run: StoredRun, sentence_ids: Rows) -> Documents:
    sentences, sentence_of = _each_once(run, "sentence", "document_id", sentence_ids)
    ids = sentences["document_id"][sentence_of]
    documents, places = _each_once(run, "document", "name, metadata", ids)
    return Documents(ids, places, documents["name"], list(map(json.loads, documents["metadata"])))


def lines_of(run: StoredRun, sentence_ids: Rows, starts: Rows, ends: Rows, width: int | None) -> Texts:
    """Three rows: the text to the left of each span, its own, and that to its right."""
    sentences, sentence_of = _each_once(run, "sentence", "text", sentence_ids)
    texts, lines = sentences["text"][sentence_of], np.empty((3, len(starts)), object)
    reach = max(map(len, sentences["text"]), default=0) if width is None else int(width)
    spans = list(zip(texts, starts.tolist(), ends.tolist(), strict=True))
    lines[0] = [text[max(start - reach, 0) : start] for text, start, _ in spans]
    lines[1] = [text[start:end] for text, start, end in spans]
    lines[2] = [text[end : end + reach] for text, _, end in spans]
    return lines


def short_lines(run: StoredRun, sentence_ids: Rows, starts: Rows, ends: Rows, width: int) -> Texts:
    """As `lines_of`, with each side `shortened`."""
    lines = lines_of(run, sentence_ids, starts, ends, width + 1)
    for line in lines.T:
        line[0], line[2] = shortened(line[0], line[2], width)
    return lines


def _each_once(run: StoredRun, row: str, columns: str, ids: Rows) -> tuple[dict[str, Any], NDArray[np.intp]]:
    """The table's row for each distinct id, and the place of each id's row."""
    distinct, places = np.unique(ids, return_inverse=True)
    listed = distinct.tolist()
    values = {"ids": json.dumps(listed), "low": min(listed, default=0), "high": max(listed, default=0)}
    return run.database.columns(_BY_ID.format(columns=columns, row=row), values), places

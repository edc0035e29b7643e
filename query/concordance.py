"""Occurrences as people read them: in their sentences, with their annotations, labels and metadata.

Each sentence and document is fetched once. Beside every occurrence, a long one would be copied many times.
"""

import json
from collections import Counter
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..compute.progress import note
from ..errors import InputError
from ..sql.fields import typed_fields
from ..sql.word_forms import ANNOTATIONS, merged_index
from ..store.run import StoredRun
from ..store.schema import DOCUMENTS
from ..wording import shortened
from .columns import FIELD, OWN, annotations, quoted
from .labels import LABEL_COLUMNS, why_labels_are_behind
from .numerics import Integers
from .request import Request

if TYPE_CHECKING:
    import pandas as pd

Texts = NDArray[np.object_]

# The bounds let DuckDB pass over most files.
_BY_ID = """
    SELECT {columns} FROM ({rows})
    WHERE {row}_id BETWEEN $low AND $high AND {row}_id IN (SELECT unnest($ids::JSON::BIGINT[]))
    ORDER BY {row}_id
"""
# Marks the columns of lists and objects, which are JSON text in Arrow.
_NESTED = {b"bertspace": b"json"}
# The columns that `search` and `occurrences` add to a concordance.
_ADDED_LATER = frozenset(["cosine", "vector"])


def lines_of(run: StoredRun, rows: pa.Table, width: int | None, *, ellipsis: bool = False) -> Texts:
    """Return three arrays: the text to the left of each span, its own, and that to its right.

    `rows` has the columns `sentence_id`, `word_start` and `word_end`.
    """
    if width is not None and not (isinstance(width, Real) and width >= 0):
        raise InputError(f"width={width!r:.60}: it must be a number, and cannot be negative.")
    sentences, sentence_of = _each_once(run, "sentence", "text", rows["sentence_id"].to_numpy())
    texts = sentences["text"].to_pylist()
    # One character more shows whether a side was cut.
    reach = max(map(len, texts), default=0) if width is None else int(width) + ellipsis
    starts, ends = (rows[name].fill_null(0).to_pylist() for name in ("word_start", "word_end"))
    lines = np.empty((3, len(rows)), object)
    for at, (sentence, start, end) in enumerate(zip(sentence_of.tolist(), starts, ends, strict=True)):
        text = texts[sentence]
        left, right = text[max(start - reach, 0) : start], text[end : end + reach]
        if ellipsis and width is not None:
            left, right = shortened(left, right, width)
        lines[0, at], lines[1, at], lines[2, at] = left, text[start:end], right
    return lines


def concordance(
    request: Request,
    rows: pa.Table,
    width: int | None,
    *,
    layer: int | None = None,
    sheet: bool = False,
    reserved: frozenset[str] = frozenset(),
    labels: pa.Table | None = None,
) -> pa.Table:
    """Return the one table of occurrences that Python and every export give. `layer` chooses the clusters.

    A `sheet` can be filled in and given back. So its `word` is the text as it stands, its sides are cut
    between words, and `label` is the user's label even if a metadata field has that name. A field whose name
    is taken, or `reserved`, is called `metadata.NAME`. `labels` stand in for the run's table of that name.
    """
    run = request.run
    left, written, right = (
        pa.array(side, pa.string()) for side in lines_of(run, rows, width, ellipsis=sheet)
    )
    fields = typed_fields(run, DOCUMENTS, request.date_format)
    first = {"left": left, "word": written if sheet else rows["word"], "right": right, "query": rows["query"]}
    if labels is None:
        labels = stored_labels(run) if sheet else _labels_if_current(run)
    if labels is not None:
        found = labels.take(pc.index_in(rows["token_id"].cast(pa.int64()), labels["token_id"]))
        for name, column in zip(LABEL_COLUMNS, ("label", "source", "confidence"), strict=True):
            first[f"{OWN}.{name}" if name in fields and not sheet else name] = found[column]
    joined = _joined_columns(request, rows, layer)
    for name in ANNOTATIONS:
        if name in joined:
            first[name] = joined.pop(name)
        elif name in ("lemma", "pos") and name not in fields:
            first[name] = pa.nulls(len(rows), pa.string())

    sentences, sentence_of = _each_once(run, "sentence", "document_id", rows["sentence_id"].to_numpy())
    joined |= _mapped_columns(request, rows, _ADDED_LATER | reserved)
    last = {"document_id": sentences["document_id"].take(sentence_of), **joined}
    ids = ("target_id", "sentence_id", "token_id", "token_count")
    last |= {name: rows[name] for name in ids if name in rows.column_names}
    for name in ("segment", "position"):
        last[name] = pa.array(run.column(name).gather(rows["token_id"].to_numpy()).astype(np.int32))
    last |= {name: rows[name] for name in ("word_start", "word_end")}

    selected = ", ".join(["name", *(f"{field.sql} AS _{at}" for at, field in enumerate(fields.values()))])
    documents, document_of = _each_once(run, "document", selected, last["document_id"].to_numpy())
    names, *values = documents.take(document_of).columns
    first["document"] = names
    taken, nested = {*first, *last, *reserved, "vector"}, set()
    for field, column in zip(fields.values(), values, strict=True):
        name = field.name
        while name.lower() in taken or (name != field.name and name in fields):
            name = FIELD + name
        first[name] = column
        if field.reading.type == "JSON":
            nested.add(name)
    table = pa.table(first | last)
    return table.cast(pa.schema(f.with_metadata(_NESTED) if f.name in nested else f for f in table.schema))


def stored_labels(run: StoredRun) -> pa.Table:
    """Read the table of labels. It is refused while it is behind their file."""
    query = "SELECT token_id, label, source, confidence FROM labels"
    with run.database.reading(query) as connection:
        return connection.sql(query).to_arrow_table()


def as_frame(table: pa.Table) -> "pd.DataFrame":
    """Convert a concordance. Whole numbers stay whole where some are missing, and lists are lists."""
    import pandas as pd

    frame = table.to_pandas(date_as_object=False)
    for field, column in zip(table.schema, table.columns, strict=True):
        if field.metadata == _NESTED:
            frame[field.name] = pd.Series(map(_unpacked, column.to_pylist()), dtype=object)
        elif column.null_count and pa.types.is_integer(field.type):
            frame[field.name] = pd.array(column.to_pylist(), "Int64")
    return frame


def _unpacked(text: str | None) -> Any:
    try:
        return json.loads(text) if text and text[0] in "[{" else text
    except ValueError:
        return text


def _labels_if_current(run: StoredRun) -> pa.Table | None:
    """Return the labels, or None while they are refused. Whoever wants only lines or vectors gets those."""
    contents = run.contents()
    if reason := why_labels_are_behind(run.location, contents):
        note(f"The columns of labels are left out. {reason}")
        return None
    if "labels" in contents.stale:
        note("The spread labels are stale, and left out. `bertspace refresh RUN` renews them.")
    return stored_labels(run)


def _joined_columns(request: Request, rows: pa.Table, layer: int | None) -> dict[str, Any]:
    """Fetch the annotations, and the columns that results offer, such as `cluster`."""
    run, contents = request.run, request.run.contents()
    names = [] if request.unit == "targets" else annotations(run)
    for table in run.tables:
        if table.offers and contents.parts(table.name):
            names += [name for name, _ in table.offers if name not in LABEL_COLUMNS]
    if not names:
        return {}
    sql = [f"{OWN}.{name}" for name in names]
    with replace(request, layer=layer).reading(*sql, held=rows) as cursor:
        found = cursor.table(f"SELECT {', '.join(sql)} FROM {cursor.source} ORDER BY _row")
    return dict(zip(names, found.columns, strict=True))


def _mapped_columns(request: Request, rows: pa.Table, reserved: frozenset[str]) -> dict[str, Any]:
    """Fetch the current columns of `run.map`, except lists. One whose name is taken is called TABLE.NAME."""
    run = request.run
    tables = run.database.mapped_tables()
    holders = Counter(name.lower() for table in tables for name, _ in table.offers)
    sql = {}
    for table in tables:
        is_current = bool(run.contents().parts(table.name))
        for column in table.columns[1:]:
            if not is_current or column.type.endswith("[]"):
                continue
            is_shared = holders[column.name.lower()] > 1
            full_name = f"{table.name}.{column.name}"
            shown = full_name if is_shared or column.name.lower() in reserved else column.name
            sql[shown] = f"{OWN}.{quoted(full_name)}"
    if not sql:
        return {}
    with request.reading(*sql.values(), held=rows) as cursor:
        found = cursor.table(f"SELECT {', '.join(sql.values())} FROM {cursor.source} ORDER BY _row")
    return dict(zip(sql, found.columns, strict=True))


def _each_once(run: StoredRun, row: str, columns: str, ids: Integers) -> tuple[pa.Table, NDArray[np.intp]]:
    """Fetch the table's row for each distinct id, and return those with the place of each id's row."""
    distinct, places = np.unique(ids, return_inverse=True)
    listed = distinct.tolist()
    values = {"ids": json.dumps(listed), "low": min(listed, default=0), "high": max(listed, default=0)}
    merged = merged_index(run) if row == "sentence" else None
    rows = merged.sentences_with(distinct) if merged else f"FROM {row}s"
    query = _BY_ID.format(columns=columns, row=row, rows=rows)
    with run.database.reading("" if merged else rows) as connection:
        return connection.sql(query, params=values).to_arrow_table(), places

"""Occurrences with their context, metadata, labels and vectors, a batch at a time."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..analysis.groupings import label_needs
from ..analysis.label.current import Label, current_labels
from ..analysis.maps.facets import cluster_columns
from ..analysis.occurrences import absence, coverage_notes
from ..analysis.senses.tables import SENSES
from ..api.occurrences import tell_absences
from ..compute.progress import note, progress
from ..errors import InputError
from ..query.old_joins import annotations
from ..query.old_lines import documents_of, short_lines
from ..query.old_selection import Selection, matches, pooled
from ..sql.fields import json_pointer, metadata_fields
from ..store.arrays import cut
from ..store.given_labels import BEHIND
from ..store.run import StoredRun
from .options import ExportOptions
from .sheets import VECTOR, VECTOR_FIELD, Table

Columns = Mapping[str, NDArray[Any]]

_BATCH, _WORDS_NOTED = 8192, 10
_PLACE = ("token_id", "token_count", "sentence_id", "word_start", "word_end")
_ORDERED = """
    CREATE TEMP TABLE {table} AS FROM {table}_found
    ORDER BY sentence_id, token_id, word_start, word_end, query LIMIT {limit};
    DROP TABLE {table}_found;
    SELECT count(*) AS count FROM {table}
"""
# A whole number past 2⁵³ would change as a float, and in most programs as an integer too.
_KINDS = """
    SELECT DISTINCT CASE WHEN json_type(value) NOT LIKE '%BIGINT' THEN json_type(value)
        WHEN abs(value::DOUBLE) < 2 ** 53 THEN 'whole' ELSE 'VARCHAR' END AS kind
    FROM (SELECT metadata -> '{pointer}' AS value FROM documents) WHERE json_type(value) <> 'NULL'
"""


@dataclass(frozen=True)
class Chosen:
    """`count` occurrences, in corpus order in the temporary table `name`."""

    run: StoredRun
    options: ExportOptions
    name: str
    count: int

    def batches(self) -> Iterator[Columns]:
        with progress("exporting", self.count, "occurrences") as reach:
            for start, stop in cut((0, self.count), _BATCH):
                query = f"FROM {self.name} WHERE rowid >= {start} AND rowid < {stop} ORDER BY rowid"
                yield self.run.database.columns(query)
                reach(stop)

    def vectors(self, columns: Columns) -> NDArray[np.float32]:
        layer, pool = self.run.stored_layer(self.options.layer), self.options.pool or self.run.usual_pool
        return pooled(self.run, layer, columns["token_id"], columns["token_count"], pool)

    def table(self, *, vectors: bool, text: bool = False) -> Table:
        """`text` adds the three parts of the line as one, for viewers that show a single column."""
        run, labels, contents = self.run, current_labels(self.run), self.run.contents()
        if contents.labels_are_behind(run.location):
            note(f"The labels that were spread may be out of date. {BEHIND}")

        def batch(columns: Columns) -> pa.Table:
            tokens, layer = columns["token_id"].tolist(), run.stored_layer(self.options.layer)
            more = cluster_columns(run, tokens, layer) if contents.parts(SENSES.name) else {}
            rows = rows_of(run, columns, labels, self.options.context, more)
            if text:
                sides = (rows[name].to_pylist() for name in ("left", "word", "right"))
                rows = rows.append_column(
                    "text", pa.array(map("".join, zip(*sides, strict=True)), pa.string())
                )
            if not vectors:
                return rows
            flat = self.vectors(columns).ravel()
            bounds = np.arange(0, len(flat) + 1, run.header.dim, dtype=np.int32)
            return rows.append_column(VECTOR_FIELD, pa.ListArray.from_arrays(bounds, flat))

        return Table(map(batch, self.batches()), self.count)

    def concordance(self) -> Table:
        shown = ["left", "word", "right", "document"]
        return Table((one.select(shown) for one in self.table(vectors=False).batches), self.count)


@contextmanager
def choosing(run: StoredRun, options: ExportOptions) -> Iterator[Chosen]:
    """None at all is an error: an empty file would pass for a finding."""
    label_needs(run, options.where)
    run.stored_layer(options.layer)
    name, words = f"export_{uuid.uuid4().hex}", list(options.word)
    selection = Selection(
        word=words or None, pool=run.usual_pool, where=options.where, targets=options.targets
    )
    # A marked target is no row of `words`.
    columns = ", ".join([*_PLACE, "query", *([] if options.targets else annotations(run))])
    matches(run, selection, columns, blame=f"--where {options.where!r}", into=f"{name}_found")
    try:
        if words:
            present = run.database.columns(f"SELECT DISTINCT query FROM {name}_found")["query"]
            if not len(present) and not options.where:
                raise InputError(absence(run, words[0], targets=options.targets))
            tell_absences(run, selection, present)
        for text in coverage_notes(run, [] if options.targets else words[:_WORDS_NOTED]):
            note(text)
        (found,) = run.database.rows(_ORDERED.format(table=name, limit=options.limit or "NULL"))
        if not found["count"]:
            raise InputError(f"No occurrence meets --where {options.where!r}.")
        yield Chosen(run, options, name, found["count"])
    finally:
        run.database.rows(f"DROP TABLE IF EXISTS {name}; DROP TABLE IF EXISTS {name}_found")


def rows_of(
    run: StoredRun, columns: Columns, labels: Mapping[int, Label], context: int, more: Mapping[str, Any]
) -> pa.Table:
    """Every batch of a run has the same columns, of the same types."""
    tokens, documents = columns["token_id"], documents_of(run, columns["sentence_id"])
    lines = short_lines(run, columns["sentence_id"], columns["word_start"], columns["word_end"], context)
    marks = list(map(labels.get, tokens.tolist()))
    first = {
        name: pa.array(one, pa.string()) for name, one in zip(("left", "word", "right"), lines, strict=True)
    }
    first |= {
        "label": pa.array([one and one.label for one in marks], pa.string()),
        "label_source": pa.array([one and one.source for one in marks], pa.string()),
        "confidence": pa.array([one and one.confidence for one in marks], pa.float64()),
        # It shows, in an export that is given back, whether the user has changed the label.
        "guess": pa.array(
            [mark.label if mark and mark.source == "spread" else None for mark in marks], pa.string()
        ),
    }
    for name in (name for name in annotations(run) if name in columns and name != "head"):
        first[name] = pa.array(columns[name].tolist(), pa.string())
    first["document"] = pa.array(documents.names[documents.places], pa.string())
    last = {name: columns[name].astype(np.int64) for name in _PLACE}
    last |= {name: run.column(name).gather(tokens).astype(np.int64) for name in ("segment", "position")}
    fields, taken = metadata_fields(run), {*first, *last, *more, "text", VECTOR}
    taken.update(f"dim_{at}" for at in range(run.header.dim))
    for field in fields:
        name = field
        while name.lower() in taken or (name != field and name in fields):
            name = f"metadata.{name}"
        first[name] = _field(run, field, documents.records).take(documents.places)
    return pa.table({**first, **more, **last})


def _field(run: StoredRun, field: str, records: list[dict[str, Any]]) -> pa.Array:
    """A field with values of several kinds becomes text."""
    found = run.database.once(_KINDS.format(pointer=json_pointer(field).replace("'", "''")))
    kinds, values = {row["kind"] for row in found}, [record.get(field) for record in records]
    for kind, allowed in (("int64", {"whole"}), ("float64", {"whole", "DOUBLE"}), ("bool", {"BOOLEAN"})):
        if kinds and kinds <= allowed:
            return pa.array(values, kind)
    texts = [one if isinstance(one, str | None) else json.dumps(one, ensure_ascii=False) for one in values]
    return pa.array(texts, pa.string())

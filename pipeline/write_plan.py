"""The second half of the plan: it is written into the run, as its tables, columns and header."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..compute.cluster import current_cluster
from ..compute.progress import progress
from ..encoder.tokenizer import Numbers
from ..errors import DamageError
from ..store.arrays import ArrayWriter
from ..store.header import digest, write_header
from ..store.layout import COLUMNS, Store
from ..store.location import Location
from ..store.manifests import CORPUS, EarlierCorpus, Part, check_part, corpus_manifest
from ..store.results import Draft, new_draft
from ..store.schema import FILES, TYPES
from .entries import Rules
from .plan import Group, Plan
from .rows import Columns
from .saved_parts import load, save

_MODEL_COLUMNS = ("type_id", "segment", "position")
_READING = ("format", "encoding", "text_column", "span_column")
# A query for a few rows reads one row group of a file.
_ROW_GROUPS, _LEAST_ROWS = 16, 2048


def write_plan(plan: Plan, store: Store, *, is_new: bool) -> Store:
    """Write a whole plan. A store that is not new keeps its header, and with it the vectors that it has."""
    written = write_tables(plan, store)
    if not is_new:
        return store
    write_header(written.location, written.header)
    return written


def write_tables(plan: Plan, store: Store, earlier: Store | None = None) -> Store:
    """Write the corpus tables and the columns, for the rows that follow those of `earlier`.

    Return the store with what only the rows can tell: the number of types, and the inputs' checksum.
    """
    header = store.header
    parts, states = _kept_corpus(earlier) if earlier else ([], [])
    # The same plan has the same folder, so that a second try finds the files of the first.
    draft = new_draft(store, CORPUS, digest([header.fingerprints["plan"], plan.before["tokens"]]))
    writers = {
        name: ArrayWriter(store.column(name), earlier.column(name) if earlier else None) for name in COLUMNS
    }
    frequency = np.zeros(header.vocabulary, np.int64)
    checksum = hashlib.sha256()

    def count(columns: Columns) -> None:
        checksum.update(_model_input(columns))
        frequency[:] += np.bincount(columns["type_id"], minlength=len(frequency))

    for columns in _stored_columns(earlier) if earlier else ():
        count(columns)
    write_group = partial(_write_group, plan.rules, draft, plan.folder)
    groups = current_cluster().stream("write tables", write_group, plan.groups)
    with progress("write tables", header.tokens - plan.before["tokens"], "pieces") as reach, closing(groups):
        for written, columns in groups:
            parts += written
            count(columns)
            for name, writer in writers.items():
                writer.append(columns[name])
            reach(int(frequency.sum()) - plan.before["tokens"])
    for writer in writers.values():
        writer.flush()
    parts += [draft.write(TYPES, _types(plan.rules, frequency)), draft.write(FILES, _files(plan))]
    draft.commit(parts, options=header.settings, earlier=states)
    counts = header.provenance["counts"] | {"types": int(np.count_nonzero(frequency))}
    found = {"counts": counts, "inputs_sha256": checksum.hexdigest()}
    return Store(store.location, replace(header, provenance=header.provenance | found))


def inputs_checksum(plan: Plan) -> str:
    """Return the checksum of what the model would be given, to compare with that of stored vectors."""
    checksum = hashlib.sha256()
    for given in current_cluster().stream(
        "compare inputs", partial(_input_of_group, plan.rules), plan.groups
    ):
        checksum.update(given)
    return checksum.hexdigest()


def _kept_corpus(store: Store) -> tuple[list[Part], list[EarlierCorpus]]:
    """Return the files that the grown corpus begins with, and the states that it has grown from."""
    manifest = corpus_manifest(store.location, store.header)
    shared = [part for part in manifest.parts if part.table != TYPES.name]
    (types,) = (part for part in manifest.parts if part.table == TYPES.name)
    return shared, [*manifest.earlier, EarlierCorpus(manifest.fingerprint, len(shared), types)]


def _write_group(rules: Rules, draft: Draft, folder: Location, group: Group) -> tuple[list[Part], Columns]:
    """Write a group's file of each table as a task, unless a receipt shows that they are there."""
    rows = group.rows(rules)
    place = [draft.folder, group.number, [str(file) for file in group.files], group.skip, group.length]
    receipt = folder / f"{digest(place)}.written"
    if (saved := load(receipt)) is not None:
        with suppress(DamageError):
            parts = [Part(**fields) for fields in saved.to_pylist()]
            for part in parts:
                check_part(draft.run.location, part)
            return parts, rows.columns()
    parts = []
    for table, columns in rows.tables().items():
        length = len(columns[table.columns[0].name])
        if length or group.number == 0:
            group_rows = max(_LEAST_ROWS, length // _ROW_GROUPS + 1)
            parts.append(draft.write(table, columns, group.number, group_rows))
    save(receipt, pa.Table.from_pylist(list(map(asdict, parts))))
    return parts, rows.columns()


def _model_input(columns: Columns) -> bytes:
    return np.stack([columns[name] for name in _MODEL_COLUMNS], axis=1, dtype="<i8").tobytes()


def _input_of_group(rules: Rules, group: Group) -> bytes:
    return _model_input(group.rows(rules).columns())


def _stored_columns(store: Store) -> Iterator[Columns]:
    arrays = {name: store.column(name) for name in _MODEL_COLUMNS}
    for shard in range(arrays["type_id"].shards):
        yield {name: array.read(*array.span(shard)) for name, array in arrays.items()}


def _types(rules: Rules, frequency: Numbers) -> dict[str, Any]:
    cutter = rules.cutter
    seen = np.flatnonzero(frequency)
    special = [piece for frame in (cutter.first, cutter.second) for piece in frame.before + frame.after]
    if rules.marks and len(rules.marks.opening) == 1:  # the pieces of a mark that is spelt out are text too
        special += [*rules.marks.opening, *rules.marks.closing]
    return {
        "type_id": seen,
        "type": cutter.names(seen),
        "count": frequency[seen],
        "is_special": np.isin(seen, special),
    }


def _files(plan: Plan) -> list[dict[str, str | None]]:
    corpus = plan.recipe.corpus
    rows = []
    for source, checksum in zip(corpus.sources, corpus.checksums, strict=True):
        if source.name in plan.reached:
            reading = {name: source.settings.get(name) for name in _READING}
            notes = "\n".join(plan.log.files[source.name]) or None
            rows.append({"file_name": source.name, **reading, "sha256": checksum, "notes": notes})
    return rows

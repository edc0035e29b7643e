"""The second half of the plan: its groups become the corpus tables and the store's columns."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..compute.cluster import current_cluster
from ..compute.progress import progress
from ..errors import DamageError
from ..store.arrays import ArrayWriter
from ..store.header import Header, digest
from ..store.layout import COLUMNS, Store
from ..store.location import Location
from ..store.manifests import CORPUS, EarlierCorpus, Part, check_part, corpus_manifest
from ..store.results import Draft, new_draft
from ..store.schema import FILES, TYPES
from .entries import Rules
from .plan import Group, Plan
from .rows import Columns
from .staging import load, save

_FED = ("type_id", "segment", "position")
# A query for a few rows reads one row group of a file.
_ROW_GROUPS, _LEAST_ROWS = 16, 2048


def write_plan(plan: Plan, store: Store, earlier: Store | None = None) -> Header:
    """Write the rows that follow those of `earlier`. Returns the header, with what only they can tell."""
    header = store.header
    parts, states = _kept_corpus(earlier) if earlier else ([], [])
    # The same plan has the same folder, so that a second try finds the files of the first.
    draft = new_draft(store, CORPUS, digest([header.fingerprints["plan"], plan.before["tokens"]]))
    writers = {
        name: ArrayWriter(store.column(name), earlier.column(name) if earlier else None) for name in COLUMNS
    }
    frequency, checksum = np.zeros(header.vocabulary, np.int64), hashlib.sha256()

    def count(columns: Columns) -> None:
        checksum.update(_fed(columns))
        frequency[:] += np.bincount(columns["type_id"], minlength=len(frequency))

    for columns in _stored_columns(earlier) if earlier else ():
        count(columns)
    placed = current_cluster().stream(
        "write tables", partial(_place, plan.rules, draft, plan.folder), plan.groups
    )
    with progress("write tables", header.tokens - plan.before["tokens"], "pieces") as reach, closing(placed):
        for written, columns in placed:
            parts += written
            count(columns)
            for name, writer in writers.items():
                writer.append(columns[name])
            reach(int(frequency.sum()) - plan.before["tokens"])
    for writer in writers.values():
        writer.flush()
    cutter, seen = plan.rules.cutter, np.flatnonzero(frequency)
    controls = [piece for frame in (cutter.first, cutter.second) for piece in frame.before + frame.after]
    types = {"type_id": seen, "type": cutter.names(seen), "count": frequency[seen]}
    parts += [
        draft.write(TYPES, types | {"is_special": np.isin(seen, controls)}),
        draft.write(FILES, _files(plan)),
    ]
    draft.commit(parts, options=header.settings, earlier=states)
    counts = header.provenance["counts"] | {"types": len(seen)}
    found = {"counts": counts, "inputs_sha256": checksum.hexdigest()}
    return replace(header, provenance=header.provenance | found)


def inputs_checksum(plan: Plan) -> str:
    """Of what the model is fed: a plan that is made again must agree with the vectors already stored."""
    checksum = hashlib.sha256()
    for fed in current_cluster().stream("compare inputs", partial(_fed_by, plan.rules), plan.groups):
        checksum.update(fed)
    return checksum.hexdigest()


def _kept_corpus(store: Store) -> tuple[list[Part], list[EarlierCorpus]]:
    """Return the files that the grown corpus begins with, and the states that it has grown from."""
    manifest = corpus_manifest(store.location, store.header)
    shared = [part for part in manifest.parts if part.table != TYPES.name]
    (types,) = (part for part in manifest.parts if part.table == TYPES.name)
    return shared, [*manifest.earlier, EarlierCorpus(manifest.fingerprint, len(shared), types)]


def _place(rules: Rules, draft: Draft, folder: Location, group: Group) -> tuple[list[Part], Columns]:
    """A task: write a group's file of each table, unless they are there."""
    rows = group.rows(rules)
    place = [draft.folder, group.number, [str(file) for file in group.files], group.skip, group.length]
    receipt = folder / f"{digest(place)}.written"
    if (saved := load(receipt)) is not None:
        with suppress(DamageError):
            return list(_checked(draft.run.location, saved.to_pylist())), rows.columns()
    parts = []
    for table, columns in rows.tables().items():
        if (length := len(columns[table.columns[0].name])) or not group.number:
            parts.append(
                draft.write(table, columns, group.number, max(_LEAST_ROWS, length // _ROW_GROUPS + 1))
            )
    save(receipt, pa.Table.from_pylist(list(map(asdict, parts))))
    return parts, rows.columns()


def _checked(run: Location, parts: Iterable[dict[str, Any]]) -> Iterator[Part]:
    for fields in parts:
        check_part(run, part := Part(**fields))
        yield part


def _fed(columns: Columns) -> bytes:
    return np.stack([columns[name] for name in _FED], axis=1, dtype="<i8").tobytes()


def _fed_by(rules: Rules, group: Group) -> bytes:
    return _fed(group.rows(rules).columns())


def _stored_columns(store: Store) -> Iterator[Columns]:
    arrays = {name: store.column(name) for name in _FED}
    for shard in range(arrays["type_id"].shards):
        yield {name: array.read(*array.span(shard)) for name, array in arrays.items()}


def _files(plan: Plan) -> list[dict[str, str | None]]:
    return [
        {
            "file_name": source.name,
            **{
                name: source.settings.get(name)
                for name in ("format", "encoding", "text_column", "span_column")
            },
            "sha256": checksum,
            "notes": "\n".join(plan.log.files[source.name]) or None,
        }
        for source, checksum in zip(plan.corpus.sources, plan.corpus.checksums, strict=True)
        if source.name in plan.reached
    ]

"""Writes result tables, and commits them in one step."""

import hashlib
import io
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .database import check_tables
from .header import version
from .layout import Store
from .ledger import record
from .location import Location
from .manifests import CORPUS, EarlierCorpus, Manifest, Part, corpus_home, read_part, write_manifest
from .ownership import begin_result
from .schema import Table

# Columns by name, where a single value stands for every row; or rows.
Data = Mapping[str, Any] | Sequence[Mapping[str, Any]]

_ARROW = {
    "BIGINT": pa.int64(),
    "BIGINT[]": pa.list_(pa.int64()),
    "BOOLEAN": pa.bool_(),
    "BOOLEAN[]": pa.list_(pa.bool_()),
    "DOUBLE": pa.float64(),
    "DOUBLE[]": pa.list_(pa.float64()),
    "FLOAT[]": pa.list_(pa.float32()),
    "INTEGER": pa.int32(),
    "INTEGER[]": pa.list_(pa.int32()),
    "JSON": pa.string(),
    "VARCHAR": pa.string(),
    "VARCHAR[]": pa.list_(pa.string()),
}


@dataclass(frozen=True)
class Draft:
    """A result that is being written, in a folder that no reader knows yet."""

    run: Store
    name: str
    folder: str
    # What a reader of the result should know. Add to it outside the tasks.
    notes: list[str] = field(default_factory=list)

    def write(self, table: Table, data: Data, label: object = 0, group_rows: int | None = None) -> Part:
        """Write one file of a table. Give each file its own `label`. NaN is stored as NULL."""
        buffer = io.BytesIO()
        pq.write_table(arrow_table(table, data), buffer, group_rows, compression="zstd")
        content, path = buffer.getvalue(), f"{self.folder}/{table.name}-{label}.parquet"
        (self.run.location / path).write_bytes(content)
        return Part(table.name, path, len(content), hashlib.sha256(content).hexdigest())

    def commit(
        self,
        parts: Iterable[Part],
        *,
        options: Mapping[str, Any],
        needs: Iterable[Manifest] = (),
        earlier: Iterable[EarlierCorpus] = (),
        **described: Any,
    ) -> Manifest:
        """Replace the result of this name. It goes stale if one it `needs` is redone with other options.

        `described` are the further fields of its `Manifest`, such as `analysis` and `key`.
        """
        location = self.run.location
        manifest = Manifest(
            self.name,
            self.run.header.fingerprints["plan" if self.name == CORPUS else "vectors"],
            dict(options),
            {need.name: need.identity for need in needs},
            tuple(parts),
            tuple(self.notes),
            version("bertspace"),
            now(),
            tuple(earlier),
            **described,
        )
        check_tables(location, manifest.parts)
        written = [f"{self.folder}/{name}" for name in (location / self.folder).names()]
        record(location, written, instead_of=[f"{self.folder}/"])
        # The files being replaced stay until the next draft, for queries that are running now.
        write_manifest(corpus_home(location, self.run.header) if self.name == CORPUS else location, manifest)
        return manifest


def new_draft(run: Store, name: str, key: str | None = None) -> Draft:
    """Begin a result. `name` becomes a file name: build it from fixed words and digests, never a user's text.

    A draft with a digest as its `key` has what an earlier one with that key wrote.
    """
    assert name.replace("-", "_").isidentifier() and name.isascii(), name
    draft = Draft(run, name, f"tables/{name}/{(key or uuid.uuid4().hex)[:12]}")
    begin_result(run.location, name, draft.folder)
    return draft


def read_parts(run: Location, parts: Iterable[Part]) -> Any:
    """Read small files, checked, as one Arrow table."""
    return pa.concat_tables(pq.ParquetFile(pa.BufferReader(read_part(run, part))).read() for part in parts)


def columns_of(tables: Iterable[Table]) -> dict[str, dict[str, str]]:
    """Return the tables' columns and types, as a manifest records them."""
    return {table.name: {column.name: column.type for column in table.columns} for table in tables}


def arrow_schema(table: Table) -> Any:
    return pa.schema([(column.name, _ARROW[column.type]) for column in table.columns])


def arrow_table(table: Table, data: Data) -> Any:
    schema = arrow_schema(table)
    if not isinstance(data, Mapping):
        assert all(row.keys() <= set(schema.names) for row in data), f"a column is not in {table.name}"
        data = {name: [row.get(name) for row in data] for name in schema.names}
    assert data.keys() == set(schema.names), f"{table.name}: {data.keys() ^ set(schema.names)}"
    single = {name for name, values in data.items() if values is None or np.isscalar(values)}
    rows = next((len(values) for name, values in data.items() if name not in single), 1)
    columns = [
        pa.repeat(_column([data[column.name]], column.type)[0], rows)
        if column.name in single
        else _column(data[column.name], column.type)
        for column in schema
    ]
    return pa.table(columns, schema=schema)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _column(values: Any, kind: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.cast(kind)
    if isinstance(values, np.ndarray) and values.ndim == 2:
        offsets = np.arange(len(values) + 1) * values.shape[1]
        return pa.ListArray.from_arrays(offsets.astype(np.int32), values.astype(np.float32).ravel())
    return pa.array(values, kind, from_pandas=True)

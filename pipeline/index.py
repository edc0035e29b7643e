"""The index stage: row numbers sorted by type, segment and position."""

import numpy as np

from ..store.arrays import ArrayWriter
from ..store.database import Database
from ..store.layout import INDEX, Store
from ..store.manifests import corpus_manifest
from ..store.schema import TOKENS
from ..store.word_types import read_types

_SORTED = (
    'SELECT token_id AS "row", segment, position FROM tokens ORDER BY type_id, segment, position, token_id'
)


def write_index(store: Store) -> None:
    writers = {name: ArrayWriter(store.index(name)) for name in INDEX}
    counts = np.zeros(store.header.vocabulary + 1, np.int64)
    parts = corpus_manifest(store.location, store.header).parts
    with Database.of_parts(store.location, [TOKENS], parts).reading() as database:
        # DuckDB sorts on disk beyond this. One merge of sorted runs needs memory as the root of the rows.
        megabytes = max(64, round(16 * (store.header.tokens / 1e6) ** 0.5))
        database.execute(f"SET memory_limit = '{megabytes}MB'; SET threads = 1")
        for batch in database.sql(_SORTED).to_arrow_reader(1 << 17):
            for name, writer in writers.items():
                writer.append(batch[name].to_numpy())
    types = read_types(store)
    counts[types.ids + 1] = types.counts
    offsets = ArrayWriter(store.offsets)
    offsets.append(np.cumsum(counts))
    for writer in (*writers.values(), offsets):
        writer.flush()
    store.write_layers()

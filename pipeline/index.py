"""The last steps of making a store: sorting its rows by word piece, and publishing its header."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from ..compute.cluster import current_cluster
from ..compute.progress import note
from ..encoder.source import ModelSource
from ..sql.word_forms import merge_index
from ..store.arrays import ArrayWriter
from ..store.database import Database
from ..store.header import write_header
from ..store.layout import INDEX, Store
from ..store.manifests import corpus_manifest
from ..store.schema import TOKENS
from ..store.word_types import read_types, unknown_pieces
from .damage import array_damage, metadata_damage
from .encode import Encoded, measure_drift

_SORTED = (
    'SELECT token_id AS "row", segment, position FROM tokens ORDER BY type_id, segment, position, token_id'
)


def index_and_publish(store: Store, source: ModelSource, encoded: Encoded) -> None:
    """Write the indexes unless they are whole, and then the header, unless nothing has changed."""
    if array_damage(store.index_arrays()):
        current_cluster().call("index", partial(write_index, store))
    merge_index(store)
    if store.header.complete and not encoded.new_shards and not metadata_damage(store):
        return
    drift = measure_drift(store, source, encoded)
    found = {"encoded_by": encoded.ways, "drift": asdict(drift) if drift else None}
    header = replace(store.header, complete=True, provenance=store.header.provenance | found)
    # Until now Zarr has seen no array here, so it could not take unwritten shards for data. After an append
    # it sees them again once `finish_append` has put every file in its place.
    write_header(store.location, header, None if header.aside else store.nodes())


def write_index(store: Store) -> None:
    """Write the row numbers sorted by type, segment and position, and where each type's begin."""
    writers = {name: ArrayWriter(store.index(name)) for name in INDEX}
    parts = corpus_manifest(store.location, store.header).parts
    with Database.of_parts(store.location, [TOKENS], parts).reading() as connection:
        # DuckDB sorts on disk beyond this. One merge of sorted runs needs memory as the root of the rows.
        megabytes = max(64, round(16 * (store.header.tokens / 1e6) ** 0.5))
        connection.execute(f"SET memory_limit = '{megabytes}MB'; SET threads = 1")
        for batch in connection.sql(_SORTED).to_arrow_reader(1 << 17):
            for name, writer in writers.items():
                writer.append(batch[name].to_numpy())
    types = read_types(store)
    counts = np.zeros(store.header.vocabulary + 1, np.int64)
    counts[types.ids + 1] = types.counts
    offsets = ArrayWriter(store.offsets)
    offsets.append(np.cumsum(counts))
    for writer in (*writers.values(), offsets):
        writer.flush()
    store.write_layers()


def with_unknown_pieces(store: Store) -> Store:
    """Tell the user what the model cannot spell, before hours of encoding, and keep it for the header."""
    unknown = unknown_pieces(store)
    if unknown:
        note(unknown.warning or f"{unknown}.")
    found: dict[str, Any] = {"unknown": asdict(unknown) if unknown else None}
    return Store(store.location, replace(store.header, provenance=store.header.provenance | found))

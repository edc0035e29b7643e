"""A store of any size with no model: pairs of 2 x 25 tokens, Zipf's law over types, and Gaussian clusters."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.pipeline.index import write_index
from bertspace.pipeline.options import SHARD_ROWS as SHARD_ROWS
from bertspace.store.arrays import cut
from bertspace.store.header import Header, write_header
from bertspace.store.layout import COLUMNS, Store
from bertspace.store.location import Location
from bertspace.store.manifests import CORPUS
from bertspace.store.results import new_draft
from bertspace.store.schema import TOKENS, TYPES

SENTENCE = 25
# Centres have unit variance in each dimension, and so has the noise around them.
NOISE = 1.0


def synthetic_store(folder: Path, rows: int, dim: int, types: int) -> Store:
    """All but the index."""
    prints, settings = dict.fromkeys(("corpus", "plan", "vectors"), "synthetic"), {"max_length": 2 * SENTENCE}
    header = Header(rows, dim, (1,), "float16", SHARD_ROWS, types, prints, settings, {"model": {"depth": 1}})
    store, generator = Store(Location.of(folder), header), np.random.default_rng(0)
    draft, parts, counts = new_draft(store, CORPUS), [], np.zeros(types, np.int64)
    centres, weights = generator.standard_normal((types, dim), np.float32), 1 / np.arange(1, types + 1)
    for number, span in enumerate(cut((0, rows), store.column("type_id").shard_rows)):
        row = np.arange(*span)
        type_id = generator.choice(types, len(row), p=weights / weights.sum())
        columns = {
            "type_id": type_id,
            "segment": row // SENTENCE % 2,
            "position": row % (2 * SENTENCE),
            "input_id": row // (2 * SENTENCE),
            "sentence_id": row // SENTENCE,
            "special": np.zeros(len(row), bool),
        }
        for name in COLUMNS:
            store.column(name).write(number, columns.get(name, np.ones(len(row), bool)))
        blank = dict.fromkeys(("type", "word_id", "char_start", "char_end"))
        parts.append(draft.write(TOKENS, columns | blank | {"token_id": row}, number))
        counts += np.bincount(type_id, minlength=types)
        for low, high in cut((0, len(row)), SHARD_ROWS):
            noise = generator.standard_normal((high - low, dim), np.float32) * NOISE
            store.vectors().write((span[0] + low) // SHARD_ROWS, centres[type_id[low:high]] + noise)
    seen = np.flatnonzero(counts)
    table = {"type_id": seen, "type": seen.astype(str).tolist(), "count": counts[seen], "is_special": False}
    draft.commit([*parts, draft.write(TYPES, table)], options={})
    return store


def finished_store(folder: Path, rows: int, dim: int, types: int) -> Path:
    store = synthetic_store(folder, rows, dim, types)
    with computing(ComputeOptions()):
        write_index(store)
    write_header(store.location, replace(store.header, complete=True), store.nodes())
    return folder

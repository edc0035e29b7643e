"""The stages that follow the plan: encode and index."""

from dataclasses import asdict
from functools import partial
from typing import Any

from ..compute.cluster import current_cluster
from ..compute.progress import note, stage
from ..encoder.device import bfloat16_advice
from ..store.header import Header, read_header
from ..store.layout import Store
from ..store.word_types import Unknown, unknown_pieces
from .agreement import measure_agreement
from .damage import array_damage, metadata_damage
from .encode import EncodeJob, encode_missing
from .index import write_index
from .recipe import Recipe

Ways = list[dict[str, str]]


def complete(store: Store, recipe: Recipe) -> None:
    """Make whatever is missing or damaged of a planned store."""
    unknown = told_unknown(store)
    ways, encoded = stage("encode", partial(encode_from, store, recipe, 0))

    def index() -> None:
        make_index(store)
        header = read_header(store.location)
        if encoded or not header or not header.complete or metadata_damage(store):
            store.declare_complete(full_provenance(store, recipe, ways, unknown))

    stage("index", index)


def expect_encoding(recipe: Recipe, header: Header, pieces: int) -> None:
    cluster, row = current_cluster(), len(header.layers) * header.dim
    cluster.expect_reading(row * (pieces or header.tokens))
    cluster.expect_model(recipe.source, pieces, more_bytes=4 * row * header.shard_rows)
    options = recipe.options
    work = pieces * max(header.layers) // recipe.source.depth  # the pass stops at the highest layer
    advice = cluster.sees_files and bfloat16_advice(recipe.source, work, cluster.device, options.precision)
    if advice and not options.append:  # which cannot change the precision
        note(advice)


def told_unknown(store: Store) -> Unknown | None:
    if unknown := unknown_pieces(store):
        note(unknown.warning or f"{unknown}.")
    return unknown


def encode_from(store: Store, recipe: Recipe, row: int) -> tuple[Ways, int]:
    """The shards from the one with this row on. Returns the ways they were made in, and how many are new."""
    for name in ("store.zarr", "marks", "tables"):
        (store.location / name).sweep()
    shards = range(row // store.header.shard_rows, store.vectors().shards)
    return encode_missing(store, encode_job(recipe), shards)


def make_index(store: Store) -> None:
    if array_damage(store.index_arrays()):
        current_cluster().call("index", partial(write_index, store))


def full_provenance(store: Store, recipe: Recipe, ways: Ways, unknown: Unknown | None) -> dict[str, Any]:
    drift = None
    if any(way["precision"] != "float32" for way in ways):
        measure = partial(measure_agreement, store, encode_job(recipe))
        drift = current_cluster().call("measure drift", measure, on_device=True)
        note(
            f"Against float32, on {drift.tokens:,} tokens: "
            f"mean cosine {drift.mean_cosine:.6f}, least {drift.least_cosine:.6f}."
        )
    found = {"encoded_by": ways, "drift": drift and asdict(drift), "unknown": unknown and asdict(unknown)}
    return store.header.provenance | found


def encode_job(recipe: Recipe) -> EncodeJob:
    cluster = current_cluster()
    return EncodeJob(recipe.source, cluster.device, recipe.options.precision)

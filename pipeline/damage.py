"""Finds damage by reading every byte. Each function describes what it finds, and none needs the model."""

import json
from collections.abc import Callable, Iterable
from functools import partial

from ..errors import DamageError
from ..store.arrays import ShardedArray
from ..store.header import later_header, repair_command
from ..store.layout import Store
from ..store.manifests import check_part, corpus_manifest, read_manifest
from ..store.ownership import result_names


def plan_damage(store: Store) -> list[str]:
    """Check the corpus tables and the store's columns, which only the corpus can give again."""

    def tables() -> None:
        for part in corpus_manifest(store.location, store.header).parts:
            check_part(store.location, part)

    return _failures([tables]) + array_damage(store.plan_arrays())


def array_damage(arrays: Iterable[ShardedArray]) -> list[str]:
    return _failures(partial(array.check, shard) for array in arrays for shard in range(array.shards))


def vector_damage(store: Store, shard: int) -> list[str]:
    return _failures(partial(store.vectors(layer).check, shard) for layer in store.header.layers)


def metadata_damage(store: Store) -> list[str]:
    """Check Zarr's own metadata, which bertspace's reader does not use but xarray does.

    The last step of an append removes it and writes it anew, so it is not looked for in between.
    """
    if store.header.aside:
        return []

    def check(name: str, node: object) -> None:
        file = store.location / f"store.zarr/{name}/zarr.json"
        try:
            root = json.loads((store.location / "store.zarr/zarr.json").read_bytes())
            sound = json.loads(file.read_bytes()) == node == root["consolidated_metadata"]["metadata"][name]
        except (FileNotFoundError, ValueError, KeyError):
            sound = False
        if not sound and not later_header(store.location, store.header):
            raise DamageError(f"{file} is missing or altered. `{repair_command(store.location)}` mends it.")

    return _failures(partial(check, name, node) for name, node in store.nodes().items())


def result_damage(store: Store) -> list[str]:
    def check(name: str) -> None:
        if manifest := read_manifest(store.location, name):
            for part in manifest.parts:
                check_part(store.location, part)

    return _failures(partial(check, name) for name in result_names(store.location))


def _failures(checks: Iterable[Callable[[], object]]) -> list[str]:
    found = []
    for check in checks:
        try:
            check()
        except DamageError as error:
            found.append(str(error))
    return found

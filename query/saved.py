"""Facts about a store that are computed when they are first needed, and then kept in the run."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pyarrow as pa

from ..errors import DamageError, StoreError
from ..store.layout import Store
from ..store.location import Location
from ..store.lock import writing
from ..store.manifests import Manifest, Part, check_part, read_manifest
from ..store.permissions import made_from
from ..store.results import arrow_table, columns_of, new_draft, read_parts
from ..store.run import StoredRun
from ..store.schema import Table

_MOST_UNSAVED = 32
# The facts of runs that could not be written, by run, vectors and name.
_unsaved: dict[tuple[Location, str, str], "SavedFiles"] = {}


@dataclass(frozen=True)
class Computed:
    """A fact's rows, as numbered blocks of columns, with `figures` and `notes` for the manifest."""

    blocks: Iterable[tuple[int, Mapping[str, Any]]]
    figures: Mapping[str, Any]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class SavedFiles:
    """A fact's blocks by their numbers. With a `manifest` they are files, and without one in memory."""

    run: Location
    blocks: Mapping[int, Any]
    manifest: Manifest | None

    def read(self, number: int) -> pa.Table:
        block = self.blocks[number]
        return _read(self.run, block) if self.manifest else block


def saved_manifest(store: Store, name: str) -> Manifest | None:
    """Return the manifest of this name, if it is of these vectors."""
    with suppress(DamageError):
        manifest = read_manifest(store.location, name)
        if manifest and manifest.fingerprint == store.header.fingerprints["vectors"]:
            return manifest
    return None


def whole_result(store: Store, name: str, fits: Callable[[Manifest], bool] = bool) -> Manifest | None:
    """Return the result of this name, if it is of these vectors, `fits`, and has undamaged files.

    The files are checked last, since that reads every byte.
    """
    manifest = saved_manifest(store, name)
    if manifest is None or not fits(manifest):
        return None
    try:
        for part in manifest.parts:
            check_part(store.location, part)
    except DamageError:
        return None
    return manifest


def saved(
    store: Store, name: str, table: Table, compute: Callable[[], Computed], *, check: bool = True
) -> SavedFiles:
    """Return the fact of this name, and compute it first if the run lacks it.

    With `check`, the saved files are held against their checksums, and computed again if they are damaged.
    Where the run is read-only, or another command holds it, this process keeps the fact in memory.
    """
    manifest = whole_result(store, name) if check else saved_manifest(store, name)
    if manifest:
        return _files_of(store, manifest)
    key = (store.location, store.header.fingerprints["vectors"], name)
    with ExitStack() as stack:
        try:
            stack.enter_context(writing(store.location))
        except (StoreError, OSError):
            if key not in _unsaved:
                if len(_unsaved) >= _MOST_UNSAVED:
                    _unsaved.clear()
                blocks = {number: arrow_table(table, columns) for number, columns in compute().blocks}
                _unsaved[key] = SavedFiles(store.location, blocks, None)
            return _unsaved[key]
        stack.enter_context(made_from(store.location.url))
        computed = compute()
        draft = new_draft(store, name)
        draft.notes.extend(computed.notes)
        parts = [draft.write(table, columns, number) for number, columns in computed.blocks]
        manifest = draft.commit(parts, options=computed.figures, columns=columns_of([table]))
        if isinstance(store, StoredRun):
            store.save_views()
        return _files_of(store, manifest)


@lru_cache(maxsize=2)
def _read(run: Location, part: Part) -> pa.Table:
    return read_parts(run, [part]).combine_chunks()


def _files_of(store: Store, manifest: Manifest) -> SavedFiles:
    parts = {int(part.path.rpartition("-")[2].removesuffix(".parquet")): part for part in manifest.parts}
    return SavedFiles(store.location, parts, manifest)

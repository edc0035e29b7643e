"""The word pieces that occur in a run."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from .layout import Store
from .location import Location
from .manifests import Part, corpus_manifest
from .results import read_parts


@dataclass(frozen=True)
class Types:
    """`ids` ascend."""

    ids: NDArray[np.int64]
    names: NDArray[np.object_]
    counts: NDArray[np.int64]
    special: NDArray[np.bool_]

    @cached_property
    def id_of(self) -> dict[str, int]:
        return dict(zip(self.names.tolist(), self.ids.tolist(), strict=True))

    def names_of(self, type_ids: NDArray[np.integer]) -> NDArray[np.object_]:
        return self.names[np.searchsorted(self.ids, type_ids)]


def read_types(store: Store) -> Types:
    parts = corpus_manifest(store.location, store.header).parts
    return _read(store.location, tuple(part for part in parts if part.table == "types"))


@lru_cache(maxsize=4)
def _read(run: Location, parts: tuple[Part, ...]) -> Types:
    table = read_parts(run, parts)
    return Types(*(table[name].to_numpy() for name in ("type_id", "type", "count", "is_special")))

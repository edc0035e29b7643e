"""The nearest label by cosine, and how well that does on the examples. docs/labels.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...query.numerics import Floats, Rows, ratio, sums_by, unit
from ...query.old_selection import pooled
from ...store.layout import Store
from ..space import Space, space_of

# An occurrence may lie this many of the examples' standard deviations beyond their mean distance.
_DEVIATIONS = 3
_LEAST_DISTANCES = 3


@dataclass(frozen=True)
class Reader:
    """Gives occurrences' vectors, added up over the layers and scaled to length 1."""

    store: Store
    spaces: dict[int, Space]

    def __call__(self, rows: Rows, counts: Rows) -> Floats:
        store, layers = self.store, self.spaces.items()
        return unit(
            np.sum([space(pooled(store, at, rows, counts, store.usual_pool)) for at, space in layers], 0)
        )


class Readers:
    """Makes a `Reader` for any layers and space. A space costs a scan, so each is measured once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._spaces: dict[tuple[int, str], Space] = {}

    def __call__(self, layers: Sequence[int], space: str) -> Reader:
        for layer in layers:
            if (layer, space) not in self._spaces:
                self._spaces[layer, space] = space_of(self._store, layer, space)
        return Reader(self._store, {layer: self._spaces[layer, space] for layer in layers})


@dataclass(frozen=True)
class Classifier:
    """`centres` has each label's direction. An occurrence farther than `reach` from all is unlike them."""

    centres: Floats
    reach: float

    def __call__(self, vectors: Floats) -> tuple[Rows, Floats, NDArray[np.bool_]]:
        """The nearest labels, the confidence in each, and whether it is within reach."""
        distances = np.maximum(1 - vectors @ self.centres.T, 0)
        nearest, second = np.sort(np.column_stack([distances, np.full(len(vectors), np.inf)]))[:, :2].T
        rival = second if len(self.centres) > 1 else self.reach
        confidence = np.nan_to_num(1 - ratio(nearest, rival)).clip(0, 1)
        return distances.argmin(axis=1), confidence, nearest <= self.reach


@dataclass(frozen=True)
class Examples:
    """Their directions, their labels' numbers, and numbers that are the same for copies of one use."""

    vectors: Floats
    labels: Rows
    twins: Rows

    def classifier(self, *, label_all: bool) -> Classifier:
        return Classifier(unit(self._sums), np.inf if label_all else self._reach())

    @cached_property
    def held_out(self) -> Any:
        """(example, label): its distance to each, with it and its twins left out. NaN where none is left."""
        distances, count = np.empty((len(self.labels), len(self._sums))), self.twins.max() + 1
        for label, total in enumerate(self._sums):
            own = (self.labels == label).astype(np.float64)
            rest = total - sums_by(self.twins, self.vectors, count, own)[self.twins]
            left = own.sum() - np.bincount(self.twins, own)[self.twins]
            distances[:, label] = np.where(left > 0, 1 - np.vecdot(self.vectors, unit(rest)), np.nan)
        return distances

    @cached_property
    def _sums(self) -> Floats:
        return sums_by(self.labels, self.vectors, self.labels.max() + 1)

    def _reach(self) -> float:
        """As far as another sense lies, or as examples stray from their own, whichever is more."""
        own = self.labels[:, None] == np.arange(len(self._sums))
        firsts = np.unique(self.twins, return_index=True)[1]
        near, far = (self.held_out[firsts][one[firsts]] for one in (own, ~own))
        near, far = near[np.isfinite(near)], far[np.isfinite(far)]
        stray = near.mean() + _DEVIATIONS * near.std(ddof=1) if len(near) >= _LEAST_DISTANCES else -np.inf
        return float(max(stray, np.median(far) if len(far) else -np.inf))

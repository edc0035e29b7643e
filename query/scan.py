"""The one scan: a statistic of each block of rows, added up in the rows' order.

A statistic is a function from a `Block` to anything that `+` adds: a number, an array, `GroupSums`,
`TableRows`, or a tuple of those. It goes to the workers, so it is a module's function, or a `partial` of one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..compute.cluster import current_cluster
from ..store.arrays import Span, cut
from ..store.layout import Store
from ..store.manifests import Part
from ..store.results import Draft
from ..store.schema import Table
from .numerics import Floats, sums_by, widened

Tally = TypeVar("Tally")

_BLOCK_SHARDS = 2
_MOST_TASKS = 2048


@dataclass(frozen=True)
class Block:
    """Rows `start` to `stop`, which are whole inputs. Each array is read once, whoever asks for it."""

    store: Store
    layer: int | None
    start: int
    stop: int
    _columns: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def rows(self) -> NDArray[np.int64]:
        return np.arange(self.start, self.stop)

    def column(self, name: str) -> NDArray[Any]:
        """One of `store.layout.COLUMNS`, such as `type_id` or `special`."""
        if name not in self._columns:
            self._columns[name] = self.store.column(name).read(self.start, self.stop)
        return self._columns[name]

    @cached_property
    def stored(self) -> NDArray[Any]:
        """(row, dim), in the stored type."""
        return self.store.vectors(self.layer).read(self.start, self.stop)

    def vectors(self, which: slice | NDArray[Any] = slice(None)) -> NDArray[np.float32]:
        """Do not change them: they may be those that the next statistic gets."""
        return widened(self.stored[which])


@dataclass(frozen=True)
class GroupSums:
    """`sums` has a row for each of `keys`, which ascend."""

    keys: NDArray[Any]
    sums: Floats

    @classmethod
    def of(cls, keys: NDArray[Any], values: NDArray[Any]) -> "GroupSums":
        """`values` is (row, measure), and `keys` has each row's group."""
        distinct, groups = np.unique(keys, return_inverse=True)
        return cls(distinct, sums_by(groups, values, len(distinct)))

    def __add__(self, other: "GroupSums") -> "GroupSums":
        keys = np.union1d(self.keys, other.keys)
        sums = np.zeros((len(keys), self.sums.shape[1]))
        sums[np.searchsorted(keys, self.keys)] = self.sums
        sums[np.searchsorted(keys, other.keys)] += other.sums
        return GroupSums(keys, sums)


@dataclass(frozen=True)
class RunningSums(GroupSums):
    """It has every key from the start, and so adds in place. For sums that are too large to copy."""

    @classmethod
    def zero(cls, keys: NDArray[Any], measures: int) -> "RunningSums":
        return cls(keys, np.zeros((len(keys), measures)))

    def __add__(self, other: GroupSums) -> "RunningSums":
        self.sums[np.searchsorted(self.keys, other.keys)] += other.sums
        return self


@dataclass(frozen=True)
class TableRows:
    """Rows of a table that is too large to gather. Each task writes its own, and `parts` are the files."""

    draft: Draft
    table: Table
    label: str
    unwritten: tuple[dict[str, NDArray[Any]], ...]
    parts: tuple[Part, ...] = ()

    @classmethod
    def of(cls, draft: Draft, table: Table, block: Block, columns: dict[str, NDArray[Any]]) -> "TableRows":
        return cls(draft, table, f"{block.layer}-{block.start}", (columns,))

    def __add__(self, other: "TableRows") -> "TableRows":
        return replace(self, unwritten=self.unwritten + other.unwritten, parts=self.parts + other.parts)

    def written(self) -> "TableRows":
        columns = {name: np.concatenate([one[name] for one in self.unwritten]) for name in self.unwritten[0]}
        return replace(self, unwritten=(), parts=(self.draft.write(self.table, columns, self.label),))


def scan(
    name: str,
    store: Store,
    layer: int | None,
    statistic: Callable[[Block], Tally],
    *,
    on_device: bool = False,
    onto: Tally | None = None,
) -> Tally:
    """The cuts and the order of the sums depend on the store alone, so no number depends on the cluster.

    The first block's statistic is added `onto` this, if it is given.
    """
    cluster, header = current_cluster(), store.header
    cluster.expect_reading(header.tokens * header.dim)
    blocks = -(-store.vectors().shards // (_BLOCK_SHARDS * _MOST_TASKS))
    spans = cut((0, header.tokens), blocks * _BLOCK_SHARDS * header.shard_rows)
    sizes = [stop - start for start, stop in spans]
    task = partial(_task, store, layer, statistic)
    tallies = cluster.map(name, task, spans, sizes=sizes, unit="tokens", on_device=on_device)
    total: Any = reduce(_added, tallies, onto)
    return cast(Tally, total)


def together(*statistics: Callable[[Block], Any]) -> Callable[[Block], tuple[Any, ...]]:
    """Several statistics from one read of the shards."""
    return partial(_each, statistics)


def _each(statistics: tuple[Callable[[Block], Any], ...], block: Block) -> tuple[Any, ...]:
    return tuple(statistic(block) for statistic in statistics)


def _task(store: Store, layer: int | None, statistic: Callable[[Block], Any], span: Span) -> Any:
    """An input belongs to the block that holds its first row. None if no input begins in these rows."""
    bounds = (map(store.next_input, one) for one in cut(span, _BLOCK_SHARDS * store.header.shard_rows))
    tallies = (statistic(Block(store, layer, start, stop)) for start, stop in bounds if start < stop)
    return _written(reduce(_added, tallies, None))


def _added(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return _like(first, map(_added, first, second)) if isinstance(first, tuple) else first + second


def _written(tally: Any) -> Any:
    if isinstance(tally, tuple):
        return _like(tally, map(_written, tally))
    return tally.written() if isinstance(tally, TableRows) else tally


def _like(model: tuple[Any, ...], items: Any) -> Any:
    """A named tuple stays one."""
    return getattr(model, "_make", tuple)(items)

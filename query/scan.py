"""The one scan: a statistic of each block of rows, added up in the rows' order.

A statistic is a function from a `Block` to anything that `+` adds: a number, an array, `GroupSums`,
`TableRows`, or a tuple of those. It goes to the workers, so it is a module's function, or a `partial` of one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..compute.cluster import current_cluster
from ..store.arrays import Span, cut
from ..store.layout import Store
from ..store.manifests import Part
from ..store.results import Draft
from ..store.schema import Table
from .numerics import Floats, sums_by, widened

if TYPE_CHECKING:
    import torch

Tally = TypeVar("Tally")

_BLOCK_SHARDS = 2
_MOST_TASKS = 2048


@dataclass(frozen=True)
class Block:
    """The rows from `start` to `stop`, which are whole inputs, or whole sentences of running documents.

    Each array is read once, whoever asks.
    """

    store: Store
    layer: int | None
    start: int
    stop: int
    _columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    _tensors: dict["torch.device", "torch.Tensor"] = field(default_factory=dict)

    @property
    def rows(self) -> NDArray[np.int64]:
        return np.arange(self.start, self.stop)

    def column(self, name: str) -> NDArray[Any]:
        """Return one of `store.layout.COLUMNS`, such as `type_id` or `special`."""
        if name not in self._columns:
            self._columns[name] = self.store.column(name).read(self.start, self.stop)
        return self._columns[name]

    @cached_property
    def stored(self) -> NDArray[Any]:
        """The block's vectors as (row, dim), in the type that they are stored in."""
        return self.store.vectors(self.layer).read(self.start, self.stop)

    def stored_on(self, device: "torch.device") -> "torch.Tensor":
        """Return `stored` as a tensor on a device. It is sent there once, whoever asks: do not change it."""
        import torch

        if device not in self._tensors:
            self._tensors[device] = torch.from_numpy(self.stored).to(device)
        return self._tensors[device]

    def vectors(self, which: slice | NDArray[Any] = slice(None)) -> NDArray[np.float32]:
        """Return some vectors in float32. Do not change them: the next statistic may get the same array."""
        return widened(self.stored[which])


@dataclass(frozen=True)
class GroupSums:
    """Sums by group, which `+` merges. `sums` has a row for each of `keys`, which ascend."""

    keys: NDArray[Any]
    sums: Floats

    @classmethod
    def of(cls, keys: NDArray[Any], values: NDArray[Any]) -> "GroupSums":
        """Add up `values`, which is (row, measure), by the group that `keys` has for each row."""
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
    """Sums by group that are too large to copy. They have every key from the start, and so add in place."""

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
        """Write the rows that are held to one file."""
        names = self.unwritten[0]
        columns = {name: np.concatenate([rows[name] for rows in self.unwritten]) for name in names}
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
    """Compute a statistic of every block of a layer on the cluster, and return the sum.

    The cuts and the order of the sums depend on the store alone, so no number depends on the cluster. `name`
    is shown with the progress. The first block's statistic is added `onto` this, if it is given.
    """
    cluster = current_cluster()
    header = store.header
    cluster.expect_reading(header.tokens * header.dim)
    blocks = -(-store.vectors().shards // (_BLOCK_SHARDS * _MOST_TASKS))
    spans = cut((0, header.tokens), blocks * _BLOCK_SHARDS * header.shard_rows)
    sizes = [stop - start for start, stop in spans]
    task = partial(_task, store, layer, statistic)
    tallies = cluster.map(name, task, spans, sizes=sizes, unit="tokens", on_device=on_device)
    total: Any = reduce(_added, tallies, onto)
    return cast(Tally, total)


def together(*statistics: Callable[[Block], Any]) -> Callable[[Block], tuple[Any, ...]]:
    """Join several statistics into one that gives a tuple, so that the shards are read once."""
    return partial(_each, statistics)


def _each(statistics: tuple[Callable[[Block], Any], ...], block: Block) -> tuple[Any, ...]:
    return tuple(statistic(block) for statistic in statistics)


def _task(store: Store, layer: int | None, statistic: Callable[[Block], Any], span: Span) -> Any:
    """Add up a span's blocks, or return None if it has none. An input is in the block of its first row."""
    bounds = (map(store.next_block, block) for block in cut(span, _BLOCK_SHARDS * store.header.shard_rows))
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
    """Make a tuple of the same type as `model`, so that a named tuple stays one."""
    return getattr(model, "_make", tuple)(items)

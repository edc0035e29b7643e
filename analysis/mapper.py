"""How an analysis runs its tasks, whatever the cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from dask.delayed import Delayed

from ..store.layout import Store

Item = TypeVar("Item")
Result = TypeVar("Result")
Span = tuple[int, int]

_MOST_TASKS = 2048


class Mapper(Protocol):
    """Calls `function` on each item, or on what a delayed item computes to. Results keep the items' order."""

    def __call__(
        self,
        name: str,
        function: Callable[[Item], Result],
        items: Sequence[Item | Delayed],
        *,
        sizes: Sequence[int] | None = None,
        unit: str = "tasks",
    ) -> Iterator[Result]: ...


def map_rows(
    mapper: Mapper, name: str, function: Callable[[Span], Result], store: Store, shards: int
) -> Iterator[Result]:
    """A task for every few shards. The cuts depend on the store alone, so no sum depends on the cluster."""
    step = store.header.shard_rows * max(shards, -(-store.vectors().shards // _MOST_TASKS))
    spans = cut((0, store.header.tokens), step)
    return mapper(name, function, spans, sizes=[stop - start for start, stop in spans], unit="tokens")


def cut(span: Span, step: int) -> list[Span]:
    start, stop = span
    return [(at, min(at + step, stop)) for at in range(start, stop, step)]

"""For questions about one word, which are often answered before a cluster could start."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..analysis.mapper import Mapper

# Stored numbers that one core reads and widens in a few seconds.
SMALL_VALUES = 1 << 29


@contextmanager
def mapper_for(
    values: int, device: str, scheduler: str | None, workers: int | None, performance_report: str | None
) -> Iterator[Mapper]:
    """This process, if there are few `values` to read and the user has said nothing about a cluster."""
    if (
        values <= SMALL_VALUES
        and device in ("auto", "cpu")
        and (scheduler, workers, performance_report) == (None,) * 3
    ):
        yield _here
        return
    from .cluster import computing

    with computing(device, scheduler, workers, performance_report) as cluster:
        yield cluster.map


def _here(name: str, function: Callable[[Any], Any], items: Sequence[Any], **display: Any) -> Iterator[Any]:
    return map(function, items)

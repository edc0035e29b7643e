"""The Dask cluster that a flow computes on. It starts at first use, and flows that call flows share it."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from dask.delayed import Delayed
from distributed import as_completed

from ..inputs.errors import InputError
from .connection import connected, explained
from .local_cluster import Size, choose_size, local_cluster
from .progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER_BYTES = 2 << 30
# Tasks submitted ahead of the results taken, so that the scheduler's load does not follow the corpus.
_AHEAD = 1024

_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


class Cluster:
    def __init__(
        self, device: str, scheduler: str | None, workers: int | None, report: str | None, stack: ExitStack
    ) -> None:
        self.device = device
        self._scheduler, self._workers, self._report, self._stack = scheduler, workers, report, stack
        self._worker_bytes = _WORKER_BYTES
        self._client: Any = None

    def expect(self, extra_bytes: int) -> None:
        """Say, before first use, what a worker must hold beyond the usual: a model, for instance."""
        self._worker_bytes = max(self._worker_bytes, _WORKER_BYTES + extra_bytes)

    def threads(self, tasks: int) -> int | None:
        """PyTorch threads for each of so many tasks. None on the user's cluster, which is left as it is."""
        return None if self._scheduler else self._size.threads(tasks)

    @property
    def client(self) -> Any:
        """Connects at first use, and again if a stage is retried after the scheduler was lost."""
        if self._client is None or self._client.status != "running":
            where = self._scheduler or self._stack.enter_context(local_cluster(self._size))
            self._client = self._stack.enter_context(connected(where, self._report, again=bool(self._client)))
        return self._client

    def map(
        self,
        name: str,
        function: Callable[[Item], Result],
        items: Sequence[Item | Delayed],
        *,
        sizes: Sequence[int] | None = None,
        unit: str = "tasks",
    ) -> Iterator[Result]:
        """A task an item, with progress. Results come in the items' order, whichever finishes first."""
        if not items:
            return
        client, weights = self.client, sizes or [1] * len(items)
        # The dashboard groups tasks by the words before the digits.
        prefix = f"{name.replace(' ', '_')}-{uuid.uuid4().hex}"
        waiting: deque[Any] = deque()
        running = as_completed(loop=client.loop)
        weight: dict[Any, int] = {}
        submitted = done = 0
        try:
            with explained(name), progress(name, sum(weights), unit) as reach:
                while waiting or submitted < len(items):
                    while submitted < len(items) and len(waiting) < _AHEAD:
                        item = items[submitted]
                        given = (
                            client.compute(item, priority=-submitted) if isinstance(item, Delayed) else item
                        )
                        future = client.submit(function, given, key=(prefix, submitted), priority=-submitted)
                        weight[future.key] = weights[submitted]
                        waiting.append(future)
                        running.add(future)
                        submitted += 1
                    finished = next(running)
                    if finished.status not in ("finished", "lost", "pending"):
                        finished.result()
                    done += weight.pop(finished.key)
                    reach(done)
                    while waiting and waiting[0].key not in weight:
                        yield waiting.popleft().result()
        finally:
            if waiting and client.status == "running":
                client.cancel(list(waiting))

    def call(self, name: str, function: Callable[[], Result]) -> Result:
        """One task."""
        result: Result = self.wait(name, self.start(name, function))
        return result

    def wait(self, name: str, future: Any) -> Any:
        with explained(name):
            return future.result()

    def start(self, name: str, function: Callable[[], Any], worker: str | None = None) -> Any:
        """One task, as a future."""
        placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
        return self.client.submit(function, key=f"{name.replace(' ', '_')}-{uuid.uuid4().hex}", **placement)

    @cached_property
    def _size(self) -> Size:
        return choose_size(self.device, self._workers, self._worker_bytes)


@contextmanager
def computing(
    device: str = "auto",
    scheduler: str | None = None,
    workers: int | None = None,
    performance_report: str | None = None,
) -> Iterator[Cluster]:
    """The cluster of the flow that called this one, or else a new one."""
    if outer := _current.get():
        yield outer
        return
    if workers is not None and (workers < 1 or scheduler):
        raise InputError(f"--workers {workers}: give a number from 1, and no --scheduler with it.")
    if performance_report:
        report = Path(performance_report).expanduser().absolute()
        if report.is_dir() or not report.parent.is_dir():
            raise InputError(f"--performance-report {performance_report}: name a file in an existing folder.")
        performance_report = str(report)
    with ExitStack() as stack:
        cluster = Cluster(device, scheduler, workers, performance_report, stack)
        token = _current.set(cluster)
        try:
            yield cluster
        finally:
            _current.reset(token)


def current_cluster() -> Cluster:
    cluster = _current.get()
    assert cluster, "a stage runs inside `computing`"
    return cluster

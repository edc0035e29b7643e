"""Where a call's tasks run: in this process while the job is small, and otherwise on a Dask cluster."""

import operator
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from .options import WORKER_BYTES, ComputeOptions
from .progress import listening, note, one_bar, progress

if TYPE_CHECKING:
    from ..encoder.source import ModelSource
    from .local_cluster import Size

Item = TypeVar("Item")
Result = TypeVar("Result")

# Workers take over ten seconds to start and import PyTorch, so less work than this does not repay them.
SMALL_SECONDS = 30
# Text repays them sooner: it is read on one core here, and workers can read it without PyTorch.
SMALL_TEXT_SECONDS = 10
# Rough rates in this process, where reading has one core and products have all. They never decide a number.
_VALUES_A_SECOND = 2e8
_CHARACTERS_A_SECOND = 1e6
_NUMPY_OPERATIONS_A_SECOND = 1e11
_OPERATIONS_A_SECOND = {"cpu": 4e11, "cuda": 5e13, "mps": 2e12}
# The time that a finaliser gets to return, before the Ctrl-C that it swallowed is sent again.
_AGAIN_SECONDS = 0.05


class Cluster:
    """Runs a call's tasks, here or on Dask's workers. No worker is started until a task needs it.

    Say how much work is coming, with `expect_*`, before the tasks: that decides where they run.

    Give `on_device=True` with every task that uses `device`. Those go to the workers that have a GPU, if
    there are any, and the rest to all workers.
    """

    def __init__(self, options: ComputeOptions, stack: ExitStack) -> None:
        self.device = options.device
        self._options = options
        self._seconds = 0.0
        self._worker_bytes = WORKER_BYTES
        self._client: Any = None
        # The client and the local cluster, which are closed early if a model needs other teams of cards.
        self._running = stack.enter_context(ExitStack())
        self._teams: tuple[str, ...] | None = None
        self._choice_untold = options.device == "auto" and not options.scheduler

    def expect_reading(self, values: float) -> None:
        """Announce that so many stored numbers will be read and added up."""
        self._seconds += values / _VALUES_A_SECOND

    def expect_numpy(self, operations: float) -> None:
        """Announce so many multiplications and additions in NumPy's products, on one core."""
        self._seconds += operations / _NUMPY_OPERATIONS_A_SECOND

    def expect_text(self, characters: float) -> None:
        """Announce that so much text will be split into sentences and pieces.

        Too little to start workers is read here at once, and so is no reason to start them later.
        """
        from dask.system import CPU_COUNT

        seconds = characters / _CHARACTERS_A_SECOND * SMALL_SECONDS / SMALL_TEXT_SECONDS
        if CPU_COUNT > 1 and self._seconds + seconds > SMALL_SECONDS:
            self._seconds += seconds

    def expect_products(self, operations: float) -> None:
        """Announce so many multiplications and additions on the device."""
        if self.in_process:
            from ..encoder.device import choose_device

            self._seconds += operations / _OPERATIONS_A_SECOND[choose_device(self.device).type]
        if operations and self._choice_untold:
            from ..encoder.device import automatic_choice, gpus_seen

            # Without a GPU and with little to do, the choice is not worth a note.
            if gpus_seen() or self._seconds > SMALL_SECONDS:
                self._choice_untold = False
                note(automatic_choice())

    def expect_holding(self, size: int) -> None:
        """Announce that a worker will hold so many more bytes. A running local cluster shrinks to fit."""
        if WORKER_BYTES + size <= self._worker_bytes:
            return
        self._worker_bytes = WORKER_BYTES + size
        if self._client and not self._options.scheduler:
            from .submitting import gpu_workers

            fitting = self._size
            with_gpu = gpu_workers(self.client)
            others = [worker for worker in self.client.nthreads() if worker not in with_gpu]
            if spare := with_gpu[len(fitting.gpus) :] + others[fitting.workers - len(fitting.gpus) :]:
                self.client.retire_workers(spare, close_workers=True)

    def expect_model(
        self, source: "ModelSource", pieces: float, *, copies: int = 2, more_bytes: int = 0
    ) -> None:
        """Announce that so many pieces will pass through a model, of which a worker holds `copies`.

        Beside a GPU it holds one at most, which is the checkpoint.
        """
        self.expect_products(24 * source.depth * source.dim**2 * pieces)
        if self._has_cards:
            copies = 1
            self._share_cards(source, "auto", refuse=False)
        self.expect_holding(copies * source.size + more_bytes)

    def expect_weights(self, source: "ModelSource", precision: str) -> None:
        """Announce a model well before it is loaded, and refuse it if this machine's GPUs cannot hold it."""
        if self._has_cards:
            self._share_cards(source, precision, refuse=True)
            self.expect_holding(source.size)

    def _share_cards(self, source: "ModelSource", precision: str, *, refuse: bool) -> None:
        """Give each worker as many cards as the model needs. A process cannot change its cards."""
        from .local_cluster import share_gpus

        teams = share_gpus(self._cards, self.device, source, precision, refuse=refuse)
        if len(teams) < len(self._teams or self._cards):
            note(f"{source.name} needs several GPUs, so they work together: {'; '.join(teams)}.")
            self._teams = teams
            self._running.close()
            self._client = None

    @property
    def in_process(self) -> bool:
        asked = self._options.scheduler or self._options.workers or self._options.performance_report
        return not asked and self._seconds <= SMALL_SECONDS

    @property
    def sees_files(self) -> bool:
        """Whether a task can open this machine's files."""
        return not self._options.scheduler

    @property
    def workers(self) -> int:
        return 1 if self.in_process else max(1, len(self.client.nthreads()))

    @property
    def device_workers(self) -> int:
        """The number of workers that take the tasks which are `on_device`."""
        return self._gpus or self.workers

    def threads(self, tasks: int) -> int | None:
        """Return PyTorch's threads for each of so many tasks, or None unless on our own CPU workers."""
        if self.in_process or self._options.scheduler or self._size.gpus:
            return None
        return self._size.threads(tasks)

    def threads_in_rounds(self, tasks: int) -> list[int | None]:
        """Return the threads of each task in turn. A short last round gets the idle workers' cores."""
        last = tasks % self.workers
        return [self.threads(tasks)] * (tasks - last) + [self.threads(last)] * last

    @property
    def client(self) -> Any:
        """The Dask client. It connects at first use, and again after the scheduler was lost."""
        from .local_cluster import local_cluster
        from .submitting import connected

        if self._client is None or self._client.status != "running":
            where = self._options.scheduler or self._running.enter_context(local_cluster(self._size))
            if not (self._options.scheduler or self._options.workers):
                self._tell_of_idle_cards()
            connection = connected(where, self._options.performance_report, again=bool(self._client))
            self._client = self._running.enter_context(connection)
        return self._client

    def _tell_of_idle_cards(self) -> None:
        used, teams = len(self._size.gpus), len(self._teams or self._cards)
        if used < teams:
            note(f"The host has memory for {used} of {teams} GPU workers. --workers {teams} starts all.")

    def map(
        self,
        name: str,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        *,
        sizes: Sequence[int] | None = None,
        unit: str = "tasks",
        on_device: bool = False,
        gradual: bool = False,
    ) -> Iterator[Result]:
        """Run a task for each item, with a progress bar. Results come in the items' order.

        Say `gradual` if the tasks call `task_reached`, so that workers are asked how far they are.
        """
        if not items:
            return
        weights = sizes or [1] * len(items)
        threads = self.threads_in_rounds(len(items)) if on_device else [None] * len(items)
        tasks = zip(zip(items, threads, strict=True), weights, strict=True)
        run = partial(_run_task, function, on_device)
        if self.in_process:
            results = partial(_map_here, name, run, tasks)
        else:
            from .submitting import map_on

            gpu = on_device and self._gpus > 0
            results = partial(map_on, self.client, name, run, tasks, gpu=gpu, gradual=gradual)
        with progress(name, sum(weights), unit) as reach:
            yield from results(reach)

    def stream(
        self, name: str, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        """Run a task for each item, where the items are made as they go and few fit in memory.

        An error comes in its item's turn, so a reader that stops early sees the same with any workers.
        Close the stream: that waits for the tasks that were sent ahead, so that none writes afterwards.
        """
        run = partial(_run_task, function, False)
        tasks = ((item, None) for item in items)
        if self.in_process:
            yield from (_here(name, partial(run, task)) for task in tasks)
        else:
            from .submitting import stream_on

            yield from stream_on(self.client, name, run, tasks, lambda: self.workers)

    def call(
        self, name: str, function: Callable[[], Result], *, everywhere: bool = False, on_device: bool = False
    ) -> Result:
        """Run one task. With `everywhere` all `device_workers` get it, and one result is waited for."""
        on_device = on_device or everywhere
        threads = self.threads(1) if on_device and not everywhere else None
        run: Callable[[], Result] = partial(_run_task, operator.call, on_device, (function, threads))
        if self.in_process:
            return _here(name, run)
        from .submitting import call_on

        return call_on(self.client, name, run, everywhere=everywhere, gpu=on_device and self._gpus > 0)

    @property
    def _gpus(self) -> int:
        """How many workers declare one. A task that asked for one where none does would wait for ever."""
        if self.in_process or self.device == "cpu":
            return 0
        if not self._options.scheduler:
            return len(self._size.gpus)
        from .submitting import gpu_workers

        if not self.client.nthreads():
            self.call("wait for a worker", int)  # a task, since an adaptive cluster starts none without one
        return len(gpu_workers(self.client))

    @property
    def _has_cards(self) -> bool:
        """Whether the device is a GPU of this machine."""
        from ..encoder.device import gpus_seen

        return not self._options.scheduler and self.device != "cpu" and bool(gpus_seen() and self._cards)

    @cached_property
    def _memory(self) -> int:
        """What is free before this call's workers take their share."""
        from .local_cluster import free_memory

        return free_memory()

    @cached_property
    def _cards(self) -> tuple[str, ...]:
        """Found once: a card that its worker has filled would seem unusable."""
        from .local_cluster import find_gpus

        return find_gpus(self.device)

    @property
    def _size(self) -> "Size":
        from .local_cluster import choose_size

        return choose_size(
            self._teams or self._cards, self._options.workers, self._worker_bytes, self._memory
        )


_current: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def computing(options: ComputeOptions) -> Iterator[Cluster]:
    """Yield the cluster of the call that this one is part of, or else a new one."""
    if outer := _current.get():
        yield outer
        return
    if options.device not in ("auto", "cpu") and not options.scheduler:
        from ..encoder.device import choose_device

        choose_device(options.device)  # refused now, and not by the first stage that uses it
    with interrupts_kept(), one_bar(), ExitStack() as stack:
        cluster = Cluster(options, stack)
        stack.callback(_current.reset, _current.set(cluster))
        yield cluster
        if options.performance_report:  # it is written even if every result was current
            cluster.call("finish", int)


def current_cluster() -> Cluster:
    cluster = _current.get()
    assert cluster, "tasks run inside `computing`"
    return cluster


@contextmanager
def task_threads(*, on_device: bool = False, threads: int | None = None) -> Iterator[None]:
    """Give a task its threads, and set them back afterwards. `Cluster` runs every task within this.

    NumPy, SciPy and scikit-learn get one thread, which gives the same sums on every machine, and keeps idle
    threads from spinning on PyTorch's cores. In a task `on_device`, PyTorch keeps its threads, or gets
    `threads`. Use this directly only for numerical work that is done outside any task.
    """
    with ExitStack() as stack:
        pools = _thread_pools(len(sys.modules))
        stack.enter_context(pools.limit(limits=1, user_api="blas" if on_device else None))
        if threads:
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """Find the loaded libraries' thread pools. That is slow, so it is repeated only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _run_task(function: Callable[[Any], Result], on_device: bool, task: tuple[Any, int | None]) -> Result:
    item, threads = task
    with task_threads(on_device=on_device, threads=threads):
        return function(item)


def _here(name: str, function: Callable[[], Result]) -> Result:
    """Run a task on Dask's synchronous scheduler, in the caller's own thread, where Ctrl-C arrives."""
    from dask.local import get_sync

    result: Result = get_sync({name: (function,)}, name)
    return result


def _map_here(
    name: str,
    function: Callable[[Any], Result],
    items: Iterable[tuple[Any, int]],
    reach: Callable[[int], object],
) -> Iterator[Result]:
    def reach_within(before: int, weight: int, share: float) -> None:
        reach(before + int(share * weight))

    done = 0
    for item, weight in items:
        with listening(partial(reach_within, done, weight)):
            result = _here(name, partial(function, item))
        done += weight
        reach(done)
        yield result


@contextmanager
def interrupts_kept() -> Iterator[None]:
    """Send a Ctrl-C again if it lands in a `__del__`, where Python drops it. Dask runs one for every task."""
    usual = sys.unraisablehook

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        if issubclass(dropped.exc_type, KeyboardInterrupt):
            threading.Timer(_AGAIN_SECONDS, _interrupt, [threading.get_ident()]).start()
        else:
            usual(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual


def _interrupt(thread: int) -> None:
    if hasattr(signal, "pthread_kill"):  # only a signal to the thread itself ends a wait that it is in
        signal.pthread_kill(thread, signal.SIGINT)
    else:
        signal.raise_signal(signal.SIGINT)

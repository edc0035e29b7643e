"""A Dask cluster on this machine, sized to its cores, memory and GPUs, which other users cannot enter.

Dask runs the code of whoever connects. So the scheduler, the nannies, the workers and the client know each
other by a TLS certificate that is made for this cluster alone. The dashboard asks for a secret, and the
workers serve no HTTP.
"""

import asyncio
import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Nanny, Scheduler, Security, SpecCluster, Worker
from distributed.system import memory_limit
from tornado.httputil import HTTPHeaders, HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router
from tornado.web import Application, OutputTransform, RequestHandler

from .options import WORKER_BYTES
from .secret import MAX_BODY_BYTES, Secret, Verdict
from .submitting import GPU

if TYPE_CHECKING:
    from ..encoder.source import ModelSource

_HOST = "127.0.0.1"
_DASHBOARD_PORT = 8787
_CLOSE_SECONDS = 10
# What a GPU's worker holds in ordinary memory besides: CUDA's libraries, and two pinned results.
_GPU_WORKER_BYTES = 3 << 30
# Dask's own setting returns each freed block to the system, and a forward pass then spends its time
# in page faults.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 1 << 28, "MALLOC_MMAP_THRESHOLD_": 1 << 25, "MALLOC_ARENA_MAX": 1}
# Small blocks that glibc holds back for a thread would keep freed tensors from joining, and the heap grows.
_ALLOCATOR_TUNING = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
# oneDNN and PyTorch keep a kernel for each number of rows that they have met, which comes to over 500 MB.
_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": 32, "LRU_CACHE_CAPACITY": 32}


@dataclass(frozen=True)
class Size:
    """A cluster's size. The first workers have GPUs, and `gpus` has each one's CUDA_VISIBLE_DEVICES."""

    workers: int
    gpus: tuple[str, ...] = ()

    def threads(self, tasks: int) -> int:
        """Return the threads for each of so many tasks, so that together they use every core."""
        return max(1, CPU_COUNT // max(1, min(self.workers, tasks)))


def free_memory() -> int:
    return min(memory_limit(), psutil.virtual_memory().available)


def choose_size(gpus: tuple[str, ...], workers: int | None, worker_bytes: int, memory: int) -> Size:
    """Choose a worker for each core and for each of `gpus`, as far as the host's memory goes."""
    room = int(0.8 * memory)
    gpus = gpus[: workers or max(1, room // (worker_bytes + _GPU_WORKER_BYTES))]
    if gpus:
        room -= len(gpus) * (worker_bytes + _GPU_WORKER_BYTES)
    fitting = len(gpus) + room // (WORKER_BYTES if gpus else worker_bytes)
    return Size(workers or max(1, len(gpus), min(CPU_COUNT, fitting)), gpus)


def find_gpus(device: str) -> tuple[str, ...]:
    """Return CUDA_VISIBLE_DEVICES for each worker that is to have a GPU."""
    import torch

    from ..encoder.device import choose_device

    chosen = choose_device(device)
    if chosen.type == "cpu":
        return ()
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    # A card that is named by its number has to keep it.
    return tuple(visible.split(",")[:count]) if chosen == torch.device("cuda") else (visible,)


def share_gpus(
    gpus: tuple[str, ...], device: str, source: "ModelSource", precision: str, *, refuse: bool
) -> tuple[str, ...]:
    """Join what `find_gpus` gave into teams that can each hold a model, and return a team for each worker.

    If all of them together cannot, they stay as they are. With `refuse`, that is an error in 16 bits.
    """
    import torch

    from ..encoder.device import choose_precision
    from ..encoder.padded import empty_checkpoint
    from ..encoder.placement import Footprint, room_when_empty

    where = torch.device("cuda" if device == "auto" else device)
    products = choose_precision(precision, where)
    footprint = Footprint.of(empty_checkpoint(source), source, products)
    cards = [torch.device("cuda", number) for number in range(len(gpus))] if len(gpus) > 1 else [where]
    rooms = [room_when_empty(card) for card in cards]
    teams = footprint.teams(rooms)
    if not teams and refuse and products != torch.float32:
        raise footprint.refusal(source.name, products, where, rooms)
    return tuple(",".join(gpus[number] for number in team) for team in teams) or gpus


@contextmanager
def local_cluster(size: Size) -> Iterator[Any]:
    """Start the cluster, and end every process of it on leaving."""
    threads = dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), size.threads(size.workers)
    )
    environment = threads | _ALLOCATOR | _ALLOCATOR_TUNING | _KERNEL_CACHES
    environment |= {"PYTHONHASHSEED": 1, "TOKENIZERS_PARALLELISM": "false"}
    environment["DASK_DISTRIBUTED__COMM__SHARD"] = "1GiB"  # an array sent in pieces is copied to join them
    config = {
        "distributed.nanny.pre-spawn-environ": environment,
        # Dask's own timers would take a few per cent of a core from the encoder.
        "distributed.admin.tick.interval": "500ms",
        "distributed.admin.system-monitor.interval": "2s",
        "distributed.worker.profile.interval": "500ms",
        "distributed.worker.profile.cycle": "5s",
        "distributed.scheduler.active-memory-manager.start": False,
        "distributed.scheduler.worker-ttl": None,  # a laptop may sleep, and a dead process is noticed anyway
    }
    if size.gpus:  # a process that is forked after CUDA has started cannot choose a card
        config["distributed.worker.multiprocessing-method"] = "spawn"
    before = {name: os.environ.get(name) for name in environment}
    folder = tempfile.TemporaryDirectory(prefix="bertspace-dask-", ignore_cleanup_errors=True)
    with dask.config.set(config), folder as scratch:
        scheduler = {
            "host": _HOST,
            "port": 0,
            "dashboard_address": f"{_HOST}:{_free_port()}",
            "dashboard": True,
            "local_directory": scratch,  # Dask puts it on `sys.path`, and its usual one is open to all
        }
        common = {
            "host": _HOST,
            "nthreads": 1,
            "memory_limit": 0,  # a resident model would pause a worker for good
            "dashboard": False,
            "local_directory": scratch,
            "silence_logs": logging.CRITICAL,
        }
        workers = [common] * size.workers
        for number, gpu in enumerate(size.gpus):
            workers[number] = common | {"env": {"CUDA_VISIBLE_DEVICES": gpu}, "resources": {GPU: 1}}
        with ExitStack() as stack:
            stack.callback(_restore, before)
            stack.callback(_stop_importing_from, scratch)
            stack.enter_context(_script_hidden())
            with _ctrl_c_deferred():
                cluster = PrivateCluster(scheduler, workers, silence_logs=logging.CRITICAL)
                stack.callback(_close, cluster)
            _restore(before)
            yield cluster


@contextmanager
def _script_hidden() -> Iterator[None]:
    """A new worker would run the user's script again, unless that is named as a package's `__main__` is."""
    script = sys.modules["__main__"]
    before, script.__spec__ = getattr(script, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        script.__spec__ = before


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Ctrl-C reaches every process of the terminal, and only the command should answer it.

    Workers inherit the blocked signal from their first instruction. The command takes it once they are
    up, when they can be closed in order. Windows cannot block a signal, so there the workers hear it too.
    """
    heard: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
            stack.callback(signal.signal, signal.SIGINT, handler)
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # whose start would unblock the signal
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
    if heard:
        signal.raise_signal(signal.SIGINT)


def _close(cluster: Any) -> None:
    """A worker in the middle of a shard would keep the command waiting, and has nothing to lose."""
    nannies, processes = list(cluster.workers.values()), []
    for nanny in nannies:
        nanny.close_gracefully()  # or it would start a killed worker again
        with suppress(psutil.NoSuchProcess):
            processes += [psutil.Process(nanny.pid)] if nanny.pid else []

    async def stop_now() -> None:
        await asyncio.gather(*(nanny.close(timeout=1) for nanny in nannies), return_exceptions=True)

    # The run is still locked, so no wait may be endless, and no worker may outlive it.
    try:
        with suppress(Exception):
            cluster.sync(stop_now, callback_timeout=_CLOSE_SECONDS)
        with suppress(Exception):
            cluster.close(timeout=_CLOSE_SECONDS)
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _restore(values: dict[str, str | None]) -> None:
    """Dask sets a worker's variables in this process too."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _stop_importing_from(scratch: str) -> None:
    """Dask may leave its folders on `sys.path`. Once they are removed, another user could make them again."""
    sys.path[:] = [folder for folder in sys.path if not str(folder).startswith(scratch)]


def _free_port() -> int:
    try:
        socket.create_server((_HOST, _DASHBOARD_PORT)).close()
    except OSError:
        return 0
    return _DASHBOARD_PORT


class PrivateCluster(SpecCluster):
    """A cluster that takes only its own clients, built from the scheduler's and each nanny's options."""

    def __init__(self, scheduler: dict[str, Any], workers: list[dict[str, Any]], **options: Any) -> None:
        self._secret, security = Secret(), Security.temporary()
        private = {"security": security, "protocol": "tls"}
        nannies = [worker | private | {"worker_class": _WorkerWithoutHttp} for worker in workers]
        super().__init__(  # type: ignore[no-untyped-call]
            {number: {"cls": Nanny, "options": nanny} for number, nanny in enumerate(nannies)},
            {"cls": _GuardedScheduler, "options": scheduler | private | {"secret": self._secret}},
            security=security,
            **options,
        )

    @property
    def dashboard_link(self) -> str:
        return self._secret.address(super().dashboard_link)


class _WorkerWithoutHttp(Worker):
    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Start none. The dashboard learns all that it shows from the scheduler."""


class _GuardedScheduler(Scheduler):
    def __init__(self, secret: Secret, **options: Any) -> None:
        super().__init__(**options)
        # Dask listens already, but on this thread's event loop, which has had no turn to take a request.
        self.http_server.request_callback = _Guard(self.http_application, secret)
        self.http_server.conn_params.max_body_size = MAX_BODY_BYTES


class _Guard(Router):
    """Hands the dashboard only the requests that carry the secret. A websocket begins as a request too."""

    def __init__(self, dashboard: Any, secret: Secret) -> None:
        def judge(request: HTTPServerRequest) -> Verdict:
            return secret.judge(request.method or "", request.path, request.query, request.headers)

        class WithHeaders(OutputTransform):
            def __init__(self, request: HTTPServerRequest) -> None:
                self._headers = judge(request).headers

            def transform_first_chunk(
                self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
            ) -> tuple[int, HTTPHeaders, bytes]:
                for name, value in self._headers.items():
                    headers.add(name, value)
                return status_code, headers, chunk

        self._dashboard, self._judge, self._own = dashboard, judge, Application()
        for application in (self._own, dashboard, *dashboard.applications):
            application.add_transform(WithHeaders)

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> HTTPMessageDelegate | None:
        verdict = self._judge(request)
        if verdict.status is not None:
            return self._own.get_handler_delegate(request, _GuardsAnswer, {"verdict": verdict})
        handler: HTTPMessageDelegate | None = self._dashboard.find_handler(request, **options)
        return handler


class _GuardsAnswer(RequestHandler):
    def initialize(self, verdict: Verdict) -> None:
        self._verdict = verdict

    def prepare(self) -> None:
        assert self._verdict.status
        self.set_status(self._verdict.status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self._verdict.text)

"""Connects to a Dask cluster, hands it tasks, and puts its failures in words that say what to do."""

import os
import pickle
import socket
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from itertools import count, islice
from typing import Any, TypeVar

import cloudpickle
import dask
from distributed import (
    Client,
    KilledWorker,
    Security,
    as_completed,
    fire_and_forget,
    get_worker,
    performance_report,
)
from distributed.client import ClosedClientError

from .. import __version__
from ..errors import InputError
from ..wording import counted
from .progress import listening, note

Result = TypeVar("Result")

# The Dask resource by which a worker says that it has one.
GPU = "GPU"
# Tasks submitted ahead of the results taken. Workers hold those results, which can be large.
_AHEAD_A_THREAD, _STREAM_AHEAD_A_WORKER = 8, 3
# Workers may join or leave, so they are counted again after so many tasks.
_RECOUNT = 16
# A task may carry a table, such as a vocabulary's mean vectors. Dask's advice on that is no use to a user.
_LARGE_TASKS = {"distributed.admin.large-graph-warning-threshold": "1TB"}
# How often gradual tasks are asked how far they are.
_ASKING_SECONDS = 0.25


@contextmanager
def connected(where: Any, report: str | None, *, again: bool) -> Iterator[Any]:
    """Yield a client of a local cluster, or of the user's scheduler at an address, which is checked."""
    is_users = isinstance(where, str)
    if is_users:
        _refuse_unfit_security(where)
    try:
        # Our own scheduler is in this process, and would hold a second copy of each result that it passed on.
        client = Client(where, set_as_default=False, direct_to_workers=None if is_users else True)
    except (OSError, ValueError) as error:
        if not is_users:
            raise
        # An address that never answered is a mistake. One that did may answer again.
        kind = ConnectionError if again else InputError
        raise kind(f"--scheduler {where}: no Dask scheduler answers there ({error}).") from None
    with client:
        if is_users:
            _refuse_broken_installs(client, where)
        workers = len(client.nthreads())
        waiting = "" if workers else "; waiting for one"
        note(f"Dask dashboard: {client.dashboard_link} ({counted(workers, 'worker')}{waiting})")
        if not report:
            yield client
            return
        recording = performance_report(filename=report)
        with client.as_current():
            recording.__enter__()
        try:
            yield client
        finally:
            if client.status == "running":
                with client.as_current():
                    recording.__exit__(None, None, None)


def _refuse_unfit_security(address: str) -> None:
    """Check the address against Dask's TLS settings. A client that fails on them takes a minute to end."""
    if dask.config.get("distributed.client.security-loader"):
        return
    security: Any = Security()  # which sets its attributes dynamically
    protocol = address.rpartition("://")[0] or dask.config.get("distributed.comm.default-scheme")
    if protocol == "tls" and not (security.tls_ca_file and security.tls_client_cert):
        raise InputError(
            f"--scheduler {address}: Dask has no certificate to connect with. "
            "Set the DASK_DISTRIBUTED__COMM__TLS__ variables, as docs/access.md shows."
        )
    if protocol == "tcp" and security.require_encryption:
        raise InputError(
            f"--scheduler {address}: Dask is set to require encryption, so begin it with tls://."
        )


def _refuse_broken_installs(client: Any, address: str) -> None:
    """Refuse a worker that cannot load bertspace now, and not when a late stage reaches it."""
    for worker, error in client.run(_packed(_import_tasks), on_error="return").items():
        if isinstance(error, ImportError):
            raise InputError(f"--scheduler {address}: worker {worker} cannot load bertspace: {error}.")


def _import_tasks() -> None:
    for name in ("..pipeline.encode", "..analysis.analyze.steps"):
        import_module(name, __package__)


def gpu_workers(client: Any) -> list[str]:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return [address for address, worker in workers.items() if worker["resources"].get(GPU, 0) >= 1]


def map_on(
    client: Any,
    name: str,
    function: Callable[[Any], Result],
    items: Iterable[tuple[Any, int]],
    reach: Callable[[int], object],
    *,
    gpu: bool,
    gradual: bool = False,
) -> Iterator[Result]:
    """Run a task for each item, and yield the results in order. `reach` hears the finished weight.

    With `gradual` that includes the shares that running tasks have told of.
    """
    prefix = _key(name)
    if gradual:
        function = partial(_telling, prefix, function)
    running = as_completed(loop=client.loop)
    task = _packed(partial(_unpacking, function))
    waiting: deque[Any] = deque()
    weight: dict[Any, int] = {}
    shares: dict[Any, float] = {}
    coming = enumerate(items)
    done = 0

    def under_way() -> int:
        return sum(int(share * weight.get(key, 0)) for key, share in shares.items())

    try:
        with _explained(name):
            for turn in count():
                if turn % _RECOUNT == 0:
                    ahead = _AHEAD_A_THREAD * max(2, sum(client.nthreads().values()))
                for submitted, (item, size) in islice(coming, max(0, ahead - len(waiting))):
                    place = {"key": (prefix, submitted), "priority": -submitted, **_needs(gpu)}
                    # An item may be of a class of bertspace's too.
                    future = _submit(client, task, cloudpickle.dumps(item), **place)
                    weight[future.key] = size
                    waiting.append(future)
                    running.add(future)
                if not waiting:
                    return
                while gradual and not running.has_ready():
                    time.sleep(_ASKING_SECONDS)
                    shares |= {(prefix, number): share for _, (number, share) in client.get_events(prefix)}
                    reach(done + under_way())
                finished = next(running)
                if finished.status not in ("finished", "lost", "pending"):
                    finished.result()
                done += weight.pop(finished.key)
                reach(done + under_way())
                while waiting and waiting[0].key not in weight:
                    yield waiting.popleft().result()
    finally:
        if waiting and client.status == "running":
            client.cancel(list(waiting))


def _telling(topic: str, function: Callable[[Any], Result], item: Any) -> Result:
    """Run a task of `map_on`, and log each share that it reaches as an event, with the task's number."""
    worker = get_worker()
    key: Any = worker.get_current_task()
    with listening(lambda share: worker.log_event(topic, (key[1], share))):
        return function(item)


def stream_on(
    client: Any,
    name: str,
    function: Callable[[Any], Result],
    items: Iterable[Any],
    workers: Callable[[], int],
) -> Iterator[Result]:
    """Yield the tasks' results in order, taking only a few items ahead. An error comes in its turn."""
    prefix = _key(name)
    task = _packed(partial(_unpacking, function))
    waiting: deque[Any] = deque()
    coming = enumerate(items)
    ahead = _STREAM_AHEAD_A_WORKER * workers()
    failure = None
    try:
        while True:
            try:
                for number, item in islice(coming, 0 if failure else ahead - len(waiting)):
                    packed = cloudpickle.dumps(item)
                    waiting.append(_submit(client, task, packed, key=(prefix, number), priority=-number))
            except Exception as error:
                failure = error
            if not waiting:
                break
            with _explained(name):
                result = waiting.popleft().result()
            yield result
        if failure:
            raise failure
    except (Exception, GeneratorExit) as error:
        # Dask cannot stop a task that has begun. Only Ctrl-C does not wait for them.
        if client.status == "running" and not isinstance(error.__context__, KeyboardInterrupt):
            for future in waiting:
                with suppress(Exception):
                    future.result()
        raise
    finally:
        if waiting and client.status == "running":
            client.cancel(list(waiting))


def call_on(client: Any, name: str, function: Callable[[], Result], *, everywhere: bool, gpu: bool) -> Result:
    """Run a task and return its result. With `everywhere` there is one for each worker that may take it."""
    places = [_needs(gpu)]
    with _explained(name):
        if everywhere and gpu:
            # Not by name: any worker can steal a task that may leave its own, whatever resource it needs.
            places = places * len(gpu_workers(client)) or places
        elif everywhere:
            places = [
                {"workers": [worker], "allow_other_workers": True} for worker in client.nthreads()
            ] or places
        first, *others = (_submit(client, _packed(function), key=_key(name), **place) for place in places)
        fire_and_forget(others)
        result: Result = first.result()
    return result


def _submit(client: Any, task: Callable[..., Any], *arguments: bytes, **place: Any) -> Any:
    with dask.config.set(_LARGE_TASKS):
        return client.submit(task, *arguments, **place)


def _needs(gpu: bool) -> dict[str, Any]:
    return {"resources": {GPU: 1}} if gpu else {}


def _unpacking(function: Callable[[Any], Result], item: bytes) -> Result:
    return function(cloudpickle.loads(item))


def _key(name: str) -> str:
    """The dashboard groups tasks by the words before the digits."""
    return f"{name.replace(' ', '_')}-{uuid.uuid4().hex}"


@contextmanager
def _explained(stage: str) -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise MemoryError(
            f"Workers keep dying in the stage `{stage}`, which usually means too little memory. "
            "Run the command again with fewer workers: finished work is kept."
        ) from error
    except ImportError as error:
        raise InputError(f"A Dask worker failed in the stage `{stage}`: {error}.") from error
    except (CancelledError, ClosedClientError) as error:
        raise ConnectionError(f"The Dask scheduler was lost in the stage `{stage}`.") from error


def _packed(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a task so that it travels as bytes, and is unpacked only as it runs.

    A Dask worker that cannot import a task's code leaves the cluster without a word, and the task waits for
    ever. This task raises ImportError instead, as it does on a worker with another release of bertspace.
    """
    content = cloudpickle.dumps(function)
    release = __version__

    # Being nested, this is sent whole. It must use nothing of bertspace's.
    def unpack_and_run(*given: Any) -> Any:
        worker = f"the worker on {socket.gethostname()} (process {os.getpid()})"
        try:
            found = import_module("bertspace").__version__
            loaded = pickle.loads(content) if found == release else None
        except Exception as error:
            raise ImportError(f"{worker} cannot unpack a task ({error}). Install {release} there") from None
        if loaded is None:  # another release could compute something else under the same name
            raise ImportError(f"{worker} has bertspace {found}. Install {release} there")
        return loaded(*given)

    return unpack_and_run

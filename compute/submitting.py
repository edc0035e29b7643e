"""Hands tasks to a Dask cluster, and puts its failures in words that say what to do."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count, islice
from typing import Any, TypeVar

import cloudpickle
from distributed import KilledWorker, as_completed, fire_and_forget
from distributed.client import ClosedClientError

from ..errors import InputError
from .sealed import sealed

Result = TypeVar("Result")

# The Dask resource by which a worker says that it has one.
GPU = "GPU"
# Tasks submitted ahead of the results taken. Workers hold those results, which can be large.
_AHEAD_A_THREAD, _STREAM_AHEAD_A_WORKER = 8, 3
# Workers may join or leave, so they are counted again after so many tasks.
_RECOUNT = 16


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
) -> Iterator[Result]:
    """Each item has its weight. Results come in the items' order. `reach` hears of each as it finishes."""
    prefix, running = _key(name), as_completed(loop=client.loop)
    task = sealed(partial(_unpacking, function))
    waiting: deque[Any] = deque()
    weight: dict[Any, int] = {}
    coming, done = enumerate(items), 0
    try:
        with _explained(name):
            for turn in count():
                if turn % _RECOUNT == 0:
                    ahead = _AHEAD_A_THREAD * max(2, sum(client.nthreads().values()))
                for submitted, (item, size) in islice(coming, max(0, ahead - len(waiting))):
                    place = {"key": (prefix, submitted), "priority": -submitted, **_needs(gpu)}
                    # An item may be of a class of bertspace's too.
                    future = client.submit(task, cloudpickle.dumps(item), **place)
                    weight[future.key] = size
                    waiting.append(future)
                    running.add(future)
                if not waiting:
                    return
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


def stream_on(
    client: Any,
    name: str,
    function: Callable[[Any], Result],
    items: Iterable[Any],
    workers: Callable[[], int],
) -> Iterator[Result]:
    prefix, task = _key(name), sealed(partial(_unpacking, function))
    waiting: deque[Any] = deque()
    coming, ahead, failure = enumerate(items), _STREAM_AHEAD_A_WORKER * workers(), None
    try:
        while True:
            try:
                for number, item in islice(coming, 0 if failure else ahead - len(waiting)):
                    packed = cloudpickle.dumps(item)
                    waiting.append(client.submit(task, packed, key=(prefix, number), priority=-number))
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
    with _explained(name):
        workers = (gpu_workers(client) if gpu else client.nthreads()) if everywhere else []
        places = [{"workers": [one], "allow_other_workers": True} for one in workers]
        first, *others = (
            client.submit(sealed(function), key=_key(name), **place) for place in places or [_needs(gpu)]
        )
        fire_and_forget(others)
        result: Result = first.result()
    return result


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

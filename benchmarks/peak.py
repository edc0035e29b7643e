"""The time and peak memory of one piece of work, in a process of its own."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any

import psutil

Prepared = Callable[..., AbstractContextManager[Callable[[], Any]]]


@dataclass(frozen=True)
class Cost:
    """Bytes are resident memory, summed over the process and its children."""

    seconds: float
    bytes_before: int
    peak_bytes: int
    answer: Any


def cost_of(prepare: Prepared, *arguments: Any) -> Cost:
    """`prepare` imports and starts what it needs, and yields the work. Only that is timed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, prepare, *arguments).result()


def _measure(prepare: Prepared, *arguments: Any) -> Cost:
    with prepare(*arguments) as work:
        processes, done = [psutil.Process(), *psutil.Process().children(recursive=True)], threading.Event()
        readings: list[int] = []

        def read() -> None:
            with suppress(psutil.Error):
                readings.append(sum(one.memory_info().rss for one in processes))

        def watch() -> None:
            while not done.wait(0.02):
                read()

        read()
        threading.Thread(target=watch, daemon=True).start()
        began = time.perf_counter()
        answer = work()
        done.set()
        return Cost(time.perf_counter() - began, readings[0], max(readings), answer)

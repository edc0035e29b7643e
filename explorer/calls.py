"""Answers a page's call as lines of JSON: its progress, and then its result or error. The page may cancel."""

import asyncio
import json
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from fastapi import Request
from pydantic import ValidationError

from ..compute.progress import Result, observer, progress
from ..errors import BertspaceError
from .messages import for_the_page

_BEAT_SECONDS = 0.2


class Cancelled(KeyboardInterrupt):
    """Stops cancelled work. The library leaves everything in order after Ctrl-C, and so after this."""


@dataclass
class Follower:
    """The `Observer` of one call. `step` is the work in hand, and the share of it that is done."""

    echo: bool = False
    has_bar: bool = True
    step: tuple[str, float] | None = None
    notes: list[str] = field(default_factory=list)
    cancelled: threading.Event = field(default_factory=threading.Event)

    def stage(self, name: str, work: Callable[[], Result]) -> Result:
        self.progress(name)
        return work()

    def log(self, message: str) -> None:
        self.notes.append(for_the_page(message))

    def progress(self, name: str) -> Callable[[float], object]:
        def reach(share: float) -> None:
            if self.cancelled.is_set():
                raise Cancelled
            self.step = name, share

        reach(0)
        return reach


@contextmanager
def turn_at(lock: threading.Lock, name: str) -> Iterator[None]:
    """Hold the lock. The wait for it can be cancelled."""
    with progress(name, None, "turns") as reach:
        while not lock.acquire(timeout=0.1):
            reach(0)
    try:
        yield
    finally:
        lock.release()


async def answered(work: Callable[[], Any], request: Request) -> AsyncIterator[str]:
    """Do the work in a thread, and yield the answer's lines. It is cancelled when the page hangs up."""
    follower = Follower()
    outcome = Future[str]()
    # Not from a pool, whose threads would keep the process from ending.
    threading.Thread(target=lambda: outcome.set_result(_last_line(work, follower)), daemon=True).start()
    waiting = asyncio.wrap_future(outcome)
    try:
        while not (await asyncio.wait([waiting], timeout=_BEAT_SECONDS))[0]:
            if await request.is_disconnected():
                return
            yield json.dumps({"step": follower.step}) + "\n"
        yield waiting.result() + "\n"
    finally:
        follower.cancelled.set()


def _last_line(work: Callable[[], Any], follower: Follower) -> str:
    observer.set(follower)
    try:
        return json.dumps({"result": work(), "notes": follower.notes}, allow_nan=False, separators=(",", ":"))
    except Cancelled:
        message = "Cancelled."
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
    except (BertspaceError, OSError, MemoryError) as error:
        message = for_the_page(str(error)) or "Out of memory."
    except BaseException as error:
        logging.getLogger(__name__).exception("A call of the explorer failed.")
        message = f"This is a fault in bertspace ({type(error).__name__}). The terminal has the details."
    return json.dumps({"error": message})

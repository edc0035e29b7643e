"""How a page follows a call, and stops it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..compute.progress import Result, progress


class Cancelled(KeyboardInterrupt):
    """The library leaves everything in order after Ctrl-C, and so after this."""


@dataclass
class Follower:
    """An `Observer`. `step` is the work in hand and the share of it that is done."""

    echo: bool = False
    has_bar: bool = True
    step: tuple[str, float] | None = None
    notes: list[str] = field(default_factory=list)
    cancelled: threading.Event = field(default_factory=threading.Event)

    def stage(self, name: str, work: Callable[[], Result]) -> Result:
        self.progress(name)
        return work()

    def log(self, message: str) -> None:
        self.notes.append(message)

    def progress(self, name: str) -> Callable[[float], object]:
        def reach(share: float) -> None:
            if self.cancelled.is_set():
                raise Cancelled
            self.step = name, share

        reach(0)
        return reach


@contextmanager
def turn_at(lock: threading.Lock, name: str) -> Iterator[None]:
    """Holds the lock. The wait for it can be cancelled."""
    with progress(name, None, "turns") as reach:
        while not lock.acquire(timeout=0.1):
            reach(0)
    try:
        yield
    finally:
        lock.release()

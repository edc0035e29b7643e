"""Who follows a call besides the user: nobody, Prefect, or the explorer's page."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol, TypeVar

Result = TypeVar("Result")


class Observer(Protocol):
    # Whether notes are written to standard error too.
    echo: bool
    # Whether it draws the bar itself, and so hears of every step. It may raise KeyboardInterrupt then.
    has_bar: bool

    def stage(self, name: str, work: Callable[[], Result]) -> Result:
        """Do the work, and try it again as `stages` prescribes."""

    def log(self, message: str) -> None: ...

    def progress(self, name: str) -> Callable[[float], object]:
        """Returns a function that hears the share that is done."""


observer: ContextVar[Observer | None] = ContextVar("observer", default=None)

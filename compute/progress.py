"""How a call tells of its work: notes, one progress bar, and stages that are tried again after a fault.

The bar is a line of the terminal, or one output of a notebook's cell. An `Observer` hears all of it too.
"""

import errno
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from ..errors import RETRY_SECONDS as RETRY_SECONDS
from ..wording import printable

# Where no bar can be drawn, as in a log, a stage that takes this long gets lines instead.
_LINE_SECONDS = 30
# An observer's log gets its first line soon, and later ones ever more rarely, down to one a minute.
_OBSERVER_SECONDS = (5, 60)
# Faults that another try would meet again.
_LASTING = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EPIPE}

Result = TypeVar("Result")


class Observer(Protocol):
    """Whatever follows a call besides the user: Prefect, or the explorer's page."""

    # Whether notes are written to standard error too.
    echo: bool
    # Whether it draws the bar itself. If not, its log gets a line now and then.
    has_bar: bool

    def stage(self, name: str, work: Callable[[], Result]) -> Result:
        """Do the work, and try it again as `announce_retry` decides."""

    def log(self, message: str) -> None: ...

    def progress(self, name: str) -> Callable[[float], object]:
        """Return a function that hears the share done at every step. It may raise, to stop the call."""


observer: ContextVar[Observer | None] = ContextVar("observer", default=None)
# Hears the share of the task in hand that is done, for the bar of `Cluster.map`.
task_listener: ContextVar[Callable[[float], object]] = ContextVar("task_listener", default=float)


def task_reached(share: float) -> None:
    """Move the bar from inside a long task, wherever that runs."""
    task_listener.get()(share)


@contextmanager
def listening(listener: Callable[[float], object]) -> Iterator[None]:
    """Pass on to `listener` what `task_reached` is told within this."""
    token = task_listener.set(listener)
    try:
        yield
    finally:
        task_listener.reset(token)


class _CellOutput:
    """A file whose every line replaces the last. It needs no widgets."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        if line := text.strip():
            if self._handle is None:
                display = sys.modules["IPython.display"].display
                self._handle = display({"text/plain": line}, raw=True, display_id=True)
            else:
                self._handle.update({"text/plain": line}, raw=True)

    def flush(self) -> None:
        """Nothing is held back."""


_cell: ContextVar[_CellOutput | None] = ContextVar("cell", default=None)


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    return hasattr(shell, "kernel")


@contextmanager
def one_bar() -> Iterator[None]:
    """In a notebook, the stages within this share one output."""
    token = _cell.set(_CellOutput() if in_notebook() else None)
    try:
        yield
    finally:
        _cell.reset(token)


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    from tqdm import tqdm  # not at the top, where it would slow `--help`

    message = printable(message)
    following = observer.get()
    if following:
        following.log(message)
    if not following or following.echo:
        tqdm.write(message, file=sys.stderr)


@contextmanager
def progress(name: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Show a bar with the rate and the time left. Yields a function to call with the amount done so far."""
    from tqdm import tqdm

    name = printable(name)
    following = observer.get()
    tell = following.progress(name) if following else float
    if following and following.has_bar:
        yield lambda done: tell(done / total if total else 0)
        return
    began = line_at = told_at = time.monotonic()
    style: dict[str, Any] = {"unit": f" {unit}", "unit_scale": total is None or total >= 10_000}
    cell = _cell.get()
    reached = 0
    place: dict[str, Any] = {"file": cell, "mininterval": 0.5} if cell else {"disable": None, "leave": False}
    bar = tqdm(total=total, desc=name, smoothing=0, **place, **style)
    prints_lines = bar.disable and (not following or following.echo)

    def line() -> str:
        shape = (
            "{desc}: {n_fmt}" + ("/{total_fmt}" if total else "") + "{unit} in {elapsed}, {rate_noinv_fmt}"
        )
        shape += ", {remaining} left" if total and reached < total else ""
        elapsed = time.monotonic() - began
        return tqdm.format_meter(reached, total or 0, elapsed, prefix=name, bar_format=shape, **style)

    def reach(done: int) -> None:
        nonlocal reached, line_at, told_at
        tell(done / total if total else 0)
        bar.update(done - reached)
        reached = done
        now = time.monotonic()
        if done == total:  # the closing line says so
            return
        if prints_lines and now - line_at > _LINE_SECONDS:
            line_at = now
            tqdm.write(line(), file=sys.stderr)
        soonest, latest = _OBSERVER_SECONDS
        if following and now - told_at > min(latest, max(soonest, (now - began) / 5)):
            told_at = now
            following.log(line())

    with bar:
        yield reach
    if line_at > began:
        tqdm.write(line(), file=sys.stderr)
    if following:
        following.log(line())


def stage(name: str, work: Callable[[], Result]) -> Result:
    """Do one coarse part of a call, and try it again after a passing fault. It must be safe to repeat."""
    if following := observer.get():
        return following.stage(name, work)
    tries = 0
    while True:
        tries += 1
        try:
            return work()
        except OSError as error:
            if not announce_retry(name, error, tries):
                raise
        time.sleep(RETRY_SECONDS[tries - 1])


def announce_retry(name: str, error: object, tries: int) -> bool:
    """Whether a stage that has failed so many times gets another try. If it does, a note says so."""
    again = tries <= len(RETRY_SECONDS) and _is_passing(error)
    if again:
        seconds = RETRY_SECONDS[tries - 1]
        note(f"The stage `{name}` failed ({error}), and is tried again in {seconds:g} seconds.")
    return again


def _is_passing(error: object) -> bool:
    """A lost connection or a failed read may pass. Bad input, a full disk and a bug do not."""
    if isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError | IsADirectoryError):
        return False
    return isinstance(error, OSError) and error.errno not in _LASTING

"""Notes, and a call's one progress bar: a line of the terminal, or one output of a notebook's cell."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

from ..wording import printable
from .observer import observer

# Where no bar can be drawn, as in a log, a stage that takes this long gets lines instead.
_LINE_SECONDS = 30
# An observer's log gets its first line soon, and later ones ever more rarely, down to one a minute.
_OBSERVER_SECONDS = (5, 60)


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
    message, following = printable(message), observer.get()
    if following:
        following.log(message)
    if not following or following.echo:
        tqdm.write(message, file=sys.stderr)


@contextmanager
def progress(name: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yields a function that is told how much is done so far. Shows the rate and the time left."""
    name, following = printable(name), observer.get()
    if following and following.has_bar:
        show = following.progress(name)
        yield lambda done: show(done / total if total else 0)
        return
    began = line_at = told_at = time.monotonic()
    style: dict[str, Any] = {"unit": f" {unit}", "unit_scale": total is None or total >= 10_000}
    cell, reached = _cell.get(), 0
    place: dict[str, Any] = {"file": cell, "mininterval": 0.5} if cell else {"disable": None, "leave": False}
    bar = tqdm(total=total, desc=name, smoothing=0, **place, **style)
    tell = following.progress(name) if following and total else None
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
        bar.update(done - reached)
        reached, now = done, time.monotonic()
        if done == total:  # the closing line says so
            return
        if prints_lines and now - line_at > _LINE_SECONDS:
            line_at = now
            tqdm.write(line(), file=sys.stderr)
        soonest, latest = _OBSERVER_SECONDS
        if following and now - told_at > min(latest, max(soonest, (now - began) / 5)):
            told_at = now
            following.log(line())
            if tell and total:
                tell(done / total)

    with bar:
        yield reach
    if line_at > began:
        tqdm.write(line(), file=sys.stderr)
    if following:
        following.log(line())
    if tell:
        tell(1)

"""Notes and progress, for the terminal and, inside a flow, for Prefect."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

_LINE_SECONDS = 30
_ARTIFACT_SECONDS = 5
_terminal = False


def speak_to_terminal() -> None:
    """Print notes plainly, and silence Prefect's console, which shows even a caught error's tracebacks."""
    global _terminal
    import prefect.main  # noqa: F401  (sets up the handlers)

    _terminal = True
    for name in (None, "prefect", "prefect.flow_runs", "prefect.task_runs"):
        for handler in logging.getLogger(name).handlers:
            if handler.name == "console":
                handler.setLevel(logging.CRITICAL + 1)


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    if in_flow := _in_flow():
        from prefect.logging import get_run_logger

        get_run_logger().info("%s", message)
    if _terminal or not in_flow:
        tqdm.write(message, file=sys.stderr)


@contextmanager
def progress(name: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yields a function that is told how much is done so far. Shows the rate and the time left."""
    began = line_at = artifact_at = time.monotonic()
    style: dict[str, Any] = {"unit": f" {unit}", "unit_scale": total is None or total >= 10_000}
    bar = tqdm(total=total, desc=name, disable=None, smoothing=0, leave=False, **style)
    update, reached = _artifact(name) if total and _in_flow() else None, 0

    def line() -> str:
        shape = (
            "{desc}: {n_fmt}" + ("/{total_fmt}" if total else "") + "{unit} in {elapsed}, {rate_noinv_fmt}"
        )
        shape += ", {remaining} left" if total and reached < total else ""
        return tqdm.format_meter(
            reached, total or 0, time.monotonic() - began, prefix=name, bar_format=shape, **style
        )

    def reach(done: int) -> None:
        nonlocal reached, line_at, artifact_at
        bar.update(done - reached)
        reached, now = done, time.monotonic()
        if bar.disable and now - line_at > _LINE_SECONDS:
            line_at = now
            note(line())
        if update and total and now - artifact_at > _ARTIFACT_SECONDS:
            artifact_at = now
            update(100 * done / total)

    with bar:
        yield reach
    note(line())
    if update:
        update(100)


def _in_flow() -> bool:
    context = sys.modules.get("prefect.context")
    return bool(context and (context.FlowRunContext.get() or context.TaskRunContext.get()))


def _artifact(name: str) -> Callable[[float], object]:
    from prefect.artifacts import create_progress_artifact, update_progress_artifact

    artifact: Any = create_progress_artifact(0, description=name)
    return lambda percent: update_progress_artifact(artifact, percent)

"""Shows a call in Prefect while it runs: its stages as tasks, and its notes in the log.

Prefect's log obeys escape codes, so users' text passes through `shown`.
"""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import Pause
from prefect.logging import get_run_logger
from prefect.states import Cancelled

from ..api.commands import COMMANDS
from ..compute import progress
from ..compute.progress import Result
from ..errors import BertspaceError
from ..inputs.corpus.documents import WARNING
from ..wording import printable, storable


@dataclass
class FlowObserver:
    """Follows a call for Prefect. With `echo`, notes go to standard error too.

    `stop_if_paused` raises Prefect's `Pause` once the user has paused the run.
    """

    echo: bool
    stop_if_paused: Callable[[], None]
    has_bar: bool = False

    def stage(self, name: str, work: Callable[[], Result]) -> Result:
        """Run a stage as a task. Resuming rests on the run's own files, so Prefect caches nothing."""
        title = re.sub(r"[/%&<>]", " ", shown(name))  # which Prefect refuses in a name

        @task(
            name=title,
            task_run_name=lambda: title,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(progress.RETRY_SECONDS),
            retry_delay_seconds=progress.RETRY_SECONDS,
            retry_condition_fn=lambda task, run, state: progress.announce_retry(
                name, state.data, run.run_count
            ),
        )
        def as_task() -> Any:
            try:
                with plain_errors():
                    return work()
            except Pause:  # which would leave the task running for ever
                return Cancelled(message="The run was paused.")

        try:
            result: Result = as_task()
        finally:
            self.stop_if_paused()
        return result

    def log(self, message: str) -> None:
        get_run_logger().log(
            logging.WARNING if message.startswith(WARNING) else logging.INFO, "%s", shown(message)
        )

    def progress(self, name: str) -> Callable[[float], object]:
        """Stop at a stage's next step after a pause. Prefect itself looks only between stages."""
        return lambda share: self.stop_if_paused()


@contextmanager
def plain_errors() -> Iterator[None]:
    """Make an error's message safe to show: Prefect records it, and it may quote a file or a field."""
    try:
        yield
    except BertspaceError as error:
        error.args = ("\n".join(map(shown, str(error).split("\n"))),)
        raise


def tidy_run_logs() -> None:
    """Name the stage in its last line, and drop refusals' tracebacks. Other flows are left alone."""
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_tidied)


@contextmanager
def dask_kept_quiet() -> Iterator[None]:
    """Keep Dask's log out of Prefect's console. Dask itself can silence only its own handler."""

    def is_not_from_dask(record: logging.LogRecord) -> bool:
        return record.name.partition(".")[0] not in ("distributed", "bokeh", "tornado")

    with ExitStack() as stack:
        for handler in logging.getLogger().handlers:
            if handler.name == "console":
                handler.addFilter(is_not_from_dask)
                stack.callback(handler.removeFilter, is_not_from_dask)
        yield


def _tidied(record: logging.LogRecord) -> bool:
    stage = getattr(record, "flow_name", None) in COMMANDS and getattr(record, "task_name", None)
    if stage and record.msg == "Finished in state Completed()":
        record.msg = f"{stage}: finished"  # a flow run's page does not show which task a line is from
    # The line with the last state has a refusal's message, and needs no traceback. A deployed run logs one
    # more, without its flow's name.
    return not (record.exc_info and isinstance(record.exc_info[1], BertspaceError))


def shown(text: str) -> str:
    """Return the text on one line, and fit for JSON even if it is a file name that is not UTF-8."""
    return printable(storable(text))

"""Shows a call in Prefect while it runs: stages as tasks, and notes and progress in the log."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prefect import task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.logging import get_run_logger

from ..compute import progress as stages
from ..compute.progress import Result
from ..errors import BertspaceError
from ..inputs.corpus.documents import WARNING
from .text import prose, shown


@dataclass
class FlowObserver:
    echo: bool
    has_bar: bool = False
    # One for all stages, or the results would be lost among them.
    _artifact: Any = None

    def stage(self, name: str, work: Callable[[], Result]) -> Result:
        """Resuming rests on the run's own files, so Prefect caches nothing."""

        title = re.sub(r"[/%&<>]", " ", shown(name))  # which Prefect refuses in a name

        @task(
            name=title,
            task_run_name=lambda: title,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(stages.RETRY_SECONDS),
            retry_delay_seconds=stages.RETRY_SECONDS,
            retry_condition_fn=lambda task, run, state: stages.announce_retry(
                name, state.data, run.run_count
            ),
        )
        def as_task() -> Result:
            with plain_errors():
                return work()

        return as_task()

    def log(self, message: str) -> None:
        get_run_logger().log(
            logging.WARNING if message.startswith(WARNING) else logging.INFO, "%s", shown(message)
        )

    def progress(self, name: str) -> Callable[[float], object]:
        def tell(share: float) -> None:
            update_progress_artifact(self._artifact, round(100 * share), prose(name))

        if self._artifact:
            tell(0)
        else:
            self._artifact = create_progress_artifact(0, "progress", prose(name))
        return tell


@contextmanager
def plain_errors() -> Iterator[None]:
    """Prefect makes an error's words the message of a state, and they may quote a file or a field."""
    try:
        yield
    except BertspaceError as error:
        error.args = ("\n".join(map(shown, str(error).split("\n"))),)
        raise

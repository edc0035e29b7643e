"""Shows a call in Prefect: stages as tasks, notes in the log, and progress and outcome as artifacts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from prefect import task
from prefect.artifacts import (
    create_link_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.logging import get_run_logger

from ..api.commands import Outcome
from ..compute import stages
from ..compute.observer import Result
from ..report.blocks import Listing
from ..report.page import REPORT
from ..store.location import Location


@dataclass
class FlowObserver:
    echo: bool

    def stage(self, name: str, work: Callable[[], Result]) -> Result:
        """Resuming rests on the run's own files, so Prefect caches nothing."""

        @task(
            name=re.sub(r"[/%&<>]", " ", name),  # which Prefect refuses in a name
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(stages.RETRY_SECONDS),
            retry_delay_seconds=stages.RETRY_SECONDS,
            retry_condition_fn=lambda task, run, state: stages.announce_retry(
                name, state.data, run.run_count
            ),
        )
        def as_task() -> Result:
            return work()

        return as_task()

    def log(self, message: str) -> None:
        get_run_logger().info("%s", message)

    def progress(self, name: str) -> Callable[[float], object]:
        artifact: Any = create_progress_artifact(0, description=name)
        return lambda share: update_progress_artifact(artifact, 100 * share)


def publish(command: str, outcome: Outcome) -> None:
    """The first table has the command's name as its key."""
    key = command.replace("_", "-")
    listings = [block for block in outcome.blocks if isinstance(block, Listing) and block.rows]
    for number, listing in enumerate(listings, 1):
        rows = [dict(zip(listing.headings or ("what", "value"), row, strict=True)) for row in listing.rows]
        create_table_artifact(
            rows, key=key if number == 1 else f"{key}-{number}", description=listing.caption
        )
    if lines := [block for block in outcome.blocks if isinstance(block, str) and block != outcome.returned]:
        # Indented, so that a user's words stay text.
        create_markdown_artifact("\n\n".join(f"    {line}" for line in lines), key=f"{key}-findings")
    if (page := Location.of(outcome.run) / REPORT).exists():
        create_link_artifact(f"file://{page}" if page.local else page.url, REPORT, key="report")

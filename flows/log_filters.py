"""Keeps what Dask and Prefect say of themselves from burying a run's own lines."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..api.commands import COMMANDS
from ..errors import BertspaceError


def tidy_run_logs() -> None:
    """Other flows of the process are left as they are."""
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_tidied)


@contextmanager
def dask_kept_quiet() -> Iterator[None]:
    """Dask can silence only its own handler, and adds none once Prefect has given the root logger one."""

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

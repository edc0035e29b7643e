"""Registers the deployments and starts their runs. All of them end when its standard input closes."""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from typing import Any

import psutil

_POLL_SECONDS = 3


def run() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Standard output carries one line, to say that all is ready. What the runs print goes to standard error.
    ready = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from prefect.runner import Runner
    from prefect.types.entrypoint import EntrypointType

    from .deployments import FLOWS

    runner = Runner("bertspace", query_seconds=_POLL_SECONDS, limit=1)  # one run uses the whole machine
    flow: Any
    for flow in FLOWS.values():
        runner.add_deployment(flow.to_deployment(flow.name, entrypoint_type=EntrypointType.MODULE_PATH))
    _close_abandoned_runs()
    os.write(ready, b"ready\n")
    asyncio.run(runner.start())


def _close_abandoned_runs() -> None:
    """Those of a `serve` that was killed would be shown as running for ever."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.states import Crashed

    unfinished = FlowRunFilter.model_validate(
        {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    )
    with get_client(sync_client=True) as client:
        for found in client.read_flow_runs(flow_run_filter=unfinished):
            message = "`bertspace serve` was stopped. The same parameters go on from here."
            client.set_flow_run_state(found.id, Crashed(message=message), force=True)


def _end_with_parent() -> None:
    """A run may be killed at any moment and lose nothing, so none is waited for."""
    os.read(sys.stdin.fileno(), 1)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    os._exit(0)


if __name__ == "__main__":
    run()

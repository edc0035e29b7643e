"""Registers the deployments and starts their runs. All of them end when its standard input closes."""

import asyncio
import json
import logging
import os
import sys
import threading
from contextlib import suppress
from typing import Any

import psutil

_POLL_SECONDS = 3


def run(history: str) -> None:
    """`history` names the server's folder."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Standard output carries the UI's address, once all is ready. What runs print goes to standard error.
    ready = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from prefect import get_client
    from prefect.client.schemas.actions import DeploymentUpdate
    from prefect.runner import Runner
    from prefect.types.entrypoint import EntrypointType

    from .deployments import FLOWS
    from .form import with_plain_boxes
    from .served_reports import announce

    runner = Runner("bertspace", query_seconds=_POLL_SECONDS, limit=1)  # one run uses the whole machine
    logging.getLogger("prefect.runner").setLevel(logging.WARNING)  # it tells of a queued run at every poll
    flow: Any
    with get_client(sync_client=True) as client:
        for flow in FLOWS.values():
            deployment = flow.to_deployment(flow.name, entrypoint_type=EntrypointType.MODULE_PATH)
            added: Any = runner.add_deployment(deployment)
            form = with_plain_boxes(flow.parameters.model_dump_for_openapi())
            client.update_deployment(added, DeploymentUpdate(parameter_openapi_schema=form))
        _close_abandoned_runs(client)
    announce(history)
    ui = os.environ["PREFECT_UI_URL"] = _newest_ui()
    os.write(ready, f"{ui}\n".encode())
    asyncio.run(runner.start())


def _newest_ui() -> str:
    """Only the server's root leads there. Any other path without this prefix opens the deprecated one."""
    import httpx

    root = os.environ["PREFECT_API_URL"].removesuffix("/api")
    secret = json.loads(os.environ["PREFECT_CLIENT_CUSTOM_HEADERS"])
    settings = httpx.get(f"{root}/ui-settings", headers=secret, timeout=None, trust_env=False).json()
    return root + str(settings.get("v2_base_url") or "").rstrip("/")


def _close_abandoned_runs(client: Any) -> None:
    """Those of a `serve` that was killed would be shown as running for ever."""
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.states import Crashed

    unfinished = FlowRunFilter.model_validate(
        {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    )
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
    run(sys.argv[1])

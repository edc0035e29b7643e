"""What `serve` does about the flow runs that were stopped, by a pause or by its own end."""

import time
from contextlib import suppress
from datetime import UTC, datetime

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.states import Crashed, Scheduled

_UNFINISHED = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_PAUSED = {"state": {"type": {"any_": ["PAUSED"]}}, "deployment_id": {"is_null_": False}}


def close_abandoned_runs(client: SyncPrefectClient) -> None:
    """Mark the runs and stages of a stopped `serve` as crashed, or they would run for ever in the UI."""
    message = "`bertspace serve` was stopped. The same parameters go on from here."
    for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(_UNFINISHED)):
        client.set_flow_run_state(run.id, Crashed(message=message), force=True)
    for stage in client.read_task_runs(task_run_filter=TaskRunFilter.model_validate(_UNFINISHED)):
        client.set_task_run_state(stage.id, Crashed(message=message), force=True)


def keep_ending_pauses(poll_seconds: float) -> None:
    """Queue each paused run again when its time is up, for as long as this process lives.

    The UI says "Will pause for 5 minutes". Prefect itself would leave the run paused, and fail it on Resume.
    """
    with get_client(sync_client=True) as client:
        while True:
            with suppress(httpx.HTTPError):  # the next round asks again
                _end_pauses(client)
            time.sleep(poll_seconds)


def _end_pauses(client: SyncPrefectClient) -> None:
    for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(_PAUSED)):
        until = run.state and run.state.state_details.pause_timeout
        if until and until <= datetime.now(UTC):
            client.set_flow_run_state(run.id, Scheduled(name="Resuming"), force=True)

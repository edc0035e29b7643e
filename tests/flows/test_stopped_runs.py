"""Runs that are paused in Prefect's UI, or that a stopped `serve` left behind."""

from datetime import UTC, datetime

import pytest
from outcomes import assert_same_store
from prefect import get_client
from prefect.context import FlowRunContext
from prefect.exceptions import Pause
from processes import wait_for
from reported import NEVER, flow_run, reporting_to, run_here, trigger

from bertspace.encoder.source import find_model
from bertspace.flows.deployments import FLOWS
from bertspace.flows.showing import FlowObserver
from bertspace.flows.stopped_runs import close_abandoned_runs


@pytest.fixture
def paused_halfway(service, monkeypatch):
    """Pauses a run here halfway through encoding, as the UI does, for a time that is already up."""
    progress = FlowObserver.progress

    def pausing(observer, name):
        context, hear = FlowRunContext.get(), progress(observer, name)

        def at_step(share):
            if name == "encode" and share >= 0.5 and not context.flow_run_suspension_request.is_requested():
                details = {"pause_timeout": datetime.now(UTC).isoformat(), "pause_reschedule": True}
                state = {"type": "PAUSED", "name": "Suspended", "state_details": details}
                service.api.post(
                    f"/flow_runs/{context.flow_run.id}/set_state", json={"state": state, "force": True}
                )
                wait_for(context.flow_run_suspension_request.is_requested)
            hear(share)

        return at_step

    monkeypatch.setattr(FlowObserver, "progress", pausing)


def stages_of(service, run_id):
    asked = {"task_runs": {"flow_run_id": {"any_": [run_id]}}, "sort": "EXPECTED_START_TIME_ASC"}
    return [
        (task["name"], task["state_type"])
        for task in service.api.post("/task_runs/filter", json=asked).json()
    ]


def test_a_paused_run_stops_within_its_stage_and_goes_on_when_the_time_is_up(
    service, paused_halfway, tiny, sample_run, tmp_path
):
    given = {
        "corpus": "sample",
        "out": str(tmp_path / "run"),
        "model": find_model(tiny).folder,
        "layers": "0,2",
        "shard_rows": 512,
    }
    made = trigger(service.api, "embed", NEVER, **given).json()["id"]
    with pytest.raises(Pause):
        run_here(service, FLOWS["embed"], made)
    service.serve.until(lambda: service.api.get(f"/flow_runs/{made}").json()["end_time"], pause=1)
    found = flow_run(service.url, tmp_path / "run")
    assert found.run["state_type"] == "COMPLETED", service.serve.output
    assert [state for name, state, _ in found.tasks if name == "encode"] == ["CANCELLED", "COMPLETED"]
    assert_same_store(tmp_path / "run", sample_run)


def test_what_a_stopped_serve_left_running_is_closed_with_its_stage(service):
    made = trigger(service.api, "report", {"type": "RUNNING"}, run="abandoned").json()["id"]
    for name, state in (("plan", "COMPLETED"), ("encode", "RUNNING")):
        stage = {
            "name": name,
            "flow_run_id": made,
            "task_key": name,
            "dynamic_key": "0",
            "state": {"type": state},
        }
        service.api.post("/task_runs/", json=stage).raise_for_status()
    with reporting_to(service.url), get_client(sync_client=True) as client:
        close_abandoned_runs(client)
    assert service.api.get(f"/flow_runs/{made}").json()["state_type"] == "CRASHED"
    assert stages_of(service, made) == [("plan", "COMPLETED"), ("encode", "CRASHED")]

"""The deployments: from prefect.yaml with a worker, and from `bertspace serve`."""

import re
import shutil
import signal
import sys
from pathlib import Path

import httpx
import pytest
import yaml
from outcomes import assert_same_store, summary
from prefect.flow_engine import load_flow, load_flow_run, run_flow
from processes import PATIENCE, assert_only_loopback, started
from reported import api_client, flow_run, reporting_to

from bertspace import open_run
from bertspace.api.commands import COMMANDS
from bertspace.encoder.source import find_model

PREFECT_YAML = Path(__file__).parents[2] / "prefect.yaml"
# The others have the entrypoint `bertspace.flows.deployments:NAME`.
WITH_MODULES = ("run", "embed", "analyze", "similarity", "senses", "mapp", "report")
WORD_PAIRS = "bank river 7\nbank money 8\nriver money 1\nwater river 9\nwater money 2\nlight bank 0.5\n"
PROBES = "sentence,focus,mask,sense\nThe wedding is in Spain.,in,Spain,locative\n"


def trigger(api, name, **parameters):
    deployment = api.get(f"/deployments/name/{name}/{name}").json()
    return api.post(f"/deployments/{deployment['id']}/create_flow_run", json={"parameters": parameters})


def ended(api, triggered, by):
    """`by` is the process that starts the flow run."""
    assert triggered.is_success, triggered.text
    where = f"/flow_runs/{triggered.json()['id']}"
    by.until(lambda: api.get(where).json()["end_time"], pause=1)
    return api.get(where).json()


def test_prefect_yaml_has_a_deployment_for_each_command():
    deployments = yaml.safe_load(PREFECT_YAML.read_text())["deployments"]
    assert [(one["name"], one["entrypoint"]) for one in deployments] == [
        (name, f"bertspace.flows.{name if name in WITH_MODULES else 'deployments'}:{name}")
        for name in COMMANDS
    ]


@pytest.fixture(scope="module")
def project(prefect_api, tmp_path_factory):
    """A folder in which prefect.yaml was deployed."""
    folder = tmp_path_factory.mktemp("project")
    # One gets the entrypoint of an analysis that has no module in flows/.
    text = PREFECT_YAML.read_text().replace("flows.similarity:", "flows.deployments:")
    (folder / "prefect.yaml").write_text(text)
    with api_client(prefect_api) as api:
        api.post("/work_pools/", json={"name": "bertspace", "type": "process"}).raise_for_status()
        with started(
            folder, "prefect", "--no-prompt", "deploy", "--all", PREFECT_API_URL=prefect_api
        ) as deploy:
            assert deploy.process.wait(PATIENCE) == 0, deploy.output
        assert {one["name"] for one in api.post("/deployments/filter").json()} == set(COMMANDS)
    return folder


@pytest.fixture
def deployed(project, prefect_api, tmp_path, monkeypatch):
    """Runs a deployment as a worker's new process would, but in this one, which has the imports done."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(name, **parameters):
        with api_client(prefect_api) as api, reporting_to(prefect_api):
            triggered = load_flow_run(trigger(api, name, **parameters).raise_for_status().json()["id"])
            returned = run_flow(load_flow(triggered), flow_run=triggered)
            assert api.get(f"/flow_runs/{triggered.id}").json()["state_type"] == "COMPLETED"
            own = {"artifacts": {"flow_run_id": {"any_": [str(triggered.id)]}}}
            assert name in {one["key"] for one in api.post("/artifacts/filter", json=own).json()}
        return returned

    return run


def test_a_worker_runs_the_whole_job_to_the_librarys_numbers(
    project, prefect_api, tiny, sample_run, tmp_path
):
    run = project / "whole"  # a relative path starts where the deployments were made, wherever the worker is
    with api_client(prefect_api) as api:
        triggered = trigger(
            api, "run", out="whole", model=find_model(tiny).folder, layers="0,2", shard_rows=512
        )
        words = ("prefect", "--no-prompt", "worker", "start", "--pool", "bertspace", "--run-once")
        with started(tmp_path, *words, PREFECT_API_URL=prefect_api) as worker:
            assert ended(api, triggered, worker)["state_type"] == "COMPLETED", worker.output
            found = flow_run(prefect_api, "whole")
    assert_same_store(run, sample_run)
    assert summary(run) == summary(sample_run)
    stages = "plan, encode, index, check tables, centroids, segments, cohesion, cosines, re-encodings, report"
    assert found.tasks == [(name, "COMPLETED", 1) for name in stages.split(", ")]
    assert {one["data"] for one in found.artifacts if one["type"] == "progress"} == {100}
    keyed = {one["key"]: one["data"] for one in found.artifacts}
    assert "run" in keyed and keyed["report"] == f"[report.html](file://{run}/report.html)"
    assert (run / "report.html").exists()
    assert_only_loopback(tmp_path)


def test_the_other_deployments_run_and_return_the_run_or_its_report(deployed, project, tiny, sample_run):
    run = project / "steps"
    (project / "pairs.txt").write_text(WORD_PAIRS)
    (project / "probes.csv").write_text(PROBES)

    embedding = {"corpus": ["sample"], "model": tiny, "layers": "0,2", "shard_rows": 512}
    assert deployed("embed", out="steps", **embedding) == str(run)
    assert_same_store(run, sample_run)
    bare = shutil.copytree(run, project / "bare")  # whose report has few figures to draw
    assert deployed("report", run="bare") == f"{bare}/report.html" and (bare / "report.html").exists()
    assert deployed("senses", run="bare", words=["bank"], clusters=2) == str(bare)
    assert open_run(bare).table("sense_clusters").sense.tolist() == [1, 2]

    assert deployed("analyze", run="steps") == str(run)
    assert summary(run) == summary(sample_run)
    library = open_run(run).save(project / "library")
    scores = library.similarity(words=project / "pairs.txt").table("similarity")
    assert deployed("similarity", run="steps", words=["pairs.txt"]) == str(run)
    assert len(scores) and open_run(run).table("similarity").equals(scores)

    probing = {"probes": ["probes.csv"], "model": tiny, "experiments": "specialization", "evaluations": 5}
    assert deployed("mapp", out="probed", **probing) == str(project / "probed")
    assert len(open_run(project / "probed").table("pseudowords")) == 1


def test_serve_runs_what_is_triggered_and_stops_cleanly(tiny, tmp_path):
    cache, model = tmp_path / "cache", find_model(tiny).folder
    (tmp_path / "owl.txt").write_text("The owl slept. It woke at dusk.")
    with started(tmp_path, "bertspace", "serve", "--port", 0, BERTSPACE_CACHE=cache) as serve:
        url = serve.until(lambda: re.search(r"PREFECT_API_URL=(\S+)", serve.output))[1]
        with api_client(url) as api:
            assert "<html" in api.get(url.removesuffix("api"), follow_redirects=True).text
            for name in COMMANDS:
                deployment = api.get(f"/deployments/name/{name}/{name}").json()
                assert deployment["entrypoint"] == f"bertspace.flows.deployments.{name}"
                fields = deployment["parameter_openapi_schema"]["properties"].values()
                assert fields and all(field["description"] for field in fields)

            assert trigger(api, "embed", corpus=["owl.txt"], out="run", dtype="int8").is_client_error
            bad = trigger(api, "embed", corpus=["absent.txt"], out="bad", model=model)
            good = trigger(api, "embed", corpus=["owl.txt"], out="run", model=model)
            bad, good = ended(api, bad, serve), ended(api, good, serve)
            assert (bad["state_type"], bad["run_count"]) == ("FAILED", 1)
            assert "InputError: absent.txt" in bad["state"]["message"] and not (tmp_path / "bad").exists()
            assert good["state_type"] == "COMPLETED", serve.output
        assert len(open_run(tmp_path / "run").table("sentences")) == 2

        for folder, port, refusal in (
            (tmp_path, 0, "already running in"),
            (cache, httpx.URL(url).port, "in use"),
        ):
            with started(folder, "bertspace", "serve", "--port", port, BERTSPACE_CACHE=cache) as second:
                assert second.process.wait(PATIENCE) == 2 and refusal in second.output

        assert set(serve.listeners()) == {"127.0.0.1"} and len(serve.family()) >= 3
        serve.process.send_signal(signal.SIGINT)
        assert serve.wait_for_all_to_end() == 0
    assert_only_loopback(tmp_path)

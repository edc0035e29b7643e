"""The deployments of prefect.yaml, on a server of the user's own."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml
from outcomes import assert_same_store, forget_analyses, summary
from prefect.flow_engine import load_flow, load_flow_run, run_flow
from processes import PATIENCE, assert_only_loopback, started
from reported import api_client, flow_run, reporting_to, trigger

from bertspace import open_run
from bertspace.api.commands import COMMANDS

PREFECT_YAML = Path(__file__).parents[2] / "prefect.yaml"
# The others have the entrypoint `bertspace.flows.deployments:NAME`.
WITH_MODULES = ("run", "embed", "analyze", "similarity", "senses", "mapp", "report")
WORD_PAIRS = "bank river 7\nbank money 8\nriver money 1\nwater river 9\nwater money 2\nlight bank 0.5\n"
PROBES = "sentence,focus,mask,sense\nThe wedding is in Spain.,in,Spain,locative\n"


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


@pytest.mark.report
def test_a_worker_runs_a_deployment_and_its_report_is_named_as_text(project, prefect_api, own_run, tmp_path):
    # A relative path starts where the deployments were made, wherever the worker is.
    run = forget_analyses(own_run).rename(project / "given")
    with api_client(prefect_api) as api:
        trigger(api, "report", run="given").raise_for_status()
    words = ("prefect", "--no-prompt", "worker", "start", "--pool", "bertspace", "--run-once")
    with started(tmp_path, *words, PREFECT_API_URL=prefect_api) as worker:
        assert worker.process.wait(PATIENCE) == 0, worker.output
    found = flow_run(prefect_api, "given")
    assert (found.run["name"], found.run["state_type"]) == ("given", "COMPLETED"), worker.output
    assert found.artifacts["report"]["data"] == f"The report is `{run}/report.html`"
    assert "<html" in (run / "report.html").read_text()
    assert_only_loopback(tmp_path)


def test_the_form_opens_on_no_tab_for_none(project, prefect_api):
    """The UI opens the first tab, unless one has the type of the default."""
    with api_client(prefect_api) as api:
        fields = api.get("/deployments/name/run/run").json()["parameter_openapi_schema"]["properties"]
    tabs = {name: [tab["type"] for tab in field.get("anyOf", [])] for name, field in fields.items()}
    assert tabs["limit"][0] == "integer" and not any("null" in types for types in tabs.values())


@pytest.mark.report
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


def test_a_deployment_appends_with_the_runs_own_settings(deployed, project, own_run):
    before = open_run(own_run).table("documents").name.tolist()
    (project / "more.txt").write_text("A walrus stood on the bank.")
    for _ in range(2):
        deployed("embed", out=str(own_run), corpus=["more.txt"], append=True)
    grown = open_run(own_run)
    assert grown.table("documents").name.tolist() == [*before, "more.txt"]
    assert grown.select(word="walrus", layer="all").shape == (2, 1, 128)

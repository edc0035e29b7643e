"""The deployments of prefect.yaml and of `serve`. The run from end to end is in test_serve.py."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import yaml
from outcomes import forget_analyses, summary
from processes import PATIENCE, assert_only_loopback, started
from reported import NEVER, reporting_to, run_here, trigger

from bertspace import InputError, open_run
from bertspace.api.commands import COMMANDS
from bertspace.flows.deployments import FLOWS
from bertspace.flows.wrapping import flow_of

PREFECT_YAML = Path(__file__).parents[2] / "prefect.yaml"
# The others have the entrypoint `bertspace.flows.deployments:NAME`.
WITH_MODULES = ("run", "embed", "analyze", "similarity", "senses", "mapp", "report")


def test_prefect_yaml_has_a_deployment_for_each_command():
    deployments = yaml.safe_load(PREFECT_YAML.read_text())["deployments"]
    assert [(one["name"], one["entrypoint"]) for one in deployments] == [
        (name, f"bertspace.flows.{name if name in WITH_MODULES else 'deployments'}:{name}")
        for name in COMMANDS
    ]


def test_prefect_deploys_that_file_and_a_worker_runs_a_deployment(service, own_run, tmp_path):
    project = yaml.safe_load(PREFECT_YAML.read_text())
    for deployment in project["deployments"]:
        deployment["name"] = "own"  # beside those of `serve`
    # One flow has a module of its own, and the other has none.
    project["deployments"] = [
        deployment
        for deployment in project["deployments"]
        if deployment["entrypoint"].endswith((":run", ":refresh"))
    ]
    (tmp_path / "prefect.yaml").write_text(yaml.safe_dump(project))
    service.api.post("/work_pools/", json={"name": "bertspace", "type": "process"}).raise_for_status()
    with started(tmp_path, "prefect", "--no-prompt", "deploy", "--all", **service.exported) as deploy:
        assert deploy.process.wait(PATIENCE) == 0, deploy.output
    assert_only_loopback(tmp_path)
    # A relative path starts where the deployments were made, wherever the worker is.
    own = service.api.get("/deployments/name/refresh/own").json()["id"]
    made = service.api.post(f"/deployments/{own}/create_flow_run", json={"parameters": {"run": own_run.name}})
    words = ("prefect", "--no-prompt", "worker", "start", "--pool", "bertspace", "--run-once")
    (tmp_path / "elsewhere").mkdir()
    with started(tmp_path / "elsewhere", *words, **service.exported) as worker:
        assert worker.process.wait(PATIENCE) == 0, worker.output
    assert service.api.get(f"/flow_runs/{made.json()['id']}").json()["state_type"] == "COMPLETED", (
        worker.output
    )
    # The UI opens a field's first tab, unless one has the type of the default.
    fields = service.api.get("/deployments/name/run/own").json()["parameter_openapi_schema"]["properties"]
    tabs = {name: [tab["type"] for tab in field.get("anyOf", [])] for name, field in fields.items()}
    assert tabs["limit"][0] == "integer" and not any("null" in types for types in tabs.values())


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The folder in which relative paths start."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def deployed(project, service):
    """Runs a deployment in this process. `deployed.page` is then the text of its one artifact."""

    def run(name, **parameters):
        made = trigger(service.api, name, NEVER, **parameters).raise_for_status().json()["id"]
        returned = run_here(service, FLOWS[name], made)
        assert service.api.get(f"/flow_runs/{made}").json()["state_type"] == "COMPLETED"
        of_run = {"artifacts": {"flow_run_id": {"any_": [made]}}}
        (artifact,) = service.api.post("/artifacts/filter", json=of_run).json()
        assert artifact["key"] == name
        run.page = artifact["data"]
        return returned

    return run


@pytest.mark.report
def test_a_report_that_is_not_served_is_named_as_text(deployed, project, own_run):
    page = forget_analyses(own_run) / "report.html"
    assert deployed("report", run="run") == str(page) and "<html" in page.read_text()
    assert deployed.page.startswith("The run `run`, made with") and f"the file `{page}`" in deployed.page


def test_deployments_append_with_the_runs_own_settings_and_refresh(deployed, project, tiny):
    (project / "first.txt").write_text("We sat on the bank. The bank was shut. A bank lends. The bank fell.")
    (project / "more.txt").write_text("A walrus stood on the bank.")
    run = project / "steps"
    assert deployed("embed", out="steps", corpus="first.txt", model=tiny, layers="0,2") == str(run)
    assert deployed("senses", run="steps", words="bank", clusters=2) == str(run)
    assert "**The clusters of “bank”.**" in deployed.page
    deployed("embed", out="steps ", corpus=[" more.txt "], append=True)
    assert open_run(run).select(word="walrus", layer="all").shape == (2, 1, 128)
    deployed("refresh", run="steps")
    assert open_run(run).table("sense_clusters")["size"].sum() == 5


def test_the_other_analyses_run_as_deployments(deployed, project, tiny, own_run, sample_run):
    (project / "pairs.txt").write_text(
        "bank river 7\nbank money 8\nriver money 1\nwater river 9\nwater money 2\n"
    )
    (project / "probes.csv").write_text(
        "sentence,focus,mask,sense\nThe wedding is in Spain.,in,Spain,locative\n"
    )
    assert deployed("analyze", run=forget_analyses(own_run).name) == str(own_run)
    assert summary(own_run) == summary(sample_run)
    deployed("similarity", run="run", words=["pairs.txt"])
    deployed("change", run="run", words="bank", by="sentence_id", bins="100", permutations=0, show=0)
    assert len(open_run(own_run).table("similarity")) and len(open_run(own_run).table("changed_words")) == 1
    (project / "uses.csv").write_text(
        "word,sentence1,sentence2,rating\n"
        + "".join(f"bank,The bank was shut.,A {kind} bank fell.,{at}\n" for at, kind in enumerate("abcdef"))
    )
    deployed("similarity", run="run", uses="uses.csv")
    deployed("probe", run="run", target="segment")
    deployed("axis", run="run", words="bank", from_=["river", "water"], to=["money"])
    deployed("surprisal", run="run")
    for table in ("probe", "axis", "surprisal"):
        assert len(open_run(own_run).table(table))
    probing = {"probes": ["probes.csv"], "model": tiny, "experiments": "specialization", "evaluations": 5}
    assert deployed("mapp", out="probed", **probing) == str(project / "probed")
    assert len(open_run(project / "probed").table("pseudowords")) == 1


def test_a_flow_passes_on_every_value_as_it_is_given(prefect_api, monkeypatch):
    class Reached(InputError):
        pass

    def stop(*given):
        reached.append(given[-1])
        raise Reached

    def options_of(name, *given, **named):
        with reporting_to(prefect_api), pytest.raises(Reached):
            flow_of(replace(COMMANDS[name], call=stop))(*given, **named)
        return reached.pop()

    reached = []
    assert [options_of("embed", "a.txt", "run", **given).inputs for given in ({}, {"inputs": "pairs"})] == [
        None,
        "pairs",
    ]
    for bins in (4, [4], (0.5, date(2020, 3, 15)), np.array([1700, 1800])):
        assert options_of("change", "run", by="year", bins=bins) == COMMANDS["change"].options(
            by="year", bins=bins
        )
    with pytest.raises(InputError, match="Did you mean layers"):
        FLOWS["embed"]("a.txt", "run", layer=0)

"""The deployments: from prefect.yaml with a worker, and from `bertspace serve`."""

import json
import re
import shutil
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml
from outcomes import assert_same_figures, assert_same_store
from prefect.client.base import PrefectHttpxSyncClient
from processes import PATIENCE, assert_only_loopback, started

from bertspace.encoder.source import find_model
from bertspace.flows.serve import FLOWS
from bertspace.flows.server import server_on
from bertspace.inputs.download import cache_folder
from bertspace.store import open_run

PREFECT_YAML = Path(__file__).parent.parent / "prefect.yaml"
WORD_PAIRS = "bank river 7\nbank money 8\nriver money 1\nwater river 9\nwater money 2\nlight bank 0.5\n"
PROBES = "sentence,focus,mask,sense\nThe wedding is in Spain.,in,Spain,locative\n"


def api_client(url):
    """Prefect's own, which asks again when the server answers that its database is busy."""
    return PrefectHttpxSyncClient(base_url=url, timeout=PATIENCE, trust_env=False, raise_on_all_errors=False)


def rows(run, table):
    with open_run(run).connect() as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_prefect_yaml_has_the_deployments_that_serve_has():
    deployments = yaml.safe_load(PREFECT_YAML.read_text())["deployments"]
    assert [(one["name"], one["entrypoint"]) for one in deployments] == [
        (name, f"bertspace.flows.{name}:{name}") for name in FLOWS
    ]


def test_every_deployment_runs_to_completion_on_a_process_worker(tiny, sample_run, scheduler, tmp_path):
    project, elsewhere, model = tmp_path / "project", tmp_path / "elsewhere", find_model(tiny).folder
    for folder in (project, elsewhere):
        folder.mkdir()
    shutil.copy(PREFECT_YAML, project)
    (project / "pairs.txt").write_text(WORD_PAIRS)
    (project / "probes.csv").write_text(PROBES)
    for name in ("analyze", "similarity", "report"):
        shutil.copytree(sample_run, project / name)
    shutil.rmtree(project / "analyze/tables/analysis")
    (project / "analyze/tables/analysis.json").unlink()
    cluster = {"scheduler": scheduler}
    parameters = {
        "run": {"out": "run", "model": model} | cluster,
        "embed": {"corpus": ["sample"], "out": "embed", "model": model, "layers": "0,2"} | cluster,
        "analyze": {"run": "analyze", "model": model} | cluster,
        "similarity": {"run": "similarity", "words": ["pairs.txt"]} | cluster,
        "mapp": {"probes": ["probes.csv"], "out": "mapp", "model": model, "experiments": "specialization"}
        | cluster,
        "report": {"run": "report"},
    }
    assert tuple(parameters) == FLOWS

    with ExitStack() as stack:
        url = stack.enter_context(
            server_on(socket.create_server(("127.0.0.1", 0)), str(tmp_path), lasting=True)
        )
        api = stack.enter_context(api_client(url))
        api.post("/work_pools/", json={"name": "bertspace", "type": "process"}).raise_for_status()
        settings = {"PREFECT_API_URL": url, "PREFECT_WORKER_QUERY_SECONDS": "2"}

        def prefect(folder, *words):
            return stack.enter_context(started(folder, "prefect", "--no-prompt", *words, **settings))

        worker = prefect(elsewhere, "worker", "start", "--pool", "bertspace", "--type", "process")
        triggers = [prefect(project, "deploy", "--all")]
        assert triggers[0].process.wait(PATIENCE) == 0, triggers[0].output
        triggers = [
            prefect(
                elsewhere, "deployment", "run", f"{name}/{name}", "--params", json.dumps(given), "--watch"
            )
            for name, given in parameters.items()
        ]
        for trigger in triggers:
            assert trigger.process.wait(PATIENCE) == 0, trigger.output + worker.output
        runs = api.post("/flow_runs/filter").json()
        artifacts = api.post("/artifacts/filter").json()

    assert [run["state_type"] for run in runs if run["deployment_id"]] == ["COMPLETED"] * len(FLOWS)
    assert {"embed", "analyze", "similarity", "mapp", "report"} <= {one["key"] for one in artifacts}
    assert {one["data"] for one in artifacts if one["type"] == "progress"} == {100}
    # Relative paths start where the deployments were made, wherever the worker is.
    assert_same_store(project / "embed", sample_run)
    for name in ("run", "analyze"):
        assert_same_figures(project / name, sample_run)
    assert rows(project / "similarity", "similarity") >= 1 and rows(project / "mapp", "pseudowords") == 1
    assert (project / "report/report.html").exists() and (project / "run/report.html").exists()
    assert_only_loopback(elsewhere)


@pytest.fixture
def own_cache(prefect_api, tmp_path):
    """Keeps `serve`'s history out of the user's cache. The empty database is borrowed, for speed."""
    (tmp_path / "cache").mkdir()
    for file in cache_folder().glob("prefect-*.db"):
        shutil.copy(file, tmp_path / "cache")
    return tmp_path / "cache"


def test_serve_runs_what_is_triggered_and_stops_cleanly(tiny, own_cache, tmp_path):
    (tmp_path / "owl.txt").write_text("The owl slept. It woke at dusk.")
    with started(tmp_path, "bertspace", "serve", "--port", 0, BERTSPACE_CACHE=own_cache) as serve:
        url = serve.until(lambda: re.search(r"PREFECT_API_URL=(\S+)", serve.output))[1]
        with api_client(url) as api:
            assert "<html" in api.get(url.removesuffix("api"), follow_redirects=True).text
            deployments = {name: api.get(f"/deployments/name/{name}/{name}").json() for name in FLOWS}
            for deployment in deployments.values():
                fields = deployment["parameter_openapi_schema"]["properties"].values()
                assert fields and all(field["description"] for field in fields)

            def trigger(**parameters):
                where = f"/deployments/{deployments['embed']['id']}/create_flow_run"
                return api.post(where, json={"parameters": {"model": find_model(tiny).folder} | parameters})

            def ended(response):
                assert response.is_success, response.text
                where = f"/flow_runs/{response.json()['id']}"
                serve.until(lambda: api.get(where).json()["end_time"], pause=1)
                return api.get(where).json()

            assert trigger(corpus=["owl.txt"], out="run", dtype="int8").is_client_error
            bad = ended(trigger(corpus=["absent.txt"], out="bad"))
            assert (bad["state_type"], bad["run_count"]) == ("FAILED", 1)
            assert "InputError: absent.txt" in bad["state"]["message"] and not (tmp_path / "bad").exists()
            good = ended(trigger(corpus=["owl.txt"], out="run", workers=1))
            assert good["state_type"] == "COMPLETED", serve.output
        assert rows(tmp_path / "run", "sentences") == 2

        for words, refusal in (
            (("--port", 0), "already running in"),
            (("--port", httpx.URL(url).port), "in use"),
        ):
            folder = tmp_path if words[1] == 0 else own_cache
            with started(folder, "bertspace", "serve", *words, BERTSPACE_CACHE=own_cache) as second:
                assert second.process.wait(PATIENCE) == 2 and refusal in second.output

        assert set(serve.listeners()) == {"127.0.0.1"} and len(serve.family()) >= 3
        serve.process.send_signal(signal.SIGINT)
        serve.wait_for_all_to_end()
    assert serve.process.returncode == 0
    assert_only_loopback(tmp_path)

"""What a Prefect server knows of a flow run."""

import re
import shlex
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import httpx
import lxml.html
import pytest
from markdown_it import MarkdownIt
from prefect.client.base import PrefectHttpxSyncClient
from prefect.flow_engine import load_flow_run, run_flow
from prefect.settings import PREFECT_API_URL, temporary_settings
from processes import PATIENCE, started, wait_for

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
NEVER = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
_LAST_LINE = r"Finished in state|.*: finished$"


@dataclass(frozen=True)
class Reported:
    """`tasks` has each one's name, last state and number of tries, in order."""

    run: dict
    tasks: list
    log: list
    artifacts: list

    @property
    def page(self):
        """The run's one artifact, as the UI draws it."""
        (artifact,) = self.artifacts
        assert artifact["type"] == "markdown"
        return lxml.html.fromstring(MARKDOWN.render(artifact["data"]))

    def table(self, caption):
        (table,) = self.page.xpath("//p[strong=$caption]/following-sibling::table[1]", caption=caption)
        headings, *rows = [[cell.text_content() for cell in row] for row in table.iter("tr")]
        return [dict(zip(headings, row, strict=True)) for row in rows]


def api_client(url):
    """Prefect's own, which asks again when the server answers that its database is busy."""
    return PrefectHttpxSyncClient(base_url=url, timeout=PATIENCE, trust_env=False, raise_on_all_errors=False)


@contextmanager
def reporting_to(url):
    """As if PREFECT_API_URL had been set before Prefect was imported, which reads it only then."""
    with pytest.MonkeyPatch.context() as patch, temporary_settings({PREFECT_API_URL: url}):
        patch.setenv("PREFECT_API_URL", url)
        yield


def trigger(api, name, state=None, named=None, **parameters):
    """Start a deployment's run. With the state NEVER, the runner leaves it alone."""
    deployment = api.get(f"/deployments/name/{name}/{name}").json()
    body = (
        {"parameters": parameters} | ({"state": state} if state else {}) | ({"name": named} if named else {})
    )
    return api.post(f"/deployments/{deployment['id']}/create_flow_run", json=body)


def run_here(service, flow, run_id):
    """Do a deployment's run as the runner's process would, but in this one, which has the imports done."""
    pending = {"state": {"type": "PENDING"}, "force": True}
    service.api.post(f"/flow_runs/{run_id}/set_state", json=pending).raise_for_status()
    with reporting_to(service.url), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        return run_flow(flow, flow_run=load_flow_run(run_id))


@contextmanager
def serving(folder):
    """Start `bertspace serve` in this folder, and yield the ways into it."""
    cache = folder / "cache"
    # A password that is meant for another server must not make this UI ask for one.
    settings = {"BERTSPACE_CACHE": cache, "PREFECT_SERVER_API_AUTH_STRING": "another:server"}
    with started(folder, "bertspace", "serve", "--port", 0, **settings) as serve:
        line = serve.until(lambda: re.search(r"for prefect +export (.+)\n", serve.output), pause=0.2)[1]
        exported = dict(word.split("=", 1) for word in shlex.split(line))
        secret = re.search(r"\?token=(\w+)", serve.output)[1]
        url = exported["PREFECT_API_URL"].replace("//", f"//test:{secret}@")
        with api_client(url) as api:
            yield SimpleNamespace(
                serve=serve,
                url=url,
                port=httpx.URL(url).port,
                secret=secret,
                exported=exported,
                api=api,
                folder=folder,
                cache=cache,
            )


def migrated_database(service):
    """The empty one that `serve` left in its cache, which spares another server five seconds."""
    (file,) = service.cache.glob("serve/empty-*.db")
    return file


def flow_run(url, folder):
    """The latest flow run that had this folder as its `run` or `out`, once its log and tasks have arrived."""
    with api_client(url) as api:
        runs = api.post("/flow_runs/filter", json={"sort": "START_TIME_DESC"}).json()
        run = next(run for run in runs if str(folder) in map(run["parameters"].get, ("run", "out")))

        def ask(what, **more):
            return api.post(
                f"/{what}/filter", json={what: {"flow_run_id": {"any_": [run["id"]]}}} | more
            ).json()

        def arrived():
            log = ask("logs", sort="TIMESTAMP_ASC")
            tasks = ask("task_runs", sort="EXPECTED_START_TIME_ASC")
            ends = [line["task_run_id"] for line in log if re.match(_LAST_LINE, line["message"])]
            whole = None in ends and {*ends} - {None} == {task["id"] for task in tasks if task["end_time"]}
            return whole and (log, tasks)

        log, tasks = wait_for(arrived, seconds=120, pause=0.5)
        tries = [(task["name"], task["state_type"], task["run_count"]) for task in tasks]
        return Reported(run, tries, [line["message"] for line in log], ask("artifacts"))

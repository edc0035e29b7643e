"""One `bertspace serve`, from its form in a browser to Ctrl-C. The last test stops it."""

import re
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx
import pytest
from outcomes import assert_same_store, forget_analyses, summary
from playwright.sync_api import sync_playwright
from processes import PATIENCE, assert_only_loopback, forked
from reported import NEVER, flow_run, reporting_to, run_here, trigger
from strangers import as_stranger, statuses

from bertspace import InputError
from bertspace.api.commands import COMMANDS
from bertspace.encoder.source import find_model
from bertspace.flows.deployments import FLOWS
from bertspace.flows.server import offer_report, serving
from bertspace.store.location import Location

STAGES = (
    "plan, encode, index, check tables, centroids, segments, cohesion, cosines, re-encodings, "
    "geometry, report"
)
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


@pytest.fixture
def page(chromium):
    # Without WebGL, in which a run's timeline would be drawn again and again by the CPU.
    switches = ["--disable-gpu", "--disable-quic", "--disable-3d-apis", "--no-proxy-server"]
    switches += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=switches)
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(100_000)
        yield page
        browser.close()


def box(page, name):
    """A box that is in a tab has no label of its own."""
    return page.locator(f"//label[starts-with(normalize-space(), '{name}')]/following::textarea[1]").first


@contextmanager
def tunnel(port):
    """Yields the address of another port that leads to this one, as with `ssh -L`."""

    def pour(source, sink):
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    class Forward(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                threading.Thread(target=pour, args=(self.request, far), daemon=True).start()
                pour(far, self.request)

    with ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://localhost:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.report
def test_a_run_from_the_form_leads_to_its_report(service, page, tiny, sample_run):
    deployments = httpx.URL(re.search(r"deployments +(\S+)", service.serve.output)[1])
    assert deployments.port == service.port
    with tunnel(service.port) as near:
        assert page.goto(near + deployments.path).status == 403
        page.goto(near + deployments.raw_path.decode())
        # The flow's own link has the same name.
        to_deployments = page.locator("a[href*='/deployments/deployment/']")
        page.get_by_role("link", name="run", exact=True).and_(to_deployments).click()
        page.wait_for_url("**/deployments/deployment/**")
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_role("menuitem", name="Custom run").click()

        page.get_by_label("out", exact=True).fill("runs/books ")
        page.keyboard.press("Enter")
        fields = [text.removesuffix(" (Optional)") for text in page.locator("form label").all_inner_texts()]
        assert fields[fields.index("out") :][:6] == ["out", "corpus", "model", "limit", "layers", "workers"]
        assert "Property is type" not in page.locator("form").inner_text()
        for name in ("limit", "workers"):
            assert page.get_by_role("spinbutton", name=name).input_value() == ""
        page.get_by_role("textbox", name="model").fill(find_model(tiny).folder)
        box(page, "layers").fill("0,2")
        page.get_by_role("spinbutton", name="shard_rows").fill("512")
        page.get_by_role("button", name="Submit").click()
        run_page = page.get_by_role("link", name="View run").get_attribute("href")
        # This one has to wait its turn.
        refused = trigger(service.api, "embed", corpus=["nowhere.txt"], out="refused").json()["id"]

        page.goto("about:blank")  # an open page keeps both the browser and the server busy
        where = f"/flow_runs/{run_page.rpartition('/')[2]}"
        service.serve.until(lambda: service.api.get(where).json()["end_time"], pause=1)
        found = flow_run(service.url, "runs/books \n")
        assert (found.run["name"], found.run["state_type"]) == ("books", "COMPLETED"), service.serve.output

        page.goto(f"{near}{run_page}?tab=Artifacts")
        page.get_by_role("heading", name="run", exact=True).click()
        page.get_by_role("link", name="Open the report").click()
        page.wait_for_url(f"{near}/reports/*")
        report = page.locator("body").inner_text()
        assert page.locator("img").first.evaluate("chart => chart.naturalWidth") > 0

    (run,) = (service.folder / "runs").iterdir()
    assert run.name == "books" and summary(run) == summary(sample_run)
    assert_same_store(run, sample_run)
    assert found.tasks == [(name, "COMPLETED", 1) for name in STAGES.split(", ")]
    (finding,) = re.findall(r"^Over .*mean leave-one-out silhouette.*$", "\n".join(found.log), re.MULTILINE)
    assert finding in report and finding in found.page.text_content()
    assert [row["paper value"] for row in found.table("Headline figures")[:4]] == ["", "", "", "0.06"]

    service.serve.until(lambda: service.api.get(f"/flow_runs/{refused}").json()["end_time"], pause=0.5)
    assert "nowhere.txt: no such file" in flow_run(service.url, "refused").log[-1]
    assert not re.search("Traceback|at capacity", service.serve.output)


@pytest.mark.report
def test_a_watched_run_keeps_its_name_and_shows_its_log_and_result_without_a_reload(
    service, page, own_demo, monkeypatch
):
    monkeypatch.setenv("BERTSPACE_CACHE", str(service.cache))
    deployment = service.api.get("/deployments/name/senses/senses").json()["id"]
    ui = f"http://localhost:{service.port}/v2"
    # The form's own run would start at once, so it is held back.
    page.route(
        "**/create_flow_run",
        lambda route: route.continue_(post_data=route.request.post_data_json | {"state": NEVER}),
    )
    page.goto(f"{ui}/deployments/deployment/{deployment}/run?token={service.secret}")
    page.get_by_label("Run Name").fill("bank-by-year")
    page.get_by_label("run", exact=True).fill(str(own_demo))
    for number, (name, typed) in enumerate((("words", "bank"), ("by", "year"))):
        page.get_by_role("button", name="Add item").nth(number).click()
        box(page, name).fill(typed)
    box(page, "bins").press_sequentially("1920,1950")
    page.get_by_role("button", name="Submit").click()
    run_page = page.get_by_role("link", name="View run").get_attribute("href")
    page.goto(f"http://localhost:{service.port}{run_page}?tab=Logs")
    page.get_by_text("Run has not yet started").wait_for()

    run_here(service, FLOWS["senses"], run_page.rpartition("/")[2])
    page.get_by_text("Open the report: ").wait_for()
    found = flow_run(service.url, own_demo)
    assert (found.run["name"], found.run["parameters"]["bins"]) == ("bank-by-year", "1920,1950")
    assert len(found.table("“bank” by year, with 95% intervals.")) == 3
    assert str(own_demo) not in found.page.text_content()

    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_role("heading", name="senses", exact=True).click()
    page.get_by_role("link", name="Map of “bank”").click()
    page.locator("figure:target").wait_for()


@pytest.mark.report
def test_only_the_report_of_a_run_that_was_given_is_served(service, own_run):
    def get(path):
        with httpx.Client(trust_env=False) as client:  # the path goes as it is written
            return client.get(service.url, extensions={"target": path.encode()})

    report = forget_analyses(own_run) / "report.html"
    settings = service.exported | {"BERTSPACE_CACHE": service.cache}
    with forked(service.folder, "report", own_run, **settings) as command:
        assert command.process.wait(PATIENCE) == 0, command.output
    with reporting_to(service.url):  # as another user, or on another machine, with another cache
        assert offer_report(Location.of(own_run)) is None
    (link,) = [line for line in flow_run(service.url, own_run).log if line.startswith("Open the report")]
    address = httpx.URL(link.split()[-1])
    path, answer = address.path, get(address.path)
    assert address.port == service.port and answer.content == report.read_bytes()
    assert "sandbox" in answer.headers["content-security-policy"]

    assert service.secret not in link and as_stranger(statuses, service.port, [("GET", path, {})]) == [403]

    others = ("0" * 16, "../prefect.db", "..%2Fprefect.db", report, f"{path[9:]}/views.sql", f"{path[9:]}%0A")
    assert {get(f"/reports/{other}").status_code for other in others} == {404}
    report.unlink()
    assert get(path).status_code == 404 and "moved" in get(path).text
    report.symlink_to(own_run / "views.sql")
    assert get(path).status_code == 403


def test_the_deployments_take_lone_values_and_lists_and_refuse_a_wrong_one(service):
    for name in COMMANDS:
        deployment = service.api.get(f"/deployments/name/{name}/{name}").json()
        assert deployment["entrypoint"] == f"bertspace.flows.deployments.{name}"
        fields = deployment["parameter_openapi_schema"]["properties"].values()
        assert fields and all(field["description"] for field in fields)
    for given in ({"words": "bank", "by": "year"}, {"words": ["bank"], "by": ["year"]}):
        assert trigger(service.api, "senses", NEVER, run="run", **given).is_success
    for words in ("men", ["men"], None):
        assert trigger(service.api, "similarity", NEVER, run="run", words=words).is_success
    for bins in (4, "decade", "1700,1800", [1900], [0.5, 1], ["2020-03-15"]):
        assert trigger(service.api, "change", NEVER, run="run", by="year", bins=bins).is_success
    for wrong in ({"dtype": "int8"}, {"limit": "ten"}):
        assert trigger(service.api, "embed", corpus=["sample"], out="run", **wrong).is_client_error


def test_submissions_that_meet_in_the_database_all_make_a_run(service):
    """As the form sends them: once, with no second try after a 503."""
    deployment = service.api.get("/deployments/name/run/run").json()["id"]

    def submit(number):
        body = {"parameters": {"out": f"run-{number}"}, "state": NEVER}
        where = f"{service.url}/deployments/{deployment}/create_flow_run"
        return httpx.post(where, json=body, timeout=PATIENCE, trust_env=False).status_code

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(submit, range(16))) == [201] * 16


def test_a_request_without_the_secret_is_refused(service):
    requests = [("GET", path, {}) for path in ("/", "/v2/", "/ui-settings", "/docs", "/api/health")]
    requests += [("POST", "/api/flow_runs/filter", {})]
    requests += [("GET", f"/api/{path}", WEBSOCKET) for path in ("events/in", "events/out", "logs/out")]
    for wrong in ({}, {"Authorization": f"Bearer {service.secret[:-1]}"}):
        sent = [(method, path, headers | wrong) for method, path, headers in requests]
        assert as_stranger(statuses, service.port, sent) == [403] * len(requests)
    right = {"Authorization": f"Bearer {service.secret}"}
    sent = [(method, path, headers | right) for method, path, headers in requests]
    assert statuses(service.port, sent) == [200] * 6 + [101] * 3


def test_a_command_without_the_secret_is_told_how_to_get_in(service, command, own_run):
    with reporting_to(service.exported["PREFECT_API_URL"]):
        assert "run the `export` line that it printed" in command("analyze", own_run, status=2).err


def test_other_users_can_read_neither_the_secret_nor_the_history(service):
    assert not any(service.secret in " ".join(process.cmdline()) for process in service.serve.family())
    (database,) = service.cache.glob("serve/*/prefect.db")
    for path in (service.serve.log, service.cache / "serve", database):
        assert path.stat().st_mode & 0o077 == 0, path


def test_a_large_body_is_refused_before_it_is_sent(service):
    headers = {"Authorization": f"Bearer {service.secret}", "Content-Length": str(1 << 30)}
    assert statuses(service.port, [("POST", "/api/logs/", headers)]) == [413]


def test_on_windows_it_asks_for_wsl(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Run it in WSL"):
        patch.setattr(sys, "platform", "win32")
        serving(0).__enter__()


def test_a_second_one_is_refused_and_ctrl_c_stops_all_of_it(service):
    for folder, port, refusal in (
        (service.folder, 0, "already running in"),
        (service.cache, service.port, "in use"),
    ):
        with forked(folder, "serve", "--port", port, BERTSPACE_CACHE=service.cache) as second:
            assert second.process.wait(PATIENCE) == 2 and refusal in second.output
    serve = service.serve
    assert set(serve.listeners()) == {"127.0.0.1"} and len(serve.family()) >= 3
    serve.process.send_signal(signal.SIGINT)
    assert serve.wait_for_all_to_end() == 0 and "Traceback" not in serve.output
    assert_only_loopback(service.folder)

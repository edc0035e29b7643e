"""Whom the explorer answers, and what it takes."""

import json
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urljoin

import httpx
import psutil
import pytest
from exploring import Tab
from playwright.sync_api import expect
from processes import wait_for
from strangers import as_stranger, needs_root, statuses

import bertspace as bs
from bertspace.store.location import Location
from bertspace.store.lock import writing

BANK = [{"kind": "word", "text": "bank"}]
# No proxy. Nothing here has TLS, and httpx would read every certificate at each request.
DIRECT = {"trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "timeout": 120}


@pytest.fixture(scope="module")
def server(demo_run):
    with bs.open_run(demo_run).explore(port=0, no_browser=True) as server:
        yield server


def at(server, path):
    """The address of a file or a call, with the secret."""
    return server.url.replace("/?", f"/{path}?")


def post(server, name, body=None, **headers):
    return httpx.post(at(server, f"api/{name}"), json=body or {}, headers=headers, **DIRECT)


def ask(server, name, stamp=None, **arguments):
    stamp = stamp or json.loads(post(server, "overview").text.splitlines()[-1])["result"]["stamp"]
    return json.loads(post(server, name, {"stamp": stamp, "arguments": arguments}).text.splitlines()[-1])


def test_it_listens_on_loopback_alone(server):
    port = httpx.URL(server.url).port
    listening = [link.laddr for link in psutil.Process().net_connections() if link.status == "LISTEN"]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"host": "localhost.other.example"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_other_sites_and_hosts_are_refused(server, headers):
    assert post(server, "overview").status_code == 200
    assert post(server, "overview", **headers).status_code == 403
    assert httpx.get(at(server, "main.js"), headers=headers, **DIRECT).status_code == 403


def test_a_stranger_gets_no_file_and_no_answer(server):
    port = httpx.URL(server.url).port
    paths = ["/", "/main.js", "/bokeh/bokeh.min.js", "/absent", "/?token=", "/?ticket=", "//"]
    requests = [("GET", path, {}) for path in paths] + [("POST", "/api/overview", {})]
    requests.append(("GET", "/?token=0", {"Sec-Fetch-Dest": "iframe", "Sec-Fetch-Mode": "navigate"}))
    assert as_stranger(statuses, port, requests) == [403] * len(requests)
    assert as_stranger(statuses, port, [("GET", httpx.URL(server.url).raw_path.decode(), {})]) == [200]


@needs_root
def test_what_ps_shows_of_the_browser_lets_in_its_owner_alone_and_once(demo_run, monkeypatch):
    monkeypatch.setattr("webbrowser.open", (opened := []).append)
    with bs.open_run(demo_run).explore(port=0) as server, httpx.Client(**DIRECT) as owner:
        shown = httpx.URL(*wait_for(lambda: opened, seconds=60))
        assert httpx.URL(server.url).params["token"] not in str(shown)
        with socket.create_connection((shown.host, shown.port)) as owners:
            claimed = {"X-Forwarded-For": f"127.0.0.1:{owners.getsockname()[1]}"}
            requests = [("GET", shown.raw_path.decode(), headers) for headers in ({}, claimed)]
            assert as_stranger(statuses, shown.port, requests) == [403, 403]
        assert owner.get(shown, follow_redirects=True).url == server.url
        assert httpx.get(shown, **DIRECT).status_code == 403


def test_a_body_past_the_limit_is_refused_whether_or_not_it_states_its_length(server):
    megabytes = [b" " * (1 << 20)] * 17
    for body in (b"".join(megabytes), iter(megabytes)):
        assert httpx.post(at(server, "api/overview"), content=body, **DIRECT).status_code == 413


def test_a_browser_that_was_let_in_opens_the_views_of_two_explorers(browser, server, demo_run):
    """The views are of a word piece, for which no senses are computed."""
    with bs.open_run(demo_run).explore(port=0, no_browser=True) as second, browser.new_context() as context:
        page, views = context.new_page(), [urljoin(url, "/#piece=bank") for url in (server.url, second.url)]
        page.goto(f"{server.url}#piece=bank")
        assert Tab(page, server.url).listed() and page.url.startswith(views[0])
        assert page.goto(views[1]).status == 403
        page.goto(second.url, wait_until="commit")
        for view in views:
            assert page.goto(view).status == 200
            expect(page.locator("#lines li").first).to_contain_text("bank")


def test_a_notebooks_frame_needs_no_cookie_and_its_link_lets_a_tab_in(browser, server):
    class Notebook(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n")
            self.wfile.write(server._repr_html_().encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Notebook) as notebook, browser.new_context() as context:
        threading.Thread(target=notebook.serve_forever, daemon=True).start()
        page = context.new_page()
        page.goto(f"http://notebook.localhost:{notebook.server_port}/")  # on no list, as VS Code's is not
        expect(page.frame_locator("iframe").locator("#run")).to_contain_text("bert")
        assert not context.cookies()
        with page.expect_popup() as tab:
            page.get_by_text("in a tab of its own").click()
        expect(tab.value.locator("#run")).to_contain_text("bert")
        assert tab.value.url == urljoin(server.url, "/")
        notebook.shutdown()


def test_only_an_address_with_the_secret_may_be_framed(server):
    secret = httpx.URL(server.url).params["token"]
    with httpx.Client(base_url=urljoin(server.url, "/"), **DIRECT) as client:
        for path in (f"/{secret}/", server.url):  # VS Code fails on any such rule, even `*`
            assert "frame-ancestors" not in client.get(path).headers["content-security-policy"]
        for path in ("/", "/?token=0"):
            by_cookie = client.get(path)
            assert by_cookie.status_code == 200
            assert "frame-ancestors 'none'" in by_cookie.headers["content-security-policy"]


def test_what_a_page_sends_is_never_sql_or_a_path(server):
    for kind in ("word", "piece", "key", "find"):
        found = ask(server, "uses", terms=[{"kind": kind, "text": "x' OR true --"}])
        assert "OR true --" in found["error"] and "does not occur in this corpus." in found["error"]
    assert ask(server, "suggest", typed="%")["result"] == []
    assert "Unexpected keyword" in ask(server, "uses", terms=BANK, where="true")["error"]
    picture = {"terms": BANK, "places": [0], "layer": 2, "method": "pca", "format": "svg"}
    assert "choose from" in ask(server, "picture", **picture, colour="1 + 1")["error"]
    assert "no such occurrence" in ask(server, "lines", terms=BANK, places=[-1])["error"]
    assert post(server, "_some").status_code == 404
    assert httpx.get(at(server, "%2e%2e/app.py"), **DIRECT).status_code == 404


def test_a_page_from_before_an_append_is_refused(own_demo):
    with (run := bs.open_run(own_demo)).explore(port=0, no_browser=True) as server:
        stamp, before = ask(server, "overview")["result"]["stamp"], ask(server, "uses", terms=BANK)["result"]
        run.append(texts=["One more bank."])
        assert "Reload" in ask(server, "label", stamp, terms=BANK, places=[0], label="river")["error"]
        assert ask(server, "uses", terms=BANK)["result"]["total"] == before["total"] + 1
        assert f'<iframe src="{server.url}"' in server._repr_html_()
    with pytest.raises(httpx.ConnectError):
        post(server, "overview")


def test_labels_outlast_a_killed_server(executable, own_demo):
    words = [executable, "explore", str(own_demo), "--no-browser", "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            server = SimpleNamespace(url=process.stdout.readline().strip())
            with writing(Location.of(own_demo)):
                assert ask(server, "label", terms=BANK, places=[0, 1], label="river")["result"]["number"]
                process.kill()
                process.wait()
        finally:
            process.kill()
    run = bs.open_run(own_demo)
    with run.explore(port=0, no_browser=True) as server:
        assert ask(server, "marks", terms=BANK)["result"]["sources"][:3] == ["given", "given", None]
    assert run.table("given_labels").token_id.tolist() == run.find("bank")["token_id"][:2].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bankk"], "Similar words that do: bank"),
        (["--by", "gnre"], "genre"),
        (["--where", "yaer > 1900"], "year"),
        (["--layer", "7"], "layer 7"),
    ],
)
def test_bad_options_are_refused_in_the_terminal(command, demo_run, arguments, message):
    assert message in command("explore", demo_run, *arguments, "--no-browser", status=2).err


def test_a_port_that_is_taken_is_named(command, demo_run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            f"--port {port}: Address already in use"
            in command("explore", demo_run, "--port", port, status=2).err
        )

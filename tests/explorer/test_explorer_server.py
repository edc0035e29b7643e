"""Whom the explorer answers, and what it takes."""

import json
import socket

import httpx
import psutil
import pytest

import bertspace as bs

BANK = [{"kind": "word", "text": "bank"}]


@pytest.fixture(scope="module")
def server(demo_run):
    with bs.open_run(demo_run).explore(port=0, no_browser=True) as server:
        yield server


def post(server, name, body=None, **headers):
    return httpx.post(
        f"{server.url}api/{name}", json=body or {}, headers=headers, trust_env=False, timeout=120
    )


def ask(server, name, stamp=None, **arguments):
    stamp = stamp or json.loads(post(server, "overview").text.splitlines()[-1])["result"]["stamp"]
    return json.loads(post(server, name, {"stamp": stamp, "arguments": arguments}).text.splitlines()[-1])


def test_it_listens_on_loopback_alone(server):
    port = httpx.URL(server.url).port
    listening = [one.laddr for one in psutil.Process().net_connections() if one.status == "LISTEN"]
    assert [one.ip for one in listening if one.port == port] == ["127.0.0.1"]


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
    assert httpx.get(f"{server.url}main.js", headers=headers, trust_env=False).status_code == 403


def test_what_a_page_sends_is_never_sql_or_a_path(server):
    for kind in ("word", "piece", "key"):
        found = ask(server, "uses", terms=[{"kind": kind, "text": "x' OR true --"}])
        assert "does not occur" in found["error"]
    assert ask(server, "suggest", typed="%")["result"] == []
    assert "Unexpected keyword" in ask(server, "uses", terms=BANK, where="true")["error"]
    picture = {"terms": BANK, "places": [0], "layer": 2, "method": "pca", "format": "svg"}
    assert "choose from" in ask(server, "picture", **picture, colour="1 + 1")["error"]
    assert "no such occurrence" in ask(server, "lines", terms=BANK, places=[-1])["error"]
    assert post(server, "_some").status_code == 404
    assert httpx.get(f"{server.url}%2e%2e/app.py", trust_env=False).status_code == 404


def test_a_page_from_before_an_append_is_refused(own_demo):
    with (run := bs.open_run(own_demo)).explore(port=0, no_browser=True) as server:
        stamp, before = ask(server, "overview")["result"]["stamp"], ask(server, "uses", terms=BANK)["result"]
        run.append(texts=["One more bank."])
        assert "Reload" in ask(server, "label", stamp, terms=BANK, places=[0], label="river")["error"]
        assert ask(server, "uses", terms=BANK)["result"]["total"] == before["total"] + 1
        assert f'<iframe src="{server.url}"' in server._repr_html_()
    with pytest.raises(httpx.ConnectError):
        post(server, "overview")


def test_a_port_that_is_taken_is_named(command, demo_run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            f"--port {port}: Address already in use"
            in command("explore", demo_run, "--port", port, status=2).err
        )

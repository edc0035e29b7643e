"""The local cluster takes only its own clients and workers, and its dashboard only who has its address."""

import asyncio
import os
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest
from distributed import Client, Security
from distributed.comm import connect
from playwright.sync_api import expect
from processes import forked_workers
from strangers import as_stranger, statuses

from bertspace.compute.local_cluster import Size, local_cluster

WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


def listening(process):
    return {link.laddr.port for link in process.net_connections() if link.status == "LISTEN"}


@pytest.fixture(scope="module")
def client():
    with forked_workers(), local_cluster(Size(1)) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def greeted(addresses, credentials):
    """Those that go through Dask's handshake, after which they would run what they are sent."""

    async def greet():
        found = []
        for address in addresses:
            with suppress(OSError):
                (await connect(address, timeout=2, **credentials)).abort()
                found.append(address)
        return found

    with ThreadPoolExecutor() as pool:  # Playwright may have an event loop in this thread
        return pool.submit(asyncio.run, greet()).result()


def test_the_scheduler_the_nanny_and_the_worker_talk_only_to_their_own(client):
    [nanny] = client.cluster.workers.values()
    ours = [client.scheduler.address, nanny.address, nanny.worker_address]
    assert as_stranger(greeted, ours, client.connection_args) == ours  # with our certificate

    plain = [f"tcp://{address.partition('://')[2]}" for address in ours]
    assert as_stranger(greeted, plain, {}) == []
    # A stranger can trust our certificate, and show none or their own.
    trusting = partial(Security, tls_ca_file=client.security.tls_ca_file)
    other = Security.temporary()
    forged = trusting(tls_client_cert=other.tls_client_cert, tls_client_key=other.tls_client_key)
    assert as_stranger(greeted, ours, forged.get_connection_args("client")) == []
    anonymous = ssl.create_default_context(cadata=client.security.tls_ca_file)
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    assert as_stranger(greeted, ours, {"ssl_context": anonymous}) == []

    worker = psutil.Process(client.submit(os.getpid).result())
    assert listening(worker) == {httpx.URL(nanny.worker_address).port}


def test_no_stranger_can_put_a_module_where_this_process_imports_from(monkeypatch):
    with local_cluster(Size(0)) as cluster:
        folder = cluster.scheduler.local_directory
        assert folder in sys.path
        assert any(parent.stat().st_mode & 0o777 == 0o700 for parent in Path(folder).parents)
        monkeypatch.syspath_prepend(Path(__file__).parent)  # as a nanny or a library may
    assert not Path(folder).exists() and folder not in sys.path


def test_the_dashboard_gives_a_stranger_nothing(client):
    link = httpx.URL(client.dashboard_link)
    with httpx.Client(trust_env=False, timeout=120) as owner:
        assert owner.get(link).status_code == 200
        paths = ["/status", "/tasks", "/info/main/logs.html", "/json/counts.json", "/statics/css/base.css"]
        assert {owner.get(link.join(path)).status_code for path in paths} == {200}
        cookie = {"Cookie": "; ".join(map("=".join, owner.cookies.items()))}
    requests = [
        (method, path, {}) for path in [*paths, "/", "/metrics", "/absent"] for method in ("GET", "POST")
    ]
    requests += [("GET", path, WEBSOCKET) for path in ("/status/ws", "/eventstream")]
    requests.append(("GET", "/eventstream", WEBSOCKET | cookie | {"Origin": "http://127.0.0.1:1"}))
    assert set(as_stranger(statuses, link.port, requests)) == {403}
    assert statuses(link.port, [("GET", "/eventstream", WEBSOCKET | cookie)]) == [101]


def test_the_printed_address_opens_the_dashboard(client, browser):
    with browser.new_context() as context:
        page, failed = context.new_page(), []
        page.on("response", lambda answer: answer.status >= 400 and failed.append(answer.url))
        page.goto(client.dashboard_link)
        assert page.url == client.dashboard_link.partition("?")[0]
        page.wait_for_function("() => window.Bokeh?.documents.length", timeout=120_000)  # by its websocket
        page.goto(page.url.replace("/status", "/info/main/workers.html"))
        expect(page.locator("table")).to_contain_text("tls://127.0.0.1")
        assert failed == []

"""The guard that every web server of ours stands behind."""

import base64

import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from bertspace.compute.secret import Secret, protected

SECRET = Secret()
COOKIE = {"cookie": f"other=1; bertspace-8642={SECRET.text}"}


@pytest.fixture
def client():
    async def measure(request):
        return PlainTextResponse(str(len(await request.body())))

    async def greet(websocket):
        await websocket.accept()
        await websocket.send_text("hello")

    app = Starlette(routes=[Route("/size", measure, methods=["GET", "POST"]), WebSocketRoute("/ws", greet)])
    with TestClient(protected(app, SECRET, 100), "http://127.0.0.1:8642", follow_redirects=False) as client:
        yield client


def ways(text):
    return [
        (f"/size?token={text}", {}),
        (f"/{text}/size", {}),
        ("/size", {"cookie": f"bertspace-8642={text}"}),
        ("/size", {"authorization": f"Bearer {text}"}),
        ("/size", {"authorization": f"Basic {base64.b64encode(f'anyone:{text}'.encode()).decode()}"}),
    ]


def test_only_the_whole_secret_lets_a_request_in(client):
    for wrong in ("", SECRET.text[:-1], f"{SECRET.text}0", Secret().text, "%C3%A9%FF"):
        for path, headers in [*ways(wrong), ("/size", {"authorization": "Basic é".encode()})]:
            assert client.get(f"http://127.0.0.1:8642{path}", headers=headers).status_code == 403
    for path, headers in ways(SECRET.text):
        client.cookies.clear()
        assert client.get(path, headers=headers).text == "0"
    assert SECRET.text not in repr(SECRET)


def test_a_tab_trades_the_secret_for_a_cookie_that_is_named_by_its_port(client):
    answer = client.get(f"/size?a=1&token={SECRET.text}", headers={"sec-fetch-dest": "document"})
    assert (answer.status_code, answer.headers["location"]) == (303, "./size?a=1")
    assert "HttpOnly" in answer.headers["set-cookie"] and client.get("/size").status_code == 200
    client.get(SECRET.address("http://127.0.0.1:9000/size"))  # through a tunnel
    assert sorted(client.cookies) == ["bertspace-8642", "bertspace-9000"]


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {"origin": "http://127.0.0.1:8642", "sec-fetch-site": "same-origin"}, 200),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ("GET", {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"}, 403),
        ("POST", {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, 403),
        ("GET", {"sec-fetch-site": "same-site", "sec-fetch-dest": "script"}, 403),
        ("POST", {"origin": "http://127.0.0.1:9000"}, 403),
        ("POST", {"origin": "null"}, 403),
    ],
)
def test_another_page_cannot_use_the_cookie(client, method, headers, status):
    assert client.request(method, "/size", headers=COOKIE | headers).status_code == status


def test_a_websocket_needs_the_secret_too(client):
    address = "ws://127.0.0.1:8642/ws"
    for headers in ({}, COOKIE | {"origin": "http://127.0.0.1:9000"}):
        with pytest.raises(WebSocketDisconnect), client.websocket_connect(address, headers=headers):
            pass
    with client.websocket_connect(address, headers=dict(COOKIE)) as websocket:
        assert websocket.receive_text() == "hello"


def test_a_body_is_limited_whether_or_not_it_states_its_length(client):
    assert client.post("/size", headers=COOKIE, content=b"x" * 100).text == "100"
    for body in (b"x" * 101, iter([b"x" * 60] * 2)):
        assert client.post("/size", headers=COOKIE, content=body).status_code == 413

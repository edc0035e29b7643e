"""The secret that keeps other users of the machine out of our web servers, since all can reach loopback.

A request carries it in one of four ways:

- as `?token=SECRET` in an address that was printed, which a browser trades for a cookie;
- in that cookie, which counts only for a link or for the server's own pages;
- in the header `Authorization`, as `Bearer SECRET` or as the password of `Basic`;
- at the head of its path, `/SECRET/...`, for a frame or a program that can send neither (`protected` only).
"""

import base64
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, urlencode

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import cookie_parser
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

MAX_BODY_BYTES = 16 << 20
_COOKIE_SECONDS = 30 * 24 * 3600
_REFUSAL = (
    "This server answers only the user who started it. "
    "Open the whole address that it printed, which ends in ?token=..."
)


@dataclass(frozen=True)
class Verdict:
    """What to do with a request. With a `status` the guard answers, and otherwise the server does.

    The `headers` go on the answer in either case.
    """

    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    text: str = ""


@dataclass(frozen=True)
class Secret:
    """`Secret()` is a new one. Hand its `text` to another process in a variable, never as an argument."""

    text: str = field(default_factory=lambda: secrets.token_hex(24), repr=False)

    def __post_init__(self) -> None:
        if not self.text:
            raise ValueError("An empty secret would let everyone in.")

    def address(self, url: str) -> str:
        """Return the address that lets a browser in at `url`."""
        return f"{url}{'&' if '?' in url else '?'}token={self.text}"

    def matches(self, given: str) -> bool:
        """Compare in constant time, so that the time tells nothing of how much was right."""
        return secrets.compare_digest(given.encode(errors="replace"), self.text.encode())

    def judge(self, method: str, path: str, query: str, headers: Mapping[str, str]) -> Verdict:
        """Decide on a request. `path` and `query` are still percent-encoded, and `headers` ignores case."""
        fields = parse_qsl(query, keep_blank_values=True)
        if any(name == "token" and self.matches(value) for name, value in fields):
            cookie = f"{_cookie_name(headers)}={self.text}; Max-Age={_COOKIE_SECONDS}"
            welcome = {
                "Set-Cookie": f"{cookie}; Path=/; HttpOnly; SameSite=Lax",
                "Referrer-Policy": "no-referrer",
            }
            if method != "GET" or headers.get("sec-fetch-dest") != "document":
                return Verdict(headers=welcome)
            # A tab is sent on to the address without the secret, which its user may copy for others.
            rest = urlencode([(name, value) for name, value in fields if name != "token"])
            # Relative, since a proxy may have put the server under a path of its own.
            target = f"./{path.rpartition('/')[2]}?{rest}".removesuffix("?")
            return Verdict(303, {**welcome, "Location": target})
        if self.matches(_password(headers.get("authorization", ""))):
            return Verdict()
        cookie = cookie_parser(headers.get("cookie", "")).get(_cookie_name(headers), "")
        if self.matches(cookie) and not _is_from_another_page(method, headers):
            return Verdict()
        return Verdict(403, text=_REFUSAL)


def protected(app: ASGIApp, secret: Secret, max_body_bytes: int = MAX_BODY_BYTES) -> ASGIApp:
    """Wrap an app so that it gets only requests and websockets with the secret, and no larger body."""
    limited = RequestBodyLimitMiddleware(app, max_body_bytes)

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in verdict.headers.items():
                    MutableHeaders(scope=message).append(name, value)
            await send(message)

        if scope["type"] == "lifespan":
            await app(scope, receive, send)
            return
        head, _, rest = scope["path"].removeprefix("/").partition("/")
        if secret.matches(head):
            inner = {**scope, "path": f"/{rest}", "raw_path": quote(f"/{rest}").encode()}
            await limited(inner, receive, send)
            return
        query = scope["query_string"].decode("latin-1")
        verdict = secret.judge(scope.get("method", "GET"), quote(scope["path"]), query, Headers(scope=scope))
        if verdict.status is None:
            await limited(scope, receive, with_headers)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)  # before it is accepted, which answers 403
        else:
            await PlainTextResponse(verdict.text, verdict.status, verdict.headers)(scope, receive, send)

    return answer


def _cookie_name(headers: Mapping[str, str]) -> str:
    """Name the cookie by the port that the browser sees, since all ports of a host share their cookies."""
    port = headers.get("host", "").rpartition(":")[2]
    return f"bertspace-{port if port.isdecimal() else 80}"


def _password(authorization: str) -> str:
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() != "basic":
        return given
    try:
        return base64.b64decode(given).decode().rpartition(":")[2]
    except ValueError:
        return ""


def _is_from_another_page(method: str, headers: Mapping[str, str]) -> bool:
    """Say whether another server's page made the request. A browser adds the cookie to those too."""
    if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
        return True
    is_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return not is_link and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")

"""Keeps other users and other sites away from the explorer. Both can reach any port of loopback."""

import re
import socket
import sys
from pathlib import Path

import psutil
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..compute.secret import Secret, protected

# Any port, since a tunnel from another machine may end at a different one.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1])(:[0-9]+)?", re.IGNORECASE)
# Bokeh writes its own styles.
_POLICY = (
    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'"
)
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_ESTABLISHED = "01"


class Guard:
    """An app that passes on only what the explorer's owner asks, from the explorer's own page."""

    def __init__(self, app: ASGIApp) -> None:
        self.secret = Secret()
        self._protected = protected(app, self.secret)
        self._ticket: Secret | None = None

    def invitation(self, url: str) -> str:
        """Return an address to start a browser with, which `ps` shows to everyone.

        It holds a ticket in place of the secret. That works once, and on Linux only for this user.
        """
        self._ticket = Secret()
        return f"{url}?ticket={self._ticket.text}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        policy = _POLICY if self._may_be_framed(scope) else f"{_POLICY}; frame-ancestors 'none'"

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        await self._choose_answer(scope)(scope, receive, with_headers)

    def _may_be_framed(self, scope: Scope) -> bool:
        """Say whether the address itself holds the secret, so that whoever frames it has been given that.

        A notebook's origin cannot be listed: VS Code's is refused even by `*`. What a cookie lets in is never
        framed, since any page could then trick the user into clicks on it.
        """
        in_path = scope["path"].removeprefix("/").partition("/")[0]
        in_query = QueryParams(scope["query_string"]).get("token", "")
        return self.secret.matches(in_path) or self.secret.matches(in_query)

    def _choose_answer(self, scope: Scope) -> ASGIApp:
        headers, query = Headers(scope=scope), QueryParams(scope["query_string"])
        if not _HOST.fullmatch(host := headers.get("host", "")):
            return PlainTextResponse("The explorer answers only at 127.0.0.1 and localhost.", 403)
        # A link may lead to the page, which holds nothing of the run until it asks.
        is_page = scope["method"] == "GET" and scope["path"].endswith("/")
        is_link = is_page and headers.get("sec-fetch-mode") == "navigate"
        is_ours = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if headers.get("origin", f"http://{host}") != f"http://{host}" or not (is_link or is_ours):
            return PlainTextResponse("The explorer answers only its own page.", 403)
        if self._ticket and self._ticket.matches(query.get("ticket", "")) and not _is_from_a_stranger(scope):
            self._ticket = None
            return RedirectResponse(self.secret.address("/"), 303)
        if headers.get("sec-fetch-dest") == "iframe" and self.secret.matches(query.get("token", "")):
            # A notebook's frame may get no cookie. Under this path, all that it asks for carries the secret.
            return RedirectResponse(f"/{self.secret.text}/", 303)
        return self._protected


def _is_from_a_stranger(scope: Scope) -> bool:
    """Say whether Linux lists the connection as neither this user's nor root's, whose relay WSL uses."""
    if sys.platform != "linux":
        return False
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (scope["client"], scope["server"])
    ]
    rows = map(str.split, Path("/proc/net/tcp").read_text(encoding="ascii").splitlines())
    owners = {int(row[7]) for row in rows if row[1:4] == [*ends, _ESTABLISHED]}
    return not owners & {psutil.Process().uids().effective, 0}

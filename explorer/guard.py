"""Keeps other sites away from the server, which any page in the user's browser can reach."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel from another machine may end at a different one.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1])(:[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    # Bokeh writes its own styles. A local notebook may frame the page.
    "Content-Security-Policy": "default-src 'self'; script-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self' http://localhost:* http://127.0.0.1:*",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def guarded(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(scope)
        await (PlainTextResponse(refusal, 403) if refusal else app)(scope, receive, with_headers)

    return answer


def _refusal(scope: Scope) -> str | None:
    headers = Headers(scope=scope)
    if not _HOST.fullmatch(host := headers.get("host", "")):
        return "The explorer answers only at 127.0.0.1 and localhost."
    # A link may lead to the page, which holds nothing of the run until it asks.
    is_link = (
        scope["method"] == "GET" and scope["path"] == "/" and headers.get("sec-fetch-mode") == "navigate"
    )
    is_ours = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or not (is_link or is_ours):
        return "The explorer answers only its own page."
    return None

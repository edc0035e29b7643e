"""Reports over HTTP, since Prefect's UI strips a `file://` link.

A flow enters its run in a folder of `serve`'s, and the server gives out only what is entered there. A request
holds an entry's name, never a path.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import BertspaceError
from ..inputs.download import cache_folder
from ..report.page import REPORT
from ..store.header import digest
from ..store.location import Location

if TYPE_CHECKING:
    from starlette.routing import Route

# The Prefect variable by which a flow knows that its server is `serve`'s, and which history that has.
_VARIABLE = "bertspace_history"
_NAME = re.compile(r"[0-9a-f]{16}")
_HEADERS = {
    # The page shares its origin with the API, and a run may have come from anyone.
    "Content-Security-Policy": "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}


def history_folder(name: str) -> Path:
    return cache_folder() / "serve" / name


def announce(history: str) -> None:
    from prefect.variables import Variable

    Variable.set(_VARIABLE, history, overwrite=True)


def offer_report(run: Location) -> str | None:
    """The report's path on the flow's server, if that is a `serve` of this user on this machine."""
    from prefect.exceptions import PrefectHTTPStatusError
    from prefect.variables import Variable

    with suppress(PrefectHTTPStatusError, OSError):  # a finished run does not fail for want of a link
        history = str(Variable.get(_VARIABLE))
        if _NAME.fullmatch(history) and (folder := history_folder(history)).is_dir():
            name = digest(run.url)[:16]
            Location.of(folder / "reports" / name).write_bytes(run.url.encode())
            return f"/reports/{name}"
    return None


def report_route(history: Path) -> "Route":
    from starlette.requests import Request
    from starlette.responses import HTMLResponse, PlainTextResponse, Response
    from starlette.routing import Route

    def answer(request: Request) -> Response:
        name = request.path_params["name"]
        if not _NAME.fullmatch(name) or not (entry := history / "reports" / name).exists():
            return PlainTextResponse("This service has no such report.", 404)
        page = Location(entry.read_bytes().decode()) / REPORT
        if page.local and Path(page.url).is_symlink():
            return PlainTextResponse(f"{page} is a link to another file, which is not served.", 403)
        try:
            return HTMLResponse(page.read_bytes(), headers=_HEADERS)
        except (OSError, BertspaceError) as error:
            return PlainTextResponse(f"The report cannot be read. Has its run been moved? {error}", 404)

    return Route("/reports/{name:path}", answer)

"""Serves the explorer from a thread, so that a notebook goes on meanwhile."""

import atexit
import mimetypes
import socket
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, validate_call
from starlette.types import ASGIApp

from ..api.options import ExploreOptions
from ..api.run import Run
from ..compute.progress import in_notebook
from ..errors import InputError, StoreError
from ..options import checks_keywords
from .browser import Browser, check_options, stamp_of
from .calls import answered
from .guard import Guard
from .labelling import Labelling

_HOST, USUAL_PORT = "127.0.0.1", 8642
_CALLS = {name for name, member in vars(Browser).items() if callable(member) and not name.startswith("_")}


@checks_keywords
class Explorer:
    """The explorer of one run, at `url` until `stop()`. A notebook shows it in the cell.

    `url` ends in a secret. Whoever has it can read the run and change its labels, and nobody else can.
    """

    def __init__(self, run: Run, options: ExploreOptions) -> None:
        check_options(run._stored, options)
        mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which is not run
        listener = _listen(options.port)
        self._labelling = Labelling(run)
        guard = Guard(_make_app(run, self._labelling, options))
        home = f"http://{_HOST}:{listener.getsockname()[1]}/"
        self.url = guard.secret.address(home)
        config = uvicorn.Config(
            guard,
            loop="asyncio",
            ws="none",
            lifespan="off",
            interface="asgi3",
            proxy_headers=False,  # or a request could say whose connection it came by
            log_config=None,
            access_log=False,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        atexit.register(self.stop)
        if not options.no_browser and not in_notebook():
            threading.Thread(target=webbrowser.open, args=(guard.invitation(home),), daemon=True).start()

    def wait(self) -> None:
        """Serve until Ctrl-C, as a script must if it is not to end."""
        with self, suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(0.5)

    def stop(self) -> None:
        """Close the server, and let the tables of labels catch up."""
        atexit.unregister(self.stop)
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()
        self._labelling.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"The explorer, at {self.url}"

    def _repr_html_(self) -> str:
        return (
            f'<p><a href="{self.url}" target="_blank">Open the explorer in a tab of its own</a></p>'
            f'<iframe src="{self.url}" title="The explorer" '
            'style="width: 100%; height: 46rem; border: 0"></iframe>'
        )


class Call(BaseModel):
    """The body of a call. `stamp` names the version of the store that the page was opened on."""

    stamp: str | None = None
    arguments: dict[str, Any] = {}


def _make_app(run: Run, labelling: Labelling, options: ExploreOptions) -> ASGIApp:
    """Make the routes: the page's files, Bokeh's, and one for every public method of `Browser`."""
    app = FastAPI(openapi_url=None)
    lock = threading.Lock()
    browser = Browser(run, labelling, options)

    def perform(name: str, call: Call) -> Any:
        nonlocal browser
        with lock:
            if browser.stamp != stamp_of(run._stored):
                browser = Browser(run, labelling, options)
            current = browser
        if name != "overview" and call.stamp != current.stamp:
            raise StoreError("This page was opened on another run, or before texts were added. Reload it.")
        return validate_call(getattr(current, name))(**call.arguments)

    @app.post("/api/{name}")
    async def answer(name: str, call: Call, request: Request) -> StreamingResponse:
        if name not in _CALLS:
            raise HTTPException(404)
        lines = answered(partial(perform, name, call), request)
        return StreamingResponse(lines, media_type="application/x-ndjson")

    # Importing Bokeh would take a second, and only its JavaScript is used.
    bokeh = find_spec("bokeh")
    assert bokeh and bokeh.origin
    app.mount("/bokeh", StaticFiles(directory=Path(bokeh.origin).parent / "server/static/js"))
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return app


def _listen(port: int | None) -> socket.socket:
    """Open the port. The usual one keeps a view's address good from one day to the next."""
    try:
        return socket.create_server((_HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"--port {port}: {cause}. Name another, or 0 for any that is free.") from None

"""The routes: the page's files, Bokeh's, and one for every call of a `Browser`."""

import threading
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, validate_call
from starlette.types import ASGIApp

from ..api.run import Run
from ..errors import StoreError
from .browser import Browser, stamp_of
from .calls import answered
from .labelling import Labelling

CALLS = {name for name, member in vars(Browser).items() if callable(member) and not name.startswith("_")}


class Call(BaseModel):
    """`stamp` names the store that the page was opened on."""

    stamp: str | None = None
    arguments: dict[str, Any] = {}


def make_app(run: Run, labelling: Labelling) -> ASGIApp:
    app, lock = FastAPI(openapi_url=None), threading.Lock()
    browser = Browser(run, labelling)

    def perform(name: str, call: Call) -> Any:
        nonlocal browser
        with lock:
            if browser.stamp != stamp_of(run):
                browser = Browser(run, labelling)
            current = browser
        if name != "overview" and call.stamp != current.stamp:
            raise StoreError("This page was opened on another run, or before texts were added. Reload it.")
        return validate_call(getattr(current, name))(**call.arguments)

    @app.post("/api/{name}")
    async def answer(name: str, call: Call, request: Request) -> StreamingResponse:
        if name not in CALLS:
            raise HTTPException(404)
        lines = answered(partial(perform, name, call), request)
        return StreamingResponse(lines, media_type="application/x-ndjson")

    # Importing Bokeh would take a second, and only its JavaScript is used.
    bokeh = find_spec("bokeh")
    assert bokeh and bokeh.origin
    app.mount("/bokeh", StaticFiles(directory=Path(bokeh.origin).parent / "server/static/js"))
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return app

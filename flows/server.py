"""Prefect's servers: finds the one that the user has configured, or starts one that only this user can reach.

`bertspace serve` also gives out reports over HTTP, since Prefect's UI strips a `file://` link. A flow enters
its run in a folder of `serve`'s, and the server gives out only what is entered there. A request holds an
entry's name, never a path.

Importing this does not import Prefect, which takes seconds.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from ..compute.secret import Secret
from ..errors import BertspaceError, InputError
from ..inputs.download import cache_folder
from ..report.page import REPORT
from ..store.header import digest
from ..store.location import Location

if TYPE_CHECKING:
    from starlette.routing import Route


_SETTING = re.compile(rb"PREFECT_API_URL|^\s*\[(tool\.prefect|api)\b|^\s*api\.url", re.MULTILINE)
HOST = "127.0.0.1"
# How the server's process is told its secret. Every user can read a command line.
SECRET_VARIABLE = "BERTSPACE_SERVER_SECRET"
# The Prefect variable by which a flow knows that its server is `serve`'s, and which history that has.
_VARIABLE = "bertspace_history"
_NAME = re.compile(r"[0-9a-f]{16}")
_HEADERS = {
    # The page shares its origin with the API, and a run may have come from anyone.
    "Content-Security-Policy": "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}


def configured_server() -> str | None:
    """Return the address of the user's server, if any. Prefect is asked only if a setting may name one."""
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    files = [
        os.environ.get("PREFECT_PROFILES_PATH") or home / "profiles.toml",
        ".env",
        "prefect.toml",
        "pyproject.toml",
    ]
    named = any(os.path.isfile(file) and _SETTING.search(Path(file).read_bytes()) for file in files)
    if not named and not os.environ.get("PREFECT_API_URL"):
        return None
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@dataclass(frozen=True)
class Server:
    """A server's process, which ends on leaving `with server.process`, or with this process."""

    port: int
    secret: Secret
    process: "subprocess.Popen[bytes]"

    @property
    def root(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def client_settings(self) -> dict[str, str]:
        """The variables by which Prefect's clients find the server and get in.

        PREFECT_API_AUTH_STRING would not do: the websockets that follow a run's events and logs do not send
        it as a header.
        """
        return {
            "PREFECT_API_URL": f"{self.root}/api",
            "PREFECT_CLIENT_CUSTOM_HEADERS": json.dumps({"Authorization": f"Bearer {self.secret.text}"}),
        }

    @property
    def api_with_secret(self) -> str:
        """The API's address for a client whose settings cannot be changed."""
        return f"http://bertspace:{self.secret.text}@{HOST}:{self.port}/api"


def start_server(port: int, history: Path | None, settings: Mapping[str, str] | None = None) -> Server:
    """Start a server, and return as soon as it listens. The first request waits until it is ready.

    With a `history` folder it has the UI, and keeps its database there. Without, it has only the API, on the
    database that Prefect's `settings` name.
    """
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if HOST not in bypassed.split(","):  # or clients would send the secret to the user's proxy
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [bypassed, HOST]))
    secret = Secret()
    arguments = [str(port), str(history)] if history else [str(port)]
    process = start_companion("server", arguments, {**(settings or {}), SECRET_VARIABLE: secret.text})
    answer = first_line(process)
    if answer.isdecimal():
        return Server(int(answer), secret, process)
    process.communicate()
    if not answer:
        raise OSError(f"Prefect's server ended with status {process.returncode}")
    raise InputError(f"--port {port}: {answer}. Choose another, or 0 for any free one.")


def start_companion(
    role: str, arguments: list[str], variables: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """Start the `server` or the `runner`. It ends on leaving `with`, or with this process."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.processes", role, *arguments],
        env={**os.environ, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the caller, which still has to report how it ended
    )


def first_line(companion: "subprocess.Popen[bytes]") -> str:
    """Wait for the one line that a companion prints. It is empty if the companion ended without one."""
    assert companion.stdout
    return companion.stdout.readline().decode().strip()


@dataclass(frozen=True)
class Service:
    """A running `serve`: its server, its UI's address without the secret, and the process of its runs."""

    server: Server
    ui: str
    runner: "subprocess.Popen[bytes]"


@contextmanager
def serving(port: int) -> Iterator[Service]:
    """Start the server and the runner, and yield once the deployments can be triggered."""
    if sys.platform == "win32":  # where a folder's mode does not keep other users out
        raise InputError(
            "`bertspace serve` does not run on Windows itself. Run it in WSL, and open its address in your "
            "usual browser. The other commands need no WSL."
        )
    # A history for each folder, since a queued run's paths would mean something else in another.
    folder = history_folder(digest(os.getcwd())[:16])
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.parent.chmod(0o700)  # the histories quote the text of runs
    folder.mkdir(exist_ok=True)
    try:
        lock = filelock.FileLock(folder / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"`bertspace serve` is already running in {os.getcwd()}.") from None
    with lock:
        server = start_server(port, folder)
        # The first request waits for the server to start.
        settings = server.client_settings | {"PREFECT_API_REQUEST_TIMEOUT": "300"}
        with server.process, start_companion("runner", [folder.name], settings) as runner:
            if not (ui := first_line(runner)):
                raise OSError("The deployments could not be registered")
            yield Service(server, ui, runner)


def history_folder(name: str) -> Path:
    return cache_folder() / "serve" / name


def announce(history: str) -> None:
    """Tell the flows of this server where to enter their reports."""
    from prefect.variables import Variable

    Variable.set(_VARIABLE, history, overwrite=True)


def offer_report(run: Location) -> str | None:
    """Enter the run's report and return its path, if the flow's server is this user's own `serve`."""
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
    """Return the route that gives out the reports which were entered in this history."""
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

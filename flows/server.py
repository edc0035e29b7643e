"""The Prefect server that a command reports to: the user's own, or else a temporary one on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..inputs.errors import InputError
from .progress import speak_to_terminal

HOST = "127.0.0.1"


@contextmanager
def prefect_server() -> Iterator[None]:
    """For a command line. This returns while the server is still starting, and the first request waits."""
    from prefect import settings

    speak_to_terminal()
    if configured := settings.get_current_settings().api.url:
        _refuse_silent(configured)
        yield
        return
    with temporary_server() as url:
        changes: dict[Any, Any] = {
            settings.PREFECT_API_URL: url,
            settings.PREFECT_API_REQUEST_TIMEOUT: 300,
            settings.PREFECT_LOGGING_TO_API_ENABLED: False,
        }
        with settings.temporary_settings(changes):
            try:
                yield
            finally:
                from prefect.events.worker import EventsWorker

                EventsWorker.drain_all(timeout=5)


@contextmanager
def temporary_server() -> Iterator[str]:
    """Yields the API's address. The server has a database of its own, so that commands never race for one."""
    with server_on(socket.create_server((HOST, 0)), tempfile.mkdtemp(prefix="bertspace-prefect-")) as url:
        yield url


@contextmanager
def server_on(listener: socket.socket, folder: str, *, lasting: bool = False) -> Iterator[str]:
    """A lasting server has the UI and keeps its folder. Yields the API's address."""
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if HOST not in bypassed.split(","):
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [bypassed, HOST]))
    url, number = f"http://{HOST}:{listener.getsockname()[1]}/api", listener.fileno()
    kind = "lasting" if lasting else "temporary"
    with listener:
        server = companion("server_process", str(number), folder, kind, pass_fds=[number])
    with server:
        yield url


def companion(module: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    """Runs a module that ends when its standard input closes: on leaving `with`, or with this process."""
    options.setdefault("stdout", subprocess.DEVNULL)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments],
        stdin=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the command, which still has to report how it ended
        **options,
    )


def _refuse_silent(url: str) -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(
                f"PREFECT_API_URL is {url}, and no Prefect server answers there ({error}). "
                "Start that server, or unset the setting to use a temporary one."
            )

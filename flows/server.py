"""The Prefect server that a command reports to: the user's own, or else a temporary one on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .progress import speak_to_terminal


@contextmanager
def prefect_server() -> Iterator[None]:
    """For a command line. This returns while the server is still starting, and the first request waits."""
    from prefect import settings

    speak_to_terminal()
    if settings.get_current_settings().api.url:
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
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [bypassed, "127.0.0.1"]))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        folder = tempfile.mkdtemp(prefix="bertspace-prefect-")
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.server_process", str(listener.fileno()), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C is for the command, which still has to report how it ended
        )
    with server:  # leaving closes its standard input, which ends it
        yield url

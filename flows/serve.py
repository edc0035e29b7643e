"""A Prefect server on loopback, with its UI and a deployment of every flow."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import filelock

from ..errors import InputError
from ..store.header import digest
from .served_reports import history_folder
from .server import Server, first_line, start_companion, start_server


@dataclass(frozen=True)
class Service:
    """`ui` is the UI's address without the secret. `runner` is the process that starts the triggered runs."""

    server: Server
    ui: str
    runner: "subprocess.Popen[bytes]"


@contextmanager
def serving(port: int) -> Iterator[Service]:
    """Yields once the deployments can be triggered. Their relative paths start in the current folder."""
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
        with server.process, start_companion("runner_process", [folder.name], settings) as runner:
            if not (ui := first_line(runner)):
                raise OSError("The deployments could not be registered")
            yield Service(server, ui, runner)

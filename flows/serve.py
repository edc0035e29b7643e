"""A Prefect server on loopback, with its UI and a deployment of every flow."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import filelock

from ..inputs.download import cache_folder
from ..inputs.errors import InputError
from ..store.header import digest
from .server import HOST, companion, server_on

# Each is a module of this package, its flow, and the flow's deployment. prefect.yaml lists the same.
FLOWS = ("run", "embed", "analyze", "similarity", "mapp", "report")


@dataclass(frozen=True)
class Service:
    """`runner` is the process that starts the runs that are triggered."""

    api: str
    runner: "subprocess.Popen[bytes]"


@contextmanager
def serving(port: int) -> Iterator[Service]:
    """Yields once the deployments can be triggered. Their relative paths start in the current folder."""
    # A history for each folder, since a queued run's paths would mean something else in another.
    folder = cache_folder() / "serve" / digest(os.getcwd())[:16]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"`bertspace serve` is already running in {os.getcwd()}.") from None
    with lock, server_on(_listen(port), str(folder), lasting=True) as api:
        settings = {
            "PREFECT_API_URL": api,
            "PREFECT_API_REQUEST_TIMEOUT": "300",  # the first request waits for the server to start
        }
        with companion("runner_process", env=os.environ | settings, stdout=subprocess.PIPE) as runner:
            assert runner.stdout
            if not runner.stdout.readline():
                raise OSError("The deployments could not be registered")
            yield Service(api, runner)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "No such port"
        raise InputError(f"--port {port}: {cause}. Choose another, or 0 for any free one.") from None

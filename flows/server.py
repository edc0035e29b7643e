"""Starts a Prefect server that only this user can reach, and says how a client gets in."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..compute.secret import Secret
from ..errors import InputError

HOST = "127.0.0.1"
# How the server's process is told its secret. Every user can read a command line.
SECRET_VARIABLE = "BERTSPACE_SERVER_SECRET"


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
    process = start_companion("server_process", arguments, {**(settings or {}), SECRET_VARIABLE: secret.text})
    answer = first_line(process)
    if answer.isdecimal():
        return Server(int(answer), secret, process)
    process.communicate()
    if not answer:
        raise OSError(f"Prefect's server ended with status {process.returncode}")
    raise InputError(f"--port {port}: {answer}. Choose another, or 0 for any free one.")


def start_companion(
    module: str, arguments: list[str], variables: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """Run a module that ends when its standard input closes: on leaving `with`, or with this process."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments],
        env={**os.environ, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the caller, which still has to report how it ended
    )


def first_line(companion: "subprocess.Popen[bytes]") -> str:
    """Wait for the one line that a companion prints. It is empty if the companion ended without one."""
    assert companion.stdout
    return companion.stdout.readline().decode().strip()

"""The server that a flow gets when it is called from Python and none is configured.

Prefect's own temporary server answers every user of the machine. Prefect keeps one instance of its class,
which all its clients ask for, so a guarded server takes that place. This also covers a flow that was copied
by `with_options`, and a user's flow that calls ours.
"""

import atexit
import threading

import httpx
from prefect.logging import get_logger
from prefect.server.api.server import SubprocessASGIServer
from prefect.settings import get_current_settings

from .server import Server, start_server

_STARTING = threading.Lock()


class TemporaryServer(SubprocessASGIServer):
    """Creating one makes it Prefect's temporary server, unless there is one. It starts when needed."""

    _server: Server

    @property
    def api_url(self) -> str:
        return self._server.api_with_secret

    def start(self, timeout: int | None = None) -> None:
        with _STARTING:
            if not self.server_process:
                settings = get_current_settings().to_environment_variables(exclude_unset=True)
                self._server = start_server(0, None, settings)
                self.port = self._server.port
                self.server_process = self._server.process
                atexit.register(self.stop)
                get_logger().info("Starting a temporary server on %s", self.address)
            if not self.running:
                httpx.get(f"{self.api_url}/health", timeout=timeout, trust_env=False).raise_for_status()
                self.running = True

    def stop(self) -> None:
        """Stop the server, and leave a new one in its place for any later flow."""
        if self.server_process:
            with self.server_process:  # closes its pipes
                super().stop()
            TemporaryServer()

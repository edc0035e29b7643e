"""The two processes behind `bertspace serve`: Prefect's server, and the runner that starts deployed runs.

The server listens on loopback, and answers only those who have its secret. It prints its port, or why it
cannot listen. Each process ends when its standard input closes: with its parent, always.
"""

import asyncio
import gc
import json
import logging
import os
import socket
import sqlite3
import sys
import threading
from contextlib import AbstractAsyncContextManager, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from ..compute.secret import Secret, protected
from ..store.location import Location
from .server import HOST, SECRET_VARIABLE, announce, report_route

if TYPE_CHECKING:
    from fastapi import FastAPI
    from sqlalchemy.ext.asyncio import AsyncSession, AsyncSessionTransaction


# They wake every few seconds: for workers that there are none of, to call a queued run late, or to fail a
# paused one.
_IDLE_SERVICES = ("CLEANUP_RECONCILER", "FOREMAN", "LATE_RUNS", "PAUSE_EXPIRATIONS")
_POLL_SECONDS = 3
# A run's page asks for its artifacts once, and for its log only while it knows the run to be running. But it
# asks for everything again when its tab comes back into view. An artifact's tables need the window's width.
_ADDED_TO_UI = """<script>
setInterval(() => {
  if (location.pathname.includes("/flow-run/")) dispatchEvent(new Event("visibilitychange"));
}, 5000);
</script>
<style>[data-testid="markdown-display"] { max-width: none; }</style>"""


def run_server(port: int, history: Path | None) -> None:
    """Run the server of `bertspace serve` on its `history` folder, or without one a temporary server."""
    secret = Secret(os.environ.pop(SECRET_VARIABLE))
    # The port is taken before the slow start, during which another user could take it and be sent the secret.
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        print(os.strerror(error.errno or 0) if isinstance(error, OSError) else "No such port", flush=True)
        return
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    os.umask(0o077)  # the database holds the logs and the findings of runs, which quote their text
    gc.set_threshold(100_000)  # collecting would take a good part of the time to start
    import uvicorn

    app = _app_with_ui(history) if history else _temporary_app()
    gc.freeze()
    config = uvicorn.Config(protected(app, secret), log_level="critical" if history else "error")
    uvicorn.Server(config).run(sockets=[listener])


def _temporary_app() -> "FastAPI":
    """Return the API alone, on the database that the user's own settings name, as Prefect would."""
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from sqlalchemy import make_url

    url = make_url(provide_database_interface().database_config.connection_url)
    if url.get_backend_name() == "sqlite":
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError, PermissionError):  # the mode of another's database is theirs
                os.chmod(f"{url.database}{suffix}", 0o600)
    return create_app(ephemeral=True, final=True)


def _app_with_ui(history: Path) -> "FastAPI":
    """Return the API, the UI and the reports, with settings and a database that are not the user's."""
    os.chdir(history)  # Prefect reads .env and prefect.toml in the current folder
    for name in list(os.environ):
        # With a password of Prefect's own, the UI would ask for it.
        if name.startswith("PREFECT_") and ("DATABASE" in name or "AUTH_STRING" in name):
            del os.environ[name]
    for name in ("PREFECT_PROFILE", "PREFECT_PROFILES_PATH"):
        os.environ.pop(name, None)
    os.environ.update(
        {f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in _IDLE_SERVICES},
        PREFECT_HOME=str(history),
        PREFECT_API_BLOCKS_REGISTER_ON_START="false",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{history}/prefect.db",
        PREFECT_SERVER_LOGGING_LEVEL="CRITICAL",
        PREFECT_LOGGING_LEVEL="CRITICAL",
        PREFECT_SERVER_UI_ENABLED="true",
        PREFECT_SERVER_UI_API_URL="/api",  # holds through an SSH tunnel too
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=f"{history}/ui",  # the environment may be read-only
    )
    from prefect.server.api.server import create_app

    _make_transactions_wait(os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"])
    app = create_app(final=True)
    app.router.routes.insert(0, report_route(history))
    for page in history.glob("ui/*/index.html"):
        if _ADDED_TO_UI not in (text := page.read_text("utf-8")):
            Location.of(page).write_bytes(text.replace("</head>", f"{_ADDED_TO_UI}</head>").encode())
    _start_database(history)
    return app


def _make_transactions_wait(database_url: str) -> None:
    """Make every transaction take SQLite's write lock as it begins, where it can wait for that lock.

    Most of Prefect's transactions read first, and ask for the lock at their first write. If another has
    written since, SQLite refuses at once, whatever its timeout. The server then answers 503, and the form
    in the UI does not try again. Requests that only read use no transaction, and never wait.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import set_database_config

    class LockingFirst(AioSqliteConfiguration):
        def begin_transaction(  # type: ignore[override]
            self, session: "AsyncSession", with_for_update: bool = False
        ) -> "AbstractAsyncContextManager[AsyncSessionTransaction]":
            return super().begin_transaction(session, with_for_update=True)

    set_database_config(LockingFirst(connection_url=database_url))


def _start_database(folder: Path) -> None:
    """Migrating an empty database is half of a first start, so it is done once for all folders."""
    import prefect
    from prefect.server.database import provide_database_interface

    database, empty = folder / "prefect.db", folder.with_name(f"empty-{prefect.__version__}.db")
    if database.exists():
        return
    if empty.exists():
        Location.of(database).write_bytes(empty.read_bytes())
        return
    asyncio.run(provide_database_interface().create_db())
    with closing(sqlite3.connect(database)) as connection:
        Location.of(empty).write_bytes(connection.serialize())


def run_deployments(history: str) -> None:
    """Register the deployments, and start their runs. `history` names the server's folder."""
    # Standard output carries the UI's address, once all is ready. What runs print goes to standard error.
    ready = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from prefect import get_client
    from prefect.client.schemas.actions import DeploymentUpdate
    from prefect.runner import Runner
    from prefect.types.entrypoint import EntrypointType

    from .deployments import FLOWS
    from .form import with_plain_boxes
    from .stopped_runs import close_abandoned_runs, keep_ending_pauses

    runner = Runner("bertspace", query_seconds=_POLL_SECONDS, limit=1)  # one run uses the whole machine
    logging.getLogger("prefect.runner").setLevel(logging.WARNING)  # it tells of a queued run at every poll
    flow: Any
    with get_client(sync_client=True) as client:
        for flow in FLOWS.values():
            deployment = flow.to_deployment(flow.name, entrypoint_type=EntrypointType.MODULE_PATH)
            added: Any = runner.add_deployment(deployment)
            form = with_plain_boxes(flow.parameters.model_dump_for_openapi())
            client.update_deployment(added, DeploymentUpdate(parameter_openapi_schema=form))
        close_abandoned_runs(client)
    threading.Thread(target=keep_ending_pauses, args=[_POLL_SECONDS], daemon=True).start()
    announce(history)
    ui = os.environ["PREFECT_UI_URL"] = _newest_ui()
    os.write(ready, f"{ui}\n".encode())
    asyncio.run(runner.start())


def _newest_ui() -> str:
    """Return the address of the current UI. A path without its prefix opens the deprecated one."""
    import httpx

    root = os.environ["PREFECT_API_URL"].removesuffix("/api")
    secret = json.loads(os.environ["PREFECT_CLIENT_CUSTOM_HEADERS"])
    settings = httpx.get(f"{root}/ui-settings", headers=secret, timeout=None, trust_env=False).json()
    return root + str(settings.get("v2_base_url") or "").rstrip("/")


def _end_with_parent() -> None:
    """Wait for standard input to close, then end at once. A killed run and SQLite both lose nothing."""
    os.read(sys.stdin.fileno(), 1)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    os._exit(0)


def main(role: str, *arguments: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if role == "runner":
        run_deployments(*arguments)
    else:
        port, *history = arguments
        run_server(int(port), Path(history[0]).absolute() if history else None)


if __name__ == "__main__":
    main(*sys.argv[1:])

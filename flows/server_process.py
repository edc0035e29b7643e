"""A Prefect server's process. It ends when its standard input closes: with its parent, always."""

import asyncio
import gc
import os
import shutil
import socket
import sqlite3
import sys
import threading
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from ..inputs.download import cache_folder
from ..store.location import Location


def serve(listener: socket.socket, folder: str, *, lasting: bool) -> None:
    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        if not lasting:
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)  # SQLite's journal keeps what was committed

    threading.Thread(target=end_with_parent, daemon=True).start()
    for name in [name for name in os.environ if name.startswith("PREFECT_") and "DATABASE" in name]:
        del os.environ[name]
    os.environ.pop("PREFECT_PROFILE", None)  # the user's profiles are not in this home
    host, port = listener.getsockname()
    os.environ.update(
        PREFECT_HOME=folder,
        PREFECT_API_BLOCKS_REGISTER_ON_START="false",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        # By default any web page that is open in the user's browser could start runs.
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=f"http://{host}:{port}",
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{folder}/prefect.db",
        PREFECT_SERVER_LOGGING_LEVEL="CRITICAL",
        PREFECT_LOGGING_LEVEL="CRITICAL",
        PREFECT_SERVER_UI_ENABLED=str(lasting),
        PREFECT_SERVER_UI_API_URL="/api",  # holds through an SSH tunnel too
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=f"{folder}/ui",  # the environment may be read-only
    )
    gc.disable()  # nothing that the imports make is garbage
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not lasting, final=True)
    gc.freeze()
    gc.enable()
    if not os.path.exists(f"{folder}/prefect.db"):
        _new_database(Path(folder, "prefect.db"))
    # The lifespan is the background services, whose polling would tax a long encode. Only the UI
    # and deployments need them.
    config = uvicorn.Config(app, log_level="critical", lifespan="on" if lasting else "off")
    uvicorn.Server(config).run(sockets=[listener])


def _new_database(file: Path) -> None:
    """Prefect's migrations take most of a server's start, so their result is kept for the next time."""
    from prefect.server.database import provide_database_interface

    kept = cache_folder() / f"prefect-{version('prefect')}-empty.db"
    with suppress(OSError, sqlite3.Error), closing(sqlite3.connect(":memory:")) as database:
        database.deserialize((content := kept.read_bytes()) or b"?")
        if database.execute("PRAGMA quick_check").fetchone() == ("ok",):
            Location(str(file)).write_bytes(content)
            return
    asyncio.run(provide_database_interface().create_db())
    with suppress(OSError, sqlite3.Error), closing(sqlite3.connect(file)) as database:
        database.execute("VACUUM INTO ?", [f"{file}.copy"])
        Location(str(kept)).write_bytes(Path(f"{file}.copy").read_bytes())


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], lasting=sys.argv[3] == "lasting")

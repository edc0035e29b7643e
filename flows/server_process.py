"""A Prefect server's process. It ends when its standard input closes: with its parent, always."""

import os
import socket
import sys
import threading


def serve(listener: socket.socket, folder: str) -> None:
    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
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
        PREFECT_SERVER_UI_ENABLED="true",
        PREFECT_SERVER_UI_API_URL="/api",  # holds through an SSH tunnel too
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=f"{folder}/ui",  # the environment may be read-only
    )
    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.Server(uvicorn.Config(create_app(final=True), log_level="critical")).run(sockets=[listener])


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])

"""The Prefect server that the user has configured, if any, through which commands then go."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from ..api.commands import Command, Outcome
from ..errors import InputError

_SETTING = re.compile(rb"PREFECT_API_URL|^\s*\[(tool\.prefect|api)\b|^\s*api\.url", re.MULTILINE)


def configured_server() -> str | None:
    """Importing Prefect takes seconds, so it is asked only if a file of its settings may name a server."""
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


def call_through(server: str, command: Command, values: dict[str, Any]) -> Outcome:
    """`values` are the flow's parameters."""
    import prefect.main  # sets up the handlers
    from prefect.exceptions import PrefectHTTPStatusError

    from .wrapping import flow_of

    # Prefect's console would show even a caught error's tracebacks.
    for name in (None, "prefect", "prefect.flow_runs", "prefect.task_runs"):
        for handler in logging.getLogger(name).handlers:
            if handler.name == "console":
                handler.setLevel(logging.CRITICAL + 1)
    with prefect.main.get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    if isinstance(error, PrefectHTTPStatusError) and error.response.status_code in (401, 403):
        raise InputError(
            f"PREFECT_API_URL is {server}, and that server does not let this command in. If it is `bertspace "
            "serve`, run the `export` line that it printed, which is new at each start. Or unset the setting "
            "to do without a server."
        )
    if error:
        raise InputError(
            f"PREFECT_API_URL is {server}, and no Prefect server answers there ({error}). "
            "Start that server, or unset the setting to do without one."
        )
    outcomes: list[Outcome] = []
    flow_of(command, outcomes.append, values)(**values)
    return outcomes[0]

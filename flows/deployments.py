"""A flow for each command, under the command's name: `bertspace.flows.deployments:NAME`."""

from prefect.settings import get_current_settings

from ..api.commands import COMMANDS
from .wrapping import flow_of

_settings = get_current_settings()
if not _settings.api.url and not _settings.server.api.auth_string:  # the user's own password guards Prefect's
    from .temporary_server import TemporaryServer  # imports Prefect's server, which takes seconds

    TemporaryServer()

FLOWS = {name: flow_of(command) for name, command in COMMANDS.items()}
globals().update(FLOWS)

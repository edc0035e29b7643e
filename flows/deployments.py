"""A flow for each command, under the command's name: `bertspace.flows.deployments:NAME`."""

from ..api.commands import COMMANDS
from .wrapping import flow_of

FLOWS = {name: flow_of(command) for name, command in COMMANDS.items()}
globals().update(FLOWS)

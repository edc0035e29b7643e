"""The entrypoint `bertspace.flows.embed:embed`."""

from .deployments import FLOWS

embed = FLOWS["embed"]

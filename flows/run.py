"""The entrypoint `bertspace.flows.run:run`."""

from .deployments import FLOWS

run = FLOWS["run"]

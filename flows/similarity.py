"""The entrypoint `bertspace.flows.similarity:similarity`."""

from .deployments import FLOWS

similarity = FLOWS["similarity"]

"""The entrypoint `bertspace.flows.analyze:analyze`."""

from .deployments import FLOWS

analyze = FLOWS["analyze"]

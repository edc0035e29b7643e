"""The entrypoint `bertspace.flows.report:report`."""

from .deployments import FLOWS

report = FLOWS["report"]

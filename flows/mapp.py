"""The entrypoint `bertspace.flows.mapp:mapp`."""

from .deployments import FLOWS

mapp = FLOWS["mapp"]

"""The entrypoint `bertspace.flows.senses:senses`."""

from .deployments import FLOWS

senses = FLOWS["senses"]

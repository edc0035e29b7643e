"""`bertspace serve`."""

import argparse
import os
import signal
import sys
from contextlib import suppress

HELP = "start a local Prefect server and its UI, with a deployment of every flow ready to trigger"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=4200, help="0 takes any free one (default: 4200)")


def handle(arguments: argparse.Namespace) -> None:
    from ..flows.serve import FLOWS, serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Prefect's server.", file=sys.stderr)
    with suppress(KeyboardInterrupt), serving(arguments.port) as service:
        print(f"UI           {service.api.removesuffix('/api')}")
        print(f"deployments  {', '.join(f'{name}/{name}' for name in FLOWS)}")
        print(f"folder       {os.getcwd()} (relative paths start here)")
        print(f"for prefect  export PREFECT_API_URL={service.api}", flush=True)
        print("Ready. Ctrl-C stops it.", file=sys.stderr)
        raise OSError(f"The process that starts the runs ended with status {service.runner.wait()}")

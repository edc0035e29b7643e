"""`bertspace serve`."""

import os
import shlex
import signal
import sys
from contextlib import suppress

import click

from ..api.commands import COMMANDS
from ..wording import printable
from .printing import make_output_file_private


@click.command()
@click.option("--port", type=int, default=4200, metavar="N", show_default=True, help="0 takes any free one.")
def serve(port: int) -> None:
    """Start Prefect's server and UI, with every deployment ready to trigger."""
    from ..flows.serve import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    make_output_file_private()
    print("Starting Prefect's server.", file=sys.stderr)
    with suppress(KeyboardInterrupt), serving(port) as service:
        server = service.server
        settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in server.client_settings.items())
        print(f"UI           {server.secret.address(f'{server.root}/')}")
        print(f"deployments  {server.secret.address(f'{service.ui}/deployments')}")
        print(f"             {', '.join(f'{name}/{name}' for name in COMMANDS)}")
        print(f"folder       {printable(os.getcwd())} (relative paths start here)")
        print(f"for prefect  export {settings}", flush=True)
        print("Ready. Ctrl-C stops it.", file=sys.stderr)
        raise OSError(f"The process that starts the runs ended with status {service.runner.wait()}")

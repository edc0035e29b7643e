"""The commands that follow from declared options, and `info`."""

import json
import signal
import sys
from functools import partial
from typing import Any

import click

from ..analysis.neighbors import NeighborOptions
from ..api.commands import COMMANDS, Command, store_listing
from ..api.options import ExploreOptions
from ..export.options import ExportOptions
from ..flows.configured import call_through, configured_server
from ..pipeline.options import VerifyOptions
from ..report.blocks import Listing
from .flags import FORMAT, RUN, command_of
from .printing import make_output_file_private, print_blocks, print_rows


def _call(command: Command, given: dict[str, Any], **run: str) -> None:
    """Through its flow if a Prefect server is configured, so that the run shows there."""
    options = command.options(**given)
    server = None if getattr(options, "only_reads", False) else configured_server()
    outcome = call_through(server, command, run | given) if server else command.call(*run.values(), options)
    print_blocks(outcome.blocks)


def _neighbors(given: dict[str, Any], run: str, format: str) -> None:
    from ..api.run import open_run

    frame = open_run(run).neighbors(**given)
    print_rows(list(frame.columns), frame.astype(object).where(frame.notna(), None).values.tolist(), format)


def _verify(given: dict[str, Any], run: str) -> int:
    from ..api.run import open_run

    print(verdict := open_run(run).verify(**given))
    return 0 if verdict else 1


def _explore(given: dict[str, Any], run: str) -> None:
    from ..api.run import open_run

    explorer = open_run(run).explore(**given)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    make_output_file_private()
    print(explorer.url, flush=True)
    print("The explorer is at that address. Ctrl-C stops it.", file=sys.stderr)
    explorer.wait()


def _export(given: dict[str, Any], run: str) -> None:
    from ..api.run import open_run

    print_blocks([str(file) for file in open_run(run).export(**given)])


@click.command()
@click.argument("run")
@click.option("--format", type=click.Choice(["table", "json"]), default="table", show_default=True)
def info(run: str, format: str) -> None:
    """Show what a run holds and how it was made."""
    from ..api.run import open_run

    found = open_run(run).info()
    if format == "json":
        print(json.dumps(found, indent=2))
        return
    made = dict.fromkeys(result["command"] for result in found["results"].values() if result["command"])
    more = [("results", "; ".join(made) or "none yet")]
    if found["stale"]:
        more.append(("stale", "; ".join(found["stale"])))
    more += [("damage", message) for message in found["damage"]]
    print_blocks([Listing("", (), [*store_listing(run).rows, *more])])


@click.command("label-history", params=[RUN, FORMAT])
def label_history(run: str, format: str) -> None:
    """List every change to a run's labels, any of which label --restore brings back."""
    from ..api.run import open_run

    frame = open_run(run).label_history()
    print_rows(list(frame.columns), frame.astype(object).values.tolist(), format)


CALLS = [
    command_of(one.name, one.options, partial(_call, one), [RUN] * one.takes_run) for one in COMMANDS.values()
]
QUESTIONS = [
    command_of("explore", ExploreOptions, _explore, [RUN]),
    command_of("export", ExportOptions, _export, [RUN]),
    command_of("neighbors", NeighborOptions, _neighbors, [RUN, FORMAT]),
    label_history,
    info,
    command_of("verify", VerifyOptions, _verify, [RUN]),
]

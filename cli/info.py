"""`bertspace info`."""

import argparse
import json
from dataclasses import asdict

from .options import add_run

HELP = "show what a run holds and how it was made"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--format", choices=("table", "json"), default="table", help="default: table")


def handle(arguments: argparse.Namespace) -> None:
    from ..store.run import open_run

    run = open_run(arguments.run)
    results = {name: result for name, result in run.results().items() if name != "corpus"}
    if arguments.format == "json":
        made = {name: {"options": one.options, "created": one.created} for name, one in results.items()}
        print(json.dumps(asdict(run.header) | {"results": made}, indent=2))
        return
    print_store(arguments.run)
    print(f"{'results':<12}{', '.join(results) or 'none yet'}")


def print_store(name: str) -> None:
    from ..store.description import describe
    from ..store.run import open_run
    from .printing import printable

    run = open_run(name)
    for label, text in {"run": run.location.url, **describe(run.header)}.items():
        print(f"{label:<12}{printable(text)}")

"""Flags that several commands share. Their names are those of the flows' parameters."""

import argparse
from typing import Any


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder or URL")


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="RUN", required=True, help="the folder or URL to write")


def add_compute(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where to compute")
    group.add_argument("--device", help="auto (default), cpu, cuda or cuda:N")
    group.add_argument(
        "--scheduler", metavar="ADDRESS", help="an existing Dask cluster (default: a local one)"
    )
    group.add_argument(
        "--workers", type=int, metavar="N", help="local workers (default: by cores, memory, GPUs)"
    )
    group.add_argument("--performance-report", metavar="FILE", help="save Dask's performance report as HTML")


def add_run_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="NAME_OR_DIR", help="where the run's model is, if its folder has moved"
    )


def add_switch(parser: "argparse._ActionsContainer", flag: str, meaning: str) -> None:
    parser.add_argument(flag, action="store_true", default=None, help=meaning)


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that the user gave, or only those named. Defaults belong to the flows."""
    wanted = names or vars(arguments).keys() - {"handle"}
    return {name: value for name in wanted if (value := getattr(arguments, name)) is not None}

"""`bertspace report`."""

import argparse

from .options import add_run

HELP = "write report.html and its figures from the results that a run has"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)


def handle(arguments: argparse.Namespace) -> None:
    from ..flows.server import prefect_server
    from ..store.run import open_run

    open_run(arguments.run)
    with prefect_server():
        from ..flows.report import report

        print(report(arguments.run))

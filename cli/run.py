"""`bertspace run`."""

import argparse

from . import analyze, embed
from .options import add_compute, given

HELP = "embed a corpus, analyse it and write the report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", nargs="*", metavar="CORPUS", help=f"{embed.CORPUS_HELP} (default: sample)")
    embed.add_embedding(parser)
    analyze.add_analysis(parser)
    add_compute(parser)


def handle(arguments: argparse.Namespace) -> None:
    from ..flows.server import prefect_server

    arguments.corpus = arguments.corpus or ["sample"]
    analyze.check_input(arguments)
    embed.check_input(arguments)
    with prefect_server():
        from ..flows.run import run

        analyze.print_named(run(**given(arguments)), "headlines")

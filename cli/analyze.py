"""`bertspace analyze`."""

import argparse

from .options import add_compute, add_run, add_run_model, add_switch, given

HELP = "compute centroids, silhouettes, segment MSEs and cosine distributions, with their controls"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    add_analysis(parser)
    add_run_model(parser)
    add_compute(parser)


def add_analysis(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("analysis")
    add_switch(group, "--keep-special", "keep [CLS] and [SEP] in the cohesion and segment experiments")
    group.add_argument("--null-draws", type=int, metavar="N", help="draws of the segment null (default: 10)")
    group.add_argument("--seed", type=int, metavar="N", help="seeds every random draw (default: 0)")
    group.add_argument(
        "--sense-counts",
        metavar="SOURCE",
        help="fit the polysemy model: wordnet, a Wiktextract JSONL file, or a file of words and counts",
    )
    group.add_argument(
        "--reencode",
        type=int,
        metavar="N",
        help="pairs to encode again, to tell segment from position (default: 16; 0: none)",
    )


def check_input(arguments: argparse.Namespace) -> None:
    from ..analysis.options import AnalysisOptions, check_reencode

    AnalysisOptions(**given(arguments, "null_draws", "seed"))
    check_reencode(arguments.reencode or 0)


def handle(arguments: argparse.Namespace) -> None:
    from ..flows.server import prefect_server
    from ..inputs.benchmarks.sense_counts import check_sense_counts
    from ..store.run import open_run

    open_run(arguments.run)
    check_input(arguments)
    if arguments.sense_counts:
        check_sense_counts(arguments.sense_counts)
    with prefect_server():
        from ..flows.analyze import analyze

        print_named(analyze(**given(arguments)), "headlines")


def print_named(run: str, query: str) -> None:
    """A named query's rows, if it has any."""
    from ..sql.named import named_rows
    from ..store.run import open_run
    from .printing import print_records

    if rows := named_rows(open_run(run), query):
        print_records(rows)

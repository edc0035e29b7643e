"""`bertspace verify`."""

import argparse

from .options import add_compute, add_run, add_run_model, given

HELP = "check every file of a run, and encode a sample again to compare"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "--sample", type=int, metavar="N", help="inputs to encode again; 0 needs no model (default: 16)"
    )
    add_run_model(parser)
    add_compute(parser)


def handle(arguments: argparse.Namespace) -> int:
    from ..store.run import open_run

    open_run(arguments.run)
    from ..flows.verify import verify

    verdict = verify(**given(arguments))
    for problem in verdict.problems:
        print(problem)
    if found := verdict.agreement:
        print(
            f"Encoded {found.tokens:,} tokens again: "
            f"least cosine {found.least_cosine:.7f}, mean {found.mean_cosine:.7f}."
        )
    print(f"{len(verdict.problems):,} problem(s) found." if verdict.problems else "Every file is whole.")
    return 1 if verdict.problems else 0

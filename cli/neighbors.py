"""`bertspace neighbors`."""

import argparse

from .options import add_compute, add_run, given
from .printing import FORMATS, print_records

HELP = "list the types nearest to a word, or the tokens nearest to one occurrence"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("word", nargs="?", metavar="WORD", help="a whole word, of any number of pieces")
    parser.add_argument(
        "--token", type=int, metavar="ID", help="search from this token_id, or from the WORD that holds it"
    )
    parser.add_argument("--top", type=int, metavar="N", help="how many (default: 10)")
    parser.add_argument("--layer", type=int, metavar="N", help="default: the last one stored")
    parser.add_argument("--format", choices=FORMATS, default="table", help="default: table")
    add_compute(parser)


def handle(arguments: argparse.Namespace) -> None:
    from ..flows.neighbors import neighbors

    options = given(arguments)
    format = options.pop("format")
    print_records(neighbors(**options), format)

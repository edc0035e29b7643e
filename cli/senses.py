"""`bertspace senses`."""

import argparse
import sys
from typing import TYPE_CHECKING

from .options import add_compute, add_run, given
from .printing import print_records, print_rows, printable

if TYPE_CHECKING:
    from ..analysis.sense_results import WordSenses

HELP = "cluster a word's occurrences, and show the clusters by metadata field"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("words", nargs="+", metavar="WORD", help="whole words, of any number of pieces")
    parser.add_argument(
        "--by",
        action="append",
        metavar="FIELD",
        help="a metadata field, `document`, or fields to cross such as year,genre; may be repeated",
    )
    parser.add_argument(
        "--clusters", type=int, metavar="N", help="default: as many as the data support, up to 8"
    )
    parser.add_argument("--layer", type=int, metavar="N", help="default: the last one stored")
    parser.add_argument("--seed", type=int, metavar="N", help="seeds every random draw (default: 0)")
    add_compute(parser)


def handle(arguments: argparse.Namespace) -> None:
    from ..store.run import open_run

    run = open_run(arguments.run)
    from ..analysis.sense_results import read_senses
    from ..flows.senses import senses

    results = senses(**given(arguments))
    with run.connect() as connection:
        for result in results:
            _print(read_senses(connection, run, result))


def _print(found: "WordSenses") -> None:
    print(printable(found.headline), end="\n\n")
    clusters = [
        row | {"share": f"{row['share']:6.1%}", "stability": row["stability"] and f"{row['stability']:9.2f}"}
        for row in found.clusters
    ]
    for rows in (clusters, found.lines):
        print_records(rows)
        print()
    for shares in found.shares:
        rows_of_text = [
            [value, count, *(f"{one:7.1%}" for one in each)] for value, count, each in shares.rows
        ]
        print_rows([shares.field, "occurrences", *found.names], rows_of_text)
        print(shares.left_out + "\n" if shares.left_out else "")
    sys.stdout.flush()
    for note in found.notes:
        print(printable(note), file=sys.stderr)

"""`bertspace mapp`."""

import argparse
from dataclasses import fields

from .options import add_compute, add_out, add_switch, given

HELP = "fit pseudowords and run the four MaPP experiments of Karidi et al. (2021)"
_SHOWN_PROBES = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "probes",
        nargs="*",
        metavar="PROBES",
        help="CSV or JSON files, or mapp-dataset (default: a small set)",
    )
    add_out(parser)
    parser.add_argument("--query", metavar="SQL", help="pick the probes from the run's corpus, by token_id")
    parser.add_argument(
        "--model", metavar="NAME_OR_DIR", help="default: google-bert/bert-base-cased; with --query, the run's"
    )
    parser.add_argument(
        "--experiments",
        metavar="NAMES",
        help="all (default), or any of specialization,interpolation,perturbation,generalization",
    )
    add_switch(parser, "--overwrite", "replace results of other probe sentences or another model")
    group = parser.add_argument_group("fitting")
    group.add_argument("--optimizer", choices=("lbfgs", "adam"), help="adam is the authors' (default: lbfgs)")
    group.add_argument(
        "--evaluations", type=int, metavar="N", help="a fit's limit (default: 200; adam: 1000)"
    )
    group.add_argument("--starts", type=int, metavar="N", help="fits for each probe (default: 1; adam: 5)")
    group.add_argument("--seed", type=int, metavar="N", help="seeds starts and directions (default: 0)")
    group = parser.add_argument_group("judging senses")
    group.add_argument(
        "--lexicon", action="append", metavar="FILE", help="add a lexicon or a filled-in sheet"
    )
    add_switch(group, "--replace-lexicon", "leave the built-in lexicon out")
    group.add_argument("--sheet", metavar="FILE", help="write the unjudged words to a new CSV file")
    group.add_argument("--sheet-top", type=int, metavar="N", help="the sheet's lowest rank (default: 5)")
    add_switch(group, "--rescore", "only judge the run's predictions again; nothing is fitted")
    add_compute(parser)


def handle(arguments: argparse.Namespace) -> None:
    from ..analysis.mapp.request import MappOptions, read_request
    from ..flows.server import prefect_server

    # Bad input is refused before a server starts. The flow tells of the repairs.
    options = MappOptions(**given(arguments, *(field.name for field in fields(MappOptions))))
    read_request(options, note=lambda message: None)
    with prefect_server():
        from ..flows.mapp import mapp

        _print_results(mapp(**given(arguments)))


def _print_results(out: str) -> None:
    """The first probes' top 5 words, and each experiment's scores for the top 5."""
    from ..sql.named import named_rows
    from ..store.run import open_run
    from .printing import print_rows

    run = open_run(out)
    words = named_rows(run, "mapp_top_words")
    tables = [words[:_SHOWN_PROBES]] + [
        [row for row in named_rows(run, name) if row["top"] == 5]
        for name in ("mapp_accuracy", "mapp_interpolation")
    ]
    for rows in filter(None, tables):
        columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        print_rows(columns, [[row[name] for name in columns] for row in rows])
        if rows is tables[0] and len(words) > len(rows):
            print(f"... and {len(words) - len(rows):,} more: bertspace sql RUN --name mapp_top_words")
        print()

"""`bertspace run`."""

import argparse

from . import analyze, embed, similarity
from .options import add_compute, given

HELP = "embed a corpus, analyse it and write the report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", nargs="*", metavar="CORPUS", help=f"{embed.CORPUS_HELP} (default: sample)")
    parser.add_argument(
        "--preset",
        choices=("mickus2020",),
        help="the paper's model, corpus, benchmarks, word2vec and sense counts; other options override it",
    )
    embed.add_embedding(parser)
    analyze.add_analysis(parser)
    similarity.add_benchmarks(parser)
    add_compute(parser)


def handle(arguments: argparse.Namespace) -> None:
    from ..flows.presets import choose
    from ..flows.server import prefect_server

    named = given(arguments, "sense_counts", "words", "sentences", "word2vec", "sentence_encoder")
    wanted = choose(arguments.preset, corpus=arguments.corpus or None, **named)
    wanted.check_files()
    arguments.corpus = list(wanted.corpus)
    analyze.check_input(arguments)
    embed.check_input(arguments)
    with prefect_server():
        from ..flows.run import run

        out = run(**given(arguments))
    analyze.print_named(out, "headlines")
    if wanted.words or wanted.sentences:
        print()
        analyze.print_named(out, "similarity_scores")

"""`bertspace similarity`."""

import argparse

from ..inputs.errors import InputError
from .analyze import print_named
from .options import add_compute, add_run, add_run_model, add_switch, given

HELP = "score a run on word and sentence similarity benchmarks, beside baselines"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    group = add_benchmarks(parser)
    group.add_argument(
        "--sentence-vectors",
        action="append",
        metavar="FILE",
        help="a baseline: a .npy file with a row for each line of --print-sentences",
    )
    add_switch(group, "--print-sentences", "only print the sentences of one benchmark, a line each")
    add_run_model(parser)
    parser.add_argument(
        "--precision",
        choices=("auto", "float32", "float16", "bfloat16"),
        help="of the run's model's matrix products (default: as the run was embedded)",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="seeds every random draw (default: 0)")
    add_compute(parser)


def add_benchmarks(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("similarity", "All but --word2vec may be repeated.")
    group.add_argument("--words", action="append", metavar="SET", help="men, simlex, or a file of word pairs")
    group.add_argument(
        "--sentences", action="append", metavar="SET", help="sts, sick, or a file of sentence pairs"
    )
    group.add_argument(
        "--word2vec", metavar="train|FILE", help="a baseline: train on the run's pieces, or read a file"
    )
    group.add_argument(
        "--sentence-encoder",
        action="append",
        metavar="NAME_OR_DIR",
        help="a baseline, such as sentence-transformers/all-MiniLM-L6-v2",
    )
    return group


def handle(arguments: argparse.Namespace) -> None:
    from ..analysis.options import AnalysisOptions
    from ..analysis.similarity.request import read_request, require_work
    from ..flows.server import prefect_server
    from ..inputs.benchmarks.sentence_vectors import sentences_in_order
    from ..store.run import open_run

    open_run(arguments.run)
    AnalysisOptions(**given(arguments, "seed"))
    # The flow reads the files again, and gives their notes then.
    request = read_request(
        lambda message: None, **given(arguments, "words", "sentences", "word2vec", "sentence_vectors")
    )
    if arguments.print_sentences:
        if len(request.sentences) != 1:
            raise InputError("--print-sentences needs exactly one --sentences.")
        print(*sentences_in_order(request.sentences[0]), sep="\n")
        return
    require_work(request, arguments.word2vec, arguments.sentence_encoder)
    with prefect_server():
        from ..flows.similarity import similarity

        run = similarity(**given(arguments))
    print_named(run, "similarity_scores")
    if arguments.word2vec:
        print()
        print_named(run, "headlines")

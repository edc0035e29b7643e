"""`bertspace embed`."""

import argparse

from .options import add_compute, add_out, add_switch, given

HELP = "embed a corpus into a run's store, or finish or repair one"
CORPUS_HELP = "files, folders, gutenberg, gutenberg:FILEID or sample"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", nargs="+", metavar="CORPUS", help=CORPUS_HELP)
    add_embedding(parser)
    add_compute(parser)


def add_embedding(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_switch(parser, "--overwrite", "replace a run that was made with other settings")
    group = parser.add_argument_group("reading the corpus")
    formats = ("auto", "text", "lines", "jsonl", "csv", "conllu", "parquet")
    group.add_argument("--format", choices=formats, help="lines: a sentence a line (default: auto)")
    group.add_argument("--text-column", metavar="NAME", help="the text's field in JSONL, CSV or Parquet")
    group.add_argument("--language", help="for the sentence splitter (default: english)")
    group.add_argument("--encoding", help="the files' text encoding (default: detected)")
    group.add_argument("--limit", type=int, metavar="N", help="stop after N model inputs")
    group.add_argument(
        "--only-words", metavar="FILE", help="encode only the inputs that hold one of these words"
    )
    group = parser.add_argument_group("encoding")
    group.add_argument("--model", metavar="NAME_OR_DIR", help="default: google-bert/bert-base-uncased")
    group.add_argument("--layers", help="last (default), all, or numbers such as 0,6,12")
    group.add_argument("--inputs", choices=("pairs", "single"), help="sentences an input (default: pairs)")
    group.add_argument("--dtype", choices=("float16", "float32"), help="of stored vectors (default: float16)")
    group.add_argument(
        "--precision",
        choices=("auto", "float32", "float16", "bfloat16"),
        help="of matrix products (default: float32 on a CPU, float16 on a GPU)",
    )
    group.add_argument("--shard-rows", type=int, metavar="N", help="token rows a shard (default: 8192)")


def check_input(arguments: argparse.Namespace) -> None:
    """What can be refused at once is refused before a server starts."""
    from ..inputs.corpus.documents import ReadOptions
    from ..inputs.corpus.sources import open_corpus
    from ..pipeline.options import EmbedOptions
    from ..store.location import Location
    from ..store.lock import writing
    from ..store.ownership import refuse_foreign

    EmbedOptions(**given(arguments, "limit", "shard_rows"))
    open_corpus(
        arguments.corpus, ReadOptions(**given(arguments, "format", "text_column", "language", "encoding"))
    )
    out = Location.of(arguments.out)
    refuse_foreign(out)
    with writing(out):  # a run that is in use, or that cannot be written
        pass


def handle(arguments: argparse.Namespace) -> None:
    from ..flows.server import prefect_server

    check_input(arguments)
    with prefect_server():
        from ..flows.embed import embed

        out = embed(**given(arguments))
    from .info import print_store

    print_store(out)

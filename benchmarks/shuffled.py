"""A corpus of any size: the paragraphs of some books, shuffled anew each time that they run out."""

import argparse
import math
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

# A paragraph has five sentences, which in the Gutenberg books are about 145 pieces.
SENTENCES, PARAGRAPH_PIECES = 5, 145
FILE_PIECES = 250_000


def add_books_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--books", default="gutenberg", metavar="CORPUS", help="where sentences come from")


def sentences_of(books: str) -> list[list[str]]:
    """Return the sentences of each document of a corpus."""
    # These are not public, and scans.py imports this file while it times another checkout.
    from bertspace.inputs.corpus.documents import ReadOptions
    from bertspace.inputs.corpus.sources import open_corpus

    documents = open_corpus([books], ReadOptions()).documents(lambda message: None)
    return [[sentence.text for sentence in document.sentences] for document in documents]


def shuffled_texts(books: str, pieces: int) -> Iterator[str]:
    """Yield texts of about so many pieces each, without end."""
    paragraphs = _paragraphs(books)
    while True:
        yield "\n\n".join(islice(paragraphs, math.ceil(pieces / PARAGRAPH_PIECES)))


def shuffled_files(books: str, folder: Path, count: int, pieces: int = FILE_PIECES) -> list[Path]:
    """Write so many files of about so many pieces each."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:04}.txt" for number in range(count)]
    for path, text in zip(paths, shuffled_texts(books, pieces), strict=False):
        path.write_text(text, encoding="utf-8")
    return paths


def _paragraphs(books: str) -> Iterator[str]:
    sentences = [sentence for document in sentences_of(books) for sentence in document]
    paragraphs = [" ".join(sentences[at : at + SENTENCES]) for at in range(0, len(sentences), SENTENCES)]
    generator = random.Random(0)
    while True:
        yield from generator.sample(paragraphs, len(paragraphs))

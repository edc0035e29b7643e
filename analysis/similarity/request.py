"""What `similarity` was asked to score, read and checked before any work starts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import InputError
from ...inputs.benchmarks.similarity_sets import Benchmark, read_sentence_pairs, read_word_pairs
from ...inputs.benchmarks.vectors import SentenceVectors, check_word_vectors, read_sentence_vectors
from ...inputs.text.decoding import Note
from . import TRAIN


@dataclass(frozen=True)
class Request:
    """`vectors` belong to the one benchmark in `sentences`."""

    words: list[Benchmark]
    sentences: list[Benchmark]
    vectors: list[SentenceVectors]


def read_request(
    note: Note,
    words: Sequence[str] | None = None,
    sentences: Sequence[str] | None = None,
    word2vec: str | None = None,
    sentence_vectors: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Request:
    word_sets = [read_word_pairs(one, note, encoding) for one in dict.fromkeys(words or ())]
    sentence_sets = [read_sentence_pairs(one, note, encoding) for one in dict.fromkeys(sentences or ())]
    vectors = [read_sentence_vectors(one, sentence_sets[0]) for one in dict.fromkeys(sentence_vectors or ())]
    for flag, names in (
        ("--words", [one.name for one in word_sets]),
        ("--sentences", [one.name for one in sentence_sets]),
        ("--sentence-vectors", [one.name for one in vectors]),
    ):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"{flag}: two files are called {repeated[0]}, and scores go by name. Rename one."
            )
    if word2vec and word2vec != TRAIN:
        check_word_vectors(word2vec, encoding, note)
    return Request(word_sets, sentence_sets, vectors)

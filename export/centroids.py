"""Mean vectors in word2vec's format, the most frequent first."""

import re
from collections import Counter
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..analysis.analyze.centroids import Centroids, Pass, first_pass
from ..query.numerics import Floats
from ..store.run import StoredRun
from ..store.word_types import read_types
from .occurrences import choosing
from .options import ExportOptions
from .sheets import shortest

Means = tuple[list[str], NDArray[np.int64], NDArray[np.float32]]


def write_word2vec(file: BinaryIO, run: StoredRun, options: ExportOptions) -> None:
    """Of word pieces, unless some option speaks of words."""
    of_words = options.word or options.where or options.targets or options.pool or options.limit
    names, counts, vectors = (_of_words if of_words else _of_pieces)(run, options)
    file.write(f"{len(names)} {run.header.dim}\n".encode())
    taken = set[str]()
    for at in np.argsort(-counts, kind="stable").tolist():
        name = re.sub(r"\s", "_", names[at])  # a space ends the name
        while name in taken:
            name += "_"
        taken.add(name)
        if options.suffix == ".bin":
            numbers = vectors[at].astype("<f4").tobytes()
        else:
            numbers = " ".join(map(repr, shortest(vectors[at]).tolist())).encode()
        file.write(name.encode() + b" " + numbers + b"\n")


def _of_pieces(run: StoredRun, options: ExportOptions) -> Means:
    found = Centroids.joined(one for one, _ in first_pass(Pass(run, run.stored_layer(options.layer))))
    return read_types(run).names_of(found.ids).tolist(), found.counts, found.vectors


def _of_words(run: StoredRun, options: ExportOptions) -> Means:
    sums, counts = dict[str, Floats](), Counter[str]()
    with choosing(run, options) as chosen:
        for columns in chosen.batches():
            counts.update(columns["query"])
            for word, vector in zip(
                columns["query"], chosen.vectors(columns).astype(np.float64), strict=True
            ):
                sums[word] = sums.get(word, 0) + vector
    means = np.array([sums[word] / count for word, count in counts.items()], np.float32)
    return list(counts), np.array(list(counts.values())), means

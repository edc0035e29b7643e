"""Sentence vectors that another system made, as a NumPy file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...wording import storable
from ..download import file_sha256
from .similarity_sets import Benchmark


@dataclass(frozen=True)
class SentenceVectors:
    """`rows` follow `sentences_in_order`."""

    name: str
    source: str
    rows: NDArray[Any]


def sentences_in_order(benchmark: Benchmark) -> list[str]:
    """The first pair's two sentences, then the second pair's, and so on. Repeats stay."""
    return [text for pair in zip(benchmark.first, benchmark.second, strict=True) for text in pair]


def read_sentence_vectors(file: str, benchmark: Benchmark) -> SentenceVectors:
    path = Path(os.path.expanduser(file))
    sha256, wanted = file_sha256(path), 2 * len(benchmark.scores)
    try:
        rows = np.lib.format.open_memmap(path, mode="r")  # never unpickles
    except (ValueError, EOFError, OSError) as error:
        raise InputError(f"{path}: not an array of numbers written by numpy.save ({error}).") from None
    if rows.dtype.kind not in "fiu" or rows.ndim != 2 or len(rows) != wanted or not rows.size:
        raise InputError(
            f"{path}: it holds {rows.dtype} in the shape {rows.shape}, but {benchmark.name} needs numbers in "
            f"the shape ({wanted}, dimensions): a row for each line that --print-sentences gives."
        )
    if len(bad := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        raise InputError(f"{path}: row {bad[0]} (from 0) has NaN or infinity. Zeros drop a sentence's pair.")
    name = storable(path.name)
    return SentenceVectors(name.removesuffix(".npy"), f"{name} (sha256 {sha256})", rows)

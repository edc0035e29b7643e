"""Similarity benchmarks: pairs of words or sentences with human scores, by name or from a file."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...wording import storable
from ..download import fetch, file_sha256
from ..text.decoding import Note, overriding
from ..text.workbook import is_workbook
from .scored_pairs import Pair, Unit, read_pairs

_GITHUB = "https://raw.githubusercontent.com"
_SIMCROSS = f"{_GITHUB}/mrmechko/simcross/ffc5c7598185be00260d81fd71274db32e6bceda"
_MEN_TAG = re.compile(r".+-[nvj]")


@dataclass(frozen=True)
class Benchmark:
    """`sha256` is the file's. `known` names the public set that these pairs are, if they are one.

    `encoding` is one that the user named, if that changed the pairs.
    """

    name: str
    first: tuple[str, ...]
    second: tuple[str, ...]
    scores: tuple[float, ...]
    sha256: str
    known: str | None
    encoding: str | None = None


@dataclass(frozen=True)
class PublicSet:
    """`sha256` is the checksum of the file, and `content_sha256` that of its pairs."""

    unit: Unit
    url: str
    sha256: str
    content_sha256: str


PUBLIC_SETS = {
    "men": PublicSet(
        "word",
        f"{_SIMCROSS}/MEN/MEN_dataset_natural_form_full",
        "87a5b7229e6cf32426063da921e83031b9efeab3101d4413eaa3f44fcbce3a45",
        "6255fd9638309a27638426a1cb4b7fb2f8cfac1b247908e33ac21b5773422a4e",
    ),
    "simlex": PublicSet(
        "word",
        f"{_SIMCROSS}/SimLex-999/SimLex-999.txt",
        "ca00ff8515a36cde32d13c2b83def23f5a167b67db93ebfcfb7dae039ba22c0b",
        "0975fa7057a42b33956d90b47db3e0ca37a504e12a9dccb805716f68bd5919b0",
    ),
    "sts": PublicSet(
        "sentence",
        f"{_GITHUB}/rgtjf/Semantic-Texual-Similarity-Toolkits/4c53373bfd60e178cf9ef05548313ff2b5dfcf71"
        "/data/stsbenchmark/sts-test.csv",
        "affe45928a66ee5a708531233c95b7dacbbdc57f974f002a3d32ea0180cf816a",
        "35a00e6907cdeb3dacfbccc9272d7dc90d1b0f90738597e034db214e3dc83b7f",
    ),
    "sick": PublicSet(
        "sentence",
        f"{_GITHUB}/brmson/dataset-sts/e1d3375f5b3bc24f21aa4e46f96eb379e9fc1081"
        "/data/sts/sick2014/SICK_test_annotated.txt",
        "2b8aa806658d6fc23c6824c83776c2d4fee7556000817b5ec0f982861413b7d0",
        "32492a3b91567fbae22f7be6c9e6789137c99739736bbf42bae0f2602a87e335",
    ),
}


def read_word_pairs(name_or_file: str, note: Note, encoding: str | None = None) -> Benchmark:
    """`men`, `simlex`, or a file of two words and a score a row."""
    return _read(name_or_file, "word", note, encoding)


def read_sentence_pairs(name_or_file: str, note: Note, encoding: str | None = None) -> Benchmark:
    """`sts` or `sick` (their test splits), or a file of two sentences and a score a row."""
    return _read(name_or_file, "sentence", note, encoding)


def _read(given: str, unit: Unit, note: Note, encoding: str | None) -> Benchmark:
    name, path = _locate(given, unit, note)
    encoding = None if given in PUBLIC_SETS or is_workbook(path) else encoding
    pairs = read_pairs(path, unit, note, encoding)
    if unit == "word" and all(_MEN_TAG.fullmatch(word) for pair in pairs for word in pair[:2]):
        note(f"{path.name}: removed the part-of-speech tags -n, -v and -j from the words.")
        pairs = [(first[:-2], second[:-2], score) for first, second, score in pairs]
    content = _content_sha256(pairs)
    known = next((key for key, public in PUBLIC_SETS.items() if content == public.content_sha256), None)
    first, second, scores = zip(*pairs, strict=True)
    changed = None if all(map(str.isascii, first + second)) else overriding(path, encoding)
    known = given if given in PUBLIC_SETS else known
    return Benchmark(name, first, second, scores, file_sha256(path), known, changed)


def _locate(given: str, unit: Unit, note: Note) -> tuple[str, Path]:
    names = ", ".join(key for key, public in PUBLIC_SETS.items() if public.unit == unit)
    path = Path(os.path.expanduser(given))
    if public := PUBLIC_SETS.get(given):
        if public.unit != unit:
            raise InputError(f"{given} has {public.unit} pairs. The sets of {unit} pairs are: {names}.")
        if os.path.isfile(path):
            note(f"{given} is the public set. For your own file of that name, write ./{given}.")
        return given, fetch(public.url, public.sha256, public.url.rpartition("/")[2])
    if not os.path.exists(path):
        raise InputError(f"{given}: no such file. The sets of {unit} pairs known by name are: {names}.")
    return storable(Path(path.name.removesuffix(".gz")).stem), path


def _content_sha256(pairs: Sequence[Pair]) -> str:
    """The same for the same pairs and scores, in any order and any file format."""
    rows = sorted([first, second, f"{score:.3f}"] for first, second, score in pairs)
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()

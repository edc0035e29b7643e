"""Reads the benchmarks, and scores each pair's cosines, beside the figures of Mickus et al. (2020)."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...inputs.benchmarks.similarity_sets import Benchmark, read_sentence_pairs, read_word_pairs
from ...inputs.benchmarks.use_pairs import UsePairs
from ...inputs.benchmarks.vectors import SentenceVectors, check_word_vectors, read_sentence_vectors
from ...inputs.text.decoding import Note
from ...query.numerics import Floats
from ...store.header import digest
from ...store.layout import Store
from ...store.manifests import Manifest, Part
from ...store.results import Draft
from ...wording import counted
from .. import summary
from . import TRAIN
from .agreement import Dependence, area_under_curve, held_out_accuracy, spearman
from .tables import SIMILARITY, SIMILARITY_PAIRS

PREFIX = "similarity-"
USE = "use"
NOT_RUN = "not run here"
# BERT's are for the last layer of bert-large-uncased. The paper's word2vec was trained on BooksCorpus.
PAPER = {
    "men": {"centroids": 0.705, "word2vec": 0.669},
    "sts": {
        "one_sentence": 0.48241,
        "two_sentences": 0.35913,
        "word2vec": 0.37017,
        "skip_thought": 0.25560,
        "use": 0.66686,
        "infersent": 0.67646,
    },
    "sick": {
        "one_sentence": 0.58695,
        "two_sentences": 0.36992,
        "word2vec": 0.53356,
        "skip_thought": 0.48762,
        "use": 0.68997,
        "infersent": 0.70903,
    },
}


@dataclass(frozen=True)
class Request:
    """The benchmarks to score. `vectors` were made elsewhere, for the one benchmark in `sentences`."""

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
    """Read and check every file that the options name, before any work starts."""
    word_sets = [read_word_pairs(name, note, encoding) for name in dict.fromkeys(words or ())]
    sentence_sets = [read_sentence_pairs(name, note, encoding) for name in dict.fromkeys(sentences or ())]
    vectors = [
        read_sentence_vectors(file, sentence_sets[0]) for file in dict.fromkeys(sentence_vectors or ())
    ]
    refuse_namesakes("--words", word_sets)
    refuse_namesakes("--sentences", sentence_sets)
    refuse_namesakes("--sentence-vectors", vectors)
    if word2vec and word2vec != TRAIN:
        check_word_vectors(word2vec, encoding, note)
    return Request(word_sets, sentence_sets, vectors)


def refuse_namesakes(flag: str, files: Iterable[Benchmark | SentenceVectors]) -> None:
    if repeated := [name for name, count in Counter(file.name for file in files).items() if count > 1]:
        raise InputError(f"{flag}: two files are called {repeated[0]}, and scores go by name. Rename one.")


@dataclass(frozen=True)
class Cosines:
    """A benchmark's cosines, as (pair, layer). A pair is NaN if it is dropped, `dropped_because` says why."""

    values: Floats
    dropped_because: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scoring:
    """One benchmark under one method. A baseline has the one layer None."""

    benchmark: Benchmark
    unit: str
    method: str
    source: str
    seed: int
    layers: tuple[int | None, ...] = (None,)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name of its result. Each scoring has its own, so that scores accumulate."""
        return PREFIX + digest([self.unit, self.benchmark.name, self.method])[:16]

    @property
    def label(self) -> str:
        return f"{self.benchmark.name}, {self.method}"

    @property
    def options(self) -> dict[str, Any]:
        described = {"sha256": self.benchmark.sha256, "source": self.source, "seed": self.seed}
        return self._key | {"public_set": self.benchmark.known, **described, **self.settings}

    def outdates(self, result: Manifest) -> bool:
        """Whether that is a score of other pairs under this benchmark's name."""
        other = result.options
        named = result.name.startswith(PREFIX) and other["dataset"] == self.benchmark.name
        return named and other["unit"] == self.unit and other["sha256"] != self.benchmark.sha256

    def write(self, draft: Draft, cosines: Cosines) -> list[Part]:
        """Write every pair's cosine, and a score for each layer."""
        benchmark = self.benchmark
        ratings = np.array(benchmark.scores)
        last = draft.run.header.provenance["model"]["depth"]
        paper_value = PAPER.get(benchmark.known or "", {}).get(self.method)
        pairs = {"pair_id": np.arange(len(ratings)), "text1": benchmark.first, "text2": benchmark.second}
        setting = setting_of(draft.run, self.options)
        words = None
        if isinstance(benchmark, UsePairs):
            words = [", ".join(sorted(set(both))) for both in benchmark.words]
        parts, rows = [], []
        for layer, values in zip(self.layers, cosines.values.T, strict=True):
            kept = ~np.isnan(values)
            key = {"layer": layer, **self._key}
            columns = key | pairs | {"rating": ratings, "cosine": values, "word": words}
            parts.append(draft.write(SIMILARITY_PAIRS, columns, layer))
            dependence = _dependence(benchmark, kept)
            rho, (low, high) = spearman(values[kept], ratings[kept], dependence)
            paper = paper_value if layer in (None, last) else None
            rows.append(
                key
                | {"pairs": kept.sum(), "dropped": (~kept).sum(), "spearman": rho, "low": low, "high": high}
                | {"paper_value": paper, "paper_setting": None if paper is None else setting, "quoted": False}
                | {"public_set": benchmark.known, "source": self.source, "space": self.settings.get("space")}
            )
            if isinstance(benchmark, UsePairs) and benchmark.is_yes_or_no:
                rows[-1] |= _answer_scores(values[kept], ratings[kept] == 1, dependence, self.seed)
        draft.notes.extend(self._notes(cosines))
        return [*parts, draft.write(SIMILARITY, rows)]

    def _notes(self, cosines: Cosines) -> list[str]:
        pairs = len(cosines.values)
        notes = []
        if dropped := np.isnan(cosines.values[:, -1]).sum():
            notes.append(f"dropped {dropped:,} of {pairs:,} pairs, where {cosines.dropped_because}.")
        if repeats := pairs - len(
            set(map(frozenset, zip(self.benchmark.first, self.benchmark.second, strict=True)))
        ):
            notes.append(
                f"{counted(repeats, 'pair repeats', 'pairs repeat')} an earlier one. Repeats do not narrow "
                "the interval."
            )
        return [f"{self.label}: {text}" for text in (*notes, *cosines.notes)]

    @property
    def _key(self) -> dict[str, Any]:
        return {"dataset": self.benchmark.name, "unit": self.unit, "method": self.method}


def setting_of(store: Store, options: Mapping[str, Any]) -> str:
    """Say how a score's setting differs from the paper's. The corpus bears only on word scores."""
    if options["method"] == "word2vec":
        return summary.setting(summary.WORD2VEC)
    corpus = summary.of_corpus(store) if options["unit"] == "word" else {}
    space = summary.of_space(options.get("space", "raw"))
    return summary.setting(summary.of_model(store, options.get("precision")) | corpus | space)


def scorings_among(results: Iterable[Manifest]) -> list[dict[str, Any]]:
    """Return the options of each result that is a benchmark score."""
    return [result.options for result in results if result.name.startswith(PREFIX)]


def quoted_rows(results: Iterable[Manifest]) -> list[dict[str, Any]]:
    """Make rows of the paper's figures for the systems that were not run, on each scored public set."""
    scored = scorings_among(results)
    done = {(score["dataset"], score["unit"], score["method"]) for score in scored}
    sets = sorted(
        {(score["dataset"], score["unit"], score["public_set"]) for score in scored if score["public_set"]}
    )
    return [
        {"dataset": dataset, "unit": unit, "method": method, "paper_value": value, "quoted": True}
        | {"public_set": known, "source": "Mickus et al. 2020", "paper_setting": NOT_RUN}
        for dataset, unit, known in sets
        for method, value in PAPER.get(known, {}).items()
        if (dataset, unit, method) not in done
    ]


def _dependence(benchmark: Benchmark, kept: NDArray[np.bool_]) -> Dependence:
    """Say which of the kept pairs may resemble each other.

    The uses of a word are one unit. Otherwise, and if all are of one word, each distinct pair is a unit.
    """
    pairs: list[tuple[str, ...]] = list(compress(zip(benchmark.first, benchmark.second, strict=True), kept))
    if not isinstance(benchmark, UsePairs):
        return Dependence.of(list(map(frozenset, pairs)), pairs)
    sentences = [(first.text, second.text) for first, second in compress(benchmark.uses, kept)]
    words = list(map(frozenset, compress(benchmark.words, kept)))
    if len(set(words)) == 1:
        return Dependence.of(list(map(frozenset, pairs)), sentences)
    return Dependence.of(words, [(*own, *texts) for own, texts in zip(words, sentences, strict=True)])


def _answer_scores(
    cosines: Floats, same: NDArray[np.bool_], dependence: Dependence, seed: int
) -> dict[str, float]:
    """Return the columns of `similarity` that only yes and no answers have."""
    columns = {"baseline": max(same.mean(), 1 - same.mean())} if len(same) else {}
    for name, (value, (low, high)) in (
        ("auc", area_under_curve(cosines, same, dependence)),
        ("accuracy", held_out_accuracy(cosines, same, dependence, seed)),
    ):
        columns |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return columns

"""From each pair's cosine to a benchmark's score, beside the figures that Mickus et al. (2020) published."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...encoder.cosine import cosine
from ...inputs.benchmarks.similarity_sets import Benchmark
from ...query.numerics import Floats
from ...store.header import digest
from ...store.layout import Store
from ...store.manifests import Manifest, Part
from ...store.results import Draft
from ...wording import counted
from .. import summary as paper_setting
from ..intervals import RESAMPLES, central_interval
from .tables import SIMILARITY, SIMILARITY_PAIRS

PREFIX = "similarity-"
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
class Cosines:
    """`values` is (pair, layer), and NaN for a pair that is dropped for the reason in `dropped_because`."""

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
        """Each has a result of its own, so that scores accumulate."""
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
        theirs = result.options
        named = result.name.startswith(PREFIX) and theirs["dataset"] == self.benchmark.name
        return named and theirs["unit"] == self.unit and theirs["sha256"] != self.benchmark.sha256

    def write(self, draft: Draft, cosines: Cosines) -> list[Part]:
        benchmark, ratings = self.benchmark, np.array(self.benchmark.scores)
        last = draft.run.header.provenance["model"]["depth"]
        paper_value = PAPER.get(benchmark.known or "", {}).get(self.method)
        pairs = {"pair_id": np.arange(len(ratings)), "text1": benchmark.first, "text2": benchmark.second}
        setting, firsts = setting_of(draft.run, self.options), self._firsts
        parts, rows = [], []
        for layer, values in zip(self.layers, cosines.values.T, strict=True):
            kept, key = ~np.isnan(values), {"layer": layer, **self._key}
            parts.append(
                draft.write(SIMILARITY_PAIRS, key | pairs | {"rating": ratings, "cosine": values}, layer)
            )
            rho, (low, high) = spearman(values[kept], ratings[kept], self.seed, firsts[kept])
            paper = paper_value if layer in (None, last) else None
            rows.append(
                key
                | {"pairs": kept.sum(), "dropped": (~kept).sum(), "spearman": rho, "low": low, "high": high}
                | {"paper_value": paper, "paper_setting": None if paper is None else setting, "quoted": False}
                | {"public_set": benchmark.known, "source": self.source, "space": self.settings.get("space")}
            )
        draft.notes.extend(self._notes(cosines))
        return [*parts, draft.write(SIMILARITY, rows)]

    def _notes(self, cosines: Cosines) -> list[str]:
        dropped, pairs = np.isnan(cosines.values[:, -1]).sum(), len(cosines.values)
        lost = (
            [f"dropped {dropped:,} of {pairs:,} pairs, where {cosines.dropped_because}."] if dropped else []
        )
        repeats = (self._firsts != np.arange(pairs)).sum()
        again = [
            f"{counted(repeats, 'pair repeats', 'pairs repeat')} an earlier one. Repeats do not narrow the "
            "interval."
        ] * bool(repeats)
        return [f"{self.label}: {text}" for text in (*lost, *again, *cosines.notes)]

    @property
    def _firsts(self) -> NDArray[np.int64]:
        """For each pair, the first that has the same two texts, in either order."""
        seen: dict[frozenset[str], int] = {}
        pairs = zip(self.benchmark.first, self.benchmark.second, strict=True)
        return np.array([seen.setdefault(frozenset(pair), at) for at, pair in enumerate(pairs)], np.int64)

    @property
    def _key(self) -> dict[str, Any]:
        return {"dataset": self.benchmark.name, "unit": self.unit, "method": self.method}


def setting_of(store: Store, options: Mapping[str, Any]) -> str:
    """Of a score with these options, against the paper's. Sentences are encoded apart from the corpus."""
    if options["method"] == "word2vec":
        return paper_setting.setting(paper_setting.WORD2VEC)
    corpus = paper_setting.of_corpus(store) if options["unit"] == "word" else {}
    space = paper_setting.of_space(options.get("space", "raw"))
    return paper_setting.setting(paper_setting.of_model(store, options.get("precision")) | corpus | space)


def scorings_among(results: Iterable[Manifest]) -> list[dict[str, Any]]:
    """The options of each benchmark score."""
    return [result.options for result in results if result.name.startswith(PREFIX)]


def quoted_rows(results: Iterable[Manifest]) -> list[dict[str, Any]]:
    """For each public set that was scored, the paper's figures for the systems that were not run."""
    scored = scorings_among(results)
    done = {(one["dataset"], one["unit"], one["method"]) for one in scored}
    sets = sorted({(one["dataset"], one["unit"], one["public_set"]) for one in scored if one["public_set"]})
    return [
        {"dataset": dataset, "unit": unit, "method": method, "paper_value": value, "quoted": True}
        | {"public_set": known, "source": "Mickus et al. 2020", "paper_setting": NOT_RUN}
        for dataset, unit, known in sets
        for method, value in PAPER.get(known, {}).items()
        if (dataset, unit, method) not in done
    ]


def spearman(
    x: Floats, y: Floats, seed: int, units: NDArray[np.integer] | None = None
) -> tuple[float, tuple[float, float]]:
    """The correlation, and a 95% percentile interval from resampling the pairs, those of a unit together."""
    if len(x) < 2:
        return np.nan, (np.nan, np.nan)
    places = [np.unique(values, return_inverse=True)[1] for values in (x, y)]

    def of(pairs: NDArray[np.integer]) -> float:
        a, b = (_centred_ranks(place[pairs]) for place in places)
        return float(cosine(a, b))

    generator = np.random.default_rng(seed)
    pairs = np.arange(len(x))
    distinct, labels = np.unique(pairs if units is None else units, return_inverse=True)
    drawn = (generator.integers(len(distinct), size=len(distinct)) for _ in range(RESAMPLES))
    draws = [of(pairs.repeat(np.bincount(one, minlength=len(distinct))[labels])) for one in drawn]
    return of(pairs), central_interval(np.array(draws))


def _centred_ranks(places: NDArray[np.integer]) -> Floats:
    """Ties share their mean rank. Counting replaces the sort that each resample would need."""
    counts = np.bincount(places)
    ranks: Floats = (np.cumsum(counts) - counts / 2 - len(places) / 2)[places]
    return ranks

"""Least squares for observations that come in clusters. What is undefined is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...inputs.benchmarks.sense_counts import read_sense_counts
from ...inputs.text.decoding import Note
from ...pipeline.model import run_tokenizer
from ...query.numerics import ROUNDING, Floats, ratio, sums_by
from ...query.repeats import census, copies_at
from ...store.database import Database
from ...store.layout import Store
from ...store.manifests import Part
from ...store.results import Draft
from ...store.word_types import read_types
from ..intervals import bootstrap
from ..statistics import Sample, Significance, cohens_d, t_test
from ..summary import SUMMARY, Metric, significance_metrics, summary_rows
from ..word_pieces import words_of_pieces
from .tables import POLYSEMY, POLYSEMY_MODEL, POLYSEMY_SAMPLE, SILHOUETTES


@dataclass(frozen=True)
class Coefficient:
    """`error` allows for dependence within a cluster, and `naive_error` does not."""

    estimate: float = np.nan
    error: float = np.nan
    naive_error: float = np.nan
    clusters: int = 0

    @property
    def interval(self) -> tuple[float, float]:
        reach = float(special.stdtrit(self.clusters - 1, 0.975)) * self.error
        return self.estimate - reach, self.estimate + reach

    @property
    def test(self) -> Significance:
        t = float(ratio(self.estimate, self.error))
        return t_test(t, self.clusters - 1) if np.isfinite(t) else Significance(np.nan, np.nan)


def clustered_fit(
    outcome: Floats, predictors: list[Floats], clusters: NDArray[np.integer]
) -> list[Coefficient]:
    """The intercept, then each slope. The errors are the sandwich estimator's, corrected as CR1."""
    from statsmodels.regression.linear_model import OLS

    design = np.column_stack([np.ones(len(outcome)), *predictors])
    terms, groups = design.shape[1], len(np.unique(clusters))
    if groups <= terms or np.linalg.matrix_rank(design) < terms or not Sample.of(outcome).deviations > 0:
        return [Coefficient()] * terms
    naive = OLS(outcome, design).fit()
    with np.errstate(invalid="ignore"):
        errors = naive.get_robustcov_results("cluster", groups=clusters).bse
    # Where the fit meets the clusters' means exactly, nothing is left to estimate an error from.
    errors = np.where(errors**2 > ROUNDING * outcome.var(), errors, np.nan)
    return [Coefficient(naive.params[at], errors[at], naive.bse[at], groups) for at in range(terms)]


SAMPLE_TOKENS = 10_000
_TERMS = ("intercept", "log_frequency", "log_senses")
# MD5 draws the same sample in every version of DuckDB, which its own hash need not.
_SAMPLE = """
    WITH chosen AS (
        SELECT token_id FROM silhouettes
        WHERE layer = $layer AND type_id IN (SELECT unnest($types))
        ORDER BY md5_number($seed || ':' || token_id) LIMIT $size
    )
    SELECT layer, token_id, type_id, silhouette, coalesce(loo_silhouette, 'nan') AS loo_silhouette
    FROM silhouettes SEMI JOIN chosen USING (token_id) ORDER BY token_id
"""


@dataclass(frozen=True)
class Dictionary:
    """`senses` has the count of each of a run's types that has an entry."""

    source: str
    senses: dict[int, int]


def look_up(store: Store, source: str, note: Note, encoding: str | None = None) -> Dictionary:
    types = read_types(store)
    words = words_of_pieces(run_tokenizer(store), types.ids[~types.special].tolist())
    found = read_sense_counts(source, words.values(), note, encoding)
    return Dictionary(
        found.source, {at: found.counts[word] for at, word in words.items() if word in found.counts}
    )


def write_polysemy(
    draft: Draft, silhouettes: Sequence[Part], dictionary: Dictionary, seed: int
) -> list[Part]:
    """One sample of tokens serves every layer."""
    store, types, parts = draft.run, read_types(draft.run), []
    given = {"layer": store.stored_layer(None), "types": list(dictionary.senses), "seed": str(seed)}
    database = Database.of_parts(store.location, [SILHOUETTES], silhouettes)
    sampled = database.columns(_SAMPLE, given | {"size": SAMPLE_TOKENS})
    draft.notes.append(f"{len(dictionary.senses):,} of the run's types have an entry in {dictionary.source}.")
    for layer in store.header.layers:
        sample: dict[str, Any] = {name: values[sampled["layer"] == layer] for name, values in sampled.items()}
        sample["type"] = types.names_of(sample["type_id"])
        sample["count"] = types.counts[np.searchsorted(types.ids, sample["type_id"])]
        sample["senses"] = np.array([dictionary.senses[one] for one in sample["type_id"].tolist()], np.int64)
        origins = sample["token_id"] - copies_at(store, sample["token_id"]).tokens_back
        coefficients, metrics = polysemy_statistics(sample, seed, origins, varied=census(store).units > 1)
        model = [row | {"layer": layer, "source": dictionary.source} for row in coefficients]
        parts += [
            draft.write(POLYSEMY_SAMPLE, sample, layer),
            draft.write(POLYSEMY_MODEL, model, layer),
            draft.write(SUMMARY, summary_rows(store, layer, POLYSEMY, metrics, dictionary.source), layer),
        ]
    return parts


def polysemy_statistics(
    sample: dict[str, Any], seed: int, origins: Any = None, *, varied: bool = True
) -> tuple[list[dict[str, Any]], list[Metric]]:
    """The model's rows and the headline figures, from the columns of `polysemy_sample`.

    Copies of one token have the same of `origins`. Being of one type, they do not narrow a clustered error.
    Nothing is measured unless the corpus is `varied`, with two distinct inputs or more.
    """
    origins = np.arange(len(sample["type_id"])) if origins is None else origins
    _, labels, sizes = np.unique(origins, return_inverse=True, return_counts=True)
    # Where every type is seen once, every silhouette is 1 whatever the model does.
    measurable = varied and not np.isnan(sample["loo_silhouette"]).all()
    rows, metrics = (
        [],
        [Metric("tokens", len(sample["type_id"])), Metric("types", len(set(sample["type_id"])))],
    )
    # A type seen once scores 1, and rare words have few senses: leaving the token out removes that artefact.
    for prefix, outcome in (("", "silhouette"), ("loo_", "loo_silhouette")):
        kept = ~np.isnan(sample[outcome]) & measurable
        scores, counts, senses, types = (
            sample[name][kept] for name in (outcome, "count", "senses", "type_id")
        )
        copies = sizes[labels][kept]
        # The naive errors are those of a sample of Kish's effective size.
        size = ratio(len(copies) ** 2, copies.sum())
        widening = float(np.sqrt(ratio(max(len(copies) - len(_TERMS), 0), size - len(_TERMS))))
        fit = clustered_fit(scores, [np.log(counts), np.log(senses)], types)
        rows += [
            {"outcome": outcome, "term": term, "estimate": one.estimate, "std_error": one.error}
            | dict(zip(("low", "high"), one.interval, strict=True))
            | {"log10_p": one.test.log10_p, "naive_std_error": one.naive_error * widening}
            for term, one in zip(_TERMS, fit, strict=True)
        ]
        found = [
            Metric("frequency_slope", fit[1].estimate, fit[1].interval),
            Metric("senses_slope", fit[2].estimate, fit[2].interval),
            *_two_groups(scores, senses == 1, types, copies, seed),
        ]
        metrics += [Metric(prefix + one.name, one.value, one.interval) for one in found]
    return rows, metrics


def _two_groups(scores: Floats, monosemous: Any, types: Any, copies: Any, seed: int) -> list[Metric]:
    """Monosemous against polysemous."""
    first, second = Sample.of(scores[monosemous]), Sample.of(scores[~monosemous])
    names, labels = np.unique(types, return_inverse=True)
    sums = np.stack([group * scores**power for group in (monosemous, ~monosemous) for power in range(3)], 1)
    by_type = sums_by(labels, sums, len(names)).reshape(len(names), 2, 3)
    interval = bootstrap(by_type, lambda sums: cohens_d(Sample(*sums[0]), Sample(*sums[1])), seed)
    difference = clustered_fit(scores, [monosemous.astype(np.float64)], types)[1]
    welch = _welch_test(first.distinct(copies[monosemous].sum()), second.distinct(copies[~monosemous].sum()))
    return [
        Metric("monosemous_tokens", first.count),
        Metric("mean_monosemous", first.mean),
        Metric("mean_polysemous", second.mean),
        Metric("cohens_d", cohens_d(first, second), interval),
        *significance_metrics(welch, "t"),
        Metric("clustered_log10_p", difference.test.log10_p),
    ]


def _welch_test(first: Sample, second: Sample) -> Significance:
    a, b = (ratio(one.sd**2, one.count) for one in (first, second))
    if not a + b > 0:
        return Significance(np.nan, np.nan)
    freedom = (a + b) ** 2 / (a**2 / (first.count - 1) + b**2 / (second.count - 1))
    return t_test(float((first.mean - second.mean) / np.sqrt(a + b)), float(freedom))

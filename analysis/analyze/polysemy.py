"""The polysemy experiment: do the tokens of a word with more senses lie less well in its cluster?

A linear model predicts a sample of silhouettes from their types' frequencies and numbers of senses. Tokens
of one type are not independent, so its errors are clustered by type. What is undefined is NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...inputs.benchmarks.sense_counts import read_sense_counts
from ...inputs.text.decoding import Note
from ...pipeline.model import run_tokenizer
from ...query.numerics import ROUNDING, Floats, Integers, ratio, sums_by
from ...query.repeats import census, copies_at
from ...query.sampling import draw
from ...store.database import Database
from ...store.layout import Store
from ...store.manifests import Part
from ...store.results import Draft
from ...store.word_types import read_types
from ..intervals import bootstrap
from ..statistics import Sample, Significance, cohens_d, t_test, welch_test
from ..summary import SUMMARY, Metric, significance_metrics, summary_rows
from ..word_pieces import words_of_pieces
from .tables import POLYSEMY, POLYSEMY_MODEL, POLYSEMY_SAMPLE, SILHOUETTES

SAMPLE_TOKENS = 10_000
_TERMS = ("intercept", "log_frequency", "log_senses")
_SAMPLE = """
    WITH chosen AS (
        SELECT token_id FROM silhouettes
        WHERE layer = $layer AND type_id IN (SELECT unnest($types))
        ORDER BY {draw} LIMIT $size
    )
    SELECT layer, token_id, type_id, silhouette, coalesce(loo_silhouette, 'nan') AS loo_silhouette
    FROM silhouettes SEMI JOIN chosen USING (token_id) ORDER BY token_id
"""


@dataclass(frozen=True)
class Dictionary:
    """The number of senses of each of a run's types that has an entry, by its type_id."""

    source: str
    senses: dict[int, int]


@dataclass(frozen=True)
class Coefficient:
    """A term of the model. `error` allows for dependence within a cluster, and `naive_error` does not."""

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


def look_up(store: Store, source: str, note: Note, encoding: str | None = None) -> Dictionary:
    """Count the senses of those of the run's types that can be whole words."""
    types = read_types(store)
    words = words_of_pieces(run_tokenizer(store), types.ids[~types.special].tolist())
    found = read_sense_counts(source, words.values(), note, encoding)
    senses = {type_id: found.counts[word] for type_id, word in words.items() if word in found.counts}
    return Dictionary(found.source, senses)


def write_polysemy(
    draft: Draft, silhouettes: Sequence[Part], dictionary: Dictionary, seed: int
) -> list[Part]:
    """Fit the model in every layer, on the same sample of tokens, and write its tables."""
    store = draft.run
    types = read_types(store)
    values = {"layer": store.stored_layer(None), "types": list(dictionary.senses), "size": SAMPLE_TOKENS}
    database = Database.of_parts(store.location, [SILHOUETTES], silhouettes)
    sampled = database.columns(_SAMPLE.format(draw=draw("token_id", seed)), values)
    draft.notes.append(f"{len(dictionary.senses):,} of the run's types have an entry in {dictionary.source}.")
    parts = []
    for layer in store.header.layers:
        sample: dict[str, Any] = {name: column[sampled["layer"] == layer] for name, column in sampled.items()}
        type_ids = sample["type_id"]
        sample["type"] = types.names_of(type_ids)
        sample["count"] = types.counts[np.searchsorted(types.ids, type_ids)]
        sample["senses"] = np.array([dictionary.senses[type_id] for type_id in type_ids.tolist()], np.int64)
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
    """Return the model's rows and the headline figures, from the columns of `polysemy_sample`.

    Copies of one token have the same of `origins`. Being of one type, they do not narrow a clustered error.
    Nothing is measured unless the corpus is `varied`, with two distinct inputs or more.
    """
    tokens = len(sample["type_id"])
    if origins is None:
        origins = np.arange(tokens)
    _, origin_of, origin_sizes = np.unique(origins, return_inverse=True, return_counts=True)
    # Where every type is seen once, every silhouette is 1 whatever the model does.
    measurable = varied and not np.isnan(sample["loo_silhouette"]).all()
    rows = []
    metrics = [Metric("tokens", tokens), Metric("types", len(set(sample["type_id"])))]
    # A type seen once scores 1, and rare words have few senses: leaving the token out removes that artefact.
    for prefix, outcome in (("", "silhouette"), ("loo_", "loo_silhouette")):
        kept = ~np.isnan(sample[outcome]) & measurable
        scores, counts, senses, types = (
            sample[name][kept] for name in (outcome, "count", "senses", "type_id")
        )
        copies = origin_sizes[origin_of][kept]
        fit = clustered_fit(scores, [np.log(counts), np.log(senses)], types)
        rows += _model_rows(outcome, fit, copies)
        _, by_frequency, by_senses = fit
        found = [
            Metric("frequency_slope", by_frequency.estimate, by_frequency.interval),
            Metric("senses_slope", by_senses.estimate, by_senses.interval),
            *_one_sense_against_several(scores, senses == 1, types, copies, seed),
        ]
        metrics += [replace(metric, name=prefix + metric.name) for metric in found]
    return rows, metrics


def _model_rows(outcome: str, fit: list[Coefficient], copies: Integers) -> list[dict[str, Any]]:
    """Return rows of `polysemy_model`. The naive errors are those of a sample of Kish's effective size."""
    effective_size = ratio(len(copies) ** 2, copies.sum())
    widening = float(np.sqrt(ratio(max(len(copies) - len(_TERMS), 0), effective_size - len(_TERMS))))
    return [
        {
            "outcome": outcome,
            "term": term,
            "estimate": coefficient.estimate,
            "std_error": coefficient.error,
            "low": coefficient.interval[0],
            "high": coefficient.interval[1],
            "log10_p": coefficient.test.log10_p,
            "naive_std_error": coefficient.naive_error * widening,
        }
        for term, coefficient in zip(_TERMS, fit, strict=True)
    ]


def _one_sense_against_several(
    scores: Floats, monosemous: NDArray[np.bool_], types: Integers, copies: Integers, seed: int
) -> list[Metric]:
    """Compare the tokens of monosemous and polysemous types. The interval resamples types."""
    first, second = Sample.of(scores[monosemous]), Sample.of(scores[~monosemous])
    distinct_types, type_of = np.unique(types, return_inverse=True)
    # The three powers add up to the fields of a `Sample`.
    powers = [np.where(mask, scores**power, 0) for mask in (monosemous, ~monosemous) for power in range(3)]
    by_type = sums_by(type_of, np.stack(powers, axis=1), len(distinct_types)).reshape(-1, 2, 3)
    interval = bootstrap(by_type, lambda sums: cohens_d(Sample(*sums[0]), Sample(*sums[1])), seed)
    _, difference = clustered_fit(scores, [monosemous.astype(np.float64)], types)
    welch = welch_test(first.distinct(copies[monosemous].sum()), second.distinct(copies[~monosemous].sum()))
    return [
        Metric("monosemous_tokens", first.count),
        Metric("mean_monosemous", first.mean),
        Metric("mean_polysemous", second.mean),
        Metric("cohens_d", cohens_d(first, second), interval),
        *significance_metrics(welch, "t"),
        Metric("clustered_log10_p", difference.test.log10_p),
    ]


def clustered_fit(
    outcome: Floats, predictors: list[Floats], clusters: NDArray[np.integer]
) -> list[Coefficient]:
    """Fit an intercept and slopes by least squares, with the sandwich estimator's errors (CR1)."""
    from statsmodels.regression.linear_model import OLS

    design = np.column_stack([np.ones(len(outcome)), *predictors])
    terms = design.shape[1]
    groups = len(np.unique(clusters))
    if groups <= terms or np.linalg.matrix_rank(design) < terms or not Sample.of(outcome).deviations > 0:
        return [Coefficient()] * terms
    naive = OLS(outcome, design).fit()
    with np.errstate(invalid="ignore"):
        errors = naive.get_robustcov_results("cluster", groups=clusters).bse
    # Where the fit meets the clusters' means exactly, nothing is left to estimate an error from.
    errors = np.where(errors**2 > ROUNDING * outcome.var(), errors, np.nan)
    return [Coefficient(naive.params[at], errors[at], naive.bse[at], groups) for at in range(terms)]

"""The table `summary`: the headline figures of a run, beside those that Mickus et al. (2020) published.

A published figure only means something beside ours if the settings agree, so this also says how they differ.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isclose, isnan, nan
from typing import TYPE_CHECKING, Any

from ..report.numbers import Estimate
from ..store.schema import FIGURE, LAYER, Column, Table

if TYPE_CHECKING:
    from ..report.facts import Facts
    from ..store.layout import Store
    from .statistics import Significance

# The key in `summary` of the cosine experiment's baseline: the mean cosine of any two of the tokens that it
# compares, which include [SEP]. That is not the anisotropy of `geometry`, so it is never shown by this name.
BASELINE_COSINE = "anisotropy"

PAPER_SETTING = Column(
    "paper_setting",
    "VARCHAR",
    "beside a `paper_value`: `same`, or in what this run `differs`; NULL in a result of release 1.0",
)
UNIT = Column(
    "unit",
    "VARCHAR",
    "what the interval resamples: `documents`, `sentences` where those are few, `types`, or types and one "
    "of those; NULL without an interval, and in a result of release 1.0 or 1.1",
)
SUMMARY = Table(
    "summary",
    "a headline figure",
    (
        LAYER,
        Column("experiment", "VARCHAR", "such as `cohesion`, `segments` or `cosines`"),
        Column(
            "metric",
            "VARCHAR",
            f"its name. The row `{BASELINE_COSINE}` is the baseline cosine, which counts [SEP]. The "
            "anisotropy proper is in `geometry`",
        ),
        *FIGURE[1:],
        Column("paper_value", "DOUBLE", "from Mickus et al., beside the model's last layer; NULL where none"),
        PAPER_SETTING,
        Column("space", "VARCHAR", "`raw`, `centered` or `standardized`; NULL, in older results, is raw"),
        UNIT,
    ),
)

# For the last layer of bert-large-uncased.
PAPER = {
    ("cohesion", "mean_silhouette"): 0.06,
    ("cohesion", "median_silhouette"): 0.08,
    ("cohesion", "negative_token_share"): 0.259,
    ("cohesion", "all_negative_type_share"): 0.10,
    ("cohesion", "cohens_d"): -0.121,
    ("segments", "cohens_d"): -0.527,
    ("cosines", "cohens_d"): 0.011,
    ("word2vec_cosines", "cohens_d"): 0.002,
    ("polysemy", "cohens_d"): 0.236,
}

# The ways in which a setting differs from the paper's: a short name for each, and a clause that states it.
Differences = dict[str, str]
WORD2VEC = {"word2vec": "the paper's word2vec was trained on BooksCorpus"}

# Why a figure cannot be measured. Each follows the words "the corpus".
ONE_INPUT = "has only one distinct input"
ONE_PAIR = "has only one distinct pair input"
# A metric with one of these words in its name is an effect size, a test or a control.
_INFERRED = {"d", "t", "z", "p", "difference", "null", "excess", "unbiased", "real"}


@dataclass(frozen=True)
class Metric:
    """A named figure with its interval, which resamples `unit`. What cannot be measured is NaN, or NULL."""

    name: str
    value: float
    interval: tuple[float, float] = (nan, nan)
    unit: str | None = None

    @property
    def row(self) -> dict[str, Any]:
        low, high = self.interval
        return {"metric": self.name, "value": float(self.value), "low": low, "high": high}

    @property
    def row_with_unit(self) -> dict[str, Any]:
        return self.row | {UNIT.name: None if isnan(self.interval[0]) else self.unit}


def significance_metrics(test: "Significance", statistic: str) -> list[Metric]:
    """Return a test as three metrics. `statistic` names the first, such as `t`."""
    return [
        Metric(statistic, test.statistic),
        Metric("p_value", test.p_value),
        Metric("log10_p", test.log10_p),
    ]


def of_one_input(metrics: Iterable[Metric]) -> list[Metric]:
    """Keep what one input can give: its counts and means, but no effect size, test, control or interval."""
    return [
        Metric(metric.name, metric.value if _INFERRED.isdisjoint(metric.name.split("_")) else nan)
        for metric in metrics
    ]


def summary_rows(
    store: "Store",
    layer: int | None,
    experiment: str,
    metrics: Iterable[Metric],
    dictionary: str | None = None,
    space: str = "raw",
) -> list[dict[str, Any]]:
    """Return an experiment's rows. The paper's values stand beside the model's last layer, or beside none."""
    comparable = layer in (None, store.header.provenance["model"]["depth"])
    paper = PAPER if comparable else {}
    paper_setting = setting(differences(store, experiment, dictionary, space))
    return [
        {
            "layer": layer,
            "experiment": experiment,
            **metric.row_with_unit,
            "paper_value": paper.get((experiment, metric.name)),
            "paper_setting": paper_setting if (experiment, metric.name) in paper else None,
            "space": space,
        }
        for metric in metrics
    ]


def setting(differences: Iterable[str]) -> str:
    """Write a cell of the column `paper_setting`."""
    names = ", ".join(differences)
    return f"differs: {names}" if names else "same"


def differences(
    store: "Store", experiment: str, dictionary: str | None = None, space: str = "raw"
) -> Differences:
    """Say how an experiment's setting differs from the paper's."""
    if experiment == "word2vec_cosines":
        return of_corpus(store) | WORD2VEC
    found = of_model(store) | of_corpus(store)
    if dictionary and not dictionary.startswith("Wiktextract:"):
        found["dictionary"] = "the paper counted senses in Wiktionary"
    return found | of_space(space)


def of_model(store: "Store", precision: str | None = None) -> Differences:
    """Say how the model differs. `precision` is by default the one that the store was encoded in."""
    provenance = store.header.provenance
    name = provenance["model"]["name"]
    precisions = {precision} if precision else {way["precision"] for way in provenance["encoded_by"]}
    found = {}
    if name.removeprefix("google-bert/") != "bert-large-uncased":
        found["model"] = f"the model is {name}"
    if precisions != {"float32"}:
        found["precision"] = f"the model's products were in {' and '.join(sorted(precisions))}"
    return found


def of_corpus(store: "Store") -> Differences:
    """Say how the text, and the way it went into the model, differ."""
    corpus = store.header.provenance["corpus"]
    settings = store.header.settings
    found = {}
    if corpus != ["gutenberg"]:
        found["corpus"] = f"the corpus is {', '.join(corpus)}"
    if settings["limit"] or settings["only_words"]:
        found["extent"] = "only part of the corpus was encoded"
    if store.by_document:
        found["pairing"] = "documents went in as running text"
    elif settings["inputs"] != "pairs":
        found["pairing"] = "sentences went in one by one"
    return found


def of_space(space: str) -> Differences:
    """Say so if the vectors were not raw, as the paper's are."""
    return {} if space == "raw" else {"space": f"cosines were taken in the {space} space"}


def unit_of(facts: "Facts", experiment: str, metric: str) -> str | None:
    """Return what a figure's interval resamples. None if it has none, or the result did not record that."""
    rows = facts.rows(
        "SELECT unit FROM summary WHERE experiment = $experiment AND metric = $metric "
        "AND (layer = $layer OR layer IS NULL)",
        experiment=experiment,
        metric=metric,
    )
    return rows[0]["unit"] if rows else None


def interval_scope(unit: str | None, command: str = "analyze") -> str:
    """Tell a reader what intervals over documents or sentences hold for. Older results have no `unit`."""
    if unit == "documents":
        return "The intervals are over whole documents, so they allow for the differences between documents."
    if unit == "sentences":
        return (
            "The intervals are over this text's sentences, since too few distinct documents have a part in "
            "them. They do not say how another text would differ."
        )
    return (
        "The intervals are over this text's sentences, and do not allow for differences between documents. "
        f"`bertspace {command} RUN` computes them again, over documents where there are enough."
    )


def interval_method(unit: str | None) -> str:
    """Name the intervals for the methods paragraph, as in "with ..."."""
    if unit is None:
        return "95% intervals from resampling sentences"
    return f"95% jackknife intervals over {'whole documents' if unit == 'documents' else unit}"


def headline_figures(facts: "Facts", experiment: str) -> dict[str, Estimate]:
    """Read an experiment's rows of `summary` for the report, by metric. Undefined ones are left out.

    So is an interval of no width, which results of release 1.0 have.
    """
    rows = facts.rows(
        "SELECT metric, value, low, high, paper_value FROM summary "
        "WHERE experiment = $experiment AND (layer = $layer OR layer IS NULL) AND value IS NOT NULL",
        experiment=experiment,
    )
    for row in rows:
        if row["low"] is not None and isclose(row["low"], row["high"]) and "null_" not in row["metric"]:
            row["low"] = row["high"] = None
    return {row.pop("metric"): Estimate(**row) for row in rows}

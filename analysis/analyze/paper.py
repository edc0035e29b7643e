"""This run's figures beside those of Mickus et al."""

from ...report.blocks import Listing, Section
from ...report.facts import Facts
from ...report.numbers import Estimate, quoted
from ...report.papers import MICKUS
from ...wording import percent
from ..cosines import section as cosines
from ..paper_setting import Differences, setting
from ..polysemy.tables import POLYSEMY
from ..segments import section as segments
from ..summary import differences
from ..type_cohesion import section as cohesion

_TITLE = "Beside the paper"
_NAMES = {
    ("cohesion", "mean_silhouette"): "Mean silhouette",
    ("cohesion", "median_silhouette"): "Median silhouette",
    ("cohesion", "negative_token_share"): "Share of tokens with a negative silhouette",
    ("cohesion", "all_negative_type_share"): "Share of types whose tokens are all negative",
    ("cohesion", "cohens_d"): "Cohesion against separation, d",
    ("polysemy", "cohens_d"): "Monosemous against polysemous, d",
    ("segments", "cohens_d"): "MSE to the own segment against the other, d",
    ("cosines", "cohens_d"): "Cosines in first against second sentences, d",
    ("word2vec_cosines", "cohens_d"): "The same for word2vec, d",
}


def section(facts: Facts) -> Section:
    found = {name: facts.summary(name) for name in dict.fromkeys(experiment for experiment, _ in _NAMES)}
    if cohesion.is_trivial(found["cohesion"]):  # release 1.0 stored figures all the same
        found["cohesion"] = {}
    for name, module in (("segments", segments), ("cosines", cosines)):
        if module.unmeasured(facts):
            found[name] = {}
    rows = [
        (name, *_cells(one, metric), _setting(facts, experiment, one.paper_value))
        for (experiment, metric), name in _NAMES.items()
        if (one := found[experiment].get(metric))
    ]
    return Section(
        _TITLE,
        question="Can these figures be held against the published ones?",
        answer="Only roughly, since the settings differ. The table has both."
        if _clauses(facts)
        else "Yes. The model, layer, corpus and pairing are those of the study.",
        papers=(MICKUS,),
        blocks=[
            comparison(facts),
            *_other_resources(facts),
            Listing(
                "Cohen's d divides by the pooled standard deviation. The paper does not state its form of d, "
                "or whether it keeps [CLS] and [SEP].",
                ("Figure", "This run", "95% interval", "Paper", "Setting"),
                rows,
            ),
        ],
    )


def headlines(facts: Facts) -> Listing:
    """The named query, with the settings that a result of release 1.0 does not record."""
    rows = [
        row | {"paper_setting": _setting(facts, row["experiment"], row["paper_value"])}
        for row in facts.named("headlines")
    ]
    return Listing.of("Headline figures", rows)


def _cells(one: Estimate, metric: str) -> tuple[str, str, str]:
    if not metric.endswith("share"):
        return str(one), one.span(), quoted(one.paper_value)
    return (
        percent(one.value),
        one.span(percent),
        "" if one.paper_value is None else f"{100 * one.paper_value:g}%",
    )


def _clauses(facts: Facts) -> list[str]:
    clauses = list(_differences(facts, "cohesion").values())
    if facts.layer != facts.run.provenance["model"]["depth"]:
        clauses.append(f"layer {facts.layer} is not the model's last")
    return clauses


def comparison(facts: Facts) -> str:
    clauses = _clauses(facts)
    return (
        "Mickus, Paperno, Constant and van Deemter (2020) took the last layer of bert-large-uncased on "
        "NLTK's Gutenberg corpus, with sentences two by two. "
    ) + (
        f"The settings differ from the paper's, so the figures need not agree: {'; '.join(clauses)}."
        if clauses
        else "The model, layer, corpus and pairing are the paper's."
    )


def _other_resources(facts: Facts) -> list[str]:
    theirs = {
        "polysemy": "The paper counted senses in Wiktionary",
        "word2vec": "The paper trained its word2vec on BooksCorpus",
    }
    return [
        f"{text}; here: {facts.results[name].options['source'].partition(' (sha256')[0]}."
        for name, text in theirs.items()
        if name in facts.results
    ]


def _setting(facts: Facts, experiment: str, paper_value: float | None) -> str | None:
    return None if paper_value is None else setting(_differences(facts, experiment))


def _differences(facts: Facts, experiment: str) -> Differences:
    dictionary = facts.results[POLYSEMY].options["source"] if experiment == POLYSEMY else None
    result = facts.results.get(experiment)
    return differences(
        facts.run, experiment, dictionary, result.options.get("space", "raw") if result else "raw"
    )

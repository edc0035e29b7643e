"""This run's figures beside those of Mickus et al."""

from ...report.blocks import Listing, Section
from ...report.facts import Facts
from ...report.numbers import Estimate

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
    found: dict[str, Estimate | None] = {
        name: facts.summary(experiment).get(metric) for (experiment, metric), name in _NAMES.items()
    }
    rows = [(name, one.value, one.span(), _quoted(one)) for name, one in found.items() if one]
    differences = _differences(facts)
    settings = (
        f"The settings differ from the paper's, so the figures need not agree: {'; '.join(differences)}."
        if differences
        else "The model, layer, corpus and pairing are the paper's."
    )
    return Section(
        _TITLE,
        blocks=[
            "Mickus, Paperno, Constant and van Deemter (2020) took the last layer of bert-large-uncased on "
            f"NLTK's Gutenberg corpus, with sentences two by two. {settings}",
            *_other_resources(facts),
            Listing(
                "Cohen's d divides by the pooled standard deviation. The paper does not state its form of d, "
                "or whether it keeps [CLS] and [SEP].",
                ("Figure", "This run", "95% interval", "Paper"),
                rows,
            ),
        ],
    )


def _quoted(estimate: Estimate) -> str:
    """With the paper's own digits, and no more."""
    return "" if estimate.paper_value is None else f"{estimate.paper_value:g}".replace("-", "−")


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


def _differences(facts: Facts) -> list[str]:
    provenance, settings = facts.run.provenance, facts.run.header.settings
    model, precisions = provenance["model"], {way["precision"] for way in provenance["encoded_by"]}
    differs = {
        f"the model is {model['name']}": model["name"].removeprefix("google-bert/") != "bert-large-uncased",
        f"layer {facts.layer} is not the model's last": facts.layer != model["depth"],
        f"the corpus is {', '.join(provenance['corpus'])}": provenance["corpus"] != ["gutenberg"],
        "only part of the corpus was encoded": settings["limit"] or settings["only_words"],
        "sentences went in one by one": settings["inputs"] != "pairs",
        f"the model's products were in {' and '.join(sorted(precisions))}": precisions != {"float32"},
    }
    return [text for text, holds in differs.items() if holds]

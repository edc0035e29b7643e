"""The report's section on polysemy: do the tokens of words with more senses cluster less well?"""

import math
import re

from ...query.repeats import census
from ...report.blocks import Block, Listing, Section
from ...report.facts import Facts
from ...report.numbers import Estimate, number, p_value
from ...report.papers import MICKUS
from ..summary import ONE_INPUT, headline_figures
from .tables import POLYSEMY

_TITLE = "Polysemy"
_TERMS = {"log_frequency": "log frequency", "log_senses": "log senses"}
_OUTCOMES = {"silhouette": "Silhouette", "loo_silhouette": "Leave-one-out"}


def section(facts: Facts) -> Section:
    if POLYSEMY not in facts.results:
        usual = ["The polysemy model: `bertspace analyze RUN --sense-counts SOURCE` fits it."]
        return Section(_TITLE, missing=facts.notes(f"skipped-{POLYSEMY}") or usual)
    found = headline_figures(facts, POLYSEMY)
    source = re.sub(r" \(sha256 \w+\)", "", " ".join(facts.notes(POLYSEMY)))
    if reason := unmeasured(facts):
        return Section(_TITLE, [reason], missing=[f"{reason} {source}"])
    slopes = [
        (
            f"{_OUTCOMES[row['outcome']]} on {_TERMS[row['term']]}",
            row["estimate"],
            Estimate(row["estimate"], row["low"], row["high"]).span(),
            row["std_error"],
            row["naive_std_error"],
        )
        for row in facts.table("polysemy_model", "outcome DESC, term")
        if row["term"] in _TERMS
    ]
    groups = []
    for prefix, name in zip(("", "loo_"), _OUTCOMES.values(), strict=True):
        if d := found.get(f"{prefix}cohens_d"):
            means = found[f"{prefix}mean_monosemous"].value, found[f"{prefix}mean_polysemous"].value
            groups.append((name, *means, d.value, d.span()))
    blocks: list[Block] = [
        f"{source} A linear model on {found['tokens']} of their tokens, of {found['types']} types, predicts "
        "a token's silhouette from its type's frequency and number of senses. The paper used Wiktionary, "
        "and found both slopes negative. A type seen once scores 1 and tends to have few senses, so each "
        "figure is also given with the token left out of its centroid, which in turn is harsh on rare "
        "types.",
        Listing(
            "Tokens of one type are not independent. The clustered error allows for that, and the naive one "
            "does not. Logarithms are natural.",
            ("Slope", "Estimate", "95% interval", "Clustered error", "Naive error"),
            slopes,
        ),
        Listing(
            f"Words with one sense against words with several. The interval resamples types.{_tests(found)}",
            ("Mean", "One sense", "Several", "Cohen's d", "95% interval"),
            groups,
        ),
    ]
    dictionary = facts.results[POLYSEMY].options["source"].partition(" (sha256")[0]
    return Section(
        _TITLE,
        _findings(found),
        blocks,
        question="Do the uses of a word with many senses keep together less?",
        answer=_answer(found.get("loo_senses_slope") or found["senses_slope"]),
        papers=(MICKUS,),
        method="We regressed silhouettes on the logarithms of a type's frequency and of its number of "
        f"senses ({dictionary}), with standard errors clustered by type.",
    )


def _answer(slope: Estimate) -> str:
    if not slope.excludes(0):
        return "Not measurably, among words that are equally frequent."
    step = abs(slope.value) * math.log(2)
    verdict, way = ("Yes", "lower") if slope.value < 0 else ("No, more", "higher")
    if step < 0.02:
        verdict += ", very slightly"
    return (
        f"{verdict}. Among equally frequent words, twice the senses in "
        f"the dictionary go with a score that is {number(step)} {way}, on a scale from −1 to 1."
    )


def unmeasured(facts: Facts) -> str | None:
    """Say why the model that was asked for could not be fitted, if it could not."""
    if POLYSEMY not in facts.results:
        return None
    if census(facts.run).units < 2:
        return f"The effect of polysemy cannot be measured: the corpus {ONE_INPUT}."
    if "senses_slope" not in headline_figures(facts, POLYSEMY):
        return "The effect of polysemy cannot be measured: the sample's types vary too little."
    return None


def _tests(found: dict[str, Estimate]) -> str:
    if not found.keys() >= {"log10_p", "clustered_log10_p"}:
        return ""
    naive, clustered = (p_value(found[name].value) for name in ("log10_p", "clustered_log10_p"))
    return f" For the silhouette, Welch's test gives {naive}; clustered by type, {clustered}."


def _findings(found: dict[str, Estimate]) -> list[str]:
    def verdict(slope: Estimate) -> str:
        if not slope.span():
            return "the slope cannot be measured from so few types"
        if not slope.excludes(0):
            return f"the slope cannot be told from 0: it is {slope.with_interval()}"
        way = "lower" if slope.value < 0 else "higher"
        return f"words with more senses have {way} silhouettes: the slope is {slope.with_interval()}"

    findings = [f"On log senses, at equal frequency, {verdict(found['senses_slope'])}."]
    if loo := found.get("loo_senses_slope"):
        findings.append(f"With each token left out of its centroid, {verdict(loo)}.")
    return findings

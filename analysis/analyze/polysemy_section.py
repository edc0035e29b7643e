"""The report's section on polysemy: do the tokens of words with more senses cluster less well?"""

import math
import re

from ...query.repeats import census
from ...report.blocks import Block, Listing, Section
from ...report.facts import Facts
from ...report.numbers import Estimate, number, p_value
from ...report.papers import MICKUS
from ...report.verdicts import COHENS_D, SIGNED, Verdict, judge, unmeasurable
from ..summary import ONE_INPUT, headline_figures, unit_of
from .tables import POLYSEMY

_TITLE = "Polysemy"
_SUBJECT = "The effect of polysemy"
_ALIKE = "the sample's types vary too little"
_TERMS = {"log_frequency": "log frequency", "log_senses": "log senses"}
_OUTCOMES = {"silhouette": "Silhouette", "loo_silhouette": "Leave-one-out"}


def section(facts: Facts) -> Section:
    if POLYSEMY not in facts.results:
        usual = ["The polysemy model: `bertspace analyze RUN --sense-counts SOURCE` fits it."]
        return Section(_TITLE, missing=facts.notes(f"skipped-{POLYSEMY}") or usual)
    found = headline_figures(facts, POLYSEMY)
    source = re.sub(r" \(sha256 \w+\)", "", " ".join(facts.notes(POLYSEMY)))
    effects = verdicts(facts)
    findings = findings_of(found, effects)
    if "senses_slope" not in found:
        return Section(_TITLE, findings, missing=[" ".join([*findings, source])])
    unit = unit_of(facts, POLYSEMY, "senses_slope") or "types"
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
            "A slope says how the silhouette changes when the frequency or the number of senses grows 2.7 "
            f"times. Its error is how uncertain it is: the first is over {unit}, and the naive one wrongly "
            "takes every token for fresh evidence.",
            ("Slope", "Estimate", "95% interval", "Error", "Naive error"),
            slopes,
        ),
        Listing(
            f"Words with one sense against words with several. The interval is over {unit}.{_tests(found)}",
            ("Mean", "One sense", "Several", "Cohen's d", "95% interval"),
            groups,
        ),
    ]
    dictionary = facts.results[POLYSEMY].options["source"].partition(" (sha256")[0]
    return Section(
        _TITLE,
        findings,
        blocks,
        question="Do the uses of a word with many senses keep together less?",
        answer=answer_of(found, effects),
        papers=(MICKUS,),
        method="We regressed silhouettes on the logarithms of a type's frequency and of its number of "
        f"senses ({dictionary}), with standard errors over {unit}.",
    )


def verdicts(facts: Facts) -> dict[str, Verdict]:
    """Judge the effect of the number of senses, by metric. There are no verdicts without a result."""
    if POLYSEMY not in facts.results:
        return {}
    [sample] = facts.rows(
        "SELECT count(DISTINCT type_id) AS types FROM polysemy_sample "
        "WHERE layer = $layer AND loo_silhouette NOT NULL"
    )
    return judged(headline_figures(facts, POLYSEMY), census(facts.run).units, sample["types"])


def judged(found: dict[str, Estimate], inputs: int, types: int) -> dict[str, Verdict]:
    """Judge the slopes and d, from so many distinct inputs and so many types that are used twice or more.

    The leave-one-out slope decides. Where it cannot be measured neither can the others, which would then say
    only that a type seen once scores 1.
    """
    units = types, "types that are in the dictionary and occur twice"
    slope = judge(found.get("loo_senses_slope"), possible=SIGNED, units=units, undefined=_ALIKE)
    if inputs < 2:
        slope = unmeasurable(f"the corpus {ONE_INPUT}")
    others = {
        "senses_slope": judge(found.get("senses_slope"), possible=SIGNED, undefined=_ALIKE),
        "cohens_d": judge(found.get("cohens_d"), possible=COHENS_D, undefined=_ALIKE),
    }
    return {"loo_senses_slope": slope} | (others if slope.measured else dict.fromkeys(others, slope))


def answer_of(found: dict[str, Estimate], effects: dict[str, Verdict]) -> str:
    """Answer the section's question by the leave-one-out slope."""
    if not effects["loo_senses_slope"].shown:
        return effects["loo_senses_slope"].denial("the difference among equally frequent words")
    slope = found["loo_senses_slope"]
    opening, way = ("Yes", "lower") if slope.value < 0 else ("No, more", "higher")
    if max(abs(slope.low or 0), abs(slope.high or 0)) * math.log(2) < 0.02:
        opening += ", very slightly"
    return (
        f"{opening}. Among equally frequent words, twice the senses in the dictionary go with a score that "
        f"is {number(abs(slope.value) * math.log(2))} {way}, on a scale from −1 to 1."
    )


def unmeasured(facts: Facts) -> str | None:
    """Say why the model that was asked for gives no verdict, if it gives none."""
    effects = verdicts(facts)
    return effects["loo_senses_slope"].why_not(_SUBJECT) if effects else None


def _tests(found: dict[str, Estimate]) -> str:
    if not (test := found.get("clustered_log10_p")):
        return ""
    return f" For the silhouette, the test that goes with it gives {p_value(test.value)}."


def findings_of(found: dict[str, Estimate], effects: dict[str, Verdict]) -> list[str]:
    """Give the verdict of the leave-one-out slope, and the paper's form of the slope beside it."""
    effect = effects["loo_senses_slope"]
    if reason := effect.why_not(_SUBJECT):
        return [reason]
    slope = found["loo_senses_slope"]
    outcome = "an effect of the number of senses is not shown"
    if effect.shown:
        outcome = f"words with more senses have {'lower' if slope.value < 0 else 'higher'} silhouettes"
    findings = [
        f"At equal frequency, with each token left out of its centroid, {outcome}: the slope on log senses "
        f"is {slope.with_interval()}."
    ]
    if effects["senses_slope"].measured:
        findings.append(
            "In the paper's form, where a type seen once scores 1, the slope is "
            f"{found['senses_slope'].with_interval()}."
        )
    return findings

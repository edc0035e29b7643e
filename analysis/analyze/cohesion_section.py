"""The report's section on the cohesion of word pieces: do the tokens of a type cluster?"""

from math import sqrt
from typing import Any

import numpy as np

from ...query.repeats import census
from ...report.blocks import Chart, Listing, Section
from ...report.charts import BLUE, GREY, ORANGE, logarithmic, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate, number, p_value
from ...report.papers import MICKUS, ROUSSEEUW
from ...report.verdicts import SHARE, judge
from ...wording import percent
from ..examples import of_pieces
from ..summary import ONE_INPUT, headline_figures, interval_method, interval_scope, unit_of

_TITLE = "Cohesion"
_LEAST_TOKENS = 10
# How far types seen once may raise the mean silhouette before the findings say so.
_INFLATION = 0.01


def section(facts: Facts) -> Section:
    if not (found := headline_figures(facts, "cohesion")):
        return Section(_TITLE, missing=["Cohesion: `bertspace analyze RUN` computes it."])
    reason = unmeasured(facts)
    reasons = [reason] if reason else []
    if is_trivial(found):
        return Section(_TITLE, reasons, missing=reasons)
    special = "are kept" if facts.settings("silhouettes")["keep_special"] else "are left out"
    unit = unit_of(facts, "cohesion", "loo_mean_silhouette")
    scope = [interval_scope(unit)] if found["loo_mean_silhouette"].span() else []
    intervals = f" We report {interval_method(unit)}." if scope else ""
    return Section(
        _TITLE,
        [*reasons, *_findings(found), *inflation(facts), *scope],
        [
            "A token's cohesion is its distance to its type's centroid, and its separation is that to "
            "the nearest other centroid. Its silhouette is their difference over the larger of the two: "
            f"below 0, it lies nearer to another type than to its own. Special tokens {special}.",
            "The leave-one-out silhouette takes the centroid of the type's other tokens. The paper's counts "
            "the token in its own centroid, which flatters rare types.",
            "For scale: on a large corpus, Mickus et al. found a mean silhouette of 0.06, with 25.9% of "
            "tokens below 0. A small corpus scores higher, as it has fewer types to be confused with.",
            *_test(found),
            _histogram(facts.table("silhouette_histogram", "bin_low"), found["mean_silhouette"].value),
            _by_frequency(facts.table("cohesion_by_frequency", "count_low")),
            _types(facts, "most", "DESC"),
            _types(facts, "least", "ASC"),
        ],
        question="Do the uses of one word keep together?",
        answer=reason or answer(found, census(facts.run).units),
        papers=(MICKUS, ROUSSEEUW),
        method=f"Following {MICKUS}, we measured the cohesion of word pieces by each token's silhouette "
        f"{ROUSSEEUW.aside}, from its Euclidean distances to the types' centroids. We left each "
        "token out of its own centroid, and give beside that their form, which keeps it in. "
        f"Special tokens {special.replace('are', 'were')}.{intervals}",
    )


def answer(found: dict[str, Estimate], inputs: int) -> str:
    """Say whether most uses lie nearest to their own type, in a corpus of so many distinct inputs."""
    away = found["loo_negative_token_share"]
    if away.value == 0:
        # A share that never varies has no interval. With none in n inputs, it is at most about 3 in n.
        away = Estimate(0, 0, 3 / inputs)
    verdict = judge(away, 0.5, possible=SHARE, units=(inputs, "distinct inputs"))
    if reason := verdict.why_not("That"):
        return reason
    home = 1 - away.value
    if not verdict.shown:
        opening = "Not shown either way"
    elif home >= 0.95:
        opening = "Yes"
    else:
        opening = "Mostly" if home > 0.5 else "Mostly not"
    mean = found["loo_mean_silhouette"]
    separation = ""
    if judge(mean, 0.5).shown:
        separation = f" The words are {'well separated' if mean.value > 0.5 else 'not sharply separated'}."
    return (
        f"{opening}. Of the words and word pieces that are used more than once, {percent(home)} of the uses "
        f"lie nearer to the centre of that word's other uses than to any other word's.{separation}"
    )


def is_trivial(found: dict[str, Estimate]) -> bool:
    """Say whether the silhouettes follow from their definition alone."""
    return "loo_mean_silhouette" not in found


def unmeasured(facts: Facts) -> str | None:
    """Say why this corpus cannot show cohesion, if it cannot."""
    if not (found := headline_figures(facts, "cohesion")):
        return None
    if "types" not in found:
        return "Cohesion cannot be measured: the corpus has fewer than two types."
    if is_trivial(found):
        apart = " outside of repeats" if census(facts.run).repeated_inputs else ""
        return f"No type occurs twice{apart}, so cohesion cannot be measured: each token is its own centroid."
    if census(facts.run).units < 2:
        return f"Cohesion in general cannot be measured: the corpus {ONE_INPUT}, which its means describe."
    return None


def inflation(facts: Facts) -> list[str]:
    """Say how far the types seen once raise the mean silhouette. A small corpus has many of them."""
    found = headline_figures(facts, "cohesion")
    if is_trivial(found):
        return []
    [others] = facts.rows(
        "SELECT sum(tokens) AS tokens, weighted_avg(mean_silhouette, tokens) AS mean FROM type_cohesion "
        "WHERE layer = $layer AND loo_mean_silhouette NOT NULL"
    )
    if found["mean_silhouette"].value - others["mean"] < _INFLATION:
        return []
    share = 1 - others["tokens"] / found["tokens"].value
    return [
        f"Types seen once score 1 by definition. They have {percent(share)} of the tokens here, and raise "
        f"the paper's mean silhouette from {number(others['mean'])} to {found['mean_silhouette']}."
    ]


def _findings(found: dict[str, Estimate]) -> list[str]:
    return [
        f"Over {found['tokens']} tokens of {found['types']} types, the mean leave-one-out silhouette is "
        f"{found['loo_mean_silhouette'].with_interval()}. Of the tokens whose type recurs, "
        f"{found['loo_negative_token_share'].with_interval(percent)} lie nearer to another type's centroid "
        "than to that of their own type's other tokens.",
        "With each token kept in its own centroid, as in the paper, the mean silhouette is "
        f"{found['mean_silhouette'].with_interval()} and that share is "
        f"{percent(found['negative_token_share'].value)}.",
    ]


def _test(found: dict[str, Estimate]) -> list[str]:
    if not found.keys() >= {"cohens_d", "paired_d"}:
        return []
    test = found.get("jackknife_log10_p")
    tested = f", with {p_value(test.value)} from the same jackknife" if test else ""
    return [
        f"In the paper's form, mean cohesion is {found['mean_cohesion']} and mean separation "
        f"{found['mean_separation']}: Cohen's d is {found['cohens_d'].with_interval()}{tested}. Its paired "
        f"form is {found['paired_d']}. Types seen once ({found['types_seen_once']}) are their own centroids "
        "and score 1. Leaving the token out removes them, and the like advantage of other rare types."
    ]


def _histogram(bins: list[dict[str, Any]], mean: float) -> Chart:
    figure, axes = new_chart("silhouette", "tokens")
    counts = np.array(column(bins, "count"))
    edges = [*column(bins, "bin_low"), 1]
    negative = np.array(edges[:-1]) < 0
    axes.stairs(np.where(negative, counts, 0), edges, fill=True, color=ORANGE)
    axes.stairs(np.where(negative, 0, counts), edges, fill=True, color=BLUE)
    axes.axvline(mean, color="black", linewidth=1, linestyle="--", label="mean")
    axes.set_xlim(min(-0.1, edges[int(np.argmax(counts > 0))] - 0.05), 1.02)
    axes.legend()
    return Chart(
        "silhouettes",
        "The paper's form of the silhouettes, the negative ones in orange (its figure 1).",
        figure,
    )


def _by_frequency(bins: list[dict[str, Any]]) -> Chart:
    figure, axes = new_chart("tokens of the type", "mean silhouette")
    middles = [sqrt(row["count_low"] * row["count_high"]) for row in bins]
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.plot(middles, column(bins, "loo_mean_silhouette"), "s-", label="token left out of its centroid")
    axes.plot(middles, column(bins, "mean_silhouette"), "o-", label="as in the paper")
    logarithmic(axes.xaxis)
    axes.legend()
    return Chart(
        "silhouette_by_frequency", "Mean silhouette by the type's frequency, in doubling bins.", figure
    )


def _types(facts: Facts, which: str, order: str) -> Listing:
    rows = facts.rows(
        "FROM type_cohesion WHERE layer = $layer AND tokens >= $least "
        f"ORDER BY loo_mean_silhouette {order}, type_id LIMIT 10",
        least=_LEAST_TOKENS,
    )
    return Listing.of(
        f"The {which} coherent types with {_LEAST_TOKENS} tokens or more.",
        rows,
        {
            "type": "Type",
            "tokens": "Tokens",
            "loo_mean_silhouette": "Leave-one-out silhouette",
            "mean_silhouette": "As in the paper",
        },
    ).leading("Type", of_pieces(facts.run, facts.layer))

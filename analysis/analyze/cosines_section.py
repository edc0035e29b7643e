"""The report's section on cosines: are tokens as alike in first sentences as in second ones?"""

from math import log10
from typing import Any

import numpy as np

from ...query.repeats import census
from ...report.blocks import Block, Chart, Listing, Section
from ...report.charts import GREY, logarithmic, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate, p_value, size_of
from ...report.papers import MICKUS
from ...wording import in_space
from ..summary import BASELINE_COSINE, ONE_PAIR, headline_figures

_TITLE = "Cosines"
BASELINE_LABEL = "baseline, with separators"
_MERGED_BINS = 10
_FIGURES = {
    "mean_first": "Mean in first sentences",
    "mean_second": "Mean in second sentences",
    "mean_difference": "Difference",
    "cohens_d": "Cohen's d",
}


def section(facts: Facts) -> Section:
    if not (found := headline_figures(facts, "cosines")):
        return Section(_TITLE, missing=["Cosines within sentences: `bertspace analyze RUN` computes them."])
    if reason := unmeasured(facts):
        return Section(_TITLE, [reason], missing=[reason])
    space = in_space(facts.settings("cosine_histogram").get("space"))
    if not census(facts.run).pair_units:
        return _of_singles(facts, found, space)
    rows = [
        (name, found[metric].value, found[metric].span(), *_cells(found.get(f"sentence_{metric}")))
        for metric, name in _FIGURES.items()
    ]
    blocks: list[Block] = [
        f"Each unordered pair of tokens within a sentence gives a cosine: {found['pairs_first']} in first "
        f"sentences and {found['pairs_second']} in second ones. The paper's rank-sum test (here "
        f"{p_value(found['log10_p'].value)}) takes them as independent, which they are not, so its p is too "
        "small. The intervals resample whole inputs instead.",
        Listing(
            "By pair, long sentences outweigh short ones. By sentence, each one's mean cosine counts once.",
            ("Figure", "By pair", "95% interval", "By sentence", "95% interval"),
            rows,
        ),
        _distributions(facts.table("cosine_histogram", "segment, bin_low"), found[BASELINE_COSINE].value),
        *_single_findings(found, space),
        *_p_values(facts),
    ]
    d = found["cohens_d"]
    answer = "Not measurably."
    if d.excludes(0):
        way = "more" if d.value > 0 else "less"
        answer = f"They are {way} alike in a first sentence, and the difference is {size_of(d.value)}."
    return Section(
        _TITLE,
        _findings(found, space),
        blocks,
        question="Are the words of a sentence more alike when it comes first than when it comes second?",
        answer=answer,
        papers=(MICKUS,),
        method=f"We compared the cosines{space} of token pairs within first and within second sentences "
        f"{MICKUS.aside}, with intervals from resampling whole inputs.",
    )


def _of_singles(facts: Facts, found: dict[str, Estimate], space: str) -> Section:
    """Show the cosines of a run without pair inputs."""
    missing = ["Cosines of first against second sentences: the run has too few pair inputs."]
    if not (findings := _single_findings(found, space)):
        return Section(_TITLE, missing=missing)
    bins = facts.table("single_cosine_histogram", "bin_low")
    blocks: list[Block] = [
        f"Each unordered pair of tokens within a sentence gives a cosine: {found['pairs_single']} in all. "
        f"With each sentence counted once, the mean is {found['sentence_mean_single'].with_interval()}.",
        _distributions(bins, found[BASELINE_COSINE].value, ("within a sentence",)),
    ]
    within = found["mean_single"]
    baseline = found[BASELINE_COSINE]
    verdict = "Not measurably"
    if within.excludes(baseline.value):
        verdict = "Yes" if within.value > baseline.value else "No"
    return Section(
        _TITLE,
        findings,
        blocks,
        missing,
        question="Are the words of one sentence more alike than any two words?",
        answer=f"{verdict}. Where 1 is the same, they are alike by {within}, against {_baseline(found)}.",
        papers=(MICKUS,),
        method=f"We measured the cosines{space} of token pairs within a sentence {MICKUS.aside}.",
    )


def _single_findings(found: dict[str, Estimate], space: str) -> list[str]:
    if "mean_single" not in found:
        return []
    return [
        f"Two tokens of a sentence that is alone in its input have a mean cosine{space} of "
        f"{found['mean_single'].with_interval()}, against {_baseline(found)}."
    ]


def unmeasured(facts: Facts) -> str | None:
    """Say why the experiment gave no figures. A run without pairs did not ask for it, and gets no reason."""
    found = headline_figures(facts, "cosines")
    pairs = census(facts.run).pair_units
    opening = "The difference between the cosines of first and second sentences cannot be measured"
    if not found or not pairs:
        return None
    if pairs == 1:
        return f"{opening}: the corpus {ONE_PAIR}."
    if not found.keys() >= {*_FIGURES, "log10_p", BASELINE_COSINE} or not found["cohens_d"].span():
        return f"{opening}: a segment has fewer than two distinct sentences, or its cosines do not vary."
    return None


def _baseline(found: dict[str, Estimate]) -> str:
    return f"a baseline of {found[BASELINE_COSINE]} for two tokens from anywhere, separators included"


def _cells(estimate: Estimate | None) -> tuple[float | None, str]:
    return (estimate.value, estimate.span()) if estimate else (None, "")


def _findings(found: dict[str, Estimate], space: str) -> list[str]:
    d = found["cohens_d"]
    verdict = "cannot be told apart"
    if d.excludes(0):
        verdict = f"are higher in {'first' if d.value > 0 else 'second'} sentences"
    return [
        f"Two tokens of one sentence have a mean cosine{space} of {found['mean_first']} in first sentences "
        f"and {found['mean_second']} in second ones, against {_baseline(found)}.",
        f"Resampling whole inputs, the cosines {verdict}: d = {d.with_interval()}.",
    ]


def _distributions(
    bins: list[dict[str, Any]],
    baseline: float,
    names: tuple[str, ...] = ("first sentences", "second sentences"),
) -> Chart:
    figure, axes = new_chart("cosine", "density")
    counts = np.reshape(column(bins, "count"), (len(names), -1, _MERGED_BINS)).sum(axis=2)
    edges = np.linspace(-1, 1, counts.shape[1] + 1)
    used = np.flatnonzero(counts.any(axis=0))
    for segment, name in zip(counts, names, strict=True):
        axes.stairs(segment / segment.sum() / np.diff(edges), edges, linewidth=1.3, label=name)
    axes.axvline(baseline, color=GREY, linewidth=1, linestyle="--", label=BASELINE_LABEL)
    axes.set_xlim(min(edges[used[0]], baseline) - 0.02, 1)
    axes.legend()
    return Chart("cosines", "Cosines of the token pairs within a sentence.", figure)


def _p_values(facts: Facts) -> list[Chart]:
    rows = facts.rows(
        "FROM cosine_p_values WHERE layer = $layer OR layer IS NULL ORDER BY method, sample_size"
    )
    if not rows:
        return []
    figure, axes = new_chart("cosines sampled from each segment", "log₁₀ p")
    for method in dict.fromkeys(row["method"] for row in rows):
        of_method = [row for row in rows if row["method"] == method]
        sizes, low, high = (
            column(of_method, name) for name in ("sample_size", "low_log10_p", "high_log10_p")
        )
        axes.plot(
            sizes,
            column(of_method, "median_log10_p"),
            "o-",
            label="this model" if method == "bert" else method,
        )
        axes.fill_between(sizes, low, high, alpha=0.2, linewidth=0)
    axes.axhline(log10(0.05), color=GREY, linewidth=1, linestyle="--", label="p = 0.05")
    axes.set_ylim(max(axes.get_ylim()[0], -16), 0.3)
    logarithmic(axes.xaxis)
    axes.legend()
    caption = (
        "The rank-sum test by sample size (the paper's figure 4): "
        "the median of 40 samples, and their middle 80%."
    )
    return [Chart("cosine_p_values", caption, figure)]

"""What `analyze` shows: warnings, each experiment, the curves by layer, the paper's figures, and repeats."""

from typing import Any

from ...inputs.corpus.documents import WARNING
from ...query.repeats import census
from ...report.blocks import Block, Chart, Listing, Section
from ...report.charts import curve, new_chart
from ...report.facts import Facts
from ...report.numbers import Estimate, quoted
from ...report.papers import MICKUS
from ...report.verdicts import SIGNED, Verdict, judge
from ...store import description
from ...wording import percent, shortened
from ..summary import BASELINE_COSINE, SUMMARY, Differences, differences, headline_figures, setting
from . import cohesion_section, cosines_section, polysemy_section, reencoding_section, segments_section
from .tables import CENTROIDS, POLYSEMY

# For each experiment: its chart's axis, its caption, and the metrics to draw.
_CURVES = {
    "cohesion": (
        "mean silhouette",
        "Cohesion by layer.",
        {"loo_mean_silhouette": "token left out of its centroid", "mean_silhouette": "as in the paper"},
    ),
    "segments": (
        "Cohen's d",
        "The segment effect by layer.",
        {"cohens_d": "observed", "null_cohens_d": "null"},
    ),
    "cosines": (
        "mean cosine",
        "Cosines by layer.",
        {
            "mean_first": "first sentences",
            "mean_second": "second sentences",
            "mean_single": "single sentences",
            BASELINE_COSINE: cosines_section.BASELINE_LABEL,
        },
    ),
}
_PUBLISHED = {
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
# The results that can use another resource than the paper did.
_RESOURCES = {
    POLYSEMY: "The paper counted senses in Wiktionary",
    "word2vec": "The paper trained its word2vec on BooksCorpus",
}


def sections(facts: Facts) -> list[Section]:
    opening = Section("Warnings", warnings(facts), warns=True)
    if not facts.contents.holder(CENTROIDS.name):
        missing = ["Cohesion, the segment effect and the cosines: `bertspace analyze RUN` computes them."]
        return [opening, Section("Experiments", missing=missing), polysemy_section.section(facts)]
    return [
        opening,
        cohesion_section.section(facts),
        polysemy_section.section(facts),
        segments_section.section(facts),
        reencoding_section.section(facts),
        cosines_section.section(facts),
        _by_layer(facts),
        _beside_the_paper(facts),
        _repeats(facts),
        Section("Warnings", _few_inputs(facts), warns=True),
    ]


def brief(facts: Facts) -> list[Block]:
    """Return what the command prints. It is of the whole run, and so has the controls of earlier calls."""
    whole = Facts(facts.run, facts.run.contents())
    experiments = (cohesion_section, polysemy_section, segments_section, reencoding_section, cosines_section)
    unmeasured = [experiment.unmeasured(whole) for experiment in experiments]
    return [
        *warnings(whole),
        *_few_inputs(whole),
        *filter(None, unmeasured),
        headlines(whole),
        *cohesion_section.inflation(whole),
        _comparison(whole),
    ]


def headlines(facts: Facts) -> Listing:
    """List the main figures, with the sections' verdicts. What cannot be measured is left blank.

    Their settings are worked out again, since a result of release 1.0 has none.
    """
    verdicts = _verdicts(facts)
    rows = facts.named("headlines")
    for row in rows:
        row["paper_setting"] = _setting(facts, row["experiment"], row["paper_value"])
        verdict = verdicts.get((row["experiment"], row["metric"]))
        row["verdict"] = verdict.outcome if verdict else None
        if verdict and not verdict.measured:
            row.update(value=None, low=None, high=None, unit=None)
    return Listing.of("Headline figures", rows)


def _verdicts(facts: Facts) -> dict[tuple[str, str], Verdict]:
    """Gather the sections' verdicts, by experiment and metric."""
    verdicts = {}
    for metric, effect in polysemy_section.verdicts(facts).items():
        # In the paper's forms a type seen once scores 1, so they are never themselves a finding.
        if metric.startswith("loo_") or not effect.measured:
            verdicts[POLYSEMY, metric] = effect
    verdicts |= {("reencoding", metric): part for metric, part in reencoding_section.verdicts(facts).items()}
    if slot := segments_section.verdict(facts):
        # The paper's d is below 0 even in noise, so it is never itself a finding.
        metrics = ["real_gap_share"] if slot.measured else ["real_gap_share", "cohens_d", "null_cohens_d"]
        verdicts |= {("segments", metric): slot for metric in metrics}
    for experiment in ("cosines", "word2vec_cosines"):
        if difference := cosines_section.verdict(facts, experiment):
            verdicts[experiment, "cohens_d"] = difference
    return verdicts


def warnings(facts: Facts) -> list[str]:
    """Say what a reader must know about the corpus before any finding."""
    repeats = census(facts.run)
    lines = description.warnings(facts.run)
    if repeats.many:
        lines.append(str(repeats))
    overconfident = [
        result.name
        for result in facts.results.values()
        if SUMMARY.name in result.tables
        and result.version.startswith("1.0.")
        and "skipped" not in result.name
    ]
    if repeats.repeated_sentences and overconfident:
        lines.append(
            f"{WARNING} Release 1.0 computed these results, and took repeats for independent: "
            f"{', '.join(overconfident)}. Their intervals, tests and segment null may claim too much until "
            "`bertspace analyze RUN` or `bertspace similarity RUN` computes them again."
        )
    return lines


def _few_inputs(facts: Facts) -> list[str]:
    """Warn of intervals from few inputs. With a single input there are none, as each experiment says."""
    repeats = census(facts.run)
    for count, kind in ((repeats.units, "inputs"), (repeats.pair_units, "pair inputs")):
        if 1 < count < cosines_section.LEAST_INPUTS:
            return [
                f"{WARNING} The corpus has only {count} distinct {kind}. No interval from so few can "
                "be trusted, so the figures describe this text and no other."
            ]
    return []


def _by_layer(facts: Facts) -> Section:
    """Show the headline figures as curves, where several layers are stored."""
    title = "By layer"
    if len(facts.run.layers) < 2:
        return Section(title)
    charts = [chart for experiment in _CURVES for chart in _curves(facts, experiment)]
    if not charts:
        return Section(title)
    ranked = facts.rows(
        "FROM summary WHERE experiment = 'cohesion' AND metric = 'loo_mean_silhouette' AND value NOT NULL "
        "ORDER BY value, layer"
    )
    answer = layers_answer(ranked, census(facts.run).units)
    opening = "A band is a 95% interval, or the range of the null."
    question = "How do the figures change from layer to layer?"
    return Section(title, blocks=[opening, *charts], question=question, answer=answer)


def layers_answer(ranked: list[dict[str, Any]], inputs: int) -> str:
    """Name the layers of most and least cohesion, from rows in rising order, if their intervals part."""
    if len(ranked) < 2:
        return "The charts show what could be measured in each stored layer."
    least, most = ranked[0], ranked[-1]
    gap = Estimate(most["value"] - least["value"])
    if least["low"] is not None or most["low"] is not None:
        # A layer has no interval where all its tokens score alike, as in an embedding without positions.
        (least_low, least_high), (most_low, most_high) = (
            (row["value"], row["value"]) if row["low"] is None else (row["low"], row["high"])
            for row in (least, most)
        )
        gap = Estimate(gap.value, most_low - least_high, most_high - least_low)
    difference = judge(gap, possible=SIGNED, units=(inputs, "distinct inputs"))
    if not difference.shown:
        return difference.denial("the differences in cohesion between the layers")
    return f"A word's uses keep together most in layer {most['layer']}, and least in layer {least['layer']}."


def _curves(facts: Facts, experiment: str) -> list[Chart]:
    axis, caption, metrics = _CURVES[experiment]
    figure, axes = new_chart("layer", axis)
    for metric, label in metrics.items():
        rows = facts.rows(
            "FROM summary WHERE experiment = $experiment AND metric = $metric AND value IS NOT NULL "
            "ORDER BY layer",
            experiment=experiment,
            metric=metric,
        )
        curve(axes, rows, label)
    if not axes.lines:
        return []
    axes.legend()
    return [Chart(f"{experiment}_by_layer", caption, figure)]


def _beside_the_paper(facts: Facts) -> Section:
    """Show this run's figures beside those of Mickus et al., but for the ones that mean nothing here."""
    found = {
        experiment: headline_figures(facts, experiment) for experiment in {name for name, _ in _PUBLISHED}
    }
    if cohesion_section.is_trivial(found["cohesion"]):
        found["cohesion"] = {}
    unmeasured = {key for key, verdict in _verdicts(facts).items() if not verdict.measured}
    rows = []
    for (experiment, metric), name in _PUBLISHED.items():
        estimate = found[experiment].get(metric)
        if estimate and (experiment, metric) not in unmeasured:
            rows.append((name, *_cells(estimate, metric), _setting(facts, experiment, estimate.paper_value)))
    resources = [
        f"{theirs}; here: {facts.results[name].options['source'].partition(' (sha256')[0]}."
        for name, theirs in _RESOURCES.items()
        if name in facts.results
    ]
    answer = "Yes. The model, layer, corpus and pairing are those of the study."
    if _differing(facts):
        answer = "Only roughly, since the settings differ. The table has both."
    listing = Listing(
        "The paper does not say exactly how it computes Cohen's d, or whether it keeps the special tokens.",
        ("Figure", "This run", "95% interval", "Paper", "Setting"),
        rows,
    )
    return Section(
        "Beside the paper",
        question="Can these figures be held against the published ones?",
        answer=answer,
        papers=(MICKUS,),
        blocks=[_comparison(facts), *resources, listing],
    )


def _cells(estimate: Estimate, metric: str) -> tuple[str, str, str]:
    """Write our figure, its interval and the paper's figure. Shares are percentages."""
    if not metric.endswith("share"):
        return str(estimate), estimate.span(), quoted(estimate.paper_value)
    published = "" if estimate.paper_value is None else f"{100 * estimate.paper_value:g}%"
    return percent(estimate.value), estimate.span(percent), published


def _comparison(facts: Facts) -> str:
    """State the paper's setting, and how this run's differs from it."""
    paper = (
        "Mickus, Paperno, Constant and van Deemter (2020) took the last layer of bert-large-uncased on "
        "NLTK's Gutenberg corpus, with sentences two by two."
    )
    if clauses := "; ".join(_differing(facts)):
        return f"{paper} The settings differ from the paper's, so the figures need not agree: {clauses}."
    return f"{paper} The model, layer, corpus and pairing are the paper's."


def _differing(facts: Facts) -> list[str]:
    clauses = list(_differences(facts, "cohesion").values())
    if facts.layer != facts.run.provenance["model"]["depth"]:
        clauses.append(f"layer {facts.layer} is not the model's last")
    return clauses


def _setting(facts: Facts, experiment: str, paper_value: float | None) -> str | None:
    return None if paper_value is None else setting(_differences(facts, experiment))


def _differences(facts: Facts, experiment: str) -> Differences:
    settings = facts.results[experiment].options if experiment in facts.results else {}
    dictionary = settings["source"] if experiment == POLYSEMY else None
    return differences(facts.run, experiment, dictionary, settings.get("space", "raw"))


def _repeats(facts: Facts) -> Section:
    """Show how much of the corpus is repeated. A copy counts in every estimate, but adds no precision."""
    repeats = census(facts.run)
    if not repeats.repeated_sentences:
        return Section("Repeats")
    rows = facts.rows(
        "WITH most AS (FROM repeats WHERE tokens_back = 0 ORDER BY copies DESC, token_start LIMIT 5) "
        "SELECT text, copies FROM most JOIN sentences USING (sentence_id) ORDER BY copies DESC, token_start"
    )
    commonest = [(shortened("", row["text"], 200)[1], row["copies"]) for row in rows]
    settings = facts.run.header.settings
    text = "the text that was encoded" if settings["only_words"] or settings["limit"] else "the text"
    return Section(
        "Repeats",
        question="Does the corpus repeat itself?",
        answer=f"{percent(repeats.repeated_tokens / repeats.tokens)} of {text} is in sentences that came "
        "before. They weigh in the averages, but do not make any figure seem more certain.",
        method="Copies of a sentence were resampled together, and counted once in tests.",
        blocks=[
            str(repeats).removeprefix(WARNING).strip(),
            "All copies of a sentence are resampled together, with the input in which it first occurs. "
            "Tests count them once, and the segment null swaps their labels together.",
            Listing("The most frequent. The table `repeats` has all.", ("Sentence", "Copies"), commonest),
        ],
    )

"""The report's section on probes: where each target is best read, and whether that beats the word alone."""

from typing import Any

from matplotlib.ticker import PercentFormatter

from ...report.blocks import Block, Chart, Heading, Listing, Section, slug
from ...report.charts import GREEN, GREY, curve, new_chart
from ...report.facts import Facts
from ...report.numbers import Estimate, number
from ...report.papers import HEWITT
from ...report.verdicts import NOT_SHOWN, Verdict, judge
from ...store.manifests import Manifest
from ...wording import counted, listed, percent
from . import ACCURACY
from .design import units_named

Row = dict[str, Any]

_OF_RESULT = "target = $target AND selection IS NOT DISTINCT FROM $selection"
_CONFUSIONS = f"""
    SELECT actual, predicted, uses, uses / sum(uses) OVER (PARTITION BY actual) AS share
    FROM probe_confusions WHERE {_OF_RESULT} AND layer = $best
    QUALIFY actual <> predicted ORDER BY uses DESC, actual, predicted LIMIT 10
"""
_HOW_TO_READ = (
    "A probe is a simple formula that learns from some uses to tell a tag, a label or a number from the "
    "vector alone, and is then tried on other uses, which were held out. It is compared with always giving "
    "the same answer (the baseline), and with knowing only which word it is (the word alone). If it beats "
    "the word alone, the vector holds more than a word list from this corpus does: the context, or what the "
    "model knows of rare words. A probe shows what can be read off the vectors, and not that the model makes "
    "use of it."
)
_WORDS_NAMED = 5


def sections(facts: Facts) -> list[Section]:
    facts.rows("FROM probe LIMIT 0")  # a damaged result must not pass for none
    findings, answers, methods = [], [], []
    blocks: list[Block] = [_HOW_TO_READ]
    for result, rows in _results(facts):
        title, best = _title(result), _best(rows)
        findings.append(_finding(title, rows))
        answers.append(_answer(title, rows))
        folds = min(result.options["folds"], best["units"])
        methods.append(f"{title} ({best['space']} vectors, {folds} folds of whole {_units(best)})")
        blocks += [Heading(f"Reading {title}"), findings[-1], *result.notes]
        blocks += [_chart(title, rows), _by_layer(title, rows), _confusions(facts, title, best)]
    if not findings:
        return []
    section = Section(
        "Probes",
        findings,
        blocks,
        question="In which layer can a tag, a label or a number be read off the vectors?",
        answer=" ".join(answers),
        papers=(HEWITT,),
        method=f"We fitted cross-validated ridge probes, with control tasks {HEWITT.aside}, for "
        f"{listed(methods)}.",
    )
    return [section]


def brief(facts: Facts) -> list[Block]:
    blocks: list[Block] = []
    for result, rows in _results(facts):
        blocks += [_finding(_title(result), rows), _by_layer(_title(result), rows)]
    return blocks


def verdict_of(row: Row, rival: str) -> Verdict:
    """Judge whether a layer's probe beats the `baseline` or the `word` alone. One that is worse does not."""
    lead = row["accuracy"] - row["baseline" if rival == "baseline" else "word_accuracy"]
    estimate = Estimate(lead, row[f"over_{rival}_low"], row[f"over_{rival}_high"])
    verdict = judge(estimate, units=(row["units"], _units(row)))
    return NOT_SHOWN if verdict.shown and lead <= 0 else verdict


def _results(facts: Facts) -> list[tuple[Manifest, list[Row]]]:
    found = []
    for result in sorted(facts.results_of("probe"), key=_title):
        key = {name: result.options[name] for name in ("target", "selection")}
        found.append((result, facts.rows(f"FROM probe WHERE {_OF_RESULT} ORDER BY layer", **key)))
    return found


def _title(result: Manifest) -> str:
    settings = result.options
    details = []
    if settings["bins"]:
        details.append(f"bins {settings['bins']}")
    if words := [f"“{word}”" for word in settings["words"]]:
        details.append(f"for {listed(words) if len(words) <= _WORDS_NAMED else counted(len(words), 'word')}")
    if settings["where"]:
        details.append(f"where {settings['where']}")
    return str(settings["target"]) + (f" ({', '.join(details)})" if details else "")


def _best(rows: list[Row]) -> Row:
    return max(rows, key=lambda row: row["accuracy"])


def _units(row: Row) -> str:
    return units_named(row["held_out"])


def _baseline(row: Row) -> str:
    return "the commonest class" if row["measure"] == ACCURACY else "the mean"


def _answer(title: str, rows: list[Row]) -> str:
    best = _best(rows)
    readable = verdict_of(best, "baseline")
    if why_not := readable.why_not(f"Whether {title} can be read off the vectors"):
        return why_not
    if not readable.shown:
        return f"No layer is shown to give {title} better than guessing {_baseline(best)} does."
    where = f"{'best ' if len(rows) > 1 else ''}read in layer {best['layer']}"
    if tied := [str(row["layer"]) for row in rows if row is not best and not row["below_best"]]:
        where += f" (not clearly better than in {listed(tied)})"
    beats = "beats" if verdict_of(best, "word").shown else "is not shown to beat"
    return f"The target {title} is {where}, and there the vector {beats} the word alone."


def _finding(title: str, rows: list[Row]) -> str:
    best = _best(rows)
    score = Estimate(best["accuracy"], best["low"], best["high"])
    if best["measure"] == ACCURACY:
        figures = (
            f"the accuracy is {score.with_interval(percent)}, against {percent(best['word_accuracy'])} from "
            f"the word alone and {percent(best['baseline'])} for the commonest of "
            f"{best['classes']:,} classes."
        )
    else:
        figures = (
            f"R² is {score.with_interval()}, against {number(best['word_accuracy'])} from the word alone. "
            f"The answer for one use is off by {number(best['mean_error'])} on average, and always guessing "
            f"the median by {number(best['baseline_error'])}."
        )
    if (control := best["control_accuracy"]) is not None:
        figures += f" The control task gets {(percent if best['measure'] == ACCURACY else number)(control)}."
    return (
        f"{_answer(title, rows)} In layer {best['layer']}, on {best['uses']:,} uses in {best['units']:,} "
        f"{_units(best)} that were held out in turn, {figures}"
    )


def _chart(title: str, rows: list[Row]) -> Chart:
    first = rows[0]
    figure, axes = new_chart("layer", "accuracy" if first["measure"] == ACCURACY else "R²")
    curve(axes, [row | {"value": row["accuracy"]} for row in rows], "probe")
    controls = [row for row in rows if row["control_accuracy"] is not None]
    no_band = {"low": None, "high": None}
    curve(axes, [row | no_band | {"value": row["control_accuracy"]} for row in controls], "control task")
    axes.axhline(first["word_accuracy"], color=GREEN, linestyle="--", label="the word alone")
    axes.axhline(first["baseline"], color=GREY, linestyle=":", label=_baseline(first))
    if first["measure"] == ACCURACY:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=2)
    return Chart(
        f"probe_{slug(title)}", f"Reading {title} in each layer. The band is a 95% interval.", figure
    )


def _by_layer(title: str, rows: list[Row]) -> Listing:
    of_classes = rows[0]["measure"] == ACCURACY
    headings = {
        "layer": "Layer",
        "accuracy": "Accuracy" if of_classes else "R²",
        "low": "95% from",
        "high": "95% to",
    }
    headings |= {"balanced_accuracy": "Balanced accuracy"} if of_classes else {"mean_error": "Mean error"}
    headings |= {"control_accuracy": "Control task", "word_accuracy": "Word alone", "baseline": "Baseline"}
    rounded = [
        {name: None if row[name] is None else round(row[name], 3) for name in headings} for row in rows
    ]
    return Listing.of(f"The probe for {title}, with 95% intervals.", rounded, headings)


def _confusions(facts: Facts, title: str, best: Row) -> Listing:
    rows = facts.rows(_CONFUSIONS, target=best["target"], selection=best["selection"], best=best["layer"])
    return Listing.of(
        f"The commonest confusions of {title}, in layer {best['layer']}.",
        [row | {"share": percent(row["share"])} for row in rows],
        {"actual": "Class", "predicted": "Read as", "uses": "Uses", "share": "Of the class"},
    )

"""The report's section on cohesion by group: each grouping that `cohesion` was run with, against its null."""

from functools import partial
from typing import Any

import pyarrow as pa

from ...query.request import SPELLING
from ...query.sampling import draw
from ...report.blocks import Block, Chart, Examples, Heading, Listing, Section, slug
from ...report.charts import GREY, curve, new_chart
from ...report.facts import Facts
from ...report.numbers import Estimate
from ...report.papers import ROUSSEEUW
from ...report.verdicts import NOT_SHOWN, SHOWN, Verdict, unmeasurable
from ...store.manifests import Manifest
from ...wording import counted, in_space, listed, percent
from .. import examples
from .permutation import SIGNIFICANT

_METHOD = (
    "A word pulls its own centroid towards itself, most of all in a small group, so the figures here leave "
    "it out."
)
_OF_RESULT = "grouped_by = $grouped_by AND selection IS NOT DISTINCT FROM $selection"
_LEAST_WORDS, _LISTED, _WORDS_NAMED = 10, 20, 5
_MEMBERS = f"""
    WITH drawn AS (
        SELECT name, unnest(arg_min(token_id, {draw("token_id", 0)}, {examples.DRAWN})) AS token_start
        FROM group_silhouettes
        WHERE {_OF_RESULT} AND layer = $last AND list_contains($names, name) GROUP BY name
    )
    SELECT name, sentence_id, token_start AS token_id, max(token_count) AS token_count,
        min({{span}}_start) AS word_start, max({{span}}_end) AS word_end
    FROM drawn JOIN {{unit}} USING (token_start) GROUP BY name, sentence_id, token_start
    ORDER BY {draw("token_start", 0)}
"""
_HEADINGS = {
    "name": "Group",
    "words": "Words",
    "loo_mean_silhouette": "Silhouette",
    "nearest": "Nearest other group",
}


def sections(facts: Facts) -> list[Section]:
    facts.rows("FROM group_summary LIMIT 0")  # a damaged result must not pass for none
    results = facts.results_of("cohesion")
    if not results:
        return []
    findings, answers, methods = [], [], []
    blocks: list[Block] = [_METHOD]
    for result in sorted(results, key=_title):
        settings = result.options
        key = {name: settings[name] for name in ("grouped_by", "selection")}
        rows = facts.rows(f"FROM group_summary WHERE {_OF_RESULT} AND value NOT NULL ORDER BY layer", **key)
        last_layer = [row for row in rows if row["layer"] == rows[-1]["layer"]]
        findings.append(_finding(result, last_layer))
        answers.append(_answer(result, last_layer))
        shuffles = settings.get("permutations", settings["null_draws"])
        methods.append(f"{_title(result)}{in_space(settings['space'])} ({shuffles:,} shuffles)")
        blocks += [Heading(f"By {_title(result)}"), findings[-1], *result.notes]
        blocks += [*_by_layer(result, rows), _groups(facts, result, key)]
    section = Section(
        "Cohesion by group",
        findings,
        blocks,
        question="Do the words of one group, such as a part of speech, keep together?",
        answer=" ".join(answers),
        papers=(ROUSSEEUW,),
        method=f"We measured leave-one-out silhouettes {ROUSSEEUW.aside}, and tested the likeness within "
        f"groups by permutation, for words grouped by {listed(methods)}.",
    )
    return [section]


def _estimates(rows: list[dict[str, Any]]) -> dict[str, Estimate]:
    return {row["metric"]: Estimate(row["value"], row["low"], row["high"]) for row in rows}


def _shuffled(rows: list[dict[str, Any]]) -> str:
    """Name what was shuffled, in the plural."""
    name: str = rows[0]["shuffled"]
    return name if name in ("documents", "passages", "sentences", "words") else f"values of {name}"


def _verdict(result: Manifest, rows: list[dict[str, Any]]) -> Verdict:
    found = _estimates(rows)
    if "permutations" not in result.options:
        return unmeasurable("this result was stored without a test, which running `cohesion` again adds")
    if "loo_mean_silhouette" not in found:
        return unmeasurable("no group has two words outside of repeats")
    if "p_value" in found:
        return SHOWN if found["p_value"].value <= SIGNIFICANT else NOT_SHOWN
    if result.options["control"] and not found["tested_units"].value:
        return unmeasurable(f"the groups cannot be told apart from {listed(result.options['control'])}")
    return unmeasurable(f"the groups have too few {_shuffled(rows)} to tell them from chance")


def _how_much(verdict: Verdict) -> str:
    return "more" if verdict.shown else "not clearly more"


def _answer(result: Manifest, rows: list[dict[str, Any]]) -> str:
    found, verdict = _estimates(rows), _verdict(result, rows)
    if why_not := verdict.why_not(f"By {_title(result)}, that"):
        return why_not
    return (
        f"By {_title(result)}, {_how_much(verdict)} than by chance: "
        f"{percent(1 - found['loo_negative_share'].value)} lie nearest to their own of the "
        f"{found['groups']} groups."
    )


def _title(result: Manifest) -> str:
    """Name a result by its grouping and its uses, in words that can follow "by"."""
    settings = result.options
    title: str = settings["grouped_by"]
    if title in ("word", SPELLING) and settings["key"] != SPELLING:
        title += f" ({settings['key']})"
    if words := [f"“{word}”" for word in settings["words"]]:
        title += f", for {listed(words) if len(words) <= _WORDS_NAMED else counted(len(words), 'word')}"
    if settings["where"]:
        title += f", where {settings['where']}"
    if settings.get("control"):
        title += f", given {listed(settings['control'])}"
    return title


def _finding(result: Manifest, rows: list[dict[str, Any]]) -> str:
    found = _estimates(rows)
    if "loo_mean_silhouette" not in found:
        return (
            f"By {_title(result)}, no group has two words outside of repeats, so cohesion cannot be measured."
        )
    mean = found["loo_mean_silhouette"]
    finding = (
        f"By {_title(result)}, {found['words']} {rows[0]['unit']} fall into {found['groups']} groups. "
        f"In layer {rows[0]['layer']}{in_space(rows[0]['space'])}, with each left out of its own centroid, "
        f"the mean silhouette is {mean.with_interval()}, and "
        f"{percent(1 - found['loo_negative_share'].value)} lie nearest to their own group."
    )
    verdict = _verdict(result, rows)
    if why_not := verdict.why_not("Whether the groups keep together"):
        return f"{finding} {why_not}"
    null = found.get("null_loo_mean_silhouette")
    by_chance = f" Shuffled groups have a mean silhouette of {null}." if null else ""
    return (
        f"{finding}{by_chance} The groups keep together {_how_much(verdict)} than chance would have them "
        f"(p = {found['p_value'].value:.2g}, from shuffling {found['tested_units']} {_shuffled(rows)})."
    )


def _by_layer(result: Manifest, rows: list[dict[str, Any]]) -> list[Chart]:
    figure, axes = new_chart("layer", "mean silhouette, leaving the word out")
    for metric, label in {"loo_mean_silhouette": "observed", "null_loo_mean_silhouette": "shuffled"}.items():
        curve(axes, [row for row in rows if row["metric"] == metric], label)
    if not axes.lines:
        return []
    axes.legend()
    axes.axhline(0, color=GREY, linewidth=0.8)
    caption = f"Cohesion by {_title(result)}. A band is a 95% interval, or the range of the null."
    return [Chart(f"groups_by_{slug(_title(result))}", caption, figure)]


def _groups(facts: Facts, result: Manifest, key: dict[str, Any]) -> Listing:
    rows = facts.rows(
        f"FROM group_cohesion WHERE {_OF_RESULT} AND layer = $last AND loo_mean_silhouette NOT NULL "
        "QUALIFY words >= $least OR count(*) OVER () <= $listed ORDER BY loo_mean_silhouette DESC, name",
        **key,
        last=result.options["layers"][-1],
        least=_LEAST_WORDS,
        listed=_LISTED,
    )
    caption = f"Groups by {_title(result)}, the most coherent first."
    if len(rows) > _LISTED:
        caption = (
            f"The most and the least coherent groups by {_title(result)}, of {_LEAST_WORDS} words or more."
        )
        rows = rows[: _LISTED // 2] + rows[-_LISTED // 2 :]
    return Listing.of(caption, rows, _HEADINGS).leading("Group", partial(_members, facts, result, key))


def _members(facts: Facts, result: Manifest, key: dict[str, Any], names: list[str]) -> dict[str, Examples]:
    """Find a few of each group's words in their sentences."""
    unit, span = ("targets", "char") if result.options["unit"] == "targets" else ("words", "word")
    values = key | {"last": result.options["layers"][-1], "names": names}
    found = facts.database.columns(_MEMBERS.format(unit=unit, span=span), values)
    settings = result.options | {"layer": values["last"]}
    return examples.by_name(facts.run, found["name"].tolist(), pa.table(found), settings)

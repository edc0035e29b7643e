"""The report's section on each run that this one was compared with."""

import math
from typing import Any

import numpy as np

from ...report.blocks import Block, Chart, Heading, Listing, Section, slug
from ...report.charts import new_chart
from ...report.facts import Facts, column
from ...report.numbers import number
from ...report.papers import KORNBLITH
from ...store.manifests import Manifest
from ...wording import in_space, listed, percent
from ..examples import of_words

_METHOD = (
    "A few directions of large variance can decide CKA, which `--space standardized` lessens. A word's shift "
    "is 0 if its cosines with all other words rise and fall alike in both runs, and 1 if they are unrelated."
)
_LAST = "other = $other AND layer = $layer AND other_layer = $other_layer"
_MOVED = f"FROM word_shifts WHERE {_LAST} AND regexp_matches(word, '\\pL') ORDER BY shift DESC, word LIMIT 15"
# Below this, a shift is the rounding of the stored vectors.
_UNMOVED = 1e-5
_MOST_TICKS = 13


def sections(facts: Facts) -> list[Section]:
    facts.rows("FROM comparison LIMIT 0")  # a damaged result must not pass for none
    results = [result for result in facts.results_of("compare") if "comparison" in result.tables]
    findings, answers, methods, blocks = list[str](), list[str](), list[str](), list[Block]()
    for result in sorted(results, key=lambda result: result.options["other"]):
        other = result.options["other"]
        rows = facts.rows("FROM comparison WHERE other = $other ORDER BY layer, other_layer", other=other)
        moved = facts.rows(_MOVED, other=other, other_layer=rows[-1]["other_layer"])
        moved = [row for row in moved if (row["shift"] or 0) > _UNMOVED]
        findings.append(_finding(result, rows[-1], moved))
        answers.append(_answer(result, rows[-1]))
        methods.append(f"{result.options['other_model']}{in_space(result.options['space'])}")
        blocks += [
            Heading(f"With {other}"),
            findings[-1],
            *result.notes,
            _grid(result, rows),
            _figures(facts, other),
            _moved(other, moved).leading("Word", of_words(facts.run, unit="words")),
        ]
    section = Section(
        "Comparisons",
        findings,
        [_METHOD, *blocks],
        question="Does another model arrange the same words in the same way?",
        answer=" ".join(answers),
        papers=(KORNBLITH,),
        method=f"We compared the layers with those of {listed(methods)} on aligned words, by linear CKA "
        f"{KORNBLITH.aside} and by the overlap of each word's nearest neighbours.",
    )
    return [section] if results else []


def _answer(result: Manifest, last: dict[str, Any]) -> str:
    """Say in plain words how far the `last` stored layers agree."""
    other = f"{last['other']} ({result.options['other_model']})"
    if last["cka"] is None:
        return f"For {other}, that cannot be told."
    return (
        f"With {other}, the last stored layers agree by {number(last['cka'])}, where 1 is fully and chance "
        f"gives {number(last['chance_cka'])}."
    )


def brief(facts: Facts) -> list[Block]:
    """Return what the command prints: the findings, and the last comparison's figures and words."""
    return [block for section in sections(facts) for block in (*section.findings, *section.blocks[-2:])]


def _finding(result: Manifest, last: dict[str, Any], moved: list[dict[str, Any]]) -> str:
    """State the `last` stored layers' CKA and overlap, and the words that moved most."""
    layers = (
        f"layer {last['layer']} and layer {last['other_layer']} of {last['other']} "
        f"({result.options['other_model']})"
    )
    if last["cka"] is None:
        return f"The CKA of {layers} cannot be measured: the words of one of them all have the same vector."
    finding = (
        f"Over {last['words']:,} aligned words, {layers} have a CKA of {number(last['cka'])}"
        f"{in_space(last['space'])}, where chance gives {number(last['chance_cka'])}."
    )
    if last["overlap"] is not None:
        finding += (
            f" They share {percent(last['overlap'])} of a word's {result.options['top']} nearest neighbours, "
            f"where chance gives {percent(last['chance_overlap'])}."
        )
    return finding + (f" Moved most: {', '.join(row['word'] for row in moved[:5])}." if moved else "")


def _grid(result: Manifest, rows: list[dict[str, Any]]) -> Chart:
    """Draw the CKA of every pair of layers."""
    layers_here, other_layers = (sorted({row[name] for row in rows}) for name in ("layer", "other_layer"))
    figure, axes = new_chart("layer of the other run", "layer of this run")
    values = np.reshape(column(rows, "cka"), (len(layers_here), len(other_layers)))
    figure.colorbar(axes.imshow(values, vmin=0, vmax=1, origin="lower", aspect="auto"), label="CKA")
    for axis, layers in ((axes.xaxis, other_layers), (axes.yaxis, layers_here)):
        step = math.ceil(len(layers) / _MOST_TICKS)
        axis.set_ticks(range(0, len(layers), step), list(map(str, layers[::step])))
    other = result.options["other"]
    return Chart(f"cka_with_{slug(other)}", f"CKA with each layer of {other}.", figure)


def _figures(facts: Facts, other: str) -> Listing:
    """List both runs' headline figures side by side."""
    rows = facts.rows(
        "FROM compared_figures WHERE other = $other ORDER BY experiment <> 'geometry', experiment, metric",
        other=other,
    )
    return Listing(
        "The last stored layers side by side. To fill a blank, analyze that run and compare again.",
        ["Figure", "This run", other],
        [
            [f"{row['experiment']}: {row['metric'].replace('_', ' ')}{in_space(row['space'])}"]
            + [
                None if row[name] is None else _written(row["metric"], row[name])
                for name in ("value", "other_value")
            ]
            for row in rows
        ],
    )


def _written(metric: str, value: float) -> str:
    return percent(value) if metric.endswith("share") else number(value)


def _moved(other: str, rows: list[dict[str, Any]]) -> Listing:
    return Listing(
        "The words that moved most, with their nearest neighbours.",
        ["Word", "Count", "Shift", "In this run", f"In {other}"],
        [
            [row["word"], row["count"], number(row["shift"]), row["neighbors"], row["other_neighbors"]]
            for row in rows
        ],
    )

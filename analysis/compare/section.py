"""The report's section on each run that this one was compared with."""

import math
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np

from ...inputs.corpus.documents import WARNING
from ...query.columns import word_layer
from ...report.blocks import Block, Chart, Heading, Listing, Section, slug
from ...report.charts import curve, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate, number
from ...report.papers import KORNBLITH
from ...store.description import model_name
from ...store.manifests import Manifest
from ...wording import in_space, listed, percent
from ..examples import of_words

Row = dict[str, Any]

_METHOD = (
    "Layers are matched by their share of each model's depth. A word's shift is 0 if its cosines with all "
    "other words rise and fall alike in both runs, and 1 if they are unrelated. A content word has moved if "
    "its shift is clearly above the usual one of words like it in frequency, spelling and position."
)
_RAW = (
    f"{WARNING} This comparison is not standardized, so a few large dimensions can decide its figures. Run "
    "`compare` with its defaults."
)
_MOVED = """
    FROM word_shifts WHERE other = $other AND layer = $own_layer AND other_layer = $other_layer
        AND usual_shift NOT NULL ORDER BY shift - usual_shift DESC, word
"""
_WORDS_NAMED, _WORDS_LISTED = 5, 15
_MOST_TICKS, _AXIS_CHARACTERS = 13, 36


@dataclass(frozen=True)
class Comparison:
    """One stored comparison. `rows` has every pair of layers, and `matched` those of like depth.

    `lead` is the matched pair at the depth where words are studied, and `words` its ranked content words.
    """

    result: Manifest
    model: str
    rows: list[Row]
    matched: list[Row]
    lead: Row
    words: list[Row]

    @classmethod
    def of(cls, facts: Facts, result: Manifest) -> "Comparison":
        other = result.options["other"]
        rows = facts.rows("FROM comparison WHERE other = $other ORDER BY layer, other_layer", other=other)
        # Results of 1.0 and 1.1 do not mark their matched layers, and led with the last.
        matched = [row for row in rows if row["matched"]] or rows[-1:]
        usual = word_layer(facts.run, None)
        lead = min(reversed(matched), key=lambda row: abs(row["layer"] - usual))
        words = facts.rows(_MOVED, other=other, own_layer=lead["layer"], other_layer=lead["other_layer"])
        model = result.options.get("model") or model_name(facts.run.provenance["model"])
        return cls(result, model, rows, matched, lead, words)

    @property
    def other(self) -> str:
        """The name of the other run's folder."""
        return str(self.result.options["other"])

    @property
    def other_model(self) -> str:
        return str(self.result.options["other_model"])

    @property
    def axis_names(self) -> tuple[str, str]:
        """What a chart calls this run's model and the other's. Their runs tell two of one name apart."""
        own, other = self.model, self.other_model
        if own == other:
            own, other = f"{own} (this run)", f"{other} (run {self.other})"
        return fill(own, _AXIS_CHARACTERS), fill(other, _AXIS_CHARACTERS)

    @property
    def layers(self) -> str:
        """The leading pair of layers, in words."""
        return (
            f"layer {self.lead['layer']} of {self.model} and layer {self.lead['other_layer']} of "
            f"{self.other_model} (the run {self.other})"
        )

    @property
    def moved(self) -> list[Row]:
        return [row for row in self.words if row["moved"]]


def sections(facts: Facts) -> list[Section]:
    comparisons = _comparisons(facts)
    blocks: list[Block] = [_METHOD]
    for comparison in comparisons:
        blocks += [Heading(f"With {comparison.other}"), _finding(comparison), *comparison.result.notes]
        if len(comparison.matched) > 1:
            blocks.append(_curve(comparison))
        blocks += [_grid(comparison), *_listings(facts, comparison)]
    methods = [f"{found.other_model}{in_space(found.lead['space'])}" for found in comparisons]
    section = Section(
        "Comparisons",
        list(map(_finding, comparisons)),
        blocks,
        question="Does another model arrange the same words in the same way?",
        answer=" ".join(map(_answer, comparisons)),
        papers=(KORNBLITH,),
        method=f"We compared the layers with those of {listed(methods)} on aligned words, by linear CKA "
        f"{KORNBLITH.aside} and by the overlap of each word's nearest neighbours.",
    )
    return [section] if comparisons else []


def brief(facts: Facts) -> list[Block]:
    """Return what the command prints: the finding, the curve over layers, the words and the figures."""
    blocks: list[Block] = []
    for found in _comparisons(facts):
        blocks += [_finding(found), *_listings(facts, found)]
    return blocks


def _comparisons(facts: Facts) -> list[Comparison]:
    facts.rows("FROM comparison LIMIT 0")  # a damaged result must not pass for none
    results = [result for result in facts.results_of("compare") if "comparison" in result.tables]
    results.sort(key=lambda result: result.options["other"])
    return [Comparison.of(facts, result) for result in results]


def _answer(comparison: Comparison) -> str:
    """Say in plain words how far the leading layers agree."""
    lead, other = comparison.lead, f"{comparison.other_model} (the run {comparison.other})"
    if lead["cka"] is None:
        return f"For {other}, that cannot be measured here."
    return (
        f"Layer {lead['layer']} agrees with layer {lead['other_layer']} of {other} by {number(lead['cka'])}, "
        f"where 1 is fully and chance gives {number(lead['chance_cka'])}."
    )


def _finding(comparison: Comparison) -> str:
    """State the leading layers' CKA and overlap, the range over depths, and the words that moved."""
    lead = comparison.lead
    if lead["cka"] is None:
        return (
            f"The CKA of {comparison.layers} cannot be measured here: the words of one of them all have the "
            "same vector."
        )
    estimate = _cka(lead)
    interval = f" (95% interval {estimate.span()}, over {lead['unit']})" if estimate.span() else ""
    sentences = [
        f"Over {lead['words']:,} aligned words, {comparison.layers} have a CKA of {estimate}{interval}"
        f"{in_space(lead['space'])}, where chance gives {number(lead['chance_cka'])}."
    ]
    if lead["overlap"] is not None:
        sentences.append(
            f"They share {percent(lead['overlap'])} of a word's {comparison.result.options['top']} nearest "
            f"neighbours, where chance gives {percent(lead['chance_overlap'])}."
        )
    values = [row["cka"] for row in comparison.matched if row["cka"] is not None]
    if len(values) > 1:
        sentences.append(
            f"At {len(values)} matched depths, the CKA is between {number(min(values))} and "
            f"{number(max(values))}."
        )
    if comparison.moved:
        named = ", ".join(row["word"] for row in comparison.moved[:_WORDS_NAMED])
        sentences.append(
            f"Of {len(comparison.words):,} content words, {len(comparison.moved):,} moved clearly more than "
            f"comparable ones. Moved most: {named}."
        )
    elif comparison.words:
        sentences.append(
            f"Of {len(comparison.words):,} content words, none moved clearly more than comparable ones."
        )
    if lead["space"] != "standardized":
        sentences.append(_RAW)
    return " ".join(sentences)


def _cka(row: Row) -> Estimate:
    return Estimate(row["cka"], row["low"], row["high"])


def _curve(comparison: Comparison) -> Chart:
    """Draw the CKA of the layers of like depth."""
    own_model, other_model = comparison.axis_names
    figure, axes = new_chart(f"layer of {own_model}", f"CKA with\n{other_model}")
    curve(axes, [row | {"value": row["cka"]} for row in comparison.matched], "CKA")
    layers, chances = (column(comparison.matched, name) for name in ("layer", "chance_cka"))
    axes.plot(layers, chances, ":", label="chance")
    axes.set_ylim(0, 1.02)
    axes.legend()
    caption = f"CKA with the layer of like depth in {comparison.other}, and its 95% interval."
    return Chart(f"cka_by_depth_{slug(comparison.other)}", caption, figure)


def _grid(comparison: Comparison) -> Chart:
    """Draw the CKA of every pair of layers."""
    rows, other = comparison.rows, comparison.other
    layers_here, other_layers = (sorted({row[name] for row in rows}) for name in ("layer", "other_layer"))
    own_model, other_model = comparison.axis_names
    figure, axes = new_chart(f"layer of {other_model}", f"layer of\n{own_model}")
    values = np.reshape(column(rows, "cka"), (len(layers_here), len(other_layers)))
    figure.colorbar(axes.imshow(values, vmin=0, vmax=1, origin="lower", aspect="auto"), label="CKA")
    for axis, layers in ((axes.xaxis, other_layers), (axes.yaxis, layers_here)):
        step = math.ceil(len(layers) / _MOST_TICKS)
        axis.set_ticks(range(0, len(layers), step), list(map(str, layers[::step])))
    return Chart(
        f"cka_with_{slug(other)}",
        f"CKA of every pair of layers, with the run {other}. Yellow is most alike.",
        figure,
    )


def _listings(facts: Facts, comparison: Comparison) -> list[Listing]:
    settings = {
        "unit": "words",
        "layer": comparison.lead["layer"],
        "pool": comparison.result.options.get("pool"),
    }
    moved = _moved(comparison).leading("Word", of_words(facts.run, settings))
    return [_depths(comparison), moved, _figures(facts, comparison)]


def _depths(comparison: Comparison) -> Listing:
    """List the curve over the layers of like depth. A single pair is in the finding already."""
    rows = [
        [
            row["layer"],
            row["other_layer"],
            None if row["cka"] is None else number(row["cka"]),
            _cka(row).span(),
            None if row["cka"] is None else number(row["chance_cka"]),
            None if row["overlap"] is None else percent(row["overlap"]),
        ]
        for row in comparison.matched
    ]
    return Listing(
        f"The layers of {comparison.model}, with those of like depth in {comparison.other_model}.",
        ["Layer", "Other layer", "CKA", "95% interval", "By chance", "Shared neighbours"],
        rows if len(rows) > 1 else [],
    )


def _figures(facts: Facts, comparison: Comparison) -> Listing:
    """List both runs' headline figures side by side."""
    rows = facts.rows(
        "FROM compared_figures WHERE other = $other ORDER BY experiment <> 'geometry', experiment, metric",
        other=comparison.other,
    )
    return Listing(
        "The last stored layers, side by side. To fill a blank, analyze that run and compare again.",
        ["Figure", "This run", comparison.other],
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


def _moved(comparison: Comparison) -> Listing:
    rows = [
        [
            row["word"],
            row["count"],
            number(row["shift"]),
            Estimate(row["shift"], row["low"], row["high"]).span(),
            number(row["usual_shift"]),
            row["neighbors"],
            row["other_neighbors"],
        ]
        for row in comparison.moved[:_WORDS_LISTED]
    ]
    return Listing(
        f"The words that moved most between {comparison.layers}, with their nearest neighbours.",
        ["Word", "Uses", "Shift", "95% interval", "Usual shift", "In this run", f"In {comparison.other}"],
        rows,
    )

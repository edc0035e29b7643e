"""MaPP's figures. A line or a solid bar is the lower bound, and the pale part above it is unjudged."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...report.blocks import Chart
from ...report.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, new_chart
from ...report.facts import column

Rows = list[dict[str, Any]]

METHODS = {
    "vanilla": "plain word",
    "pseudoword": "pseudoword",
    "summed": "summed loss",
    "mean": "mean of pseudowords",
}
_COLOURS = {"vanilla": GREY, "pseudoword": BLUE, "summed": BLUE, "mean": GREEN}
_VERDICTS = {
    "sense_a": ("sense A", "o-", BLUE),
    "sense_b": ("sense B", "s-", ORANGE),
    "neither": ("neither", "^-", RED),
    "both_senses": ("both", "v-", PURPLE),
    "unjudged": ("unjudged", ":", GREY),
}
_PALE = 0.25


def accuracy_chart(experiment: str, rows: Rows) -> Chart:
    figure, axes = _shares("predictions counted", "in the sense")
    methods = [method for method in METHODS if any(row["method"] == method for row in rows)]
    tops, width = sorted({row["top"] for row in rows}), 0.8 / len(methods)
    for number, method in enumerate(methods):
        ours = [row for row in rows if row["method"] == method]
        places = np.arange(len(tops)) - 0.4 + (number + 0.5) * width
        axes.bar(places, column(ours, "upper"), width, color=_COLOURS[method], alpha=_PALE)
        axes.bar(places, column(ours, "lower"), width, color=_COLOURS[method], label=METHODS[method])
    axes.set_xticks(range(len(tops)), [f"top {top}" for top in tops])
    figure.legend(loc="outside upper center", ncols=3)
    caption = f"{experiment.capitalize()}: predictions in the probe's sense. The pale part is unjudged."
    return Chart(f"mapp_{experiment}", caption, figure)


def interpolation_chart(top: int, rows: Rows) -> Chart:
    figure, axes = _shares("alpha, the weight of sense B's pseudoword", f"of the top {top}")
    for name, (label, style, colour) in _VERDICTS.items():
        if name in ("sense_a", "sense_b", "neither") or any(column(rows, name)):
            axes.plot(column(rows, "alpha"), column(rows, name), style, color=colour, label=label)
    figure.legend(loc="outside upper center", ncols=3)
    caption = (
        f"Interpolation: the senses of the top {top}, averaged over {rows[0]['pairs']:,} minimal pair(s)."
    )
    return Chart(f"mapp_interpolation_top_{top}", caption, figure)


def perturbation_chart(accuracy: Rows, voids: Rows) -> Chart:
    figure, axes = _shares("epsilon, the cosine distance from the pseudoword", "share")
    for rows, label, colour in (
        (accuracy, "top 5 in the sense", BLUE),
        (voids, "vectors that are voids", RED),
    ):
        epsilons, lower = column(rows, "epsilon"), column(rows, "lower")
        axes.fill_between(epsilons, lower, column(rows, "upper"), color=colour, alpha=_PALE, linewidth=0)
        axes.plot(epsilons, lower, "o-", color=colour, label=label)
    figure.legend(loc="outside upper center", ncols=2)
    caption = "Perturbation: accuracy and voids by epsilon. A band shows what the unjudged words could add."
    return Chart("mapp_perturbation", caption, figure)


def _shares(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure, axes = new_chart(x_label, y_label)
    axes.set_ylim(0, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes

"""MaPP's figures. A line or a solid bar is the lower bound. Where no prediction is judged there is none."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from ...report.blocks import Chart
from ...report.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, new_chart
from ...report.facts import column
from ...wording import counted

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
    """What is unjudged is an empty outline: a filled bar would read as a score."""
    figure, axes = _shares("predictions counted", "in the sense")
    methods = [method for method in METHODS if any(row["method"] == method for row in rows)]
    tops, width = sorted({row["top"] for row in rows}), 0.8 / len(methods)
    for number, method in enumerate(methods):
        ours = [row for row in rows if row["method"] == method]
        places = np.arange(len(tops)) - 0.4 + (number + 0.5) * width
        lower, upper = (_judged(ours, bound) for bound in ("lower", "upper"))
        outline: dict[str, Any] = {"fill": False, "edgecolor": _COLOURS[method], "linestyle": ":"}
        axes.bar(places, upper - lower, width * 0.9, lower, **outline)
        axes.bar(places, lower, width * 0.9, color=_COLOURS[method], label=METHODS[method])
        for place in places[np.isnan(lower)]:
            axes.text(place, 0.03, "none judged", color=GREY, rotation=90, horizontalalignment="center")
    axes.set_xlim(-0.5, len(tops) - 0.5)
    axes.set_xticks(range(len(tops)), [f"top {top}" for top in tops])
    figure.legend(loc="outside upper center", ncols=3)
    caption = (
        f"{experiment.capitalize()}: predictions judged to be in the probe's sense. The dotted outline is "
        "what the unjudged words could add."
    )
    return Chart(f"mapp_{experiment}", caption, figure)


def interpolation_chart(top: int, rows: Rows) -> Chart:
    figure, axes = _shares("alpha, the weight of sense B's pseudoword", f"of the top {top}")
    for name, (label, style, colour) in _VERDICTS.items():
        if name in ("sense_a", "sense_b", "neither") or any(column(rows, name)):
            shares = [row[name] if row["unjudged"] < 1 or name == "unjudged" else np.nan for row in rows]
            axes.plot(column(rows, "alpha"), shares, style, color=colour, label=label)
    figure.legend(loc="outside upper center", ncols=3)
    pairs = counted(rows[0]["pairs"], "minimal pair")
    caption = f"Interpolation: the senses of the top {top}, averaged over {pairs}."
    return Chart(f"mapp_interpolation_top_{top}", caption, figure)


def perturbation_chart(accuracy: Rows, voids: Rows) -> Chart:
    figure, axes = _shares("epsilon, the cosine distance from the pseudoword", "share")
    for rows, label, colour in (
        (accuracy, "top 5 in the sense", BLUE),
        (voids, "vectors that are voids", RED),
    ):
        epsilons, lower = column(rows, "epsilon"), _judged(rows, "lower")
        axes.fill_between(epsilons, lower, _judged(rows, "upper"), color=colour, alpha=_PALE, linewidth=0)
        axes.plot(epsilons, lower, "o-", color=colour, label=label)
    figure.legend(loc="outside upper center", ncols=2)
    caption = "Perturbation: accuracy and voids by epsilon. A band shows what the unjudged words could add."
    return Chart("mapp_perturbation", caption, figure)


def _judged(rows: Rows, bound: str) -> NDArray[np.float64]:
    """Bounds of 0 and 1 say nothing, and leave a gap."""
    return np.array([row[bound] if row["upper"] - row["lower"] < 1 else np.nan for row in rows])


def _shares(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure, axes = new_chart(x_label, y_label)
    axes.set_ylim(0, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes

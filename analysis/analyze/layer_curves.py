"""The headline figures as curves, where several layers are stored."""

from ...report.blocks import Chart, Section
from ...report.charts import curve, new_chart
from ...report.facts import Facts

_TITLE = "By layer"
# An experiment's axis, its caption, and the metrics to draw.
_CURVES = {
    "cohesion": (
        "mean silhouette",
        "Cohesion by layer.",
        {"mean_silhouette": "as in the paper", "loo_mean_silhouette": "token left out of its centroid"},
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
            "anisotropy": "any two tokens",
        },
    ),
}


def section(facts: Facts) -> Section:
    if len(facts.run.layers) < 2:
        return Section(_TITLE)
    opening = "Layer 0 is the embedding layer's output. A band is a 95% interval, or the range of the null."
    if not (charts := [chart for name in _CURVES for chart in _curves(facts, name)]):
        return Section(_TITLE)
    question = "How do the figures change from layer to layer?"
    return Section(_TITLE, blocks=[opening, *charts], question=question, answer=_answer(facts))


def _answer(facts: Facts) -> str:
    rows = facts.rows(
        "FROM summary WHERE experiment = 'cohesion' AND metric = 'loo_mean_silhouette' AND value NOT NULL "
        "ORDER BY value, layer"
    )
    if len(rows) < 2:
        return "The charts show what could be measured in each stored layer."
    most, least = rows[-1]["layer"], rows[0]["layer"]
    return f"A word's uses keep together most in layer {most}, and least in layer {least}."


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

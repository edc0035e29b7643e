"""Gives groups of uses their colours and shapes, and draws their points."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...query.groups import Groups
from ...query.numerics import Floats, Integers
from ...query.occurrences import Occurrences
from ...report.charts import COLOURS, GREY, new_chart

NONE = "(none)"
# Each colour comes with a shape, so that none is told by its colour alone. They have Bokeh's names, which
# the explorer uses, and Matplotlib's.
_MARKERS = {
    "circle": "o",
    "square": "s",
    "triangle": "^",
    "diamond": "D",
    "inverted_triangle": "v",
    "plus": "P",
    "star": "*",
}
_HUES = [colour for colour in COLOURS if colour != GREY]
_PALE = "#b4b9c2"
_MOST_STYLES, _MOST_SHADES = 2 * len(_HUES), len(_MARKERS)
_LONGEST_VALUE, _LONGEST_IN_LEGEND = 200, 30
# A legend with a longer name stands below the map, which it would otherwise squeeze.
_LONGEST_BESIDE = 20
# With more points than this, a file of lines and curves gets too heavy to open.
_MOST_AS_CURVES = 20_000
# A gap parts two periods if it is over this many usual steps, and wider than a shade's share of the whole.
_GAP_STEPS = 3
_TITLE_INCHES = 0.3


@dataclass(frozen=True)
class Style:
    """An entry of a map's legend."""

    name: str
    colour: str
    marker: str


@dataclass(frozen=True)
class Colouring:
    """A way to colour a map's points, and to filter them. `role` says what it is of, whatever its `name`.

    `codes` has each use's place in `values`, and `style_of` each value's place in `styles`. `numbers` has
    each value as a number, where there are too many to list. Clusters have the `layer` of their finding.
    Labels have the places of the uses to which they were `spread`.
    """

    name: str
    role: str
    values: list[str]
    codes: list[int]
    styles: list[Style]
    style_of: list[int]
    numbers: list[float | None] | None = None
    layer: int | None = None
    spread: Sequence[int] = ()

    @property
    def title(self) -> str:
        """The legend's heading."""
        return brief(self.name) if self.layer is None else f"cluster in\nlayer {self.layer}"


def colour_groups(groups: Groups[Occurrences], role: str = "field") -> Colouring:
    """Colour the groups of a `groupby`.

    Numbers and dates get shades of one scale. Of too many names, the commonest get a colour each.
    """
    names = [name[:_LONGEST_VALUE] for name in groups.names]
    sizes = np.array(list(groups.sizes.values()), np.int64)
    numbers: list[float | None] | None = None
    if groups.ordered and len(names) > 2:
        styles, style_of = _shades(names, sizes)
        if len(names) > _MOST_SHADES:
            with suppress(ValueError):  # dates and bins are listed
                numbers = [float(name) for name in names]
    else:
        commonest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_STYLES])
        styles, style_of = _hues(names, commonest.tolist())
    colouring = Colouring(groups.grouping.name, role, names, groups.codes.tolist(), styles, style_of, numbers)
    return _with_missing(colouring)


def colour_names(name: str, names: Sequence[str | None], order: Sequence[str], role: str = "") -> Colouring:
    """Colour uses by the `names` that they have been given, such as their clusters, in this `order`."""
    present = Counter(names)
    values = [value for value in order if value in present]
    places: dict[str | None, int] = {value: place for place, value in enumerate(values)}
    codes = [places.get(value, -1) for value in names]
    styles, style_of = _hues(values, list(range(len(values)))[:_MOST_STYLES])
    return _with_missing(Colouring(name, role or name, values, codes, styles, style_of))


def cluster_name(sense: int, name: str | None) -> str:
    """Show a cluster by its number and, if it has one, the model's name for it: `2: law, solicitor`."""
    return f"{sense}: {name}" if name else str(sense)


def scatter(
    points: Floats,
    colouring: Colouring,
    title: str,
    below: str,
    shown: Integers | None = None,
    panels: Colouring | None = None,
) -> Figure:
    """Draw the points, or those that are `shown`, with some text `below`. Call it in `chart_style`.

    Labels that were spread are hollow. Each value of `panels` gets a panel, and all show the same plane.
    """
    shown = np.arange(len(points)) if shown is None else shown
    figure, axes = new_chart("", "")
    axes.set_xlabel(below, loc="left", fontsize="small")  # it may run on below the legend
    figure.set_figheight(figure.get_figheight() + 0.17 * max(below.count("\n") - 1, 0))
    parts = [(axes, title, shown)]
    if panels and len(shown):
        parts = _panels(figure, axes, panels, shown)
    size = float(np.clip(600 / np.sqrt(max(len(shown), 1) * len(parts)), 2, 22))
    kinds = _kinds(colouring, shown)
    for panel, name, places in parts:
        for _, style, is_hollow, members in kinds:
            # Many hollow points look filled, so the given labels among them have a black edge too.
            is_edged = bool(colouring.spread) and style.name != NONE
            drawn = points[np.intersect1d(members, places)]
            panel.scatter(
                drawn[:, 0],
                drawn[:, 1],
                s=size,
                facecolors="none" if is_hollow else style.colour,
                edgecolors=style.colour if is_hollow else "black",
                marker=_MARKERS[style.marker],
                alpha=0.5 if is_hollow else 0.8,
                linewidths=np.sqrt(size) / 7 if is_edged else 0,
                zorder=0 if style.name == NONE else 1 if is_hollow else 2,
                rasterized=len(shown) > _MOST_AS_CURVES,
            )
        panel.update_datalim(points[shown])
        panel.autoscale_view()
        panel.set(xticks=[], yticks=[], title=name)
        panel.spines[:].set(visible=True, color="#d1d5db")
        panel.set_aspect("equal", adjustable="datalim")
    if kinds and (len(colouring.styles) > 1 or colouring.spread):
        _add_legend(figure, colouring, kinds, is_below=len(parts) > 1 or bool(colouring.spread))
    return figure


class _Kind(NamedTuple):
    """The points that are drawn alike, with their `name` in the legend."""

    name: str
    style: Style
    is_hollow: bool
    members: Integers


def _kinds(colouring: Colouring, shown: Integers) -> list[_Kind]:
    """Sort the uses by their style, and those of a label by whether it was given or spread."""
    styles = np.take(colouring.style_of, colouring.codes)[shown]
    is_spread = np.isin(shown, colouring.spread)
    kinds = []
    for number, style in enumerate(colouring.styles):
        for is_hollow, source in ((False, "given"), (True, "spread")):
            members = shown[(styles == number) & (is_spread == is_hollow)]
            name = brief(style.name)
            if colouring.spread and style.name != NONE:
                name += f", {source}"
            if len(members):
                kinds.append(_Kind(name, style, is_hollow, members))
    return kinds


def _panels(
    figure: Figure, whole: Axes, panels: Colouring, shown: Integers
) -> list[tuple[Axes, str, Integers]]:
    """Fill these axes with a panel for each value that is shown. Each comes with its name and its uses."""
    codes = np.take(panels.codes, shown)
    present = np.unique(codes).tolist()
    columns = min(len(present), 2)
    rows = ceil(len(present) / columns)
    figure.set_figheight(figure.get_figheight() + 1.6 * max(rows - 2, 0))
    # The outer axes keep only the text below them.
    whole.set(xticks=[], yticks=[], frame_on=False)
    parts = []
    for number, code in enumerate(present):
        row, column = divmod(number, columns)
        height = 1 / rows - _TITLE_INCHES / (figure.get_figheight() - 1)
        bounds = ((column + 0.02) / columns, 1 - (row + 1) / rows, 0.96 / columns, height)
        parts.append((whole.inset_axes(bounds), brief(panels.values[code]), shown[codes == code]))
    return parts


def _add_legend(figure: Figure, colouring: Colouring, kinds: list[_Kind], *, is_below: bool) -> None:
    handles = [
        Line2D(
            [],
            [],
            linestyle="none",
            marker=_MARKERS[style.marker],
            markersize=4.7,
            color=style.colour,
            markerfacecolor="none" if is_hollow else style.colour,
            markeredgecolor=style.colour if is_hollow else "black",
            markeredgewidth=0.7 if colouring.spread and style.name != NONE else 0,
            label=f" {name} ({len(members):,})",  # the space keeps `_a` in the legend
        )
        for name, style, is_hollow, members in kinds
    ]
    layout: dict[str, Any] = {"loc": "outside right upper"}
    if is_below or max(len(kind.name) for kind in kinds) > _LONGEST_BESIDE:
        layout = {"loc": "outside lower center", "ncols": 2, "fontsize": "x-small"}
        figure.set_figheight(figure.get_figheight() + 0.3 + 0.08 * len(kinds))
    figure.legend(handles=handles, title=colouring.title, **layout)


def brief(name: str) -> str:
    """Shorten a name to fit a figure."""
    return name if len(name) <= _LONGEST_IN_LEGEND else name[:_LONGEST_IN_LEGEND] + "…"


def _hues(values: list[str], chosen: list[int]) -> tuple[list[Style], list[int]]:
    """Give each `chosen` value a style of its own, and all others one grey. Returns `styles`, `style_of`."""
    markers = list(_MARKERS)
    styles, style_of = [], [len(chosen)] * len(values)
    for number, place in enumerate(chosen):
        lap, hue = divmod(number, len(_HUES))
        styles.append(Style(values[place], _HUES[hue], markers[(hue + 3 * lap) % len(markers)]))
        style_of[place] = number
    if len(chosen) < len(values):
        styles.append(Style("others", GREY, "circle"))
    return styles, style_of


def _shades(values: list[str], sizes: Integers) -> tuple[list[Style], list[int]]:
    """Shade ordered values. Too many are joined into stretches."""
    stretches = _stretches(values, sizes) if len(values) > _MOST_SHADES else np.arange(len(values))
    _, firsts, style_of = np.unique(stretches, return_index=True, return_inverse=True)
    lasts = [*(firsts[1:] - 1), len(values) - 1]
    shades = colormaps["viridis"](np.linspace(0, 0.9, len(firsts)))
    styles = []
    for first, last, shade, marker in zip(firsts, lasts, shades, _MARKERS, strict=False):
        name = values[first] if first == last else f"{values[first]} to {values[last]}"
        styles.append(Style(name, to_hex(shade), marker))
    return styles, style_of.tolist()


def _stretches(values: list[str], sizes: Integers) -> Integers:
    """Number each value's stretch. None spans a gap, and those of a period hold about as many uses each."""
    steps = np.diff(_positions(values))
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else np.inf
    gaps = np.flatnonzero((steps > _GAP_STEPS * usual) & (steps > np.abs(steps).sum() / _MOST_SHADES))
    periods = np.split(sizes, gaps + 1)
    shades = [1] * len(periods)
    for _ in range(_MOST_SHADES - len(periods)):
        loads = [
            period.sum() / count if count < len(period) else 0
            for period, count in zip(periods, shades, strict=True)
        ]
        shades[int(np.argmax(loads))] += 1
    stretches = []
    for number, (period, count) in enumerate(zip(periods, shades, strict=True)):
        middles = (np.cumsum(period) - period / 2) / period.sum()
        stretches.append(number * _MOST_SHADES + (middles * count).astype(np.int64))
    return np.concatenate(stretches)


def _positions(values: list[str]) -> Floats:
    """Place ordered values on a line: numbers, dates, or bins such as `1860s`. Others are evenly spaced."""
    with suppress(ValueError):
        return np.array(values, np.float64)
    if all(re.fullmatch(r"\d{4}(-\d\d){0,2}", value) for value in values):
        with suppress(ValueError):
            return np.array(values, "datetime64[D]").astype(np.float64)
    starts = [found[0] for value in values if (found := re.match(r"-?\d+(\.\d+)?", value))]
    return np.array(starts if len(starts) == len(values) else range(len(values)), np.float64)


def _with_missing(colouring: Colouring) -> Colouring:
    """Give the uses that are in no group, whose code is -1, a pale last entry."""
    if -1 not in colouring.codes:
        return colouring
    return Colouring(
        colouring.name,
        colouring.role,
        [*colouring.values, NONE],
        [len(colouring.values) if code < 0 else code for code in colouring.codes],
        [*colouring.styles, Style(NONE, _PALE, "circle")],
        [*colouring.style_of, len(colouring.styles)],
        colouring.numbers and [*colouring.numbers, None],
    )

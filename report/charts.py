"""Gives all charts one look, and saves them as files."""

import hashlib
import io
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator

from ..compute.progress import note
from ..store.header import digest, version
from ..store.location import Location
from .blocks import Chart, Line
from .facts import Facts, column

# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
GREY = "#6b7280"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, "#000000")
USUAL_INCHES = 4.8

# For the scripts that Matplotlib's own font lacks: those of Linux, macOS and Windows.
_MORE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI")
_NO_GLYPH = "Glyph .* missing from font"
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": ["sans-serif", *filter(set(get_font_names()).__contains__, _MORE_FONTS)],
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # TrueType, which publishers ask for
    "svg.hashsalt": "bertspace",  # the same results give the same file
    "text.parse_math": False,  # a user's `$` is a dollar sign
    "text.usetex": False,
}
# The settings are the whole process's, and the explorer draws in threads.
_STYLING = threading.RLock()
_REPORT_FORMATS = ("svg", "png")


@contextmanager
def chart_style(text_scale: float = 1) -> Iterator[None]:
    """Apply the common look. A figure must be both made and saved inside this."""
    sizes: dict[Any, Any] = {"font.size": 10 * text_scale, "legend.fontsize": 9 * text_scale}
    with _STYLING, matplotlib.rc_context(_STYLE | sizes), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _NO_GLYPH)
        yield


class _Shown(Figure):
    """A figure that a notebook draws even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        with chart_style():
            return saved(self, "png", dpi=120)


def new_chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """Make a figure with one panel, as wide as a paper's column and legible on a phone."""
    figure = _Shown(figsize=(USUAL_INCHES, 3.3), layout="constrained")
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def curve(axes: Axes, rows: list[dict[str, Any]], label: str, style: str = "o-") -> None:
    """Plot the rows' `value` by their `layer`, with a band from `low` to `high`."""
    if rows:
        layers, values, low, high = (column(rows, name) for name in ("layer", "value", "low", "high"))
        (line,) = axes.plot(layers, values, style, label=label)
        axes.fill_between(layers, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def logarithmic(axis: Axis) -> None:
    """Make an axis logarithmic, with plain labels. Matplotlib's own need its parser of formulas."""
    axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
    axis.set_major_formatter(FuncFormatter(lambda value, _: _short(value)))
    axis.set_minor_formatter(FuncFormatter(lambda value, _: _minor(axis, value)))


def lay_out(figure: Figure) -> None:
    """Settle the layout for good, so that saving the figure draws it once and measures nothing again."""
    FigureCanvasAgg(figure)
    for axis in [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]:
        if axis.get_scale() == "log":  # it would make ticks for whole powers of ten that are out of view
            low, high = sorted(axis.get_view_interval())
            axis.set_minor_locator(FixedLocator([at for at in axis.get_minorticklocs() if low <= at <= high]))
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)


def saved(figure: Figure, format: str, dpi: int = 200) -> bytes:
    """Return a figure as an `svg`, `pdf` or `png` file. It has no date, and so is the same each time."""
    buffer = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    figure.savefig(buffer, format=format, dpi=dpi, metadata=undated.get(format))
    return buffer.getvalue()


def saved_for_print(figure: Figure, format: str) -> bytes:
    """Return a figure's file at a printer's resolution, with a note if a font lacks some character."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.filterwarnings("always", _NO_GLYPH)
        content = saved(figure, format, dpi=300)
    if any(re.match(_NO_GLYPH, str(warning.message)) for warning in heard):
        note("Warning: some characters are drawn as boxes, for want of a font. See docs/exports.md.")
    return content


@dataclass(frozen=True)
class ChartFiles:
    """Collects the `files` of a report's charts. Drawing is slow, so a file that still holds is kept.

    A chart's seal is a digest of its files and of the results that they were drawn from. A page lists its
    `seals`, so a file holds if its seal is in the `earlier_page`. `points` has each chart's, as `_placed`.
    """

    run: Location
    earlier_page: bytes
    files: dict[str, bytes] = field(default_factory=dict)
    seals: list[str] = field(default_factory=list)
    points: dict[str, list[tuple[float, float, Line]]] = field(default_factory=dict)

    def add(self, charts: Iterable[Chart], facts: Facts) -> None:
        """Add charts that have just been made from these `facts`."""
        basis: list[object] = [version("bertspace"), version("matplotlib"), facts.run.header.fingerprints]
        for result in facts.results.values():
            if facts.tables_read.intersection(result.tables):
                basis.append([result.name, result.options, [part.sha256 for part in result.parts]])
        for chart in charts:
            names = [f"{chart.name}.{format}" for format in _REPORT_FORMATS]
            files = self._stored(names)
            is_kept = _seal(basis, chart, files).encode() in self.earlier_page
            if chart.points or not is_kept:
                lay_out(chart.figure)
                self.points[chart.name] = _placed(chart)
            if not is_kept:
                files = [saved(chart.figure, format) for format in _REPORT_FORMATS]
            self.files.update(zip(names, files, strict=True))
            self.seals.append(_seal(basis, chart, files))

    def _stored(self, names: list[str]) -> list[bytes]:
        with suppress(FileNotFoundError):
            return [(self.run / f"figures/{name}").read_bytes() for name in names if self.earlier_page]
        return []


def _minor(axis: Axis, value: float) -> str:
    """Label some minor ticks of a short logarithmic axis, which would otherwise have one label or none."""
    low, high = sorted(axis.get_view_interval())
    for most_ratio, first_digits in ((3, "123456789"), (10, "2357"), (300, "25")):
        if high < most_ratio * low:
            return _short(value) if f"{value:e}"[0] in first_digits else ""
    return ""


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _placed(chart: Chart) -> list[tuple[float, float, Line]]:
    """Return a chart's points in percent of its width from the left, and of its height from the top."""
    if not chart.points:
        return []
    axes = chart.figure.axes[0]
    axes.apply_aspect()
    shares = (axes.transData - chart.figure.transFigure).transform([(x, y) for x, y, _ in chart.points])
    return [
        (round(100 * x, 2), round(100 - 100 * y, 2), line)
        for (x, y), (_, _, line) in zip(shares, chart.points, strict=True)
    ]


def _seal(basis: object, chart: Chart, files: list[bytes]) -> str:
    contents = [hashlib.sha256(content).hexdigest() for content in files]
    return digest([basis, chart.name, chart.caption, contents])[:24]

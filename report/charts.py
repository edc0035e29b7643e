"""The figures' common look, and their files."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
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
from .facts import column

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


@contextmanager
def chart_style(text_scale: float = 1) -> Iterator[None]:
    """Figures are made and saved inside this."""
    sizes: dict[Any, Any] = {"font.size": 10 * text_scale, "legend.fontsize": 9 * text_scale}
    with _STYLING, matplotlib.rc_context(_STYLE | sizes), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _NO_GLYPH)
        yield


class _Shown(Figure):
    """A notebook draws it even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        with chart_style():
            return saved(self, "png", dpi=120)


def new_chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """One panel, as wide as a paper's column and legible on a phone."""
    figure = _Shown(figsize=(USUAL_INCHES, 3.3), layout="constrained")
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def curve(axes: Axes, rows: list[dict[str, Any]], label: str, style: str = "o-") -> None:
    """Rows' `value` by their `layer`, with a band from `low` to `high`."""
    if rows:
        layers, values, low, high = (column(rows, name) for name in ("layer", "value", "low", "high"))
        (line,) = axes.plot(layers, values, style, label=label)
        axes.fill_between(layers, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def logarithmic(axis: Axis) -> None:
    """With plain tick labels: matplotlib's own need the formula parser, which is off."""
    axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
    axis.set_major_formatter(FuncFormatter(lambda value, _: _short(value)))
    axis.set_minor_formatter(FuncFormatter(lambda value, _: _minor(axis, value)))


def lay_out(figure: Figure) -> None:
    """Settle the layout for good, so that saving the figure draws it once and measures nothing again."""
    FigureCanvasAgg(figure)
    lines = [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    for axis in lines:
        if axis.get_scale() == "log":  # it would make ticks for whole powers of ten that are out of view
            low, high = sorted(axis.get_view_interval())
            axis.set_minor_locator(FixedLocator([at for at in axis.get_minorticklocs() if low <= at <= high]))
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)


def saved(figure: Figure, format: str, dpi: int = 200) -> bytes:
    """`format` is `svg`, `pdf` or `png`. The file has no date, so that it is the same each time."""
    buffer, undated = io.BytesIO(), {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    figure.savefig(buffer, format=format, dpi=dpi, metadata=undated.get(format))
    return buffer.getvalue()


def saved_for_print(figure: Figure, format: str) -> bytes:
    with warnings.catch_warnings(record=True) as heard:
        warnings.filterwarnings("always", _NO_GLYPH)
        content = saved(figure, format, dpi=300)
    if any(re.match(_NO_GLYPH, str(one.message)) for one in heard):
        note("Warning: some characters are drawn as boxes, for want of a font. See docs/exports.md.")
    return content


def _minor(axis: Axis, value: float) -> str:
    """A short axis would otherwise have one label, or none."""
    low, high = sorted(axis.get_view_interval())
    digits = "2357" if high < 10 * low else "25" if high < 300 * low else ""
    return _short(value) if f"{value:e}"[0] in digits or high < 3 * low else ""


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"

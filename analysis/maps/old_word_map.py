"""Some words' occurrences, laid out in any layer."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...query.numerics import Rows
from ...report.charts import new_chart
from ...sql.fields import spelling_among
from ...store.run import StoredRun
from ..label.current import Label
from .facets import NONE, Facet, cluster_facets, fixed_facets, label_facets
from .old_projection import Layout, Method, lay_out
from .uses import Uses

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = {"pca": "PCA", "tsne": "t-SNE"}
_MARKERS = {
    "square": "s",
    "triangle": "^",
    "diamond": "D",
    "inverted_triangle": "v",
    "plus": "P",
    "star": "*",
}
# With more points than this, a file of lines and curves gets too heavy to open.
_MOST_DRAWN = 20_000
_LONGEST_NAME = 30


class WordMap:
    def __init__(self, run: StoredRun, uses: Uses) -> None:
        self.run, self.uses = run, uses
        self._layouts: dict[tuple[int, Method], Layout] = {}

    @cached_property
    def facets(self) -> list[Facet]:
        return fixed_facets(self.run, self.uses)

    def facet(self, name: str | None, labels: Mapping[int, Label], layer: int | None) -> Facet:
        """By default, the word if there are several; or else labels, or clusters, if there are any.

        `cluster` is of this layer, or else of the highest that has any.
        """
        layer = self.run.stored_layer(layer)
        clusters = sorted(cluster_facets(self.run, self.uses), key=lambda one: one.layer != layer)
        by_label, by_source = label_facets(self.run, self.uses, labels)
        marks = [by_label, *clusters]
        facets = {"cluster": clusters[0]} if clusters else {}
        facets |= {one.name: one for one in (self.facets[0], *marks, by_source, *self.facets)}
        if name is None:
            return next((one for one in (self.facets[0], *marks) if len(one.values) > 1), self.facets[0])
        if not (found := spelling_among(list(facets), name)):
            raise InputError(f"--colour {name}: choose from {', '.join(facets)}.")
        return facets[found]

    def layout(self, layer: int | None, method: Method) -> Layout:
        """Each is turned to face the last layer's PCA, so that points move little from one to the next."""
        key = self.run.stored_layer(layer), method
        if key not in self._layouts:
            made, last = lay_out(self.run, self.uses.occurrences, *key), (self.run.layers[-1], "pca")
            self._layouts[key] = made if key == last else made.facing(self.layout(None, "pca"))
        return self._layouts[key]

    def figure(self, layer: int | None, method: Method, colour: Facet, shown: Rows | None = None) -> "Figure":
        """Inside `chart_style`. `shown` has the places of the occurrences to draw; by default all."""
        shown = np.arange(len(self.uses)) if shown is None else shown
        points, styles = (
            self.layout(layer, method).points[shown],
            np.take(colour.style_of, colour.codes)[shown],
        )
        figure, axes = new_chart("", "")
        size = float(np.clip(600 / np.sqrt(max(len(shown), 1)), 2, 22))
        for number, style in enumerate(colour.styles):
            if len(own := points[styles == number]):
                axes.scatter(
                    own[:, 0],
                    own[:, 1],
                    s=size,
                    color=style.colour,
                    marker=_MARKERS.get(style.marker, "o"),
                    alpha=0.8,
                    linewidths=0,
                    label=f" {_brief(style.name)} ({len(own):,})",  # the space keeps `_a` in the legend
                    zorder=style.name != NONE,
                    rasterized=len(shown) > _MOST_DRAWN,
                )
        words, total = ", ".join(_brief(str(one)) for one in self.uses.terms), sum(self.uses.totals)
        count = f"{len(shown):,} of {total:,}" if len(shown) < total else f"{total:,}"
        axes.set(xticks=[], yticks=[], title=words)
        axes.set_xlabel(f"{_NAMES[method]} of layer {self.run.stored_layer(layer)}; {count} occurrences")
        axes.spines[:].set(visible=True, color="#d1d5db")
        axes.set_aspect("equal", adjustable="datalim")
        if len(colour.styles) > 1 and len(shown):
            title = _brief(colour.name) if colour.layer is None else f"cluster in\nlayer {colour.layer}"
            figure.legend(title=title, loc="outside right upper", markerscale=np.sqrt(22 / size))
        return figure


def _brief(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "…"

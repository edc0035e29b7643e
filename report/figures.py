"""The charts' files. Drawing is most of what a report costs, so files that still hold are kept."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from ..store.header import digest, version
from ..store.location import Location
from .blocks import Chart, Line
from .charts import lay_out, saved
from .facts import Facts

_FORMATS = ("svg", "png")


@dataclass(frozen=True)
class Figures:
    """A chart's seal is a digest of its files and of what they were drawn from. A page lists its seals."""

    run: Location
    earlier_page: bytes
    files: dict[str, bytes] = field(default_factory=dict)
    seals: list[str] = field(default_factory=list)
    # Each chart's points, in percent of its width from the left and of its height from the top.
    points: dict[str, list[tuple[float, float, Line]]] = field(default_factory=dict)

    def add(self, charts: Iterable[Chart], facts: Facts) -> None:
        """`facts` are those that the charts were just made from."""
        basis: list[object] = [version("bertspace"), version("matplotlib"), facts.run.header.fingerprints]
        for result in facts.results.values():
            if facts.tables_read.intersection(result.tables):
                basis.append([result.name, result.options, [part.sha256 for part in result.parts]])
        for chart in charts:
            names = [f"{chart.name}.{format}" for format in _FORMATS]
            files = self._stored(names)
            is_kept = _seal(basis, chart, files).encode() in self.earlier_page
            if chart.points or not is_kept:
                lay_out(chart.figure)
                self.points[chart.name] = _placed(chart)
            if not is_kept:
                files = [saved(chart.figure, format) for format in _FORMATS]
            self.files.update(zip(names, files, strict=True))
            self.seals.append(_seal(basis, chart, files))

    def _stored(self, names: list[str]) -> list[bytes]:
        with suppress(FileNotFoundError):
            return [(self.run / f"figures/{name}").read_bytes() for name in names if self.earlier_page]
        return []


def _placed(chart: Chart) -> list[tuple[float, float, Line]]:
    if not chart.points:
        return []
    (axes := chart.figure.axes[0]).apply_aspect()
    shares = (axes.transData - chart.figure.transFigure).transform([one[:2] for one in chart.points])
    lines = (one[2] for one in chart.points)
    return [
        (round(100 * x, 2), round(100 - 100 * y, 2), line) for (x, y), line in zip(shares, lines, strict=True)
    ]


def _seal(basis: object, chart: Chart, files: list[bytes]) -> str:
    return digest([basis, chart.name, chart.caption, [hashlib.sha256(one).hexdigest() for one in files]])[:24]

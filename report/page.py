"""Puts sections together as one HTML file that needs nothing else, and saves the figures beside it."""

import base64
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from importlib.metadata import version

from ..store.errors import DamageError
from ..store.header import digest
from ..store.manifests import Contents
from ..store.ownership import has_figures, replace_figures
from ..store.run import StoredRun
from . import provenance
from .blocks import Chart, Section
from .facts import Facts
from .html import render
from .numbers import number

REPORT = "report.html"
Source = Callable[[Facts], Sequence[Section]]


def write_report(run: StoredRun, sources: Iterable[Source]) -> list[str]:
    """A source whose tables are damaged is left out, and the page says so. Returns that damage."""
    from .charts import chart_style, saved

    facts, sections = Facts(run, run.contents()), list[Section]()
    damage, figures = list(facts.contents.damaged.values()), dict[str, bytes]()
    with chart_style():
        for source in sources:
            try:
                sections += source(facts)
            except DamageError as error:
                damage.append(str(error))
        for chart in (block for section in sections for block in section.blocks if isinstance(block, Chart)):
            figures[f"{chart.name}.svg"] = saved(chart.figure, "svg")
            chart.figure.set_layout_engine(None)  # the same layout serves, and finding it again is slow
            figures[f"{chart.name}.png"] = saved(chart.figure, "png")
    missing = [line for section in sections for line in section.missing]
    page = render(
        REPORT,
        model=run.provenance["model"]["name"],
        corpus=", ".join(run.provenance["corpus"]),
        tokens=number(run.header.tokens),
        layer=facts.layer,
        sections=[*sections, provenance.section(facts)],
        missing=list(dict.fromkeys([*(one.replace(f"{run.location}/", "") for one in damage), *missing])),
        image=lambda chart: base64.b64encode(figures[f"{chart.name}.svg"]).decode(),
        stamp="" if damage else _stamp(run, facts.contents),
    )
    replace_figures(run.location, figures)
    (run.location / REPORT).write_bytes(page.encode())
    return list(dict.fromkeys(damage))


def report_is_current(run: StoredRun) -> bool:
    """Whether the page was written from the results that the run has now, and its figures are there."""
    page = run.location / REPORT
    return (
        page.exists()
        and _stamp(run, run.contents()).encode() in page.read_bytes()
        and has_figures(run.location)
    )


def _stamp(run: StoredRun, contents: Contents) -> str:
    return digest([version("bertspace"), asdict(run.header), asdict(contents)])

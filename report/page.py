"""Puts the sections together as one HTML file that needs nothing else, and saves the figures beside it."""

import base64
from collections.abc import Callable
from importlib.resources import files
from itertools import groupby
from typing import Any

import jinja2

from ..store.database import open_database, parts_of
from ..store.location import Location
from ..store.ownership import replace_figures
from ..store.run import Run
from .blocks import Chart, Listing, Section
from .charts import chart_style, saved
from .facts import Facts
from .numbers import number
from .sections import (
    cohesion,
    cosines,
    layers,
    mapp,
    paper,
    polysemy,
    provenance,
    reencoding,
    segments,
    senses,
    similarity,
)

SECTIONS: tuple[Callable[[Facts], Section], ...] = (
    paper.section,
    cohesion.section,
    polysemy.section,
    segments.section,
    reencoding.section,
    cosines.section,
    similarity.section,
    layers.section,
    senses.section,
    mapp.section,
    provenance.section,
)


def write_report(run: Run) -> Location:
    results = run.results()
    with open_database(run.location, parts_of(results.values())) as connection, chart_style():
        facts = Facts(run, results, connection, run.stored_layer(None))
        sections = [section(facts) for section in SECTIONS]
        charts = [block for section in sections for block in section.blocks if isinstance(block, Chart)]
        figures = {
            f"{chart.name}.{kind}": saved(chart.figure, kind) for chart in charts for kind in ("svg", "png")
        }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(
        files(__package__).joinpath("templates/report.html").read_text("utf-8")
    )
    page = template.render(
        model=run.provenance["model"]["name"],
        corpus=", ".join(run.provenance["corpus"]),
        tokens=number(run.header.tokens),
        layer=facts.layer,
        sections=sections,
        missing=list(dict.fromkeys(line for section in sections for line in section.missing)),
        groups=_groups,
        cell=_cell,
        numeric=_numeric,
        image=lambda chart: base64.b64encode(figures[f"{chart.name}.svg"]).decode(),
    )
    replace_figures(run.location, figures)
    (run.location / "report.html").write_bytes(page.encode())
    return run.location / "report.html"


def _groups(section: Section) -> list[tuple[str, list[Any]]]:
    """Neighbouring blocks of one kind."""
    shown = (block for block in section.blocks if not isinstance(block, Listing) or block.rows)
    return [(kind.__name__, list(blocks)) for kind, blocks in groupby(shown, type)]


def _cell(value: Any) -> str:
    return "" if value is None else number(value) if _is_number(value) else str(value)


def _numeric(listing: Listing) -> list[bool]:
    return [any(map(_is_number, values)) for values in zip(*listing.rows, strict=True)]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)

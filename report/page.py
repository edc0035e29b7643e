"""Puts sections together as one HTML file that needs nothing else, and saves the figures beside it."""

import base64
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict

from ..errors import DamageError
from ..inputs.corpus.documents import WARNING
from ..store import description
from ..store.header import digest, version
from ..store.manifests import Contents
from ..store.ownership import has_figures, replace_figures
from ..store.run import StoredRun
from ..store.word_types import read_types
from ..wording import counted
from . import provenance
from .blocks import Chart, Section
from .facts import Facts
from .html import render
from .outline import outline, with_lines

REPORT = "report.html"
Source = Callable[[Facts], Sequence[Section]]


def write_report(run: StoredRun, sources: Iterable[Source]) -> list[str]:
    """A source whose tables are damaged is left out, and the page says so. Returns that damage."""
    from .charts import chart_style
    from .figures import Figures

    facts, sections = Facts(run, run.contents()), list[Section]()
    damage, stamp = list(facts.contents.damaged.values()), _stamp(run, facts.contents)
    earlier = _page(run)
    # Whoever asks for a page that is current wants it made afresh.
    figures = Figures(run.location, b"" if stamp.encode() in earlier else earlier)
    with chart_style():
        for source in (_warnings, *sources):
            facts.tables_read.clear()
            try:
                own = list(map(with_lines, source(facts)))
            except DamageError as error:
                damage.append(str(error))
                continue
            sections += own
            figures.add((block for one in own for block in one.blocks if isinstance(block, Chart)), facts)
    missing = [line for section in sections for line in section.missing]
    page = render(
        REPORT,
        model=run.provenance["model"]["name"],
        corpus=", ".join(run.provenance["corpus"]),
        size=_size(run),
        layer=facts.layer,
        outline=outline([*sections, provenance.section(facts)]),
        points=figures.points,
        missing=list(dict.fromkeys([*(one.replace(f"{run.location}/", "") for one in damage), *missing])),
        image=lambda chart: base64.b64encode(figures.files[f"{chart.name}.svg"]).decode(),
        stamp="" if damage else stamp,
        seals=figures.seals,
        warnings=list(dict.fromkeys(line for one in sections if one.warns for line in one.findings)),
    )
    replace_figures(run.location, figures.files)
    (run.location / REPORT).write_bytes(page.encode())
    return list(dict.fromkeys(damage))


def report_is_current(run: StoredRun) -> bool:
    """Whether the page was written from the results that the run has now, and its figures are there."""
    return _stamp(run, run.contents()).encode() in _page(run) and has_figures(run.location)


def _size(run: StoredRun) -> str:
    """Most figures leave the special tokens out, and so count fewer than the store."""
    sentences = counted(run.provenance["counts"]["sentences"], "sentence")
    text = f"{sentences} in {counted(run.header.tokens, 'token')}."
    with suppress(DamageError):
        types = read_types(run)
        if special := int(types.counts[types.special].sum()):
            text += (
                f" Of those, {run.header.tokens - special:,} are text. The other {special:,} are the model's "
                "special ones, which most figures leave out."
            )
    return text


def _warnings(facts: Facts) -> list[Section]:
    stale = [f"{WARNING} {text}"] if (text := facts.contents.staleness) else []
    return [Section("Warnings", [*stale, *description.warnings(facts.run)], warns=True)]


def _page(run: StoredRun) -> bytes:
    page = run.location / REPORT
    return page.read_bytes() if page.exists() else b""


def _stamp(run: StoredRun, contents: Contents) -> str:
    return digest([version("bertspace"), asdict(run.header), asdict(contents)])

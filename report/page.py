"""Puts sections together as one HTML file that needs nothing else, and saves the figures beside it."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from itertools import groupby
from typing import Any

from ..errors import DamageError, InputError
from ..inputs.corpus.documents import WARNING
from ..store import description
from ..store.header import digest, version
from ..store.manifests import Contents
from ..store.ownership import has_figures, replace_figures
from ..store.run import StoredRun
from ..store.word_types import read_types
from ..wording import counted
from .blocks import Block, Chart, ExampleFinder, Examples, Listing, Section, charts_in, named_listings
from .facts import Facts
from .glossary import Term, new_terms
from .html import render
from .methods import provenance_section
from .papers import Paper

REPORT = "report.html"
# An analysis gives the report such a function. The report knows nothing else of it.
Source = Callable[[Facts], Sequence[Section]]
# The glossary's terms that the page's own opening uses.
_OPENING_TERMS = "token type vector layer"


@dataclass(frozen=True)
class Word:
    """A table's cell that leads to its word's examples. They are on the page once, under the id `key`."""

    text: str
    key: str
    examples: Examples


@dataclass(frozen=True)
class Part:
    """A section as the page shows it, with the terms and the papers that no earlier section has.

    `groups` are neighbouring blocks of one kind, each under the name of its class.
    """

    section: Section
    terms: list[Term]
    new_papers: list[Paper]
    groups: list[tuple[str, list[Any]]]


@dataclass(frozen=True)
class Outline:
    """The terms that the page opens with, its parts, and each listing's name for `export`, by its `id`."""

    terms: list[Term]
    parts: list[Part]
    table_names: dict[int, str]


def write_report(run: StoredRun, sources: Iterable[Source]) -> list[str]:
    """Write the page and its figures. A source whose tables are damaged is left out; that is returned."""
    from .charts import ChartFiles, chart_style

    facts = Facts(run, run.contents())
    damage = list(facts.contents.damaged.values())
    stamp = _stamp(run, facts.contents)
    earlier = _page(run)
    # Whoever asks for a page that is current wants it made afresh.
    charts = ChartFiles(run.location, b"" if stamp.encode() in earlier else earlier)
    sections: list[Section] = []
    words: list[Word] = []
    with chart_style():
        for source in (_warnings, *sources):
            facts.tables_read.clear()
            try:
                made = [_with_examples(section, words) for section in source(facts)]
            except DamageError as error:
                damage.append(str(error))
                continue
            sections += made
            charts.add(charts_in(made), facts)
    missing = [text.replace(f"{run.location}/", "") for text in damage]
    missing += [line for section in sections for line in section.missing]
    warnings = [line for section in sections if section.warns for line in section.findings]
    script = (files(__package__) / "templates/report.js").read_text(encoding="utf-8")
    page = render(
        REPORT,
        model=description.model_name(run.provenance["model"]),
        corpus=", ".join(run.provenance["corpus"]),
        size=_size(run),
        layer=facts.layer,
        outline=_outline([*sections, provenance_section(facts)]),
        points=charts.points,
        words=words,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        missing=list(dict.fromkeys(missing)),
        image=lambda chart: base64.b64encode(charts.files[f"{chart.name}.svg"]).decode(),
        stamp="" if damage else stamp,
        seals=charts.seals,
        warnings=list(dict.fromkeys(warnings)),
    )
    replace_figures(run.location, charts.files)
    (run.location / REPORT).write_bytes(page.encode())
    return list(dict.fromkeys(damage))


def report_is_current(run: StoredRun) -> bool:
    """Whether the page was written from the results that the run has now, and its figures are there."""
    return _stamp(run, run.contents()).encode() in _page(run) and has_figures(run.location)


def _outline(sections: Sequence[Section]) -> Outline:
    """Arrange the sections so that each term is defined, and each paper named, where it first appears."""
    answers = (section.answer or " ".join(section.findings) for section in sections)
    opening = new_terms("\n".join([_OPENING_TERMS, *answers]), ())
    known = set(opening)
    cited: set[Paper] = set()
    parts = []
    for section in sections:
        terms = new_terms("\n".join(_texts(section)), known) if section.blocks else []
        blocks = [block for block in section.blocks if not isinstance(block, Listing) or block.rows]
        # The top of the page has only the plain answer, so the findings open the section.
        findings = [line for line in section.findings if line not in section.blocks]
        if section.answer and findings:
            blocks.insert(0, " ".join(findings))
        groups = [(kind.__name__, list(group)) for kind, group in groupby(blocks, type)]
        parts.append(Part(section, terms, [paper for paper in section.papers if paper not in cited], groups))
        known.update(terms)
        cited.update(section.papers)
    return Outline(opening, parts, {id(listing): name for name, listing in named_listings(sections).items()})


def _with_examples(section: Section, words: list[Word]) -> Section:
    """Fetch the examples that a section's tables lead to, and add them to the page's `words`."""
    asked: dict[ExampleFinder, list[str]] = defaultdict(list)
    for block in section.blocks:
        if isinstance(block, Listing) and block.leads and block.rows:
            column, find = block.leads
            asked[find] += [row[column] for row in block.rows]
    cells: dict[tuple[ExampleFinder, str], Word] = {}
    missing = list(section.missing)
    for find, texts in asked.items():
        try:
            found = find(list(dict.fromkeys(texts)))
        except InputError as error:  # a result outlives the labels or clusters that chose its uses
            missing.append(f"The sentences of the words under {section.title}: {error}")
            continue
        for text, examples in found.items():
            cells[find, text] = Word(text, f"word-{len(words) + 1}", examples)
            words.append(cells[find, text])

    def linked(block: Block) -> Block:
        if not (isinstance(block, Listing) and block.leads):
            return block
        column, find = block.leads
        rows = [list(row) for row in block.rows]
        for row in rows:
            row[column] = cells.get((find, row[column]), row[column])
        return replace(block, rows=rows)

    return replace(section, blocks=list(map(linked, section.blocks)), missing=missing)


def _texts(section: Section) -> Iterator[str]:
    """Yield a section's own words, and not its tables' cells, which are the corpus's."""
    yield from section.findings
    for block in section.blocks:
        if isinstance(block, Listing) and block.rows:
            yield from (block.caption, *block.headings)
        elif isinstance(block, Chart):
            yield block.caption
        elif isinstance(block, str):
            yield block


def _size(run: StoredRun) -> str:
    """Say how large the corpus is, with and without the special tokens that most figures leave out."""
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
    staleness = facts.contents.staleness
    stale = [f"{WARNING} {staleness}"] if staleness else []
    return [Section("Warnings", [*stale, *description.warnings(facts.run)], warns=True)]


def _page(run: StoredRun) -> bytes:
    page = run.location / REPORT
    return page.read_bytes() if page.exists() else b""


def _stamp(run: StoredRun, contents: Contents) -> str:
    """Return a digest of all that a page is written from, which the page keeps."""
    shown = replace(contents, results=contents.shown)
    return digest([version("bertspace"), asdict(run.header), asdict(shown)])

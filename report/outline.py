"""What the page adds to each section: its new terms and papers, its tables' names, and their words' lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from .blocks import Block, Chart, Line, Listing, Section, named_listings
from .glossary import Term, new_terms
from .papers import Paper

# What the page's own opening uses.
_OPENING = "token type vector layer"


@dataclass(frozen=True)
class Word:
    """A cell that leads to its lines."""

    text: str
    lines: Sequence[Line]


@dataclass(frozen=True)
class Part:
    """`groups` are neighbouring blocks of one kind. `new_papers` are named in full."""

    section: Section
    terms: list[Term]
    new_papers: list[Paper]
    groups: list[tuple[str, list[Any]]]


@dataclass(frozen=True)
class Outline:
    """`table_names` goes by each listing's `id`."""

    terms: list[Term]
    parts: list[Part]
    table_names: dict[int, str]


def outline(sections: Sequence[Section]) -> Outline:
    above = (one.answer or " ".join(one.findings) for one in sections)
    opening = new_terms("\n".join([_OPENING, *above]), ())
    known, cited, parts = set(opening), set[Paper](), []
    for section in sections:
        terms = new_terms("\n".join(_texts(section)), known) if section.blocks else []
        said = [line for line in section.findings if line not in section.blocks and section.answer]
        blocks = [" ".join(said)] * bool(said) + [
            block for block in section.blocks if not isinstance(block, Listing) or block.rows
        ]
        groups = [(kind.__name__, list(own)) for kind, own in groupby(blocks, type)]
        parts.append(Part(section, terms, [one for one in section.papers if one not in cited], groups))
        known.update(terms)
        cited.update(section.papers)
    return Outline(opening, parts, {id(one): name for name, one in named_listings(sections).items()})


def with_lines(section: Section) -> Section:
    return replace(section, blocks=list(map(_with_lines, section.blocks)))


def _with_lines(block: Block) -> Block:
    if not (isinstance(block, Listing) and block.leads and block.rows):
        return block
    at, find = block.leads
    lines = find([row[at] for row in block.rows])
    rows = [[*row[:at], Word(row[at], lines.get(row[at], ())), *row[at + 1 :]] for row in block.rows]
    return replace(block, rows=rows)


def _texts(section: Section) -> Iterator[str]:
    """Its own words, and not its tables' cells, which are the corpus's."""
    yield from section.findings
    for block in section.blocks:
        if isinstance(block, Listing) and block.rows:
            yield from (block.caption, *block.headings)
        elif isinstance(block, Chart):
            yield block.caption
        elif isinstance(block, str):
            yield block

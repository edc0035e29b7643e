"""What a section of the report is made of. All text is plain: the template escapes it."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from ..wording import shortened
from .papers import Paper

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Characters on each side of a line's word. Fetch one more, so that a longer side is seen to be so.
SIDE = 100
_LONGEST_SLUG = 24


class Heading(str):
    """A heading that opens a part of a section."""


class Line(str):
    """A word in its sentence. As plain text, the word is in square brackets."""

    parts: tuple[str, str, str]

    @classmethod
    def of(cls, left: str, word: str, right: str, side: int = SIDE) -> Self:
        left, right = shortened(left, right, side)
        line = cls(f"{left}[{word}]{right}")
        line.parts = left, word, right
        return line

    @classmethod
    def of_row(cls, row: Mapping[str, Any], side: int = SIDE) -> Self:
        """Make a line from a row of the macro `in_context`."""
        return cls.of(row["before"], row["match"], row["after"], side)


# Gives a few lines for each of some words. It is called only when the page is written.
LineFinder = Callable[[list[str]], Mapping[str, Sequence[Line]]]


@dataclass(frozen=True)
class Chart:
    """A figure, which is saved as `figures/NAME.svg` and PNG.

    A user's text goes into `name` through `slug`. Each of `points` is a place on the figure's first axes,
    and the line that shows when it is pointed at.
    """

    name: str
    caption: str
    figure: "Figure"
    points: Sequence[tuple[float, float, Line]] = ()


@dataclass(frozen=True)
class Listing:
    """A table. Numbers are formatted and set flush right; None is left blank.

    Without headings, each row is a label and its text.
    """

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    leads: tuple[int, LineFinder] | None = None

    @classmethod
    def of(
        cls, caption: str, rows: Sequence[Mapping[str, Any]], headings: Mapping[str, str] | None = None
    ) -> "Listing":
        """List a query's rows. `headings` has the columns to show, and what to call each; or else all."""
        if headings is None:
            headings = {name: name for row in rows[:1] for name in row}
        return cls(caption, list(headings.values()), [[row[name] for name in headings] for row in rows])

    def leading(self, heading: str, find: LineFinder) -> "Listing":
        """Have the words under this heading lead to some of their sentences."""
        return replace(self, leads=(self.headings.index(heading), find))


# A string is a paragraph. Neighbouring charts stand side by side where there is room.
Block = str | Chart | Listing


@dataclass(frozen=True)
class Section:
    """A section of the report, which opens with its `question` and a plain `answer`.

    Its `findings` give the figures in sentences. `papers` are those that it draws on, and `method` is for the
    methods paragraph. `missing` says what was not computed, and how to get it. A section without blocks gets
    no heading, and a listing without rows is left out. With `warns`, the findings are warnings, which stand
    above all others.
    """

    title: str
    findings: Sequence[str] = ()
    blocks: Sequence[Block] = ()
    missing: Sequence[str] = ()
    warns: bool = False
    question: str = ""
    answer: str = ""
    papers: Sequence[Paper] = ()
    method: str = ""


def slug(text: str) -> str:
    """Make a text fit for a file's name on any system."""
    kept = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in text.lower())
    return "_".join(kept.split())[:_LONGEST_SLUG].rstrip("_") or "sign"


def distinct(names: Iterable[str]) -> list[str]:
    """Number the names that come again, as the slugs of `Bank` and `bank` do."""
    taken: list[str] = []
    for name in names:
        free, number = name, 1
        while free in taken:
            number += 1
            free = f"{name}_{number}"
        taken.append(free)
    return taken


def charts_in(sections: Sequence[Section]) -> list[Chart]:
    return [block for section in sections for block in section.blocks if isinstance(block, Chart)]


def with_distinct_names(sections: Sequence[Section]) -> list[Section]:
    """Give every chart of these sections a name of its own."""
    names = iter(distinct(chart.name for chart in charts_in(sections)))

    def named(block: Block) -> Block:
        return replace(block, name=next(names)) if isinstance(block, Chart) else block

    return [replace(section, blocks=list(map(named, section.blocks))) for section in sections]


def named_listings(sections: Sequence[Section]) -> dict[str, Listing]:
    """Name the tables for `export --table`. No table of the run and no named query may have such a name."""
    listings = [
        ("report_" + slug(section.title.partition(",")[0]), block)
        for section in sections
        for block in section.blocks
        if isinstance(block, Listing) and block.rows
    ]
    names = distinct(name for name, _ in listings)
    return {name: listing for name, (_, listing) in zip(names, listings, strict=True)}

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
_LINES_LISTED = 6


class Heading(str):
    """A heading that opens a part of a section."""


class Pointer(str):
    """Where to see one of the report's figures. As plain text, it names the figure's file."""

    text: str
    figure: str

    @classmethod
    def to(cls, figure: str, text: str, file: object) -> Self:
        pointer = cls(f"{text}: {file}")
        pointer.text, pointer.figure = text, figure
        return pointer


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


@dataclass(frozen=True)
class Mark:
    """How a use is drawn on a small map: by the legend's entry with this `place` and `name`.

    `group` is the use's own, such as "1863" where the entry is "1860 to 1870".
    """

    place: int
    name: str
    colour: str
    shape: str
    group: str


@dataclass(frozen=True)
class Example:
    """A use of a word. It has a `mark` if it is in a group, and a `point` from 0 to 1 if there is a map."""

    line: Line
    mark: Mark | None
    point: tuple[float, float] | None


@dataclass(frozen=True)
class Examples:
    """A random sample of one word's `uses`. `remark` says what their map shows, or why there is none."""

    uses: Sequence[Example]
    remark: str
    grouped_by: str = ""

    @property
    def legend(self) -> list[Mark]:
        """A mark for each of the legend's entries, in order."""
        marks = {use.mark.place: use.mark for use in self.uses if use.mark}
        return [marks[place] for place in sorted(marks)]

    @property
    def listed(self) -> list[Example]:
        """The few uses that are written out beside the map, with some for each entry of the legend."""
        legend = self.legend
        if not legend:
            return list(self.uses[:_LINES_LISTED])
        listed = []
        for entry in legend:
            members = [use for use in self.uses if use.mark and use.mark.place == entry.place]
            listed += members[: max(1, _LINES_LISTED // len(legend))]
        return listed


# Gives the examples of those of some words that have any. It is called only when the page is written.
ExampleFinder = Callable[[list[str]], Mapping[str, Examples]]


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
    leads: tuple[int, ExampleFinder] | None = None

    @classmethod
    def of(
        cls, caption: str, rows: Sequence[Mapping[str, Any]], headings: Mapping[str, str] | None = None
    ) -> "Listing":
        """List a query's rows. `headings` has the columns to show, and what to call each; or else all."""
        if headings is None:
            headings = {name: name for row in rows[:1] for name in row}
        return cls(caption, list(headings.values()), [[row[name] for name in headings] for row in rows])

    def leading(self, heading: str, find: ExampleFinder) -> "Listing":
        """Have the words under this heading lead to their sentences and maps. Listings may share `find`."""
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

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
    """Opens a part of a section."""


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
        """From a row of the macro `in_context`."""
        return cls.of(row["before"], row["match"], row["after"], side)


# Gives a few lines for each of some words. It is called only when the page is written.
LineFinder = Callable[[list[str]], Mapping[str, Sequence[Line]]]


@dataclass(frozen=True)
class Chart:
    """Saved as `figures/NAME.svg` and PNG. A user's text goes into `name` through `slug`.

    Each of `points` is a place on the figure's first axes, and the line that shows when it is pointed at.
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
        """From a query's rows. `headings` has the columns to show, and what to call each; or else all."""
        if headings is None:
            headings = {name: name for row in rows[:1] for name in row}
        return cls(caption, list(headings.values()), [[row[name] for name in headings] for row in rows])

    def leading(self, heading: str, find: LineFinder) -> "Listing":
        """The words under this heading lead to some of their sentences."""
        return replace(self, leads=(self.headings.index(heading), find))


# A string is a paragraph. Neighbouring charts stand side by side where there is room.
Block = str | Chart | Listing


@dataclass(frozen=True)
class Section:
    """It opens with its `question` and a plain `answer`. Its `findings` give the figures in sentences.

    The page names its `papers`, and defines the glossary's terms where they first appear. `method` is for
    the methods paragraph. `missing` says what was not computed, and how to get it. A section without blocks
    gets no heading, and a listing without rows is left out. With `warns`, the findings are warnings, which
    stand above all others.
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
    """Fit for a file's name on any system."""
    kept = "".join(one if unicodedata.category(one)[0] in "LMN" else " " for one in text.lower())
    return "_".join(kept.split())[:_LONGEST_SLUG].rstrip("_") or "sign"


def distinct(names: Iterable[str]) -> list[str]:
    """`Bank` and `bank` have one slug, so a name that comes again gets a number."""
    taken: dict[str, None] = {}
    for name in names:
        tried = (f"{name}_{number}" if number > 1 else name for number in range(1, len(taken) + 2))
        taken[next(one for one in tried if one not in taken)] = None
    return list(taken)


def with_distinct_names(sections: Sequence[Section]) -> list[Section]:
    names = iter(
        distinct(one.name for section in sections for one in section.blocks if isinstance(one, Chart))
    )

    def named(block: Block) -> Block:
        return replace(block, name=next(names)) if isinstance(block, Chart) else block

    return [replace(section, blocks=list(map(named, section.blocks))) for section in sections]


def named_listings(sections: Sequence[Section]) -> dict[str, Listing]:
    """By the names that `export --table` takes, which no table of the run or named query may have."""
    listings = [
        ("report_" + slug(section.title.partition(",")[0]), block)
        for section in sections
        for block in section.blocks
        if isinstance(block, Listing) and block.rows
    ]
    return dict(zip(distinct(name for name, _ in listings), (one for _, one in listings), strict=True))

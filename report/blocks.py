"""What a section of the report is made of. All text is plain: the template escapes it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .papers import Paper

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_SLUG = 40


@dataclass(frozen=True)
class Chart:
    """Saved as `figures/NAME.svg` and PNG. Build `name` from fixed words and digests, never user text."""

    name: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Listing:
    """A table. Numbers are formatted and set flush right; None is left blank.

    Without headings, each row is a label and its text.
    """

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @classmethod
    def of(
        cls, caption: str, rows: Sequence[Mapping[str, Any]], headings: Mapping[str, str] | None = None
    ) -> "Listing":
        """From a query's rows. `headings` has the columns to show, and what to call each; or else all."""
        if headings is None:
            headings = {name: name for row in rows[:1] for name in row}
        return cls(caption, list(headings.values()), [[row[name] for name in headings] for row in rows])


# A string is a paragraph. Neighbouring charts stand side by side where there is room.
Block = str | Chart | Listing


@dataclass(frozen=True)
class Section:
    """`findings` open the report. `missing` says what was not computed, and how to get it.

    A section without blocks gets no heading. A listing without rows is left out. With `warns`, the
    findings are warnings, which stand above all others.
    """

    title: str
    findings: Sequence[str] = ()
    blocks: Sequence[Block] = ()
    missing: Sequence[str] = ()
    warns: bool = False
    papers: Sequence[Paper] = ()
    method: str = ""


def slug(text: str) -> str:
    """Fit for a file's name on any system."""
    return "_".join(re.findall(r"[^\W_]+", text.lower()))[:_LONGEST_SLUG].rstrip("_")


def named_listings(section: Section) -> list[tuple[str, Listing]]:
    """By the names that `export --table` takes."""
    listings = [block for block in section.blocks if isinstance(block, Listing) and block.rows]
    return [(f"{slug(section.title)}_{number}", one) for number, one in enumerate(listings, 1)]

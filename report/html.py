"""Fills the HTML templates, in which every value is escaped, so that a user's text stays text.

`Card` is here too: the short summary that a run or a result shows of itself.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from textwrap import TextWrapper
from typing import TYPE_CHECKING, Any

from ..wording import printable
from .blocks import Listing
from .numbers import cell_text, is_number

if TYPE_CHECKING:
    import jinja2

# A command, a flag or a name. A corpus's own backticks, as in ``so'', stay as they are.
_CODE = re.compile(r"`((?:bertspace |xmllint |--)[^`]+|\w+)`")
# A share or an interval that has been written out.
_WRITTEN_NUMBER = re.compile(r"([+−0-9.,%e –()]|to)*")
# What fits side by side on a phone.
_NARROW_COLUMNS, _NARROW_CHARACTERS = 4, 14
_TERMINAL_WIDTH = 110


@dataclass(frozen=True)
class Card:
    """A title and a few labelled lines, as a terminal and a notebook show them."""

    title: str
    rows: Sequence[tuple[str, str]]

    def text(self) -> str:
        indent = max(len(label) for label, _ in self.rows) + 4
        lines = (f"  {label:<{indent - 2}}{printable(text)}" for label, text in self.rows)
        wrapper = TextWrapper(
            _TERMINAL_WIDTH, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
        )
        return "\n".join([printable(self.title), *map(wrapper.fill, lines)])

    def html(self) -> str:
        return render("card.html", title=self.title, rows=self.rows)


def render(template: str, **values: Any) -> str:
    """Fill a file of the folder `templates`."""
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2  # a card in a terminal does without it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"cell": cell_text, "numeric": _numeric_columns, "is_wide": _is_wide}
    environment.globals |= {"split_code": _CODE.split, "id": id}
    return environment


def _numeric_columns(listing: Listing) -> list[bool]:
    """Say of each column whether it has numbers, and so is set flush right."""
    return [
        any(map(is_number, cells)) or all(_WRITTEN_NUMBER.fullmatch(cell_text(cell)) for cell in cells)
        for cells in zip(*listing.rows, strict=True)
    ]


def _is_wide(listing: Listing) -> bool:
    """Whether a table is too wide for a phone, where its cells are then set one below the other."""
    longest = max(len(cell_text(getattr(cell, "text", cell))) for row in listing.rows for cell in row)
    room = _NARROW_COLUMNS - 1 if longest > _NARROW_CHARACTERS else _NARROW_COLUMNS
    return len(listing.headings) > room

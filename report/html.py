"""Fills the templates. Every value is escaped, so a user's text stays text."""

import re
from functools import cache
from typing import Any

import jinja2

from .blocks import Listing
from .numbers import cell_text, is_number

# A command, a flag or a name. A corpus's own backticks, as in ``so'', stay as they are.
_CODE = re.compile(r"`((?:bertspace |xmllint |--)[^`]+|\w+)`")
# What fits side by side on a phone.
_NARROW_COLUMNS, _NARROW_CHARACTERS = 4, 14


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"cell": cell_text, "numeric": _numeric, "is_wide": _is_wide}
    environment.globals |= {"split_code": _CODE.split, "id": id}
    return environment


def _numeric(listing: Listing) -> list[bool]:
    """Also a column of shares or intervals, which are numbers already written."""
    return [
        any(map(is_number, values))
        or all(re.fullmatch(r"([−0-9.,%e –()]|to)*", cell_text(one)) for one in values)
        for values in zip(*listing.rows, strict=True)
    ]


def _is_wide(listing: Listing) -> bool:
    """On a phone its rows are set one cell below the other."""
    longest = max(len(cell_text(getattr(one, "text", one))) for row in listing.rows for one in row)
    return len(listing.headings) + (longest > _NARROW_CHARACTERS) > _NARROW_COLUMNS

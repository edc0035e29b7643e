"""Fills the templates. Every value is escaped, so a user's text stays text."""

from functools import cache
from itertools import groupby
from typing import Any

import jinja2

from .blocks import Listing, Section
from .numbers import cell_text, is_number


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
    environment.globals |= {"groups": _groups, "cell": cell_text, "numeric": _numeric}
    return environment


def _groups(section: Section) -> list[tuple[str, list[Any]]]:
    """Neighbouring blocks of one kind."""
    shown = (block for block in section.blocks if not isinstance(block, Listing) or block.rows)
    return [(kind.__name__, list(blocks)) for kind, blocks in groupby(shown, type)]


def _numeric(listing: Listing) -> list[bool]:
    return [any(map(is_number, values)) for values in zip(*listing.rows, strict=True)]

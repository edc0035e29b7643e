"""A few labelled lines, as a terminal and a notebook show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import TextWrapper

from ..wording import printable

_WIDTH = 110


@dataclass(frozen=True)
class Card:
    title: str
    rows: Sequence[tuple[str, str]]

    def text(self) -> str:
        indent = max(len(label) for label, _ in self.rows) + 4
        lines = (f"  {label:<{indent - 2}}{printable(text)}" for label, text in self.rows)
        wrapper = TextWrapper(
            _WIDTH, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
        )
        return "\n".join([printable(self.title), *map(wrapper.fill, lines)])

    def html(self) -> str:
        from .html import render

        return render("card.html", title=self.title, rows=self.rows)

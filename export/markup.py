"""Writes a table for a paper, as LaTeX or Markdown. Numbers are rounded as in the report."""

import re
from typing import Any, BinaryIO

from ..compute.progress import note
from ..errors import InputError
from ..report.numbers import cell_text, is_number, number
from ..report.spreadsheets import as_cell
from ..wording import printable
from . import latex
from .sheets import RowStream, as_lists

MOST_ROWS = 10_000


def write_latex(file: BinaryIO, rows: RowStream) -> None:
    texts, numeric = _texts(rows)
    if advice := latex.engine_advice(texts):
        note(f"Warning: {advice}")
    file.write(latex.table(texts, numeric, _one_line(rows.caption)).encode())


def write_markdown(file: BinaryIO, rows: RowStream) -> None:
    texts, numeric = _texts(rows)
    head, *body = (f"| {' | '.join(map(_markdown, row))} |" for row in texts)
    rule = "|".join("---:" if is_numeric else "---" for is_numeric in numeric)
    lines = [head, f"|{rule}|", *body, ""]
    if rows.caption:
        lines += [_markdown(rows.caption), ""]
    file.write("\n".join(lines).encode())


def _texts(rows: RowStream) -> tuple[list[list[str]], list[bool]]:
    """Return the headings and the rows as text, and whether each column has numbers."""
    if rows.count > MOST_ROWS:
        raise InputError(
            f"A paper's table can have {MOST_ROWS:,} rows, and this has {rows.count:,}. Choose some with "
            "--query, or write .csv."
        )
    cells = [list(map(as_cell, row)) for row in as_lists(rows)]
    numeric = [any(map(is_number, column)) for column in zip(*cells, strict=True)]
    return [list(map(_text, row)) for row in cells], numeric


def _text(cell: Any) -> str:
    """Write a cell. A number may be an id or a year, so it has no commas, and a whole one has every digit."""
    if not is_number(cell):
        return _one_line(cell_text(cell))
    return str(cell).replace("-", "−") if isinstance(cell, int) else number(cell).replace(",", "")


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)

"""Writes a table for a paper, as LaTeX or Markdown. Numbers are rounded as in the report."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, BinaryIO

from ..errors import InputError
from ..report.numbers import cell_text, is_number
from ..report.spreadsheets import as_cell
from ..wording import printable
from .sheets import RowStream, as_lists

MOST_ROWS = 10_000
_LATEX = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, LaTeX would take either for an argument.
    "[": "{[}",
    "*": "{*}",
    # The signs of the report and of tokenizers that pdfLaTeX lacks.
    "−": "$-$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "ρ": r"$\rho$",
    "ε": r"$\varepsilon$",
    "α": r"$\alpha$",
    "₁": "$_1$",
    "₀": "$_0$",
    "▁": r"\_",
}
# In characters: a line of an article, the gap between columns, the longest text that is never wrapped, and
# the narrowest column that wrapped text can have.
_LINE, _GAP, _LONG, _NARROW = 72, 2, 20, 15


def write_latex(file: BinaryIO, rows: RowStream) -> None:
    texts, numeric = _texts(rows)
    environment, arguments = _latex_layout(texts, numeric)
    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in texts)
    lines = [r"% Needs \usepackage{booktabs,tabularx}."]
    if rows.caption:
        lines.append(f"% {_one_line(rows.caption)}")
    lines += [rf"\begin{{{environment}}}{arguments}", r"\toprule", head, r"\midrule", *body]
    lines += [r"\bottomrule", rf"\end{{{environment}}}", ""]
    file.write("\n".join(lines).encode())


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


def _latex_layout(texts: Sequence[Sequence[str]], numeric: Sequence[bool]) -> tuple[str, str]:
    """Choose the environment and its arguments.

    Long columns are wrapped, and share what the others leave of the line. If that is too little, the table is
    wider than the line.
    """
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    is_too_wide = sum(widths) + _GAP * len(widths) > _LINE
    wrapped = [is_too_wide and width > _LONG for width in widths]
    unwrapped_width = sum(width for width, wraps in zip(widths, wrapped, strict=True) if not wraps)
    fits = any(wrapped) and _LINE - _GAP * len(widths) - unwrapped_width >= _NARROW * sum(wrapped)
    columns = ""
    for wraps, is_numeric in zip(wrapped, numeric, strict=True):
        if wraps:
            columns += r">{\raggedright\arraybackslash}" + ("X" if fits else "p{9em}")
        else:
            columns += "r" if is_numeric else "l"
    return ("tabularx", rf"{{\linewidth}}{{{columns}}}") if fits else ("tabular", f"{{{columns}}}")


def _text(cell: Any) -> str:
    """Write a cell as the report would. A whole number of four digits may be a year, and so has no comma."""
    text = str(cell) if isinstance(cell, date) else cell_text(cell)
    if type(cell) is int and cell < 10_000:
        text = text.replace(",", "")
    return _one_line(text)


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _latex(text: str) -> str:
    """Escape text. Two signs that would join, as `--` does to a dash, are kept apart."""
    return re.sub(r"([-`',!?])(?=[-`',])", r"\1{}", "".join(_LATEX.get(sign, sign) for sign in text))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)

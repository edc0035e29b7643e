"""A table for a paper, as LaTeX or Markdown. Numbers are rounded as in the report."""

import re
from typing import BinaryIO

from ..errors import InputError
from ..inputs.text.sheets import Cell
from ..report.numbers import cell_text, is_number
from ..wording import printable
from .sheets import Table, cells

MOST_ROWS = 10_000
_LATEX = {one: f"\\{one}" for one in "#$%&_{}"} | {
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
# In characters: a line of an article, the gap between columns, and the longest text that is never wrapped.
_LINE, _GAP, _LONG = 72, 2, 20


def write_latex(file: BinaryIO, table: Table) -> None:
    headings, rows, numeric = _texts(table)
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    long, room = [width > _LONG and sum(widths) + _GAP * len(widths) > _LINE for width in widths], _LINE
    room -= sum(_GAP + width * (not wraps) for width, wraps in zip(widths, long, strict=True))
    # The long columns share what the others leave of the line. If that is too little, the table is wider.
    fits = any(long) and room >= 15 * sum(long)
    wrapped = r">{\raggedright\arraybackslash}" + ("X" if fits else "p{9em}")
    kinds = "".join(wrapped if wraps else "lr"[right] for right, wraps in zip(numeric, long, strict=True))
    kind, width = ("tabularx", r"{\linewidth}") if fits else ("tabular", "")
    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (headings, *rows))
    lines = [r"% Needs \usepackage{booktabs,tabularx}.", *[f"% {_line(table.caption)}"] * bool(table.caption)]
    lines += [rf"\begin{{{kind}}}{width}{{{kinds}}}", r"\toprule", head, r"\midrule", *body]
    file.write("\n".join([*lines, r"\bottomrule", rf"\end{{{kind}}}", ""]).encode())


def write_markdown(file: BinaryIO, table: Table) -> None:
    headings, rows, numeric = _texts(table)
    head, *body = (f"| {' | '.join(map(_markdown, row))} |" for row in (headings, *rows))
    lines = [head, f"|{'|'.join('---:' if right else '---' for right in numeric)}|", *body, ""]
    file.write("\n".join([*lines, *[_markdown(table.caption), ""] * bool(table.caption)]).encode())


def _texts(table: Table) -> tuple[list[str], list[list[str]], list[bool]]:
    if table.count > MOST_ROWS:
        raise InputError(
            f"A paper's table can have {MOST_ROWS:,} rows, and this has {table.count:,}. Choose some with "
            "--query, or write .csv."
        )
    names, *rows = cells(table)
    numeric = [any(is_number(row[at]) for row in rows) for at in range(len(names))]
    return list(map(_text, names)), [list(map(_text, row)) for row in rows], numeric


def _text(value: Cell) -> str:
    """A whole number of four digits may be a year, and so has no comma."""
    return _line(
        cell_text(value).replace(",", "") if type(value) is int and value < 10_000 else cell_text(value)
    )


def _line(text: str) -> str:
    return printable(" ".join(text.split()))


def _latex(text: str) -> str:
    """Two signs that would join, as `--` does to a dash, are kept apart."""
    return re.sub(r"([-`',!?])(?=[-`',])", r"\1{}", "".join(_LATEX.get(one, one) for one in text))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)

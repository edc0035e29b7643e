"""A table for a paper, as LaTeX or Markdown. Numbers are rounded as in the report."""

import re
from typing import BinaryIO

from ...inputs.errors import InputError
from ...inputs.text.sheets import Cell
from ...inputs.text.unicode import printable
from ...report.numbers import cell_text, is_number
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
# A column with longer text than this is set as a paragraph.
_LONGEST = 40


def write_latex(file: BinaryIO, table: Table) -> None:
    headings, rows, numeric = _texts(table)
    long = [any(len(row[at]) > _LONGEST for row in rows) for at in range(len(headings))]
    paragraph = f"p{{{0.6 / max(sum(long), 1):.2f}\\linewidth}}"
    kinds = ("r" if right else paragraph if wide else "l" for right, wide in zip(numeric, long, strict=True))
    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (headings, *rows))
    lines = [r"% Needs \usepackage{booktabs}.", *[f"% {_line(table.caption)}"] * bool(table.caption)]
    lines += [rf"\begin{{tabular}}{{{''.join(kinds)}}}", r"\toprule", head, r"\midrule", *body]
    file.write("\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]).encode())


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

"""Sets a table of any text, length and width as LaTeX that compiles and stays on the page.

TeX is not run here, so widths are estimated, in ems of the document's font. The page is taken to be that of
the class `article`.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

Cells = Sequence[Sequence[str]]

_ESCAPES = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, LaTeX would take either for an argument.
    "[": "{[}",
    "*": "{*}",
    # The signs of the report and of tokenizers.
    "−": "$-$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "₁": "$_1$",
    "₀": "$_0$",
    "▁": r"\_",
}
# LaTeX's first font encoding lacks these, and a document need not have chosen T1.
_T1_SYMBOLS = {
    "«": "guillemotleft",
    "»": "guillemotright",
    "‹": "guilsinglleft",
    "›": "guilsinglright",
    "„": "quotedblbase",
    "‚": "quotesinglbase",
    **dict(zip("ÐðÞþĐđŊŋ", ("DH", "dh", "TH", "th", "DJ", "dj", "NG", "ng"), strict=True)),
}
_OGONEKS = dict(zip("ĄąĘęĮįŲųǪǫ˛", [*"AaEeIiUuOo", ""], strict=True))
# Greek letters are set as in mathematics, where LaTeX has them under their names.
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδζηθικλμνξπρστυχψω"
}
_GREEK |= {"ε": "varepsilon", "φ": "phi", "ς": "varsigma"}
_GREEK |= {letter: _GREEK[letter.lower()].capitalize() for letter in "ΓΔΘΛΞΠΣΦΨΩ"}
_LONG_S = "\N{LATIN SMALL LETTER LONG S}"
_STAND_INS = (
    {sign: rf"\UseTextSymbol{{T1}}{{\{name}}}" for sign, name in _T1_SYMBOLS.items()}
    | {sign: rf"{{\fontencoding{{T1}}\selectfont\k{{{letter}}}}}" for sign, letter in _OGONEKS.items()}
    | {sign: rf"\ensuremath{{\{name}}}" for sign, name in _GREEK.items()}
    | {"\N{GREEK SMALL LETTER OMICRON}": r"\textit{o}", _LONG_S: "s"}
)
# Other characters that pdfLaTeX has: those of Europe's Latin alphabets, and common punctuation.
_IN_PDFLATEX = re.compile(r"[\0-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e]")
_PUNCTUATION = "–—‘’“”…†‡•‰€→←ȘșȚț"
# The cells keep their characters, so that the file can be read and an engine with the right font sets them.
_DEFINITIONS = r"""% What to set for a character that the engine or the font lacks.
\ifdefined\Umathchar
  \def\standin#1#2{\iffontchar\font`#1 \else
    \begingroup\lccode`\~=`#1 \lowercase{\endgroup\def~}{#2}\catcode`#1=13 \fi}
  \def\orbox#1{}
\else
  \def\standin#1#2{\expandafter\def\csname u8:\detokenize{#1}\endcsname{#2}}
  \def\orbox#1{\ifcsname u8:\detokenize{#1}\endcsname\else\standin{#1}{\frame{\phantom{x}}}%
    \PackageWarning{bertspace}{\detokenize{#1} is drawn as a box. Use LuaLaTeX or XeLaTeX}\fi}
\fi"""

# The width of a line and the gap between two columns, in ems; and each size of type with its ems' scale.
_LINE, _GAP = 33.0, 0.8
_SIZES = {"": 1.0, r"\small": 0.93, r"\footnotesize": 0.86, r"\scriptsize": 0.8}
# A table of more lines than this may break across pages. No row has more, since a row cannot break.
_PAGE_LINES = 30
# A column of text is wrapped to no less than this. A longer word may break anywhere.
_NARROW, _LONGEST_WORD = 6.0, 18
_LONG_WORD = re.compile(rf"\S{{{_LONGEST_WORD + 1},}}")
_BREAK = "\N{ZERO WIDTH SPACE}"


@dataclass(frozen=True)
class _Column:
    """A column's cells, heading first. It needs `least` ems if it is wrapped, and `most` if not."""

    cells: Sequence[str]
    is_numeric: bool
    least: float
    most: float

    @classmethod
    def of(cls, texts: Sequence[str], *, is_numeric: bool) -> "_Column":
        cells = [_LONG_WORD.sub(_breakable, unicodedata.normalize("NFC", text)) for text in texts]
        words = {word for cell in cells for word in re.split(f"[ {_BREAK}]", cell)}
        least = max(1.0, *map(_width, words), min(_NARROW, max(map(_width, cells[1:]), default=0)))
        return cls(cells, is_numeric, least, max(least, *map(_width, cells)))


def table(texts: Cells, numeric: Sequence[bool], caption: str) -> str:
    """Return LaTeX for these rows, of which the first has the headings.

    A table that is too wide is wrapped, then set smaller, and at last cut into several that each repeat the
    first column or the rows' numbers. One that is too long breaks across pages.
    """
    columns = [
        _Column.of(cells, is_numeric=is_numeric)
        for cells, is_numeric in zip(zip(*texts, strict=True), numeric, strict=True)
    ]
    body = "\n\\par\\medskip\n".join(map(_part, _parts(columns)))
    lines = [rf"% Needs \usepackage{{booktabs,array{',longtable' if '{longtable}' in body else ''}}}."]
    lines += [f"% {text}" for text in (engine_advice(texts), caption) if text]
    lines += [r"\begingroup", rf"\setlength{{\tabcolsep}}{{{_GAP / 2}em}}"]
    signs = [sign for sign in _signs(texts) if sign in _STAND_INS or not _is_in_pdflatex(sign)]
    if signs:
        lines.append(_DEFINITIONS)
    for sign in signs:
        lines.append(
            rf"\standin{{{sign}}}{{{_STAND_INS[sign]}}}" if sign in _STAND_INS else rf"\orbox{{{sign}}}"
        )
    return "\n".join([*lines, body, r"\endgroup", ""])


def engine_advice(texts: Cells) -> str:
    """Say which engine these texts need, or nothing if pdfLaTeX sets them faithfully."""
    signs = _signs(texts)
    lacking = [sign for sign in signs if sign not in _STAND_INS and not _is_in_pdflatex(sign)]
    losses = [f"sets {_LONG_S} as s"] if _LONG_S in signs else []
    if lacking:
        more = f" and {len(lacking) - 10:,} more" if len(lacking) > 10 else ""
        losses.append(f"may draw boxes for {' '.join(lacking[:10])}{more}")
    if not losses:
        return ""
    return (
        f"pdfLaTeX {', and '.join(losses)}. Use LuaLaTeX or XeLaTeX, with the package fontspec and a font "
        "that has these characters."
    )


def _signs(texts: Cells) -> list[str]:
    """List the characters beyond ASCII that stay in the cells as they are."""
    text = unicodedata.normalize("NFC", " ".join(cell for row in texts for cell in row))
    return sorted(sign for sign in set(text) - {*_ESCAPES, _BREAK} if not sign.isascii())


def _is_in_pdflatex(sign: str) -> bool:
    return bool(_IN_PDFLATEX.match(sign)) or sign in _PUNCTUATION


def _parts(columns: Sequence[_Column]) -> Iterator[list[_Column]]:
    """Divide the columns among as few tables as fit the line in the smallest type."""
    if _fits(columns):
        yield list(columns)
        return
    first, *others = columns
    if len(set(first.cells)) < len(first.cells):  # it would not tell which row is which
        first = _Column.of(["row", *map(str, range(1, len(first.cells)))], is_numeric=True)
        others = list(columns)
    part = [first]
    for column in others:
        if len(part) > 1 and not _fits([*part, column]):
            yield part
            part = [first]
        part.append(column)
    yield part


def _fits(columns: Sequence[_Column]) -> bool:
    return sum(column.least for column in columns) <= _room(len(columns), min(_SIZES.values()))


def _room(columns: int, scale: float) -> float:
    """Return the ems that so many columns can share, in type of this scale."""
    return (_LINE - _GAP * (columns - 1)) / scale


def _part(columns: Sequence[_Column]) -> str:
    """Set columns that fit one line, in the largest type that allows it."""
    least, most = sum(column.least for column in columns), sum(column.most for column in columns)
    size = next(
        (size for size, scale in _SIZES.items() if least <= _room(len(columns), scale)), r"\scriptsize"
    )
    room = _room(len(columns), _SIZES[size])
    if most <= room:
        widths = [column.most for column in columns]
        formats = ["r" if column.is_numeric else "l" for column in columns]
    else:
        widths = _shared(columns, room)
        formats = []
        for column, width in zip(columns, widths, strict=True):
            side = "left" if column.is_numeric else "right"
            share = width * _SIZES[size] / _LINE - 0.001
            formats.append(rf">{{\ragged{side}\arraybackslash}}p{{{share:.3f}\linewidth}}")
    headings, *cells = zip(*(column.cells for column in columns), strict=True)
    rows = [part for row in cells for part in _short_rows(row, widths)]
    height = sum(max(map(_lines, row, widths)) for row in (headings, *rows))
    environment = "longtable" if height > _PAGE_LINES else "tabular"
    lines = [rf"{{{size}\noindent" if environment == "tabular" else f"{{{size}"]
    lines += [
        rf"\begin{{{environment}}}{{@{{}}{''.join(formats)}@{{}}}}",
        r"\toprule",
        _row(headings),
        r"\midrule",
    ]
    if environment == "longtable":
        lines.append(r"\endhead")
    return "\n".join([*lines, *map(_row, rows), r"\bottomrule", rf"\end{{{environment}}}}}"])


def _shared(columns: Sequence[_Column], room: float) -> list[float]:
    """Give each column its least width, and a part of the rest that grows with the length of its text."""
    spare = room - sum(column.least for column in columns)
    if spare <= 0:
        return [column.least * room / (room - spare) for column in columns]
    wishes = [min(column.most, room) - column.least for column in columns]
    return [column.least + spare * wish / sum(wishes) for column, wish in zip(columns, wishes, strict=True)]


def _short_rows(row: Sequence[str], widths: Sequence[float]) -> list[Sequence[str]]:
    """Continue a row that is higher than a page in further rows."""
    if max(map(_lines, row, widths)) <= _PAGE_LINES:
        return [row]
    pieces = []
    for cell, width in zip(row, widths, strict=True):
        characters = ceil(len(cell) * min(1, 0.8 * _PAGE_LINES / _lines(cell, width)))
        pieces.append(textwrap.wrap(cell, max(characters, 1), break_on_hyphens=False))
    count = max(map(len, pieces))
    return [[cell[at] if at < len(cell) else "" for cell in pieces] for at in range(count)]


def _lines(cell: str, width: float) -> int:
    """Estimate the lines of a cell. Wrapped lines are not full."""
    return 1 if _width(cell) <= width else ceil(1.2 * _width(cell) / width)


def _width(text: str) -> float:
    return sum(map(_sign_width, text))


def _sign_width(sign: str) -> float:
    """Return about as many ems as a character has in a book's font, and rather more than fewer."""
    if sign == _BREAK:
        return 0
    if sign in "MW—…‰→←" or unicodedata.east_asian_width(sign) in "WF":
        return 1.05
    if sign.isupper() or sign in "mwæœ%&@#+=<>−±×≥≤_":
        return 0.84
    if sign in " .,:;'!|-fijl":
        return 0.32
    if sign in "0123456789acegorstz()[]":
        return 0.5
    return 0.56 if sign.isascii() else 0.65


def _breakable(word: re.Match[str]) -> str:
    """Let a long word, or text without spaces, break after every few characters but not before an accent."""
    pieces = []
    for at, sign in enumerate(word[0]):
        if at and at % 4 == 0 and not unicodedata.category(sign).startswith("M"):
            pieces.append(_BREAK)
        pieces.append(sign)
    return "".join(pieces)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    """Escape text. Two signs that would join, as `--` does to a dash, are kept apart."""
    escaped = "".join(_ESCAPES.get(sign, sign) for sign in text).replace(_BREAK, r"\allowbreak{}")
    return re.sub(r"([-`',!?])(?=[-`',])", r"\1{}", escaped)

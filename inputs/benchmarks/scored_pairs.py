"""Files of scored pairs: which columns hold the two texts, and which the score."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ...errors import InputError
from ...wording import clean, counted
from ..corpus.documents import within_limit
from ..text.decoding import Note
from ..text.json_lines import is_json, json_objects
from ..text.limits import Allowance
from ..text.number_table import NO_VALUE, open_number_table
from ..text.table import Row, Table, column_key, list_columns, parse_number

Unit = Literal["word", "sentence"]
Pair = tuple[str, str, float]

# No ordinary word among these, since a header is recognised by them and word pairs often have none.
_STEMS = {"word": ("word", "w", "term", "lemma"), "sentence": ("sentence", "sent", "s", "text")}
_SCORES = (
    *("score", "similarity", "sim", "relatedness", "rating", "gold", "human", "humanmean", "simlex999"),
    *("similarityscore", "relatednessscore", "goldscore", "humanscore"),
)
_IDS = ("", "#", "id", "pairid", "idx", "index", "no", "row", "unnamed0")
# The STS benchmark has no header: genre, file, year, id, score, two sentences, and at times sources.
_STS_COLUMNS = (5, 6, 4)
# What a column of classes holds: SimVerb's `V` and `SYNONYMS`, or SICK's `NEUTRAL` beside sentences.
_CLASS = {
    "word": re.compile(r"[A-Z][-A-Z0-9_/$ ]*|[a-z]|(?i:noun|verb|adj|adjective|adv|adverb)"),
    "sentence": re.compile(r"[-\w/]+", re.ASCII),
}


def read_pairs(path: Path, unit: Unit, note: Note, encoding: str | None = None) -> list[Pair]:
    """A file's rows as (first, second, score). Rows with no score are counted, and other faults refused."""
    names = [(f"{stem}1", f"{stem}2") for stem in _STEMS[unit]]
    names += [(f"{stem}_a", f"{stem}_b") for stem in _STEMS[unit] if len(stem) > 1]
    if is_json(path, encoding):
        table, rows = _json_table(path, note, encoding)
    else:
        with open_number_table(path, [first for first, _ in names], 3, note, encoding) as table:
            rows = list(table.rows)
    if not rows:
        raise InputError(f"{path}: the file has a header, but no pairs.")
    if unit == "sentence" and _is_sts(table, rows):
        columns = _STS_COLUMNS
    else:
        columns = _columns(table, rows, names, unit, note)
    found = [(row, _pair(path, row, columns)) for row in rows]
    pairs = [pair for _, pair in found if pair]
    if not pairs:
        raise InputError(f"{path}: no row has a score.")
    _check_decimal_marks(path, [row for row, pair in found if pair], columns[2])
    if unscored := [row.line for row, pair in found if not pair]:
        note(
            f"{path.name}: skipped {counted(len(unscored), 'row')} with no score, "
            f"the first on line {unscored[0]}."
        )
    return pairs


def _json_table(path: Path, note: Note, encoding: str | None) -> tuple[Table, list[Row]]:
    """Lists and objects, such as each annotator's rating, count as empty."""
    allowance = Allowance.for_file(path, held=True)
    records = list(json_objects(path, encoding, note, allowance))
    keys = tuple(dict.fromkeys(key for _, record in records for key in record))
    # A record gets a cell for every key that only others have.
    allowance.spend(0, sum(len(keys) - len(record) for _, record in records))
    rows = [
        Row(
            line,
            tuple(str(one) if isinstance(one, str | int | float) else "" for one in map(record.get, keys)),
        )
        for line, record in records
    ]
    return Table(path, keys, "", iter(())), [row.stripped() for row in rows]


def _is_sts(table: Table, rows: Sequence[Row]) -> bool:
    shape = [False, False, True, True, False, False]
    scored = [row for row in rows if len(row.cells) < 5 or row.cells[4].lower() not in NO_VALUE]
    alike = sum(
        [parse_number(cell) is not None for cell in (*row.cells[:2], *row.cells[3:7])] == shape
        for row in scored
    )
    return not table.columns and alike > len(scored) / 2


def _columns(
    table: Table, rows: Sequence[Row], names: list[tuple[str, str]], unit: Unit, note: Note
) -> tuple[int, int, int]:
    width = len(table.columns) or len(rows[0].cells)
    for row in rows:
        if any(row.cells[width:]):
            raise InputError(
                f"{table.path}, line {row.line}: {len(row.cells)} cells, where the first row has {width}. "
                "Put quotes around a cell that holds the separator."
            )
    # Short rows are looked at in every column too.
    Allowance.for_file(table.path, held=True).spend(0, width * len(rows))
    header = table.columns or ("",) * width
    numeric, textual = [], []
    for index in range(width):
        cells = [cell for row in rows if (cell := _cell(row, index))]
        numbers = sum(parse_number(cell) is not None for cell in cells)
        if numbers and numbers >= sum(cell.lower() not in NO_VALUE for cell in cells) / 2:
            numeric.append(index)
        elif cells:
            textual.append(index)

    scores = [index for index in range(width) if column_key(header[index]) in _SCORES]
    if not scores:
        scores = [index for index in numeric if not table.columns or column_key(header[index]) not in _IDS]
        if table.columns and len(scores) == 1:
            note(f"{table.path.name}: the scores are taken from the column {header[scores[0]]!r}.")
    if len(scores) != 1:
        raise _unclear(table, rows, "more than one column" if scores else "no column", "score", "'score'")

    for first, second in names:
        if table.find(first, second) is not None:
            return table.column(first), table.column(second), scores[0]
    texts = [index for index in textual if index != scores[0]]
    classes = [one for one in texts if all(_CLASS[unit].fullmatch(_cell(row, one) or "X") for row in rows)]
    if classes and len(texts) - len(classes) == 2:
        texts = sorted(set(texts) - set(classes))
        if not table.columns:
            note(f"{table.path.name}: the pairs are taken from columns {texts[0] + 1} and {texts[1] + 1}.")
    if len(texts) != 2:
        wanted = " and ".join(map(repr, names[0]))
        raise _unclear(table, rows, f"{counted(len(texts), 'column')}", "two texts of a pair", wanted)
    if table.columns:
        note(f"{table.path.name}: the pairs are taken from {header[texts[0]]!r} and {header[texts[1]]!r}.")
    return texts[0], texts[1], scores[0]


def _unclear(table: Table, rows: Sequence[Row], found: str, role: str, wanted: str) -> InputError:
    shown = "The columns are" if table.columns else f"There is no header, and line {rows[0].line} has"
    return InputError(
        f"{table.path}: {found} could hold the {role}. {shown}: "
        f"{list_columns(table.columns or rows[0].cells)}. "
        f"Write {wanted} in the header above what you mean, and remove any rival column."
    )


def _cell(row: Row, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""


def _pair(path: Path, row: Row, columns: tuple[int, int, int]) -> Pair | None:
    where = f"{path}, line {row.line}"
    first, second, cell = (clean(_cell(row, index)) for index in columns)
    if not first or not second:
        raise InputError(f"{where}: one of the pair's two texts is missing.")
    if cell.lower() in NO_VALUE:
        return None
    if (score := parse_number(cell)) is None:
        raise InputError(f"{where}: the score {cell[:40]!r} is not a number.")
    return within_limit(first, where), within_limit(second, where), score


def _check_decimal_marks(path: Path, rows: Sequence[Row], column: int) -> None:
    point, comma = (next((row for row in rows if mark in row.cells[column]), None) for mark in ".,")
    if point and comma:
        raise InputError(
            f"{path}: line {point.line} has the score {point.cells[column]} and line {comma.line} has "
            f"{comma.cells[column]}. Use one decimal mark, and no thousands separator."
        )

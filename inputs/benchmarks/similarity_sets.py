"""Similarity benchmarks: pairs of words or sentences with human scores, by name or from a file."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...errors import InputError
from ...wording import clean, counted, storable
from ..corpus.documents import within_limit
from ..download import fetch, file_sha256
from ..text.compression import unpacked_name
from ..text.decoding import Note, text_encoding
from ..text.delimited import NO_VALUE, open_table
from ..text.json_lines import is_json, json_objects
from ..text.limits import Allowance
from ..text.table import Row, Table, column_key, list_columns, parse_number
from ..text.workbook import is_workbook

Unit = Literal["word", "sentence"]
Pair = tuple[str, str, float]

_GITHUB = "https://raw.githubusercontent.com"
_SIMCROSS = f"{_GITHUB}/mrmechko/simcross/ffc5c7598185be00260d81fd71274db32e6bceda"
_MEN_TAG = re.compile(r".+-[nvj]")


@dataclass(frozen=True)
class Benchmark:
    """Pairs of texts, with the scores that people gave them.

    `sha256` is the file's checksum. `known` names the public set that these pairs are, if they are one.
    `encoding` is the one that they were read with, unless UTF-8 gives the same pairs.
    """

    name: str
    first: tuple[str, ...]
    second: tuple[str, ...]
    scores: tuple[float, ...]
    sha256: str
    known: str | None
    encoding: str | None = None


@dataclass(frozen=True)
class PublicSet:
    """A benchmark that can be downloaded by name.

    `sha256` is the checksum of the file, and `content_sha256` that of its pairs.
    """

    unit: Unit
    url: str
    sha256: str
    content_sha256: str


PUBLIC_SETS = {
    "men": PublicSet(
        "word",
        f"{_SIMCROSS}/MEN/MEN_dataset_natural_form_full",
        "87a5b7229e6cf32426063da921e83031b9efeab3101d4413eaa3f44fcbce3a45",
        "6255fd9638309a27638426a1cb4b7fb2f8cfac1b247908e33ac21b5773422a4e",
    ),
    "simlex": PublicSet(
        "word",
        f"{_SIMCROSS}/SimLex-999/SimLex-999.txt",
        "ca00ff8515a36cde32d13c2b83def23f5a167b67db93ebfcfb7dae039ba22c0b",
        "0975fa7057a42b33956d90b47db3e0ca37a504e12a9dccb805716f68bd5919b0",
    ),
    "sts": PublicSet(
        "sentence",
        f"{_GITHUB}/rgtjf/Semantic-Texual-Similarity-Toolkits/4c53373bfd60e178cf9ef05548313ff2b5dfcf71"
        "/data/stsbenchmark/sts-test.csv",
        "affe45928a66ee5a708531233c95b7dacbbdc57f974f002a3d32ea0180cf816a",
        "35a00e6907cdeb3dacfbccc9272d7dc90d1b0f90738597e034db214e3dc83b7f",
    ),
    "sick": PublicSet(
        "sentence",
        f"{_GITHUB}/brmson/dataset-sts/e1d3375f5b3bc24f21aa4e46f96eb379e9fc1081"
        "/data/sts/sick2014/SICK_test_annotated.txt",
        "2b8aa806658d6fc23c6824c83776c2d4fee7556000817b5ec0f982861413b7d0",
        "32492a3b91567fbae22f7be6c9e6789137c99739736bbf42bae0f2602a87e335",
    ),
}


def read_word_pairs(name_or_file: str, note: Note, encoding: str | None = None) -> Benchmark:
    """Read `men`, `simlex`, or a file with two words and a score in each row."""
    return _read(name_or_file, "word", note, encoding)


def read_sentence_pairs(name_or_file: str, note: Note, encoding: str | None = None) -> Benchmark:
    """Read the test split of `sts` or `sick`, or a file with two sentences and a score in each row."""
    return _read(name_or_file, "sentence", note, encoding)


def _read(given: str, unit: Unit, note: Note, encoding: str | None) -> Benchmark:
    name, path = _locate(given, unit, note)
    encoding = None if given in PUBLIC_SETS or is_workbook(path) else encoding
    pairs = read_pairs(path, unit, note, encoding)
    if unit == "word" and all(_MEN_TAG.fullmatch(word) for pair in pairs for word in pair[:2]):
        note(f"{path.name}: removed the part-of-speech tags -n, -v and -j from the words.")
        pairs = [(first[:-2], second[:-2], score) for first, second, score in pairs]
    content = _content_sha256(pairs)
    known = next((key for key, public in PUBLIC_SETS.items() if content == public.content_sha256), None)
    first, second, scores = zip(*pairs, strict=True)
    is_plain = is_workbook(path) or all(map(str.isascii, first + second))
    codec = "utf-8" if is_plain else text_encoding(path, encoding).removesuffix("-sig")
    known = given if given in PUBLIC_SETS else known
    return Benchmark(
        name, first, second, scores, file_sha256(path), known, None if codec == "utf-8" else codec
    )


def _locate(given: str, unit: Unit, note: Note) -> tuple[str, Path]:
    """Return a benchmark's name and its file. A public set is downloaded if need be."""
    names = ", ".join(key for key, public in PUBLIC_SETS.items() if public.unit == unit)
    path = Path(os.path.expanduser(given))
    if public := PUBLIC_SETS.get(given):
        if public.unit != unit:
            raise InputError(f"{given} has {public.unit} pairs. The sets of {unit} pairs are: {names}.")
        if os.path.isfile(path):
            note(f"{given} is the public set. For your own file of that name, write ./{given}.")
        return given, fetch(public.url, public.sha256, public.url.rpartition("/")[2])
    if not os.path.exists(path):
        raise InputError(f"{given}: no such file. The sets of {unit} pairs known by name are: {names}.")
    return storable(Path(unpacked_name(path.name)).stem), path


def _content_sha256(pairs: Sequence[Pair]) -> str:
    """Return a checksum that is the same for the same pairs and scores, in any order and any format."""
    rows = sorted([first, second, f"{score:.3f}"] for first, second, score in pairs)
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


# Reading a file of pairs: which columns hold the two texts, and which the score.


# No ordinary word among these, since a header is recognised by them and word pairs often have none.
_STEMS = {"word": ("word", "w", "term", "lemma"), "sentence": ("sentence", "sent", "s", "text")}
SCORE_COLUMNS = (
    *("score", "similarity", "sim", "relatedness", "rating", "gold", "human", "humanmean", "simlex999"),
    *("similarityscore", "relatednessscore", "goldscore", "humanscore"),
)
ID_COLUMNS = ("", "#", "id", "pairid", "idx", "index", "no", "row", "unnamed0")
# The STS benchmark has no header: genre, file, year, id, score, two sentences, and at times sources.
_STS_COLUMNS = (5, 6, 4)
# What a column of classes holds: SimVerb's `V` and `SYNONYMS`, or SICK's `NEUTRAL` beside sentences.
_CLASS = {
    "word": re.compile(r"[A-Z][-A-Z0-9_/$ ]*|[a-z]|(?i:noun|verb|adj|adjective|adv|adverb)"),
    "sentence": re.compile(r"[-\w/]+", re.ASCII),
}


def text_columns(unit: Unit) -> list[tuple[str, str]]:
    """List the names that the columns of a pair's two texts can have."""
    names = [(f"{stem}1", f"{stem}2") for stem in _STEMS[unit]]
    return names + [(f"{stem}_a", f"{stem}_b") for stem in _STEMS[unit] if len(stem) > 1]


def read_pairs(path: Path, unit: Unit, note: Note, encoding: str | None = None) -> list[Pair]:
    """Return a file's rows as (first, second, score). Rows with no score are counted, and faults refused."""
    names = text_columns(unit)
    if is_json(path, encoding):
        table, rows = json_table(path, note, encoding)
    else:
        firsts = [first for first, _ in names]
        with open_table(path, firsts, number_cells=3, note=note, encoding=encoding) as table:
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
    check_decimal_marks(path, [row for row, pair in found if pair], columns[2])
    if unscored := [row.line for row, pair in found if not pair]:
        note(
            f"{path.name}: skipped {counted(len(unscored), 'row')} with no score, "
            f"the first on line {unscored[0]}."
        )
    return pairs


def json_table(path: Path, note: Note, encoding: str | None) -> tuple[Table, list[Row]]:
    """Read JSON Lines as a table. Lists and objects, such as each annotator's rating, count as empty."""
    allowance = Allowance.for_file(path, held=True)
    records = list(json_objects(path, encoding, note, allowance))
    keys = tuple(dict.fromkeys(key for _, record in records for key in record))
    # A record gets a cell for every key that only others have.
    allowance.spend(0, sum(len(keys) - len(record) for _, record in records))
    rows = [
        Row(
            line,
            tuple(
                str(value) if isinstance(value, str | int | float) else "" for value in map(record.get, keys)
            ),
        )
        for line, record in records
    ]
    return Table(path, keys, "", iter(())), [row.stripped() for row in rows]


def _is_sts(table: Table, rows: Sequence[Row]) -> bool:
    """Return whether a table has the STS benchmark's layout, with numbers in its fourth and fifth columns."""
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
    """Return the columns of the two texts and of the score, found by their names or else by their content."""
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

    scores = [index for index in range(width) if column_key(header[index]) in SCORE_COLUMNS]
    if not scores:
        scores = [
            index for index in numeric if not table.columns or column_key(header[index]) not in ID_COLUMNS
        ]
        if table.columns and len(scores) == 1:
            note(f"{table.path.name}: the scores are taken from the column {header[scores[0]]!r}.")
    if len(scores) != 1:
        raise _unclear(table, rows, "more than one column" if scores else "no column", "score", "'score'")

    for first, second in names:
        if table.find(first, second) is not None:
            return table.column(first), table.column(second), scores[0]
    texts = [index for index in textual if index != scores[0]]
    classes = [index for index in texts if _holds_classes(rows, index, unit)]
    if classes and len(texts) - len(classes) == 2:
        texts = sorted(set(texts) - set(classes))
        if not table.columns:
            note(f"{table.path.name}: the pairs are taken from columns {texts[0] + 1} and {texts[1] + 1}.")
    if len(texts) != 2:
        wanted = " and ".join(map(repr, names[0]))
        raise _unclear(table, rows, counted(len(texts), "column"), "two texts of a pair", wanted)
    if table.columns:
        note(f"{table.path.name}: the pairs are taken from {header[texts[0]]!r} and {header[texts[1]]!r}.")
    return texts[0], texts[1], scores[0]


def _holds_classes(rows: Sequence[Row], column: int, unit: Unit) -> bool:
    cells = (_cell(row, column) for row in rows)
    return all(_CLASS[unit].fullmatch(cell) for cell in cells if cell)


def _unclear(table: Table, rows: Sequence[Row], found: str, role: str, wanted: str) -> InputError:
    """Return the error for a role that no column, or more than one, could have."""
    shown = "The columns are" if table.columns else f"There is no header, and line {rows[0].line} has"
    return InputError(
        f"{table.path}: {found} could hold the {role}. {shown}: "
        f"{list_columns(table.columns or rows[0].cells)}. "
        f"Write {wanted} in the header above what you mean, and remove any rival column."
    )


def _cell(row: Row, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""


def _pair(path: Path, row: Row, columns: tuple[int, int, int]) -> Pair | None:
    """Return a row's pair, or None if it has no score."""
    where = f"{path}, line {row.line}"
    first, second, cell = (clean(_cell(row, index)) for index in columns)
    if not first or not second:
        raise InputError(f"{where}: one of the pair's two texts is missing.")
    if cell.lower() in NO_VALUE:
        return None
    if (score := parse_number(cell)) is None:
        raise InputError(f"{where}: the score {cell[:40]!r} is not a number.")
    return within_limit(first, where), within_limit(second, where), score


def check_decimal_marks(path: Path, rows: Sequence[Row], column: int) -> None:
    """Refuse scores with both points and commas, since either could separate thousands."""
    point, comma = (next((row for row in rows if mark in row.cells[column]), None) for mark in ".,")
    if point and comma:
        raise InputError(
            f"{path}: line {point.line} has the score {point.cells[column]} and line {comma.line} has "
            f"{comma.cells[column]}. Use one decimal mark, and no thousands separator."
        )

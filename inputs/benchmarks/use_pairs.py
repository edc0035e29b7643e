"""Reads pairs of marked uses with people's judgments: WiC's files, a table, or a DataFrame."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...wording import clean, counted, storable
from ..corpus.documents import Sentence, within_limit
from ..corpus.readers.spans import Marked, marked_sentence, parse_span, survey_spans
from ..text.boundaries import finder
from ..text.compression import unpacked_name
from ..text.decoding import Note, numbered_lines, open_text
from ..text.delimited import NO_VALUE, open_table
from ..text.json_lines import is_json
from ..text.limits import Allowance
from ..text.matching import match_key
from ..text.table import Row, Table, column_key, list_columns, parse_number
from ..text.workbook import is_workbook
from .similarity_sets import (
    ID_COLUMNS,
    SCORE_COLUMNS,
    Benchmark,
    check_decimal_marks,
    json_table,
    text_columns,
)

Uses = tuple[Sentence, Sentence]
KeyOf = Callable[[str], str]

_RATINGS = (*SCORE_COLUMNS, "meanrelatedness", "meansimilarity", "meanrating", "judgment", "label", "answer")
# The columns that hold the word as it stands in the sentences. The first that a table has is taken.
_FORMS = ("string", "form", "target", "target_word", "word", "lemma")
_ANSWERS = dict.fromkeys(("t", "true", "y", "yes"), 1.0) | dict.fromkeys(("f", "false", "n", "no"), 0.0)
_BRACKETS = re.compile(r"\[([^\[\]]+)\]")
# The word, its part of speech, its place in each sentence, and the two sentences.
_WIC_LINE = re.compile(r"([^\t]+)\t[^\t]*\t *([0-9]{1,9})-([0-9]{1,9}) *\t([^\t]+)\t([^\t]+)")


@dataclass(frozen=True, kw_only=True)
class UsePairs(Benchmark):
    """Pairs of marked uses. `first` and `second` are their sentences, with the word in square brackets.

    `words` has the word of each use, by its key. `sha256` is the checksum of the pairs and their judgments.
    """

    uses: tuple[Uses, ...]
    words: tuple[tuple[str, str], ...]

    @property
    def is_yes_or_no(self) -> bool:
        """Whether the judgments are answers, with 1 for the same meaning, and not graded ratings."""
        return set(self.scores) == {0, 1}


@dataclass(frozen=True)
class _Judged:
    """One pair. `word` is empty where its row does not name it."""

    uses: Uses
    word: str
    rating: float


def read_use_pairs(
    given: Any,
    note: Note,
    rating_column: str | None = None,
    encoding: str | None = None,
    *,
    turkic: bool = False,
) -> UsePairs:
    """Read the file of this name, or this DataFrame. A fault in any row is refused."""
    key_of = partial(match_key, fold_case=True, turkic=turkic)
    if isinstance(given, str):
        path = Path(os.path.expanduser(given))
        if not path.is_file():
            raise InputError(f"{given}: no such file.")
        name = storable(Path(unpacked_name(path.name)).stem)
        if _is_wic(path, encoding):
            return _benchmark(name, path, _wic_pairs(path, note, encoding), key_of)
        table, rows = _file_table(path, note, encoding)
    else:
        name = "DataFrame"
        table, rows = _frame_table(given)
    if rating_column:
        name = f"{name}:{storable(rating_column)}"
    return _benchmark(name, table.path, _table_pairs(table, rows, rating_column, key_of, note), key_of)


def _benchmark(name: str, path: Path, pairs: Sequence[_Judged], key_of: KeyOf) -> UsePairs:
    ratings = tuple(pair.rating for pair in pairs)
    if len(set(ratings)) < 2:
        raise InputError(f"{path}: every pair has the same judgment, so there is nothing to agree with.")
    uses = tuple(pair.uses for pair in pairs)
    first, second = (tuple("{}[{}]{}".format(*_parts(pair[side])) for pair in uses) for side in (0, 1))
    words = tuple(
        (key_of(pair.word or _parts(pair.uses[0])[1]), key_of(pair.word or _parts(pair.uses[1])[1]))
        for pair in pairs
    )
    checksum = hashlib.sha256(json.dumps([first, second, words, ratings]).encode()).hexdigest()
    return UsePairs(name, first, second, ratings, checksum, None, uses=uses, words=words)


def _parts(use: Sentence) -> tuple[str, str, str]:
    """Return the text before a use's word, the word, and the text after it."""
    assert use.target
    start, end = use.target
    return use.text[:start], use.text[start:end], use.text[end:]


# WiC: NAME.data.txt has the pairs, and NAME.gold.txt has T or F for each.


def _is_wic(path: Path, encoding: str | None) -> bool:
    if is_workbook(path):
        return False
    stem = path.name.removesuffix(".data.txt")
    if stem != path.name and path.with_name(f"{stem}.gold.txt").is_file():
        return True  # so that a faulty first line is told as such
    with open_text(path, encoding) as text:
        first = next((line for _, line in numbered_lines(text, path) if line.strip()), "")
    return bool(_WIC_LINE.fullmatch(first.strip()))


def _filled_lines(path: Path, note: Note, encoding: str | None) -> list[tuple[int, str]]:
    allowance = Allowance.for_file(path, held=True)
    lines = []
    with open_text(path, encoding, note) as text:
        for number, line in numbered_lines(text, path):
            allowance.spend(len(line), 1)
            if line.strip():
                lines.append((number, line.strip()))
    return lines


def _wic_pairs(path: Path, note: Note, encoding: str | None) -> list[_Judged]:
    before, found, after = path.name.rpartition("data")
    if not found:
        raise InputError(
            f"{path} has WiC's layout. Call it NAME.data.txt, and put its answers beside it in NAME.gold.txt."
        )
    gold = path.with_name(f"{before}gold{after}")
    if not gold.is_file():
        raise InputError(
            f"{gold}: no such file. It must hold the answer, T or F, to each pair of {path.name}."
        )
    lines = _filled_lines(path, note, encoding)
    answers = _filled_lines(gold, note, None)
    if len(answers) != len(lines):
        raise InputError(
            f"{gold} has {counted(len(answers), 'answer')}, for {counted(len(lines), 'pair')} in {path.name}."
        )
    pairs = []
    for (number, line), (gold_number, answer) in zip(lines, answers, strict=True):
        where = f"{path}, line {number}"
        if not (cells := _WIC_LINE.fullmatch(line)):
            raise InputError(
                f"{where}: expected a word, its part of speech, two indexes such as 2-0, and two sentences, "
                "with tabs between them."
            )
        if answer.lower() not in _ANSWERS:
            raise InputError(f"{gold}, line {gold_number}: the answer {answer[:40]!r} is neither T nor F.")
        uses = _at_index(cells[4], int(cells[2]), where), _at_index(cells[5], int(cells[3]), where)
        pairs.append(_Judged(uses, cells[1], _ANSWERS[answer.lower()]))
    return pairs


def _at_index(text: str, index: int, where: str) -> Sentence:
    """Mark a sentence's token of this number, counted at spaces from 0."""
    tokens = list(re.finditer("[^ ]+", text))
    if index >= len(tokens):
        raise InputError(
            f"{where}: {text[:60]!r} has no token {index}. Tokens are counted at spaces, from 0."
        )
    if len(text[: tokens[index].end()].split()) != index + 1:
        raise InputError(f"{where}: {text[:60]!r} has a special space, so token {index} is unclear.")
    return marked_sentence(text, tokens[index].span(), where)


# Tables: two sentences, their word or its spans, and a rating.


def _file_table(path: Path, note: Note, encoding: str | None) -> tuple[Table, list[Row]]:
    if is_json(path, encoding):
        return json_table(path, note, encoding)
    firsts = [first for first, _ in text_columns("sentence")]
    with open_table(path, firsts, note=note, encoding=encoding, strip=False) as table:
        return table, list(table.rows)


def _frame_table(frame: Any) -> tuple[Table, list[Row]]:
    """Read a DataFrame as a table of text, whose rows are numbered from 1."""
    if any(frame.index.names):
        frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    records = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
    rows = [Row(number, tuple(map(str, record))) for number, record in enumerate(records, 1)]
    return Table(Path("uses="), tuple(map(str, frame.columns)), "", iter(())), rows


def _table_pairs(
    table: Table, rows: Sequence[Row], rating_column: str | None, key_of: KeyOf, note: Note
) -> list[_Judged]:
    names = text_columns("sentence")
    both = next((both for both in names if table.find(*both) is not None), names[0])
    texts = [table.column(name) for name in both]
    if not rows:
        raise InputError(f"{table.path}: there is a header, but no pairs.")
    column = table.column(rating_column) if rating_column else _rating_column(table, rows)
    note(f"{table.path.name}: the judgments are taken from the column {table.columns[column]!r}.")
    unrated = [row for row in rows if row.cells[column].strip().lower() in NO_VALUE]
    rated = [row for row in rows if row.cells[column].strip().lower() not in NO_VALUE]
    if not rated:
        raise InputError(f"{table.path}: no row has a judgment in the column {table.columns[column]!r}.")
    if unrated:
        note(
            f"{table.path.name}: skipped {counted(len(unrated), 'row')} with no judgment, "
            f"the first on line {unrated[0].line}."
        )
    ratings = _ratings(table, rated, column)
    first, second = (_marked_uses(table, rated, texts[side - 1], side, key_of) for side in (1, 2))
    word = table.find("lemma", "word")
    words = ["" if word is None else row.cells[word].strip() for row in rated]
    return list(map(_Judged, zip(first, second, strict=True), words, ratings))


def _rating_column(table: Table, rows: Sequence[Row]) -> int:
    """Return the one column with a rating's name, or else the one with numbers or answers."""
    keys = list(map(column_key, table.columns))
    found = [index for index, key in enumerate(keys) if key in _RATINGS]
    if not found:
        others = {*ID_COLUMNS, "start1", "end1", "start2", "end2", "span1", "span2"}
        for index, key in enumerate(keys):
            cells = {row.cells[index].strip().lower() for row in rows} - set(NO_VALUE)
            if key not in others and any(
                cell in _ANSWERS or parse_number(cell) is not None for cell in cells
            ):
                found.append(index)
    if len(found) != 1:
        rivals = [table.columns[index] for index in found]
        raise InputError(
            f"{table.path}: {'more than one column' if found else 'no column'} could hold the judgments. "
            f"Give --rating-column one of: {list_columns(rivals or table.columns)}."
        )
    return found[0]


def _ratings(table: Table, rows: Sequence[Row], column: int) -> list[float]:
    """Read a column whose cells are all numbers, or all answers."""
    cells = [row.cells[column].strip() for row in rows]
    are_answers = cells[0].lower() in _ANSWERS
    ratings = []
    for row, cell in zip(rows, cells, strict=True):
        rating = _ANSWERS.get(cell.lower()) if are_answers else parse_number(cell)
        if rating is None:
            raise InputError(
                f"{table.path}, line {row.line}: the judgment {cell[:40]!r} cannot be read. Judgments are "
                "all numbers, or all answers: T and F, true and false, or yes and no."
            )
        ratings.append(rating)
    check_decimal_marks(table.path, rows, column)
    return ratings


def _marked_uses(table: Table, rows: Sequence[Row], text: int, side: int, key_of: KeyOf) -> list[Sentence]:
    """Mark the word in each row's first or second sentence: by its span, by brackets, or by its spelling."""
    places = [f"{table.path}, line {row.line}" for row in rows]
    if table.find(f"span{side}", f"start{side}") is not None:
        names = ["span"] if table.find(f"span{side}") is not None else ["start", "end"]
        columns = [table.column(f"{name}{side}") for name in names]
        records = [
            Marked(row.cells[text], parse_span(":".join(row.cells[at] for at in columns), where), row.cells)
            for row, where in zip(rows, places, strict=True)
        ]
        return list(map(survey_spans(records, str(table.path)).sentence, records, places))
    sentences = [within_limit(clean(row.cells[text]), where) for row, where in zip(rows, places, strict=True)]
    form = table.find(*(name for stem in _FORMS for name in (f"{stem}{side}", stem)))
    if form is None:
        return list(map(_in_brackets, sentences, places))
    return [
        _by_spelling(sentence, row.cells[form].strip(), where, key_of)
        for sentence, row, where in zip(sentences, rows, places, strict=True)
    ]


def _in_brackets(text: str, where: str) -> Sentence:
    found = list(_BRACKETS.finditer(text))
    if len(found) != 1:
        raise InputError(
            f"{where}: it is unclear which word of {text[:60]!r} is meant. Add a column `word`, or "
            "`span1` and `span2`, or put one word of each sentence in [square brackets]."
        )
    return _without_brackets(text, found[0].span(1), where)


def _without_brackets(text: str, span: tuple[int, int], where: str) -> Sentence:
    start, end = span
    return marked_sentence(text[: start - 1] + text[start:end] + text[end + 1 :], (start - 1, end - 1), where)


def _by_spelling(text: str, word: str, where: str, key_of: KeyOf) -> Sentence:
    """Mark the one place where a word stands whole, in any case. Of several, brackets can choose one."""
    found = [stretch for stretch in finder([key_of(word)], key_of)(text) if stretch.whole]
    spans = [(stretch.start, stretch.end) for stretch in found]
    bracketed = [match.span(1) for match in _BRACKETS.finditer(text)]
    if len(chosen := [span for span in spans if span in bracketed]) == 1:
        return _without_brackets(text, chosen[0], where)
    if not spans:
        raise InputError(
            f"{where}: the word {word[:40]!r} is not in {text[:80]!r}. Give it as it is written, in a column "
            "`string`, or in `string1` and `string2`. Or give `span1` and `span2`."
        )
    if len(spans) > 1 or bracketed:
        cause = f"stands {len(spans)} times" if len(spans) > 1 else "is not what the brackets hold"
        raise InputError(
            f"{where}: the word {word[:40]!r} {cause} in {text[:80]!r}. Put the one that is meant in "
            "[square brackets], or give `span1` and `span2`."
        )
    return marked_sentence(text, spans[0], where)

"""Reads tables with a row for each word, as reading-time data are published.

A row has a word, the text that it is in, and its number there. Rows may come in any order, and any number
of times, as those of many readers do.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from ....errors import InputError
from ....wording import clean, counted
from ...text.compression import open_bytes
from ...text.decoding import Note
from ...text.table import column_key, find_column, list_columns, missing_column, parse_number
from ..documents import Document, ReadOptions, Record, json_safe, metadata_keys, number_or_text
from ..languages import find_language
from ..splitter import RunningText
from .parquet import MAGIC, parquet_records
from .records import TEXT_COLUMNS, csv_records

# The usual names of the three columns, the likeliest first.
WORD_NAMES = ("word", "ia_label")
_TEXT_NAMES = ("item", "item_id", "story", "story_id", "text_id", "document", "document_id", "doc_id")
_NUMBER_NAMES = (
    "zone",
    "word_number",
    "word_num",
    "word_position",
    "word_index",
    "position",
    "word_id",
    "ia_id",
)
_REMEDY = "Name the columns of the word, its text and its number there, as in --word-columns word,item,zone."
# A text's number as pandas saves it, from a column that lacks a value.
_WHOLE = re.compile(r"^(\d+)\.0$")

# The values that tell one text from the others.
TextKey = tuple[str, ...]


@dataclass(frozen=True)
class WordRow:
    """A row of a table. `word` is empty if the row has none, and its other fields then mean nothing."""

    word: str
    text: TextKey
    number: int


@dataclass(frozen=True)
class WordLayout:
    """Which of a table's `columns` hold the word, its text and its number."""

    columns: tuple[str, ...]
    word: int
    text: tuple[int, ...]
    number: int

    def row(self, values: Sequence[Any], where: str) -> WordRow:
        word = _cell(values[self.word])
        if not word:
            return WordRow("", (), 0)
        given = _cell(values[self.number])
        number = parse_number(given)
        if number is None or number < 0 or not number.is_integer():
            raise InputError(f"{where}: {self.columns[self.number]} is {given[:40]!r}, and no word's number.")
        text = tuple(_WHOLE.sub(r"\1", _cell(values[index])) for index in self.text)
        if not all(text):
            raise InputError(
                f"{where}: {self.columns[self.text[text.index('')]]} is empty. {word[:40]!r} has no text."
            )
        return WordRow(word, text, int(number))

    @property
    def fields(self) -> list[str]:
        """The names that the columns of the text have as metadata."""
        keys = metadata_keys(self.columns)
        return [keys[index] for index in self.text]

    def name(self, text: TextKey) -> str:
        """Name a text for a message, as in `item 3`."""
        named = (f"{self.columns[index]} {value[:40]}" for index, value in zip(self.text, text, strict=True))
        return ", ".join(named)


@dataclass
class WordTable:
    """A table's distinct words, by their text and number. `places` has each one's first row."""

    source: str
    layout: WordLayout
    texts: dict[TextKey, dict[int, str]] = field(default_factory=dict)
    places: dict[tuple[TextKey, int], str] = field(default_factory=dict)
    empty_rows: int = 0


def is_word_table(columns: Sequence[str], options: ReadOptions) -> bool:
    """Return whether the options, or else the names of these columns, say that each row is a word."""
    if options.word_columns:
        return True
    keys = set(map(column_key, columns))

    def has(names: Sequence[str]) -> bool:
        return not keys.isdisjoint(map(column_key, names))

    has_text = options.text_column or options.span_column or options.token_columns or has(TEXT_COLUMNS)
    return not has_text and has(WORD_NAMES) and has(_TEXT_NAMES) and has(_NUMBER_NAMES)


@lru_cache(maxsize=16)
def word_layout(source: str, columns: tuple[str, ...], word_columns: str | None) -> WordLayout:
    """Find the columns that `word_columns` names, or else those with the usual names."""
    wanted: list[Sequence[str]] = [WORD_NAMES, _TEXT_NAMES, _NUMBER_NAMES]
    if word_columns:
        wanted = [[name.strip()] for name in word_columns.split(",")]
    indexes = []
    for names in wanted:
        index = find_column(source, columns, names)
        if index is None:
            raise InputError(f"{missing_column(source, columns, names)} {_REMEDY}")
        indexes.append(index)
    if len(set(indexes)) < max(3, len(indexes)):
        raise InputError(
            f"--word-columns {word_columns}: {_REMEDY} The columns are: {list_columns(columns)}."
        )
    return WordLayout(columns, indexes[0], tuple(indexes[1:-1]), indexes[-1])


def word_records(path: Path, options: ReadOptions, note: Note) -> Iterator[Record]:
    """Stream the rows of a delimited file, a workbook or a Parquet file."""
    with open_bytes(path) as file:
        if file.read(len(MAGIC)) == MAGIC:
            return parquet_records(path, options, note)
    names = options.word_columns.split(",") if options.word_columns else (*WORD_NAMES, *_NUMBER_NAMES)
    return csv_records(path, options, note, names)


def word_table(records: Iterable[Record], source: str, word_columns: str | None) -> WordTable:
    """Gather a table's words. Two different words in one place are refused."""
    table = None
    for place, columns, values in records:
        layout = word_layout(source, columns, word_columns)
        table = table or WordTable(source, layout)
        row = layout.row(values, f"{source}, {place}")
        if not row.word:
            table.empty_rows += 1
            continue
        known = table.texts.setdefault(row.text, {}).setdefault(row.number, row.word)
        earlier = table.places.setdefault((row.text, row.number), place)
        if known != row.word:
            raise InputError(
                f"{source}, {place}: word {row.number} of {layout.name(row.text)} is {row.word[:40]!r}, but "
                f"{known[:40]!r} at {earlier}. If another column tells the two texts apart, name it too, "
                "as in --word-columns word,item,condition,zone."
            )
    if table is None or not table.texts:
        raise InputError(f"{source}: the table has no words.")
    return table


def word_documents(table: WordTable, name: str, language: str, note: Note) -> Iterator[Document]:
    """Yield a document for each text. One that lacks words is refused, since its context would be wrong."""
    last_numbers = {max(words) for words in table.texts.values()}
    for text, words in table.texts.items():
        numbers = sorted(words)
        missing = [low + 1 for low, high in pairwise(numbers) if high > low + 1]
        # Some tables number their words through all texts.
        if numbers[0] > 1 and numbers[0] - 1 not in last_numbers:
            missing.insert(0, numbers[0] - 1)
        if missing:
            raise InputError(
                f"{table.source}: {table.layout.name(text)} has no word {missing[0]}, and a text with gaps "
                "would mislead the model. Embed a table that has every word, or the texts themselves. "
                "`surprisal --words` then takes this table."
            )
    if table.empty_rows:
        note(f"{name}: passed over {counted(table.empty_rows, 'row')} without a word.")
    for text, words in table.texts.items():
        metadata = dict(zip(table.layout.fields, map(number_or_text, text), strict=True))
        line = " ".join(words[number] for number in sorted(words))
        sentences = RunningText([line], find_language(language), f"{table.source}, {table.layout.name(text)}")
        yield Document(f"{name}#{','.join(text)}", metadata, sentences)


def read_words(path: Path, name: str, options: ReadOptions, note: Note) -> Iterator[Document]:
    table = word_table(word_records(path, options, note), str(path), options.word_columns)
    return word_documents(table, name, options.language, note)


def check_words(path: Path, options: ReadOptions) -> None:
    """Refuse a table whose columns or first rows are not those of words."""
    word_table(
        islice(word_records(path, options, lambda message: None), 1000), str(path), options.word_columns
    )


def _cell(value: Any) -> str:
    """Return a cell as text. pandas makes 3.0 of 3 in a column that lacks a value."""
    safe = json_safe(value)
    if isinstance(safe, float) and safe.is_integer():
        safe = int(safe)
    return "" if safe is None else clean(str(safe))

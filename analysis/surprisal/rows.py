"""Gives the rows of a user's table of words their surprisal, and hands them back as they came."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...compute.progress import note
from ...errors import InputError
from ...inputs.corpus.documents import ReadOptions, Record, number_or_text
from ...inputs.corpus.formats import settled_format
from ...inputs.corpus.readers.word_tables import TextKey, WordLayout, WordTable, word_records, word_table
from ...inputs.label_files import refuse_label_file
from ...inputs.text.delimited import NO_VALUE
from ...inputs.text.table import column_key
from ...report.spreadsheets import write_csv, write_workbook
from ...store.location import Location
from ...store.run import StoredRun
from ...wording import counted
from . import SurprisalOptions

if TYPE_CHECKING:
    import pandas as pd

ADDED = ("surprisal", "token_id")
# Numbers as R, SPSS and spreadsheets write them, such as 338.50, .5 and 1e-05.
_DECIMAL = re.compile(r"-?\d*\.\d+(e[+-]?\d+)?|-?\d+e[+-]\d+", re.IGNORECASE)
_WITH_COMMA = re.compile(r"-?\d+(,\d+)?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_TRUTHS = {"true": True, "false": False}
_SURVEYED_ROWS = 1000
_COLUMN_WIDTH = 14
_TEXTS = """SELECT document_id, string_agg(text, ' ' ORDER BY sentence_id) AS text FROM sentences
    WHERE document_id IN ({}) GROUP BY document_id ORDER BY document_id"""
_OF_LENGTH = """SELECT document_id FROM sentences GROUP BY document_id
    HAVING sum(length(text) + 1) - 1 IN (SELECT unnest($lengths))"""
_VALUES = """SELECT document_id, word_number, surprisal, token_id FROM surprisal
    WHERE document_id IN (SELECT unnest($documents))"""


@dataclass(frozen=True)
class Matches:
    """Where a table's words are in a run: for each text and number, a document and its words' numbers."""

    run: StoredRun
    table: WordTable
    places: dict[tuple[TextKey, int], tuple[int, range]]

    def added(self, records: Iterable[Record]) -> Iterator[tuple[Sequence[Any], float | None, int | None]]:
        """Yield each row's values, its surprisal and its first piece. Several words get their sum."""
        documents = list({document for document, _ in self.places.values()})
        known = {
            (row["document_id"], row["word_number"]): (row["surprisal"], row["token_id"])
            for row in self.run.database.rows(_VALUES, {"documents": documents})
        }
        lacking = 0
        for place, _, values in records:
            row = self.table.layout.row(values, f"{self.table.source}, {place}")
            surprisal = token_id = None
            if row.word:
                document, numbers = self.places[row.text, row.number]
                words = [known.get((document, number), (None, None)) for number in numbers]
                token_id = words[0][1]
                if all(value is not None for value, _ in words):
                    surprisal = sum(value for value, _ in words)
            lacking += surprisal is None
            yield values, surprisal, token_id
        if lacking:
            note(f"{counted(lacking, 'row has', 'rows have')} no word, or one without a surprisal.")


def match_words(run: StoredRun, table: WordTable) -> Matches:
    """Find every word of a table in the run, or refuse the table.

    A text that the table has whole is found by its wording. Any other is found by the documents' metadata.
    """
    if run.header.settings["only_words"]:
        raise InputError(f"{run.location} was made with --only-words, so it has no whole texts. Embed those.")
    if taken := [name for name in table.layout.columns if column_key(name) in map(column_key, ADDED)]:
        raise InputError(f"{table.source} has a column {taken[0]!r} already. Rename it.")
    wordings = {
        text: " ".join(words[number] for number in sorted(words)) for text, words in table.texts.items()
    }
    alike = run.database.rows(_TEXTS.format(_OF_LENGTH), {"lengths": list(map(len, wordings.values()))})
    by_wording = {row["text"]: row["document_id"] for row in reversed(alike)}
    places = {}
    others = []
    for text, words in table.texts.items():
        numbers = sorted(words)
        if wordings[text] not in by_wording or numbers[-1] - numbers[0] >= len(numbers):
            others.append(text)
            continue
        starts = list(accumulate((words[number].count(" ") + 1 for number in numbers), initial=1))
        for number, start, stop in zip(numbers, starts, starts[1:], strict=False):
            places[text, number] = by_wording[wordings[text]], range(start, stop)
    if others:
        places |= _by_metadata(run, table, others)
    return Matches(run, table, places)


def _by_metadata(
    run: StoredRun, table: WordTable, texts: list[TextKey]
) -> dict[tuple[TextKey, int], tuple[int, range]]:
    """Place the words of these texts by their numbers, each of which must lead to the row's own word."""
    layout = table.layout
    paths = ["/" + name.replace("~", "~0").replace("/", "~1") for name in layout.fields]
    query = """SELECT key, list(document_id) AS documents FROM (
        SELECT document_id, list_transform($paths, lambda path: json_extract_string(metadata, path)) AS key
        FROM documents) WHERE key[1] IN (SELECT unnest($firsts)) GROUP BY key"""
    keyed = run.database.rows(query, {"paths": paths, "firsts": [text[0] for text in texts]})
    documents = {tuple(row["key"]): row["documents"] for row in keyed}
    for text in texts:
        if len(having := documents.get(text, ())) != 1:
            raise InputError(
                f"{table.source}: the words of {layout.name(text)} are no whole document of the run, and "
                f"{len(having) or 'no'} documents there have that in their metadata. Embed a table of all "
                f"the words, or a table with a row for each text and the column {', '.join(layout.fields)}."
            )
    wanted = {"documents": [documents[text][0] for text in texts]}
    found = run.database.rows(_TEXTS.format("SELECT unnest($documents)"), wanted)
    in_run = {row["document_id"]: row["text"].split(" ") for row in found}
    first = 0 if any(0 in words for words in table.texts.values()) else 1
    places = {}
    for text in texts:
        (document,) = documents[text]
        own_words = in_run.get(document, [])
        for number, word in sorted(table.texts[text].items()):
            at = number - first
            if at >= len(own_words) or _letters(own_words[at]) != _letters(word):
                there = repr(own_words[at][:40]) if at < len(own_words) else "no such word"
                raise InputError(
                    f"{table.source}, {table.places[text, number]}: word {number} of {layout.name(text)} is "
                    f"{word[:40]!r}, but counting from {first} the run has {there}. Correct such rows, or "
                    "leave them out."
                )
            places[text, number] = document, range(at + 1, at + 2)
    return places


def _letters(word: str) -> str:
    """Return a word without case and the punctuation around it, which many tables leave out."""
    return re.sub(r"^\W+|\W+$", "", word).casefold() or word


def file_writer(run: StoredRun, options: SurprisalOptions) -> Callable[[], None]:
    """Check --words and --out at once, and return what writes the rows once the run has its surprisal."""
    out = Location.of(options.out or "")
    is_workbook = out.url.lower().endswith(".xlsx")
    if not is_workbook and not out.url.lower().endswith(".csv"):
        raise InputError(f"--out {options.out}: its name must end in .csv or .xlsx.")
    refuse_label_file(Path(out.url))
    if out.exists():
        raise InputError(f"--out {options.out} exists. Name a new file.")
    path = Path(options.words or "").expanduser()
    if not path.is_file():
        raise InputError(f"--words {path}: there is no such file.")
    reading = settled_format(path, options.part(ReadOptions, format="words"))
    matches = match_words(run, word_table(word_records(path, reading, note), str(path), options.word_columns))
    layout = matches.table.layout
    records = partial(word_records, path, reading, lambda message: None)

    def rows() -> Iterator[list[Any]]:
        first_rows = [values for _, _, values in islice(records(), _SURVEYED_ROWS)]
        readers = [_cell_reader(layout, at, cells) for at, cells in enumerate(zip(*first_rows, strict=True))]
        for values, *added in matches.added(records()):
            cells = zip(readers, values, strict=True)
            yield [*(read(cell) if isinstance(cell, str) else cell for read, cell in cells), *added]

    def write() -> None:
        headings = [*layout.columns, *ADDED]
        with out.replacing() as file:
            if is_workbook:
                write_workbook(file, [(name, _COLUMN_WIDTH) for name in headings], rows())
            else:
                write_csv(file, chain([headings], rows()))
        note(f"Wrote the rows of {path.name} with their surprisal to {out}.")

    return write


def _cell_reader(layout: WordLayout, column: int, first_cells: Sequence[Any]) -> Callable[[str], Any]:
    """Choose how a column's text becomes values. A number that stayed text would get an apostrophe."""
    if column == layout.word:
        return str
    if column in layout.text:  # where 2.10 is not 2.1
        return number_or_text
    filled = [cell for cell in first_cells if isinstance(cell, str) and cell.lower() not in NO_VALUE]
    if all(map(_WITH_COMMA.fullmatch, filled)) and any(
        "," in cell and not _THOUSANDS.fullmatch(cell) for cell in filled
    ):
        return lambda cell: _value(cell.replace(",", ".") if _WITH_COMMA.fullmatch(cell) else cell)
    return _value


def _value(cell: str) -> Any:
    if _DECIMAL.fullmatch(cell):
        return float(cell)
    return _TRUTHS.get(cell.lower(), number_or_text(cell))


def frame_with_surprisal(
    run: StoredRun, frame: "pd.DataFrame", word_columns: str | None, compute: Callable[[], None]
) -> "pd.DataFrame":
    """Return a copy of a frame with the added columns. `compute` is called once its rows have matched."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            "with_surprisal takes a DataFrame. For a file, call surprisal(words=FILE, out=FILE)."
        )

    def records() -> Iterator[Record]:
        columns = tuple(map(str, frame.columns))
        for label, *values in frame.itertuples(name=None):
            yield f"row {label}", columns, values

    matches = match_words(run, word_table(records(), "The DataFrame", word_columns))
    compute()
    _, surprisals, token_ids = zip(*matches.added(records()), strict=True)
    return frame.assign(surprisal=np.array(surprisals, float), token_id=pd.array(list(token_ids), "Int64"))

"""Files of labels: a filled-in sheet, or the one in which a run keeps them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .errors import InputError
from .probes.probe import Findings
from .text.decoding import Note
from .text.delimited import open_table
from .text.sheets import Cell, csv_bytes, unguarded
from .text.unicode import clean

GIVEN, SPREAD = "given", "spread"
# As a label, this takes an earlier one away.
NO_LABEL = "(none)"
_LONGEST_LABEL = 200
_COLUMNS = ("label", "token_id", "word", "source", "label_source", "text", "start", "end", "copy")


@dataclass(frozen=True, order=True)
class Spot:
    """An occurrence in any run of a corpus: characters `start` to `end` of the `copy`-th such sentence."""

    text: str
    start: int
    end: int
    copy: int = 1


@dataclass(frozen=True)
class Entry:
    """It has a `spot` or a `token_id`. A `word` is what the occurrence must be."""

    label: str
    source: str = GIVEN
    spot: Spot | None = None
    token_id: int | None = None
    word: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)


def read_labels(path: Path, note: Note, encoding: str | None = None, name: str | None = None) -> list[Entry]:
    """Rows without a label are passed over. All bad rows are refused together."""
    findings, entries = Findings(name or str(path)), []
    with open_table(path, ("label", "token_id"), note=note, encoding=encoding) as table:
        table.column("label")
        if None in map(table.find, ("text", "start", "end")):
            table.column("token_id")
        columns = {one: at for one in _COLUMNS if (at := table.find(one)) is not None}
        for row in table.rows:
            cells = dict.fromkeys(_COLUMNS, "") | {one: row.cells[at] for one, at in columns.items()}
            if label := clean(unguarded(cells["label"])):
                with findings.at(row.line):
                    entries.append(_entry(label, cells, row.line, guarded=bool(table.separator)))
    findings.tell(note)
    return entries


def labels_bytes(entries: Iterable[Entry]) -> bytes:
    rows: Iterable[list[Cell]] = (
        [one.label, spot.text[spot.start : spot.end], one.source, spot.start, spot.end, spot.copy, spot.text]
        for one in entries
        if (spot := one.spot)
    )
    return csv_bytes(["label", "word", "source", "start", "end", "copy", "text"], rows)


def checked_label(label: str) -> str:
    if len(label := clean(label)) > _LONGEST_LABEL:
        raise InputError(f"the label has {len(label):,} characters, and the limit is {_LONGEST_LABEL}.")
    return label


def _entry(label: str, cells: dict[str, str], line: int, *, guarded: bool) -> Entry:
    source = SPREAD if (cells["label_source"] or cells["source"]).lower() == SPREAD else GIVEN
    word = unguarded(cells["word"])
    if not (cells["text"] and cells["start"] and cells["end"]):
        return Entry(checked_label(label), source, None, _whole(cells, "token_id"), word, line)
    start, end = _whole(cells, "start"), _whole(cells, "end")
    # A guard stays in the text of a CSV file that was saved again as a workbook.
    text = clean(cells["text"])
    if guarded or text[start:end] != word == unguarded(text)[start:end]:
        text = unguarded(text)
    if not start < end <= len(text):
        raise InputError(f"characters {start} to {end} are not in its text, which has {len(text)}.")
    spot = Spot(text, start, end, _whole(cells, "copy") if cells["copy"] else 1)
    return Entry(checked_label(label), source, spot, None, word, line)


def _whole(cells: dict[str, str], column: str) -> int:
    """A comma or three decimals may be a separator of thousands, and an exponent has lost digits."""
    cell = cells[column]
    digits = cell[:-2] if cell.endswith((".0", ",0")) else cell
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        raise InputError(f"{column} is {cell[:40]!r}, but must be a whole number in plain digits.")
    return int(digits)

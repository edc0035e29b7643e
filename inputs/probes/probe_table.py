"""Probes from a CSV file: a user's own, or any of the three that Karidi et al. published."""

import re
from pathlib import Path

from ...errors import InputError
from ..text.decoding import Note
from ..text.delimited import open_table
from .probe import Findings, make_probe
from .probe_set import Entry

# Our name first, then others' names. `ambigous_word` is how the authors' files spell it.
_COLUMNS = {
    "sentence": ("sentence", "query", "text"),
    "focus": ("focus", "focus_word", "ambigous_word", "ambiguous_word"),
    "mask": ("mask", "masked", "masked_word", "mask_word"),
    "sense": ("sense",),
    "focus_index": ("focus_index", "focus_idx"),
    "mask_index": ("mask_index", "mask_idx"),
    "pair": ("pair",),
    "test": ("test",),
    "min_pair": ("min_pair",),
    "sense2": ("sense2",),
}
_REQUIRED = ("sentence", "focus")
_YES, _NO = ("1", "true", "yes", "y", "test"), ("0", "false", "no", "n", "train", "")


def read_table(path: Path, source: str, note: Note, encoding: str | None) -> list[Entry]:
    findings, entries = Findings(source), []
    with open_table(path, _COLUMNS["sentence"] + _COLUMNS["focus"], note=note, encoding=encoding) as table:
        found = {
            name: table.column(*names) if name in _REQUIRED else table.find(*names)
            for name, names in _COLUMNS.items()
        }
        columns = {name: index for name, index in found.items() if index is not None}
        unused: set[int] = set()
        for row in table.rows:
            unused |= {index for index, cell in enumerate(row.cells) if cell}
            with findings.at(row.line):
                entries += _entries(findings, {name: row.cells[index] for name, index in columns.items()})
    findings.tell(note)
    if names := [repr(table.columns[index]) for index in sorted(unused - set(columns.values()))]:
        note(f"{source}: these columns are not used: {', '.join(names)}.")
    return entries


def is_test(cell: str) -> bool:
    answer = re.sub(r"[.,]0+$", "", cell.casefold())
    if answer not in _YES + _NO:
        raise InputError(f"test is {cell!r}, but must be 1 (a test row) or 0 (a training row).")
    return answer in _YES


def _entries(findings: Findings, cells: dict[str, str]) -> list[Entry]:
    test = is_test(cells["test"]) if "test" in cells else None
    probe = make_probe(
        findings,
        cells["sentence"],
        cells["focus"],
        cells.get("mask", ""),
        sense=cells.get("sense", ""),
        focus_index=_index(cells, "focus_index"),
        mask_index=_index(cells, "mask_index"),
        frame_only=bool(test),
    )
    if not cells.get("min_pair"):
        return [Entry(probe, cells.get("pair", "").casefold() or None, test)]
    try:
        partner = make_probe(findings, cells["min_pair"], cells["focus"], sense=cells.get("sense2", ""))
    except InputError as error:
        raise InputError(f"min_pair: {error} For an index, use two rows with the same `pair`.") from None
    return [Entry(probe, findings.line, test), Entry(partner, findings.line, test)]


def _index(cells: dict[str, str], name: str) -> int | None:
    if not cells.get(name):
        return None
    # A data frame with gaps in a column of whole numbers saves them as 3.0.
    if not (number := re.fullmatch(r"(\d{1,9})([.,]0{1,2})?", cells[name])):
        raise InputError(f"{name} is {cells[name]!r}, but must be a whole number, counted from 0.")
    return int(number[1])

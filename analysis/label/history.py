"""The file in which a run keeps its labels, and the history of every change to it.

Nothing here knows the corpus or the vectors. The history has a line of JSON for each change, with the rows
that it set or took away. Each row of the file names the version of the history that it was written from. So a
file that an editor saves late is told from one whose rows were deleted on purpose, and its edits are merged.
"""

import json
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...compute.progress import note
from ...errors import DamageError, InputError, StoreError
from ...inputs.label_files import GIVEN_FILE, HISTORY_FILE
from ...inputs.labels import (
    KEPT_COLUMNS,
    NO_LABEL,
    PLACE,
    SETTINGS,
    UNIT,
    VERSION,
    Cells,
    Entry,
    Spot,
    kept_file_bytes,
    read_kept_file,
    without_added_zero,
)
from ...store.location import Location
from ...store.permissions import Access, access_for
from ...store.results import now
from ...wording import counted

# The file's rows. Their cells are `label`, `source`, the word's settings, and the user's own columns.
State = dict[Spot, Cells]
HISTORY_COLUMNS = ("change", "time", "what", "added", "changed", "removed", "labels")
# pandas reads these labels as missing values, and saves blanks in their place.
_READ_AS_BLANK = {"NA", "N/A", "n/a", "#N/A", "<NA>", "None", "NULL", "null", "NaN", "nan"}


@dataclass(frozen=True)
class Change:
    """One line of the history. `rows` has each row that it set, and None for each that it took away."""

    version: str
    time: str
    what: str
    rows: dict[Spot, Cells | None]


@dataclass
class History:
    """The changes, oldest first, and their `lines` in the file. They are numbered from 1."""

    changes: list[Change]
    lines: list[bytes]

    def state(self, number: int | None = None) -> State:
        """Return the rows as they were after this change, by default the last. State 0 has none."""
        if number is not None and not 0 <= number <= len(self.changes):
            raise InputError(
                f"The labels have no change {number}: the last is {len(self.changes)}. "
                "`bertspace label-history RUN` lists them."
            )
        rows: State = {}
        for change in self.changes[:number]:
            _apply(change.rows, rows)
        return rows

    def add(self, what: str, rows: State, version: str) -> int | None:
        """Record a new state, and return its number. One that is the same as the last gets none."""
        if not (changed := differences(self.state(), rows)):
            return None
        self.changes.append(Change(version, now(), what, changed))
        self.lines.append(_line(self.changes[-1]))
        return len(self.changes)

    def number_of(self, versions: set[str]) -> int | None:
        """Return the last change that has one of these versions."""
        numbers = [at for at, change in enumerate(self.changes, 1) if change.version in versions]
        return max(numbers, default=None)

    def listing(self) -> Iterator[dict[str, Any]]:
        """Yield a row of HISTORY_COLUMNS for each change."""
        rows: State = {}
        labels = 0
        for number, change in enumerate(self.changes, 1):
            before = {spot: rows[spot] for spot in change.rows if spot in rows}
            added, changed, removed = tally(
                before, {spot: cells for spot, cells in change.rows.items() if cells}
            )
            _apply(change.rows, rows)
            labels += added - removed
            values = (number, change.time, change.what, added, changed, removed, labels)
            yield dict(zip(HISTORY_COLUMNS, values, strict=True))


@dataclass(frozen=True)
class Kept:
    """A run's labels: the last state of the history, with whatever was edited in the file since.

    `is_latest` says that the file is of the history's last version. `remark` says what is amiss if it is not.
    """

    rows: State
    columns: list[str]
    history: History
    is_latest: bool = False
    remark: str = ""


def read_kept(run: Location) -> Kept:
    """Read the file and its history. This writes nothing, and needs no lock."""
    file = run / GIVEN_FILE
    # The file is written last, so it is read first: the history then knows its version.
    exists = file.exists()
    try:
        columns, entries = _read_file(file) if exists else ([], [])
    except InputError as error:
        if isinstance(error, StoreError) or not (run / HISTORY_FILE).exists():
            raise
        raise InputError(
            f"{error}\nMend the file, or move it away: its history then writes it again."
        ) from None
    history = read_history(run)
    latest = history.state()
    number = history.number_of({entry.known.get(VERSION, "") for entry in entries})
    saved = _as_state(entries, columns, history.state(number) if number else latest)
    base = _base_of(saved, columns, history, number)
    rows, clashes = carry_over(base, saved, latest, insist=True)
    rows = {spot: rows[spot] for spot in [*saved, *rows] if spot in rows}  # in the order of the file
    if number == len(history.changes) or not history.changes:
        return Kept(rows, columns, history, is_latest=number is not None)
    remark = ""
    if lacking := sum(tally(saved, rows)):
        cause = "was saved from an older or another copy" if exists else "was missing"
        remark = f"{file} {cause}. Its history has put {counted(lacking, 'label')} right again."
    if clashes:
        remark += (
            f" {file} differs from later changes in {counted(len(clashes), 'row')}, where it is followed."
        )
    return Kept(rows, columns, history, remark=remark.strip())


def read_history(run: Location) -> History:
    """Read the history. A run that has none has an empty one."""
    file = run / HISTORY_FILE
    changes = []
    lines = file.read_bytes().splitlines() if file.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            found = json.loads(line)
            rows = {Spot(*spot): cells and dict(cells) for spot, cells in found["rows"]}
            changes.append(Change(found["version"], found["time"], found["what"], rows))
        except (ValueError, KeyError, TypeError):
            raise DamageError(
                f"{file} is damaged at line {number}. Move it away, and a new one begins from {GIVEN_FILE}."
            ) from None
    return History(changes, lines)


def save(run: Location, kept: Kept, found: State, edited: State, what: str) -> int | None:
    """Record the rows as they were `found`, then as they were `edited`, and write the file.

    Returns the number of the edit, if it changed anything. The caller holds the labels' lock.
    """
    history = kept.history
    recorded = len(history.changes)
    before = history.state()
    # A file that was only edited by hand stays as it is, since it may still be open in the editor.
    rewrites = edited != found or not kept.is_latest
    version = f"v{secrets.token_hex(4)}x" if rewrites else history.changes[-1].version
    history.add(f"edited {GIVEN_FILE} by hand" if recorded else f"found {GIVEN_FILE}", found, version)
    number = history.add(what, edited, version)
    if len(history.changes) > recorded:
        _write_privately(run, HISTORY_FILE, b"\n".join([*history.lines, b""]))
    if rewrites and history.changes:
        named = (name for cells in edited.values() for name in cells)
        columns = list(dict.fromkeys([*kept.columns, *KEPT_COLUMNS, *named]))
        _write_privately(run, GIVEN_FILE, kept_file_bytes(edited, columns, history.changes[-1].version))
    if kept.remark:
        note(f"{kept.remark} `bertspace label-history RUN` lists every change.")
    _, changed, removed = tally(before, found)
    if changed or removed:
        note(
            f"Edits to {GIVEN_FILE} changed {counted(changed, 'label')} and took away {removed:,}. "
            f"`bertspace label RUN --restore {recorded}` brings back what there was before."
        )
    return number


def differences(before: State, after: State) -> dict[Spot, Cells | None]:
    """Return each row that differs, as it is afterwards, or None if it is gone."""
    return {spot: after.get(spot) for spot in before | after if before.get(spot) != after.get(spot)}


def tally(before: State, after: State) -> tuple[int, int, int]:
    """Count the labels that were added, changed and removed."""
    pairs = [(_label(before.get(spot)), _label(cells)) for spot, cells in differences(before, after).items()]
    added = sum(old is None and new is not None for old, new in pairs)
    removed = sum(old is not None and new is None for old, new in pairs)
    return added, sum(old != new for old, new in pairs) - added - removed, removed


def carry_over(before: State, after: State, onto: State, *, insist: bool) -> tuple[State, list[Spot]]:
    """Make in a third state the changes that lead from `before` to `after`, cell by cell.

    Returns the outcome, and the rows that clash, as `onto` has changed them in another way. Those are left
    as they are, unless `insist` is set.
    """
    rows = dict(onto)
    clashes = []
    for spot, wanted in differences(before, after).items():
        old, new, present = before.get(spot, {}), wanted or {}, onto.get(spot, {})
        names = [name for name in old | new if old.get(name) != new.get(name)]
        if old and new and not present:
            clashing = True
        else:
            decisive = names if new else [name for name in names if name not in SETTINGS]
            clashing = any(present.get(name) not in (old.get(name), new.get(name)) for name in decisive)
        if clashing:
            clashes.append(spot)
        if clashing and not insist:
            continue
        if not new:
            rows.pop(spot, None)
        else:
            untouched = {name: cell for name, cell in (present or new).items() if name not in names}
            rows[spot] = untouched | {name: new[name] for name in names if name in new}
    return rows, clashes


def _read_file(file: Location) -> tuple[list[str], list[Entry]]:
    content = file.read_bytes()
    if not content.decode("utf-8-sig", "replace").strip():
        return [], []
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, GIVEN_FILE)
        copy.write_bytes(content)
        return read_kept_file(Path(file.url) if file.local else copy, file.url, note)


def _as_state(entries: Sequence[Entry], columns: Sequence[str], written: State) -> State:
    """Turn entries into rows. What an editor dropped or retyped comes from the rows as `written`.

    An entry without a place is the written row with the same text, span and copy.
    """
    placed = {replace(spot, place=""): spot for spot in written}
    later_copies = {replace(spot, copy=1) for spot in placed if spot.copy > 1}
    dropped = [name for name in SETTINGS if name not in columns]
    rows: State = {}
    for entry in entries:
        assert isinstance(entry.where, Spot)
        if "copy" not in entry.known and entry.where in later_copies:
            raise InputError(
                f"{GIVEN_FILE}, line {entry.line}: the corpus repeats this sentence, so the row needs its "
                f"`copy` or `{PLACE}`. Mend the file, or move it away: its history then writes it again."
            )
        spot = placed.get(entry.where, entry.where)
        earlier = written.get(spot, {})
        label, source = entry.label, entry.source
        if _is_same_label(label, earlier.get("label", "")):
            label = earlier.get("label", "")
            source = source if "source" in entry.known else earlier.get("source", source)
        if not (label or entry.own):
            continue
        if spot in rows and rows[spot].get("label", "") != label:
            raise InputError(
                f"{GIVEN_FILE}, line {entry.line}: an earlier row gives this word another label."
            )
        cells = {"label": label, "source": source} if label else {}
        cells |= {name: earlier[name] for name in dropped if name in earlier}
        rows[spot] = cells | {name: entry.known[name] for name in SETTINGS if name in entry.known} | entry.own
    return rows


def _is_same_label(cell: str, label: str) -> bool:
    """Whether a cell holds this label, as it was written or as pandas saves it again."""
    return label in (cell, without_added_zero(cell)) or (not cell and label in _READ_AS_BLANK)


def _base_of(saved: State, columns: Sequence[str], history: History, number: int | None) -> State:
    """Return the state that the file was edited from.

    A file that names no version of this history is taken for a copy of the first, and takes no row away.
    """
    base = history.state(number or min(1, len(history.changes)))
    if number is None:
        base = {
            spot: {name: cell for name, cell in cells.items() if name in columns}
            for spot, cells in base.items()
            if spot in saved
        }
    for spot in base.keys() & saved.keys():
        if UNIT not in saved[spot]:  # a row without settings leaves them as they are
            base[spot] = {name: cell for name, cell in base[spot].items() if name not in SETTINGS}
    return base


def _label(cells: Cells | None) -> tuple[str, str] | None:
    """Return a row's label and its source, if it has a label."""
    if not cells or cells.get("label", NO_LABEL) == NO_LABEL:
        return None
    return cells["label"], cells["source"]


def _apply(changed: dict[Spot, Cells | None], rows: State) -> None:
    for spot, cells in changed.items():
        if cells:
            rows[spot] = cells
        else:
            rows.pop(spot, None)


def _line(change: Change) -> bytes:
    rows = [[list(vars(spot).values()), cells] for spot, cells in change.rows.items()]
    return json.dumps(vars(change) | {"rows": rows}).encode()


def _write_privately(run: Location, name: str, content: bytes) -> None:
    """Write one of the two files. The history, or a file that was missing, is no more open than the other."""
    target = run / name
    other = Path((run / (GIVEN_FILE if name == HISTORY_FILE else HISTORY_FILE)).url)
    access = None
    if run.local and other.exists() and (name == HISTORY_FILE or not target.exists()):
        limit = Access.of(other)
        present = access_for(Path(target.url)) or limit
        access = replace(limit, mode=present.mode & limit.mode | 0o600)
    target.write_parts([content], access)

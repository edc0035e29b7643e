"""The labels as they are now, whether or not the tables have caught up with their file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...compute.progress import note
from ...inputs.labels import NO_LABEL, SPREAD, Entry, checked_label
from ...store.given_labels import GIVEN_RESULT
from ...store.run import StoredRun
from ..groupings import Items, find_items
from . import LabelOptions
from .given import editing, kept_labels
from .locating import Finder
from .steps import label_settings

_GIVEN = "SELECT token_id, label, source FROM given_labels WHERE token_id NOT NULL"
_SPREAD = "SELECT token_id, label, confidence FROM labels WHERE source = 'spread' AND confidence NOT NULL"


@dataclass(frozen=True)
class Label:
    label: str
    source: Literal["given", "spread"]
    confidence: float | None = None


@dataclass(frozen=True)
class Change:
    """What the file had for the occurrence with this token and these characters, and what it has now."""

    token_id: int
    start: int
    end: int
    before: Label | None
    after: Label | None


def labelled_items(run: StoredRun) -> Items:
    settings = label_settings(run, LabelOptions())
    return find_items(run, settings["unit"], settings["key"])


def given_labels(run: StoredRun) -> dict[int, Label]:
    """By first token, in the order in which they were given."""
    contents = run.contents()
    if GIVEN_RESULT in contents.results and not contents.labels_are_behind(run.location):
        return {row.pop("token_id"): Label(**row) for row in run.database.rows(_GIVEN)}
    if not (entries := [one for one in kept_labels(run).values() if one.label != NO_LABEL]):
        return {}
    finder = Finder(run, labelled_items(run), entries)
    return {use.row: _label(entry) for entry in entries if (use := finder.get(entry))}


def spread_labels(run: StoredRun) -> dict[int, Label]:
    found = run.database.columns(_SPREAD)
    rows = zip(*(one.tolist() for one in found.values()), strict=True)
    return {token: Label(label, "spread", confidence) for token, label, confidence in rows}


def current_labels(run: StoredRun) -> dict[int, Label]:
    return spread_labels(run) | given_labels(run)


def apply_changes(run: StoredRun, changes: Sequence[Change], *, undo: bool) -> tuple[list[Change], int]:
    """Returns those that changed something, and how many are of no word or target that can have a label.

    An undo puts `before` back, and only where the file still has `after`.
    """
    wanted = [Entry("", token_id=one.token_id) for one in changes]
    finder, made, unfit = Finder(run, labelled_items(run), wanted), [], 0
    with editing(run) as labels:
        for change, use in zip(changes, map(finder.get, wanted), strict=True):
            if not use or (use.spot.start, use.spot.end) != (change.start, change.end):
                unfit += 1
                continue
            now = _label(labels[use.spot]) if use.spot in labels else None
            new = change.before if undo else change.after
            if new == now or (undo and now != change.after):
                continue
            if new:
                labels[use.spot] = Entry(checked_label(new.label), new.source, use.spot)
            else:
                del labels[use.spot]
            made.append(Change(change.token_id, change.start, change.end, now, new))
    if shared := [use for use in map(finder.get, wanted) if use and use.row in finder.shared and not undo]:
        spot = shared[0].spot
        note(
            f"The words of “{spot.text[spot.start : spot.end]}” share one vector, and so one label, which "
            f"counts for “{shared[0].word}”."
        )
    return made, unfit


def _label(entry: Entry) -> Label:
    return Label(entry.label, "spread" if entry.source == SPREAD else "given")

"""The labels that a run keeps for its user, and how new ones join them."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...compute.progress import note
from ...inputs.errors import InputError
from ...inputs.labels import GIVEN, NO_LABEL, SPREAD, Entry, Spot, checked_label, labels_bytes, read_labels
from ...inputs.probes.probe import Findings
from ...inputs.text.wording import counted
from ...store.given_labels import GIVEN_FILE
from ...store.lock import editing_labels
from ...store.run import StoredRun
from ...store.selection import matches
from ..groupings import Items, check_grouping, find_grouping
from ..occurrences import run_key
from . import LabelOptions
from .locating import Finder


def kept_labels(run: StoredRun) -> dict[Spot, Entry]:
    if not (file := run.location / GIVEN_FILE).exists():
        return {}
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, GIVEN_FILE)).write_bytes(file.read_bytes())
        entries = read_labels(Path(file.url) if file.local else copy, note, name=file.url)
    if stray := next((one for one in entries if not one.spot), None):
        raise InputError(f"{file}, line {stray.line}: a row here needs its text, start and end.")
    return {one.spot: one for one in entries if one.spot}


@contextmanager
def editing(run: StoredRun) -> Iterator[dict[Spot, Entry]]:
    """The kept labels, to change in place. Nobody else writes meanwhile, and an error changes nothing."""
    with editing_labels(run.location):
        labels = dict(before := kept_labels(run))
        yield labels
        if labels != before:
            (run.location / GIVEN_FILE).write_bytes(labels_bytes(labels.values()))


def add_labels(run: StoredRun, items: Items, options: LabelOptions) -> None:
    """Nothing is written unless every new one is sound."""
    new = [
        pair
        for source, entries in _new_entries(run, items, options)
        for pair in _placed(run, items, source, entries, options.skip_missing).items()
    ]
    if not new:
        return
    with editing(run) as labels:
        before = dict(labels)
        for spot, entry in new:
            # The model's word never replaces the user's.
            if entry.source == GIVEN or spot not in labels or labels[spot].source == SPREAD:
                labels[spot] = entry
        for spot in [spot for spot, one in labels.items() if one.label == NO_LABEL]:
            del labels[spot]
    if changed := sum(one.source == GIVEN and labels.get(spot) != one for spot, one in before.items()):
        note(f"This changed or took away {counted(changed, 'label')} that you gave earlier.")


def _new_entries(run: StoredRun, items: Items, options: LabelOptions) -> Iterator[tuple[str, list[Entry]]]:
    for given in options.name_cluster:
        yield f"--name-cluster {given}", _of_cluster(run, given, options.layer)
    if options.column is not None:
        yield f"--column {options.column}", _of_column(run, items, options.column, options.word)
    if options.file is not None:
        path = Path(os.path.expanduser(options.file))
        if not (entries := read_labels(path, note, options.encoding)):
            raise InputError(f"{path}: no row has a label yet. Fill some in, in the column `label`.")
        yield str(path), entries


def _placed(
    run: StoredRun, items: Items, source: str, entries: list[Entry], skip_missing: bool
) -> dict[Spot, Entry]:
    finder, findings, placed = Finder(run, items, entries), Findings(source), dict[Spot, Entry]()
    for entry in entries:
        with findings.at(entry.line):
            if not finder.get(entry) and (not entry.line or (skip_missing and entry.spot)):
                findings.repair(f"passed over what is not among this run's {items.unit}")
                continue
            spot = finder.find(entry).spot
            other = placed.setdefault(spot, replace(entry, spot=spot, token_id=None))
            if other.label != entry.label and entry.line:
                raise InputError(
                    f"it has {entry.label!r}, and line {other.line} gives the same word {other.label!r}."
                )
    findings.tell(note)
    return placed


def _of_column(run: StoredRun, items: Items, column: str, words: Sequence[str]) -> list[Entry]:
    grouping = find_grouping(run, column, "--column")
    if not items.targets and not words and grouping.sql.startswith("(metadata"):
        raise InputError(f"--column {column} is of whole documents, so it needs a --word that it labels.")
    check_grouping(run, items.selection(run), grouping, "--column")
    selection = items.selection(run, words, f"trim({grouping.sql}) <> ''")
    tokens, labels = matches(run, selection, f"token_id, {grouping.sql} AS _label", blame="--column").values()
    if not len(tokens):
        raise InputError(f"--column {column}: it has no value for any of these {items.unit}.")
    return [
        Entry(checked_label(label), token_id=token)
        for token, label in zip(tokens.tolist(), labels, strict=True)
    ]


def _of_cluster(run: StoredRun, given: str, layers: Sequence[int]) -> list[Entry]:
    if not (named := re.fullmatch(r"(.+?):(\d{1,3})=(.*\S.*)", given)):
        raise InputError(f"--name-cluster {given}: write WORD:N=LABEL, as in bank:1=river.")
    found = run.database.columns(
        "SELECT token_id FROM senses WHERE match_key(word, $fold) = $key AND layer <= $layer "
        "QUALIFY layer = max(layer) OVER () AND sense = $sense ORDER BY token_id",
        {"fold": run.provenance["lowercases"], "key": run_key(run, named[1]), "sense": int(named[2])}
        | {"layer": max(map(run.stored_layer, layers or [-1]))},
    )
    if not len(found["token_id"]):
        raise InputError(
            f"--name-cluster {given}: the run has no such cluster. `bertspace senses RUN WORD` finds them."
        )
    return [Entry(checked_label(named[3]), SPREAD, token_id=one) for one in found["token_id"].tolist()]

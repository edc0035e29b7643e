"""Two results: the user's labels, placed in this run, and the model's, which rest on them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

from ...inputs.errors import InputError
from ...inputs.labels import GIVEN, NO_LABEL, Entry
from ...inputs.text.wording import counted
from ...store.errors import DamageError
from ...store.given_labels import GIVEN_FILE, GIVEN_RESULT, given_digest
from ...store.header import digest
from ...store.manifests import Part, read_manifest
from ...store.results import Draft
from ...store.run import StoredRun
from ..contract import Needs, Step
from ..groupings import check_grouping, find_items
from ..space import RAW, space_of
from . import LabelOptions
from .classifier import Reader
from .given import add_labels, kept_labels
from .locating import Finder, Use, by_word
from .sheet import sheet_file, write_sheet
from .spreading import write_spread
from .tables import GIVEN_LABELS, LABELS


def steps(run: StoredRun, options: LabelOptions) -> Iterator[Step]:
    settings = label_settings(run, options)
    items = find_items(run, settings["unit"], settings["key"])
    check_grouping(run, items.selection(run), items.key, "--key")
    sheet = None if options.sheet is None else sheet_file(run, items, options)
    add_labels(run, items, options)
    # In this order, a label that the explorer saves meanwhile can only make the tables seem behind.
    settings["file"], entries = given_digest(run.location), list(kept_labels(run).values())
    entries = [one for one in entries if one.label != NO_LABEL]
    located = list(zip(entries, map(Finder(run, items, entries).get, entries), strict=True))
    reader = cache(
        lambda: Reader(run, {at: space_of(run, at, settings["space"]) for at in settings["layers"]})
    )
    if not options.only_reads:
        if not (run.location / GIVEN_FILE).exists():
            raise InputError(
                f"{run.location} has no labels yet. Write a sheet with --sheet FILE --word WORD, "
                "fill some of it in, and give it as FILE."
            )
        settings["labels"] = digest(
            [[repr(entry.spot), entry.label, entry.source, use and use.row] for entry, use in located]
        )
        yield Step(
            GIVEN_RESULT, "given labels", settings, partial(_write_given, located, settings["layers"][-1])
        )
    if not (options.only_reads or options.no_spread):
        yield Step(
            LABELS.name,
            "spread labels",
            {"label_all": options.label_all},
            lambda draft: write_spread(run, items, by_word(located), reader(), options.label_all, draft),
            Needs(tables=(GIVEN_LABELS,)),
        )
    if sheet:
        write_sheet(run, items, by_word(located), reader(), options, sheet)


def label_settings(run: StoredRun, options: LabelOptions) -> dict[str, Any]:
    """What is not given stays as it was."""
    settings: dict[str, Any] = {"layers": [run.layers[-1]], "space": RAW, "unit": None, "key": None}
    with suppress(DamageError):
        if earlier := read_manifest(run.location, GIVEN_RESULT):
            settings |= {name: earlier.options[name] for name in settings}
    given: dict[str, Any] = {
        "layers": sorted(set(map(run.stored_layer, options.layer))),
        "space": options.space,
    }
    given |= {"unit": options.unit, "key": options.key}
    return settings | {name: value for name, value in given.items() if value}


def _write_given(located: list[tuple[Entry, Use | None]], layer: int, draft: Draft) -> Iterator[Part]:
    rows = [
        {"token_id": use and use.row, "word": use and use.word, "label": entry.label, "source": entry.source}
        | {"text": entry.spot.text, "word_start": entry.spot.start, "word_end": entry.spot.end}
        for entry, use in located
        if entry.spot
    ]
    yield draft.write(GIVEN_LABELS, rows)
    labels = [
        {"layer": layer, "token_id": use.row, "word": word, "label": entry.label, "source": entry.source}
        | {"confidence": 1.0 if entry.source == GIVEN else None}
        for word, ours in by_word(located).items()
        for entry, use in ours
    ]
    yield draft.write(LABELS, labels)
    if absent := sum(use is None for _, use in located):
        draft.notes.append(
            f"{GIVEN_FILE} has {counted(absent, 'label')} of text that this run lacks. None is removed."
        )

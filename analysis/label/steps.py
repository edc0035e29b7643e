"""The two results of `label`: the user's labels, placed in this run, and the guesses that rest on them."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from ...errors import InputError
from ...inputs.labels import GIVEN, NO_LABEL
from ...query.labels import GIVEN_RESULT, given_digest
from ...store.header import digest
from ...store.manifests import Part
from ...store.ownership import remove_result
from ...store.results import Draft
from ...store.run import StoredRun
from ..contract import Needs, Step
from . import GIVEN_LABELS, LABELS, LabelOptions
from .current import Placement, placed_labels
from .given import change_labels
from .locating import Scheme
from .sheet import sheet_file, write_sheet
from .spreading import write_spread


def steps(run: StoredRun, options: LabelOptions) -> Iterator[Step]:
    """Make the change that the options ask for, bring the tables up to date, and then write any sheet."""
    Scheme.of(run, options.unit, options.key)  # refuses a bad --unit or --key
    sheet = None if options.sheet is None else sheet_file(run, options)
    if not options.only_reads:
        change_labels(run, options)
    # In this order, a label that the explorer saves meanwhile can only make the tables seem behind.
    file_digest = given_digest(run.location)
    placement = placed_labels(run)
    if not options.only_reads:
        yield from _table_steps(placement, file_digest)
    if sheet:
        write_sheet(placement, options, sheet)


def _table_steps(placement: Placement, file_digest: str | None) -> Iterator[Step]:
    if file_digest is None:
        raise InputError(
            f"{placement.run.location} has no labels yet. Write a sheet with --sheet FILE --word WORD, "
            "fill some of it in, and give it as FILE."
        )
    tokens = {spot: anchor.token for spot, anchor in placement.anchors.items()}
    placed = [[repr(spot), cells, tokens.get(spot)] for spot, cells in placement.rows.items()]
    words = {word.name: word.scheme._asdict() | asdict(word.settings) for word in placement.words.values()}
    settings = {"file": file_digest, "labels": digest(placed), "words": words}
    again = LabelOptions(tables_only=True)  # `refresh` must not repeat an edit
    write = partial(_write_given, placement)
    yield Step(GIVEN_RESULT, "given labels", settings, write, asked=again, survives_append=True)
    if any(word.is_spread for word in placement.words.values()):
        spread = partial(write_spread, placement)
        yield Step(LABELS.name, "spread labels", {}, spread, Needs(tables=(GIVEN_LABELS,)), asked=again)
    else:  # earlier guesses would count as stale
        remove_result(placement.run.location, LABELS.name)


def _write_given(placement: Placement, draft: Draft) -> Iterator[Part]:
    rows = []
    for spot, cells in placement.rows.items():
        if cells.get("label", NO_LABEL) == NO_LABEL:
            continue
        anchor = placement.anchors.get(spot)
        rows.append(
            {
                "token_id": anchor.token if anchor else None,
                "word": placement.word_of(anchor).name if anchor else None,
                "label": cells["label"],
                "source": cells["source"],
                "text": spot.text,
                "word_start": spot.start,
                "word_end": spot.end,
            }
        )
    yield draft.write(GIVEN_LABELS, rows)
    labels = [
        {
            "layer": max(word.settings.layers),
            "token_id": example.anchor.token,
            "word": word.name,
            "label": example.label,
            "source": example.source,
            "confidence": 1.0 if example.source == GIVEN else None,
        }
        for word in placement.words.values()
        for example in word.examples
    ]
    yield draft.write(LABELS, labels)
    draft.notes.extend(placement.notes())

"""Two results: the user's labels, placed in this run, and the model's, which rest on them."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from ...errors import InputError
from ...inputs.labels import GIVEN, NO_LABEL
from ...store.given_labels import GIVEN_RESULT, given_digest
from ...store.header import digest
from ...store.manifests import Part
from ...store.ownership import remove_result
from ...store.results import Draft
from ...store.run import StoredRun
from ..contract import Needs, Step
from ..groupings import check_grouping, find_items
from . import LabelOptions
from .classifier import Readers
from .current import placed_labels
from .given import change_labels
from .sheet import sheet_file, write_sheet
from .spreading import write_spread
from .tables import GIVEN_LABELS, LABELS
from .words import Placement


def steps(run: StoredRun, options: LabelOptions) -> Iterator[Step]:
    items = find_items(run, options.unit, options.key)
    check_grouping(run, items.selection(run), items.key, "--key")
    sheet = None if options.sheet is None else sheet_file(run, options)
    if not options.only_reads:
        change_labels(run, options)
    # In this order, a label that the explorer saves meanwhile can only make the tables seem behind.
    file_digest = given_digest(run.location)
    placement, readers = placed_labels(run), Readers(run)
    if not options.only_reads:
        if file_digest is None:
            raise InputError(
                f"{run.location} has no labels yet. Write a sheet with --sheet FILE --word WORD, "
                "fill some of it in, and give it as FILE."
            )
        tokens = {spot: use.token for spot, use in placement.uses.items()}
        placed = [[repr(spot), cells, tokens.get(spot)] for spot, cells in placement.rows.items()]
        words = {
            word.name: word.scheme._asdict() | asdict(word.settings) for word in placement.words.values()
        }
        settings = {"file": file_digest, "labels": digest(placed), "words": words}
        again = LabelOptions(tables_only=True)  # `refresh` must not repeat an edit
        write = partial(_write_given, placement)
        yield Step(GIVEN_RESULT, "given labels", settings, write, asked=again, survives_append=True)
        if any(word.is_spread for word in placement.words.values()):
            compute = partial(write_spread, placement, readers)
            yield Step(LABELS.name, "spread labels", {}, compute, Needs(tables=(GIVEN_LABELS,)), asked=again)
        else:  # earlier guesses would count as stale
            remove_result(run.location, LABELS.name)
    if sheet:
        write_sheet(placement, readers, options, sheet)


def _write_given(placement: Placement, draft: Draft) -> Iterator[Part]:
    rows = []
    for spot, cells in placement.rows.items():
        use = placement.uses.get(spot)
        if cells.get("label", NO_LABEL) != NO_LABEL:
            rows.append(
                {"token_id": use and use.token, "word": use and placement.word_of(use).name}
                | {"label": cells["label"], "source": cells["source"]}
                | {"text": spot.text, "word_start": spot.start, "word_end": spot.end}
            )
    yield draft.write(GIVEN_LABELS, rows)
    labels = [
        {"layer": max(word.settings.layers), "token_id": example.use.token, "word": word.name}
        | {"label": example.label, "source": example.source}
        | {"confidence": 1.0 if example.source == GIVEN else None}
        for word in placement.words.values()
        for example in word.examples
    ]
    yield draft.write(LABELS, labels)
    draft.notes.extend(placement.notes())

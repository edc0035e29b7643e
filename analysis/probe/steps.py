"""The results of `probe`: one for each target and selection of uses, so that they stand side by side."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...errors import InputError
from ...query.bins import Bins
from ...query.columns import Grouping
from ...query.finding import (
    coverage_notes,
    find_studied,
    groupings_of,
    named_words,
    refuse_absent,
    selection_of,
    settings_of,
)
from ...query.occurrences import Occurrences
from ...query.options import RAW, GroupOptions
from ...query.repeats import save_repeats
from ...query.space import space_settings, word_space
from ...query.units import resampled_fields
from ...sql.corpus_size import listed_words
from ...store.header import digest
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...wording import counted
from ..contract import Needs, Step
from . import PROBE, PROBE_CONFUSIONS, PROBE_PENALTIES, PROBE_USES, ProbeOptions
from .design import Target, control_values, deal_folds, read_target, word_guesses, word_numbers
from .ridge import Examples, cross_validate, expect_work
from .scores import Scoring

_DECIDING = ("read_as", "resample", "folds", "penalty", "sample", "seed")


def steps(run: StoredRun, options: ProbeOptions) -> Iterator[Step]:
    uses = find_studied(run, options.words, options)
    refuse_absent(uses)
    for name in options.target:
        uses.grouping(name, "--target")
    read = resampled_fields(uses, options.resample)
    space = space_settings(run, options)
    layer = space.pop("layer")
    layers = list(run.layers) if options.layer is None else [layer]
    settings = settings_of(uses) | space | {name: getattr(options, name) for name in _DECIDING}
    settings |= {"words": named_words(uses), "layers": layers}
    save_repeats(run)
    for grouping, bins in groupings_of(uses, GroupOptions(by=options.target, bins=options.bins)).items():
        key = {"target": grouping.name, "selection": selection_of(uses)}
        asked = replace(options, target=[grouping.name], bins=options.bins if bins else None)
        yield Step(
            f"probe_{digest(key)[:16]}",
            f"probe for {grouping.name}",
            key | settings | {"bins": asked.bins},
            partial(_write, uses, grouping, bins, layers, options),
            Needs(tables=uses.results_read(grouping, *read)),
            asked=asked,
        )


def _write(
    uses: Occurrences,
    grouping: Grouping,
    bins: Bins | None,
    layers: list[int],
    options: ProbeOptions,
    draft: Draft,
) -> Iterator[Part]:
    """Probe each layer for one target, and write the tables."""
    key = {"target": grouping.name, "selection": selection_of(uses)}
    target = _chosen(uses, grouping, bins, options, draft.notes)
    uses = target.uses
    folds = deal_folds(target, options)
    draft.notes.extend(folds.notes)
    words = word_numbers(uses)
    control = control_values(target, words, options.seed)
    scoring = Scoring(target, control, word_guesses(target, words, folds.of_uses), folds.units, len(layers))

    # Numbers are fitted about their mean, so that large ones such as years lose no digits.
    centre = 0 if target.classes else target.values.mean()
    values = np.column_stack([target.values, control]) - centre
    examples = Examples(uses["token_id"], uses["token_count"], folds.of_uses, values, len(target.classes))
    expect_work(examples, uses.run.header.dim, len(layers))
    rows, losses = [], []
    for layer in layers:
        space = word_space(uses.run, layer, options.pool, options.space)
        centred, penalties = cross_validate(space, examples, options.penalty)
        answers, control_answers = (centred + centre).T
        of_layer = key | {"layer": layer}
        setting = {"held_out": folds.name, "space": space.transform}
        rows.append(of_layer | setting | scoring.figures(answers, control_answers))
        losses.append(scoring.losses(answers))
        by_fold = {"fold": np.arange(len(penalties)), "penalty": penalties}
        yield draft.write(PROBE_PENALTIES, of_layer | by_fold, layer)
        yield draft.write(PROBE_CONFUSIONS, of_layer | _confusions(target, answers), layer)
    best = min(losses, key=lambda of_units: of_units.sum())
    for row, of_units in zip(rows, losses, strict=True):
        row["below_best"] = bool(scoring.lead(best, of_units)[0] > 0)
    yield draft.write(PROBE, rows)

    by_use = {name: uses[name] for name in ("token_id", "sentence_id")}
    by_use |= {"fold": folds.of_uses, "unit": folds.units}
    texts = {"actual": _as_text(target, target.values), "control": _as_text(target, control)}
    word_ids = {"word_id": uses["word_id"] if uses.request.unit == "words" else None}
    yield draft.write(PROBE_USES, key | by_use | texts | word_ids)


def _chosen(
    uses: Occurrences, grouping: Grouping, bins: Bins | None, options: ProbeOptions, notes: list[str]
) -> Target:
    """Choose the uses to probe, and add to the `notes` what a reader should know of them."""
    about, run, columns = f"The probe for {grouping.name}", uses.run, uses.request.columns
    notes.extend(coverage_notes(uses))
    if listed_words(run) and not options.words and uses.request.unit == "words":
        notes.append(f"{about} is of the sentences that --only-words kept, which need not be typical.")
    if run.text_in_sink:
        first_word = f"each {run.opening_text}'s first word"
        notes.append(f"{about} leaves out {first_word}, which is at the decoder's first position.")
    offered = {name for table in columns.results_read(grouping.sql) for name, _ in table.offers}
    if "label" in offered and "label_source" not in f"{options.where} {grouping.sql}".lower():
        uses = uses.meeting("word.label_source <> 'spread'")
        notes.append(
            f"{about} leaves out spread labels: they were made from these vectors, and so are easy to read "
            'off them. --where "label_source IS NOT NULL" takes them too.'
        )
    if "cluster" in offered:
        notes.append(
            f"{about} reads clusters that were found in these vectors, so a high score is no finding."
        )
    if "segment" in grouping.name.lower() and space_settings(run, options)["space"] != RAW:
        notes.append(f"{about} is in a space that subtracts each segment's mean. --space raw keeps it.")

    known = uses.meeting(f"({grouping.sql}) IS NOT NULL")
    sample = known.sample(options.sample, options.seed)
    if not len(sample):
        raise InputError(f"--target {grouping.name!r}: none of the uses selected has a value for it.")
    if len(sample) < len(known):
        notes.append(f"{about} is of a random sample of {len(sample):,} uses. --sample sets its size.")
    target = read_target(sample, grouping, bins, options.read_as)
    if missing := len(uses) - len(known) + len(sample) - len(target.values):
        notes.append(f"{about} leaves out {counted(missing, 'use')} without a value.")
    if options.read_as is None and target.groups is None:
        notes.append(f"{about} reads it as a number, and is scored by R². --bins or --read-as makes classes.")
    elif options.read_as is None and not bins and target.groups and target.groups.ordered:
        notes.append(f"{about} takes its numbers for the codes of classes. --read-as numbers does not.")
    return target


def _confusions(target: Target, answers: NDArray[Any]) -> dict[str, Any]:
    if not target.classes:
        return {"actual": [], "predicted": [], "uses": []}
    cells, counts = np.unique(target.values * len(target.classes) + answers, return_counts=True)
    actual, predicted = np.divmod(cells, len(target.classes))
    return {"actual": _as_text(target, actual), "predicted": _as_text(target, predicted), "uses": counts}


def _as_text(target: Target, values: NDArray[Any]) -> pa.Array:
    return pa.array(target.classes).take(values) if target.classes else pa.array(values).cast(pa.string())

"""For each field and layer, one result of the whole vocabulary and one of named words."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...compute.cluster import current_cluster
from ...compute.progress import progress
from ...query.repeats import save_repeats
from ...store.header import digest
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ..contract import Step
from ..groupings import Grouping, Items, check_grouping, find_grouping, find_items, label_needs, reads_labels
from ..label import LABELLED_WORDS
from ..space import space_of
from . import ChangeOptions
from .groups import Groups
from .ledger import ASKED, BATCH_USES, Ledger, Wanted
from .nearest import nearest_words
from .notes import notes_on, refuse_if_unscored
from .scores import METHODS, q_values
from .screening import Row, Screen
from .tables import CHANGE, CHANGE_NEIGHBORS, CHANGE_USES, CHANGED_WORDS, FOUND, RESULT_PREFIX
from .uses import Reader

_SETTINGS = ("bins", "where", "space", "permutations", "resample", "show", "sample", "seed")
_FIGURES = ("score", "low", "high", "p_value", "q_value")


def steps(run: StoredRun, options: ChangeOptions) -> Iterator[Step]:
    items, grouping = find_items(run, options.unit, options.key), find_grouping(run, options.by)
    # Labels are the senses of the words that have them, unless they are the groups.
    labelled = bool(run.contents().holder(LABELLED_WORDS.name)) and not reads_labels(grouping.sql)
    needs = label_needs(run, grouping.sql, items.key.sql, options.where, "label" * labelled)
    check_grouping(run, items.selection(run, (), options.where), grouping)
    check_grouping(run, items.selection(run), items.key, "--key")
    options = replace(options, min_count=options.min_count or (5 if options.words else 20))
    key = {"layer": _layer(run, options.layer), "field": grouping.name}
    key["scope"] = "named" if options.words else "all"
    settings = key | {name: getattr(options, name) for name in (*_SETTINGS, "words", "min_count")}
    settings |= {"unit": items.unit, "key": items.key.name, "pool": options.pool or run.usual_pool}
    save_repeats(run)
    compute = partial(_write, run, items, grouping, options, labelled, key)
    yield Step(f"{RESULT_PREFIX}{digest(key)[:16]}", f"change by {grouping.name}", settings, compute, needs)


def _layer(run: StoredRun, given: int | None) -> int:
    """The last layers serve the model's own task, and agree less with people's judgments of meaning."""
    best = 0.75 * run.provenance["model"]["depth"]
    return (
        min(run.layers[::-1], key=lambda one: abs(one - best)) if given is None else run.stored_layer(given)
    )


def _write(
    run: StoredRun,
    items: Items,
    grouping: Grouping,
    options: ChangeOptions,
    labelled: bool,
    key: Row,
    draft: Draft,
) -> Iterator[Part]:
    ledger, cluster = Ledger(run, items, grouping, options, labelled), current_cluster()
    chosen, least = bool(options.words or items.targets), options.min_count or 2
    wanted = Wanted(ASKED, least, 2, options.sample, wordlike=not chosen)
    counts = ledger.counts(Wanted(ASKED, 1, 1, 0) if chosen else wanted)
    enough = defaultdict[str, list[int]](list)
    for row in counts:
        enough[row["word"]] += [row["place"]] * (row["uses"] >= least)
    refuse_if_unscored(run, items, options, ledger.groups, counts, enough)
    tests = sum(len(ledger.groups.pairs(places)) for places in enough.values() if len(places) > 1)
    uses = sum(
        min(row["uses"], options.sample)
        for row in counts
        if len(enough[row["word"]]) > 1 and row["uses"] >= least
    )
    cluster.expect_reading(10 * uses * run.header.dim + tests * 1e6)
    cluster.expect_holding(16 * max(BATCH_USES, options.sample * len(ledger.groups.names)) * run.header.dim)
    layer = key["layer"]
    read = Reader(run, layer, options.pool or run.usual_pool, space_of(run, layer, options.space))
    screen, scores, words = (
        Screen(read, ledger.groups, options, not chosen, tests, draft, key),
        list[Row](),
        list[Row](),
    )
    stream, done = cluster.stream("score words", screen, enumerate(ledger.batches(wanted))), 0
    with progress("score words", uses, "uses") as reach, closing(stream):
        for found in stream:
            scores, words = scores + found.scores, words + found.words
            reach(done := min(done + found.uses, uses))
            yield from found.parts
    for method in METHODS:
        ours = [row for row in scores if row["method"] == method]
        for row, value in zip(ours, q_values(np.array([row["p_value"] for row in ours])), strict=True):
            row |= {"q_value": float(value), "space": options.space}
    ranked = _ranked(words, scores)
    yield draft.write(CHANGE, sorted(scores, key=lambda row: row["word"]))
    yield draft.write(CHANGED_WORDS, ranked)
    yield draft.write(CHANGE_USES, [key | row for row in _uses(ledger.groups, counts, least)])
    shown = replace(wanted, words=[row["word"] for row in ranked[: options.show]])
    yield draft.write(
        CHANGE_NEIGHBORS, [key | row for row in nearest_words(ledger, read, shown)] if shown.words else []
    )
    draft.notes.extend(notes_on(run, options, ledger, counts, scores, ranked, chosen))


def _ranked(words: list[Row], scores: list[Row]) -> list[Row]:
    default = {(row["word"], row["group_a"], row["group_b"]): row for row in scores if row["is_default"]}
    for row in words:
        row |= {name: default[row["word"], row["group_a"], row["group_b"]][name] for name in _FIGURES}
    words.sort(key=_place)
    return [row | {"rank": rank} for rank, row in enumerate(words, 1)]


def _place(row: Row) -> tuple[Any, ...]:
    """Among words that pass no test, a high score is often the noise of a few documents."""
    found = row["q_value"] < FOUND
    figures = np.nan_to_num([-row["score" if found else "low"], -row["score"]], nan=9)
    return not found, *figures, row["word"]


def _uses(groups: Groups, counts: list[Row], least: int) -> Iterator[Row]:
    found = {(row["word"], row["place"]): row for row in counts}
    for word in dict.fromkeys(word for word, _ in found):
        for place, name in enumerate(groups.names):
            row = {"word": word, "uses": 0, "documents": 0} | found.get((word, place), {})
            rate = 1e6 * row["uses"] / max(groups.words[place], 1)
            yield row | {
                "name": name,
                "place": place + 1,
                "per_million": rate,
                "enough": row["uses"] >= least,
            }

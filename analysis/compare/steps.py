"""Two results for each other run: the comparison, and a copy of both runs' stored figures."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import PurePath
from typing import Any

import numpy as np

from ...compute.cluster import current_cluster
from ...query.numerics import Rows
from ...store.header import digest
from ...store.location import Location
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import RunFolder, StoredRun
from ...wording import counted
from ..contract import Needs, Step
from ..space import space_of
from . import CompareOptions
from .alignment import Alignment, align, shared_sentences
from .headlines import measured_figures, side_by_side, stored_figures, stored_in
from .measures import Side, cka, shifts_of, spread_of
from .tables import COMPARED_FIGURES, COMPARISON, RESULT_PREFIX, WORD_SHIFTS

Runs = tuple[StoredRun, StoredRun]

_SHOWN_NEIGHBORS = 5


def steps(run: StoredRun, options: CompareOptions) -> Iterator[Step]:
    other = RunFolder(Location.of(options.other), run.tables).open()
    runs, sentences = (run, other), shared_sentences(run, other)
    # Two runs with one folder name are told apart, but a run that has only grown is the same run.
    recipe, name = digest(other.header.settings | {"corpus": None}), PurePath(other.location.url).name
    if (earlier := run.results().get(_result(name))) and earlier.options["recipe"] != recipe:
        name += f" ({recipe[:6]})"
    settings = {one: getattr(options, one) for one in ("top", "min_count", "pool", "space", "sample", "seed")}
    settings |= {"other": name, "recipe": recipe, "vectors": other.header.fingerprints["vectors"]}
    settings["other_model"] = other.provenance["model"]["name"]
    yield Step(
        _result(name), f"comparison with {name}", settings, partial(_write, runs, name, sentences, options)
    )
    figures = [_last(runs, name) | row for row in side_by_side(*map(stored_figures, runs))]
    yield Step(
        f"figures_{_result(name)}",
        f"figures of {name}",
        {"figures": digest(figures)},
        lambda draft: [draft.write(COMPARED_FIGURES, figures)],
        Needs(tables=stored_in(run)),
    )


def _result(name: str) -> str:
    return RESULT_PREFIX + digest(name)[:16]


def _last(runs: Runs, name: str) -> dict[str, Any]:
    return {"other": name, "layer": runs[0].layers[-1], "other_layer": runs[1].layers[-1]}


def _write(runs: Runs, name: str, sentences: Rows, options: CompareOptions, draft: Draft) -> Iterator[Part]:
    found, cluster = align(runs, sentences, options.sample, options.seed), current_cluster()
    draft.notes.extend(found.notes)
    widths = [len(one.layers) * one.header.dim for one in runs]
    cluster.expect_numpy(2 * len(found.words) * widths[0] * widths[1])
    ours, theirs = (
        {
            at: Side(run, at, options.pool or run.usual_pool, space_of(run, at, options.space), rows, counts)
            for at in run.layers
        }
        for run, rows, counts in zip(runs, found.rows, found.counts, strict=True)
    )
    sides = [*ours.values(), *theirs.values()]
    spread = list(
        zip(sides, cluster.map("each layer's spread", spread_of, sides, unit="layers"), strict=True)
    )
    pairs = list(product(spread[: len(ours)], spread[len(ours) :]))
    key = {"other": name, "space": options.space}
    rows = {
        (first.layer, second.layer): key
        | {"layer": first.layer, "other_layer": second.layer, "words": len(found.words)}
        | {"cka": value, "chance_cka": chance}
        for ((first, _), (second, _)), (value, chance) in zip(
            pairs, cluster.map("CKA", cka, pairs, unit="pairs of layers"), strict=True
        )
    }
    matched = [(ours[first], theirs[second]) for first, second in _like_depths(runs)]
    for (first, second), columns, chance in _shifts(found, matched, options, draft.notes):
        rows[first, second] |= {"overlap": columns["overlap"].mean(), "chance_overlap": chance}
        layers = {"layer": first, "other_layer": second}
        yield draft.write(WORD_SHIFTS, key | layers | columns, f"{first}-{second}")
    yield draft.write(COMPARISON, list(rows.values()))
    figures = side_by_side(*(measured_figures(run, options.space) for run in runs))
    yield draft.write(COMPARED_FIGURES, [_last(runs, name) | row for row in figures])


def _like_depths(runs: Runs) -> list[tuple[int, int]]:
    """Each layer of the run with fewer, and the other's nearest in relative depth. Also both last ones."""
    depths = [np.divide(one.layers, one.provenance["model"]["depth"]) for one in runs]
    apart = np.abs(np.subtract.outer(*depths))
    if len(depths[0]) <= len(depths[1]):
        places = list(enumerate(apart.argmin(axis=1)))
    else:
        places = [(first, second) for second, first in enumerate(apart.argmin(axis=0))]
    return sorted({(runs[0].layers[first], runs[1].layers[second]) for first, second in [*places, (-1, -1)]})


def _shifts(
    found: Alignment, matched: list[tuple[Side, Side]], options: CompareOptions, notes: list[str]
) -> Iterator[tuple[tuple[int, int], dict[str, Any], float]]:
    """For each pair of layers, the words' columns and the overlap by chance."""
    names, types, counts = np.unique(found.words, return_inverse=True, return_counts=True)
    chosen = np.flatnonzero(counts >= options.min_count)
    if len(chosen) < max(options.top + 2, 4):
        notes.append(
            f"Only {counted(len(chosen), 'word occurs', 'words occur')} {options.min_count} times: too few "
            f"to compare their {options.top} nearest neighbours. Lower --min-count or --top."
        )
        return
    task = partial(shifts_of, types, chosen, options.top)
    for sides, shifts in zip(matched, current_cluster().map("neighbours", task, matched), strict=True):
        shown = names[chosen][shifts.nearest[..., :_SHOWN_NEIGHBORS]]
        ours, theirs = ([" ".join(row) for row in side] for side in shown)
        columns = {
            "word": names[chosen],
            "count": counts[chosen],
            "neighbors": ours,
            "other_neighbors": theirs,
        }
        columns |= {"overlap": shifts.overlap, "shift": shifts.shift}
        yield (sides[0].layer, sides[1].layer), columns, options.top / (len(chosen) - 1)

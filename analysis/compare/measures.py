"""Aligns the words of two runs, and measures how alike two layers are on them.

Two uses are aligned if they are the same characters of the same sentence. docs/comparing.md defines the
figures.
"""

import json
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...errors import InputError
from ...inputs.corpus.documents import WARNING
from ...query.finding import find
from ...query.numerics import Floats, Integers, ratio, unit
from ...query.occurrences import Occurrences
from ...query.request import SPELLING, folds_case
from ...query.sampling import draw
from ...query.scan import GroupSums, RunningSums
from ...query.space import Space
from ...store.arrays import cut
from ...store.run import StoredRun
from ...wording import percent
from ..nearest import highest
from ..statistics import NO_VARIANCE

Runs = tuple[StoredRun, StoredRun]
# The aligned uses in one run, and the space of one of its layers.
Side = tuple[Occurrences, Space]

_BLOCK_WORDS = 8192
_BLOCK_TYPES = 512
_LEAST_WORDS = 3
# A repeated sentence's second copy goes with the other run's second.
_SENTENCES = """
    SELECT sentence_id, md5_number_lower(text) AS key,
        row_number() OVER (PARTITION BY key ORDER BY sentence_id) AS copy
    FROM sentences ORDER BY {order}
"""


class Spread(NamedTuple):
    """The words' mean, and the trace and the Frobenius norm of their scatter about it."""

    mean: Floats
    trace: float
    norm: float


class Shifts(NamedTuple):
    """How each word type differs between the runs. `nearest` is (run, type, rank)."""

    nearest: Integers
    overlap: Floats
    shift: Floats


def shared_sentences(runs: Runs, seed: int) -> Integers:
    """Return the ids of the sentences that both runs have, as (run, sentence), in the seed's random order.

    Runs of different text are refused.
    """
    run, other = runs
    first = pd.DataFrame(run.database.columns(_SENTENCES.format(order=draw("sentence_id", seed))))
    second = pd.DataFrame(other.database.columns(_SENTENCES.format(order="sentence_id")))
    shared = first.merge(second, on=["key", "copy"])
    if 2 * len(shared) < min(len(first), len(second)):
        raise InputError(
            f"{run.location} and {other.location} are runs of different text: they share {len(shared):,} of "
            f"their {len(first):,} and {len(second):,} sentences. Embed one corpus with both models."
        )
    ids: Integers = shared[["sentence_id_x", "sentence_id_y"]].to_numpy(np.int64).T
    return ids


def aligned_uses(runs: Runs, sentences: Integers, sample: int, notes: list[str]) -> list[Occurrences]:
    """Return each run's uses of the aligned words, in one order, with their spelling as the column `name`.

    Of more than `sample` words, whole sentences are drawn. Their vectors lie together, and are read many
    times as fast as those of scattered words.
    """
    totals = [run.provenance["counts"]["sentences"] for run in runs]
    drawn = sentences[:, : math.ceil(sample * totals[0] / max(len(find(runs[0], unit="words")), 1))]
    drawn = drawn[:, np.argsort(drawn[0])]
    first, second = (_words_in(run, ids) for run, ids in zip(runs, drawn, strict=True))
    matches = _places(first, drawn[0]).merge(
        _places(second, drawn[1]), on=["sentence", "start", "end", "nth"]
    )

    where = f"the {sentences.shape[1]:,} shared sentences, of the runs' {totals[0]:,} and {totals[1]:,}"
    if drawn.shape[1] < sentences.shape[1]:
        where = f"a random {drawn.shape[1]:,} of {where}"
    note = (
        f"{len(matches):,} words could be aligned in {where}. That is "
        f"{percent(len(matches) / max(len(first), 1))} of this run's words there and "
        f"{percent(len(matches) / max(len(second), 1))} of the other's."
    )
    notes.append(f"{WARNING} {note}" if 2 * len(matches) < max(len(first), len(second)) else note)

    aligned = [first[matches["row_x"].to_numpy()], second[matches["row_y"].to_numpy()]]
    kept = np.ones(len(matches), bool)
    for uses in aligned:
        if uses.run.text_in_sink:
            kept &= uses["position"] > 0
    if not kept.all():
        notes.append(f"{(~kept).sum():,} of them are left out, being at a decoder's first position.")
    if kept.sum() < _LEAST_WORDS:
        raise InputError(f"{runs[0].location} and {runs[1].location} have too few words in common. {note}")
    names = aligned[0].select(f"match_key({SPELLING}, {any(map(folds_case, runs))})")[0]
    return [uses.with_columns(name=names)[kept] for uses in aligned]


def _words_in(run: StoredRun, sentence_ids: Integers) -> Occurrences:
    condition = "word.sentence_id IN (SELECT unnest($sentences::JSON::BIGINT[]))"
    uses = find(run, unit="words").meeting(condition, sentences=json.dumps(sentence_ids.tolist()))
    return uses[:]  # reads the rows


def _places(uses: Occurrences, sentence_ids: Integers) -> pd.DataFrame:
    """Say where each use is, in terms that both runs share: a `sentence` is its place in `sentence_ids`."""
    sentences = pd.Index(sentence_ids).get_indexer(pd.Index(uses["sentence_id"]))
    places = pd.DataFrame({"sentence": sentences, "start": uses["word_start"], "end": uses["word_end"]})
    # A treebank's words can share their characters, as `de` and `le` share `du`.
    return places.assign(nth=places.groupby(["sentence", "start", "end"]).cumcount(), row=places.index)


def spread_of(side: Side) -> Spread:
    """Measure a layer's scatter. Its norm is NaN if the words all have the same vector."""
    uses, space = side
    sums = [space[block].sum(axis=0, dtype=np.float64) for block in uses.blocks(_BLOCK_WORDS)]
    mean = np.sum(sums, axis=0) / len(uses)
    scatter = np.zeros((len(mean), len(mean)))
    for vectors in _centered(side, mean):
        scatter += vectors.T @ vectors
    varies = np.trace(scatter) > NO_VARIANCE * len(uses) * (mean @ mean)
    return Spread(mean, float(np.trace(scatter)), float(np.linalg.norm(scatter)) if varies else np.nan)


def cka(pair: tuple[tuple[Side, Spread], tuple[Side, Spread]]) -> tuple[float, float]:
    """Return two layers' linear CKA, and its mean over all permutations of one side's words."""
    (side, spread), (other_side, other_spread) = pair
    cross = np.zeros((len(spread.mean), len(other_spread.mean)))
    blocks = zip(_centered(side, spread.mean), _centered(other_side, other_spread.mean), strict=True)
    for vectors, other_vectors in blocks:
        cross += vectors.T @ other_vectors
    scale = spread.norm * other_spread.norm
    chance = spread.trace * other_spread.trace / (len(side[0]) - 1)
    return float(np.minimum(np.vdot(cross, cross) / scale, 1)), chance / scale


def _centered(side: Side, mean: Floats) -> Iterator[NDArray[np.float32]]:
    uses, space = side
    for block in uses.blocks(_BLOCK_WORDS):
        yield (space[block] - mean).astype(np.float32)


def shifts_of(types: Integers, chosen: Integers, top: int, sides: tuple[Side, Side]) -> Shifts:
    """Compare each word's cosines with all others between the runs. A word is the mean of its uses.

    `types` numbers each use's spelling, and only the `chosen` numbers take part.
    """
    directions = [unit(_sums(side, types)[chosen]) for side in sides]
    nearest = np.empty((2, len(chosen), top), np.int64)
    shift = np.empty(len(chosen))
    for start, stop in cut((0, len(chosen)), _BLOCK_TYPES):
        itself = np.arange(stop - start), np.arange(start, stop)
        profiles = []
        for run, words in enumerate(directions):
            cosines = words[start:stop] @ words.T
            cosines[itself] = -np.inf
            nearest[run, start:stop] = highest(cosines, top)
            # Centered over the other words, so that the cosine of two profiles is their correlation.
            cosines[itself] = 0
            cosines -= cosines.sum(axis=1, keepdims=True) / (len(chosen) - 1)
            cosines[itself] = 0
            profiles.append(cosines)
        lengths = np.prod([np.linalg.norm(profile, axis=1) for profile in profiles], axis=0)
        shift[start:stop] = np.maximum(1 - ratio(np.vecdot(*profiles), lengths), 0)
    both = np.sort(np.concatenate(nearest, axis=1))
    return Shifts(nearest, (np.diff(both) == 0).sum(axis=1) / top, shift)


def _sums(side: Side, types: Integers) -> Floats:
    """Add up the vectors of each type's uses."""
    uses, space = side
    total = RunningSums.zero(np.arange(types.max() + 1), space.store.header.dim)
    for start, stop in cut((0, len(types)), _BLOCK_WORDS):
        total += GroupSums.of(types[start:stop], space[uses[start:stop]])
    return total.sums

"""Finds the uses that are like an example: in the whole corpus for a search, and on a map for "Place it"."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..analysis.nearest import highest
from ..analysis.search import SearchOptions
from ..analysis.search.examples import read_examples
from ..analysis.search.results import most_alike, searched_uses
from ..compute.progress import progress
from ..errors import InputError
from ..query.columns import has_targets
from ..query.finding import find
from ..query.numerics import Integers, unit
from ..query.occurrences import Occurrences
from ..query.options import WordOptions
from ..query.space import Space, Vectors
from ..sql.corpus_size import is_sample, listed_words
from ..store.arrays import cut
from ..store.run import StoredRun
from .calls import turn_at
from .probing import MODEL_TURN

_NEAREST_LINES = 3
# So many of a word's uses show how near a neighbour usually is.
_CALIBRATING_USES = 400
# One in so many ordinary sentences is called unlike the others. For a rare word a sentence must be further
# off than every use, which at the least number of uses happens to one in ten.
_FALSE_ALARM_ONE_IN, _LEAST_USES = 20, 9
_BLOCK_USES = 4096


def search_options(
    run: StoredRun,
    explorer: WordOptions,
    like: Sequence[int | str],
    unlike: Sequence[int | str],
    all_words: bool,
) -> SearchOptions:
    """Return the options of a search from the page.

    It looks beyond a run's marked targets if `all_words` says so, or if an example is a use of another word.
    """
    options = SearchOptions(
        like,
        unlike=unlike,
        key=explorer.key,
        unit=explorer.unit,
        where=explorer.where,
        date_format=explorer.date_format,
        pool=explorer.pool,
        space=explorer.space,
    )
    if not _can_widen(run, explorer.unit):
        return options
    if not all_words:
        with suppress(InputError):
            read_examples(find(run, unit="targets"), _tokens(options))
            return options
    return replace(options, unit="words", key=None)


def search(
    run: StoredRun, options: SearchOptions, lines_of: Callable[[Occurrences], list[dict[str, Any]]]
) -> dict[str, Any]:
    """Return the `hits` of `run.search` as lines, and the lines of the `examples` that are in the corpus."""
    uses = searched_uses(run, options)
    like, unlike = read_examples(uses, options.like), read_examples(uses, options.unlike)
    with turn_at(MODEL_TURN, "loading the model") if like.typed or unlike.typed else nullcontext():
        found, cosines = most_alike(uses, like, unlike, options)
    tokens = _tokens(options)
    shown = [line for examples in read_examples(uses, tokens).uses for line in lines_of(examples)]
    limits = []
    if options.where:
        limits.append(f"Only uses that meet “{options.where}” are searched.")
    if is_sample(run) or listed_words(run):
        limits.append("This run holds only a part of the corpus, and only that is searched.")
    hits = zip(lines_of(found), cosines.tolist(), strict=True)
    return {
        "hits": [line | {"cosine": cosine} for line, cosine in hits],
        "examples": dict(zip(tokens, shown, strict=True)),
        "limits": limits,
        "can_widen": _can_widen(run, options.unit),
    }


def _tokens(options: SearchOptions) -> list[int]:
    return [example for example in (*options.like, *options.unlike) if isinstance(example, int)]


def _can_widen(run: StoredRun, searched: str | None) -> bool:
    """Whether only marked targets are searched, although the run has vectors for all words."""
    return has_targets(run) and not run.pools_targets and searched != "words"


@dataclass(frozen=True)
class Nearness:
    """How near a map's uses are to a typed one. `nearest` has their places and cosines, best first.

    `usual` is the median cosine of the word's own uses with their nearest neighbours. It and `is_unlike` are
    None if the word has too few uses to tell.
    """

    nearest: list[tuple[int, float]]
    usual: float | None
    is_unlike: bool | None


def nearness(uses: Occurrences, space: Space, vector: Vectors) -> Nearness:
    """Compare a typed use with a map's `uses`, of which a repeated one counts once.

    No fixed cosine means "unlike": that depends on the model, the layer and the word. So the typed use is
    ranked among the uses of its nearest word, by how near each one's nearest neighbour is (a conformal test).
    A neighbour must be in another sentence, as the typed use's is.
    """
    distinct = uses.with_columns(place=np.arange(len(uses))).distinct()
    direction = unit(vector)
    cosines = np.concatenate([unit(space[block]) @ direction for block in distinct.blocks(_BLOCK_USES)])
    best = highest(cosines, _NEAREST_LINES)
    nearest = list(zip(distinct["place"][best].tolist(), cosines[best].clip(-1, 1).tolist(), strict=True))

    own = np.flatnonzero(distinct["word_number"] == distinct["word_number"][best[0]])
    drawn = np.random.default_rng(0).permutation(own)[:_CALIBRATING_USES]
    usual = _cosines_with_nearest(distinct, space, drawn)
    usual = usual[np.isfinite(usual)]
    if len(usual) < _LEAST_USES:
        return Nearness(nearest, None, None)
    rank = 1 + int((usual <= cosines[best[0]]).sum())
    is_unlike = rank <= max(1, (len(usual) + 1) // _FALSE_ALARM_ONE_IN)
    return Nearness(nearest, float(np.median(usual)), is_unlike)


def _cosines_with_nearest(uses: Occurrences, space: Space, rows: Integers) -> Vectors:
    """Return the cosine of each of these rows with its nearest use in another sentence, or minus infinity."""
    sentences = uses.units("sentences")
    vectors = unit(space[uses[rows]]).astype(np.float32)
    best = np.full(len(rows), -np.inf, np.float32)
    with progress("comparing the uses", len(uses), "uses") as reach:
        for start, stop in cut((0, len(uses)), _BLOCK_USES):
            cosines = vectors @ unit(space[uses[start:stop]]).astype(np.float32).T
            cosines[sentences[rows, None] == sentences[start:stop]] = -np.inf
            best = np.maximum(best, cosines.max(axis=1))
            reach(stop)
    return best

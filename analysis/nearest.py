"""The search for nearest words by cosine, for `neighbors`, `change` and `compare`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..compute.cluster import current_cluster
from ..query.groups import Groups
from ..query.numerics import Floats, Integers, numbered, sums_by, unit
from ..query.occurrences import Occurrences
from ..query.request import word_key
from ..query.saved import Computed, saved
from ..query.space import Space
from ..query.vocabulary import BATCH_USES, Vocabulary, each_word
from ..sql.corpus_size import is_sample, listed_words
from ..sql.word_forms import merged_index
from ..store.arrays import cut
from ..store.header import digest, version
from ..store.run import StoredRun
from ..store.schema import Column, Table
from ..store.word_types import read_types
from .neighbors import AVERAGED_USES, LEAST_USES

# Of the word that was asked about, about so many uses in a group at most are averaged.
_ASKED_USES = 5000
_BLOCK_ROWS = 4096
_LONE_LETTER_OR_CLITIC = r"^(?:[\p{Latin}\p{Greek}\p{Cyrillic}]\pP*|n.t)$"
# The last is how a byte-level tokenizer writes the first two bytes of a curly one.
_APOSTROPHES = ("'", "’", "âĢ")

# A word, and the code of a group. The code is 0 where there are no groups.
Cell = tuple[str, int]
# A group's code with some of its words, their numbers of uses, and their mean directions.
Means = tuple[int, list[str], Integers, Floats]

_WORD_MEANS = Table(
    "word_means",
    "a word that can be a neighbour",
    (
        Column("word", "VARCHAR", "as results name it"),
        Column("uses", "BIGINT", "without repeats"),
        Column("direction", "FLOAT[]", "its mean vector, of length 1"),
    ),
)


class Neighbor(NamedTuple):
    """A near word, with the number of its uses in the group."""

    word: str
    cosine: float
    uses: int


def highest(cosines: NDArray[np.floating], top: int) -> Integers:
    """Return the places of the `top` highest cosines, best first. The earlier place wins a tie.

    Given a matrix, this answers for each row. Set a cosine to -inf to put its place last.
    """
    if cosines.ndim > 1:
        return np.array([highest(row, top) for row in cosines], np.int64)
    cosines = np.where(np.isnan(cosines), -np.inf, cosines)  # that of a zero vector
    threshold = np.partition(cosines, -top)[-top] if top < len(cosines) else -np.inf
    places = np.flatnonzero(cosines >= threshold)
    return places[np.argsort(-cosines[places], kind="stable")[:top]]


def running_words(uses: Occurrences) -> Occurrences:
    """Return every word of the text that meets the same conditions as these uses, by the same key.

    The key of marked targets says nothing of the words around them, so those go by their spelling. In a run
    that pools targets those words have no vectors, and all the targets stand in for them.
    """
    request = uses.request
    if uses.run.pools_targets:
        return Occurrences(replace(request, words=None))
    key = request.key if request.unit == "words" else None
    return Occurrences(replace(request, words=None, unit="words", key=key))


def nearest_words(
    uses: Occurrences,
    groups: Groups[Occurrences] | None,
    space: Space,
    top: int,
    *,
    least_asked: int = 1,
    least: int = LEAST_USES,
    averaged: int = AVERAGED_USES,
    vocabulary: Vocabulary | None = None,
) -> dict[Cell, list[Neighbor]]:
    """For each word of `uses` in each group, find the group's whole words whose mean vectors are nearest.

    A word is asked about where it has `least_asked` uses. Vectors are read only in those groups, and only
    about `averaged` of each word that has `least`. Pass the `vocabulary` of `running_words`, if it exists.
    """
    asked = _distinct(uses, groups)
    directions, itself = dict[Cell, Floats](), defaultdict[str, set[str]](set)
    for batch in asked.batches(asked.counts().filter(pc.field("uses") >= least_asked), _ASKED_USES):
        for code, words, _, means in _mean_directions(space, batch):
            directions |= {(word, code): mean for word, mean in zip(words, means, strict=True)}
        # Among the running words, a marked target goes by each of its spellings.
        names = batch["spelling" if uses.request.unit == "targets" else "query"]
        for word, rows in each_word(batch):
            itself[word] = {word, *names[rows]}
    if not directions:
        return {}
    running = running_words(uses)
    is_usual = groups is None and vocabulary is None and (least, averaged) == (LEAST_USES, AVERAGED_USES)
    if is_usual and _is_all_of_a_large_run(running):
        results = (_nearest_among(directions, itself, top, [means]) for means in _kept_means(running, space))
    else:
        codes = [code for _, code in directions]
        batches = _word_batches(vocabulary or _distinct(running, groups), space, codes, least, averaged)
        search = partial(_nearest_in_batch, space, directions, itself, top)
        results = current_cluster().stream("nearest words", search, batches)
    best: dict[Cell, list[Neighbor]] = {cell: [] for cell in sorted(directions)}
    with closing(results):
        for found in results:
            for cell, neighbors in found.items():
                best[cell] = sorted(best[cell] + neighbors, key=lambda near: (-near.cosine, near.word))[:top]
    return best


def _distinct(uses: Occurrences, groups: Groups[Occurrences] | None) -> Vocabulary:
    vocabulary = Vocabulary(uses, groups)
    vocabulary.drop_repeats()
    return vocabulary


def _word_batches(
    vocabulary: Vocabulary, space: Space, codes: list[int], least: int, averaged: int
) -> Iterator[Occurrences]:
    """Return the uses to average, of each word that can be a neighbour in these groups."""
    is_wanted = (pc.field("uses") >= least) & pc.field("code").isin(codes)
    cells = _with_all_their_uses(vocabulary.run, wordlike(vocabulary.counts().filter(is_wanted)))
    cluster, dim = current_cluster(), space.store.header.dim
    cluster.expect_reading(int(np.minimum(cells["uses"].to_numpy(), averaged).sum()) * dim)
    cluster.expect_holding(16 * BATCH_USES * dim)
    return vocabulary.batches(cells, averaged)


def _is_all_of_a_large_run(running: Occurrences) -> bool:
    """Whether the run has a merged index, and no choice of the user's narrows or joins these words."""
    request = running.request
    is_chosen = request.where or request.key or request.values or request.unit != "words"
    return not is_chosen and merged_index(running.run) is not None


def _kept_means(running: Occurrences, space: Space) -> Iterator[Means]:
    """Yield every word's mean direction. They take a read of all `words`, so the run keeps them."""

    def blocks() -> Iterator[tuple[int, dict[str, Any]]]:
        batches = _word_batches(_distinct(running, None), space, [0], LEAST_USES, AVERAGED_USES)
        with closing(
            current_cluster().stream("word means", partial(_means_in_batch, space), batches)
        ) as stream:
            for number, (_, words, counts, means) in enumerate(chain.from_iterable(stream)):
                yield number, {"word": words, "uses": counts, "direction": means}

    made_from = [space.layer, space.pool, space.transform, space.means.tolist(), running.request.conditions]
    name = f"{_WORD_MEANS.name}_{digest([made_from, version('bertspace')])[:12]}"
    files = saved(running.run, name, _WORD_MEANS, lambda: Computed(blocks(), space.settings))
    for block in map(files.read, files.blocks):
        means = pc.list_flatten(block["direction"]).to_numpy().reshape(len(block), -1)
        yield 0, block["word"].to_pylist(), block["uses"].to_numpy(), means


def _with_all_their_uses(run: StoredRun, counts: pa.Table) -> pa.Table:
    """In a run made with `--only-words`, keep the rows of the listed words.

    Any other word was encoded only where it stands beside one of those, so it would be near for that reason.
    In a sample it has the uses of the ordinary sentences, and so is kept.
    """
    listed = {word_key(run, word) for word in listed_words(run)}
    if not listed or is_sample(run):
        return counts
    is_listed = [word_key(run, word) in listed for word in counts["word"].to_pylist()]
    return counts.filter(pa.array(is_listed, pa.bool_()))


def wordlike(counts: pa.Table) -> pa.Table:
    """Keep the rows whose `word` is no punctuation, number, lone letter, or clitic such as 's."""
    words = counts["word"]
    is_lone = pc.match_substring_regex(words, _LONE_LETTER_OR_CLITIC)
    return counts.filter(pc.and_not(pc.match_substring_regex(words, r"^\pL"), is_lone))


def without_fragments(batch: Occurrences) -> Occurrences:
    """Drop the words of a vocabulary's batch that mostly touch an apostrophe, as `don` and `ll` do."""
    run, types = batch.run, read_types(batch.run)
    apostrophes = types.ids[[name.startswith(_APOSTROPHES) for name in types.names]]
    beside = np.concatenate([batch["token_id"] - 1, batch["token_id"] + batch["token_count"]])
    type_ids = run.column("type_id").gather(beside.clip(0, run.header.tokens - 1))
    before, after = np.split(np.isin(type_ids, apostrophes), 2)
    touching = before | after
    kept = np.empty(len(batch), bool)
    for _, rows in each_word(batch):
        kept[rows] = touching[rows].mean() <= 0.5
    return batch[kept]


def _nearest_in_batch(
    space: Space,
    directions: Mapping[Cell, Floats],
    itself: Mapping[str, set[str]],
    top: int,
    batch: Occurrences,
) -> dict[Cell, list[Neighbor]]:
    return _nearest_among(directions, itself, top, _means_in_batch(space, batch))


def _means_in_batch(space: Space, batch: Occurrences) -> list[Means]:
    return list(_mean_directions(space, without_fragments(batch)))


def _nearest_among(
    directions: Mapping[Cell, Floats], itself: Mapping[str, set[str]], top: int, candidates: list[Means]
) -> dict[Cell, list[Neighbor]]:
    found = defaultdict[Cell, list[Neighbor]](list)
    for code, words, counts, means in candidates:
        for cell in (cell for cell in directions if cell[1] == code):
            cosines = np.vecdot(means, directions[cell]).clip(-1, 1)
            for place in highest(cosines, top + len(itself[cell[0]])):
                if words[place] not in itself[cell[0]]:
                    found[cell].append(Neighbor(words[place], float(cosines[place]), int(counts[place])))
    return found


def _mean_directions(space: Space, batch: Occurrences) -> Iterator[Means]:
    """Yield each group's code with its words, their numbers of uses, and their mean vectors of length 1."""
    if not len(batch):
        return
    codes = batch["code"]
    words, word_numbers = np.unique(batch["query"], return_inverse=True)
    cells = numbered(word_numbers, codes)
    _, firsts = np.unique(cells, return_index=True)
    sums = np.zeros((len(firsts), space.store.header.dim))
    # In the store's order, so that no chunk is read twice.
    order, token_ids, lengths = np.argsort(batch["token_id"]), batch["token_id"], batch["token_count"]
    for start, stop in cut((0, len(order)), _BLOCK_ROWS):
        rows = order[start:stop]
        present, places = np.unique(cells[rows], return_inverse=True)
        sums[present] += sums_by(places, space.at(token_ids[rows], lengths[rows]), len(present))
    for code in np.unique(codes).tolist():
        in_group = codes[firsts] == code
        rows = firsts[in_group]
        yield code, words[word_numbers[rows]].tolist(), batch["cell_uses"][rows], unit(sums[in_group])

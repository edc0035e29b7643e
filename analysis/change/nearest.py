"""The words nearest to a few words, within each group."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from ...compute.cluster import current_cluster
from ...query.numerics import Floats, unit
from .ledger import EVERY, Ledger, Wanted
from .uses import Reader

# A word and the place of a group.
Key = tuple[str, int]
_NEIGHBORS = 8
# Another word needs so many uses in the group, and its mean is of about so many at most.
_LEAST_USES, _MOST_USES = 5, 30


def nearest_words(ledger: Ledger, read: Reader, shown: Wanted) -> Iterator[dict[str, Any]]:
    cluster, means = current_cluster(), dict[Key, Floats]()
    with closing(
        cluster.stream("means of the top words", partial(_means, read, False), ledger.batches(shown))
    ) as found:
        for some in found:
            means |= some
    batches = ledger.batches(Wanted(EVERY, _LEAST_USES, 1, _MOST_USES, wordlike=True)) if means else ()
    best: dict[Key, list[tuple[float, str]]] = {key: [] for key in means}
    with closing(cluster.stream("nearest words", partial(_nearest, read, means), batches)) as near:
        for candidates in near:
            best = {key: sorted(best[key] + candidates[key], reverse=True)[: _NEIGHBORS + 1] for key in best}
    for (word, place), ranked in best.items():
        # A target's lemma may end in its tag, as plane_nn does.
        others = [
            one for one in ranked if one[1].lower() not in (word.lower(), word.lower().partition("_")[0])
        ]
        for rank, (cosine, neighbor) in enumerate(others[:_NEIGHBORS], 1):
            row = {"word": word, "name": ledger.groups.names[place], "place": place + 1, "rank": rank}
            yield row | {"neighbor": neighbor, "cosine": cosine}


def _means(read: Reader, whole_words: bool, batch: Any) -> dict[Key, Floats]:
    return {
        (uses.word, place): unit(uses.vectors[uses["place"] == place].mean(axis=0))
        for uses in read(batch, whole_words=whole_words)
        for place in np.unique(uses["place"]).tolist()
    }


def _nearest(read: Reader, wanted: dict[Key, Floats], batch: Any) -> dict[Key, list[tuple[float, str]]]:
    others, found = _means(read, True, batch), dict[Key, list[tuple[float, str]]]()
    for place in {place for _, place in wanted}:
        words = [word for word, at in others if at == place]
        vectors = np.reshape([others[word, place] for word in words], (-1, read.store.header.dim))
        for key in (key for key in wanted if key[1] == place):
            found[key] = sorted(zip((vectors @ wanted[key]).tolist(), words, strict=True), reverse=True)[
                : _NEIGHBORS + 1
            ]
    return found

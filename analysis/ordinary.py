"""What ordinary words do between the groups: the drift that they share, and how high they score.

Between two centuries every word's contexts differ, since style and topics do. A word has changed only if it
differs in a way of its own, and more than others do. The ordinary words are a fixed sample of the run's, so
that a word's score does not depend on which words were asked about.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from hashlib import md5
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..query.function_words import function_words_among
from ..query.numerics import Floats, sums_by, unit
from ..query.occurrences import Occurrences
from ..query.request import word_key
from ..query.space import Space
from ..query.vocabulary import each_word
from ..query.weights import weights_in
from ..sql.corpus_size import listed_words
from .compared_groups import Pair, scored_cells
from .nearest import running_words, without_fragments, wordlike

# Of an ordinary word, about so many uses are drawn in all groups together.
DRAWN_USES = 400
# However many groups there are, about so many of an ordinary word's uses are drawn in each.
LEAST_DRAWN = 50
# Fewer ordinary words than this say too little about what is usual.
LEAST_WORDS = 20
_MOST_CONTENT_WORDS, _MOST_FUNCTION_WORDS = 500, 100
# Words count as ordinary with the first of these numbers of uses in a group that gives enough of them.
_LEAST_USES = (20, 10, 5)
_COMPARABLE = 100
_HIGH = 0.9
# The least cosine between the drifts of two halves of the units, for the drift to count as real.
_AGREEMENT = 0.3


class Sampled(NamedTuple):
    """The ordinary words' rows of a vocabulary's counts, and those among them that are function words."""

    cells: pa.Table
    function_words: set[str]


def sample_ordinary(uses: Occurrences, counts: pa.Table) -> Sampled:
    """Choose words of every frequency, given the `counts` of the running words around all `uses`.

    Marked and listed words were picked as suspects, and so are none.
    """
    run, suspects = uses.run, listed_words(uses.run) if uses.request.unit == "words" else ()
    if uses.request.unit == "targets" and not run.pools_targets:
        suspects = uses.select("word.spelling", distinct=True)[0].to_pylist()
    if keys := {word_key(run, word) for word in suspects}:
        is_ordinary = [word_key(run, word) not in keys for word in counts["word"].to_pylist()]
        counts = counts.filter(pa.array(is_ordinary, pa.bool_()))
    counts = wordlike(counts)
    for least in _LEAST_USES:
        cells = scored_cells(counts, least)
        words = list(uses_by_word(cells))
        function_words = function_words_among(running_words(uses), words)
        if len(words) - len(function_words) >= _COMPARABLE:
            break
    chosen = _evenly([word for word in words if word not in function_words], _MOST_CONTENT_WORDS)
    chosen += _evenly([word for word in words if word in function_words], _MOST_FUNCTION_WORDS)
    return Sampled(cells.filter(pc.is_in(cells["word"], pa.array(chosen, pa.string()))), function_words)


def uses_by_word(cells: pa.Table) -> dict[str, int]:
    """Add up each word's uses in these rows of counts. The most frequent word comes first."""
    totals = cells.group_by("word").aggregate([("uses", "sum")])
    totals = totals.sort_by([("uses_sum", "descending"), ("word", "ascending")])
    return dict(zip(totals["word"].to_pylist(), totals["uses_sum"].to_pylist(), strict=True))


def _evenly(words: list[str], most: int) -> list[str]:
    return [words[at] for at in np.linspace(0, len(words) - 1, min(most, len(words))).round().astype(int)]


class DriftSums(NamedTuple):
    """What some `words` add to the normal equations, `links @ offsets = pulls`, of the groups' offsets.

    Each array has three such systems: for all the units, and for each of two random halves of them.
    """

    words: int
    links: Floats
    pulls: Floats


def drift_sums(space: Space, groups: int, batch: Occurrences) -> DriftSums:
    """Measure how each word of a batch lies in the groups."""
    batch = without_fragments(batch)
    words, links, pulls = 0, np.zeros((3, groups, groups)), np.zeros((3, groups, space.store.header.dim))
    if not len(batch):
        return DriftSums(words, links, pulls)
    vectors, codes, weights = space[batch], batch["code"], weights_in(batch)
    units, of_unit = np.unique(batch["unit"], return_inverse=True)
    in_half = np.array([md5(str(number).encode()).digest()[0] < 128 for number in units.tolist()])[of_unit]
    for _, rows in each_word(batch):
        words += 1
        directions = unit(vectors[rows])
        for system, chosen in enumerate([np.ones_like(in_half[rows]), in_half[rows], ~in_half[rows]]):
            present, places = np.unique(codes[rows][chosen], return_inverse=True)
            if len(present) > 1:
                own = weights[rows][chosen]
                shares = own / np.bincount(places, own)[places]
                means = sums_by(places, directions[chosen], len(present), shares)
                links[system][np.ix_(present, present)] += np.eye(len(present)) - 1 / len(present)
                pulls[system, present] += means - means.mean(axis=0)
    return DriftSums(words, links, pulls)


@dataclass(frozen=True)
class Drift:
    """The way in which ordinary words move between groups.

    `offsets` has a row for each group, as fitted to all the units and to each half of them. `in_halves` says
    whether a group has uses in both halves.
    """

    offsets: Floats
    in_halves: NDArray[np.bool_]

    @classmethod
    def fitted(cls, sums: Iterable[DriftSums], groups: int, dim: int) -> "Drift":
        """Fit one offset for each group to all the words. Too few words give no drift."""
        sums = list(sums)
        if sum(part.words for part in sums) < LEAST_WORDS:
            return cls(np.zeros((3, groups, dim)), np.zeros(groups, bool))
        links, pulls = np.sum([part.links for part in sums], 0), np.sum([part.pulls for part in sums], 0)
        in_halves = (links[1].diagonal() > 0) & (links[2].diagonal() > 0)
        return cls(np.linalg.pinv(links, rcond=1e-9) @ pulls, in_halves)

    def between(self, pair: Pair) -> Floats:
        """Return how far ordinary words move from one side to the other.

        Where the two halves disagree, that is only the chance of these texts, and the drift is 0. To take
        it out of a word's score, but not out of its permutations, would blunt the test.
        """
        first, second = (self.offsets[:, list(side)].mean(axis=1) for side in pair)
        moved, in_one, in_other = second - first
        is_chance = self.in_halves[[*pair[0], *pair[1]]].all() and unit(in_one) @ unit(in_other) < _AGREEMENT
        drift: Floats = np.zeros_like(moved) if is_chance else moved
        return drift


class OrdinaryScore(NamedTuple):
    """An ordinary word's highest score between any two groups, with its uses in all of them."""

    word: str
    uses: int
    is_function_word: bool
    score: float


def comparable_scores(
    ordinary: list[OrdinaryScore], word: str, uses: int, is_function_word: bool
) -> tuple[float, float]:
    """Return a typical and a high score of the other words that are most like this one, or else NaNs."""
    others = {other.word: other for other in ordinary if other.word != word}
    if len(others) < LEAST_WORDS:
        return np.nan, np.nan
    counts = {name: other.uses for name, other in others.items()}
    function_words = {name for name, other in others.items() if other.is_function_word}
    alike = comparable_words(counts, function_words, uses, is_function_word)
    typical, high = np.quantile([others[name].score for name in alike], [0.5, _HIGH])
    return float(typical), float(high)


def comparable_words(
    counts: Mapping[str, int], function_words: Collection[str], uses: int, is_function_word: bool
) -> list[str]:
    """Return those of the counted words that are most like a word with so many uses, the nearest first.

    Those are function words if it is one, and content words if not, with the nearest number of uses. Where
    that kind is too few, both kinds count. In a sample these are its own numbers of uses, since they decide
    how far a score scatters.
    """
    alike = [word for word in counts if (word in function_words) == is_function_word]
    if len(alike) < LEAST_WORDS:
        alike = list(counts)
    distances = np.abs(np.log(np.array([counts[word] for word in alike]) / uses))
    return [alike[at] for at in np.argsort(distances, kind="stable")[:_COMPARABLE]]

"""Reads what one result of `axis` rests on: the poles, the words to place, and ordinary words."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compute.cluster import current_cluster
from ...query.bins import Bins
from ...query.columns import Grouping
from ...query.function_words import function_words_among
from ...query.groups import ENOUGH_DOCUMENTS, Groups, groups_of, resampled
from ...query.numerics import Floats, sums_by
from ...query.occurrences import Occurrences
from ...query.request import word_key
from ...query.space import Space
from ...query.units import resampling_for
from ...query.vocabulary import Vocabulary
from ...query.weights import Weights, sample_weights, weighted
from ..compared_groups import ComparedGroups
from ..controls import Term
from ..intervals import Uncertainty, jackknife
from ..nearest import running_words, without_fragments, wordlike
from ..ordinary import (
    DRAWN_USES,
    LEAST_DRAWN,
    LEAST_WORDS,
    Drift,
    Sampled,
    comparable_words,
    drift_sums,
    uses_by_word,
)
from ..word_arrays import PLACE, WordUses, vocabulary_columns, words_of
from . import AxisOptions
from .poles import Axis, pole_words, random_axes, word_means
from .shifts import Placed

Row = dict[str, Any]
Found = TypeVar("Found")

_ONE_GROUP = "word.document_id IS NOT NULL"
_STAND_IN_USES = 200
_EXAMPLES = 3


class InGroup(NamedTuple):
    """A word's mean direction in a group, and its score's uncertainty if the axis is taken as known."""

    direction: Floats
    uses: int
    units: int
    uncertainty: Uncertainty


class Measured(NamedTuple):
    """A word's scores, its place in each group by the group's code, and its rows of `axis_examples`."""

    placed: Placed
    groups: dict[int, InGroup]
    examples: list[Row]


@dataclass(frozen=True)
class Scoring:
    """What the tasks share. The first of the `axes` is the whole one, and the others each lack a pole word.

    `columns` has the number of the axis for each such word, and `kinds` each group's unit for its interval.
    """

    space: Space
    groups: ComparedGroups
    kinds: Sequence[str]
    axes: Floats
    columns: dict[str, int]

    def studied(self, batch: Occurrences) -> dict[str, Measured]:
        """Measure a batch of the words to place."""
        found = {}
        for uses in self._words(batch):
            placed = self._placed(uses)
            scores = placed.scores[:, self.columns.get(uses.word, 0)]
            groups = {code: self._in_group(uses, scores, code) for code in uses.codes}
            found[uses.word] = Measured(placed, groups, list(self._examples(uses, scores)))
        return found

    def ordinary(self, batch: Occurrences) -> dict[str, Placed]:
        """Score a batch of ordinary words."""
        return {uses.word: self._placed(uses) for uses in self._words(without_fragments(batch))}

    def _words(self, batch: Occurrences) -> Iterator[WordUses]:
        return filter(len, words_of(batch, self.space, self.groups.controls))

    def _placed(self, uses: WordUses) -> Placed:
        controls = enumerate(self.groups.controls)
        held = [Term(uses[f"control_{at}"], control.is_number) for at, control in controls]
        units = uses.units(np.ones(len(uses), bool), self.groups.resampling.name)
        return Placed(uses.directions @ self.axes.T, uses["code"], units, uses["weight"], held)

    def _in_group(self, uses: WordUses, scores: Floats, code: int) -> InGroup:
        chosen = uses.on((code,))
        units, weights = uses.units(chosen, self.kinds[code]), uses["weight"][chosen]
        values = np.column_stack([scores[chosen], np.ones(len(units))])
        sums, sizes = sums_by(units, values, int(units.max()) + 1, weights).T
        uncertainty = Uncertainty()
        if len(sizes) > 1:
            uncertainty = jackknife((sums.sum() - sums) / (sizes.sum() - sizes), sizes)
        return InGroup(weights @ uses.directions[chosen] / weights.sum(), len(units), len(sizes), uncertainty)

    def _examples(self, uses: WordUses, scores: Floats) -> Iterator[Row]:
        """Yield the uses at each end, from different sentences."""
        distinct = np.unique(uses["sentence_unit"], return_index=True)[1]
        order = distinct[np.argsort(scores[distinct], kind="stable")]
        count = min(_EXAMPLES, len(order) // 2)
        for pole, end in (("from", order), ("to", order[::-1])):
            for use in end[:count]:
                row = {"pole": pole, "name": self.groups.names[uses["code"][use]], "score": scores[use]}
                yield row | {name: int(uses[name][use]) for name in PLACE}


@dataclass(frozen=True)
class Study:
    """The `uses` to place and those of the `poles`, in the groups of a `grouping` or else all in one."""

    uses: Occurrences
    poles: Occurrences
    grouping: Grouping | None
    bins: Bins | None
    held: tuple[Grouping, ...]
    options: AxisOptions

    @cached_property
    def groups(self) -> Groups[Occurrences]:
        """The groups of every word."""
        every_word = Occurrences(replace(self.uses.request, words=None))
        return groups_of(every_word, self.grouping or self.uses.grouping(_ONE_GROUP), self.bins)

    @cached_property
    def compared(self) -> ComparedGroups:
        if self.grouping:
            return ComparedGroups.of(self.groups, self.options.resample, self.held)
        resampling = resampling_for(self.groups, self.options.resample or "documents")
        return ComparedGroups(("all",), False, (None,), self.groups.documents, resampling, ())

    def interval_unit(self, codes: Sequence[int]) -> str:
        """Name the unit for an interval in these groups: that of the tests, unless they have too few."""
        groups = self.compared
        if self.options.resample or sum(groups.resampling.counts[at] for at in codes) >= ENOUGH_DOCUMENTS:
            return groups.resampling.name
        return resampled(sum(groups.documents[at] for at in codes))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The uses of the words to place."""
        return Vocabulary(self.uses, self.groups, self._columns)

    @cached_property
    def running(self) -> Vocabulary:
        """The uses of every word of the text."""
        return Vocabulary(running_words(self.uses), self.groups if self.grouping else None, self._columns)

    def axis(self, space: Space) -> Axis:
        """Measure the poles in all groups together, and draw random axes from comparable words."""
        run, options = self.uses.run, self.options
        kind = self.interval_unit(range(len(self.compared.names)))
        unit_sql = self.compared.resampling.sql if kind == self.compared.resampling.name else "document_id"
        poles = Vocabulary(self.poles, None, {"unit": unit_sql})
        words = self._read("poles", partial(pole_words, space, kind), poles, poles.counts(), options.sample)
        words = dict(sorted(words.items()))
        positive = {word_key(run, word) for word in options.to}
        signs = np.array([1.0 if word_key(run, word) in positive else -1.0 for word in words])

        # Like the poles, their stand-ins are measured in all groups together.
        running = Vocabulary(running_words(self.uses)) if self.grouping else self.running
        cells = wordlike(running.counts())
        counts = {word: uses for word, uses in uses_by_word(cells).items() if word not in words}
        function_words = function_words_among(running_words(self.uses), [*counts, *words])
        candidates = [
            comparable_words(counts, function_words, uses, word in function_words)
            for word, uses in sorted(uses_by_word(poles.counts()).items())
        ]
        wanted = pa.array({word for some in candidates for word in some}, pa.string())
        cells = cells.filter(pc.is_in(cells["word"], wanted))
        means = self._read("random axes", partial(word_means, space), running, cells, _STAND_IN_USES)
        numbers = {word: number for number, word in enumerate(sorted(means))}
        choices = [[numbers[word] for word in some if word in numbers] for some in candidates]
        drawn = random_axes(choices, options.permutations * (len(numbers) >= LEAST_WORDS), options.seed)
        stacked = np.array([means[word] for word in numbers]).reshape(-1, 2, space.store.header.dim)
        return Axis(words, signs, list(numbers), stacked, drawn)

    def measured(self, scoring: Scoring) -> dict[str, Measured]:
        """Score the words to place."""
        cells = self.vocabulary.counts()
        found = self._read("place words", scoring.studied, self.vocabulary, cells, self.options.sample)
        return dict(sorted(found.items()))

    def ordinary(self, scoring: Scoring, sampled: Sampled) -> tuple[dict[str, Placed], Drift]:
        """Score the ordinary words, and measure the drift that they share."""
        most = max(DRAWN_USES // len(self.groups), LEAST_DRAWN)
        placed = self._read("comparable words", scoring.ordinary, self.running, sampled.cells, most)
        measure = partial(drift_sums, scoring.space, len(self.groups))
        sums = self._by_batch("shared drift", measure, self.running, sampled.cells, most)
        return placed, Drift.fitted(sums, len(self.groups), self.uses.run.header.dim)

    @cached_property
    def _columns(self) -> dict[str, str]:
        return vocabulary_columns(self.compared.resampling, self.compared.controls)

    @cached_property
    def _weights(self) -> Weights | None:
        return sample_weights(self.uses.run)

    def _read(
        self,
        name: str,
        measure: Callable[[Occurrences], dict[str, Found]],
        vocabulary: Vocabulary,
        cells: pa.Table,
        most: int,
    ) -> dict[str, Found]:
        """Measure the words of these rows of counts, from about `most` uses for each row."""
        batches = self._by_batch(name, measure, vocabulary, cells, most)
        return {word: found for batch in batches for word, found in batch.items()}

    def _by_batch(
        self,
        name: str,
        measure: Callable[[Occurrences], Found],
        vocabulary: Vocabulary,
        cells: pa.Table,
        most: int,
    ) -> list[Found]:
        cluster, weights = current_cluster(), self._weights
        drawn = np.minimum(cells["uses"].to_numpy(), most).sum()
        cluster.expect_reading(4 * drawn * self.uses.run.header.dim)
        batches = (weighted(batch, weights) for batch in vocabulary.batches(cells, most, self.options.seed))
        with closing(cluster.stream(name, measure, batches)) as stream:
            return list(stream)

"""The words that one result of `change` ranks, their groups, and the ordinary words around them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from ...query.bins import Bins
from ...query.columns import Grouping
from ...query.finding import find_studied, only_listed
from ...query.groups import Groups, groups_of
from ...query.occurrences import Occurrences
from ...query.rates import corpus_uses
from ...query.vocabulary import Vocabulary
from ...query.weights import Weights, sample_weights, weighted
from ...sql.corpus_size import is_counted, is_sample, listed_words
from ..compared_groups import ComparedGroups
from ..nearest import running_words
from ..ordinary import DRAWN_USES, LEAST_DRAWN, Sampled, sample_ordinary
from ..word_arrays import vocabulary_columns
from . import ChangeOptions
from .word_uses import Row

LABEL_SQL = "word.label"


@dataclass(frozen=True)
class Study:
    """One result's words in its groups, with the fields `held` fixed. Its rows have the columns of `key`."""

    uses: Occurrences
    grouping: Grouping
    bins: Bins | None
    held: tuple[Grouping, ...]
    options: ChangeOptions
    key: Row
    labelled: bool
    clusterings: dict[str, Row]

    @cached_property
    def _listed(self) -> tuple[str, ...]:
        """The words of `--only-words`. The run has only some uses of other words."""
        return listed_words(self.uses.run) if self.uses.request.unit == "words" else ()

    @cached_property
    def studied(self) -> Occurrences:
        """The uses of the words to rank: those that were named, or listed for `embed`, or else all."""
        return self.uses if self.options.words else only_listed(self.uses, self.options)

    @property
    def chosen(self) -> bool:
        """Whether the words were named, listed or marked, and are not simply all the words of the text."""
        return bool(self.options.words or self._listed) or self.uses.request.unit == "targets"

    def in_corpus(self, in_run: Mapping[str, Sequence[int]]) -> Mapping[str, Sequence[int]]:
        """Given words' uses in each group of the run, return those in the corpus, where they are known."""
        run = self.uses.run
        if is_sample(run):
            return corpus_uses(self.groups, in_run)
        if not self._listed or not self.options.words:
            return in_run
        if self.uses.request.key:
            return {}
        return {word: uses for word, uses in in_run.items() if is_counted(run, word)}

    @cached_property
    def groups(self) -> Groups[Occurrences]:
        """The groups of every word, so that a group in which a named word is absent is told of."""
        return groups_of(Occurrences(replace(self.uses.request, words=None)), self.grouping, self.bins)

    @cached_property
    def compared(self) -> ComparedGroups:
        return ComparedGroups.of(self.groups, self.options.resample, self.held)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The uses of the words to rank."""
        return self._vocabulary_of(self.studied)

    @cached_property
    def running(self) -> Vocabulary:
        """The uses of every word of the text."""
        return self._vocabulary_of(running_words(self.uses)) if self.chosen else self.vocabulary

    def batches(self, cells: pa.Table) -> Iterator[Occurrences]:
        return self._weighted_batches(self.vocabulary, cells, self.options.sample)

    def sample_ordinary(self) -> Sampled:
        return sample_ordinary(self.groups.uses, self.running.counts())

    def ordinary_batches(self, sampled: Sampled) -> Iterator[Occurrences]:
        most = max(DRAWN_USES // len(self.groups), LEAST_DRAWN)
        return self._weighted_batches(self.running, sampled.cells, most)

    def uses_of(self, words: list[str]) -> Occurrences:
        return find_studied(self.uses.run, words, self.options)

    @cached_property
    def _weights(self) -> Weights | None:
        return sample_weights(self.uses.run)

    def _weighted_batches(self, vocabulary: Vocabulary, cells: pa.Table, most: int) -> Iterator[Occurrences]:
        weights = self._weights
        return (weighted(batch, weights) for batch in vocabulary.batches(cells, most, self.options.seed))

    def _vocabulary_of(self, uses: Occurrences) -> Vocabulary:
        more = vocabulary_columns(self.compared.resampling, self.compared.controls)
        if self.labelled:
            more["label"] = LABEL_SQL
        return Vocabulary(uses, self.groups, more)

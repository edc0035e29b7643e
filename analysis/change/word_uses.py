"""One word's uses as plain arrays, and what `change` says of them: senses and typical uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...query.groups import resampled
from ...query.numerics import Floats, Integers, numbered, unit
from ...query.occurrences import Occurrences, document_units
from ...query.space import Space
from ...query.units import BY_DOCUMENTS, BY_SENTENCES
from ...query.vocabulary import each_word
from ...query.weights import weights_in
from ..clustering import Clusters, sense_shares, spelling_features, without_forms
from .controls import Control
from .groups import ComparedGroups, Pair, Side
from .tables import CLUSTERS, LABELS

Row = dict[str, Any]
Mask = NDArray[np.bool_]

_EXAMPLES = 3
_MOST_UNLABELLED = 0.75
_PLACE = ("token_id", "sentence_id", "word_start", "word_end")
_COLUMNS = (*_PLACE, "code", "document_id", "unit", "position", "segment", "sentence_length", "spelling")


@dataclass(frozen=True)
class WordUses:
    """One word's uses in corpus order, with their vectors.

    These are slices of a batch's arrays, since an `Occurrences` for each word of a vocabulary would be slow.
    """

    word: str
    vectors: Floats
    columns: dict[str, NDArray[Any]]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.vectors)

    def where(self, chosen: Mask) -> "WordUses":
        if chosen.all():
            return self
        return WordUses(self.word, self.vectors[chosen], {name: self[name][chosen] for name in self.columns})

    @cached_property
    def directions(self) -> Floats:
        return unit(self.vectors)

    @cached_property
    def formless(self) -> Floats:
        """The directions less what each spelling adds, which are the `directions` if the word has only one.

        A lemma's plural, or an older spelling, has other vectors whatever it means (Laicher et al. 2021).
        That effect is measured within the groups, so that a change of meaning is not taken for it.
        """
        forms = spelling_features(self["spelling"])
        if forms.shape[1] < 2:
            return self.directions
        return without_forms(self.directions, forms, numbered(self["code"]))

    @cached_property
    def codes(self) -> list[int]:
        """The groups that these uses are in."""
        return [int(code) for code in np.unique(self["code"])]

    def on(self, side: Side) -> Mask:
        return np.isin(self["code"], side)

    def units(self, chosen: Mask, kind: str) -> Integers:
        """Do what `Resampling.of` does, for the chosen uses. The column `unit` has a field's units."""
        if kind == BY_SENTENCES:
            return numbered(self["sentence_unit"][chosen])
        return document_units(
            self["document_id" if kind == BY_DOCUMENTS else "unit"][chosen], self["origin"][chosen]
        )


@dataclass(frozen=True)
class Senses:
    """A word's senses, which are of one `kind`. `numbers` has each use's among the `names`, or else -1."""

    kind: str
    names: list[str]
    numbers: Integers

    @property
    def members(self) -> Mask:
        """A row for each use and a column for each sense, which is true where the use has that sense."""
        members: Mask = self.numbers[:, None] == np.arange(len(self.names))
        return members

    @classmethod
    def labelled(cls, uses: WordUses) -> "Senses | None":
        """Return the word's labels, if there are two, and they are on more than a few collected uses."""
        labels = uses["label"].tolist() if "label" in uses.columns else []
        names = sorted(set(labels) - {None})
        numbers = {name: number for number, name in enumerate(names)}
        if len(names) < 2 or labels.count(None) > _MOST_UNLABELLED * len(labels):
            return None
        return cls(LABELS, names, np.array([numbers.get(label, -1) for label in labels]))

    @classmethod
    def clustered(cls, uses: WordUses, clusters: Clusters) -> "Senses":
        names = [str(number + 1) for number in range(len(clusters))]
        return cls(CLUSTERS, names, clusters.assign(uses.directions)[0])


def words_of(batch: Occurrences, space: Space, controls: Sequence[Control]) -> Iterator[WordUses]:
    """Read the vectors of a vocabulary's batch, and yield them word by word.

    Uses that lack a value of one of the controls are left out.
    """
    if not len(batch):
        return
    vectors = space[batch]
    columns = {name: batch[name] for name in (*_COLUMNS, "origin")}
    columns["sentence_unit"] = batch.units("sentences")
    columns["weight"] = weights_in(batch)
    if "label" in batch.table.column_names:
        columns["label"] = batch["label"]
    is_complete = np.ones(len(batch), bool)
    for at, control in enumerate(controls):
        columns[f"control_{at}"] = control.codes(batch.table[f"control_{at}"])
        is_complete &= columns[f"control_{at}"] >= 0
    for word, rows in each_word(batch):
        sliced = {name: values[rows] for name, values in columns.items()}
        yield WordUses(word, vectors[rows].astype(np.float64), sliced).where(is_complete[rows])


def share_rows(uses: WordUses, senses: Senses, groups: ComparedGroups) -> Iterator[Row]:
    """Yield each sense's share of the uses in each group."""
    for code in uses.codes:
        chosen = (uses["code"] == code) & (senses.numbers >= 0)
        if not chosen.any():
            continue
        kind = resampled(groups.documents[code])
        shares = sense_shares(
            senses.numbers[chosen], len(senses.names), uses.units(chosen, kind), uses["weight"][chosen]
        )
        for sense, share in zip(senses.names, shares, strict=True):
            yield {"name": groups.names[code], "place": code + 1, "sense": sense, "unit": kind} | share


def example_rows(uses: WordUses, senses: Senses, pair: Pair, groups: ComparedGroups) -> Iterator[Row]:
    """Yield the uses most typical of each side and least like the other, and then one of each sense."""
    first, second = (unit(uses.on(side) @ uses.formless) for side in pair)
    for side, direction in zip(pair, (first - second, second - first), strict=True):
        for row in _typical(uses, senses, uses.on(side), direction, _EXAMPLES):
            yield row | {"name": groups.name(side)}
    for sense in np.unique(senses.numbers[senses.numbers >= 0]):
        members = senses.numbers == sense
        yield from _typical(uses, senses, members, members @ uses.directions, 1)


def _typical(uses: WordUses, senses: Senses, chosen: Mask, direction: Floats, count: int) -> Iterator[Row]:
    """Yield the uses farthest along a direction, from different sentences and preferably documents."""
    ranked = np.flatnonzero(chosen)[np.argsort(-(uses.directions @ direction)[chosen], kind="stable")]
    ranked = ranked[np.sort(np.unique(uses["sentence_unit"][ranked], return_index=True)[1])][: 3 * count]
    document_seen = np.ones(len(ranked), bool)
    document_seen[np.unique(uses["document_id"][ranked], return_index=True)[1]] = False
    for rank, use in enumerate(ranked[np.argsort(document_seen, kind="stable")][:count], 1):
        sense = senses.names[senses.numbers[use]] if senses.numbers[use] >= 0 else None
        yield {name: int(uses[name][use]) for name in _PLACE} | {"rank": rank, "sense": sense}

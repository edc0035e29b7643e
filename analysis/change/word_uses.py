"""One word's uses as plain arrays, and what `change` says of them: senses, typical uses and doubts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...query.groups import Resampled
from ...query.numerics import Floats, Integers, numbered, unit
from ...query.occurrences import Occurrences, document_units
from ...query.space import Space
from ...query.vocabulary import each_word
from ...report.numbers import number
from ..clustering import WARD_FITTED, Clusters, sense_shares, ward_clusters
from ..statistics import Sample, cohens_d
from .groups import ComparedGroups, Pair, Side
from .scores import GroupUses
from .tables import CLUSTERS, LABELS, ROUGH_CLUSTERS

Row = dict[str, Any]
Mask = NDArray[np.bool_]

_EXAMPLES = 3
_PLACE = ("token_id", "sentence_id", "word_start", "word_end")
_COLUMNS = (*_PLACE, "code", "cell_uses", "document_id", "position", "segment", "sentence_length")
# The thresholds of the doubts. docs/change.md lists them.
_RATE_RATIO, _EFFECT, _TYPICAL_RATIO, _SHARE, _REPEATS = 3, 0.8, 1.25, 0.5, 0.25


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

    @cached_property
    def directions(self) -> Floats:
        return unit(self.vectors)

    @cached_property
    def codes(self) -> list[int]:
        """The groups that these uses are in."""
        return [int(code) for code in np.unique(self["code"])]

    def on(self, side: Side) -> Mask:
        return np.isin(self["code"], side)

    def units(self, chosen: Mask, kind: Resampled) -> Integers:
        """Do what `Occurrences.units` does, for the chosen uses."""
        if kind == "sentences":
            return numbered(self["sentence_unit"][chosen])
        return document_units(self["document_id"][chosen], self["origin"][chosen])


@dataclass(frozen=True)
class Senses:
    """A word's senses, which are of one `kind`. `numbers` has each use's among the `names`, or else -1."""

    kind: str
    names: list[str]
    numbers: Integers

    @classmethod
    def labelled(cls, uses: WordUses) -> "Senses | None":
        """Return the word's labels, if these uses have two."""
        labels = uses["label"].tolist() if "label" in uses.columns else []
        names = sorted(set(labels) - {None})
        numbers = {name: number for number, name in enumerate(names)}
        if len(names) < 2:
            return None
        return cls(LABELS, names, np.array([numbers.get(label, -1) for label in labels]))

    @classmethod
    def rough(cls, uses: WordUses) -> "Senses":
        """Cluster quickly. The groups play no part in that, so the permutation test stays valid.

        The clusters have letters, so that they are not taken for the numbered ones of `senses`.
        """
        _, distinct = np.unique(uses["origin"], return_index=True)
        fitted = distinct[np.argsort(uses["draw"][distinct], kind="stable")[:WARD_FITTED]]
        numbers = ward_clusters(uses.directions, fitted)
        return cls(ROUGH_CLUSTERS, list(ascii_lowercase[: numbers.max() + 1]), numbers)

    @classmethod
    def clustered(cls, uses: WordUses, clusters: Clusters) -> "Senses":
        names = [str(number + 1) for number in range(len(clusters.centres))]
        return cls(CLUSTERS, names, clusters.assign(uses.directions)[0])


def words_of(batch: Occurrences, space: Space) -> Iterator[WordUses]:
    """Read the vectors of a vocabulary's batch, and yield them word by word."""
    if not len(batch):
        return
    vectors = space[batch]
    columns = {name: batch[name] for name in (*_COLUMNS, "draw", "origin")}
    columns["sentence_unit"] = batch.units("sentences")
    columns["spelling"] = batch.table["word"].combine_chunks().dictionary_encode().indices.to_numpy()
    if "label" in batch.table.column_names:
        columns["label"] = batch["label"]
    for word, rows in each_word(batch):
        sliced = {name: values[rows] for name, values in columns.items()}
        yield WordUses(word, vectors[rows].astype(np.float64), sliced)


def group_uses(uses: WordUses, senses: Senses, side: Side, kind: Resampled) -> GroupUses:
    """Return what the scores need of the uses on one side of a comparison."""
    chosen = uses.on(side)
    members = senses.numbers[chosen, None] == np.arange(len(senses.names))
    return GroupUses(uses.vectors[chosen], uses.directions[chosen], members, uses.units(chosen, kind))


def share_rows(uses: WordUses, senses: Senses, groups: ComparedGroups) -> Iterator[Row]:
    """Yield each sense's share of the uses in each group."""
    for code in uses.codes:
        chosen = (uses["code"] == code) & (senses.numbers >= 0)
        if not chosen.any():
            continue
        kind = groups.unit((code,))
        shares = sense_shares(senses.numbers[chosen], len(senses.names), uses.units(chosen, kind))
        for sense, share in zip(senses.names, shares, strict=True):
            yield {"name": groups.names[code], "place": code + 1, "sense": sense, "unit": kind} | share


def example_rows(uses: WordUses, senses: Senses, pair: Pair, groups: ComparedGroups) -> Iterator[Row]:
    """Yield the uses most typical of each side and least like the other, and then one of each sense."""
    first, second = (unit(uses.on(side) @ uses.directions) for side in pair)
    for side, direction in zip(pair, (first - second, second - first), strict=True):
        for row in _typical(uses, senses, uses.on(side), direction, _EXAMPLES):
            yield row | {"name": groups.name(side)}
    for sense in np.unique(senses.numbers[senses.numbers >= 0]):
        members = senses.numbers == sense
        yield from _typical(uses, senses, members, members @ uses.directions, 1)


def doubts(uses: WordUses, pair: Pair, groups: ComparedGroups) -> Iterator[str]:
    """Name what else than meaning could make the word's vectors differ between the two sides."""
    masks = [uses.on(side) for side in pair]
    rates = [_per_million(uses, side, groups) for side in pair]
    if groups.apart and max(rates) >= _RATE_RATIO * min(rates):
        yield f"frequency ({number(rates[0])} against {number(rates[1])} a million)"
    for column in ("position", "sentence_length"):
        first, second = (uses[column][mask].astype(np.float64) for mask in masks)
        logs = Sample.of(np.log1p(first)), Sample.of(np.log1p(second))
        is_slight = abs(cohens_d(*logs)) < _EFFECT  # where nothing varies, d is undefined and not slight
        if not is_slight and np.exp(abs(logs[0].mean - logs[1].mean)) > _TYPICAL_RATIO:
            yield f"{column.replace('_', ' ')} ({first.mean():.0f} against {second.mean():.0f})"
    for column in ("segment", "spelling"):
        if _total_variation(uses[column], masks) >= _SHARE:
            yield column
    for side, mask in zip(pair, masks, strict=True):
        in_one = np.unique(uses["document_id"][mask], return_counts=True)[1].max() / mask.sum()
        if in_one > _SHARE:
            yield f"one document ({in_one:.0%} of the uses in {groups.name(side)})"
        repeats = 1 - len(np.unique(uses["origin"][mask])) / mask.sum()
        if repeats >= _REPEATS:
            yield f"repeats ({repeats:.0%} of the uses in {groups.name(side)})"


def _typical(uses: WordUses, senses: Senses, chosen: Mask, direction: Floats, count: int) -> Iterator[Row]:
    """Yield the uses farthest along a direction, from different sentences and preferably documents."""
    ranked = np.flatnonzero(chosen)[np.argsort(-(uses.directions @ direction)[chosen], kind="stable")]
    ranked = ranked[np.sort(np.unique(uses["sentence_unit"][ranked], return_index=True)[1])][: 3 * count]
    document_seen = np.ones(len(ranked), bool)
    document_seen[np.unique(uses["document_id"][ranked], return_index=True)[1]] = False
    for rank, use in enumerate(ranked[np.argsort(document_seen, kind="stable")][:count], 1):
        sense = senses.names[senses.numbers[use]] if senses.numbers[use] >= 0 else None
        yield {name: int(uses[name][use]) for name in _PLACE} | {"rank": rank, "sense": sense}


def _per_million(uses: WordUses, side: Side, groups: ComparedGroups) -> float:
    """Return the word's rate, from all its uses and not only those that were drawn."""
    total = sum(int(uses["cell_uses"][uses["code"] == code][0]) for code in side)
    return 1e6 * total / max(sum(groups.words[code] for code in side), 1)


def _total_variation(values: NDArray[Any], masks: list[Mask]) -> float:
    """Return the share of one side that would have to change its value for the two to be alike."""
    kinds, numbers = np.unique(values, return_inverse=True)
    first, second = (np.bincount(numbers[mask], minlength=len(kinds)) / mask.sum() for mask in masks)
    return float(np.abs(first - second).sum() / 2)

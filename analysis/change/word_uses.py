"""What `change` says of one word's uses: their senses, and the typical ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...query.groups import resampled
from ...query.numerics import Floats, Integers, unit
from ..clustering import Clusters, sense_shares
from ..compared_groups import ComparedGroups, Pair
from ..word_arrays import PLACE, Mask, WordUses
from .tables import CLUSTERS, LABELS

Row = dict[str, Any]

_EXAMPLES = 3
_MOST_UNLABELLED = 0.75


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
        yield {name: int(uses[name][use]) for name in PLACE} | {"rank": rank, "sense": sense}

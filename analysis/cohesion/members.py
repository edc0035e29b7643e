"""The words of a grouping, and how their groups are shuffled."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...errors import InputError
from ...query.numerics import Rows, numbered
from ...query.old_selection import Selection, matches
from ...query.repeats import Copies, copies_at
from ...store.run import StoredRun
from ...wording import counted
from ..groupings import Grouping, past_sink

MOST_GROUPS = 200_000
_INPUT_ENDS = """
    SELECT token_start + token_count - 1 AS last FROM inputs
    WHERE input_id IN (SELECT unnest($ids)) ORDER BY input_id
"""


@dataclass(frozen=True)
class Members:
    """In corpus order. Each word has `counts` rows from `rows` on, and the group numbered in `groups`.

    Words with the same `twins` are one word in copies of one input. Those with the same `units` stay together
    in a shuffle, and those with the same `draws` in a resample.
    """

    rows: Rows
    counts: Rows
    groups: Rows
    twins: Rows
    units: Rows
    draws: Rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Members":
        return Members(*(one[which] for one in vars(self).values()))

    def shuffled(self, generator: np.random.Generator) -> "Members":
        """Every group keeps its number of units."""
        _, firsts = np.unique(self.units, return_index=True)
        return replace(self, groups=generator.permutation(self.groups[firsts])[self.units])

    def others(self) -> Rows:
        """For each, how many words its group has besides it and its twins."""
        alike = numbered(self.twins, self.groups)
        others: Rows = np.bincount(self.groups)[self.groups] - np.bincount(alike)[alike]
        return others


@dataclass(frozen=True)
class Grouped:
    """`ungrouped` words were selected, but their group is NULL. `level` names the members' `units`."""

    members: Members
    names: NDArray[np.object_]
    level: str
    ungrouped: int
    sampled: bool


def find_members(run: StoredRun, selection: Selection, grouping: Grouping, sample: int, seed: int) -> Grouped:
    found = matches(
        run,
        replace(selection, limit=sample + 1, where=past_sink(run, selection.where)),
        f"token_id, token_count, document_id, {grouping.sql} AS _group",
        order=f"hash(token_id + {seed} * {run.header.tokens}::BIGINT), token_id, _group",
        blame=f"--by {grouping.name!r}",
    )
    named = np.flatnonzero(~np.ma.getmaskarray(found["_group"])[:sample])
    named = named[np.argsort(found["token_id"][named], kind="stable")]
    rows, counts, documents, values = (np.asarray(one)[named] for one in found.values())
    encoded = pa.array(values, pa.string()).dictionary_encode()
    names, order = np.unique(encoded.dictionary.to_numpy(zero_copy_only=False), return_inverse=True)
    if not 2 <= len(names) <= MOST_GROUPS:
        among = " among the words selected" if selection.where else ""
        raise InputError(
            f"--by {grouping.name!r} gives {counted(len(names), 'group')}{among} in {run.location}. "
            f"Cohesion takes from 2 to {MOST_GROUPS:,}."
        )
    groups, repeats = order[encoded.indices.to_numpy()], copies_at(run, rows)
    level, units = _units(run, rows, documents, groups, repeats)
    draws = units if level == "documents" else repeats.first_input_id
    members = Members(rows, counts, groups, _twins(run, rows, counts, repeats), units, draws)
    selected = len(found["token_id"])
    return Grouped(members, names, level, min(selected, sample) - len(rows), selected > sample)


def _units(run: StoredRun, rows: Rows, documents: Rows, groups: Rows, repeats: Copies) -> tuple[str, Rows]:
    """The largest stretch of text that never spans two groups, and of which some group has several.

    A document's words resemble each other whatever its genre, so a null for genres must move documents whole.
    """
    origins, sentence_of = rows - repeats.tokens_back, run.column("sentence_id").gather
    levels = {"documents": (documents, documents), "sentences": (sentence_of(rows), sentence_of(origins))}
    for level, (own, first_copy) in levels.items():
        whole, units = numbered(own, groups).max() + 1 == len(np.unique(own)), numbered(first_copy, groups)
        if whole and groups.max() < units.max() and len(np.unique(own)) < len(rows):
            return level, units
    return "words", numbered(origins, groups)


def _twins(run: StoredRun, rows: Rows, counts: Rows, repeats: Copies) -> Rows:
    """Two inputs are the same if their first rows repeat the same row, and their last rows too."""
    twins, repeated = np.arange(len(rows)), np.flatnonzero(repeats.input_copies > 1)
    if len(repeated):
        ids, inputs = np.unique(run.column("input_id").gather(rows[repeated]), return_inverse=True)
        positions = run.column("position").gather(rows[repeated])
        ends = (
            rows[repeated] - positions,
            run.database.columns(_INPUT_ENDS, {"ids": ids.tolist()})["last"][inputs],
        )
        origins = (one - copies_at(run, one).tokens_back for one in ends)
        twins[repeated] = len(rows) + numbered(*origins, positions, counts[repeated])
    return twins

"""The task that gives every use of some words its sense, and counts, dates and illustrates those senses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...query.bins import Bins
from ...query.columns import Grouping
from ...query.concordance import lines_of
from ...query.groups import codes_among, groups_of, resampled
from ...query.numerics import Floats, Integers, numbered, unit
from ...query.occurrences import Occurrences, document_units
from ...query.space import Space
from ...query.vocabulary import Vocabulary, each_word
from ...query.weights import Weights, weighted, weights_in
from ...report.blocks import SIDE
from ...store.arrays import cut
from ...store.manifests import Part
from ...store.results import Draft
from ..attestation import Attestation, attestations
from ..clustering import Clusters, explained_share, sense_shares
from ..maps.projection import Projection
from ..sense_names.naming import MEMBERS
from .tables import FIRST, LAST, SENSE_EXAMPLES, SENSE_SHARES, SENSES, TYPICAL

Row = dict[str, Any]
# A batch's columns, or one word's part of them.
Arrays = dict[str, NDArray[Any]]

# The vectors of so many uses are held at a time.
_READ_USES = 8192
_EVERY_USE = 1 << 62
_TYPICAL_LINES = 5
_PLACE = ("token_id", "sentence_id", "word_start", "word_end")


@dataclass(frozen=True)
class Division:
    """The groups of a `--by`, in a form that is small enough for a task. `places` is as in `Groups`."""

    names: tuple[str, ...]
    places: pa.Table

    def codes(self, values: pa.ChunkedArray) -> Integers:
        """Return the group of each value of the grouping's SQL, or -1."""
        return codes_among(self.places, values)


@dataclass(frozen=True)
class Field:
    """A `--by`: its `groups`, the `documents` in each, and if it has an order, its unbinned `dates`."""

    grouping: Grouping
    groups: Division
    documents: tuple[int, ...]
    dates: Division | None

    @classmethod
    def of(cls, uses: Occurrences, grouping: Grouping, bins: Bins | None) -> "Field":
        groups = groups_of(uses, grouping, bins)
        dates = None
        if groups.ordered:
            unbinned = groups_of(uses, grouping, None) if bins else groups
            finest = unbinned if unbinned.ordered else groups
            dates = Division(finest.names, finest.places)
        return cls(grouping, Division(groups.names, groups.places), groups.documents, dates)


class Batch(NamedTuple):
    """Whole words' uses, with those words' clusters and the maps that some of them have.

    The uses have a column `field_N` for each `Field`.
    """

    number: int
    uses: Occurrences
    clusters: Mapping[str, Clusters]
    maps: Mapping[str, Projection]


class Dated(NamedTuple):
    """A row of `sense_dates` that still lacks its verdicts, which depend on the other words."""

    row: Row
    attestation: Attestation


class Assigned(NamedTuple):
    """What a task returns: the files that it wrote, and a little about each word.

    `members` are each sense's most typical uses, by which it is named. `ungrouped` counts, for each field,
    the uses that have no value.
    """

    parts: list[Part]
    sizes: dict[str, Integers]
    shares: dict[str, Floats]
    figures: dict[str, Row]
    dates: list[Dated]
    members: pa.Table
    ungrouped: list[int]


@dataclass(frozen=True)
class Assigner:
    """All that the tasks of one result share. Its rows have the columns of `key`."""

    space: Space
    fields: tuple[Field, ...]
    key: Row
    draft: Draft

    def assign(self, batch: Batch) -> Assigned:
        """Give each use of a batch its sense, and write the batch's rows of the large tables."""
        uses = batch.uses
        columns = assigned_columns(self.space, self.fields, batch)
        sizes, pooled_shares, figures = {}, {}, {}
        dates: list[Dated] = []
        shares: list[Row] = []
        examples: list[Row] = []
        members: list[Integers] = []
        for word, rows in each_word(uses):
            own = {name: values[rows] for name, values in columns.items()}
            count = len(batch.clusters[word])
            sizes[word] = np.bincount(own["sense"], minlength=count)
            weight_of_senses = np.bincount(own["sense"], own["weight"], count)
            pooled_shares[word] = weight_of_senses / weight_of_senses.sum()  # so a lone sense has exactly 1
            figures[word] = {
                "segment_share": explained_share(own["segment"].astype(np.float64), own["sense"]),
                "position_share": explained_share(np.log1p(own["position"]), own["sense"]),
            }
            for sense in range(count):
                typical = most_typical(own, sense)
                members.append(typical)
                for rank, row in enumerate(typical[:_TYPICAL_LINES].tolist(), 1):
                    examples.append({"row": row, "kind": TYPICAL, "rank": rank})
            for at, field in enumerate(self.fields):
                named = {"word": word, "field": field.grouping.name}
                shares += [self.key | named | row for row in _share_rows(own, field, at, count)]
                if field.dates:
                    found, lines = _dates(own, field.dates, at, named)
                    dates += found
                    examples += lines

        each_use = {name: uses[name] for name in ("token_id", "word_start", "word_end")}
        each_use |= {name: columns[name] for name in ("distance", "x", "y")}
        each_use |= {"word": uses.table["query"], "sense": columns["sense"] + 1}
        parts = [
            self.draft.write(SENSES, self.key | each_use, batch.number),
            self.draft.write(SENSE_SHARES, shares, batch.number),
            self.draft.write(SENSE_EXAMPLES, self._with_lines(examples, uses, columns), batch.number),
        ]
        typical_uses = with_senses(uses, columns, np.concatenate(members))
        ungrouped = [int((columns[f"group_{at}"] < 0).sum()) for at in range(len(self.fields))]
        return Assigned(parts, sizes, pooled_shares, figures, dates, typical_uses, ungrouped)

    def _with_lines(self, examples: list[Row], uses: Occurrences, columns: Arrays) -> Row:
        """Return the columns of `sense_examples`, given each example's `row` in the batch."""
        rows = np.array([example["row"] for example in examples])
        chosen = uses.table.take(rows)
        before, match, after = lines_of(uses.run, chosen, SIDE, ellipsis=True)
        table = self.key | {"word": chosen["query"], "sense": columns["sense"][rows] + 1}
        table |= {name: [example.get(name) for example in examples] for name in ("kind", "field", "rank")}
        table |= {name: chosen[name] for name in _PLACE}
        return table | {"before": before, "match": match, "after": after}


def whole_words(
    vocabulary: Vocabulary,
    cells: pa.Table,
    clusters: Mapping[str, Clusters],
    maps: Mapping[str, Projection],
    weights: Weights | None,
) -> Iterator[Batch]:
    """Yield every use of the words of `cells`, in batches that carry only their own words' clusters."""
    for number, uses in enumerate(vocabulary.batches(cells, _EVERY_USE)):
        words = [word for word, _ in each_word(uses)]
        mapped = {word: maps[word] for word in words if word in maps}
        yield Batch(number, weighted(uses, weights), {word: clusters[word] for word in words}, mapped)


def assigned_columns(space: Space, fields: Sequence[Field], batch: Batch) -> Arrays:
    """Give each use of a batch its sense, and return that with all else that is known of the use."""
    return _placed(space, batch) | _context(fields, batch.uses)


def _placed(space: Space, batch: Batch) -> Arrays:
    """Return each use's `sense`, from 0, its `distance` from that sense's centre, and its `x` and `y`."""
    uses = batch.uses
    words: list[str] = []
    word_of = np.empty(len(uses), np.int64)
    for word, rows in each_word(uses):
        word_of[rows] = len(words)
        words.append(word)
    senses, distances = np.empty(len(uses), np.int64), np.empty(len(uses))
    points: Floats = np.full((len(uses), 2), np.nan)
    token_ids, token_counts = uses["token_id"], uses["token_count"]
    # In the store's order, so that a chunk is read once for all the batch's words.
    order = np.argsort(token_ids, kind="stable")
    for start, stop in cut((0, len(uses)), _READ_USES):
        block = np.sort(order[start:stop])
        vectors = space.at(token_ids[block], token_counts[block])
        numbers, firsts = np.unique(word_of[block], return_index=True)
        for number, some in zip(numbers.tolist(), np.split(np.arange(len(block)), firsts[1:]), strict=True):
            word = words[number]
            senses[block[some]], distances[block[some]] = batch.clusters[word].assign(unit(vectors[some]))
            if word in batch.maps:
                points[block[some]] = batch.maps[word].place(vectors[some])
    return {"sense": senses, "distance": distances, "x": points[:, 0], "y": points[:, 1]}


def _context(fields: Sequence[Field], uses: Occurrences) -> Arrays:
    """Return each use's `row` in the batch, its place in the corpus, and its groups and dates."""
    columns = {name: uses[name] for name in ("segment", "position", "document_id", "origin")}
    columns |= {"row": np.arange(len(uses)), "sentence": uses.units("sentences"), "weight": weights_in(uses)}
    for at, field in enumerate(fields):
        values = uses.table[f"field_{at}"]
        columns[f"group_{at}"] = field.groups.codes(values)
        if field.dates:
            columns[f"date_{at}"] = field.dates.codes(values)
    return columns


def attested(word: Arrays, at: int) -> list[Attestation]:
    """Date a word's senses by the field at this place, which must have an order."""
    codes = word[f"date_{at}"]
    documents = document_units(word["document_id"], word["origin"])
    return attestations(word["sense"], word["distance"], np.where(codes < 0, np.nan, codes), documents)


def most_typical(word: Arrays, sense: int) -> Integers:
    """Return the batch's rows of the uses nearest to a sense's centre. A repeated use comes once."""
    members = np.flatnonzero(word["sense"] == sense)
    ranked = members[np.argsort(word["distance"][members], kind="stable")]
    ranked = ranked[np.sort(np.unique(word["origin"][ranked], return_index=True)[1])]
    rows: Integers = word["row"][ranked[:MEMBERS]]
    return rows


def with_senses(uses: Occurrences, columns: Arrays, rows: Integers) -> pa.Table:
    """Return these rows of a batch with their `sense`, from 1, as `name_senses` takes them."""
    chosen = uses.table.select(list(uses.request.base)).take(rows)
    return chosen.append_column("sense", pa.array(columns["sense"][rows] + 1))


def _share_rows(word: Arrays, field: Field, at: int, count: int) -> Iterator[Row]:
    """Yield a row for each sense in each group that has the word."""
    codes = word[f"group_{at}"]
    order = np.argsort(codes, kind="stable")
    present, firsts = np.unique(codes[order], return_index=True)
    for code, members in zip(present.tolist(), np.split(order, firsts[1:]), strict=True):
        if code < 0:
            continue
        kind = resampled(field.documents[code])
        if kind == "documents":
            units = document_units(word["document_id"][members], word["origin"][members])
        else:
            units = numbered(word["sentence"][members])
        group = {"value": field.groups.names[code], "place": code + 1, "unit": kind}
        for sense, share in enumerate(
            sense_shares(word["sense"][members], count, units, word["weight"][members]), 1
        ):
            yield group | {"sense": sense} | share


def _dates(word: Arrays, dates: Division, at: int, named: Row) -> tuple[list[Dated], list[Row]]:
    """Date a word's senses. Returns their dates, and their first and last attestations as examples."""
    codes = word[f"date_{at}"]
    dated, examples = [], []
    for found in attested(word, at):
        row = named | {"sense": found.sense + 1, "documents": found.documents}
        row |= {"doubtful_before": found.doubtful_before, "doubtful_after": found.doubtful_after}
        for kind, use in ((FIRST, found.first), (LAST, found.last)):
            row[kind] = dates.names[codes[use]]
            examples.append({"row": int(word["row"][use]), "kind": kind, "field": named["field"], "rank": 1})
        dated.append(Dated(row, found))
    return dated, examples

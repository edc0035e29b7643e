"""Occurrences divided into groups, and the units that a test between the groups must move whole."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Literal, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..options import checks_keywords
from ..sql.values import Precision, typed_values
from ..store.database import Database
from ..wording import counted
from .bins import Bins, Place, is_ordered, places_of
from .columns import Criterion, Grouping
from .corpus_texts import text_values
from .numerics import Integers
from .request import Request

# What a permutation shuffles and a bootstrap resamples.
Resampled = Literal["documents", "sentences"]
# With fewer documents than this in a group, no p below 0.05 can be had from shuffling them.
ENOUGH_DOCUMENTS = 4


class Groupable(Protocol):
    """What `Groups` needs of `Occurrences`."""

    @property
    def request(self) -> Request: ...
    def __getitem__(self, which: NDArray[Any]) -> Self: ...
    def select(self, *sql: str, distinct: bool = False, blame: str | None = None) -> pa.Table: ...


Uses = TypeVar("Uses", bound=Groupable)


@checks_keywords
@dataclass(frozen=True, repr=False)
class Groups(Generic[Uses]):
    """The groups of some occurrences, in order. Iterating gives each group's name and its occurrences.

    Numbers and dates are `ordered` by value, and names alphabetically. A use with a missing value is in no
    group. `places` has the number, from 0, of each `value` of the grouping's SQL. If the bins divide texts,
    `bin_names` has the bin of each value in the corpus, by its criterion's place and its text.
    """

    uses: Uses
    grouping: Grouping
    names: tuple[str, ...]
    ordered: bool
    places: pa.Table
    bin_names: Mapping[tuple[int, str], str]

    @cached_property
    def codes(self) -> Integers:
        """The number of each use's group among `names`, or -1 where it has none."""
        return self.codes_of(self.uses)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of uses in each group."""
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))
        return dict(zip(self.names, counts.tolist(), strict=True))

    @property
    def missing(self) -> int:
        """The number of uses that are in no group."""
        return int((self.codes < 0).sum())

    @cached_property
    def documents(self) -> tuple[int, ...]:
        """The number of each group's documents, whether they hold these words or not."""
        request = replace(self.uses.request, words=None)
        pairs = corpus_values(request, self.grouping.sql, "document_id")
        pairs = pa.table({"code": self.codes_of_values(pairs[0]), "document": pairs[1]})
        codes = pairs.group_by(["code", "document"]).aggregate([])["code"].to_numpy()
        return tuple(np.bincount(codes[codes >= 0], minlength=len(self.names)).tolist())

    def codes_of(self, uses: Groupable) -> Integers:
        """Place other occurrences in these same groups."""
        return self.codes_of_values(uses.select(self.grouping.sql)[0])

    def codes_of_values(self, values: pa.ChunkedArray) -> Integers:
        """Return the group of each of these values of the grouping's SQL, or -1."""
        return codes_among(self.places, values)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[tuple[str, Uses]]:
        return ((name, self.uses[self.codes == code]) for code, name in enumerate(self.names))

    def __getitem__(self, name: object) -> Uses:
        if str(name) not in self.names:
            raise KeyError(name)
        return self.uses[self.codes == self.names.index(str(name))]

    def __repr__(self) -> str:
        sizes = [f"{name} ({size:,})" for name, size in self.sizes.items()]
        shown = ", ".join(sizes[:20] + ["…"] if len(sizes) > 20 else sizes)
        left_out = f"; {counted(self.missing, 'use')} in none" if self.missing else ""
        return f"<{counted(len(self), 'group')} by {self.grouping.name}: {shown}{left_out}>"


def codes_among(places: pa.Table, values: pa.ChunkedArray) -> Integers:
    """Look values up in the `places` of some groups, which a task can carry. One in no group gets -1."""
    found = places["code"].take(pc.index_in(values, places["value"]))
    codes: Integers = found.fill_null(-1).to_numpy()
    return codes


def resampled(documents: int) -> Resampled:
    """Choose the unit for a test or an interval, given how many documents its smallest group has.

    Uses in one document resemble each other, so documents are moved whole wherever there are enough.
    """
    return "documents" if documents >= ENOUGH_DOCUMENTS else "sentences"


def groups_of(uses: Uses, grouping: Grouping, bins: Bins | None) -> Groups[Uses]:
    """Form the groups. Bins are cut on the whole corpus's values, so that every word gets the same ones."""
    request, blame = uses.request, f"--by {grouping.name!r}"
    sql = [grouping.sql, *(criterion.sql for criterion in grouping.criteria)]
    own = uses.select(*sql, distinct=True, blame=blame)
    rows = own
    of_texts = grouping.of_texts(request.columns) if bins else []
    if bins:
        everywhere = corpus_values(replace(request, words=None), *sql, blame=blame)
        rows = pa.concat_tables([own, everywhere.cast(own.schema)])
    if of_texts:
        # A text is in its bin even if --where or --only-words leaves it no use. These rows have no `value`.
        criteria = [grouping.criteria[at].sql for at in of_texts]
        texts = text_values(request, *criteria, *(f"({text})::VARCHAR" for text in criteria))
        named = pa.table(texts.columns[: len(criteria)], [own.column_names[at + 1] for at in of_texts])
        rows = pa.concat_tables([rows, named], promote_options="permissive")
    columns = [
        _typed(request.run.database, rows[at].to_pylist(), criterion, request.date_format, binned=bool(bins))
        for at, criterion in enumerate(grouping.criteria, 1)
    ]
    distinct = [set(values) - {None} for values, _ in columns]
    # Of crossed criteria, the bins are for the first that has numbers or dates.
    binned = next((at for at, values in enumerate(distinct) if is_ordered(values)), 0)
    placed: list[list[Place | None]] = []
    for at, (values, precision) in enumerate(columns):
        places = places_of(distinct[at], grouping.name, bins if at == binned else None, precision)
        placed.append([places.get(value) for value in values])
    crossed = [_crossed(places) for places in zip(*placed, strict=True)]
    present = {place.name: place.order for place in crossed[: len(own)] if place}
    names = sorted(present, key=present.__getitem__)
    numbers = {name: number for number, name in enumerate(names)}
    codes = {
        value: numbers[place.name]
        for value, place in zip(rows[0].to_pylist(), crossed, strict=True)
        if place and place.name in numbers and value is not None
    }
    bin_names = {}
    if binned in of_texts:
        spellings = texts[len(of_texts) + of_texts.index(binned)].to_pylist()
        in_bins = zip(spellings, placed[binned][len(rows) - len(texts) :], strict=True)
        bin_names = {(binned, spelling): place.name for spelling, place in in_bins if place}
    table = pa.table({"value": pa.array(codes, pa.string()), "code": pa.array(codes.values(), pa.int64())})
    ordered = len(columns) == 1 and (bins is not None or is_ordered(distinct[0]))
    return Groups(uses, grouping, tuple(names), ordered, table, bin_names)


def _crossed(places: Sequence[Place | None]) -> Place | None:
    found = [place for place in places if place]
    if len(found) < len(places):
        return None
    return Place([place.order for place in found], ", ".join(place.name for place in found))


def _typed(
    database: Database, values: list[Any], criterion: Criterion, date_format: str | None, *, binned: bool
) -> tuple[list[Any], Precision]:
    """Read a criterion's values as a field's are read, where SQL gave only their text.

    That is so for `metadata->>'year'`, and for a field that has a stray value which `--where` leaves out.
    """
    values = [_plain(value) for value in values]
    texts = all(isinstance(value, str | None) for value in values) and any(values)
    if not texts or not (criterion.kind == "expression" or (criterion.kind == "field" and binned)):
        return values, criterion.precision
    return typed_values(database, values, criterion.sql.strip("()\n"), date_format)


def _plain(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if isinstance(value, float) and math.isnan(value) else value


def corpus_values(request: Request, *sql: str, blame: str | None = None) -> pa.Table:
    """Return the distinct values of these expressions among all that the request finds.

    Most groupings are of documents, and then the words need not be read.
    """
    listed = ", ".join(f"{text} AS _{at}" for at, text in enumerate(sql))
    named = [text for text in sql if text != "document_id"]
    of_documents = request.unit == "words" and request.columns.only_of_documents(*named, *request.conditions)
    with request.reading(*sql, documents=of_documents, blame=blame) as cursor:
        return cursor.table(f"SELECT DISTINCT {listed} FROM {cursor.source}")

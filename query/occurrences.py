"""`Occurrences`: the uses of some words, as a table. Every analysis, export and view starts from one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import InputError
from ..options import checks_keywords
from ..store.arrays import cut
from ..store.layout import COLUMNS
from ..store.run import StoredRun
from ..store.schema import Table
from ..wording import counted, printable
from .bins import Bins
from .columns import Grouping, find_grouping
from .concordance import Texts, as_frame, concordance, lines_of
from .groups import Groups, Resampled, groups_of
from .numerics import Integers, numbered
from .options import bins_as_text
from .repeats import copies_at
from .request import SMALL_MEMORY, Request, as_list
from .sampling import draw

if TYPE_CHECKING:
    import pandas as pd

BLOCK_USES = 8192
_LINES_SHOWN, _WIDTH_SHOWN = 10, 40


@checks_keywords
@dataclass(frozen=True, eq=False, repr=False)
class Occurrences:
    """The uses of some words, in corpus order. `run.find` gives one, and `space[uses]` their vectors.

    A column is had by its name, and some of the uses by a slice, a mask or their numbers. The rows are read
    when they are first needed. `len`, `sample`, `head` and `blocks` never hold more than they return, so they
    work on every word of a large corpus.

    >>> uses = run.find("bank", where="contains(text, 'river')")
    >>> str(uses["word"][0]), len(uses[:1])
    ('bank', 1)
    """

    request: Request
    # The rows, if they are given and need no search. They have the request's `base` columns, and maybe more.
    held: pa.Table | None = None
    # What must live as long as these do, such as a temporary run's folder.
    owner: object = field(default=None, kw_only=True)

    @property
    def run(self) -> StoredRun:
        return self.request.run

    @cached_property
    def table(self) -> pa.Table:
        """The rows' basic columns, in memory."""
        return self._first(None, self.request.order) if self.held is None else self.held

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, which: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, which: int | slice | Sequence[int] | NDArray[Any]) -> "Occurrences": ...
    def __getitem__(self, which: Any) -> "NDArray[Any] | Occurrences":
        """Return a column, named as in `where`, as an array; or some of the uses."""
        if isinstance(which, str):
            return self._column(which)
        if isinstance(which, slice) and which.step is None:
            return self._with(self.table[which])
        rows = np.arange(len(self.table))[which if np.size(which) else []]
        return self._with(self.table.take(np.atleast_1d(rows)))

    def sample(self, size: int, seed: int = 0) -> "Occurrences":
        """Draw so many uses at random, or all if there are fewer. They stay in corpus order.

        A seed gives the same sample in every release, and a larger sample holds every smaller one.

        >>> len(run.find("the").sample(5, seed=1))
        5
        """
        order = f"{draw('token_id', whole_number('seed', seed))}, token_id, word_end"
        if self._loaded is None:
            keys = [(name, "ascending") for name in self.request.order.split(", ")]
            return self._with(self._first(size, order).sort_by(keys))
        if whole_number("size", size) >= len(self):
            return self
        with self.request.reading(held=self._loaded) as cursor:
            rows = cursor.table(f"SELECT _row FROM {cursor.source} ORDER BY {order}, _row LIMIT {size}")
        return self[np.sort(rows["_row"].to_numpy())]

    def head(self, size: int = 5) -> "Occurrences":
        """Return the first so many uses."""
        if self._loaded is None:
            return self._with(self._first(size, self.request.order))
        return self[: whole_number("size", size)]

    def groupby(
        self, by: str | Sequence[str], bins: int | str | Sequence[float | str | date] | None = None
    ) -> Groups["Occurrences"]:
        """Divide the uses by a metadata field, a column, several of those crossed, or a SQL expression.

        `bins` joins numbers or dates. It is a count of equal stretches; `day`, `month`, `year`, `decade` or
        `century`; or a list of the values at which a new bin begins.

        >>> [name for name, uses in run.find("the").groupby("segment")]
        ['0', '1']
        """
        text = bins_as_text(bins)
        return groups_of(self, self.grouping(by), None if text is None else Bins.parse(text))

    def blocks(self, size: int = BLOCK_USES) -> Iterator["Occurrences"]:
        """Yield the uses in order, so many at a time. Memory does not grow with their number."""
        size = whole_number("size", size, least=1)
        if self._loaded is not None:
            yield from (self[start:stop] for start, stop in cut((0, len(self)), size))
            return
        # A connection of its own, which no other query interrupts.
        request = replace(self.request, run=replace(self.run))
        with request.reading(*request.base.values()) as cursor:
            cursor.execute(SMALL_MEMORY)
            query = f"SELECT {_listed(request.base)} FROM {cursor.source} ORDER BY {request.order}"
            for batch in cursor.connection.sql(query, params=cursor.bound(query)).to_arrow_reader(size):
                yield self._with(pa.table(batch))

    def to_pandas(self, width: int | None = None) -> "pd.DataFrame":
        """Return a concordance with every column. `width` keeps so many characters on each side of the word.

        >>> list(run.find("bank").to_pandas(width=30).columns[:3])
        ['left', 'word', 'right']
        """
        return as_frame(concordance(self.request, self.table, width))

    def lines(self, width: int | None = None, *, ellipsis: bool = False) -> Texts:
        """Return three arrays: the text to the left of each use, its own, and that to its right.

        With `ellipsis`, a side of over `width` characters is cut between words and marked.
        """
        return lines_of(self.run, self.table, width, ellipsis=ellipsis)

    @cached_property
    def origins(self) -> Integers:
        """Each use's token_id in the first copy of its sentence. Repeats of one use have the same origin."""
        origins: Integers = self["token_id"] - copies_at(self.run, self["token_id"]).tokens_back
        return origins

    def units(self, kind: Resampled) -> Integers:
        """Number the documents or sentences that a test must move whole, from 0, and return each use's.

        A repeat is no new evidence, so it goes with the unit of its first copy among these uses.
        """
        if kind == "sentences":
            return numbered(self.run.column("sentence_id").gather(self.origins))
        return document_units(self["document_id"], self.origins)

    def distinct(self) -> "Occurrences":
        """Keep one copy of each use that the corpus repeats."""
        return self[np.sort(np.unique(self.origins, return_index=True)[1])]

    def grouping(self, by: str | Sequence[str], flag: str = "--by") -> Grouping:
        """Read and check a `--by`, without reading any row."""
        names = as_list(by)
        if not names or not all(isinstance(name, str) for name in names):
            raise InputError(f"{flag} {by!r:.60}: give a name, a list of names, or a SQL expression.")
        grouping = find_grouping(self.request.columns, ",".join(names), flag)
        self.request.check(grouping.sql, blame=f"{flag} {grouping.name!r}")
        return grouping

    def column_sql(self, name: str) -> str:
        """Return the SQL for a column, a metadata field or an expression, once it is checked."""
        grouping = self.grouping(name, "The column")
        return grouping.criteria[0].sql if len(grouping.criteria) == 1 else grouping.sql

    def results_read(self, *groupings: Grouping) -> tuple[Table, ...]:
        """Return the tables, such as `labels`, that decide these uses or their groups."""
        request = self.request
        keys = (grouping.sql for grouping in (request.key, *groupings) if grouping)
        return request.columns.results_read(*request.conditions, *keys)

    def select(self, *sql: str, distinct: bool = False, blame: str | None = None) -> pa.Table:
        """Evaluate SQL expressions, with a row for each use; or, with `distinct`, for each set of values."""
        listed = ", ".join(f"{text} AS _{at}" for at, text in enumerate(sql))
        with self.request.reading(*sql, held=self._loaded if distinct else self.table, blame=blame) as cursor:
            if distinct:
                return cursor.table(f"SELECT DISTINCT {listed} FROM {cursor.source}")
            return cursor.table(f"SELECT {listed} FROM {cursor.source} ORDER BY _row")

    def with_columns(self, **columns: Any) -> "Occurrences":
        """Add columns of one's own, which stay with their uses. Each is an array, or SQL to evaluate."""
        sql = {name: text for name, text in columns.items() if isinstance(text, str)}
        if sql:
            columns |= dict(zip(sql, self.select(*sql.values()).columns, strict=True))
        return self._with(
            pa.table(dict(zip(self.table.column_names, self.table.columns, strict=True)) | columns)
        )

    def meeting(self, condition: str, **values: Any) -> "Occurrences":
        """Keep the uses that meet a SQL condition which bertspace itself wrote."""
        narrowed = replace(self, request=self.request.meeting(condition, **values), held=self._loaded)
        if narrowed.held is None:
            return narrowed
        kept: NDArray[np.bool_] = narrowed.select(f"coalesce({condition}, false)")[0].to_numpy()
        return narrowed[kept]

    def __repr__(self) -> str:
        rows = zip(*self.head(_LINES_SHOWN).lines(_WIDTH_SHOWN, ellipsis=True), strict=True)
        lines = [f"{left:>{_WIDTH_SHOWN + 4}}[{word}]{right}" for left, word, right in rows]
        return "\n".join(map(printable, [self._title, *lines]))

    def _repr_html_(self) -> str:
        rows = zip(*self.head(_LINES_SHOWN).lines(_WIDTH_SHOWN, ellipsis=True), strict=True)
        cells = '<tr><td style="text-align:right">{}</td><th>{}</th><td style="text-align:left">{}</td></tr>'
        body = "".join(cells.format(*map(escape, row)) for row in rows)
        content = f"<p>{escape(self._title)}</p><table>{body}</table>"
        # The classes keep a notebook from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice of an Arrow table would be pickled with all that it was cut from.
        held = None if self._loaded is None else self._loaded.take(np.arange(len(self._loaded)))
        return Occurrences, (replace(self.request), held)

    @property
    def _title(self) -> str:
        request = self.request
        words = "every word" if request.words is None else ", ".join(request.words[:10])
        title = f"{counted(len(self), 'use')} of {words}"
        if request.key:
            title += f", by {request.key.name}"
        if request.where:
            title += f", where {request.where}"
        return title + (f". The first {_LINES_SHOWN}:" if len(self) > _LINES_SHOWN else "")

    @property
    def _loaded(self) -> pa.Table | None:
        return self.__dict__.get("table", self.held)

    @cached_property
    def _count(self) -> int:
        if self._loaded is not None:
            return len(self._loaded)
        with self.request.reading() as cursor:
            return int(cursor.table(f"SELECT count(*) FROM {cursor.source}")[0][0].as_py())

    def _with(self, rows: pa.Table) -> "Occurrences":
        return replace(self, held=rows)

    def _first(self, size: int | None, order: str) -> pa.Table:
        limit = "" if size is None else f" LIMIT {whole_number('size', size)}"
        with self.request.reading(*self.request.base.values()) as cursor:
            return cursor.table(
                f"SELECT {_listed(self.request.base)} FROM {cursor.source} ORDER BY {order}{limit}"
            )

    def _column(self, name: str) -> NDArray[Any]:
        if name in self.table.column_names:
            values = self.table[name]
        elif name in COLUMNS:
            return self.run.column(name).gather(self["token_id"])
        elif name == "origin":
            return self.origins
        else:
            values = self.select(self.column_sql(name))[0]
        array: NDArray[Any] = values.to_numpy()
        return array


def document_units(documents: Integers, origins: Integers) -> Integers:
    """Number some uses' documents from 0, with each repeat in the document of its first copy among them."""
    _, firsts, copies = np.unique(origins, return_index=True, return_inverse=True)
    return numbered(documents[firsts][copies])


def concatenated(parts: Sequence[Occurrences]) -> Occurrences:
    """Put several sets of one run's uses one after another, with the columns that they all have."""
    shared = [
        name for name in parts[0].table.column_names if all(name in p.table.column_names for p in parts)
    ]
    tables = [part.table.select(shared) for part in parts]
    return replace(parts[0], held=pa.concat_tables(tables, promote_options="permissive"))


def _listed(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in columns.items())


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name}={value!r:.60}: it must be a whole number, and at least {least}.")
    return int(value)

"""Occurrences word by word, for analyses of a whole vocabulary. Memory does not grow with the corpus."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .groups import Groups
from .occurrences import Occurrences
from .repeats import repeats_reader
from .request import SMALL_MEMORY
from .sampling import draw, draw_order, drawn_with_chance

BATCH_USES = 1 << 16

_COUNTS = """
    SELECT query AS word, code, count(*) AS uses, count(DISTINCT document_id) AS documents
    FROM uses WHERE query NOT NULL AND code NOT NULL GROUP BY ALL ORDER BY word, code
"""
_DRAWN = """
    SELECT uses.*, cell_uses FROM uses
    JOIN (SELECT word AS query, code, uses AS cell_uses, {word_order} AS word_order FROM cells)
        USING (query, code)
    WHERE cell_uses <= $most OR {drawn}
    ORDER BY word_order, query, token_id, word_end
"""
_SAMPLED = """
    SELECT * FROM uses WHERE rowid IN (
        SELECT rowid FROM uses WHERE query IN (SELECT word FROM cells)
        QUALIFY row_number() OVER (PARTITION BY query ORDER BY {draw}, token_id, word_end) <= $most
    )
    ORDER BY {word_order}, query, {corpus_order}
"""
_DROP_REPEATS = """
    DELETE FROM uses WHERE rowid IN (
        SELECT uses.rowid FROM uses ASOF JOIN copies ON uses.token_id >= copies.token_start
        WHERE uses.token_id < copies.token_start + copies.token_count
        QUALIFY token_id > min(token_id) OVER (PARTITION BY token_id - tokens_back, query, code)
    )
"""


class Vocabulary:
    """All the uses of some occurrences with their groups, in a database of its own that spills to disk.

    Each use has the `code` of its group, which is 0 for all if there are no `groups`, its `document_id`, and
    the `more` columns, which are given as SQL.
    """

    def __init__(
        self,
        uses: Occurrences,
        groups: Groups[Occurrences] | None = None,
        more: Mapping[str, str] | None = None,
    ) -> None:
        self._uses = uses
        self.run = uses.run
        request = replace(uses.request, run=replace(uses.run))
        self._database = request.run.database
        columns = request.base | {"document_id": "document_id", **(more or {})}
        columns["_value"] = "''" if groups is None else groups.grouping.sql
        places = pa.table({"value": [""], "code": [0]}) if groups is None else groups.places
        with request.reading(*columns.values(), held=uses.held) as cursor:
            cursor.execute(SMALL_MEMORY)
            cursor.connection.register("places", places.rename_columns(["_value", "code"]))
            listed = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
            cursor.execute(
                "CREATE TEMP TABLE uses AS SELECT * EXCLUDE (_value) "
                f"FROM (SELECT {listed} FROM {cursor.source}) LEFT JOIN places USING (_value)"
            )

    def drop_repeats(self) -> None:
        """Keep one copy, in each group, of a use in a sentence that the corpus repeats."""
        with self._database.reading("") as connection:
            connection.register("arrow_copies", repeats_reader(self._uses.run))
            connection.execute("CREATE OR REPLACE TEMP TABLE copies AS FROM arrow_copies")
            connection.execute(_DROP_REPEATS)

    def counts(self) -> pa.Table:
        """Count each `word`'s `uses` and `documents` in each group, by its `code`, in which it occurs."""
        return self._table(_COUNTS)

    def ungrouped(self) -> int:
        """Count the uses that are in no group."""
        return int(self._table("SELECT count(*) FROM uses WHERE code IS NULL")[0][0].as_py())

    def batches(self, cells: pa.Table, most: int, seed: int = 0) -> Iterator[Occurrences]:
        """Yield the uses of these rows of `counts`, in batches of whole words, which `each_word` takes apart.

        Of a word with over `most` uses in a group about so many are drawn, and `cell_uses` has the true
        number. The words come in a random order, so that each batch is a sample of them.
        """
        drawn = drawn_with_chance("token_id", seed, "$most / cell_uses")
        query = _DRAWN.format(word_order=draw_order("word", 0), drawn=drawn)
        return self._batches(query, cells, most)

    def samples(self, words: Iterable[str], size: int, seed: int = 0) -> Iterator[Occurrences]:
        """Yield batches as `batches` does, in which each word has exactly its `uses.sample(size, seed)`."""
        query = _SAMPLED.format(
            draw=draw("token_id", seed),
            word_order=draw_order("query", 0),
            corpus_order=self._uses.request.order,
        )
        return self._batches(query, pa.table({"word": pa.array(list(words), pa.string())}), size)

    def _batches(self, query: str, cells: pa.Table, most: int) -> Iterator[Occurrences]:
        with self._database.reading("") as connection:
            connection.register("arrow_cells", cells)
            connection.execute("CREATE OR REPLACE TEMP TABLE cells AS FROM arrow_cells")
            reader = connection.sql(query, params={"most": most}).to_arrow_reader(4096)
            held = reader.schema.empty_table()
            for rows in reader:
                held = pa.concat_tables([held, pa.table(rows)])
                while len(held) > BATCH_USES and (end := _last_whole_word(held)):
                    yield replace(self._uses, held=held[:end].combine_chunks())
                    held = held[end:]
            if len(held):
                yield replace(self._uses, held=held.combine_chunks())

    def _table(self, query: str) -> pa.Table:
        with self._database.reading("") as connection:
            return connection.sql(query).to_arrow_table()


def each_word(batch: Occurrences) -> Iterator[tuple[str, slice]]:
    """Yield each word of a batch with the slice of its uses."""
    for start, stop in pairwise([0, *_word_starts(batch.table).tolist(), len(batch)]):
        yield batch.table["query"][start].as_py(), slice(start, stop)


def _word_starts(rows: pa.Table) -> Any:
    """Return the rows at which a word other than the first begins."""
    words = rows["query"]
    return np.flatnonzero(pc.not_equal(words[1:], words[:-1]).to_numpy()) + 1


def _last_whole_word(rows: pa.Table) -> int:
    """Choose where to cut, whatever the sizes in which rows arrived. It is 0 if no word has ended."""
    starts = _word_starts(rows)
    return int(max(starts[starts <= BATCH_USES], default=starts[0])) if len(starts) else 0

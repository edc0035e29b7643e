"""Every use with its word and group, in a database of its own, from which batches of words are streamed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...query.old_selection import Selection, matches
from ...store.database import as_dicts
from ...store.run import StoredRun
from ..groupings import Grouping, Items, find_items, past_sink
from . import ChangeOptions
from .groups import Groups, arrange

# The words that are scored, and all the words, which give rates and neighbours.
ASKED, EVERY = "asked", "every"
BATCH_USES = 1 << 16
# Not punctuation, a number, a clitic such as 's, or a lone letter.
_WORDLIKE = r"""
    regexp_matches(word, '^\pL') AND NOT regexp_full_match(word, '[\p{Latin}\p{Greek}\p{Cyrillic}]\pP*|n.t')
"""
_COLUMNS = "token_id, token_count, sentence_id, document_id, word_start, word_end, word AS written"
_GROUPS = """
    SELECT place, count(*) AS words, count(DISTINCT document_id) AS documents
    FROM every_uses JOIN places USING (value) GROUP BY place
"""
_APART = """
    SELECT count(DISTINCT (document_id, place)) = count(DISTINCT document_id)
    FROM every_uses JOIN places USING (value)
"""
_COUNTS = """
    CREATE TEMP TABLE {table}_counts AS
    SELECT word, place, count(*) AS uses, count(DISTINCT document_id) AS documents
    FROM {table}_uses JOIN places USING (value) WHERE word NOT NULL GROUP BY ALL
"""
_KEPT = """
    FROM {table}_counts WHERE uses >= $least AND {condition}
    QUALIFY count(*) OVER (PARTITION BY word) >= $groups
"""
# In the order of a hash, so that each batch is a random sample of the words.
_USES = """
    SELECT word, place, uses, token_id, token_count, sentence_id, document_id, word_start, word_end,
        hash(written) AS spelling, length, label
    FROM {table}_uses JOIN places USING (value) JOIN ({kept}) USING (word, place)
    JOIN lengths USING (sentence_id)
    LEFT JOIN (SELECT token_id, label FROM labels WHERE $labelled) USING (token_id)
    WHERE uses <= $most OR hash(token_id + $shift) % uses < $most
    ORDER BY hash(word), word, token_id, word_end
"""


@dataclass(frozen=True)
class Wanted:
    """A table's words that have `least` uses in each of so many `groups`, with about `most` from each."""

    table: str
    least: int
    groups: int
    most: int
    wordlike: bool = False
    words: Sequence[str] | None = None

    @property
    def query(self) -> tuple[str, dict[str, Any]]:
        conditions = [_WORDLIKE] * self.wordlike + ["word IN (SELECT unnest($words))"] * (
            self.words is not None
        )
        values = {"least": self.least, "groups": self.groups} | (
            {} if self.words is None else {"words": self.words}
        )
        return _KEPT.format(table=self.table, condition=" AND ".join(conditions) or "true"), values


class Ledger:
    """`ungrouped` counts the uses that were asked for and have no group."""

    def __init__(
        self, run: StoredRun, items: Items, grouping: Grouping, options: ChangeOptions, labelled: bool
    ) -> None:
        self._labelled = labelled
        self._run, self._shift = replace(run), options.seed * run.header.tokens
        with self._run.database.reading("sentences, labels") as self._connection:
            # The tables grow with the corpus. Past this limit they go to disk.
            self._execute("SET memory_limit = '400MB'; SET threads = 1")
            self._execute(
                "CREATE TEMP TABLE lengths AS SELECT sentence_id, length(text) AS length FROM sentences"
            )
        where, plain = past_sink(run, options.where), find_items(run, "words") if items.targets else items
        self._gather(EVERY, plain.selection(run, (), where), plain.key, grouping)
        if options.words or items.targets:
            self._gather(ASKED, items.selection(run, options.words, where), items.key, grouping)
        else:
            self._execute("CREATE TEMP VIEW asked_uses AS FROM every_uses")
        values = self._execute("SELECT value FROM every_uses UNION SELECT value FROM asked_uses").fetchall()
        places, names, ordered = arrange(
            (one for (one,) in values if one is not None), options.bins, grouping.name
        )
        self._connection.register("places", pa.table({"value": list(places), "place": list(places.values())}))
        sizes = {place: (words, documents) for place, words, documents in self._execute(_GROUPS).fetchall()}
        words, documents = zip(*(sizes.get(place, (0, 0)) for place in range(len(names))), strict=True)
        self.groups = Groups(tuple(names), ordered, words, documents, self._execute(_APART).fetchall()[0][0])
        self.ungrouped = self._execute("SELECT count(*) FROM asked_uses WHERE value IS NULL").fetchall()[0][0]
        for table in (ASKED, EVERY):
            self._execute(_COUNTS.format(table=table))

    def counts(self, wanted: Wanted) -> list[dict[str, Any]]:
        """Each wanted word's `uses` and `documents` in each `place` where it occurs at all."""
        kept, values = wanted.query
        query = f"FROM {wanted.table}_counts SEMI JOIN ({kept}) USING (word) ORDER BY word, place"
        return as_dicts(self._execute(query, values))

    def batches(self, wanted: Wanted) -> Iterator[Any]:
        """Arrow tables of whole words."""
        kept, values = wanted.query
        values |= {"most": wanted.most, "shift": self._shift, "labelled": self._labelled}
        with self._run.database.reading("") as connection:
            query = _USES.format(table=wanted.table, kept=kept)
            reader = connection.sql(query, params=values).to_arrow_reader(4096)
            held = reader.schema.empty_table()
            for rows in reader:
                held = pa.concat_tables([held, pa.table(rows)])
                while len(held) > BATCH_USES and (end := _last_whole_word(held)):
                    yield held.take(np.arange(end))
                    held = held.slice(end)
            if len(held):
                yield held.take(np.arange(len(held)))

    def _gather(self, table: str, selection: Selection, key: Grouping, grouping: Grouping) -> None:
        columns = f"{_COLUMNS}, {key.sql} AS _word, {grouping.sql} AS value"
        matches(self._run, selection, columns, blame=f"--by {grouping.name!r}", into=f"{table}_uses")
        self._execute(f"ALTER TABLE {table}_uses RENAME _word TO word")

    def _execute(self, statement: str, values: dict[str, Any] | None = None) -> Any:
        with self._run.database.reading("") as connection:
            return connection.execute(statement, values)


def _last_whole_word(held: Any) -> int:
    """The row at which to cut, whatever the sizes in which the rows arrived. 0 if none has ended yet."""
    words = held["word"]
    ends = np.flatnonzero(pc.not_equal(words[1:], words[:-1]).to_numpy()) + 1
    return int(max(ends[ends <= BATCH_USES], default=ends[0])) if len(ends) else 0

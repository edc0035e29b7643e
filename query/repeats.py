"""Repeated sentences. Two sentences are the same if their pieces are, since that is all the model sees."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..inputs.corpus.documents import WARNING
from ..store.database import Database
from ..store.layout import Store
from ..store.location import Location
from ..store.manifests import Manifest, Part, corpus_manifest
from ..store.results import arrow_schema
from ..store.schema import TOKENS
from ..wording import counted, percent
from .numerics import Integers
from .request import SMALL_MEMORY
from .saved import Computed, saved, saved_manifest
from .tables import REPEATS

PART_ROWS = 1 << 17
# The share of the tokens from which repeats are warned of, and not only counted.
_MANY = 0.05
_MOST_REMEMBERED = 4
# The censuses that this process has taken, by what `_tokens_of` returns.
_censuses: dict[tuple[Location, tuple[Part, ...], str], "Census"] = {}
# A statement each, since steps that run at once share the memory, and could not then all spill.
_SENTENCES = """
    CREATE TEMP TABLE spans AS
    SELECT input_id, segment, min(sentence_id) AS sentence_id, min(token_id) AS token_start,
           count(*) AS token_count, min(token_id) FILTER (NOT special) AS first_piece
    FROM tokens GROUP BY ALL;

    CREATE TEMP TABLE inputs AS
    SELECT input_id, sum(piece) FILTER (segment = 0) AS one, sum(piece) FILTER (segment = 1) AS two
    FROM (
        SELECT input_id, segment, hash((token_id - first_piece + 1) << 32 | type_id) AS piece
        FROM tokens JOIN spans USING (input_id, segment) WHERE NOT special
    ) GROUP BY ALL;

    CREATE TEMP TABLE wholes AS
    SELECT one AS a, two AS b, count(*) AS input_copies, min(input_id) AS first_copy FROM inputs GROUP BY ALL;

    CREATE TEMP TABLE counted AS FROM inputs JOIN wholes ON one = a AND two IS NOT DISTINCT FROM b;

    CREATE TEMP TABLE placed AS
    SELECT spans.*, if(segment = 0, one, two) AS pieces, two NOT NULL AS paired, input_copies, first_copy,
           1 - segment AS begun_inputs
    FROM spans JOIN counted USING (input_id);
"""
# In running documents a sentence may lie in several inputs, and an input is a copy if its document is one.
_RUNNING_SENTENCES = """
    CREATE TEMP TABLE spans AS
    SELECT sentence_id, min(input_id) AS input_id, max(input_id) AS last_input, min(token_id) AS token_start,
           count(*) AS token_count, min(token_id) FILTER (NOT special) AS first_piece,
           min(position) = 0 AS opens
    FROM tokens GROUP BY ALL;

    CREATE TEMP TABLE hashed AS
    SELECT sentence_id, sum(hash((token_id - first_piece + 1) << 32 | type_id)) AS pieces
    FROM tokens JOIN spans USING (sentence_id) WHERE NOT special GROUP BY ALL;

    CREATE TEMP TABLE ordered AS
    SELECT *, max(sentence_id) FILTER (opens) OVER by_row AS document,
           last_input - lag(last_input, 1, -1) OVER by_row AS begun_inputs
    FROM spans JOIN hashed USING (sentence_id) WINDOW by_row AS (ORDER BY sentence_id);

    CREATE TEMP TABLE documents AS
    SELECT document, count(*) OVER copies AS input_copies, min(last_input) OVER copies AS first_copy
    FROM (
        SELECT document, max(last_input) AS last_input, sum(hash(pieces, sentence_id - document)) AS text
        FROM ordered GROUP BY ALL
    ) WINDOW copies AS (PARTITION BY text);

    CREATE TEMP TABLE placed AS
    SELECT *, 0 AS segment, false AS paired FROM ordered JOIN documents USING (document);
"""
_COPIES = """
    CREATE TEMP TABLE texts AS
    SELECT pieces, count(*) AS copies, min(input_id) AS first_input_id, min(first_piece) AS origin,
           count(*) FILTER (paired AND segment = 0) AS firsts, count(*) FILTER (segment = 1) AS seconds
    FROM placed GROUP BY ALL;

    CREATE TEMP TABLE found AS
    SELECT *, first_piece - origin AS tokens_back, if(segment = 0, firsts, seconds) AS same_segment,
           if(segment = 0, seconds, firsts) AS other_segment
    FROM placed JOIN texts USING (pieces);
"""
_COUNTS = """
    SELECT count(*), count(*) FILTER (tokens_back > 0),
           sum(token_count), coalesce(sum(token_count) FILTER (tokens_back > 0), 0),
           sum(begun_inputs), coalesce(sum(begun_inputs) FILTER (input_id > first_copy), 0),
           count(DISTINCT first_input_id), count(DISTINCT first_input_id) FILTER (paired)
    FROM found
"""


@dataclass(frozen=True)
class Census:
    """How much of a corpus is repeated. A sentence's first occurrence is no repeat.

    `units` counts the inputs in which some sentence first occurs, which are the units within one text.
    `pair_units` counts those of them whose sentences occur in pair inputs.
    """

    sentences: int
    repeated_sentences: int
    tokens: int
    repeated_tokens: int
    inputs: int
    repeated_inputs: int
    units: int
    pair_units: int

    @property
    def many(self) -> bool:
        return self.repeated_tokens >= _MANY * self.tokens

    def __str__(self) -> str:
        return (
            f"{WARNING + ' ' if self.many else ''}{self.repeated_sentences:,} of {self.sentences:,} "
            f"sentences repeat an earlier one ({percent(self.repeated_tokens / self.tokens)} of the tokens), "
            f"and {self.repeated_inputs:,} of {self.inputs:,} inputs are repeats as a whole. Repeats weigh "
            "in every estimate, but intervals and tests count only the "
            f"{counted(self.units, 'distinct input')}."
        )


class Copies(NamedTuple):
    """The columns of the table `repeats`, with a value for each row of the store that was asked for."""

    first_input_id: Integers
    tokens_back: Integers
    copies: Integers
    input_copies: Integers
    same_segment: Integers
    other_segment: Integers


def census(store: Store) -> Census:
    """Count the repeats. This only reads the run."""
    if manifest := saved_manifest(store, REPEATS.name):
        return Census(**manifest.options)
    if remembered := _censuses.get(_tokens_of(store)):
        return remembered
    with _reading(*_tokens_of(store)) as connection:
        return _counted(store, connection)


def save_repeats(store: Store) -> Manifest | None:
    """Save the table `repeats`. Call this before tasks that use `copies_at`, or each worker computes it."""
    return saved(store, REPEATS.name, REPEATS, partial(_computed, store)).manifest


def copies_at(store: Store, rows: NDArray[np.integer]) -> Copies:
    """Look up these rows, in any order. A token of a sentence that occurs once is its own only copy."""
    found = Copies(
        first_input_id=store.column("input_id").gather(rows),
        tokens_back=np.full(len(rows), 0),
        copies=np.full(len(rows), 1),
        input_copies=np.full(len(rows), 1),
        same_segment=np.full(len(rows), 1),
        other_segment=np.full(len(rows), 0),
    )
    files = saved(store, REPEATS.name, REPEATS, partial(_computed, store), check=False)
    starts = sorted(files.blocks)
    file_of = np.searchsorted(starts, rows, side="right") - 1
    for file in np.unique(file_of[file_of >= 0]).tolist():
        table, asked = files.read(starts[file]), np.flatnonzero(file_of == file)
        if not len(table):  # the one file of a corpus without repeats
            continue
        firsts, counts = table["token_start"].to_numpy(), table["token_count"].to_numpy()
        entry = np.searchsorted(firsts, rows[asked], side="right") - 1
        within = rows[asked] < firsts[entry] + counts[entry]
        for name, values in found._asdict().items():
            values[asked[within]] = table[name].to_numpy()[entry[within]]
    return found


def repeats_reader(store: Store) -> pa.RecordBatchReader:
    """Stream the table `repeats`, also of a run in which it cannot be saved."""
    files = saved(store, REPEATS.name, REPEATS, partial(_computed, store), check=False)
    batches = (batch for start in sorted(files.blocks) for batch in files.read(start).to_batches())
    return pa.RecordBatchReader.from_batches(arrow_schema(REPEATS), batches)


def _computed(store: Store) -> Computed:
    """Count the repeats and list them on one connection, so that the costly statements run once."""
    with ExitStack() as stack:
        connection = stack.enter_context(_reading(*_tokens_of(store)))
        found = _counted(store, connection)
        if not found.repeated_sentences:
            return Computed([(0, {column.name: [] for column in REPEATS.columns})], asdict(found))
        return Computed(_blocks(connection, stack.pop_all()), asdict(found), (str(found),))


def _blocks(
    connection: duckdb.DuckDBPyConnection, closing: ExitStack
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the table in blocks. Each is numbered by its first token, so that a look-up reads few of them."""
    names = [column.name for column in REPEATS.columns]
    query = f"SELECT {', '.join(names)} FROM found WHERE copies > 1 ORDER BY token_start"
    with closing:
        for batch in connection.sql(query).to_arrow_reader(PART_ROWS):
            yield batch["token_start"][0].as_py(), {name: batch[name] for name in names}


def _tokens_of(store: Store) -> tuple[Location, tuple[Part, ...], str]:
    """Return where the table `tokens` is, and the statements that find the sentences in it."""
    parts = corpus_manifest(store.location, store.header).parts
    sentences = _RUNNING_SENTENCES if store.by_document else _SENTENCES
    return store.location, tuple(part for part in parts if part.table == TOKENS.name), sentences


def _counted(store: Store, connection: duckdb.DuckDBPyConnection) -> Census:
    """Take the census, and remember it for a run in which it cannot be saved."""
    if len(_censuses) >= _MOST_REMEMBERED:
        _censuses.clear()
    found = Census(*connection.execute(_COUNTS).fetchall()[0])
    _censuses[_tokens_of(store)] = found
    return found


@contextmanager
def _reading(run: Location, parts: tuple[Part, ...], sentences: str) -> Iterator[duckdb.DuckDBPyConnection]:
    with Database.of_parts(run, [TOKENS], parts).reading() as connection:
        # The groups grow with the corpus. Past this limit they go to disk.
        connection.execute(SMALL_MEMORY)
        connection.execute("SET preserve_insertion_order = false;" + sentences + _COPIES)
        yield connection

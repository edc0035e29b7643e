"""The rows that `--table` or `--query` names: of a query, a table of the run, or a table of the report."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ..compute.progress import note
from ..errors import InputError
from ..report.blocks import Section, named_listings
from ..report.numbers import cell_text, is_number
from ..sql.named import NamedQuery, find_query, named_queries
from ..sql.statements import parameters, run_query
from ..store.run import StoredRun
from .options import ExportOptions
from .sheets import RowStream

_BATCH_ROWS = 8192


def table_rows(
    run: StoredRun, options: ExportOptions, report: Callable[[], list[Section]]
) -> AbstractContextManager[RowStream]:
    """Open the rows. A name is looked for among the run's tables, the named queries and the report's."""
    name = options.table
    values = parameters(options.param)
    if name is None:
        return _query_rows(run, options.query or "", values)
    tables = run.all_tables()
    if name not in tables and name.replace("-", "_") in named_queries():
        return _query_rows(run, find_query(name), values)
    if values:
        raise InputError(f"--param does not apply to the table {name}.")
    if name in tables:
        return _query_rows(run, f"FROM {name}", values)
    return nullcontext(_listing_rows(report(), name))


@contextmanager
def _query_rows(run: StoredRun, query: str | NamedQuery, values: dict[str, str]) -> Iterator[RowStream]:
    """Yield the last statement's rows. They wait in a temporary file, so as to be counted first."""
    with tempfile.TemporaryDirectory() as folder:
        spool = str(Path(folder) / "rows.arrow")
        with run_query(run, query, values) as answer:
            counts = [_spool(result, spool) for result in answer.results]
        if not counts:
            raise InputError(f"--query {query!r}: no statement in it gives rows.")
        count = counts[-1]
        if answer.note and not count:
            raise InputError(answer.note)
        if answer.note:
            note(answer.note)
        with pa.OSFile(spool) as file:
            reader = pa.ipc.open_stream(file)
            yield RowStream(map(pa.table, reader) if count else [reader.schema.empty_table()], count)


def _spool(result: duckdb.DuckDBPyConnection, path: str) -> int:
    """Write a result to a file, and return the number of its rows."""
    with warnings.catch_warnings(action="ignore"):  # of one more copy, which a batch can afford
        reader: pa.RecordBatchReader = result.to_arrow_reader(_BATCH_ROWS)
    count = 0
    with pa.ipc.new_stream(path, reader.schema) as writer:
        try:
            for batch in reader:
                writer.write_batch(batch)
                count += len(batch)
        except OSError as error:
            if error.errno:
                raise
            # That is how Arrow passes on the error of a query that has begun to answer.
            raise InputError(str(error)) from None
    return count


def _listing_rows(sections: list[Section], name: str) -> RowStream:
    """Return a table of the report."""
    listings = named_listings(sections)
    if name not in listings:
        raise InputError(
            f"--table {name}: there is none such. docs/tables.md has the run's tables, and "
            f"`bertspace sql --list` the named queries. The report has: {', '.join(listings) or 'none yet'}."
        )
    listing = listings[name]
    columns = list(map(_column, zip(*listing.rows, strict=True)))
    rows = pa.table(columns, names=list(listing.headings) or [""] * len(columns))
    return RowStream([rows], len(rows), listing.caption)


def _column(cells: tuple[Any, ...]) -> pa.Array:
    """Return a listing's column as numbers, or else as the text that the report shows."""
    if all(cell is None or is_number(cell) for cell in cells):
        return pa.array(cells)
    return pa.array(map(cell_text, cells), pa.string())

"""What `--table` and `--query` name."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ..compute.progress import note
from ..errors import InputError
from ..report.blocks import Section, named_listings
from ..report.numbers import cell_text, is_number
from ..sql.named import find_query, named_queries
from ..sql.statements import parameters, run_query
from ..store.run import StoredRun
from .options import ExportOptions
from .sheets import RowStream

_BATCH = 8192


@contextmanager
def table_rows(
    run: StoredRun, options: ExportOptions, report: Callable[[], list[Section]]
) -> Iterator[RowStream]:
    """A query's rows wait in a temporary file, so that they are counted before any is written."""
    name, values = options.table, parameters(options.param)
    is_named = (
        name is not None and name not in run.database.tables and name.replace("-", "_") in named_queries()
    )
    if name is not None and not is_named and values:
        raise InputError(f"--param does not apply to the table {name}.")
    if name is not None and not is_named and name not in run.database.tables:
        yield _of_report(report(), name)
        return
    query = find_query(name) if name and is_named else options.query or f"FROM {name}"
    with tempfile.TemporaryDirectory() as folder:
        spool, count = str(Path(folder) / "rows.arrow"), None
        with run_query(run, query, values) as answer:
            for result in answer.results:
                count = _spooled(result, spool)
        if count is None:
            raise InputError(f"--query {query!r}: no statement in it gives rows.")
        if answer.note:
            if not count:
                raise InputError(answer.note)
            note(answer.note)
        with pa.OSFile(spool) as file:
            rows = pa.ipc.open_stream(file)
            batches = (pa.table(one) for one in rows) if count else [rows.schema.empty_table()]
            yield RowStream(batches, count)


def _spooled(result: duckdb.DuckDBPyConnection, path: str) -> int:
    with warnings.catch_warnings(action="ignore"):  # of one more copy, which a batch can afford
        rows: pa.RecordBatchReader = result.to_arrow_reader(_BATCH)
    count = 0
    with pa.ipc.new_stream(path, rows.schema) as writer:
        try:
            for batch in rows:
                writer.write_batch(batch)
                count += len(batch)
        except OSError as error:  # how Arrow passes on the error of a query that has begun to answer
            raise error if error.errno else InputError(str(error)) from None
    return count


def _of_report(sections: list[Section], name: str) -> RowStream:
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


def _column(values: tuple[Any, ...]) -> pa.Array:
    if all(one is None or is_number(one) for one in values):
        return pa.array(values)
    return pa.array(map(cell_text, values), pa.string())

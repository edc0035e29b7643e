"""What `--table` and `--query` name."""

import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ..compute.progress import note
from ..errors import InputError
from ..report.blocks import named_listings
from ..report.numbers import cell_text, is_number
from ..sql.fields import check_fields
from ..sql.named import answering, find_query, named_queries
from ..sql.statements import executing, parameters, uncomputed_note
from ..store.run import StoredRun
from .options import ExportOptions
from .sections import report_sections
from .sheets import Table

_BATCH = 8192


@contextmanager
def table_of(run: StoredRun, options: ExportOptions) -> Iterator[Table]:
    """A query's rows wait in a temporary file, so that they are counted before any is written."""
    name, values = options.table, parameters(options.param)
    is_named = (
        name is not None and name not in run.database.tables and name.replace("-", "_") in named_queries()
    )
    if name is not None and not is_named and values:
        raise InputError(f"--param does not apply to the table {name}.")
    if name is not None and not is_named and name not in run.database.tables:
        yield _of_report(run, name)
        return
    text = find_query(name).text if name and is_named else options.query or f"FROM {name}"
    if unused := sorted(values.keys() - set(re.findall(r"\$(\w+)", text))):
        raise InputError(f"The query has no ${unused[0]}, so --param {unused[0]} would change nothing.")
    with tempfile.TemporaryDirectory() as folder:
        spool, count = str(Path(folder) / "rows.arrow"), None
        if name and is_named:
            with answering(run, name, values) as result:
                count = _spooled(result, spool)
        else:
            check_fields(run, text, values)
            with executing(run, text, values) as results:
                for result in results:
                    count = _spooled(result, spool)
        if count is None:
            raise InputError(f"--query {text!r}: no statement in it gives rows.")
        if said := uncomputed_note(run, text):
            if not count:
                raise InputError(said)
            note(said)
        with pa.OSFile(spool) as file:
            rows = pa.ipc.open_stream(file)
            batches = (pa.table(one) for one in rows) if count else [rows.schema.empty_table()]
            yield Table(batches, count)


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


def _of_report(run: StoredRun, name: str) -> Table:
    listings = named_listings(report_sections(run))
    if name not in listings:
        raise InputError(
            f"--table {name}: there is none such. docs/tables.md has the run's tables, and "
            f"`bertspace sql --list` the named queries. The report has: {', '.join(listings) or 'none yet'}."
        )
    listing = listings[name]
    columns = list(map(_column, zip(*listing.rows, strict=True)))
    rows = pa.table(columns, names=list(listing.headings) or [""] * len(columns))
    return Table([rows], len(rows), listing.caption)


def _column(values: tuple[Any, ...]) -> pa.Array:
    if all(one is None or is_number(one) for one in values):
        return pa.array(values)
    return pa.array(map(cell_text, values), pa.string())

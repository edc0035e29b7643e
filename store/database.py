"""A run's tables as views in an in-memory DuckDB database, which locks nothing.

A Parquet file is checked before DuckDB reads it, since DuckDB would take an altered value for data.
"""

import errno
import os
import re
import shutil
import tempfile
import threading
import uuid
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, cached_property, partial
from importlib import resources
from typing import TYPE_CHECKING, Any

import duckdb

from ..errors import DamageError, StoreError
from ..inputs.download import cache_folder
from ..inputs.text.matching import match_key_macro
from .header import digest
from .location import Location
from .manifests import Contents, Manifest, Part, check_part, read_part
from .schema import Table

if TYPE_CHECKING:
    from .patient_reads import PatientReads

Row = dict[str, Any]
# DuckDB stops by itself, and names this setting, when a spill has taken most of what the disk had free.
_SPILL_LIMIT = "'max_temp_directory_size'"
VIEWS = "views.sql"
_HEADING = "-- The tables of this run. In this folder: duckdb -init views.sql\n"
# A table of up to this size is hashed every time, in a few milliseconds.
SMALL_BYTES = 1 << 22
_THREADS = 8
_IN_CONTEXT = resources.files(__package__).joinpath("in_context.sql").read_text(encoding="utf-8")


@cache
def _macros(turkic: bool) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Return the functions that bertspace adds to DuckDB's: each one's statement, and the tables it reads.

    The statement of `match_key` makes `word_name` too.
    """
    return {"match_key": (match_key_macro(turkic=turkic), ()), "in_context": (_IN_CONTEXT, ("sentences",))}


class Database:
    """A connection that shows a run's tables, and follows them as they change.

    A view or macro is made when a query first names it, and a view again after its files have changed.
    `contents` is asked before each query, with the names of the tables that it reads. `mapped` lists the
    tables that users' functions have made, which come and go.
    """

    def __init__(
        self,
        run: Location,
        tables: Iterable[Table],
        contents: Callable[[Collection[str]], Contents],
        *,
        turkic: bool = False,
        mapped: Callable[[], Iterable[Table]] = tuple,
    ) -> None:
        self._mapped = mapped
        self._turkic = turkic
        self.tables = {table.name: table for table in tables}
        self._run = run
        self._contents = contents
        self._lock = threading.RLock()
        self._made_from: dict[str, object] = {}
        # What a query that reads one of these tables raises.
        self._refusals: dict[str, StoreError] = {}
        self._held: set[str] = set()
        self._macros: set[str] = set()
        self._answers: dict[str, list[Row]] = {}
        # A query that outgrows memory writes the run's text below this folder.
        self._spill = os.path.join(tempfile.gettempdir(), f"bertspace-spill-{uuid.uuid4().hex}")
        self._fetched: dict[tuple[Part, ...], Any] = {}
        self._checked: dict[tuple[Part, ...], object] = {}
        self._for_user: Database | None = None

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        """Connect at first use: it takes longer than most queries, and many a run is never asked."""
        connection = _connect(self._spill)
        if self._remote:
            connection.register_filesystem(self._remote)
        return connection

    @cached_property
    def _remote(self) -> "PatientReads | None":
        if self._run.local:
            return None
        from .patient_reads import PatientReads

        return PatientReads(self._run)

    @classmethod
    def of_parts(cls, run: Location, tables: Iterable[Table], parts: Iterable[Part]) -> "Database":
        """Return a database over these files, which need not be committed yet."""
        contents = Contents({"": Manifest("", "", {}, {}, tuple(parts))})
        return cls(run, tables, lambda names: contents)

    @contextmanager
    def reading(self, query: str | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield the connection, with the tables that `query` names up to date; or all of them."""
        known = _macros(self._turkic)
        names = set(re.findall(r"\w+", (query or "").lower()))
        if query is None or any(table.mapped and table.name in names for table in self.tables.values()):
            self.mapped_tables()
        if query is None:
            names = {*self.tables, *known}
        macros = names & known.keys()
        names.update(*(known[macro][1] for macro in macros))
        with self._lock, self._remote.watching() if self._remote else nullcontext():
            try:
                self._show([name for name in self.tables if name in names])
                for macro in macros - self._macros:
                    self._connection.execute(known[macro][0])
                    self._macros.add(macro)
                yield self._connection
            except duckdb.Error as error:
                for refusal in self._refusals.values():
                    if str(refusal) in str(error):
                        raise type(refusal)(*refusal.args) from None
                if self._spill in str(error) or _SPILL_LIMIT in str(error):
                    raise _no_room(os.path.dirname(self._spill), error) from None
                if isinstance(error, duckdb.OutOfMemoryException):
                    raise MemoryError(f"A query ran out of memory. {str(error).splitlines()[0]}") from None
                raise
            except RuntimeError as error:
                if "interrupted" not in str(error):  # how DuckDB reports Ctrl-C
                    raise
                raise KeyboardInterrupt from None

    def mapped_tables(self) -> list[Table]:
        """Return the tables of `run.map` as they are now. From here on, a query can name them."""
        with self._lock:
            tables = {name: table for name, table in self.tables.items() if not table.mapped}
            found = [table for table in self._mapped() if table.name not in tables]
            tables |= {table.name: table for table in found}
            for name, table in self.tables.items():
                if table.mapped and tables.get(name) != table and self._made_from.pop(name, None):
                    self._connection.execute(f"DROP VIEW IF EXISTS memory.main.{name}")
                    self._answers.clear()
            self.tables = tables
            return found

    def for_statements(self, text: str) -> "Database":
        """Return the database for a user's SQL.

        Once they do more than query, they get one of their own, which bertspace's queries never meet.
        """
        with self._lock:
            statements = self._connection.extract_statements(text)
            if not self._for_user and any(
                statement.type != duckdb.StatementType.SELECT for statement in statements
            ):
                self._for_user = Database(
                    self._run, self.tables.values(), self._contents, turkic=self._turkic, mapped=self._mapped
                )
            return self._for_user or self

    def rows(self, query: str, values: Mapping[str, Any] | None = None) -> list[Row]:
        with self.reading(query) as connection:
            return as_dicts(connection.execute(query, values))

    def once(self, statements: str) -> list[Row]:
        """Return the last statement's rows. They are run again only after a table's files have changed."""
        with self.reading(statements) as connection:
            if statements not in self._answers:
                self._answers[statements] = as_dicts(connection.execute(statements))
            return self._answers[statements]

    def columns(self, query: str, values: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return a query's columns as NumPy arrays."""
        with self.reading(query) as connection:
            return connection.execute(query, values).fetchnumpy()

    def check(self, parts: tuple[Part, ...]) -> None:
        """Raise DamageError unless these files are whole. They are read again only after one was touched."""
        states = file_states(self._run, parts)
        if parts not in self._checked or self._checked[parts] != states:
            check_tables(self._run, parts)
            self._checked[parts] = states

    def source(self, parts: Sequence[Part]) -> str | None:
        """Return the SQL that reads these files, which must have been checked; or None if there are none."""
        return _parquet_source(parts, lambda path: _pattern(self._run / path))

    def hold(self, names: Collection[str]) -> None:
        """Read those of these tables that are small into memory, where they outlast their files."""
        for parts in map(self._contents(names).parts, names):
            with suppress(DamageError):  # the query that reads it says so
                if (small := fetch_small_table(self._run, parts)) is not None:
                    self._fetched[parts] = small

    def _show(self, names: Collection[str]) -> None:
        """Bring these tables' views up to date. That of a damaged table fails when it is read."""
        contents = self._contents(names) if names else Contents({})
        for name in names:
            parts = contents.parts(name)
            damage = contents.damaged.get(name)
            shown = _shown(self.tables[name], contents)
            source = parts, shown, damage, None if name in self._held else file_states(self._run, parts)
            if self._made_from.get(name) == source and name not in contents.withheld:
                continue
            if self._refusals.pop(name, None) or name in self._made_from:
                self._answers.clear()
            try:
                if damage:
                    raise DamageError(damage)
                if name in contents.withheld:
                    raise StoreError(contents.withheld[name])
                self._make_view(self.tables[name], parts, shown)
                self._made_from[name] = (parts, shown, None, None) if name in self._held else source
            except StoreError as error:
                self._made_from.pop(name, None)
                self._refusals[name] = error
                self._connection.execute(failing_view(self.tables[name], str(error)))

    def _make_view(self, table: Table, parts: tuple[Part, ...], shown: str | None) -> None:
        self._held.discard(table.name)
        small = self._fetched.pop(parts, None)
        if small is None and not self._run.local:
            small = fetch_small_table(self._run, parts)
        if small is not None:
            self._connection.execute(
                f"CREATE SCHEMA IF NOT EXISTS held; DROP TABLE IF EXISTS held.{table.name}"
            )
            self._connection.from_arrow(small).create(f"held.{table.name}")
            self._connection.execute(view(table, f"held.{table.name}", shown))
            self._held.add(table.name)
            return
        check_tables(self._run, parts)
        try:
            self._connection.execute(view(table, self.source(parts), shown))
        except duckdb.Error:
            for part in parts:
                check_part(self._run, part)
            raise


def as_dicts(result: duckdb.DuckDBPyConnection) -> list[Row]:
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _pattern(file: Location) -> str:
    """Escape a path for DuckDB, which takes it for a pattern, and for itself only if nothing matches."""
    if file.local and os.sep == "/" and "\\" in file.url:  # a pattern is split at a backslash
        return file.url
    return re.sub(r"([*?[])", r"[\1]", file.url)


def _no_room(folder: str, error: duckdb.Error) -> OSError:
    cause = "no space left" if _SPILL_LIMIT in str(error) else str(error).rpartition(": ")[2]
    message = f"a query that outgrew memory could not use this temporary folder ({cause})"
    return OSError(errno.ENOSPC, f"{message}. Free some room there, or name another in TMPDIR", folder)


def _connect(spill: str) -> duckdb.DuckDBPyConnection:
    os.mkdir(spill, 0o700)  # the folder that DuckDB makes within it is open to everyone
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": os.path.join(spill, "blocks"),
        }
    )
    weakref.finalize(connection, shutil.rmtree, spill, ignore_errors=True)
    # In a notebook without ipywidgets DuckDB has no bar, and refuses even to switch it off.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection


def save_views(run: Location, tables: Iterable[Table], contents: Contents, *, turkic: bool) -> None:
    """Write views.sql, with relative paths, for a copy of the run on a machine that has only DuckDB."""
    views = [
        failing_view(table, f"A manifest of {table.name} is damaged.")
        if table.name in contents.damaged
        else view(table, _parquet_source(contents.parts(table.name), str), _shown(table, contents))
        for table in tables
    ]
    macros = [statement for statement, _ in _macros(turkic).values()]
    file = run / VIEWS
    content = "".join([_HEADING, *views, *macros]).encode()
    if not file.exists() or file.read_bytes() != content:
        file.write_bytes(content)


def _parquet_source(parts: Sequence[Part], place: Callable[[str], str]) -> str | None:
    """Return the SQL that reads these files. `place` turns a path in the run into one that DuckDB opens."""
    paths = ", ".join(literal(place(part.path)) for part in parts)
    # Two results may be of two releases, with different columns. Asking costs a look at every file.
    mixed = len({os.path.dirname(part.path) for part in parts}) > 1
    return f"read_parquet([{paths}], hive_partitioning = false, union_by_name = {mixed})" if parts else None


def _shown(table: Table, contents: Contents) -> str | None:
    return table.shown(contents.results) if table.shown else None


def view(table: Table, source: str | None, shown: str | None = None) -> str:
    """Return the statement that shows a source as a table."""
    return f"CREATE OR REPLACE VIEW {table.name} AS {selection(table, source, shown)};\n"


def selection(table: Table, source: str | None, shown: str | None = None) -> str:
    """Return the query that gives a source a table's columns. A column that it lacks is NULL."""
    rows = f"SELECT {_nulls(table)} WHERE false"
    if source:
        columns = ", ".join(f'"{column.name}"::{column.type} AS "{column.name}"' for column in table.columns)
        rows = f"SELECT {columns} FROM ({rows} UNION ALL BY NAME FROM {source})"
        if shown:
            rows += f" WHERE {shown}"
    return rows


def failing_view(table: Table, message: str) -> str:
    """Return statements for a view that fails as it is bound, before the optimiser can fold that away."""
    macro = f"CREATE OR REPLACE MACRO damage_of_{table.name}() AS"
    rows = f"SELECT {_nulls(table)} FROM range(damage_of_{table.name}())"
    return f"{macro} 0; CREATE OR REPLACE VIEW {table.name} AS {rows}; {macro} error({literal(message)});\n"


def _nulls(table: Table) -> str:
    return ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)


def literal(text: str) -> str:
    """Quote a text for SQL."""
    return "'" + text.replace("'", "''") + "'"


def check_tables(run: Location, parts: Iterable[Part]) -> None:
    """Raise DamageError unless the files are as written. At a URL, only `verify` hashes the large tables."""
    tables: dict[tuple[str, str], list[Part]] = defaultdict(list)
    for part in parts:
        tables[os.path.dirname(part.path), part.table].append(part)
    small = []
    for files in tables.values():
        if sum(part.size for part in files) <= SMALL_BYTES:
            small += files
        elif run.local:
            _check_once(run, files)
    _each(check_part, run, small)


def fetch_small_table(run: Location, parts: Sequence[Part]) -> Any:
    """Return a small table as checked Arrow, or None. That is one request a file; DuckDB makes several."""
    if not parts or sum(part.size for part in parts) > SMALL_BYTES:
        return None
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = [
        pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        for content in _each(read_part, run, parts)
    ]
    return pa.concat_tables(tables, promote_options="default")


def file_states(run: Location, parts: Iterable[Part]) -> list[tuple[int, ...]] | None:
    """Return what changes when one of the files is touched. None at a URL, or if one is missing."""
    with suppress(FileNotFoundError):
        if run.local:
            states = [os.stat((run / part.path).url) for part in parts]
            return [(state.st_ino, state.st_mtime_ns, state.st_ctime_ns) for state in states]
    return None


def _check_once(run: Location, parts: list[Part]) -> None:
    """Check a large table, unless it has passed before and none of its files was touched since."""
    for part in parts:
        check_part(run, part, content=False)
    times = file_states(run, parts)
    passed = cache_folder() / "checked" / digest([run.url, [part.sha256 for part in parts], times])
    if not os.path.exists(passed):
        _each(check_part, run, parts)
        with suppress(OSError):  # without a cache it is hashed every time
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()


def _each(work: Callable[[Location, Part], Any], run: Location, parts: Sequence[Part]) -> list[Any]:
    """Do the work for each file: in threads where the files are large or far away."""
    if run.local and sum(part.size for part in parts) <= SMALL_BYTES:
        return [work(run, part) for part in parts]
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(partial(work, run), parts))

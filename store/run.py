"""A run as a whole: its folder, opening it for reading, and copying it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..errors import StoreError
from .database import Database, save_views
from .header import ROOT, Header, complete_header
from .layout import Store
from .ledger import Ledger, OtherFiles, write_ledger
from .location import PARTIAL, Location
from .lock import LOCK, writing
from .manifests import CORPUS, Contents, Manifest, corpus_manifest, read_contents
from .mapped_tables import mapped_tables
from .ownership import STAGING
from .permissions import CLAIM, Access, create_folder, private_access
from .schema import CORPUS_TABLES, Table
from .word_types import is_turkic

_BLOCK_BYTES = 1 << 24


@dataclass(frozen=True)
class StoredRun(Store):
    """A finished store together with its tables. `tables` are all that are declared, held or not."""

    tables: tuple[Table, ...] = field(repr=False)

    @property
    def layers(self) -> tuple[int, ...]:
        return self.header.layers

    @property
    def provenance(self) -> dict[str, Any]:
        return self.header.provenance

    @cached_property
    def turkic(self) -> bool:
        """Whether I is the capital of ı when words are matched."""
        return is_turkic(self)

    @cached_property
    def database(self) -> Database:
        """The run's one connection, which follows its results as they change."""
        return self.new_database()

    def new_database(self, contents: Contents | None = None) -> Database:
        """Return another connection. With `contents`, it stays on those results."""
        source = partial(_contents_for, self.location, self.header, self.tables)
        shown = (lambda names: contents) if contents else source
        mapped = partial(mapped_tables, self.location)
        return Database(self.location, self.tables, shown, turkic=self.turkic, mapped=mapped)

    def all_tables(self) -> dict[str, Table]:
        """Return the declared tables and those of `run.map`, by name."""
        return {table.name: table for table in (*self.tables, *self.database.mapped_tables())}

    def contents(self) -> Contents:
        return read_contents(self.location, self.header)

    def results(self) -> dict[str, Manifest]:
        return self.contents().results

    def save_views(self) -> None:
        save_views(self.location, self.all_tables().values(), self.contents(), turkic=self.turkic)

    def __reduce__(self) -> tuple[Any, ...]:
        """A task gets no connection."""
        return StoredRun, (self.location, self.header, self.tables)


@dataclass(frozen=True)
class RunFolder:
    """The place where a run is, or is about to be, and the tables that it may hold.

    `other_files` are needed only to make or replace the run.
    """

    location: Location
    tables: tuple[Table, ...]
    other_files: tuple[OtherFiles, ...] = ()

    def open(self) -> StoredRun:
        """Open the run. An unfinished one, or one from a newer major version, is refused."""
        return StoredRun(self.location, complete_header(self.location), self.tables)


def _contents_for(
    run: Location, header: Header, tables: tuple[Table, ...], names: Collection[str]
) -> Contents:
    if {table.name for table in CORPUS_TABLES}.issuperset(names):
        return Contents({CORPUS: corpus_manifest(run, header)})
    contents = read_contents(run, header)
    checks = {table.name: table.withheld for table in tables if table.withheld and table.name in names}
    reasons = {check: check(run, contents) for check in set(checks.values())}
    withheld = {name: f"{run}: {reasons[check]}" for name, check in checks.items() if reasons[check]}
    return replace(contents, withheld=withheld)


def copy_run(run: Location, target: Location) -> None:
    """Copy a run's files with their modes. What a link leads to is copied, so the two runs share nothing.

    The run is not locked, since it may be someone else's, to be read only.
    """
    if f"{target}/".startswith(f"{run}/"):
        raise StoreError(f"{target} is the run itself, or inside it. Choose another place.")
    with writing(target):
        if any(not name.startswith(LOCK) for name in target.names()):
            raise StoreError(f"{target} is not empty. Choose a new folder.")
        header = (run / ROOT).read_bytes()
        names = _files(run)
        try:
            _copy(run, target, names, header)
        except BaseException as error:
            with suppress(OSError):
                target.remove_paths([*(name for name in names if name != CLAIM), CLAIM])
            if isinstance(error, FileNotFoundError):
                _refuse_if_changed(run, names, header)
            raise


def _copy(run: Location, target: Location, names: list[str], header: bytes) -> None:
    """Copy the files. The header goes last, so that a copy which was killed is not taken for a run."""
    on_disks = run.local and target.local
    limit = _close_like(Path(run.url), Path(target.url)) if on_disks else None

    def access(name: str | Path) -> Access | None:
        return (limit or Access.of(Path(run.url, name))) if on_disks else None

    write_ledger(target, Ledger())
    for name in sorted(names, key=lambda name: name == ROOT):
        for folder in reversed(Path(name).parents[:-1]) if on_disks else ():
            create_folder(target.url / folder, access(folder))
        if name == ROOT:
            _refuse_if_changed(run, names, header)
            (target / name).write_parts([header], access(name))
            continue
        with (run / name).open() as file:
            (target / name).write_parts(iter(partial(file.read, _BLOCK_BYTES), b""), access(name))


def _close_like(run: Path, target: Path) -> Access | None:
    """Close the copy's folder to whoever cannot enter the run's, before anything is in it.

    If that fails, as in a folder of someone else's, return the access that every file must get instead.
    """
    source, before = Access.of(run), Access.of(target)
    if source.mode & 0o001:
        return None
    Access(source.mode & before.mode, source.group).give_to(target)
    after = Access.of(target)
    group_is_kept_out = after.group == source.group or not after.mode & 0o070
    closed = not after.mode & ~source.mode & 0o077 and group_is_kept_out
    return None if closed else private_access(run, outside=True)


def _refuse_if_changed(run: Location, names: list[str], header: bytes) -> None:
    """Refuse a run that was written to: a result brings files with new names, and an append a header."""
    if _files(run) != names or (run / ROOT).read_bytes() != header:
        raise StoreError(f"{run} was written to while it was copied. Save it again once that has ended.")


def _files(run: Location) -> list[str]:
    names = (name for name in run.files() if not name.startswith((LOCK, STAGING)))
    return [name for name in names if not fnmatch(name, f"*{PARTIAL.format('*')}")]

"""A finished run, opened for reading."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from . import corpus_tables
from .database import Database
from .header import Header, complete_header
from .layout import Store
from .location import Location
from .manifests import CORPUS, Contents, Manifest, corpus_manifest, read_contents
from .schema import Table
from .views import save_views


@dataclass(frozen=True)
class StoredRun(Store):
    """`tables` are all that are declared, whether this run has them or not."""

    tables: tuple[Table, ...] = field(repr=False)

    @property
    def layers(self) -> tuple[int, ...]:
        return self.header.layers

    @property
    def provenance(self) -> dict[str, Any]:
        return self.header.provenance

    @cached_property
    def database(self) -> Database:
        """One connection, which follows the run's results as they change."""
        return self.new_database()

    def new_database(self, contents: Contents | None = None) -> Database:
        """With `contents`, it stays on those results."""
        source = partial(_contents_for, self.location, self.header)
        return Database(self.location, self.tables, (lambda names: contents) if contents else source)

    def contents(self) -> Contents:
        return read_contents(self.location, self.header)

    def results(self) -> dict[str, Manifest]:
        return self.contents().results

    def save_views(self) -> None:
        save_views(self.location, self.tables, self.contents())

    def __reduce__(self) -> tuple[Any, ...]:
        """A task gets no connection."""
        return StoredRun, (self.location, self.header, self.tables)


@dataclass(frozen=True)
class RunFolder:
    """Where a run is, or is about to be."""

    location: Location
    tables: tuple[Table, ...]

    def open(self) -> StoredRun:
        """An unfinished run, or one from a newer major version, is refused."""
        return StoredRun(self.location, complete_header(self.location), self.tables)


def _contents_for(run: Location, header: Header, names: Collection[str]) -> Contents:
    if {table.name for table in corpus_tables.TABLES}.issuperset(names):
        return Contents({CORPUS: corpus_manifest(run, header)})
    return read_contents(run, header)

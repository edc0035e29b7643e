"""A finished run, opened for reading."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import duckdb

from .database import open_database, parts_of
from .header import complete_header
from .layout import Store
from .location import Location
from .manifests import Manifest, corpus_manifest, current_manifests

if TYPE_CHECKING:
    import xarray as xr

Pool = Literal["mean", "first", "last"]


@dataclass(frozen=True)
class Run(Store):
    """Made by `open_run`."""

    @property
    def layers(self) -> tuple[int, ...]:
        return self.header.layers

    @property
    def provenance(self) -> dict[str, Any]:
        return self.header.provenance

    def select(
        self,
        *,
        type: str | int | None = None,
        word: str | None = None,
        segment: int | None = None,
        position: int | Sequence[int] | None = None,
        layer: int | None = None,
        limit: int | None = None,
        pool: Pool | None = None,
        where: str | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> "xr.DataArray":
        """Vectors as float32 (token, dim), in corpus order, from `layer` or else the last layer stored.

        `type` is a word piece or its id, and gives a row a token. `word` gives a row an occurrence of that
        whole word, its pieces joined by `pool`; `pool` without `word` gives every word. `where` is a SQL
        condition, in which `$name` stands for `parameters[name]`.
        """
        from .selection import Selection, select

        return select(self, Selection(type, word, segment, position, limit, pool, where, parameters), layer)

    def connect(self) -> duckdb.DuckDBPyConnection:
        """An in-memory DuckDB connection with every table as it is now."""
        return open_database(self.location, parts_of(self.results().values()))

    def connect_corpus(self) -> duckdb.DuckDBPyConnection:
        """The same with the results left empty, so that a damaged result can be computed again."""
        return open_database(self.location, corpus_manifest(self.location, self.header).parts)

    def results(self) -> dict[str, Manifest]:
        return current_manifests(self.location, self.header)


def open_run(run: str | os.PathLike[str] | Location) -> Run:
    """Open a run by its folder or URL. An unfinished one, or one from a newer major version, is refused."""
    location = Location.of(run)
    return Run(location, complete_header(location))

"""What the sections read: one consistent view of a run's tables."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import isclose, sqrt
from typing import Any

from ..sql.named import bound
from ..store.database import Database
from ..store.manifests import Contents, Manifest
from ..store.run import StoredRun
from .numbers import Estimate


@dataclass(frozen=True)
class Facts:
    """`contents` are all of the run's results, or those of one call."""

    run: StoredRun
    contents: Contents
    tables_read: set[str] = field(default_factory=set)

    @cached_property
    def database(self) -> Database:
        return Database(self.run.location, self.run.tables, partial(_noted, self.tables_read, self.contents))

    @property
    def results(self) -> dict[str, Manifest]:
        return self.contents.results

    def results_of(self, analysis: str) -> list[Manifest]:
        """Return the results that the command of this name made, such as `senses`."""
        return self.contents.results_of(analysis)

    @property
    def layer(self) -> int:
        """The one that the report is about: the last one stored."""
        return self.run.stored_layer(None)

    def settings(self, table: str) -> dict[str, Any]:
        """Those of the result that holds this table."""
        holder = self.contents.holder(table)
        return holder.options if holder else {}

    def rows(self, query: str, **values: Any) -> list[dict[str, Any]]:
        """`$layer` is bound to the report's layer."""
        return self.database.rows(query, ({"layer": self.layer} if "$layer" in query else {}) | values)

    def table(self, name: str, order: str) -> list[dict[str, Any]]:
        """A small table's rows for the report's layer."""
        return self.rows(f"FROM {name} WHERE layer = $layer ORDER BY {order}")

    def named(self, name: str, **values: Any) -> list[dict[str, Any]]:
        return self.database.rows(*bound(self.run, name, values))

    def notes(self, result: str) -> list[str]:
        return list(self.results[result].notes) if result in self.results else []

    def summary(self, experiment: str) -> dict[str, Estimate]:
        """An experiment's metrics. Those that are undefined on this corpus are left out.

        So is an interval of no width, which release 1.0 stored.
        """
        rows = self.rows(
            "SELECT metric, value, low, high, paper_value FROM summary "
            "WHERE experiment = $experiment AND (layer = $layer OR layer IS NULL) AND value IS NOT NULL",
            experiment=experiment,
        )
        for row in rows:
            if row["low"] is not None and isclose(row["low"], row["high"]) and "null_" not in row["metric"]:
                row["low"] = row["high"] = None
        return {row.pop("metric"): Estimate(**row) for row in rows}


def _noted(read: set[str], contents: Contents, names: Collection[str]) -> Contents:
    read.update(names)
    return contents


def column(rows: list[dict[str, Any]], name: str) -> list[float]:
    """For plotting: NULL becomes NaN, which leaves a gap."""
    return [float("nan") if row[name] is None else row[name] for row in rows]


def middle_counts(bins: list[dict[str, Any]]) -> list[float]:
    """Where frequency bins stand on a logarithmic axis."""
    return [sqrt(row["count_low"] * row["count_high"]) for row in bins]

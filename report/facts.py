"""What the sections read: one consistent view of a run's tables."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import duckdb

from ..sql.named import as_dicts, execute_named
from ..store.manifests import Manifest
from ..store.run import Run
from .numbers import Estimate


@dataclass(frozen=True)
class Facts:
    """`layer` is the one that the report is about: the last one stored."""

    run: Run
    results: dict[str, Manifest]
    connection: duckdb.DuckDBPyConnection
    layer: int

    def rows(self, query: str, **values: Any) -> list[dict[str, Any]]:
        """`$layer` is bound to the report's layer."""
        bound = {"layer": self.layer} if "$layer" in query else {}
        return as_dicts(self.connection.execute(query, bound | values))

    def table(self, name: str, order: str) -> list[dict[str, Any]]:
        """A small table's rows for the report's layer."""
        return self.rows(f"FROM {name} WHERE layer = $layer ORDER BY {order}")

    def named(self, name: str, **values: Any) -> list[dict[str, Any]]:
        return as_dicts(execute_named(self.connection, self.run, name, values))

    def notes(self, result: str) -> list[str]:
        return list(self.results[result].notes) if result in self.results else []

    def summary(self, experiment: str) -> dict[str, Estimate]:
        """An experiment's metrics. Those that are undefined on this corpus are left out."""
        rows = self.rows(
            "SELECT metric, value, low, high, paper_value FROM summary "
            "WHERE experiment = $experiment AND (layer = $layer OR layer IS NULL) AND value IS NOT NULL",
            experiment=experiment,
        )
        return {row.pop("metric"): Estimate(**row) for row in rows}


def column(rows: list[dict[str, Any]], name: str) -> list[float]:
    """For plotting: NULL becomes NaN, which leaves a gap."""
    return [float("nan") if row[name] is None else row[name] for row in rows]


def middle_counts(bins: list[dict[str, Any]]) -> list[float]:
    """Where frequency bins stand on a logarithmic axis."""
    return [sqrt(row["count_low"] * row["count_high"]) for row in bins]

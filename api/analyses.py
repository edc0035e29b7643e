"""The list of analyses. From its line here, each gets its method, command, deployment, tables and section."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate

from ..analysis import (
    analyze,
    axis,
    change,
    cohesion,
    compare,
    geometry,
    label,
    mapp,
    probe,
    senses,
    similarity,
    surprisal,
)
from ..analysis.contract import Analysis, AnalysisOptions, Keywords
from ..options import method_of
from ..query import tables as shared_tables
from ..store.schema import CORPUS_TABLES

if TYPE_CHECKING:
    from .result import Result

ANALYSES: list[Analysis[...]] = []


def listed(analysis: Analysis[Keywords]) -> Callable[Concatenate[Any, Keywords], "Result"]:
    """Add an analysis to the list, and return its method of `Run`."""

    def method(self: Any, options: AnalysisOptions) -> "Result":
        result: Result = self._perform(analysis, options)
        return result

    ANALYSES.append(analysis)
    method.__name__, method.__qualname__ = analysis.name, f"Run.{analysis.name}"
    return method_of(analysis.options)(method)


class Analyses:
    """A base of `Run`. The order is that of the report."""

    analyze = listed(analyze.ANALYSIS)
    geometry = listed(geometry.ANALYSIS)
    cohesion = listed(cohesion.ANALYSIS)
    probe = listed(probe.ANALYSIS)
    compare = listed(compare.ANALYSIS)
    change = listed(change.ANALYSIS)
    axis = listed(axis.ANALYSIS)
    similarity = listed(similarity.ANALYSIS)
    surprisal = listed(surprisal.ANALYSIS)
    senses = listed(senses.ANALYSIS)
    label = listed(label.ANALYSIS)
    mapp = listed(mapp.ANALYSIS)


TABLES = tuple(
    dict.fromkeys(
        [
            *CORPUS_TABLES,
            *shared_tables.TABLES,
            *(table for analysis in ANALYSES for table in analysis.tables),
        ]
    )
)

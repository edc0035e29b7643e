"""What an analysis returns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..analysis.contract import Analysis
from ..errors import DamageError, InputError, StoreError
from ..options import checks_keywords
from ..report.blocks import Block, Chart, Section
from ..report.facts import Facts
from ..report.html import Card
from ..store.manifests import CORPUS, Contents, Manifest, corpus_manifest
from .runner import sections_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from .run import Run


@checks_keywords
class Result:
    """What one call of an analysis found: its findings in words, its tables and its figures.

    It is already saved in its `run`. It keeps its own numbers when the analysis is computed again with other
    options; only a table of over 4 MB is then no longer at hand, and says so.

    >>> result = run.analyze()
    >>> result.findings[0].startswith("Over ")
    True
    >>> {"summary", "silhouettes"} <= set(result.tables)
    True
    """

    def __init__(self, analysis: Analysis[...], results: list[Manifest], run: "Run") -> None:
        self.run = run
        self._analysis = analysis
        self._results = results
        self._temporary = run._temporary  # which is still read after the run was saved elsewhere
        self._names = list(dict.fromkeys(name for result in results for name in result.tables))
        self._notes = [text for result in results for text in result.notes]
        stored = run._stored
        corpus = {CORPUS: corpus_manifest(stored.location, stored.header)}
        self._facts = Facts(stored, Contents(corpus | {result.name: result for result in results}))
        self._facts.database.hold(self._names)

    @property
    def findings(self) -> list[str]:
        """The report's figures in sentences, about the last layer stored."""
        return [line for section in self._sections for line in section.findings]

    @property
    def notes(self) -> list[str]:
        """What was skipped, left out or doubtful."""
        return list(self._notes)

    @property
    def tables(self) -> Mapping[str, "pd.DataFrame"]:
        """Each table by its name. It is read when it is asked for."""
        return _Tables(self)

    @property
    def figures(self) -> dict[str, "Figure"]:
        """The report's figures for this result, by name."""
        blocks = (block for section in self._sections for block in section.blocks)
        return {block.name: block.figure for block in blocks if isinstance(block, Chart)}

    def table(self, name: str) -> "pd.DataFrame":
        """One of `tables`, with the rows of this result alone.

        >>> summary = run.analyze().table("summary")
        >>> list(summary.columns[:4])
        ['layer', 'experiment', 'metric', 'value']
        """
        if name not in self._names:
            raise InputError(
                f"This result has no table {name!r}. It has: {', '.join(self._names) or 'none'}."
            )
        with self._unless_replaced(), self._facts.database.reading(name) as connection:
            return connection.execute(f"FROM {name}").df()

    def plot(self, name: str | None = None) -> "Figure":
        """One of `figures`, by default the first: a matplotlib figure, which a notebook shows.

        >>> run.analyze().plot("segment_gap_by_frequency").savefig("gap.pdf")
        """
        figures = self.figures
        if (figure := figures.get(name or next(iter(figures), ""))) is None:
            named = f" {name!r}" if name else ""
            raise InputError(f"This result has no figure{named}. It has: {', '.join(figures) or 'none'}.")
        return figure

    def __repr__(self) -> str:
        return self._card.text()

    def _repr_html_(self) -> str:
        return self._card.html()

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self._analysis, self._results, self.run)

    @contextmanager
    def _unless_replaced(self) -> Iterator[None]:
        try:
            yield
        except DamageError:
            now = self.run._stored.results()
            if all(now.get(name) == result for name, result in self._facts.results.items()):
                raise
            raise StoreError(
                f"This result has since been replaced in {self.run.path}. Compute it again."
            ) from None

    @cached_property
    def _sections(self) -> list[Section]:
        from ..report.charts import chart_style

        with self._unless_replaced(), chart_style():
            return sections_of(self._analysis, self._facts)

    @property
    def _card(self) -> Card:
        rows = [(part.title, " ".join(part.findings)) for part in self._sections if part.findings]
        rows += [("Note", text) for text in dict.fromkeys(self._notes)]
        rows += [("Tables", ", ".join(self._names) or "none"), ("Figures", ", ".join(self.figures) or "none")]
        return Card(f"{self._analysis.name} on {self.run.path}", rows)


class _Tables(Mapping[str, "pd.DataFrame"]):
    def __init__(self, result: Result) -> None:
        self._result = result

    def __getitem__(self, name: str) -> "pd.DataFrame":
        if name not in self:
            raise KeyError(name)
        return self._result.table(name)

    def __contains__(self, name: object) -> bool:
        return name in self._result._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._result._names)

    def __len__(self) -> int:
        return len(self._result._names)

    def __repr__(self) -> str:
        return f"<tables: {', '.join(self)}>"


def brief_of(result: Result) -> list[Block]:
    """Return what a command prints and a flow publishes."""
    brief = getattr(result._analysis.module("section"), "brief", None)
    if not result._names:
        return []
    return list(brief(result._facts) if brief else result.findings)

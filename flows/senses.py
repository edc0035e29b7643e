"""Clusters words' occurrences. That takes less time than starting a Prefect server, so there is none."""

from collections.abc import Sequence

from ..analysis.occurrences import find_occurrences, run_spelling
from ..analysis.sense_shares import find_fields
from ..analysis.senses import SenseOptions, write_senses
from ..report.page import write_report
from ..store.lock import writing
from ..store.manifests import Manifest
from ..store.run import open_run
from .progress import note
from .small_jobs import mapper_for


def senses(
    run: str,
    words: Sequence[str],
    by: Sequence[str] = (),
    clusters: int | None = None,
    layer: int | None = None,
    seed: int = 0,
    device: str = "auto",
    scheduler: str | None = None,
    workers: int | None = None,
    performance_report: str | None = None,
) -> list[Manifest]:
    """Write each word's tables, then the report with its map. Returns each word's result."""
    with writing(open_run(run).location):
        opened = open_run(run)
        options = SenseOptions(opened.stored_layer(layer), clusters, seed, find_fields(opened, by))
        found = {run_spelling(opened, word): find_occurrences(opened, word) for word in words}
        values = sum(one.rows_read(opened) for one in found.values()) * opened.header.dim
        with mapper_for(values, device, scheduler, workers, performance_report) as mapper:
            results = [write_senses(opened, word, one, options, mapper) for word, one in found.items()]
        note(f"Report: {write_report(opened)}")
    for result in results:
        note(f"Map of {result.options['word']!r}: {opened.location}/figures/{result.name}.png")
    return results

"""Nearest neighbours. Nothing is written, so this needs neither the lock nor Prefect."""

from typing import Any

from ..analysis.neighbors import find_target, is_analysed, nearest_tokens, nearest_types
from ..analysis.occurrences import coverage_notes, find_occurrences
from ..inputs.errors import InputError
from ..store.run import open_run
from .progress import note
from .small_jobs import mapper_for


def neighbors(
    run: str,
    word: str | None = None,
    token: int | None = None,
    top: int = 10,
    layer: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    workers: int | None = None,
    performance_report: str | None = None,
) -> list[dict[str, Any]]:
    """The types nearest to `word`; or, with `token`, the tokens nearest to that occurrence. Nearest first."""
    if top < 1:
        raise InputError(f"--top {top}: it must be at least 1.")
    opened = open_run(run)
    layer, header = opened.stored_layer(layer), opened.header
    found = None if word is None else find_occurrences(opened, word)
    where = (device, scheduler, workers, performance_report)
    if token is not None:
        target = find_target(opened, token, found, layer)
        with mapper_for(header.tokens * header.dim, *where) as mapper:
            return nearest_tokens(opened, target, layer, top, mapper)
    if word is None or found is None:
        raise InputError("neighbors needs a WORD, or --token.")
    for message in coverage_notes(opened, word):
        note(message)
    rows = found.rows_read(opened) + (0 if is_analysed(opened) else header.tokens)
    with mapper_for(rows * header.dim, *where) as mapper:
        return nearest_types(opened, found, layer, top, mapper)

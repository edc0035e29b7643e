"""Draws the report's figures, and maps of words, at a chosen width."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from ..analysis.label.current import current_labels
from ..analysis.maps.word_map import WordMap
from ..compute.progress import note
from ..errors import InputError, StoreError
from ..query.labels import why_labels_are_behind
from ..query.options import WordOptions
from ..report.blocks import Chart, Section
from ..report.charts import USUAL_INCHES, chart_style, saved_for_print
from ..store.run import StoredRun
from .options import ExportOptions, Kind

# Text shrinks with a narrow figure, but no further than from 10 points to 7.
_LEAST_SCALE = 0.7


def pictures(
    run: StoredRun, options: ExportOptions, report: Callable[[], list[Section]]
) -> dict[Path, bytes]:
    """Return the content of each file that is to be written."""
    with chart_style(text_scale(options)):
        figures = (
            {options.file: _map(run, options)} if options.kind is Kind.MAP else _charts(report(), options)
        )
        if options.inches:
            for figure in figures.values():
                width, height = figure.get_size_inches()
                figure.set_size_inches(options.inches, height * options.inches / width)
        return {path: saved_for_print(figure, options.suffix[1:]) for path, figure in figures.items()}


def text_scale(options: ExportOptions) -> float:
    """Return the size of a figure's text at this `--width`, as a share of the usual size."""
    return min(max((options.inches or USUAL_INCHES) / USUAL_INCHES, _LEAST_SCALE), 1)


def _charts(sections: list[Section], options: ExportOptions) -> dict[Path, Figure]:
    """Return the report's figure that `--figure` names, or all of them, each with its name in its path."""
    blocks = (block for section in sections for block in section.blocks)
    figures = {block.name: block.figure for block in blocks if isinstance(block, Chart)}
    file = options.file
    if options.figure in figures:
        return {file: figures[options.figure]}
    if options.figure == "all" and figures:
        return {file.with_stem(f"{file.stem}_{name}"): figure for name, figure in figures.items()}
    raise InputError(
        f"--figure {options.figure}: the figures of this run are: {', '.join(figures) or 'none'}."
    )


def _map(run: StoredRun, options: ExportOptions) -> Figure:
    """Draw the map that the explorer shows for these words."""
    colour = options.coloured_by
    may_show_labels = colour is None or "label" in colour.lower()
    if may_show_labels and (reason := why_labels_are_behind(run.location, run.contents())):
        raise StoreError(f"{run.location}: {reason}")
    # The map knows more colours than `--by` does, such as `cluster.8`, but only a `by` can have bins.
    binned = [colour] if colour and options.bins is not None else []
    choices = WordOptions(
        key=options.key,
        unit=options.chosen_unit,
        where=options.where,
        date_format=options.date_format,
        by=binned,
        bins=options.bins,
        layer=options.layer,
        pool=options.pool,
        space=options.space,
    )
    word_map = WordMap.of(run, options.word, choices)
    colouring = word_map.colouring(None if binned else colour, current_labels(run) if may_show_labels else {})
    figure = word_map.figure(colouring, options.projection)
    for remark in filter(None, [*word_map.notes, word_map.projection(method=options.projection).caveat]):
        note(remark)
    return figure

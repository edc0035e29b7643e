"""The report's figures, and maps of words, at a chosen width."""

from pathlib import Path

from matplotlib.figure import Figure

from ..analysis.label.current import current_labels
from ..analysis.maps.word_map import WordMap
from ..compute.progress import note
from ..errors import InputError
from ..query.options import WordOptions
from ..report.blocks import Chart
from ..report.charts import USUAL_INCHES, chart_style, saved_for_print
from ..store.run import StoredRun
from .options import ExportOptions
from .sections import report_sections

# Text shrinks with a narrow figure, but no further than from 10 points to 7.
_LEAST_SCALE = 0.7


def pictures(run: StoredRun, options: ExportOptions) -> dict[Path, bytes]:
    scale = min(max((options.inches or USUAL_INCHES) / USUAL_INCHES, _LEAST_SCALE), 1)
    with chart_style(scale):
        figures = _of_report(run, options, scale) if options.figure is not None else _map(run, options)
        for figure in figures.values():
            size = figure.get_size_inches()
            figure.set_size_inches(*size * (options.inches or size[0]) / size[0])
        return {path: saved_for_print(figure, options.suffix[1:]) for path, figure in figures.items()}


def _of_report(run: StoredRun, options: ExportOptions, scale: float) -> dict[Path, Figure]:
    blocks = (block for section in report_sections(run, scale) for block in section.blocks)
    figures, file = {one.name: one.figure for one in blocks if isinstance(one, Chart)}, options.file
    if options.figure in figures:
        return {file: figures[options.figure]}
    if options.figure == "all" and figures:
        return {file.with_stem(f"{file.stem}_{name}"): figure for name, figure in figures.items()}
    raise InputError(
        f"--figure {options.figure}: the figures of this run are: {', '.join(figures) or 'none'}."
    )


def _map(run: StoredRun, options: ExportOptions) -> dict[Path, Figure]:
    found = WordMap.of(run, options.word, WordOptions(where=options.where, layer=options.layer))
    colouring = found.colouring(options.colour, current_labels(run))
    for text in (*found.notes, found.projection(method=options.projection).caveat):
        note(text)
    return {options.file: found.figure(colouring, options.projection)}

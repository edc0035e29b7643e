"""From the options to the files."""

from pathlib import Path
from typing import BinaryIO

from ..compute.cluster import computing
from ..compute.progress import note
from ..report.methods import bibliography, methods_paragraph
from ..store.run import StoredRun
from . import arrays, centroids, markup, sheets
from .figures import pictures
from .files import check_free, opened
from .occurrences import Chosen, choosing
from .options import ExportOptions
from .sections import report_sections
from .tables import table_of

_BESIDE = {".npy": ".csv", ".tsv": ".metadata.tsv"}


def export(run: StoredRun, options: ExportOptions) -> list[Path]:
    """Write what the options ask for, and return the paths of the files."""
    kind = options.kind
    beside = options.file.with_suffix(_BESIDE[options.suffix]) if options.suffix in _BESIDE else None
    paths = [options.file, beside] if beside else [options.file]
    if options.figure != "all":
        check_free(run, [options.file], overwrite=options.overwrite)
    if beside:
        check_free(run, [beside], overwrite=True)  # `opened` does not write one that exists
    if kind != "a table" and (stale := run.contents().staleness):  # a table speaks for itself
        note(stale)
    if kind in ("a figure", "a map"):
        drawn = pictures(run, options)
        check_free(run, list(drawn), overwrite=options.overwrite)
        for path, content in drawn.items():
            with opened(path) as (file,):
                file.write(content)
        return list(drawn)
    with computing(options), opened(options.file, beside) as files:
        if kind == "the methods":
            write = bibliography if options.suffix == ".bib" else methods_paragraph
            files[0].write(write(run, report_sections(run)).encode())
        elif kind == "centroids":
            centroids.write_word2vec(files[0], run, options)
        elif kind == "a table":
            with table_of(run, options) as table:
                _write_table(files[0], table, options)
        else:
            with choosing(run, options) as chosen:
                _write_occurrences(files, chosen, options)
    return paths


def _write_table(file: BinaryIO, table: sheets.Table, options: ExportOptions) -> None:
    writers = {".csv": sheets.write_csv, ".xlsx": sheets.write_excel, ".parquet": sheets.write_parquet}
    (writers | {".tex": markup.write_latex, ".md": markup.write_markdown})[options.suffix](file, table)


def _write_occurrences(files: list[BinaryIO], chosen: Chosen, options: ExportOptions) -> None:
    if options.suffix == ".npz":
        arrays.write_npz(files[0], chosen.table(vectors=True))
    elif options.suffix in _BESIDE:
        write = arrays.write_npy if options.suffix == ".npy" else arrays.write_projector
        write(files[0], files[1], chosen.table(vectors=True))
    elif options.kind == "a concordance":
        _write_table(files[0], chosen.concordance(), options)
    else:
        table = chosen.table(vectors=not options.no_vectors, text=options.suffix == ".parquet")
        _write_table(files[0], table, options)

"""A sheet of occurrences for a person to label."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from ...compute.progress import note
from ...inputs.errors import InputError
from ...inputs.labels import GIVEN, Entry
from ...inputs.text.sheets import CELL_CHARACTERS, Cell, csv_bytes, excel_bytes
from ...inputs.text.wording import counted
from ...store.location import Location
from ...store.run import StoredRun
from ...store.selection import Rows
from ..groupings import Items
from ..occurrences import Occurrences, absence, run_key
from . import LabelOptions
from .classifier import Reader
from .locating import Finder
from .spreading import Located, classified, examples_of, occurrences_of

# With their widths. The last four find the occurrence in any run of the corpus.
_COLUMNS = {"label": 14, "left": 60, "word": 14, "right": 60, "token_id": 10}
_COLUMNS |= {"start": 6, "end": 6, "copy": 6, "text": 20}
_CONTEXT, _CANDIDATES = 300, 2000


def sheet_file(run: StoredRun, items: Items, options: LabelOptions) -> Location:
    """Refuses what would stop the sheet, before any label is written."""
    file = Location.of(options.sheet or "")
    if not file.url.lower().endswith((".csv", ".xlsx")):
        raise InputError(f"--sheet {options.sheet}: its name must end in .csv or .xlsx.")
    if file.exists():
        raise InputError(
            f"--sheet {options.sheet}: name a new file. One that exists may hold someone's labels."
        )
    present = {run_key(run, one) for one in occurrences_of(run, items, options.word)}
    if absent := [one for one in options.word if run_key(run, one) not in present]:
        raise InputError(absence(run, absent[0], targets=items.targets))
    return file


def write_sheet(
    run: StoredRun,
    items: Items,
    words: dict[str, Located],
    read: Reader,
    options: LabelOptions,
    file: Location,
) -> None:
    rows: list[list[Cell]] = []
    for word, found in occurrences_of(run, items, options.word).items():
        located = words.get(word, [])
        found = found[~np.isin(found.rows, [use.row for entry, use in located if entry.source == GIVEN])]
        rows += _rows(run, items, _ranked(word, found, located, read, options), options.size)
    excel = file.url.lower().endswith(".xlsx")
    file.write_bytes(excel_bytes(_COLUMNS, rows) if excel else csv_bytes(list(_COLUMNS), rows))
    note(
        f"{file} has {counted(len(rows), 'occurrence')}. Fill in `label` for some, then: `bertspace label "
        "RUN FILE`."
    )


def _ranked(word: str, found: Occurrences, located: Located, read: Reader, options: LabelOptions) -> Rows:
    """Their rows, the most useful first."""
    can_doubt = len({entry.label for entry, _ in located}) > 1
    if options.choose == "uncertain" and not can_doubt:
        raise InputError(f"--choose uncertain: {word!r} needs two labels first. Begin with --choose varied.")
    if not len(found):
        return found.rows
    if can_doubt and options.choose != "varied":
        _, confidence, near = classified(
            read, examples_of(read, located)[1].classifier(label_all=False), found
        )
        return found.rows[np.argsort(confidence * near, kind="stable")[:_CANDIDATES]]
    some = found[np.random.default_rng(options.seed).permutation(len(found))[:_CANDIDATES]]
    vectors = read(some.rows, some.counts)
    distinct = ~np.tril(vectors @ vectors.T > 0.9999, -1).any(axis=1)
    with threadpool_limits(1):
        clusters = KMeans(min(options.size, distinct.sum()), random_state=options.seed).fit(vectors[distinct])
    typical = clusters.transform(vectors[distinct]).argmin(axis=0)
    rows: Rows = some.rows[distinct][typical[np.argsort(-np.bincount(clusters.labels_), kind="stable")]]
    return rows


def _rows(run: StoredRun, items: Items, ranked: Rows, size: int) -> Iterator[list[Cell]]:
    """A repeated sentence is asked about once."""
    entries = [Entry("", token_id=row) for row in ranked.tolist()]
    finder, seen = Finder(run, items, entries), set[tuple[str, int]]()
    for use in map(finder.find, entries):
        text, start, end = use.spot.text, use.spot.start, use.spot.end
        if (text, start) not in seen and len(seen) < size:
            seen.add((text, start))
            sides = (
                text[max(start - _CONTEXT, 0) : start].strip(),
                text[start:end],
                text[end : end + _CONTEXT].strip(),
            )
            fits = 2 * len(text) < CELL_CHARACTERS
            yield [None, *sides, use.row, start, end, use.spot.copy, text if fits else None]

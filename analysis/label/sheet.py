"""A sheet of occurrences for a person to label."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from ...compute.cluster import task_threads
from ...compute.progress import note
from ...errors import InputError
from ...inputs.labels import GIVEN, KEY, LAYERS, PLACE, SPACE, UNIT
from ...inputs.text.sheets import CELL_CHARACTERS, Cell, csv_bytes, excel_bytes
from ...query.numerics import Rows
from ...store.label_files import refuse_label_file
from ...store.location import Location
from ...store.run import StoredRun
from ...wording import counted
from ..occurrences import Occurrences, absence, run_key
from . import LabelOptions
from .classifier import Reader, Readers
from .current import placed_labels
from .given import chosen_settings
from .locating import Finder, Scheme, occurrences_of
from .spreading import classified, examples_of
from .words import Example, Placement, Settings, WordId

# With their widths. Those after token_id say which word it is of, and find it in any run of the corpus.
_COLUMNS = {"label": 14, "left": 60, "word": 14, "right": 60, "token_id": 10}
_COLUMNS |= dict.fromkeys([UNIT, KEY, LAYERS, SPACE, "start", "end", "copy", PLACE], 6) | {"text": 20}
_CONTEXT, _CANDIDATES = 300, 2000


def sheet_file(run: StoredRun, options: LabelOptions) -> Location:
    """Refuses what would stop the sheet, before any label is written."""
    file = Location.of(options.sheet or "")
    if not file.url.lower().endswith((".csv", ".xlsx")):
        raise InputError(f"--sheet {options.sheet}: its name must end in .csv or .xlsx.")
    refuse_label_file(Path(file.url))
    if file.exists():
        raise InputError(
            f"--sheet {options.sheet}: name a new file. One that exists may hold someone's labels."
        )
    placement = placed_labels(run)
    for word in options.word:
        _find_word(placement, word, options)
    return file


def write_sheet(placement: Placement, readers: Readers, options: LabelOptions, file: Location) -> None:
    """Each word is read with its own settings, except for those that the options name."""
    run, chosen = placement.run, chosen_settings(placement.run, options)
    given = [token for token, example in placement.examples.items() if example.source == GIVEN]
    words: dict[WordId, Occurrences] = {}
    for text in options.word:
        scheme, found = _find_word(placement, text, options)
        words |= {(scheme, value): uses for value, uses in found.items()}
    rows: list[list[Cell]] = []
    for (scheme, value), uses in sorted(words.items(), key=lambda pair: pair[0][1]):
        word = placement.words.get((scheme, value))
        settings = Settings.of(run, (word.cells if word else {}) | chosen)
        read = readers(settings.layers, settings.space)
        ranked = _ranked(
            value, uses[~np.isin(uses.rows, given)], word.examples if word else [], read, options
        )
        stated = [*scheme, chosen.get(LAYERS), chosen.get(SPACE)]
        rows += _rows(run, scheme, ranked, options.size, stated)
    excel = file.url.lower().endswith(".xlsx")
    file.write_bytes(excel_bytes(_COLUMNS, rows) if excel else csv_bytes(list(_COLUMNS), rows))
    note(
        f"{file} has {counted(len(rows), 'occurrence')}. Fill in `label` for some, then: `bertspace label "
        "RUN FILE`."
    )


def _find_word(
    placement: Placement, text: str, options: LabelOptions
) -> tuple[Scheme, dict[str, Occurrences]]:
    """Return a word's uses. One that has labels keeps its unit and key, unless the options name others."""
    run, schemes = placement.run, placement.new_schemes(options.unit, options.key)
    if not (options.unit or options.key):
        schemes = [*(word.scheme for word in placement.words_called(text)), *schemes]
    for scheme in schemes:
        found = occurrences_of(run, scheme, [text])
        if run_key(run, text) in (run_key(run, value) for value in found):
            return scheme, found
    raise InputError(absence(run, text, targets=schemes[-1].unit == "targets"))


def _ranked(
    word: str, found: Occurrences, examples: Sequence[Example], read: Reader, options: LabelOptions
) -> Rows:
    """Their rows, the most useful first."""
    can_doubt = len({example.label for example in examples}) > 1
    if options.choose == "uncertain" and not can_doubt:
        raise InputError(f"--choose uncertain: {word!r} needs two labels first. Begin with --choose varied.")
    if not len(found):
        return found.rows
    if can_doubt and options.choose != "varied":
        _, confidence, near = classified(
            read, examples_of(read, examples)[1].classifier(label_all=False), found
        )
        return found.rows[np.argsort(confidence * near, kind="stable")[:_CANDIDATES]]
    some = found[np.random.default_rng(options.seed).permutation(len(found))[:_CANDIDATES]]
    vectors = read(some.rows, some.counts)
    distinct = ~np.tril(vectors @ vectors.T > 0.9999, -1).any(axis=1)
    with task_threads():
        clusters = KMeans(min(options.size, distinct.sum()), random_state=options.seed).fit(vectors[distinct])
    typical = clusters.transform(vectors[distinct]).argmin(axis=0)
    rows: Rows = some.rows[distinct][typical[np.argsort(-np.bincount(clusters.labels_), kind="stable")]]
    return rows


def _rows(
    run: StoredRun, scheme: Scheme, ranked: Rows, size: int, settings: Sequence[Cell]
) -> Iterator[list[Cell]]:
    """A repeated sentence is asked about once."""
    finder, seen = Finder(run, ranked.tolist()), set[tuple[str, int]]()
    for use in filter(None, (finder.get(token, scheme) for token in ranked.tolist())):
        spot = use.spot
        text, start, end = spot.text, spot.start, spot.end
        if (text, start) not in seen and len(seen) < size:
            seen.add((text, start))
            sides = (
                text[max(start - _CONTEXT, 0) : start].strip(),
                text[start:end],
                text[end : end + _CONTEXT].strip(),
            )
            fits = 2 * len(text) < CELL_CHARACTERS
            yield [
                None,
                *sides,
                use.token,
                *settings,
                start,
                end,
                spot.copy,
                spot.place,
                text if fits else None,
            ]

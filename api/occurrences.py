"""A word's occurrences as a DataFrame."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..analysis.occurrences import absence, coverage_notes
from ..compute.progress import note
from ..errors import InputError
from ..inputs.text.matching import match_key
from ..query.old_joins import annotations, fields_as_annotations
from ..query.old_lines import documents_of, lines_of
from ..query.old_selection import Selection, matches, pooled
from ..sql.fields import json_pointer, metadata_fields, spelling_among
from ..sql.word_search import by_key
from ..store.run import StoredRun

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("word", "query", "sentence_id", "token_id", "token_count", "word_start", "word_end")
_VALUES = """
    SELECT DISTINCT metadata ->> $field AS value FROM documents WHERE value IS NOT NULL ORDER BY 1 LIMIT 5
"""
_WORDS_NOTED = 10


def occurrences(
    run: StoredRun, selection: Selection, layer: int | None, width: int | None, vectors: bool
) -> "pd.DataFrame":
    import pandas as pd

    if width is not None and width < 0:
        raise InputError(f"width={width}: it cannot be negative.")
    layer, tags, marked = run.stored_layer(layer), annotations(run), ["target_id"] * selection.targets
    found = matches(run, selection, ", ".join([*_COLUMNS, *tags, *marked]))
    documents = documents_of(run, found["sentence_id"])
    left, _, right = lines_of(run, found["sentence_id"], found["word_start"], found["word_end"], width)
    missing = np.full(len(left), np.nan, object)
    frame = pd.DataFrame(
        {"left": left, "word": found["word"], "right": right, "query": found["query"]}
        | {"lemma": missing, "pos": missing}
        | {name: found[name] for name in tags}
        | {"document": documents.names[documents.places], "document_id": documents.ids}
        | {name: found[name] for name in (*marked, "sentence_id", "token_id", "token_count")}
        | {
            name: run.column(name).gather(found["token_id"]).astype(np.int32)
            for name in ("segment", "position")
        }
        | {name: found[name] for name in ("word_start", "word_end")}
    )
    _add_fields(run, frame, documents.records, documents.places)
    if vectors:
        rows = pooled(run, layer, found["token_id"], found["token_count"], selection.pool or run.usual_pool)
        frame["vector"] = list(rows)
    tell_absences(run, selection, found["query"])
    if not selection.targets:
        for text in coverage_notes(run, list(selection.word or ())[:_WORDS_NOTED]):
            note(text)
    return frame


def _add_fields(
    run: StoredRun, frame: "pd.DataFrame", records: list[dict[str, Any]], places: NDArray[np.intp]
) -> None:
    import pandas as pd

    fields, standing_in = metadata_fields(run), fields_as_annotations(run)
    for field in fields:
        values = [record.get(field) for record in records]
        whole = None in values and {type(one) for one in values} == {int, type(None)}
        column = pd.Series(values, dtype="Int64" if whole else None).take(places).reset_index(drop=True)
        if field in standing_in and field in frame.columns:
            frame[field] = column
            continue
        name = field
        while name in (*frame.columns, "vector") or (name != field and name in fields):
            name = f"metadata.{name}"
        frame.insert(frame.columns.get_loc("document_id"), name, column)


def tell_absences(run: StoredRun, selection: Selection, found: Any) -> None:
    """A misspelt word or value would go unnoticed. `found` has an item a row: for words, its `query`."""
    for name, wanted in (selection.metadata or {}).items() if not len(found) else ():
        if not len(matches(run, Selection(metadata={name: wanted}, limit=1), "token_id")["token_id"]):
            field = json_pointer(spelling_among(metadata_fields(run), name) or name)
            values = run.database.columns(_VALUES, {"field": field})["value"]
            note(f"No text has {wanted!r:.60} as its {name!r}. Among the values are: {', '.join(values)}.")
    if selection.word and replace(selection, word=None, pool=None, targets=False) == Selection():
        fold = run.provenance["lowercases"]
        present = {match_key(query, fold_case=fold) for query in set(found)}
        absent = [word for key, word in by_key(selection.word, fold_case=fold).items() if key not in present]
        for word in absent[:_WORDS_NOTED]:
            note(absence(run, word, targets=selection.targets))
        if len(absent) > _WORDS_NOTED:
            note(f"Nor do {len(absent) - _WORDS_NOTED:,} more of the words.")

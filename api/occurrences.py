"""A word's occurrences as a DataFrame."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..analysis.occurrences import absence, coverage_notes
from ..compute.progress import note
from ..inputs.errors import InputError
from ..inputs.text.unicode import clean
from ..store.fields import json_pointer, metadata_fields, spelling_among
from ..store.run import StoredRun
from ..store.selection import Selection, matches, pooled

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = """
    right(left(text, word_start), {width}) AS "left", word, left(text[word_end + 1 :], {width}) AS "right",
    query, lemma, pos, name AS document, metadata,
    document_id, sentence_id, token_id, token_count, segment, position, word_start, word_end
"""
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
    layer = run.stored_layer(layer)
    found = matches(run, selection, _COLUMNS.format(width="length(text)" if width is None else int(width)))
    frame = pd.DataFrame(found)
    records, place = list(map(json.loads, frame.pop("metadata"))), frame.columns.get_loc("document_id")
    for at, field in enumerate(fields := metadata_fields(run)):
        name = field
        while name in (*frame.columns, "vector") or (name != field and name in fields):
            name = f"metadata.{name}"
        values = [record.get(field) for record in records]
        whole = None in values and {type(one) for one in values} == {int, type(None)}
        frame.insert(place + at, name, pd.Series(values, dtype="Int64" if whole else None))
    if vectors:
        rows = pooled(run, layer, found["token_id"], found["token_count"], selection.pool or "mean")
        frame["vector"] = list(rows)
    tell_absences(run, selection, found["query"])
    for word in list(selection.word or ())[:_WORDS_NOTED]:
        for text in coverage_notes(run, word):
            note(text)
    return frame


def tell_absences(run: StoredRun, selection: Selection, found: Any) -> None:
    """A misspelt word or value would go unnoticed. `found` has an item a row: for words, its `query`."""
    for name, wanted in (selection.metadata or {}).items() if not len(found) else ():
        if not len(matches(run, Selection(metadata={name: wanted}, limit=1), "token_id")["token_id"]):
            field = json_pointer(spelling_among(metadata_fields(run), name) or name)
            values = run.database.columns(_VALUES, {"field": field})["value"]
            note(f"No text has {wanted!r:.60} as its {name!r}. Among the values are: {', '.join(values)}.")
    words = list(dict.fromkeys(map(clean, selection.word or ())))
    if words and replace(selection, word=None, pool=None) == Selection():
        # Python lowers İ and a final Σ otherwise than DuckDB, which did the matching.
        lowered = run.database.columns("SELECT lower(unnest($all)) AS query", {"all": words})["query"]
        queries, present = lowered if run.provenance["lowercases"] else words, set(found)
        absent = [word for word, query in zip(words, queries, strict=True) if query not in present]
        for word in absent[:_WORDS_NOTED]:
            note(absence(run, word))
        if len(absent) > _WORDS_NOTED:
            note(f"Nor do {len(absent) - _WORDS_NOTED:,} more of the words.")

"""Occurrences as a concordance."""

from typing import Any, Literal

import numpy as np

from ..analysis.maps.facets import value_text
from ..analysis.maps.uses import Uses
from ..query.numerics import Rows
from ..query.old_joins import ANNOTATIONS
from ..query.old_lines import documents_of, lines_of, short_lines
from ..store.run import StoredRun

# Of a sentence that runs on for pages, so many characters on each side.
CONTEXT = 1000
_SORTED_BY = 60


def concordance(run: StoredRun, uses: Uses) -> list[dict[str, Any]]:
    columns = uses.columns
    lines = lines_at(run, *(columns[name] for name in ("token_id", "sentence_id", "word_start", "word_end")))
    for name in (name for name in ANNOTATIONS if name in columns and name in ("lemma", "pos", "deprel")):
        for line, value in zip(lines, columns[name].tolist(), strict=True):
            line["fields"] += [(name, value)] * (value is not None)
    return lines


def lines_at(run: StoredRun, tokens: Rows, sentences: Rows, starts: Rows, ends: Rows) -> list[dict[str, Any]]:
    documents, sides = documents_of(run, sentences), short_lines(run, sentences, starts, ends, CONTEXT)
    fields = [
        [(name, text) for name, value in record.items() if (text := value_text(value))]
        for record in documents.records
    ]
    return [
        {"token": token, "left": left, "word": word, "right": right}
        | {"document": documents.names[at], "fields": list(fields[at])}
        for token, at, left, word, right in zip(tokens.tolist(), documents.places, *sides, strict=True)
    ]


def sorted_places(run: StoredRun, uses: Uses, side: Literal["left", "right"]) -> list[int]:
    """Alphabetically, by the words on that side from the nearest outwards."""
    sentences, starts, ends = (uses.columns[name] for name in ("sentence_id", "word_start", "word_end"))
    left, _, right = lines_of(run, sentences, starts, ends, _SORTED_BY)
    texts, step = (left, -1) if side == "left" else (right, 1)
    keys = np.array([" ".join(text.casefold().split()[::step]) for text in texts], object)
    places: list[int] = np.argsort(keys, kind="stable").tolist()
    return places

"""Example sentences for the words of a table in the report. The same ones are drawn each time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from ..query.concordance import lines_of
from ..query.finding import find
from ..query.occurrences import Occurrences
from ..query.request import word_key
from ..query.sampling import draw
from ..report.blocks import SIDE, Line, LineFinder
from ..store.run import StoredRun

SHOWN = 4
_DRAWN = """
    SELECT query, unnest(place) FROM (
        SELECT query, unnest(arg_min({{{fields}}}, {draw}, {shown})) AS place FROM {source} GROUP BY query
    ) ORDER BY place.sentence_id, place.word_start
"""


def of_words(
    run: StoredRun, *, key: str | None = None, unit: str | None = None, date_format: str | None = None
) -> LineFinder:
    """Return a function that finds examples of words, as `key` and `unit` define them."""

    def examples(words: list[str]) -> dict[str, list[Line]]:
        drawn = _drawn(find(run, words, key=key, unit=unit, date_format=date_format))
        lines = by_name(run, [word_key(run, word) for word in drawn["query"].to_pylist()], drawn)
        return {word: lines.get(word_key(run, word), [])[:SHOWN] for word in words}

    return examples


def of_pieces(run: StoredRun) -> LineFinder:
    """Return a function that finds examples of word pieces. Special tokens have none."""

    def examples(pieces: list[str]) -> dict[str, list[Line]]:
        drawn = _drawn(find(run, pieces, unit="pieces", where="NOT word.special"))
        return by_name(run, drawn["query"].to_pylist(), drawn)

    return examples


def lines_for(run: StoredRun, places: pa.Table | Mapping[str, Any]) -> list[Line]:
    """Return a line for each row of `places`, which has `sentence_id`, `word_start` and `word_end`."""
    rows = pa.table({name: places[name] for name in ("sentence_id", "word_start", "word_end")})
    return [Line.of(*sides) for sides in lines_of(run, rows, SIDE + 1).T]


def by_name(
    run: StoredRun, names: Iterable[str], places: pa.Table | Mapping[str, Any]
) -> dict[str, list[Line]]:
    """Return those lines under the name that each row has."""
    lines = defaultdict(list)
    for name, line in zip(names, lines_for(run, places), strict=True):
        lines[name].append(line)
    return dict(lines)


def _drawn(uses: Occurrences) -> pa.Table:
    """Draw for each word the uses that `sample` would, in one query for all the words."""
    base = uses.request.base
    fields = ", ".join(f"{name}: {base[name]}" for name in ("sentence_id", "word_start", "word_end"))
    with uses.request.reading(*base.values()) as cursor:
        query = _DRAWN.format(fields=fields, draw=draw("token_id", 0), shown=SHOWN, source=cursor.source)
        return cursor.table(query)

"""A few sentences for each word of a table in the report. The same ones are drawn each time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..query.old_lines import lines_of
from ..query.old_selection import matches
from ..report.blocks import SIDE, Line, LineFinder
from ..store.run import StoredRun
from ..store.word_types import read_types
from .groupings import Items
from .occurrences import run_key

SHOWN = 4
_PIECES = """
    SELECT type, sentence_id, char_start AS word_start, char_end AS word_end FROM tokens
    WHERE token_id IN (SELECT unnest($rows::BIGINT[])) AND NOT special ORDER BY token_id
"""


def of_pieces(run: StoredRun) -> LineFinder:
    def find(pieces: list[str]) -> dict[str, list[Line]]:
        rng, rows = np.random.default_rng(0), []
        for type_id in map(read_types(run).id_of.__getitem__, pieces):
            start, stop = run.offsets.read(type_id, type_id + 2).tolist()
            drawn = start + rng.choice(stop - start, min(SHOWN, stop - start), replace=False)
            rows += run.index("row").gather(drawn).tolist()
        found = run.database.columns(_PIECES, {"rows": rows})
        return by_name(run, found["type"], found)

    return find


def of_items(run: StoredRun, items: Items) -> LineFinder:
    def find(words: list[str]) -> dict[str, list[Line]]:
        # Each word's first use, then each one's second, and so on.
        key = f"match_key({items.key.sql}, {run.provenance['lowercases']})"
        order = f"row_number() OVER (PARTITION BY {key} ORDER BY hash(token_id)), token_id"
        selection = replace(items.selection(run, words), limit=SHOWN * len(words))
        found = matches(run, selection, f"{key} AS _key, sentence_id, word_start, word_end", order=order)
        lines = by_name(run, found["_key"], found)
        return {word: lines.get(run_key(run, word), [])[:SHOWN] for word in words}

    return find


def lines_for(run: StoredRun, found: Mapping[str, Any]) -> list[Line]:
    """`found` has the columns `sentence_id`, `word_start` and `word_end`."""
    sides = lines_of(run, found["sentence_id"], found["word_start"], found["word_end"], SIDE + 1)
    return [Line.of(*one) for one in sides.T]


def by_name(run: StoredRun, names: Iterable[str], found: Mapping[str, Any]) -> dict[str, list[Line]]:
    lines = defaultdict(list)
    for name, line in zip(names, lines_for(run, found), strict=True):
        lines[name].append(line)
    return dict(lines)

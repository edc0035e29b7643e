"""What a word in a table of the report leads to: a sample of its uses, with their groups and a small map.

The same uses are drawn each time. All the words of a table are drawn in one query.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import DamageError
from ..query.concordance import lines_of
from ..query.finding import find, find_studied
from ..query.groups import Groups
from ..query.numerics import Floats, unit
from ..query.occurrences import Occurrences
from ..query.options import RAW, OccurrenceOptions
from ..query.request import word_key
from ..query.sampling import draw
from ..query.space import model_space, word_space
from ..report.blocks import SIDE, Example, ExampleFinder, Examples, Line, Mark
from ..store.run import StoredRun
from ..wording import in_space, percent
from .maps.scatter import Colouring, colour_groups

Settings = Mapping[str, Any]

# The uses on one word's map. Each carries its sentence, so this decides the size of the report.
DRAWN = 60
_LEAST_FOR_A_MAP = 3
# Unit vectors that vary less than this are one vector, rounded in different batches.
_NO_VARIANCE = 1e-6
# Each group gives its first use before any gives its second, so that a small group is seen too.
_IN_TURN = """
    WITH uses AS (SELECT query, {{{fields}}} AS place, {value} AS _value, {draw} AS _draw FROM {source}),
    groups AS (SELECT unnest($_values::VARCHAR[]) AS _value, unnest($_codes::BIGINT[]) AS _code),
    drawn AS (
        SELECT query, _code, unnest(arg_min({{place: place, draw: _draw}}, _draw, {drawn})) AS use
        FROM uses JOIN groups USING (_value) GROUP BY query, _code
    ),
    turns AS (SELECT *, row_number() OVER (PARTITION BY query, _code ORDER BY use.draw) AS turn FROM drawn)
    SELECT unnest(use.place) FROM turns
    QUALIFY row_number() OVER (PARTITION BY query ORDER BY turn, use.draw) <= {drawn} ORDER BY turn, use.draw
"""


def of_words(run: StoredRun, settings: Settings) -> ExampleFinder:
    """Return a function that finds examples of words, as a result with these settings saw them.

    The settings' `field` and `bins`, if any, give the groups.
    """

    def examples(words: list[str]) -> dict[str, Examples]:
        uses = studied_uses(run, words, settings)
        groups = uses.groupby(settings["field"], settings.get("bins")) if settings.get("field") else None
        drawn = _drawn(uses, groups)
        marks = marks_of(colour_groups(replace(groups, uses=drawn))) if groups and len(drawn) else None
        keys = [word_key(run, word) for word in drawn["query"]]
        found = by_name(run, keys, drawn.table, settings, marks, settings.get("field") or "")
        return {word: found[word_key(run, word)] for word in words if word_key(run, word) in found}

    return examples


def of_pieces(run: StoredRun, layer: int, space: str = RAW) -> ExampleFinder:
    """Return a function that finds examples of word pieces. Special tokens have none."""

    def examples(pieces: list[str]) -> dict[str, Examples]:
        drawn = _drawn(find(run, pieces, unit="pieces", where="NOT word.special"), None)
        settings = {"layer": layer, "space": space, "unit": "pieces"}
        return by_name(run, drawn["query"].tolist(), drawn.table, settings)

    return examples


def studied_uses(run: StoredRun, words: Sequence[str], settings: Settings) -> Occurrences:
    """Find the uses of these words that a result with these settings is about."""
    chosen = {name: settings.get(name) for name in ("key", "unit", "where", "date_format")}
    return find_studied(run, words, OccurrenceOptions(**chosen))


def lines_for(run: StoredRun, places: pa.Table | Mapping[str, Any]) -> list[Line]:
    """Return a line for each row of `places`, which has `sentence_id`, `word_start` and `word_end`."""
    rows = pa.table({name: places[name] for name in ("sentence_id", "word_start", "word_end")})
    return [Line.of(*sides) for sides in lines_of(run, rows, SIDE + 1).T]


def marks_of(colouring: Colouring) -> list[Mark]:
    """Return the mark of each use that a colouring is of."""
    marks = []
    for code in colouring.codes:
        place = colouring.style_of[code]
        style = colouring.styles[place]
        marks.append(Mark(place, style.name, style.colour, style.marker, colouring.values[code]))
    return marks


def by_name(
    run: StoredRun,
    names: Sequence[str],
    places: pa.Table,
    settings: Settings,
    marks: Sequence[Mark] | None = None,
    grouped_by: str = "",
) -> dict[str, Examples]:
    """Gather uses under the name that each has, and map each name's in the space that the settings give.

    `places` has `token_id` and `token_count`, and the columns that `lines_for` needs.
    """
    if not names:
        return {}
    lines = lines_for(run, places)
    rows_of = defaultdict(list)
    for row, name in enumerate(names):
        rows_of[name].append(row)
    transform = settings.get("space") or RAW
    make_space = model_space if settings.get("unit") == "pieces" else word_space
    try:
        space = make_space(run, settings["layer"], settings.get("pool"), transform)
        vectors = unit(space.at(places["token_id"].to_numpy(), places["token_count"].to_numpy()))
    except DamageError:  # the tables and the sentences can be whole while the vectors are not
        vectors = None
    found = {}
    for name, rows in rows_of.items():
        points, share = (None, 0.0) if vectors is None else _flattened(vectors[rows])
        if vectors is None:
            remark = "There is no map, since the stored vectors are damaged."
        elif points is None:
            remark = "There is no map, since these uses are too few or all alike."
        else:
            remark = (
                f"Uses that the model treats alike lie together. The map is of layer {settings['layer']}"
                f"{in_space(transform)}, and shows {percent(share)} of how these uses differ."
            )
        examples = []
        for at, row in enumerate(rows):
            point = None if points is None else (float(points[at, 0]), float(points[at, 1]))
            examples.append(Example(lines[row], marks[row] if marks else None, point))
        found[name] = Examples(examples, remark, grouped_by)
    return found


def _flattened(vectors: Floats) -> tuple[Floats | None, float]:
    """Return a few vectors' first two principal components, and the share of the variance that they hold.

    The points fit a square from 0 to 1, with one scale for both axes. There are none if nothing varies.
    """
    centred = vectors - vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    if len(vectors) < _LEAST_FOR_A_MAP or variances.sum() < _NO_VARIANCE * len(vectors):
        return None, 0.0
    points = axes[:, [-1, -2]] * np.sqrt(variances[[-1, -2]].clip(0))
    # A direction's sign is arbitrary, and would mirror the map from one machine to the next.
    points *= np.sign(points[np.abs(points).argmax(axis=0), [0, 1]])
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    share = min(float(variances[-2:].sum() / variances.sum()), 1.0)
    return 0.5 + (points - middle) / np.ptp(points, axis=0).max(), share


def _drawn(uses: Occurrences, groups: Groups[Occurrences] | None) -> Occurrences:
    """Draw each word's uses at random, from its groups in turn. A use that is in no group is left out."""
    base = uses.request.base
    value, values, codes = "''", [""], [0]
    if groups is not None:
        value = groups.grouping.sql
        values, codes = groups.places["value"].to_pylist(), groups.places["code"].to_pylist()
    fields = ", ".join(f"{name}: {sql}" for name, sql in base.items())
    with uses.request.reading(*base.values(), value) as cursor:
        query = _IN_TURN.format(
            fields=fields, value=value, draw=draw("token_id", 0), drawn=DRAWN, source=cursor.source
        )
        return replace(uses, held=cursor.table(query, _values=values, _codes=codes))

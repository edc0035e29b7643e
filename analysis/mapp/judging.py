"""Gives each prediction its sense and verdict, and lists the words that no lexicon has judged."""

from collections import defaultdict
from typing import Any

import duckdb
import pyarrow as pa

from ...inputs.probes.lexicon import Lexicon, Question
from ...inputs.probes.probe import NEITHER, UNJUDGED, folded

_CASES = "SELECT DISTINCT focus, word, sense_a, sense_b, pair_id IS NOT NULL AS paired FROM predictions"
_JUDGED = """
SELECT p.* EXCLUDE (sense, verdict, place), v.sense, v.verdict
FROM predictions p JOIN verdicts v
  ON p.focus = v.focus AND p.word = v.word AND (p.pair_id IS NOT NULL) = v.paired
 AND p.sense_a IS NOT DISTINCT FROM v.sense_a AND p.sense_b IS NOT DISTINCT FROM v.sense_b
ORDER BY p.place
"""
_SENSES = "SELECT DISTINCT focus, sense FROM mapp_probes WHERE sense IS NOT NULL"
_OPEN_WORDS = """
SELECT focus, word, list_sort(list_distinct(list(frame)))[:3]
FROM mapp_predictions JOIN (SELECT probe_id, frame FROM mapp_probes) USING (probe_id)
WHERE 'unjudged' IN (sense, verdict) AND rank <= $top
GROUP BY ALL
"""
_VERDICTS: dict[tuple[bool | None, ...], str] = {
    (True,): "correct",
    (False,): "wrong",
    (True, False): "a",
    (False, True): "b",
    (True, True): "both",
    (False, False): NEITHER,
}


def verdict_on(lexicon: Lexicon, focus: str, word: str, *wanted: str | None) -> tuple[str, str | None]:
    """A word's sense, and the verdict on it, where one sense is `wanted` or a pair's two are."""
    judgement = lexicon.judge(focus, word)
    named = [sense for sense in wanted if sense]
    has = tuple(judgement.has(sense) if judgement else None for sense in named)
    if judgement and judgement.senses:
        sense = next((one for one in named if one in judgement.senses), min(judgement.senses))
    else:
        sense = NEITHER if judgement and None not in has else UNJUDGED
    if len(named) < len(wanted):
        return sense, None
    if None in has:
        return sense, UNJUDGED
    return sense, _VERDICTS[has]


def judge(predictions: Any, lexicon: Lexicon) -> Any:
    """The same Arrow table with `sense` and `verdict` filled in. Each distinct case is looked up once."""
    with duckdb.connect() as connection:
        places = pa.array(range(len(predictions)), pa.int64())
        connection.register("predictions", predictions.append_column("place", places))
        cases: Any = connection.sql(_CASES).to_arrow_table()
        found = [
            verdict_on(
                lexicon, case["focus"], case["word"], case["sense_a"], *[case["sense_b"]] * case["paired"]
            )
            for case in cases.to_pylist()
        ]
        for name, column in zip(("sense", "verdict"), zip(*found, strict=True), strict=True):
            cases = cases.append_column(name, pa.array(column, pa.string()))
        connection.register("verdicts", cases)
        judged: Any = connection.sql(_JUDGED).to_arrow_table()
    return judged.select(predictions.column_names)


def questions(connection: duckdb.DuckDBPyConnection, lexicon: Lexicon, top: int) -> list[Question]:
    """The unjudged words down to rank `top`, for each focus that the probes or the lexicon give a sense."""
    senses = defaultdict(set, {focus: set(known) for focus, known in lexicon.senses.items()})
    for focus, sense in connection.execute(_SENSES).fetchall():
        senses[folded(focus)].add(sense)
    frames: dict[tuple[str, str], set[str]] = {}
    for focus, word, found in connection.execute(_OPEN_WORDS, {"top": top}).fetchall():
        frames.setdefault((folded(focus), word), set()).update(found)
    return [
        Question(focus, word, " / ".join(sorted(found)[:3]), tuple(sorted(senses[focus])))
        for (focus, word), found in frames.items()
        if senses[focus]
    ]

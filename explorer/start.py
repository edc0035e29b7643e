"""The start page: what the run is, and its ranked lists of words."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from ..analysis.change.tables import FOUND
from ..analysis.groupings import find_items
from ..analysis.label.current import labelled_words
from ..analysis.maps.uses import Term, latest_change, term_of
from ..encoder.source import ENCODER
from ..errors import DamageError
from ..report.numbers import number
from ..sql.fields import metadata_fields
from ..store.description import warnings
from ..store.manifests import Contents
from ..store.run import StoredRun
from .suggestions import vocabulary

Row = dict[str, Any]

_LISTED, _LEAST_TOKENS = 12, 10
_CHANGED = f"FROM changed_words ORDER BY rank LIMIT {_LISTED}"
_LOWEST = f"""
    SELECT layer, type, tokens, {{score}} AS score FROM {{table}}
    WHERE layer = (SELECT max(layer) FROM {{table}}) AND tokens >= {_LEAST_TOKENS} AND score NOT NULL
        AND regexp_matches(ltrim(type, 'Ġ▁'), '\\p{{{{L}}}}')
    ORDER BY score, type_id LIMIT {_LISTED}
"""
_COUNTS = "SELECT text, count FROM {table} WHERE kind = 'word' AND text IN (SELECT unnest($texts::TEXT[]))"
_FREQUENT = f"""
    SELECT text, count FROM {{table}} WHERE kind = 'word' AND regexp_matches(text, '^\\p{{{{L}}}}')
    ORDER BY strlen(text) < 4, count DESC, text LIMIT {_LISTED}
"""
_CLUSTERED = "SELECT word, layer, clusters FROM sense_words ORDER BY word, layer LIMIT 200"
_LABELLED = """
    SELECT word, count(*) AS count FROM given_labels WHERE word NOT NULL GROUP BY word ORDER BY word LIMIT 200
"""


def overview(run: StoredRun) -> Row:
    model, counts = run.provenance["model"], run.provenance["counts"]
    return {
        "model": model["name"],
        "corpus": ", ".join(run.provenance["corpus"]),
        "counts": {"pieces": run.header.tokens} | {name: counts[name] for name in ("sentences", "documents")},
        "layers": run.layers,
        "depth": model["depth"],
        "masked": run.model_kind == ENCODER,
        "warnings": [*warnings(run), *filter(None, [run.contents().staleness])],
    }


def ranked_lists(run: StoredRun) -> list[Row]:
    """One without `rows` has the `command` that computes it, or its `damage`."""
    path, field = shlex.quote(str(run.location)), shlex.quote(next(iter(metadata_fields(run)), "document"))
    kinds = (
        ("Most changed", _changed, f"bertspace change {path} --by {field}"),
        ("Least coherent", _least_coherent, f"bertspace analyze {path}"),
        ("Most context-bound", _context_bound, f"bertspace geometry {path}"),
        ("Frequent", _frequent, None),
        ("Clustered", _clustered, None),
        ("Labelled", _labelled, None),
    )
    lists = []
    for title, make, command in kinds:
        try:
            lists.append({"title": title, "command": command} | make(run))
        except DamageError as error:
            lists.append({"title": title, "about": "", "rows": [], "damage": str(error)})
    return [one for one in lists if one["rows"] or one.get("command") or one.get("damage")]


def _row(term: Term, *cells: str, text: str | None = None, **view: Any) -> Row:
    return {"term": vars(term), "text": text or term.text, "cells": cells, "view": view}


def _changed(run: StoredRun) -> Row:
    about = "Words whose use differs most between periods, genres or other groups of documents."
    if not (result := latest_change(run)):
        return {"about": about, "rows": []}
    found = run.new_database(Contents({result.name: result})).rows(_CHANGED)
    items = find_items(run, result.options["unit"], result.options["key"])
    rows = [
        _row(
            term_of(items, row["word"]),
            f"{row['group_a']} / {row['group_b']}",
            _score(row["score"]) + " *" * (row["q_value"] is not None and row["q_value"] < FOUND),
            layer=row["layer"],
            colour=row["field"],
        )
        for row in found
    ]
    if found:
        about = (
            f"Words that differ most by {found[0]['field']}, in layer {found[0]['layer']}. A star marks "
            f"a difference that chance does not explain (q below {FOUND})."
        )
    return {"about": about, "headings": ["between", "score"], "rows": rows}


def _least_coherent(run: StoredRun) -> Row:
    about = (
        "Word pieces whose uses keep together least. Below 0, a use is typically nearer to another piece's "
        "average than to its own."
    )
    rows = list(_lowest(run, "type_cohesion", "loo_mean_silhouette"))
    return {"about": about, "headings": ["uses", "silhouette"], "rows": rows}


def _context_bound(run: StoredRun) -> Row:
    about = "Word pieces that the context changes most. At 1, all uses would have the same vector."
    rows = list(_lowest(run, "self_similarity", "self_similarity"))
    return {"about": about, "headings": ["uses", "self-similarity"], "rows": rows}


def _lowest(run: StoredRun, table: str, score: str) -> Iterator[Row]:
    """A piece leads to its word only if the two have the same occurrences."""
    found = run.database.rows(_LOWEST.format(table=table, score=score))
    texts = [re.sub("^[Ġ▁]", "", row["type"]) for row in found]
    words = run.database.rows(_COUNTS.format(table=vocabulary(run)), {"texts": texts})
    for row, text in zip(found, texts, strict=True):
        whole = {"text": text, "count": row["tokens"]} in words
        term = Term("word", text) if whole else Term("piece", row["type"])
        yield _row(term, number(row["tokens"]), _score(row["score"]), text=text, layer=row["layer"])


def _frequent(run: StoredRun) -> Row:
    found = run.database.rows(_FREQUENT.format(table=vocabulary(run)))
    rows = [_row(Term("word", row["text"]), number(row["count"])) for row in found]
    return {"about": "The commonest words, the shortest aside.", "headings": ["uses"], "rows": rows}


def _clustered(run: StoredRun) -> Row:
    rows = [
        _row(
            Term("word", row["word"]),
            str(row["layer"]),
            str(row["clusters"]),
            layer=row["layer"],
            colour=f"cluster.{row['layer']}",
        )
        for row in run.database.rows(_CLUSTERED)
    ]
    about = "Words whose uses have been sorted into clusters."
    return {"about": about, "headings": ["layer", "clusters"], "rows": rows}


def _labelled(run: StoredRun) -> Row:
    found = run.database.rows(_LABELLED)
    words = labelled_words(run) if found else {}
    counts = [(words[row["word"]], row["count"]) for row in found if row["word"] in words]
    rows = [_row(term_of(find_items(run, *word.scheme), word.value), number(count)) for word, count in counts]
    return {"about": "Words whose senses you have labelled.", "headings": ["labels"], "rows": rows}


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}".replace("-", "−")

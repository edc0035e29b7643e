"""The start page: what the run is, and its ranked lists of whole words."""

import re
import shlex
from dataclasses import asdict
from typing import Any

from ..analysis.change.tables import FOUND, SIZES
from ..analysis.label.current import labelled_words
from ..analysis.senses.entry import OF_KIND
from ..analysis.senses.tables import RANKING, inventories, row_key
from ..encoder.architecture import ENCODER
from ..errors import DamageError
from ..query.columns import word_layer
from ..query.finding import find
from ..query.options import WordOptions
from ..query.request import SPELLING, word_name
from ..report.facts import Facts
from ..report.numbers import number
from ..sql.corpus_size import is_sample, sample_note
from ..sql.fields import metadata_fields
from ..store.description import model_name, warnings
from ..store.manifests import Contents
from ..store.run import StoredRun
from .senses import PERIODS, time_field
from .terms import Term, kind_of, way_of

Row = dict[str, Any]

_RANKED, _MOST_LISTED, _PIECES_READ = 12, 200, 400
_PERIODS_COMPARED, _SENSES_NAMED = 2, 2
_CHANGED = f"""
    SELECT *, count(*) FILTER (stands_out) OVER () AS standing FROM changed_words
    ORDER BY coalesce(stands_out, false) DESC, rank LIMIT {_RANKED}
"""
_AMBIGUOUS = f"""
    WITH names AS (
        SELECT word, list(name ORDER BY sense) AS names FROM sense_clusters WHERE {OF_KIND} GROUP BY word
    )
    FROM sense_words JOIN names USING (word) WHERE {OF_KIND} AND clusters > 1
    ORDER BY {RANKING} LIMIT {_RANKED}
"""


def overview(run: StoredRun, options: WordOptions) -> Row:
    """Describe the run, and say what the explorer's options have the page open on."""
    model, counts = run.provenance["model"], run.provenance["counts"]
    kind = kind_of(run, (options.unit, options.key), options)
    cautions = [run.contents().staleness, sample_note(run) if is_sample(run) else None]
    return {
        "model": model_name(model),
        "corpus": ", ".join(run.provenance["corpus"]),
        "counts": {"pieces": run.header.tokens} | {name: counts[name] for name in ("sentences", "documents")},
        "layers": run.layers,
        "depth": model["depth"],
        "masked": run.model_kind == ENCODER and not run.pools_targets,
        "warnings": [*warnings(run), *filter(None, cautions)],
        "layer": word_layer(run, options.layer),
        "kind": kind,
        "terms": [asdict(Term(kind, word)) for word in options.words],
    }


def ranked_lists(run: StoredRun, options: WordOptions) -> list[Row]:
    """Return the lists. `key` explains a list's scores.

    One that is not computed has the `command` that does so, and one that cannot be read has its `damage`.
    """
    path = shlex.quote(str(run.location))
    if time := time_field(run, options.date_format):
        by = f"--by {shlex.quote(time)} --bins {_PERIODS_COMPARED}"
        dated = f" --by {shlex.quote(time)} --bins {PERIODS}"
    else:
        by, dated = f"--by {shlex.quote(next(iter(metadata_fields(run)), 'document'))}", ""
    kinds = (
        ("Words that stand out", _changed, f"bertspace change {path} {by}"),
        ("Most ambiguous", _ambiguous, f"bertspace senses {path}{dated}"),
        ("Frequent", _frequent, None),
        ("Least coherent", _least_coherent, f"bertspace analyze {path}"),
        ("Most context-bound", _context_bound, f"bertspace geometry {path}"),
        ("Clustered", _clustered, None),
        ("Labelled", _labelled, None),
    )
    facts = Facts(run, run.contents())
    lists: list[Row] = []
    for title, make, command in kinds:
        if run.pools_targets and make in (_least_coherent, _context_bound, _frequent):
            continue  # their words and pieces have no vectors
        try:
            made = make(facts, options)
        except DamageError as error:
            lists.append({"title": title, "about": "", "rows": [], "damage": str(error)})
            continue
        if made["rows"] or command:
            lists.append({"title": title, "command": command} | made)
    return lists


def _row(term: Term, *cells: str, **view: Any) -> Row:
    """Make a list's row, which leads to the map of this term in this `view`."""
    return {"term": asdict(term), "text": term.text, "cells": cells, "view": view}


def _changed(facts: Facts, options: WordOptions) -> Row:
    """List the latest result of `change`. One of the whole vocabulary comes before one of named words."""
    results = [result for result in facts.results_of("change") if result.options["unit"] != "pieces"]
    about = "Words whose use differs most between periods, genres or other groups of documents."
    if not results:
        return {"about": about, "rows": []}
    latest = max(results, key=lambda result: (result.options["scope"] == "all", result.created))
    kind = kind_of(facts.run, way_of(latest.options), options)
    ranked = Facts(facts.run, Contents({latest.name: latest})).rows(_CHANGED)
    if not ranked:
        return {"about": f"{about} No word had enough uses to be compared.", "rows": [], "command": None}
    standing = [row for row in ranked if row["stands_out"]]
    field = ranked[0]["field"]
    pairs = {(row["group_a"], row["group_b"]) for row in standing or ranked}
    # Where every word has the same two groups, they are named once.
    between = "between {} and {}".format(*next(iter(pairs))) if len(pairs) == 1 else f"by {field}"
    if standing:
        about = (
            f"Their use differs {between} more than chance explains, and more than comparable words' does."
        )
        if ranked[0]["standing"] > len(standing):
            about += f" These are the first {len(standing)} of {ranked[0]['standing']:,}."
    elif latest.options["scope"] == "all":
        about = f"No word stands out {between}. These come closest, and may be no more than chance."
    else:
        about = f"Of the words that were named, none stands out {between}."
    headings = ["score", "q"] if len(pairs) == 1 else ["between", "score", "q"]
    rows = []
    for row in standing or ranked:
        cells = {
            "between": f"{row['group_a']} / {row['group_b']}",
            "score": _score(row["score"]),
            "q": _q_value(row["q_value"]),
        }
        term = Term(kind, row["word"])
        rows.append(_row(term, *(cells[name] for name in headings), layer=row["layer"], colour=row["field"]))
    key = (
        f"The score is how far apart the word's uses in the two groups are: 0 is no difference, "
        f"{SIZES['small']} a small one, and {SIZES['large']} a large one. With a q below {FOUND}, "
        "chance is an unlikely cause."
    )
    return {"about": about, "key": key, "headings": headings, "rows": rows}


def _ambiguous(facts: Facts, options: WordOptions) -> Row:
    """List the top of the inventory of senses: that of the explorer's layer, or else the latest."""
    about = (
        "Words whose uses fall most clearly into several senses, with the model's names for the main ones."
    )
    results = [result for result in inventories(facts.results) if result.options["unit"] != "pieces"]
    if not results:
        return {"about": about, "rows": []}
    layer = word_layer(facts.run, options.layer)
    settings = max(results, key=lambda result: (result.options["layer"] == layer, result.created)).options
    kind = kind_of(facts.run, way_of(settings), options)
    rows = []
    for row in facts.rows(_AMBIGUOUS, **row_key(settings)):
        cells = str(row["clusters"]), _score(row["ambiguity"])
        first_words = dict.fromkeys(name.partition(",")[0] for name in row["names"] if name)
        names = " · ".join(list(first_words)[:_SENSES_NAMED])
        rows.append(_row(Term(kind, row["word"]), *cells, layer=row["layer"]) | {"gloss": names})
    if not rows:
        return {
            "about": "The model finds one sense in each word that was studied.",
            "rows": [],
            "command": None,
        }
    key = (
        "The score is 0 for a word with one sense, and highest where two senses are both very unlike "
        "and both common. It only ranks the words: read a word's lines before you trust its senses."
    )
    return {"about": about, "key": key, "headings": ["senses", "score"], "rows": rows}


def _least_coherent(facts: Facts, options: WordOptions) -> Row:
    about = "Words whose uses keep together least."
    key = (
        "The score goes from −1 to 1. Below 0, a typical use is more like some other word than like the "
        "other uses of its own."
    )
    rows = _whole_words(facts, "least_coherent", "loo_mean_silhouette")
    return {"about": about, "key": key, "headings": ["uses", "score"], "rows": rows}


def _context_bound(facts: Facts, options: WordOptions) -> Row:
    about = "Words that their sentence changes most."
    key = (
        "The score is how alike two uses of the word are on average. At 1, the sentence makes no difference."
    )
    rows = _whole_words(facts, "context_bound", "self_similarity")
    return {"about": about, "key": key, "headings": ["uses", "score"], "rows": rows}


def _whole_words(facts: Facts, query: str, score: str) -> list[Row]:
    """List the first of a query's pieces that are whole words wherever they occur, and so score a word."""
    found = facts.named(query, limit=_PIECES_READ)
    # Some tokenizers mark the beginning of a word.
    texts = [row.get("word") or re.sub("^[Ġ▁](?=.)", "", row["type"]) for row in found]
    spelt = [text for text in texts if text.isalpha()]
    if not spelt:
        return []
    counts = find(facts.run, spelt, unit="words").groupby("word.word").sizes
    rows = [
        _row(Term("word", text), number(row["tokens"]), _score(row[score]), layer=facts.layer)
        for row, text in zip(found, texts, strict=True)
        if counts.get(word_name(facts.run, text)) == row["tokens"]
    ]
    return rows[:_RANKED]


def _frequent(facts: Facts, options: WordOptions) -> Row:
    found = facts.named("frequent_words", limit=_RANKED)
    rows = [_row(Term("word", row["word"]), number(row["count"])) for row in found]
    place = " in the sample's ordinary sentences" if is_sample(facts.run) else ""
    return {"about": f"The commonest words{place}.", "headings": ["uses"], "rows": rows}


def _clustered(facts: Facts, options: WordOptions) -> Row:
    """List the words that were clustered by name."""
    rows = []
    named = "FROM sense_words WHERE of_inventory IS NULL"
    for row in facts.rows(f"{named} ORDER BY word, layer, word_key LIMIT {_MOST_LISTED}"):
        way = "targets" if row["of_targets"] else "words", row["word_key"] or SPELLING
        term, layer = Term(kind_of(facts.run, way, options), row["word"]), row["layer"]
        rows.append(_row(term, str(layer), str(row["clusters"]), layer=layer, colour=f"cluster.{layer}"))
    about = "Words whose senses are saved in the run."
    return {"about": about, "headings": ["layer", "senses"], "rows": rows}


def _labelled(facts: Facts, options: WordOptions) -> Row:
    rows = []
    for _, word in sorted(labelled_words(facts.run).items())[:_MOST_LISTED]:
        term = Term(kind_of(facts.run, word.scheme, options), word.value)
        rows.append(_row(term, number(len(word.examples))))
    return {"about": "Words whose senses you have labelled.", "headings": ["labels"], "rows": rows}


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}".replace("-", "−")


def _q_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else _score(value)

"""The start page: what the run is, and its ranked lists of words, which are those of the named queries."""

import re
import shlex
from dataclasses import asdict
from typing import Any

from ..analysis.label.current import labelled_words
from ..analysis.senses.tables import RANKING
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
from .terms import Term, kind_of, way_of

Row = dict[str, Any]

_RANKED, _MOST_LISTED = 12, 200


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
    """Return the lists. One without `rows` has the `command` that computes it, or its `damage`."""
    path = shlex.quote(str(run.location))
    field = shlex.quote(next(iter(metadata_fields(run)), "document"))
    kinds = (
        ("Most changed", _changed, f"bertspace change {path} --by {field}"),
        ("Least coherent", _least_coherent, f"bertspace analyze {path}"),
        ("Most context-bound", _context_bound, f"bertspace geometry {path}"),
        ("Frequent", _frequent, None),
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


def _row(term: Term, *cells: str, text: str | None = None, **view: Any) -> Row:
    """Make a list's row, which leads to the map of this term in this `view`."""
    return {"term": asdict(term), "text": text or term.text, "cells": cells, "view": view}


def _changed(facts: Facts, options: WordOptions) -> Row:
    """List the latest result of `change`. One of the whole vocabulary comes before one of named words."""
    about = "Words whose use differs most between periods, genres or other groups of documents."
    results = facts.results_of("change")
    if not results:
        return {"about": about, "rows": []}
    latest = max(results, key=lambda result: (result.options["scope"] == "all", result.created))
    kind = kind_of(facts.run, way_of(latest.options), options)
    rows = []
    for row in Facts(facts.run, Contents({latest.name: latest})).named("most_changed", limit=_RANKED):
        star = " *" if row["stands_out"] else ""
        cells = f"{row['group_a']} / {row['group_b']}", _score(row["score"]) + star
        rows.append(_row(Term(kind, row["word"]), *cells, layer=row["layer"], colour=row["field"]))
        about = (
            f"Words that differ most by {row['field']}, in layer {row['layer']}. A star marks a word that "
            "differs more than chance would make it, and more than comparable words do."
        )
    return {"about": about, "headings": ["between", "score"], "rows": rows}


def _least_coherent(facts: Facts, options: WordOptions) -> Row:
    about = (
        "Word pieces whose uses keep together least. Below 0, a use is typically nearer to another piece's "
        "average than to that of its own piece's other uses. The paper's form counts the use itself too."
    )
    rows = _of_pieces(facts, "least_coherent", "loo_mean_silhouette", "mean_silhouette")
    return {"about": about, "headings": ["uses", "silhouette", "paper's"], "rows": rows}


def _context_bound(facts: Facts, options: WordOptions) -> Row:
    about = "Words of one piece that the context changes most. At 1, all uses would have the same vector."
    rows = _of_pieces(facts, "context_bound", "self_similarity")
    return {"about": about, "headings": ["uses", "self-similarity"], "rows": rows}


def _of_pieces(facts: Facts, query: str, *scores: str) -> list[Row]:
    """List a query's pieces. One leads to its word only if the two have as many occurrences."""
    found = facts.named(query, limit=_RANKED)
    if not found:
        return []
    # Some tokenizers mark the beginning of a word.
    texts = [row.get("word") or re.sub("^[Ġ▁](?=.)", "", row["type"]) for row in found]
    words = find(facts.run, [text for text in texts if text.isalpha()], unit="words")
    counts = words.groupby("word.word").sizes
    rows = []
    for row, text in zip(found, texts, strict=True):
        is_word = counts.get(word_name(facts.run, text)) == row["tokens"]
        term = Term("word", text) if is_word else Term("piece", row["type"])
        cells = [_score(row[score]) for score in scores]
        rows.append(_row(term, number(row["tokens"]), *cells, text=text, layer=facts.layer))
    return rows


def _frequent(facts: Facts, options: WordOptions) -> Row:
    found = facts.named("frequent_words", limit=_RANKED)
    rows = [_row(Term("word", row["word"]), number(row["count"])) for row in found]
    place = " in the sample's ordinary sentences" if is_sample(facts.run) else ""
    return {"about": f"The commonest words{place}.", "headings": ["uses"], "rows": rows}


def _clustered(facts: Facts, options: WordOptions) -> Row:
    """List the words that were named, and then an inventory's most ambiguous ones."""
    rows = []
    order = f"if(of_inventory, NULL, word) NULLS LAST, {RANKING}"
    for row in facts.rows(f"FROM sense_words ORDER BY {order}, layer, word_key LIMIT {_MOST_LISTED}"):
        way = "targets" if row["of_targets"] else "words", row["word_key"] or SPELLING
        term, layer = Term(kind_of(facts.run, way, options), row["word"]), row["layer"]
        rows.append(_row(term, str(layer), str(row["clusters"]), layer=layer, colour=f"cluster.{layer}"))
    about = "Words whose uses have been sorted into clusters."
    return {"about": about, "headings": ["layer", "clusters"], "rows": rows}


def _labelled(facts: Facts, options: WordOptions) -> Row:
    rows = []
    for _, word in sorted(labelled_words(facts.run).items())[:_MOST_LISTED]:
        term = Term(kind_of(facts.run, word.scheme, options), word.value)
        rows.append(_row(term, number(len(word.examples))))
    return {"about": "Words whose senses you have labelled.", "headings": ["labels"], "rows": rows}


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}".replace("-", "−")

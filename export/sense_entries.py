"""Gathers what `senses` has stored into an entry for each word, as a dictionary has them."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.examples import lines_for
from ..analysis.senses.entry import fate
from ..analysis.senses.tables import FIRST, LAST, TYPICAL, inventories, row_key, word_results
from ..errors import InputError
from ..inputs.labels import GIVEN
from ..query.columns import word_layer
from ..query.concordance import stored_labels
from ..query.finding import find, settings_of
from ..query.request import SPELLING, word_key
from ..report.blocks import Line
from ..sql.corpus_size import is_sample
from ..store.run import StoredRun
from ..wording import counted, listed, percent
from .options import ExportOptions

Row = dict[str, Any]

_WORD_COLUMNS = ("word", "layer", "word_key", "of_targets")
_SAME_WORD = " AND ".join(f"chosen.{name} IS NOT DISTINCT FROM rows.{name}" for name in _WORD_COLUMNS)
# A table's rows for the chosen words, each with the number of its `entry`.
_OF_CHOSEN = f"SELECT chosen.entry, rows.* FROM {{table}} rows JOIN chosen ON {_SAME_WORD}"
_CHOSEN = """
    WITH chosen AS (
        SELECT unnest(from_json($chosen::JSON, '[{"entry": "INTEGER", "word": "VARCHAR", "layer": "INTEGER",
            "word_key": "VARCHAR", "of_targets": "BOOLEAN"}]'), recursive := true)
    )
"""
_EXAMPLES = f"""
    SELECT entry, sense, kind, field, token_id, word_start, word_end
    FROM ({_OF_CHOSEN.format(table="sense_examples")}) ORDER BY rank
"""
# For results of releases 1.0 and 1.1, which have no examples.
_NEAREST_TO_CENTRE = f"""
    SELECT entry, sense, '{TYPICAL}' AS kind, NULL AS field, token_id, word_start, word_end
    FROM ({_OF_CHOSEN.format(table="senses")})
    QUALIFY row_number() OVER (PARTITION BY entry, sense ORDER BY distance, token_id) <= 5
    ORDER BY distance, token_id
"""
_LABEL_COUNTS = f"""
    SELECT entry, sense, label, count(*) AS count
    FROM ({_OF_CHOSEN.format(table="senses")}) JOIN (SELECT token_id, label FROM labels) USING (token_id)
    GROUP BY ALL
"""
_DOCUMENTS = """
    SELECT sentence_id, documents.name FROM sentences JOIN documents USING (document_id)
    WHERE sentence_id IN (SELECT unnest($ids::JSON::BIGINT[]))
"""


class Example(NamedTuple):
    """A use that shows a sense. `given_label` is the label that a person has given this very use."""

    line: Line
    document: str
    token_id: int
    sentence_id: int
    start: int
    end: int
    given_label: str | None


class Attestation(NamedTuple):
    """A sense's first or last use, with its date."""

    date: str
    line: Line


class Share(NamedTuple):
    """A sense's share of the word's uses in one group, which is at this `place` in their order."""

    group: str
    place: int
    share: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Sense:
    """A cluster. `name` is the model's, and `label` the one that most of its uses have in the run, if any."""

    number: int
    name: str
    label: str | None
    uses: int
    share: float
    distinctness: float | None
    distinctness_in_words: str | None
    substitutes: Sequence[str]
    are_nearest_words: bool
    collocates: Sequence[str]
    examples: Sequence[Example]
    first: Attestation | None
    last: Attestation | None
    doubtful_uses: int
    status: str
    shares: Sequence[Share]
    of_sample: bool

    @property
    def summary(self) -> str:
        parts = [f"{counted(self.uses, 'use')} ({percent(self.share)})"]
        if self.first and self.last:
            span = " to ".join(dict.fromkeys([self.first.date, self.last.date]))
            outside = f" (and {counted(self.doubtful_uses, 'doubtful use')})" if self.doubtful_uses else ""
            parts.append(span + (" in the sample" if self.of_sample else "") + outside)
        if self.distinctness is not None:
            in_words = f" ({self.distinctness_in_words})" if self.distinctness_in_words else ""
            parts.append(f"distinctness {self.distinctness:.2f}{in_words}")
        return ", ".join(parts)


@dataclass(frozen=True)
class WordEntry:
    """A word's senses, with the `settings` of the result that has them. They are dated by `field`."""

    word: str
    settings: Mapping[str, Any]
    field: str | None
    is_labelled: bool
    senses: Sequence[Sense]

    @property
    def summary(self) -> str:
        settings = self.settings
        parts = [counted(sum(sense.uses for sense in self.senses), "use")]
        if any(sense.of_sample for sense in self.senses):
            parts.append("a random sample of the corpus's")
        if settings["unit"] == "targets":
            parts.append("marked as targets")
        if settings["key"] != SPELLING:
            parts.append(f"by {settings['key']}")
        if settings["where"]:
            parts.append(f"where {settings['where']}")
        return ", ".join([*parts, f"layer {settings['layer']}"])


def word_entries(run: StoredRun, options: ExportOptions) -> list[WordEntry]:
    """Return an entry for each clustered word that the options mean, in alphabetical order."""
    words = sorted(_chosen_words(run, options), key=lambda row: (alphabetical(row["word"]), row["word"]))
    chosen = [{name: row[name] for name in _WORD_COLUMNS} | {"entry": at} for at, row in enumerate(words)]
    labels = stored_labels(run)
    clusters = _rows(run, chosen, _OF_CHOSEN.format(table="sense_clusters") + " ORDER BY sense")
    dates = _by_sense(_rows(run, chosen, _OF_CHOSEN.format(table="sense_dates")))
    dated = [chosen[entry] for entry in {entry for entry, _ in dates}]
    shares = _by_sense(_rows(run, dated, _OF_CHOSEN.format(table="sense_shares") + " ORDER BY place"))
    label_counts = _by_sense(_rows(run, chosen, _LABEL_COUNTS) if len(labels) else [])
    examples = _by_sense(_example_rows(run, chosen, labels))
    clusters_of = defaultdict(list)
    for cluster in clusters:
        clusters_of[cluster["entry"]].append(cluster)

    entries = []
    for entry, settings in enumerate(_settings_of_words(run, words)):
        keys = [(entry, cluster["sense"]) for cluster in clusters_of[entry]]
        dated_by = {row["field"] for key in keys for row in dates[key]}
        field = next((name for name in settings["by"] if name in dated_by), None)
        names = _distinct_names(clusters_of[entry])
        senses = [
            _sense(
                cluster,
                name,
                field,
                examples[key],
                dates[key],
                shares[key],
                label_counts[key],
                is_sample(run),
            )
            for cluster, name, key in zip(clusters_of[entry], names, keys, strict=True)
        ]
        is_labelled = any(label_counts[key] for key in keys)
        entries.append(WordEntry(words[entry]["word"], settings, field, is_labelled, senses))
    return entries


def alphabetical(word: str) -> str:
    """Return a word without its case and accents, by which entries are ordered."""
    letters = unicodedata.normalize("NFD", word.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _chosen_words(run: StoredRun, options: ExportOptions) -> list[Row]:
    """Return the words' rows of `sense_words`: in `--layer`, or else in the usual layer or their highest."""
    rows = run.database.rows("FROM sense_words ORDER BY layer, of_targets, word_key")
    if not rows:
        raise InputError(f"{run.location} has no senses to export. `bertspace senses RUN` finds them.")
    if options.layer is not None:
        layer = run.stored_layer(options.layer)
        rows = [row for row in rows if row["layer"] == layer]
    if options.key or options.chosen_unit:
        kind = row_key(settings_of(find(run, key=options.key, unit=options.chosen_unit)) | {"layer": None})
        rows = [row for row in rows if all(row[name] == kind[name] for name in ("word_key", "of_targets"))]
    if options.word:
        asked = {word_key(run, word): word for word in options.word}
        rows = [row for row in rows if word_key(run, row["word"]) in asked]
        found = {word_key(run, row["word"]) for row in rows}
        if absent := [repr(word) for key, word in asked.items() if key not in found]:
            raise InputError(
                f"The run has no such senses of {listed(absent)}. `bertspace senses RUN WORD` finds them."
            )
    if not rows:
        raise InputError("No word was clustered with this --layer, --key and --unit.")
    usual = word_layer(run, None)
    rows.sort(key=lambda row: row["layer"] == usual)
    return list({(row["word"], row["word_key"], row["of_targets"]): row for row in rows}.values())


def _settings_of_words(run: StoredRun, words: Sequence[Row]) -> list[Mapping[str, Any]]:
    """Return the settings of each word's own result, or else of the inventory that has it."""
    results = run.results()
    settings = {}
    for result in [*inventories(results), *word_results(results)]:
        kind = row_key(result.options)
        settings[result.options["word"], kind["layer"], kind["word_key"], kind["of_targets"]] = result.options
    return [
        settings[
            None if row["of_inventory"] else row["word"], row["layer"], row["word_key"], row["of_targets"]
        ]
        for row in words
    ]


def _rows(run: StoredRun, chosen: Sequence[Row], query: str) -> list[Row]:
    return run.database.rows(_CHOSEN + query, {"chosen": json.dumps(chosen)}) if chosen else []


def _by_sense(rows: Sequence[Row]) -> dict[tuple[int, int], list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["entry"], row["sense"]].append(row)
    return grouped


def _example_rows(run: StoredRun, chosen: Sequence[Row], labels: pa.Table) -> list[Row]:
    """Return the rows of the words' examples, each with its `example`."""
    rows = _rows(run, chosen, _EXAMPLES)
    having = {row["entry"] for row in rows}
    rows += _rows(run, [word for word in chosen if word["entry"] not in having], _NEAREST_TO_CENTRE)
    places = {name: [row[name] for row in rows] for name in ("token_id", "word_start", "word_end")}
    sentences = run.column("sentence_id").gather(np.array(places["token_id"], np.int64)).tolist()
    lines = lines_for(run, places | {"sentence_id": sentences})
    named = run.database.rows(_DOCUMENTS, {"ids": json.dumps(sentences)})
    documents = {row["sentence_id"]: row["name"] for row in named}
    given = {row["token_id"]: row["label"] for row in labels.filter(pc.field("source") == GIVEN).to_pylist()}
    for row, sentence, line in zip(rows, sentences, lines, strict=True):
        token, start, end = row["token_id"], row["word_start"], row["word_end"]
        row["example"] = Example(line, documents[sentence], token, sentence, start, end, given.get(token))
    return rows


def _distinct_names(clusters: Sequence[Row]) -> list[str]:
    """Return the model's names for a word's senses. No two are alike, since that would merge them."""
    counts = Counter(cluster["name"] for cluster in clusters)
    names = []
    for cluster in clusters:
        name, number = cluster["name"], cluster["sense"]
        if not name:
            names.append(f"sense {number}")
        else:
            names.append(name if counts[name] == 1 else f"{name} ({number})")
    return names


def _sense(
    cluster: Row,
    name: str,
    field: str | None,
    examples: Sequence[Row],
    dates: Sequence[Row],
    shares: Sequence[Row],
    label_counts: Sequence[Row],
    of_sample: bool,
) -> Sense:
    dating = next((row for row in dates if row["field"] == field), {})
    attested = {
        row["kind"]: Attestation(dating[row["kind"]], row["example"].line)
        for row in examples
        if row["kind"] != TYPICAL and row["field"] == field
    }
    return Sense(
        number=cluster["sense"],
        name=name,
        label=next((row["label"] for row in label_counts if 2 * row["count"] > cluster["size"]), None),
        uses=cluster["size"],
        share=cluster["share"],
        distinctness=cluster["distinctness"],
        distinctness_in_words=cluster["distinctness_in_words"],
        substitutes=cluster["substitutes"] or (),
        are_nearest_words=cluster["named_by"] == "nearest words",
        collocates=cluster["collocates"] or (),
        examples=[row["example"] for row in examples if row["kind"] == TYPICAL],
        first=attested.get(FIRST),
        last=attested.get(LAST),
        doubtful_uses=sum(dating.get(name) or 0 for name in ("doubtful_before", "doubtful_after")),
        of_sample=of_sample,
        status=fate(dating) if dating else "",
        shares=[
            Share(row["value"], row["place"], row["share"], row["low"], row["high"])
            for row in shares
            if row["field"] == field and row["share"] is not None
        ],
    )

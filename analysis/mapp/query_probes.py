"""Probes that a SQL query picks from an embedded corpus."""

from collections.abc import Mapping
from typing import Any

import duckdb

from ...errors import InputError, StoreError
from ...inputs.probes.probe import Entry, Findings, Probe, ProbeSet, gather, sense_name, word_spans
from ...inputs.probes.probe_files import is_test
from ...inputs.text.decoding import Note
from ...sql.statements import run_query
from ...store.run import StoredRun

_WORDS = """
SELECT t.token_id, t.input_id, t.sentence_id, s.text, w.token_start, w.word_start, w.word_end
FROM tokens t JOIN words w USING (sentence_id, word_id) JOIN sentences s USING (sentence_id)
WHERE t.token_id IN (SELECT unnest($tokens))
"""


def pick_probes(run: StoredRun, query: str, note: Note) -> ProbeSet:
    """The query gives `token_id`, and may give `mask_token_id`, `sense`, `pair` and `test`."""
    run.stored_layer(run.provenance["model"]["depth"])
    rows = _rows(run, query, note)
    with run.database.reading(_WORDS) as connection:
        tokens = [row.get(name) for row in rows for name in ("token_id", "mask_token_id")]
        found = connection.execute(_WORDS, {"tokens": [one for one in tokens if type(one) is int]})
        words = {word["token_id"]: word for word in _records(found)}
    findings, entries = Findings("query"), []
    for number, row in enumerate(rows, 1):
        with findings.at(number):
            test = is_test(str(row["test"] or 0)) if "test" in row else None
            pair = None if row.get("pair") is None else str(row["pair"])
            entries.append(Entry(_probe(findings, row, words), pair, test))
    findings.tell(note)
    return gather([entries], note)


def _rows(run: StoredRun, query: str, note: Note) -> list[dict[str, Any]]:
    try:
        if [statement.type for statement in duckdb.extract_statements(query)] != [
            duckdb.StatementType.SELECT
        ]:
            raise InputError("it must be one SELECT statement.")
        with run_query(run, query, {}) as answer:
            result = next(answer.results)
            names = _names(result)
            rows = _records(result)
    except StoreError:
        raise
    except (duckdb.Error, InputError) as error:
        raise InputError(f"--query: {error}") from None
    if answer.note:
        note(answer.note)
    if names.count("token_id") != 1:
        raise InputError(f"--query: it needs one column token_id, the focus. It has: {', '.join(names)}.")
    if not rows:
        raise InputError("--query: it picks no tokens.")
    return rows


def _names(result: duckdb.DuckDBPyConnection) -> list[str]:
    return [column[0].lower() for column in result.description]


def _records(result: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    names = _names(result)
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _probe(findings: Findings, row: Mapping[str, Any], words: Mapping[Any, Mapping[str, Any]]) -> Probe:
    def word(column: str) -> Mapping[str, Any]:
        if type(row[column]) is not int or row[column] not in words:
            raise InputError(f"{column} {row[column]!r} is not a token of a word in this run.")
        return words[row[column]]

    focus = word("token_id")
    if focus["token_start"] != focus["token_id"]:
        findings.repair("token_id is a later piece of its word, so the word's first piece is the focus")
    focus_span = focus["word_start"], focus["word_end"]
    if row.get("mask_token_id") is None:
        findings.repair("no mask_token_id is given, so the sentence's last word is masked")
        mask_span = (word_spans(focus["text"]) or [focus_span])[-1]
    else:
        mask = word("mask_token_id")
        if (mask["sentence_id"], mask["input_id"]) != (focus["sentence_id"], focus["input_id"]):
            raise InputError(
                f"tokens {row['token_id']} and {row['mask_token_id']} are not in one sentence and input."
            )
        mask_span = mask["word_start"], mask["word_end"]
    sense = None if row.get("sense") is None else sense_name(str(row["sense"]))
    return Probe(
        focus["text"], focus_span, mask_span, sense, focus["token_start"], findings.source, findings.line
    )

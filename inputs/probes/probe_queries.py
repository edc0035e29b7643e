"""Probes from the authors' JSON queries: `target1`, `target1_idx`, ..., `query`, `query_idx`."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...errors import InputError
from ...wording import clean
from ..text.decoding import Note
from ..text.table import parse_number
from .probe import FULL_STOP, Findings, Probe, make_probe
from .probe_set import Entry
from .probe_words import at_index, blanks, folded, index_of, with_blank, word_spans


def read_queries(text: str, source: str, note: Note) -> list[Entry]:
    """A query that is its one target with a word masked is a probe. Any other is a generalization test."""
    findings, entries, groups = Findings(source), [], set()
    for number, (line, query) in enumerate(_objects(text, source), 1):
        with findings.at(line, f", query {number}"):
            frame = _probe(findings, query, "query")
            names = [name for name in query if re.fullmatch(r"target\d+", name)] or ["target1"]
            target = _text(query, names[0])
            whole = _filled(frame, target) if len(names) == 1 else None
            if whole and whole.focus_span == _focus(whole.sentence, query, names[0]):
                if whole.sentence != target:
                    findings.repair(FULL_STOP)
                entries.append(Entry(whole))
                continue
            targets = tuple(_probe(findings, query, name) for name in names)
            if any(folded(one.focus) != folded(frame.focus) for one in targets):
                raise InputError(f"the indices do not all point at the query's word, {frame.focus!r}.")
            if targets not in groups:
                groups.add(targets)
                entries += [Entry(one, test=False, group=targets) for one in targets]
            entries.append(Entry(frame, test=True, group=targets))
    findings.tell(note)
    note(f"{source}: these queries name no senses, so their predictions are listed but not scored.")
    return entries


def _objects(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Each member of the file's list, with the line on which it starts."""
    try:
        queries = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    if not isinstance(queries, list):
        raise InputError(f"{source}: JSON queries must be a list of objects, in square brackets.")
    end = 0
    for query in queries:
        separator = re.compile(r"\s*[\[,]\s*").match(text, end)
        assert separator, "json.loads has accepted the text"
        end = json.JSONDecoder().raw_decode(text, separator.end())[1]
        yield text.count("\n", 0, separator.end()) + 1, query


def _text(query: Any, name: str) -> str:
    if not isinstance(query, dict) or not isinstance(query.get(name), str):
        raise InputError(f"it needs a sentence called {name!r}.")
    return with_blank(clean(query[name]))


def _focus(sentence: str, query: dict[str, Any], name: str) -> tuple[int, int]:
    given = query.get(f"{name}_idx")
    index = parse_number(str(given))
    if index is None or index % 1 or not (spans := at_index(sentence, word_spans(sentence), int(index))):
        raise InputError(f"{name}_idx is {given!r}, which is no word of {sentence!r}, counted from 0.")
    return spans[0]


def _probe(findings: Findings, query: Any, name: str) -> Probe:
    sentence = _text(query, name)
    if name == "query" and not blanks(sentence):
        raise InputError(f"the query {sentence!r} has no [MASK].")
    span = _focus(sentence, query, name)
    focus, index = sentence[slice(*span)], index_of(sentence, span)
    return make_probe(findings, sentence, focus, focus_index=index, frame_only=name == "query")


def _filled(frame: Probe, target: str) -> Probe | None:
    """The probe whose sentence is `target`, if `frame` is that sentence with something masked."""
    before, after = frame.sentence[: frame.mask_span[0]], frame.sentence[frame.mask_span[1] :]
    if after == "." and target[-1:].isalnum():
        target += "."
    grown = len(target) - len(frame.sentence)
    start, end = frame.mask_span[0], frame.mask_span[1] + grown
    if not (target.startswith(before) and target.endswith(after) and start < end) or blanks(target):
        return None
    shift = grown * (start < frame.focus_span[0])
    focus = (frame.focus_span[0] + shift, frame.focus_span[1] + shift)
    return replace(frame, sentence=target, focus_span=focus, mask_span=(start, end))

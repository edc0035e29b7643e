"""Says what a search for a word leaves out, and which of the uses that it finds have doubtful vectors."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product

from ..inputs.text.matching import match_key, name_of_key
from ..store.database import as_dicts
from ..store.run import StoredRun
from ..store.word_types import unknown_pieces
from ..wording import counted
from .inner_words import INNER
from .word_forms import read_forms
from .word_search import MATCHES, by_key, chunks, searching

_MOST_NOTES = 10
# A phrase is tried with at most so many combinations of its words' spellings.
_MOST_COMBINATIONS = 200
# The accents of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic. Other scripts' marks
# are letters in all but name.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]")
_SPELT_OUT = {"ı": "i", "ß": "ss", "æ": "ae", "œ": "oe"}

# DuckDB strips more than `_ACCENTS`, so this only narrows the choice.
_ALIKE = """
    WITH asked AS (SELECT {loose} AS loose FROM unnest($parts::JSON::TEXT[]) AS parts(part))
    SELECT word, part FROM search.forms_True
    WHERE if(strlen(part) = length(part), part, {loose}) IN (FROM asked)
"""
_SPELLINGS = f"SELECT word, count(*) AS count FROM {MATCHES} GROUP BY word"
_UNKNOWN = f"""
    SELECT query, count(DISTINCT (sentence_id, word_start)) AS count
    FROM (SELECT *, unnest(range(token_start, token_start + token_count)) AS token_id FROM {MATCHES})
    WHERE token_id IN (SELECT token_id FROM tokens WHERE type = $piece) GROUP BY query ORDER BY query
"""
_INSIDE = f"""
    SELECT query, count(*) FILTER (NOT whole) AS in_katakana,
        count(*) FILTER (whole AND NOT on_pieces) AS off_pieces
    FROM {INNER} GROUP BY query ORDER BY query
"""


def search_notes(run: StoredRun, words: Sequence[str]) -> list[str]:
    """Return what a reader of these words' uses must know. Call it outside any other search."""
    folds = bool(run.provenance["lowercases"])
    keys = list(by_key(run, words, fold_case=True).keys() - {""})
    alike = _alike(run, keys)
    variants = _variants(keys, (part for _, part in alike))
    notes: list[str] = []
    if variants or not folds:
        with searching(run, _SPELLINGS, [*keys, *variants], fold_case=True) as connection:
            counts = dict(connection.execute(_SPELLINGS).fetchall())
        notes += left_out(run, words, counts)
    unspaced = bool(read_forms(run, fold_case=True)["unspaced_share"])
    if unspaced or any(match_key(word, fold_case=False) != word for word, _ in alike):
        notes += _on_pieces(run, words, folds, unspaced)
    if len(notes) > _MOST_NOTES:
        more = len(notes) - _MOST_NOTES
        notes[_MOST_NOTES:] = [f"And {counted(more, 'more such note')}: ask for fewer words to see them."]
    return notes


def left_out(run: StoredRun, words: Sequence[str], counts: Mapping[str, int]) -> Iterator[str]:
    """Name each word's other spellings that were not asked for. `counts` are of texts as they are written."""
    folds = bool(run.provenance["lowercases"])

    def folded(text: str) -> str:
        return match_key(text, fold_case=True, turkic=run.turkic)

    def name(text: str) -> str:
        return name_of_key(folded(text)) if folds else match_key(text, fold_case=False)

    asked = dict.fromkeys(map(name, words))
    others: dict[str, Counter[str]] = defaultdict(Counter)
    for written, count in sorted(counts.items()):
        if name(written) not in asked:
            others[_loose(folded(written))][name(written)] += count
    for word in asked:
        cases: list[str] = []
        spellings: list[str] = []
        for other, count in others[_loose(folded(word))].most_common():
            (cases if folded(other) == folded(word) else spellings).append(f"{other} ({count:,})")
        if cases:
            yield f"The model is cased, so {word!r} leaves out: {', '.join(cases)}."
        if spellings:
            yield f"{word!r} leaves out what is spelt nearly alike: {', '.join(spellings)}."


def _loose(key: str) -> str:
    """Return what a key has in common with those that may be other spellings of its word."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", key))
    return bare.translate(str.maketrans(_SPELT_OUT))


def _alike(run: StoredRun, keys: Sequence[str]) -> list[tuple[str, str]]:
    """Return the run's spellings, each with its key, that resemble one of these keys or a chunk of one."""
    loose = "strip_accents(part)"
    for letter, letters in _SPELT_OUT.items():
        loose = f"replace({loose}, '{letter}', '{letters}')"
    parts = {part for key in keys for part in (key, *chunks(key))}
    read_forms(run, fold_case=True)
    rows = run.database.rows(_ALIKE.format(loose=loose), {"parts": json.dumps(list(parts))})
    return [(row["word"], row["part"]) for row in rows]


def _variants(keys: Sequence[str], parts: Iterable[str]) -> set[str]:
    """Return the other ways in which the keys can be spelt with these parts."""
    spellings: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        spellings[_loose(part)].add(part)
    variants: set[str] = set()
    for key in keys:
        choices = [[chunk, *sorted(spellings[_loose(chunk)] - {chunk})] for chunk in chunks(key)]
        variants.update(spellings[_loose(key)], map("".join, islice(product(*choices), _MOST_COMBINATIONS)))
    return variants - set(keys)


def _on_pieces(run: StoredRun, words: Sequence[str], folds: bool, unspaced: bool) -> Iterator[str]:
    """Count the uses that the model cannot spell, that share a piece, or that lie inside a longer word."""
    unknown = unknown_pieces(run)
    if not (unknown or unspaced):
        return
    with searching(run, _UNKNOWN, words, fold_case=folds) as connection:
        unspelt = connection.execute(_UNKNOWN, {"piece": unknown.piece}).fetchall() if unknown else []
        inside = as_dicts(connection.execute(_INSIDE)) if unspaced else []
    for word, count in unspelt:
        yield f"In {counted(count, 'use')} of {word!r} the model sees only its piece for unknown words."
    for row in inside:
        if row["off_pieces"]:
            yield (
                f"In {counted(row['off_pieces'], 'use')} of {row['query']!r} a piece of the model reaches "
                "beyond the word, so the vector is partly that of the text beside it."
            )
        if row["in_katakana"]:
            places = counted(row["in_katakana"], "place")
            yield f"{row['query']!r} leaves out {places} where it is part of a longer word in katakana."

"""The words that a page can ask for: how an address names one, how its uses are found, and suggestions."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.label.current import labelled_words
from ..errors import InputError
from ..inputs.text.matching import match_key
from ..query.columns import annotations, has_targets
from ..query.finding import find, find_studied
from ..query.occurrences import Occurrences
from ..query.options import OccurrenceOptions
from ..query.request import SPELLING, folds_case, request_for, word_name
from ..sql.fields import metadata_fields, spelling_among
from ..sql.listed_uses import has_forms
from ..store.run import StoredRun

Kind = Literal["word", "lemma", "piece", "key", "find"]
# A `--unit` and a `--key`.
Way = tuple[Any, str | None]

LONGEST_TERM = 200
_BY_SPELLING: Way = ("words", SPELLING)
_SUGGESTED, _PHRASES_READ, _FOLLOWING_CHARACTERS = 10, 2000, 80
_COUNTS = """
    SELECT $kind AS kind, first(word_name(text, {fold}) ORDER BY count DESC, text) AS text,
        sum(count)::BIGINT AS count, any_value(match_key(text, true)) AS folded
    FROM (SELECT {column} AS text, count(*) AS count FROM {source} GROUP BY 1)
    WHERE text NOT NULL GROUP BY match_key(text, {fold})
"""


@dataclass(frozen=True)
class Term:
    """A word as a view's address names it. The page sends no SQL, so its `kind` stands for a unit and a key.

    A `word` or a phrase is found by its spelling, a `lemma` by that, and a `piece` among the tokenizer's.
    `find` goes by the explorer's own `--unit` and `--key`, with every command's defaults. A `key` is a word
    of `change`, `label` or `senses`, and goes by the options that this had.
    """

    kind: Kind
    text: str


def uses_of(run: StoredRun, term: Term, options: OccurrenceOptions) -> Occurrences:
    """Find a term's uses that meet the explorer's `--where`."""
    if len(term.text) > LONGEST_TERM:
        raise InputError(f"A word or phrase can have {LONGEST_TERM} characters, and not {len(term.text):,}.")
    if term.kind == "piece":
        pieces = find(run, [term.text], unit="pieces", where=options.where, date_format=options.date_format)
        return pieces.meeting("NOT word.special")
    if term.kind == "key":
        ways = [*_ways_of_results(run, term.text), (None, None)]
    elif way := _ways(run, options).get(term.kind):
        ways = [way]
    else:
        raise InputError(f"{run.location} has no lemmas. A treebank or a vertical file has.")
    found = [find_studied(run, [term.text], replace(options, unit=unit, key=key)) for unit, key in ways]
    return next((uses for uses in found if len(uses)), found[0])


def kind_of(run: StoredRun, way: Way, options: OccurrenceOptions) -> Kind:
    """Return the plainest kind of term that finds words in this way."""
    wanted = _resolved(run, way)
    return next(
        (kind for kind, known in _ways(run, options).items() if _resolved(run, known) == wanted), "key"
    )


class Suggestions:
    """The words, lemmas and phrases that begin with what has been typed. Making this counts every word."""

    def __init__(self, run: StoredRun, options: OccurrenceOptions) -> None:
        self._run, self._options = run, options
        ways = _ways(run, options).values()
        kinds = {kind_of(run, way, options): way for way in ways}
        self._counts = pa.concat_tables(self._counted(kind, way) for kind, way in kinds.items())

    def beginning(self, typed: str) -> list[dict[str, Any]]:
        """List the terms with their counts: one that is typed in full, and then the commonest."""
        if not typed.strip() or len(typed) > LONGEST_TERM:
            return []
        head, _, begun = typed.lstrip().rpartition(" ")
        if head:
            return self._phrases(head, begun)
        folded = self._folded(typed)
        found = self._counts.filter(pc.starts_with(self._counts["folded"], folded))
        found = found.append_column("is_whole", pc.equal(found["folded"], folded))
        order = [(name, "descending") for name in ("is_whole", "count", "kind")] + [("text", "ascending")]
        rows: list[dict[str, Any]] = (
            found.sort_by(order)[:_SUGGESTED].select(["kind", "text", "count"]).to_pylist()
        )
        return rows

    def _folded(self, text: str) -> str:
        return match_key(text, fold_case=True, turkic=self._run.turkic)

    def _phrases(self, head: str, begun: str) -> list[dict[str, Any]]:
        """A phrase has no `count`, since only some uses of its first words are read."""
        uses = uses_of(self._run, Term("word", head), self._options).head(_PHRASES_READ)
        following = Counter[str]()
        for right in uses.lines(_FOLLOWING_CHARACTERS)[2]:
            if word := re.match(r" (\w[\w'’-]*)", right):
                following[word_name(self._run, word[1])] += 1
        begun = self._folded(begun)
        words = [word for word, _ in following.most_common() if self._folded(word).startswith(begun)]
        return [{"kind": "word", "text": f"{head} {word}", "count": None} for word in words[:_SUGGESTED]]

    def _counted(self, kind: Kind, way: Way) -> pa.Table:
        unit, key = way
        request = find_studied(self._run, (), replace(self._options, unit=unit, key=key)).request
        fold = folds_case(self._run)
        # Grouping by the word as it is written first spares most of the work on spellings.
        column = "query" if request.key or has_forms(self._run) else "word"
        with request.reading(column) as cursor:
            query = _COUNTS.format(column=column, source=cursor.source, fold=fold)
            return cursor.table(query, kind=kind)


def _ways(run: StoredRun, options: OccurrenceOptions) -> dict[Kind, Way]:
    """Return the way of each kind that has a fixed one in this run, from the plainest."""
    ways: dict[Kind, Way] = {"word": ("targets", SPELLING) if run.pools_targets else _BY_SPELLING}
    if "lemma" in annotations(run):
        ways["lemma"] = ("words", "word.lemma")
    elif has_targets(run) and spelling_among(metadata_fields(run), "lemma"):
        ways["lemma"] = ("targets", "lemma")
    return ways | {"find": (options.unit, options.key)}


def _ways_of_results(run: StoredRun, word: str) -> Iterator[Way]:
    """Yield the units and keys, other than a word's spelling, under which results may name this word."""
    contents = run.contents()
    results = sorted(contents.results_of("change"), key=lambda result: result.created, reverse=True)
    results += [result for result in contents.results_of("senses") if result.options["word"] in (word, None)]
    ways = [way_of(result.options) for result in results]
    ways += [labelled.scheme for labelled in labelled_words(run).values() if labelled.value == word]
    yield from (way for way in dict.fromkeys(ways) if _resolved(run, way) != _resolved(run, _BY_SPELLING))


def way_of(settings: dict[str, Any]) -> Way:
    """Return the unit and the key among a result's settings."""
    return settings["unit"], settings["key"]


def _resolved(run: StoredRun, way: Way) -> Way:
    """Fill in the defaults, and write the key as SQL, so that ways can be compared."""
    request = request_for(run, unit=way[0], key=way[1])
    return request.unit, request.key.sql if request.key else None

"""Finds occurrences for a user, and says what they might wrongly take to be among them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from ..compute.progress import note
from ..errors import InputError
from ..inputs.text.matching import match_key
from ..sql.corpus_size import is_counted, is_sample, listed_words, sample_note, unlisted_note, word_forms
from ..sql.fields import json_pointer, metadata_fields, spelling_among
from ..sql.listed_uses import forms_of
from ..sql.spellings import left_out, search_notes
from ..sql.word_forms import read_forms
from ..sql.word_search import by_key
from ..store.run import StoredRun
from .bins import Bins
from .columns import Grouping
from .groups import groups_of
from .marked import only_targets
from .occurrences import Occurrences
from .options import GroupOptions, OccurrenceOptions
from .request import SPELLING, folds_case, request_for, word_key, word_name

_WORDS_NOTED = 10
# A share of the run's spellings.
_MANY_UNSPACED = 0.05
_SIMILAR = """
    SELECT word, jaro_winkler_similarity(match_key(word), $key) AS similarity
    FROM (
        SELECT {name} AS word, sum(count) AS count
        FROM (SELECT {column} AS written, count(*) AS count FROM {source} GROUP BY 1) GROUP BY 1
    )
    WHERE similarity > 0.9 ORDER BY similarity DESC, count DESC, word LIMIT 5
"""
_VALUES = """
    SELECT DISTINCT metadata ->> $field AS value FROM documents WHERE value IS NOT NULL ORDER BY 1 LIMIT 5
"""
_COUNTS = "SELECT query, count(*) FROM {source} WHERE query NOT NULL GROUP BY query"


def find(
    run: StoredRun,
    words: str | Iterable[str] | None = None,
    *,
    key: str | None = None,
    unit: str | None = None,
    where: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    metadata: Mapping[str, Any] | None = None,
    date_format: str | None = None,
) -> Occurrences:
    """Find the uses of these words, or of every word. A bad request is refused, but no row is read yet."""
    request = request_for(
        run,
        words,
        key=key,
        unit=unit,
        where=where,
        parameters=parameters,
        metadata=metadata,
        date_format=date_format,
    )
    return Occurrences(request)


def find_studied(run: StoredRun, words: Sequence[str], options: OccurrenceOptions) -> Occurrences:
    """Find the uses that a command studies. Without `words`, those of every word.

    Uses at a decoder's first position are left out: their vectors are far the longest, and hardly differ.
    """
    if run.pools_targets and options.unit == "words":
        raise InputError(f"--unit words: {only_targets(run)}")
    uses = find(
        run,
        words or None,
        key=options.key,
        unit=options.unit,
        where=options.where,
        date_format=options.date_format,
    )
    return uses.meeting("word.position > 0") if run.text_in_sink else uses


def only_listed(uses: Occurrences, options: OccurrenceOptions) -> Occurrences:
    """Narrow the uses of every word to those of the run's `--only-words`, if it has any.

    The run has other words only where they stand beside these, or in a sample's ordinary sentences.
    """
    run, listed = uses.run, listed_words(uses.run)
    if not listed or uses.request.unit != "words":
        return uses
    if uses.request.key is None:
        return find_studied(run, list(word_forms(run)), options)
    keys = sorted({word_key(run, word) for word in listed})
    is_listed = "list_contains($_listed, match_key(word.word, $_folds))"
    return uses.meeting(is_listed, _listed=keys, _folds=folds_case(run))


def settings_of(uses: Occurrences) -> dict[str, Any]:
    """Return what decided these uses, apart from the words, for a result's settings."""
    request = uses.request
    key = request.key.name if request.key else SPELLING
    return {"unit": request.unit, "key": key, "where": request.where, "date_format": request.date_format}


def named_words(uses: Occurrences) -> list[str]:
    """List the words that were asked for, each once, as results spell them."""
    return sorted({word_name(uses.run, word) for word in uses.request.words or ()})


def selection_of(uses: Occurrences) -> str | None:
    """Write the named words and the `--where` as one condition, for a table's column `selection`."""
    words, where = named_words(uses), uses.request.where
    if not words:
        return where
    listed = ", ".join("'{}'".format(word.replace("'", "''")) for word in words)
    among = f"query IN ({listed})"
    return f"{among} AND ({where})" if where else among


def groupings_of(uses: Occurrences, options: GroupOptions) -> dict[Grouping, Bins | None]:
    """Check each `--by`, and give the `--bins` to those that have numbers or dates."""
    groupings = list(dict.fromkeys(map(uses.grouping, options.by)))
    if options.bins is None:
        return dict.fromkeys(groupings)
    if not groupings:
        raise InputError("--bins needs a --by.")
    bins = Bins.parse(str(options.bins))
    binned = [grouping for grouping in groupings if len(groupings) > 1 and _has_order(uses, grouping)]
    return {grouping: bins if grouping in (binned or groupings) else None for grouping in groupings}


def absent_words(uses: Occurrences) -> list[str]:
    """List the words that were asked for and have no use."""
    run, words = uses.run, uses.request.words or ()
    if not words:
        return []
    found = uses.select("query", distinct=True)[0].to_pylist()
    if uses.request.unit == "pieces":
        return [word for word in words if word not in found]
    present = {word_key(run, word) for word in found}
    return [word for key, word in by_key(run, words, fold_case=folds_case(run)).items() if key not in present]


def refuse_absent(uses: Occurrences) -> None:
    """Raise an error that names the first word that has no use."""
    if absent := absent_words(uses):
        raise InputError(absence(uses, absent[0]))


def read_and_noted(
    uses: Occurrences, limit: int | None = None, metadata: Mapping[str, Any] | None = None
) -> Occurrences:
    """Read the uses, and name any word or value that the corpus lacks."""
    found = uses[:] if limit is None else uses.head(limit)
    if limit is None or len(found) < limit:
        note_absent(found)
    if not len(found):
        note_absent_values(found.run, metadata or {})
    return found


def note_absent(uses: Occurrences) -> None:
    """Name the words that the corpus lacks, since a misspelt one would go unnoticed."""
    absent = absent_words(uses)
    if absent and uses.request.conditions:
        absent = absent_words(_unconditional(uses, absent))
    for word in absent[:_WORDS_NOTED]:
        note(absence(uses, word))
    if len(absent) > _WORDS_NOTED:
        note(f"Nor do {len(absent) - _WORDS_NOTED:,} more of the words.")


def note_absent_values(run: StoredRun, metadata: Mapping[str, Any]) -> None:
    """Name the values that no document has, with some that documents do have."""
    for name, wanted in metadata.items():
        if not len(find(run, unit="pieces", metadata={name: wanted}).head(1)):
            field = json_pointer(spelling_among(metadata_fields(run), name) or name)
            values = run.database.columns(_VALUES, {"field": field})["value"]
            note(f"No text has {wanted!r:.60} as its {name!r}. Among the values are: {', '.join(values)}.")


def absence(uses: Occurrences, word: str) -> str:
    """Say why a word has no use, with similar words that have."""
    request = uses.request
    if request.where and len(_unconditional(uses, [word])):
        return f"No occurrence of {word!r} meets --where {request.where!r}."
    column = "word" if request.key is None and request.unit != "pieces" else "query"
    # Spellings that find the same uses are one hint.
    name = "written" if request.unit == "pieces" else f"word_name(written, {folds_case(uses.run)})"
    with _unconditional(uses, None).request.reading(column) as cursor:
        query = _SIMILAR.format(name=name, column=column, source=cursor.source)
        similar = cursor.table(query, key=match_key(word, fold_case=True, turkic=uses.run.turkic))[
            "word"
        ].to_pylist()
    noun = "piece" if request.unit == "pieces" else request.key.name if request.key else "word"
    place = "as a target in" if request.unit == "targets" else "in"
    message = f"The {noun} {word!r} does not occur {place} {uses.run.location}."
    if is_sample(uses.run) and not is_counted(uses.run, word):
        message += " That is a sample, whose --only-words did not list it, so the corpus may have it."
    if request.unit == "targets" and not uses.run.pools_targets:
        message += " --unit words looks among all words."
    if similar:
        message += f" Similar words that do: {', '.join(similar)}."
    return message


def coverage_notes(uses: Occurrences) -> Iterator[str]:
    """Say what a reader might take to be among the named words' uses, and is not."""
    run, request = uses.run, uses.request
    words = request.words or ()
    if request.unit == "pieces":
        if is_sample(run):
            yield "This run is a sample. Its pieces are those of sentences that were drawn for some word."
        return
    if is_sample(run):
        yield sample_note(run)
        if request.key:
            yield f"By {request.key.name}, unlisted forms have only their uses in the ordinary sentences."
    if request.key or request.unit == "targets":
        if words and request.unit == "targets":
            with _unconditional(uses, None).request.reading("query") as cursor:
                counts = dict(cursor.execute(_COUNTS.format(source=cursor.source)).fetchall())
            yield from islice(left_out(run, words, counts), _WORDS_NOTED)
        return
    if not words:
        if read_forms(run, fold_case=folds_case(run))["unspaced_share"] > _MANY_UNSPACED:
            yield (
                "In a script without spaces, what counts as one word here may be a stretch of several. "
                "Name the words to find all their uses."
            )
        return
    for word in dict.fromkeys(word_name(run, word) for word in words[:_WORDS_NOTED]):
        if not is_counted(run, word):
            yield unlisted_note(run, word)
    yield from search_notes(run, forms_of(run, words))


def _unconditional(uses: Occurrences, words: Sequence[str] | None) -> Occurrences:
    asked = None if words is None else tuple(words)
    return Occurrences(replace(uses.request, words=asked, where=None, conditions=()))


def _has_order(uses: Occurrences, grouping: Grouping) -> bool:
    """Whether one of its criteria has numbers or dates."""
    return any(
        groups_of(uses, Grouping(grouping.name, (criterion,)), None).ordered
        for criterion in grouping.criteria
    )

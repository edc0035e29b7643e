"""Draws the sample of `--per-word`: so many uses of each listed word in each group, and some ordinary text.

word_scan.py counts every use, and only then are the groups known, since bins and types depend on all of a
field's values. A word's uses in a group are numbered in corpus order, and a seeded generator picks among the
numbers. So the sample does not depend on the workers, nor on the other words. drawn.py fetches the sentences.
"""

import json
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..compute.cluster import current_cluster
from ..compute.progress import progress
from ..encoder.tokenizer import Numbers
from ..errors import InputError
from ..inputs.corpus.corpus import Corpus, cut_corpus, some_of
from ..inputs.corpus.documents import WARNING
from ..inputs.text.decoding import Note
from ..query.bins import Bins, places_of
from ..query.options import MOST_BINS
from ..sql.fields import attribute_among, no_such_field, spelling_among
from ..sql.values import typed_values
from ..store.database import Database
from ..store.header import digest, version
from ..store.location import Location
from ..wording import counted
from .drawn import Draw, Listed
from .listed_uses import Matching
from .recipe import Recipe
from .word_scan import BATCH_SIZE, BY_NAME, DOCUMENT, Summary, candidates, scan_part

# Running words of ordinary text in each of one or two groups. More groups share twice this number, but each
# has at least the second. With a --per-word below the third, there is less in proportion.
ORDINARY_WORDS, ORDINARY_LEAST_WORDS, ORDINARY_FULL_AT = 100_000, 5_000, 100
MOST_GROUPS = 1000
# In bytes. A worker reads a file of up to this size by itself. The calling process deals out a larger one.
_LARGEST_WHOLE = 1 << 28
# How many times faster text is scanned than it is split and tokenised.
_SCAN_SPEED = 20
_WORDS_NAMED = 10


@dataclass(frozen=True)
class Sample:
    """What was drawn from each batch of the corpus, and the `record` of it for the run's provenance."""

    listed: Listed
    draws: list[Draw]
    record: dict[str, Any]


def draw_sample(recipe: Recipe, folder: Location, note: Note) -> Sample:
    """Scan the corpus into the staging `folder`, draw the sample, and tell what was found."""
    settings = recipe.settings
    lines: dict[str, list[str]] = settings["word_forms"]
    forms = tuple(form for line in lines.values() for form in line)
    tokenizer = recipe.tokenizer
    matching = Matching(forms, tokenizer.lowercases, recipe.turkic, tokenizer.fingerprint, tokenizer.cutter)
    word_of_form = np.repeat(np.arange(len(lines)), [len(line) for line in lines.values()])
    _check_file_metadata(recipe, folder)
    summaries = list(_scanned(recipe, matching, folder, note))
    names, groups = _groups(summaries, settings, folder)
    cells = _Cells(summaries, groups, word_of_form, len(names))
    found = cells.totals[:-1]
    if not found.any():
        cause = f" in a text that has a {settings['per']}" if cells.ungrouped_uses else ""
        raise InputError(f"{', '.join(recipe.corpus.names)}: none of the --only-words occurs{cause}.")
    drawn = np.minimum(found, settings["per_word"])
    slots = _ordinary_slots(cells.totals[-1], cells.words, settings["per_word"])
    picks = cells.pick(np.vstack([drawn, slots]), [*lines, ""], names, settings["seed"])
    draws = [
        Draw(summary.file, of_values, picked)
        for summary, of_values, picked in zip(summaries, groups, picks, strict=True)
    ]
    record = {
        "groups": names if settings["per"] else [],
        "running_words": sum(int(summary.words.sum()) for summary in summaries),
        "uses": int(found.sum()) + cells.ungrouped_uses,
        "drawn": int(drawn.sum()),
        "turkic": matching.turkic,
    }
    for message in _findings(record, list(lines), found, cells.ungrouped_uses, settings):
        note(message)
    name = digest([settings, ORDINARY_WORDS, version("bertspace")])
    return Sample(Listed(matching, tuple(lines), word_of_form, settings["per"], name), draws, record)


def _check_file_metadata(recipe: Recipe, folder: Location) -> None:
    """Refuse a --per that cannot work before any text is read, if only --metadata can give it values."""
    per, sources = recipe.settings["per"], recipe.corpus.sources
    if per and per.lower() != DOCUMENT and all(source.settings["format"] == "text" for source in sources):
        fields = sorted({name for source in sources for name in source.metadata})
        field = spelling_among(fields, per)
        found = (pair for source in sources for pair in candidates(source.metadata, per, of_document=True))
        texts = {text for name, text in found if name == field}
        _group_names(texts, fields, recipe.settings, folder)


def _scanned(recipe: Recipe, matching: Matching, folder: Location, note: Note) -> Iterator[Summary]:
    """Yield each batch's summary in order, with the value of a document that began in an earlier one."""
    cluster, per = current_cluster(), recipe.settings["per"]
    cluster.expect_text(sum(source.size for source in recipe.corpus.sources) / _SCAN_SPEED)
    parts = cut_corpus(recipe.corpus, BATCH_SIZE, whole_files=cluster.sees_files, largest=_LARGEST_WHOLE)
    results = cluster.stream("scan", partial(scan_part, matching, per, folder), parts)
    last: Any = ()
    words = 0
    seen: set[Any] = set()
    with progress("scan", None, "words") as reach, closing(results):
        for number, summary in enumerate(summary for result in results for summary in result):
            values = [(last if value is ... else value, own) for value, own in summary.values]
            last = last if summary.last is ... else summary.last
            if per and not (recipe.settings["bins"] and seen):
                seen |= {(value or own)[0][1] for value, own in values if value or own} - {None}
                if not recipe.settings["bins"]:
                    _refuse_many_groups(len(seen), recipe.settings)
            if per and number == 0 and not seen and _is_one_table(recipe.corpus):
                if not spelling_among(summary.fields, per):
                    raise InputError(f"--per {per}: {no_such_field(per, summary.fields)}")
            elif per and number == 1 and not seen:
                fields = ", ".join(summary.fields) or "none"
                note(f"{WARNING} No text so far has a field {per!r}. The scan goes on. They have: {fields}.")
            words += int(summary.words.sum())
            reach(words)
            yield replace(summary, values=[*values])


def _is_one_table(corpus: Corpus) -> bool:
    """Whether every document has the fields of the first."""
    return [source.settings["format"] for source in corpus.sources] in (["csv"], ["excel"], ["parquet"])


def _groups(
    summaries: list[Summary], settings: dict[str, Any], folder: Location
) -> tuple[list[str], list[Numbers]]:
    """Return the groups' names, and for each batch the group of each of its values, or -1 for none."""
    if settings["per"] is None:
        return [""], [np.zeros(1, np.int64)] * len(summaries)
    texts = _texts_of_field(summaries, settings["per"])
    fields = {name for summary in summaries for name in summary.fields}
    name_of = _group_names({text for some in texts for text in some}, fields, settings, folder)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(name_of.values()))}
    groups = [
        np.array([numbers[name_of[text]] if text in name_of else -1 for text in some]) for some in texts
    ]
    return list(numbers), groups


def _texts_of_field(summaries: list[Summary], per: str) -> list[list[Any]]:
    """Choose the field as `--by` does, among all the corpus's. Return its text in each batch's values."""
    values: list[list[Any]] = [summary.values for summary in summaries]
    fields, attributes = (
        sorted({name for some in values for value in some for name, _ in value[level]}) for level in (0, 1)
    )
    level, field = 0, spelling_among(fields, per) or BY_NAME
    if field not in fields:
        level, field = 1, attribute_among(attributes, per) or ""
        if attributes and not field:
            raise InputError(f"--per {per} may mean {' or '.join(attributes)}. Name one of them.")
    return [[dict(value[level]).get(field) for value in some] for some in values]


def _group_names(
    texts: Collection[str | None], fields: Collection[str], settings: dict[str, Any], folder: Location
) -> dict[str, str]:
    """Name the group of each text that is no missing value, by the rule of `--by`. Groups come in order."""
    per = settings["per"]
    given = sorted(text for text in texts if text is not None)
    if not given:
        raise InputError(f"--per {per}: {no_such_field(per, sorted(fields))}")
    values, precision = typed_values(Database.of_parts(folder, (), ()), given, per, settings["date_format"])
    bins = Bins.parse(settings["bins"]) if settings["bins"] else None
    places = places_of(set(values) - {None}, per, bins, precision)
    if not places:
        raise InputError(f"--per {per}: every value of that field is a missing one, such as {given[0]!r}.")
    _refuse_many_groups(len({place.name for place in places.values()}), settings)
    placed = [(text, places[value]) for text, value in zip(given, values, strict=True) if value is not None]
    return {text: place.name for text, place in sorted(placed, key=lambda pair: pair[1].order)}


def _refuse_many_groups(count: int, settings: dict[str, Any]) -> None:
    if count > MOST_GROUPS:
        raise InputError(
            f"--per {settings['per']} gives more than the limit of {MOST_GROUPS:,} groups, and "
            f"{settings['per_word']:,} uses from each would hardly be a sample. Choose another field, or "
            "join numbers and dates into fewer groups with --bins, as in --bins decade."
        )


class _Cells:
    """How many uses each batch has of each word in each group. Ordinary text's slots count as a last word."""

    def __init__(
        self, summaries: list[Summary], groups: list[Numbers], word_of_form: Numbers, width: int
    ) -> None:
        ordinary = int(word_of_form[-1]) + 1
        self.totals = np.zeros((ordinary + 1, width), np.int64)
        # The running words of each group.
        self.words = np.zeros(width, np.int64)
        self.ungrouped_uses = 0
        self._batches = len(summaries)
        rows = []
        for batch, (summary, of_values) in enumerate(zip(summaries, groups, strict=True)):
            values, forms, uses = summary.uses
            self.ungrouped_uses += int(uses[of_values[values] < 0].sum())
            np.add.at(self.words, of_values[of_values >= 0], summary.words[of_values >= 0])
            group = np.r_[of_values[values], of_values]
            word = np.r_[word_of_form[forms], np.full(len(of_values), ordinary)]
            cells, places = np.unique((word * width + group)[group >= 0], return_inverse=True)
            counts = np.bincount(places, np.r_[uses, summary.slots][group >= 0]).astype(np.int64)
            self.totals.flat[cells] += counts
            rows.append(np.stack([cells, np.full(len(cells), batch), counts]))
        joined = np.hstack(rows)
        self._cell, self._batch, self._count = joined[:, np.argsort(joined[0], kind="stable")]

    def pick(self, wanted: Numbers, words: list[str], groups: list[str], seed: int) -> list[Numbers]:
        """Draw the `wanted` number from each cell. Return each batch's picks, as `Draw` has them."""
        ends = np.cumsum(self._count)
        starts = ends - self._count
        picks = []
        for word, group in np.argwhere(wanted).tolist():
            names = json.dumps([words[word], groups[group]]).encode()
            generator = np.random.default_rng([seed, zlib.crc32(names)])
            ranks = np.sort(generator.choice(self.totals[word, group], wanted[word, group], replace=False))
            ranks += starts[np.searchsorted(self._cell, word * len(groups) + group)]
            rows = np.searchsorted(ends, ranks, side="right")
            picks.append(np.stack(np.broadcast_arrays(self._batch[rows], word, group, ranks - starts[rows])))
        joined = np.hstack(picks)
        joined = joined[:, np.argsort(joined[0], kind="stable")]
        return np.split(joined[1:], np.searchsorted(joined[0], np.arange(1, self._batches)), axis=1)


def _ordinary_slots(slots: Numbers, words: Numbers, per_word: int) -> Numbers:
    """Return how many of each group's slots hold about as much ordinary text as is wanted."""
    in_each = max(2 * ORDINARY_WORDS / max(int(np.count_nonzero(words)), 2), ORDINARY_LEAST_WORDS)
    wanted = in_each * min(1, per_word / ORDINARY_FULL_AT)
    shares = np.minimum(wanted / np.maximum(words, 1), 1)
    return np.ceil(shares * slots).astype(np.int64)


def _findings(
    record: dict[str, Any], words: list[str], found: Numbers, ungrouped: int, settings: dict[str, Any]
) -> Iterator[str]:
    """Say what was found and drawn, and where there was less than was asked for."""
    per, most, groups = settings["per"], settings["per_word"], record["groups"]
    among = f" in {counted(len(groups), 'group')} by {per} ({some_of(groups)})" if per else ""
    yield (
        f"The corpus has {counted(record['running_words'], 'running word')}, with "
        f"{counted(record['uses'], 'use')} of the listed words. Drew {record['drawn']:,} of those{among}, "
        "and some ordinary text."
    )
    if ungrouped:
        yield f"Texts with no {per} have {counted(ungrouped, 'use')}. They are counted, but none is drawn."
    occurs = found.sum(axis=1) > 0
    if absent := [word for word, present in zip(words, occurs, strict=True) if not present]:
        where = "in any group" if ungrouped else "at all"
        named = some_of(absent, _WORDS_NAMED)
        yield f"{counted(len(absent), 'word does', 'words do')} not occur {where}: {named}."
    short = [
        f"{words[word]}{f' in {groups[group]}' if per else ''} ({found[word, group]:,})"
        for word, group in np.argwhere((found < most) & occurs[:, None]).tolist()
    ]
    if short:
        yield f"There are fewer than {most:,} uses, so all are taken, of {some_of(short, _WORDS_NAMED)}."
    if len(groups) > MOST_BINS and record["drawn"] > found.sum() / 2:
        yield f"{WARNING} With so many groups the sample has most of the uses. --bins makes fewer."

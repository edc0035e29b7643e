"""The notes of `change`: what was not scored, and what the tests cannot show."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from math import isnan
from typing import NoReturn

from ...errors import InputError
from ...inputs.corpus.corpus import some_of
from ...inputs.corpus.documents import WARNING
from ...query.finding import coverage_notes, refuse_absent
from ...query.request import word_key
from ...query.units import BY_DOCUMENTS, BY_SENTENCES
from ...wording import counted
from ..compared_groups import MOST_GROUPS
from .study import Study
from .tables import FOUND, LABELS, unit_plural
from .word_uses import Row

_listed = partial(some_of, most=10)


def refuse_unscored(study: Study, counts: list[Row]) -> NoReturn:
    """Say why no word can be scored. `counts` has the uses of each named or marked word in each group."""
    groups = study.compared
    if counts:
        cells = (f"{row['word']} has {row['uses']} in {groups.names[row['code']]}" for row in counts)
        sizes = f"Of uses, {_listed(cells)}"
    else:
        refuse_absent(study.studied)
        cells = (
            f"{name} has {words:,}" for name, words in zip(groups.names, groups.words, strict=True) if words
        )
        sizes = f"Of words, {_listed(cells)}"
    raise InputError(
        f"No word has {study.options.least_uses} uses in each of two groups of {study.grouping.name}. "
        f"{sizes}. Lower --min-count, or join groups."
    )


def notes_on(study: Study, counts: list[Row], scores: list[Row], ranked: list[Row]) -> Iterator[str]:
    """Yield a result's notes, from its rows."""
    run, options = study.uses.run, study.options
    present = {word_key(run, row["word"]) for row in counts}
    if absent := [word for word in study.studied.request.words or () if word_key(run, word) not in present]:
        yield f"Not scored, for they have no use in any group: {_listed(absent)}."
    yield from coverage_notes(study.uses)
    if options.control and run.header.settings.get("per"):
        yield "With --control, each text of the sample counts once, however few of its group's were drawn."
    yield from _on_rare_words(study, counts)
    if ungrouped := study.vocabulary.ungrouped():
        yield f"This leaves out {counted(ungrouped, 'use')} with no {study.grouping.name}."
    if any(row["uses"] > options.sample for row in counts):
        yield f"Where a word has over {options.sample:,} uses in a group, about so many were drawn at random."
    if unscored := [row["word"] for row in ranked if isnan(row["score"])]:
        cause = "all of a group's uses in one text or source, whose topic cannot be told from a change"
        if options.control:
            cause = "too few uses in texts that are alike in what is held fixed"
        words = counted(len(unscored), "word has", "words have")
        yield f"{words} no score, with {cause}: {_listed(unscored)}."
    if any(row["senses"] == LABELS for row in ranked):
        yield "The senses of labelled words are their labels, of which the spread ones are the model's."
    yield from study.compared.resampling.notes
    yield from _on_units(study, [row for row in scores if row["is_default"]], len(ranked))


def _on_rare_words(study: Study, counts: list[Row]) -> Iterator[str]:
    """Name the groups in which words have too few uses. Each named or marked word is told of."""
    names, least = study.groups.names, study.options.least_uses
    uses = Counter({(row["word"], row["code"]): row["uses"] for row in counts})
    words = sorted({word for word, _ in uses})
    rare = [(word, code) for word in words for code in range(len(names)) if uses[word, code] < least]
    if rare and study.chosen:
        cells = (f"{word} in {names[code]} ({uses[word, code]})" for word, code in rare)
        yield f"Not scored, with fewer than {least} uses: {_listed(cells)}. The table change_uses has all."
    elif rare:
        by_group = sorted(Counter(code for _, code in rare).items())
        cells = (f"{names[code]} ({count:,})" for code, count in by_group)
        yield f"Some words have fewer than {least} uses, and no score, in: {some_of(cells, MOST_GROUPS)}."


def _on_units(study: Study, scores: list[Row], words: int) -> Iterator[str]:
    """Say where there are too few units for a test, or for a low q."""
    groups, options = study.compared, study.options
    unit, sizes = groups.resampling.name, dict(zip(groups.names, groups.resampling.counts, strict=True))
    if unit == BY_SENTENCES:
        yield (
            f"{WARNING} As asked, the tests and intervals take sentences as the unit. They tell whether "
            "these texts differ, and not whether the groups do: a book's topic will pass for a change."
        )
    elif any(row["unit"] != unit for row in scores):
        lone = _listed(name for name, count in sizes.items() if count == 1)
        smaller = BY_SENTENCES if unit == BY_DOCUMENTS else BY_DOCUMENTS
        singular = unit.removesuffix("s") if unit == BY_DOCUMENTS else unit
        yield (
            f"{WARNING} There is only one {singular} in {lone}, so a difference by {study.grouping.name} "
            f"cannot be told apart from that {singular}'s own ways. It is scored, but has no test and no "
            f"interval. If the {smaller} are independent of one another, add --resample {smaller}."
        )
    pairs = [pair for pair in groups.pairs(range(len(sizes))) if groups.can_test(*pair)]
    if options.permutations and pairs and words / (splits := max(map(groups.splits, pairs))) > FOUND:
        counts = _listed(f"{name} has {count}" for name, count in sizes.items())
        condition = "cannot fall" if splits <= 1 / FOUND else "can seldom fall"
        yield (
            f"With so few {unit_plural(unit)} ({counts}), p cannot be much below 1 in {splits:,}. Among "
            f"{counted(words, 'word')}, q {condition} below {FOUND}: a higher q does not show that "
            "a word is stable."
        )

"""The notes of `change`: what was not scored, and what the tests cannot show."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from math import comb, isnan
from typing import NoReturn

from ...errors import InputError
from ...inputs.corpus.corpus import some_of
from ...inputs.corpus.documents import WARNING
from ...query.finding import coverage_notes, refuse_absent
from ...query.groups import ENOUGH_DOCUMENTS
from ...query.occurrences import Occurrences
from ...query.request import word_key
from ...wording import counted
from . import ChangeOptions
from .groups import MOST_GROUPS, ComparedGroups
from .screening import Screening
from .tables import FOUND, LABELS
from .word_uses import Row

_listed = partial(some_of, most=10)


def refuse_unscored(
    uses: Occurrences, field: str, options: ChangeOptions, groups: ComparedGroups, counts: list[Row]
) -> NoReturn:
    """Say why no word can be scored. `counts` has the uses of each named or marked word in each group."""
    if counts:
        cells = (f"{row['word']} has {row['uses']} in {groups.names[row['code']]}" for row in counts)
        sizes = f"Of uses, {_listed(cells)}"
    else:
        refuse_absent(uses)
        cells = (f"{name} has {words:,}" for name, words in zip(groups.names, groups.words, strict=True))
        sizes = f"Of words, {_listed(cells)}"
    raise InputError(
        f"No word has {options.least_uses} uses in each of two groups of {field}. {sizes}. "
        "Lower --min-count, or join groups."
    )


def notes_on(
    uses: Occurrences,
    screening: Screening,
    counts: list[Row],
    ungrouped: int,
    scores: list[Row],
    ranked: list[Row],
) -> Iterator[str]:
    """Yield a result's notes, from its rows and the number of uses that are in no group."""
    run, options = uses.run, screening.options
    present = {word_key(run, row["word"]) for row in counts}
    if absent := [word for word in options.words if word_key(run, word) not in present]:
        yield f"Not scored, for they have no use in any group: {_listed(absent)}."
    yield from coverage_notes(uses)
    yield from _on_rare_words(screening, counts)
    if ungrouped:
        yield f"This leaves out {counted(ungrouped, 'use')} with no {screening.key['field']}."
    if any(row["uses"] > options.sample for row in counts):
        yield f"Where a word has over {options.sample:,} uses in a group, about so many were drawn at random."
    if alone := [row["word"] for row in ranked if isnan(row["score"])]:
        yield (
            f"{counted(len(alone), 'word has', 'words have')} all of a group's uses in one document or "
            "repeated sentence, so a change cannot be told from that text's topic. They are ranked last: "
            f"{_listed(alone)}."
        )
    if any(row["senses"] == LABELS for row in ranked):
        yield "The senses of labelled words are their labels, of which the spread ones are the model's."
    yield from _on_units(options, screening.groups, [row for row in scores if row["is_default"]])


def _on_rare_words(screening: Screening, counts: list[Row]) -> Iterator[str]:
    """Name the groups in which words have too few uses. Each named or marked word is told of."""
    names, least = screening.groups.names, screening.options.least_uses
    uses = Counter({(row["word"], row["code"]): row["uses"] for row in counts})
    words = sorted({word for word, _ in uses})
    rare = [(word, code) for word in words for code in range(len(names)) if uses[word, code] < least]
    if rare and screening.chosen:
        cells = (f"{word} in {names[code]} ({uses[word, code]})" for word, code in rare)
        yield f"Not scored, with fewer than {least} uses: {_listed(cells)}. The table change_uses has all."
    elif rare:
        by_group = sorted(Counter(code for _, code in rare).items())
        cells = (f"{names[code]} ({count:,})" for code, count in by_group)
        yield f"Some words have fewer than {least} uses, and no score, in: {some_of(cells, MOST_GROUPS)}."


def _on_units(options: ChangeOptions, groups: ComparedGroups, scores: list[Row]) -> Iterator[str]:
    """Warn where sentences were permuted, and where there are too few units for a low q."""
    if any(row["unit"] == "sentences" for row in scores):
        sizes = zip(groups.names, groups.documents, strict=True)
        thin = _listed(f"{name} has {count}" for name, count in sizes if count < ENOUGH_DOCUMENTS)
        too_few = f"There are too few documents to shuffle ({thin}), so there"
        yield (
            f"{WARNING} {'As asked' if options.resample else too_few} the tests and intervals take sentences "
            "as the unit. They tell whether these texts differ, and not whether the groups do: a book's "
            "topic will pass for a change."
        )
    if options.permutations and scores:
        units = {(min(row["units_a"], 40), min(row["units_b"], 40)) for row in scores}
        splits = max(_distinct_splits(first, second) for first, second in units)
        if len(scores) / splits > FOUND:
            yield (
                f"With so few {scores[0]['unit']}, p cannot be much below 1 in {splits:,}. Among "
                f"{len(scores):,} tests, q falls below {FOUND} only if many words differ: a higher q does "
                "not show that a word is stable."
            )


def _distinct_splits(first: int, second: int) -> int:
    """Count the ways to split the units. Two groups of one size score the same when they change places."""
    splits = comb(first + second, first)
    return splits // 2 if first == second else splits

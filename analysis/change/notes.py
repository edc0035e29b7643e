"""What was not scored, and what the tests cannot show."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from math import comb, isnan

from ...errors import InputError
from ...inputs.corpus.corpus import some_of
from ...inputs.corpus.documents import WARNING
from ...store.run import StoredRun
from ...wording import counted
from ..groupings import Items
from ..occurrences import absence, coverage_notes, run_key
from ..units import ENOUGH_DOCUMENTS, SENTENCES
from . import ChangeOptions
from .groups import MOST_GROUPS, Groups
from .ledger import Ledger
from .screening import Row
from .tables import FOUND

_LISTED = 10
_listed = partial(some_of, most=_LISTED)


def refuse_if_unscored(
    run: StoredRun,
    items: Items,
    options: ChangeOptions,
    groups: Groups,
    counts: list[Row],
    enough: dict[str, list[int]],
) -> None:
    if options.words and not counts:
        raise InputError(absence(run, options.words[0], targets=items.targets))
    if not any(len(places) > 1 for places in enough.values()):
        sizes = _listed(
            f"{name} has {words:,}" for name, words in zip(groups.names, groups.words, strict=True)
        )
        uses = _listed(f"{row['word']} has {row['uses']} in {groups.names[row['place']]}" for row in counts)
        raise InputError(
            f"No word has {options.min_count} uses in each of two groups of {options.by}. "
            f"{f'Of uses, {uses}' if counts else f'Of words, {sizes}'}. Lower --min-count, or join groups."
        )


def notes_on(
    run: StoredRun,
    options: ChangeOptions,
    ledger: Ledger,
    counts: list[Row],
    scores: list[Row],
    ranked: list[Row],
    chosen: bool,
) -> Iterator[str]:
    """`chosen` words were named or marked, so each one's lack is told."""
    groups, least = ledger.groups, options.min_count or 2
    present, uses = (
        {row["word"] for row in counts},
        {(row["word"], row["place"]): row["uses"] for row in counts},
    )
    keys = {run_key(run, word) for word in present}
    if absent := [word for word in options.words if run_key(run, word) not in keys]:
        yield f"Not scored, for they have no use in any group: {_listed(absent)}."
    yield from coverage_notes(run, options.words[:_LISTED])
    few = [
        (word, at)
        for word in sorted(present)
        for at in range(len(groups.names))
        if uses.get((word, at), 0) < least
    ]
    if few and chosen:
        each = (f"{word} in {groups.names[at]} ({uses.get((word, at), 0)})" for word, at in few)
        yield f"Not scored, with fewer than {least} uses: {_listed(each)}. The table change_uses has all."
    elif few:
        each = (
            f"{groups.names[at]} ({count:,})" for at, count in sorted(Counter(at for _, at in few).items())
        )
        yield f"Some words have fewer than {least} uses, and no score, in: {some_of(each, MOST_GROUPS)}."
    if ledger.ungrouped:
        yield f"This leaves out {counted(ledger.ungrouped, 'use')} with no {options.by}."
    if any(count > options.sample for count in uses.values()):
        yield f"Where a word has over {options.sample:,} uses in a group, about so many were drawn at random."
    if alone := [row["word"] for row in ranked if isnan(row["score"])]:
        yield (
            f"{counted(len(alone), 'word has', 'words have')} all of a group's uses in one document or "
            "repeated sentence, so a change cannot be told from that text's topic. They are ranked last: "
            f"{_listed(alone)}."
        )
    if any(row["senses"] == "labels" for row in ranked):
        yield "The senses of labelled words are their labels, of which the spread ones are the model's."
    yield from _on_units(options, groups, [row for row in scores if row["is_default"]])


def _on_units(options: ChangeOptions, groups: Groups, scores: list[Row]) -> Iterator[str]:
    if any(row["unit"] == SENTENCES for row in scores):
        sizes = zip(groups.names, groups.documents, strict=True)
        thin = _listed(f"{name} has {count}" for name, count in sizes if count < ENOUGH_DOCUMENTS)
        reason = (
            "As asked" if options.resample else f"There are too few documents to shuffle ({thin}), so there"
        )
        yield (
            f"{WARNING} {reason} the tests and intervals take sentences as the unit. They tell whether these "
            "texts differ, and not whether the groups do: a book's topic will pass for a change."
        )
    if options.permutations and scores:
        # Two groups of one size give the same score when they change places.
        units = {(min(row["units_a"], 40), min(row["units_b"], 40)) for row in scores}
        splits = max(comb(first + second, first) // (1 + (first == second)) for first, second in units)
        if len(scores) / splits > FOUND:
            yield (
                f"With so few {scores[0]['unit']}, p cannot be much below 1 in {splits:,}. Among "
                f"{len(scores):,} tests, q falls below {FOUND} only if many words differ: a higher q does "
                "not show that a word is stable."
            )

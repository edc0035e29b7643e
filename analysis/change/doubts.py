"""What else than its meaning could explain a word's score.

A doubt is given only if it does explain it: the score is measured again with that thing taken out, and must
lose half. So what differs between the groups as wholes, such as the length of their sentences, is blamed
only on the words that are sensitive to it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...query.numerics import Floats
from ..compared_groups import ComparedGroups, Pair
from ..word_arrays import Mask, WordUses

_LEFT = 0.5
# Less than this cannot explain half of a score: a share of one document or of repeats among a side's uses,
# and a share of a feature's variance that lies between the two sides.
_LEAST_SHARE, _LEAST_BETWEEN = 0.1, 0.02
# Where this much of it lies between them, its effect cannot be measured within them, nor ruled out.
_INSEPARABLE = 0.9
_MOST_FORMS = 8

Scorer = Callable[[WordUses], float]


def doubts(uses: WordUses, pair: Pair, groups: ComparedGroups, score_of: Scorer) -> Iterator[str]:
    """Name each thing without which the word's score between these two sides would be halved."""
    uses = uses.where(uses.on(pair[0] + pair[1]))
    sides = [uses.on(side) for side in pair]
    enough = _LEFT * score_of(uses)
    for features, text in _features(uses, sides):
        between = _share_between(features, sides)
        if between < _LEAST_BETWEEN:
            continue
        if between >= _INSEPARABLE or score_of(_without_effect(uses, features, sides)) < enough:
            yield text

    is_first_copy = np.zeros(len(uses), bool)
    is_first_copy[np.unique(uses["origin"], return_index=True)[1]] = True
    for side, on_side in zip(pair, sides, strict=True):
        documents, counts = np.unique(uses["document_id"][on_side], return_counts=True)
        in_largest = on_side & (uses["document_id"] == documents[counts.argmax()])
        for name, dropped in (("one document", in_largest), ("repeats", on_side & ~is_first_copy)):
            share = dropped.sum() / on_side.sum()
            if _LEAST_SHARE <= share < 1 and score_of(uses.where(~dropped)) < enough:
                yield f"{name} ({share:.0%} of the uses in {groups.name(side)})"


def _features(uses: WordUses, sides: list[Mask]) -> Iterator[tuple[Floats, str]]:
    """Yield columns of numbers that describe each use, and how the two sides differ in them."""
    for name, column, noun in (
        ("position", "position", "word pieces into the input"),
        ("sentence length", "sentence_length", "characters"),
    ):
        first, second = (np.median(uses[column][side]) for side in sides)
        yield (
            np.log1p(uses[column].astype(float))[:, None],
            f"{name} ({first:.0f} against {second:.0f} {noun})",
        )

    first, second = (uses["segment"][side].mean() for side in sides)
    shares = f"{first:.0%} against {second:.0%} of the uses are in a pair's second sentence"
    yield uses["segment"].astype(float)[:, None], f"segment ({shares})"

    forms, counts = np.unique(uses["spelling"], return_counts=True)
    forms = forms[np.argsort(-counts, kind="stable")[:_MOST_FORMS]]
    has_form: NDArray[Any] = uses["spelling"][:, None] == forms
    shares_a, shares_b = (has_form[side].mean(axis=0) for side in sides)
    most = np.abs(shares_a - shares_b).argmax()
    shares = f"{forms[most]} in {shares_a[most]:.0%} against {shares_b[most]:.0%} of the uses"
    yield has_form.astype(float), f"spelling ({shares})"


def _within_sides(values: Floats, sides: list[Mask]) -> Floats:
    within: Floats = values - np.where(sides[0][:, None], *(values[side].mean(axis=0) for side in sides))
    return within


def _share_between(features: Floats, sides: list[Mask]) -> float:
    total = ((features - features.mean(axis=0)) ** 2).sum()
    return float(1 - (_within_sides(features, sides) ** 2).sum() / total) if total > 1e-9 else 0.0


def _without_effect(uses: WordUses, features: Floats, sides: list[Mask]) -> WordUses:
    """Subtract from each direction what the features predict, by their effect within the two sides."""
    slopes = np.linalg.lstsq(_within_sides(features, sides), uses.directions, rcond=1e-6)[0]
    return replace(uses, vectors=uses.directions - (features - features.mean(axis=0)) @ slopes)

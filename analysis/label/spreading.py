"""Spreads each word's labels to its other occurrences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import GIVEN, SPREAD
from ...query.numerics import Floats, Rows
from ...store.manifests import Part
from ...store.results import Draft
from ..intervals import share_intervals
from ..occurrences import Occurrences
from .classifier import Classifier, Examples, Reader, Readers
from .locating import occurrences_of
from .tables import LABEL_CONFUSIONS, LABELLED_WORDS, LABELS
from .words import Example, LabelledWord, Placement, in_precedence


def examples_of(read: Reader, examples: Sequence[Example]) -> tuple[NDArray[np.object_], Examples]:
    """Return the labels' names, and the examples' vectors with their labels' numbers."""
    names, labels = np.unique(np.array([example.label for example in examples], object), return_inverse=True)
    uses, seen = [example.use for example in examples], dict[tuple[str, int], int]()
    twins = np.array([seen.setdefault((use.sentence.text, use.start), len(seen)) for use in uses])
    rows, counts = np.array([(use.token, use.count) for use in uses]).T
    return names, Examples(read(rows, counts), labels, twins)


def classified(
    read: Reader, classifier: Classifier, found: Occurrences
) -> tuple[Rows, Floats, NDArray[np.bool_]]:
    blocks = found.map_blocks("spread labels", read.store, partial(_classify, read, classifier))
    empty = classifier(np.empty((0, read.store.header.dim)))
    labels, confidence, near = map(np.concatenate, zip(empty, *blocks, strict=True))
    return labels, confidence, near


def write_spread(placement: Placement, readers: Readers, draft: Draft) -> Iterator[Part]:
    """Write the guesses for each word that is set to be spread, with that word's own settings."""
    figures, confusions = [], list[dict[str, Any]]()
    others = _other_uses(placement)
    for number, word in enumerate(word for word in placement.words.values() if word.is_spread):
        settings, rest = word.settings, others[word.name]
        read = readers(settings.layers, settings.space)
        names, examples = examples_of(read, word.examples)
        given = np.array([example.source == GIVEN for example in word.examples])
        key = {"layer": max(settings.layers), "word": word.name}
        labels, confidence, near = classified(
            read, examples.classifier(label_all=settings.spread == "all"), rest
        )
        near &= ~np.isin(rest.rows, list(placement.removed))
        spread = {"token_id": rest.rows[near], "label": names[labels[near]], "confidence": confidence[near]}
        yield draft.write(LABELS, key | spread | {"source": SPREAD}, number)
        pairs = _tested(examples, given, names)
        counts = {"given": given.sum(), "spread": near.sum() + (~given).sum(), "unlabelled": (~near).sum()}
        counts["occurrences"] = sum(counts.values())
        figures.append(key | counts | _accuracy(pairs) | {"space": settings.space})
        confusions += [
            key | {"label": label, "predicted": predicted, "count": count}
            for (label, predicted), count in sorted(Counter(pairs).items())
        ]
        draft.notes.extend(_notes(word.name, names))
    yield draft.write(LABELLED_WORDS, figures)
    yield draft.write(LABEL_CONFUSIONS, confusions)


def _other_uses(placement: Placement) -> dict[str, Occurrences]:
    """Return each labelled word's uses that have no label. A use of two words goes to one of them."""
    words: list[LabelledWord] = [word for word in placement.words.values() if word.examples]
    taken, others = np.array(list(placement.examples), np.int64), {}
    for scheme in in_precedence(word.scheme for word in words):
        own = [word for word in words if word.scheme == scheme]
        found = occurrences_of(placement.run, scheme, [word.value for word in own])
        for word in own:
            uses = found.get(word.value, Occurrences(*np.empty((4, 0), np.int64)))
            others[word.name] = uses[~np.isin(uses.rows, taken)]
        taken = np.concatenate([taken, *(others[word.name].rows for word in own)])
    return others


def _classify(
    read: Reader, classifier: Classifier, block: Occurrences
) -> tuple[Rows, Floats, NDArray[np.bool_]]:
    return classifier(read(block.rows, block.counts))


def _tested(
    examples: Examples, given: NDArray[np.bool_], names: NDArray[np.object_]
) -> list[tuple[str, str]]:
    """Each distinct given example's label, with the one that the other given examples predict for it."""
    if len(present := np.unique(examples.labels[given])) < 2:
        return []
    own = Examples(
        examples.vectors[given], np.searchsorted(present, examples.labels[given]), examples.twins[given]
    )
    firsts = np.unique(own.twins, return_index=True)[1]
    firsts = firsts[np.isfinite(own.held_out[firsts, own.labels[firsts]])]
    predicted = np.nan_to_num(own.held_out[firsts], nan=np.inf).argmin(axis=1)
    return list(zip(names[present][own.labels[firsts]], names[present][predicted], strict=True))


def _accuracy(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    if not pairs:
        return {"tested": 0}
    right = np.array([label == predicted for label, predicted in pairs])
    low, high = share_intervals(np.column_stack([right, ~right]).astype(np.float64))
    baseline = max(Counter(label for label, _ in pairs).values()) / len(pairs)
    return {
        "tested": len(pairs),
        "accuracy": right.mean(),
        "low": low[0],
        "high": high[0],
        "baseline": baseline,
    }


def _notes(word: str, names: NDArray[np.object_]) -> Iterator[str]:
    if len(names) < 2:
        yield (
            f"{word!r} has only one label, so there is nothing to tell it from. It spreads only to what is "
            "as near as its examples are to each other, which takes three of them."
        )
    if len({name.casefold() for name in names}) < len(names):
        yield f"Some labels of {word!r} differ only in case, and count as different: {', '.join(names)}."

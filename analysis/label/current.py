"""The labels as they are now, whether or not the tables have caught up with their file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...inputs.labels import SPREAD
from ...store.given_labels import GIVEN_RESULT
from ...store.run import StoredRun
from ..groupings import Items, find_items
from .history import read_kept
from .tables import LABELS
from .words import LabelledWord, Placement

_GIVEN = "SELECT token_id, label, source, word FROM given_labels WHERE token_id NOT NULL"
_SPREAD = (
    "SELECT token_id, label, confidence, word FROM labels WHERE source = 'spread' AND confidence NOT NULL"
)


@dataclass(frozen=True)
class Label:
    """A use's label. `word` is the name of the labelled word that it is a sense of."""

    label: str
    source: Literal["given", "spread"]
    confidence: float | None = None
    word: str = field(default="", compare=False)


def placed_labels(run: StoredRun) -> Placement:
    return Placement(run, read_kept(run.location).rows)


def labelled_words(run: StoredRun) -> dict[str, LabelledWord]:
    """Return the words that have a label, by the names that the tables give them."""
    return {word.name: word for word in placed_labels(run).words.values() if word.examples}


def labelled_items(run: StoredRun, word: str) -> Items:
    """Return the unit and the key of a labelled word, or the run's usual ones for any other."""
    found = labelled_words(run).get(word)
    return found.items if found else find_items(run, None)


def given_labels(run: StoredRun) -> dict[int, Label]:
    """Return the labels in the file by their first token, in the order in which they were given."""
    if _tables_are_current(run):
        return {row.pop("token_id"): Label(**row) for row in run.database.rows(_GIVEN)}
    return labels_in(placed_labels(run), {})


def spread_labels(run: StoredRun) -> dict[int, Label]:
    """Return the guesses that the tables have."""
    columns = [column.tolist() for column in run.database.columns(_SPREAD).values()]
    return {
        token: Label(label, "spread", confidence, word)
        for token, label, confidence, word in zip(*columns, strict=True)
    }


def current_labels(run: StoredRun, guesses: Mapping[int, Label] | None = None) -> dict[int, Label]:
    """Return the given labels, and the guesses that still rest on them.

    `guesses` are earlier ones, which stand in for the tables' while those are being made again.
    """
    if _tables_are_current(run) and (not guesses or LABELS.name in run.results()):
        return spread_labels(run) | given_labels(run)
    return labels_in(placed_labels(run), spread_labels(run) if guesses is None else guesses)


def labels_in(placement: Placement, guesses: Mapping[int, Label]) -> dict[int, Label]:
    """Return the file's labels, and those guesses that were not removed and whose label is still spread."""
    labels = {}
    for token, example in placement.examples.items():
        word = placement.word_of(example.use).name
        labels[token] = Label(example.label, "spread" if example.source == SPREAD else "given", None, word)
    spread_words = (word for word in placement.words.values() if word.is_spread)
    senses = {(word.name, example.label) for word in spread_words for example in word.examples}
    for token, guess in guesses.items():
        if (guess.word, guess.label) in senses and token not in placement.removed:
            labels.setdefault(token, guess)
    return labels


def _tables_are_current(run: StoredRun) -> bool:
    contents = run.contents()
    return GIVEN_RESULT in contents.results and not contents.labels_are_behind(run.location)

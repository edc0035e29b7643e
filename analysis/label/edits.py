"""Every way to change a run's labels. Each is one change in their history, and can be undone.

An edit holds only the labels' own lock, and leaves the tables behind. `label` brings those up to date.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...compute.progress import note
from ...errors import InputError
from ...inputs.labels import (
    GIVEN,
    NEVER_SPREAD,
    NO_LABEL,
    SETTINGS,
    SPREAD,
    SPREAD_TO,
    Cells,
    Spot,
    checked_label,
)
from ...store.lock import editing_apart
from ...store.run import StoredRun
from ...wording import counted, listed
from .current import Label, LabelledWord, Placement, WordId, settings_cells, spread_labels
from .history import History, State, carry_over, differences, read_kept, save
from .locating import Anchor, by_word

# A use as a map has it: its token_id, word_start and word_end.
Span = tuple[int, int, int]
_WORDS_NAMED = 5


@dataclass(frozen=True)
class Edit:
    """What an edit did. `number` is its place in the history, or None if it changed nothing.

    It changed `count` rows, of these `words`. `passed_over` counts what it was asked to change and could not.
    """

    number: int | None
    what: str
    words: tuple[str, ...]
    count: int
    passed_over: int


class Editor:
    """The kept labels while they are being changed. `placement` has them as they were before."""

    def __init__(self, placement: Placement, history: History) -> None:
        self.placement = placement
        self.history = history
        self.rows: State = dict(placement.rows)
        # The anchor of each row, and the rows of each use, which follow the changes.
        self.anchors = dict(placement.anchors)
        self._at_token = dict(placement.at_token)
        self.deeds: list[str] = []
        self.passed_over = 0
        self.number: int | None = None

    @cached_property
    def shown(self) -> dict[int, Label]:
        """Each use's label before this edit, whether given or guessed."""
        return self.placement.labels(spread_labels(self.placement.run))

    def cells_at(self, anchor: Anchor) -> Cells:
        """Return the cells that the file has for a use."""
        spots = self._at_token.get(anchor.token, [])
        return {name: cell for spot in spots for name, cell in self.rows[spot].items()}

    def set_label(self, anchor: Anchor, label: str, source: str = GIVEN, more: Cells | None = None) -> None:
        """Give a use a label, or with "" take it away. Cells that the user added stay, and get `more`."""
        spots = self._at_token.get(anchor.token, [])
        earlier = self.cells_at(anchor)
        if source == SPREAD and earlier.get("source") == GIVEN:
            return  # the model's word never replaces the user's
        added = {name: cell for name, cell in earlier.items() if name not in ("label", "source", *SETTINGS)}
        if earlier.get("label") != label:
            added.pop(NEVER_SPREAD, None)
        added |= more or {}
        if (earlier.get("label"), earlier.get("source")) == (label, GIVEN) and NEVER_SPREAD not in earlier:
            added.pop(NEVER_SPREAD, None)  # an example of a sense stays one, if a search finds it again
        same = [spot for spot in spots if (spot.start, spot.end) == (anchor.start, anchor.end)]
        spot = same[-1] if same else anchor.spot
        for other in spots:
            if other != spot or not (label or added):
                del self.rows[other]
        self.anchors[spot] = anchor
        self._at_token[anchor.token] = []
        if label or added:
            labelled = {"label": label, "source": source} if label else {}
            self.rows[spot] = labelled | self.placement.cells_of(anchor) | added
            self._at_token[anchor.token] = [spot]

    def remove(self, anchor: Anchor) -> None:
        """Take a given label away. Any other use is marked, so that it gets no guess."""
        example = self.placement.examples.get(anchor.token)
        self.set_label(anchor, "" if example and example.source == GIVEN else NO_LABEL)

    def gather(self, words: Iterable[WordId]) -> None:
        """Move into these words every row that is of one of their uses, whichever word it was of before.

        A word that is new takes over the other settings of the first such row.
        """
        wanted = set(words)
        for scheme in dict.fromkeys(scheme for scheme, _ in wanted):
            settings: dict[str, Cells] = {}
            for spot in [spot for spot in self.rows if spot in self.anchors]:
                anchor = self.placement.finder.get(spot, scheme)
                if anchor and (scheme, anchor.word) in wanted:
                    word = self.placement.words.get((scheme, anchor.word))
                    cells = word.cells if word else settings_cells(scheme, self.rows[spot])
                    self.anchors[spot] = anchor
                    self._set_settings(spot, settings.setdefault(anchor.word, cells))

    def configure(self, changes: Mapping[WordId, Cells]) -> None:
        """Change some settings of these words, in all their rows."""
        settings: dict[WordId, Cells] = {}
        for spot in self.rows:
            anchor = self.anchors.get(spot)
            if anchor and (anchor.scheme, anchor.word) in changes:
                word = (anchor.scheme, anchor.word)
                cells = settings_cells(anchor.scheme, self.rows[spot]) | changes[word]
                self._set_settings(spot, settings.setdefault(word, cells))

    def rename(self, words: Sequence[LabelledWord], names: Mapping[str, str]) -> None:
        """Give labels new names, all at once. Labels that end up with one name are merged."""
        for old, new in names.items():
            if new in ("", NO_LABEL):
                raise InputError(f"The label {old!r} needs a new name.")
            having = [word for word in words if any(example.label == old for example in word.examples)]
            if not having:
                known = sorted({example.label for word in words for example in word.examples})
                raise InputError(
                    f"There is no label {old!r} to rename. There are: {', '.join(known) or 'none'}."
                )
            targets = (
                names.get(example.label, example.label)
                for word in having
                for example in word.examples
                if example.label != old
            )
            deed = f"merged “{old}” into" if new in targets else f"renamed “{old}” to"
            self.deeds.append(f"{deed} “{new}” for {named(word.name for word in having)}")
        for spot in (spot for word in words for spot in word.spots if spot in self.rows):
            if self.rows[spot].get("label") in names:
                self.rows[spot] = self.rows[spot] | {"label": names[self.rows[spot]["label"]]}

    @property
    def edit(self) -> Edit:
        """What has been done so far."""
        changed = differences(self.placement.rows, self.rows)
        words = sorted({self.anchors[spot].word for spot in changed if spot in self.anchors})
        return Edit(self.number, "; ".join(self.deeds), tuple(words), len(changed), self.passed_over)

    def _set_settings(self, spot: Spot, settings: Cells) -> None:
        others = {name: cell for name, cell in self.rows[spot].items() if name not in SETTINGS}
        self.rows[spot] = others | settings


@contextmanager
def editing(run: StoredRun, wanted: Sequence[Spot | int] = ()) -> Iterator[Editor]:
    """Change the labels, of the uses `wanted` among others. An error changes nothing.

    Whatever was edited by hand since the last change goes into the history first.
    """
    with editing_apart(run.location, "labels"):
        kept = read_kept(run.location)
        placement = Placement(run, kept.rows, wanted)
        if (completed := placement.completed()) != kept.rows:
            placement = Placement(run, completed, wanted)
        editor = Editor(placement, kept.history)
        yield editor
        editor.number = save(run.location, kept, placement.rows, editor.rows, "; ".join(editor.deeds))


def give_label(
    run: StoredRun,
    spans: Sequence[Span],
    label: str,
    *,
    key: str | None = None,
    unit: str | None = None,
    of_cluster: bool = False,
) -> Edit:
    """Make this the user's label of these uses.

    `key` and `unit` are those of `find`, and decide what the word is if it has no labels yet.
    With `of_cluster` the uses are a cluster that the user has named and not read: their labels count as
    spread by the model, and replace none that the user gave.
    """
    label = checked_label(label)
    if label in ("", NO_LABEL):
        return remove_labels(run, spans)
    with editing(run, [token for token, _, _ in spans]) as editor:
        anchors = _anchors_at(editor, spans, unit, key)
        if of_cluster:
            anchors = [anchor for anchor in anchors if editor.cells_at(anchor).get("source") != GIVEN]
        for anchor in anchors:
            editor.set_label(anchor, label, SPREAD if of_cluster else GIVEN)
        if key:
            editor.gather(
                {(anchor.scheme, anchor.word) for anchor in anchors} - editor.placement.words.keys()
            )
        deed = "named a cluster of" if of_cluster else "labelled"
        editor.deeds.append(f"{deed} {_counted_uses(anchors)} as “{label}”")
    if shared := next((anchor for anchor in anchors if anchor.is_shared), None):
        note(
            f"The words of “{shared.written}” share one vector, and so one label, which counts for "
            f"“{shared.word}”."
        )
    return editor.edit


def remove_labels(run: StoredRun, spans: Sequence[Span], shown: Mapping[int, Label] | None = None) -> Edit:
    """Take these uses' labels away. A guess that is removed does not come back.

    A screen passes the labels that it has `shown`, since the tables have no guesses while they are made anew.
    """
    with editing(run, [token for token, _, _ in spans]) as editor:
        labels = editor.placement.labels(_guesses_among(shown)) if shown else editor.shown
        anchors = [anchor for anchor in _anchors_at(editor, spans) if anchor.token in labels]
        for anchor in anchors:
            editor.remove(anchor)
        editor.deeds.append(f"took the label from {_counted_uses(anchors)}")
    return editor.edit


def confirm_guesses(run: StoredRun, spans: Sequence[Span], shown: Mapping[int, Label] | None = None) -> Edit:
    """Make the model's guesses for these uses the user's own labels. `shown` is as for `remove_labels`."""
    with editing(run, [token for token, _, _ in spans]) as editor:
        guesses = _guesses_among(editor.placement.labels(_guesses_among(shown)) if shown else editor.shown)
        anchors = [anchor for anchor in _anchors_at(editor, spans) if anchor.token in guesses]
        for anchor in anchors:
            editor.set_label(anchor, guesses[anchor.token].label)
        editor.deeds.append(f"confirmed the guess for {_counted_uses(anchors)}")
    return editor.edit


def rename_label(run: StoredRun, tokens: Sequence[int], old: str, new: str) -> Edit:
    """Rename a label of the words that these tokens are uses of, or merge it into another."""
    with editing(run) as editor:
        editor.rename(_words_at(editor.placement, tokens), {old: checked_label(new)})
    return editor.edit


def spread_words(run: StoredRun, tokens: Sequence[int], spread: bool = True) -> Edit:
    """Set whether the words that these tokens are uses of are spread. Their other settings stay."""
    with editing(run) as editor:
        words = [word for word in _words_at(editor.placement, tokens) if word.is_spread != spread]
        editor.configure(
            {(word.scheme, word.value): {SPREAD_TO: "near" if spread else "no"} for word in words}
        )
        deed = "spread" if spread else "stopped spreading"
        editor.deeds.append(f"{deed} the labels of {named(word.name for word in words)}")
    return editor.edit


def undo(run: StoredRun, number: int) -> Edit:
    """Take back one change, except where a later one has changed the same row. Undoing that redoes it."""
    history = read_kept(run.location).history
    after = history.state(number)
    before = history.state(max(number - 1, 0))
    with editing(run) as editor:
        editor.rows, clashes = carry_over(after, before, editor.rows, insist=False)
        editor.passed_over = len(clashes)
        editor.deeds.append(f"undid change {number}")
        returned = {spot: cells for spot, cells in editor.rows.items() if spot not in editor.anchors}
        editor.anchors |= Placement(run, returned).anchors
    return editor.edit


def restore(run: StoredRun, number: int) -> Edit:
    """Bring back the labels and their settings as they were after this change."""
    with editing(run) as editor:
        editor.rows = editor.history.state(number)
        editor.deeds.append(f"restored the labels of change {number}")
    return editor.edit


def record_places(run: StoredRun) -> None:
    """Note each label's place and settings where its row lacks them, while this store can still tell."""
    with editing(run):
        pass


def named(words: Iterable[str]) -> str:
    """Return the first few of these words, for a sentence."""
    names = [f"“{word}”" for word in sorted(set(words))]
    if len(names) > _WORDS_NAMED:
        names[_WORDS_NAMED - 1 :] = [f"{len(names) - _WORDS_NAMED + 1:,} more words"]
    return listed(names) or "no word"


def _guesses_among(labels: Mapping[int, Label]) -> dict[int, Label]:
    return {token: label for token, label in labels.items() if label.source == SPREAD}


def _counted_uses(anchors: Sequence[Anchor]) -> str:
    return f"{counted(len(anchors), 'use')} of {named(anchor.word for anchor in anchors)}"


def _anchors_at(
    editor: Editor, spans: Sequence[Span], unit: str | None = None, key: str | None = None
) -> list[Anchor]:
    """Return the spans' anchors. A span that is not one whole word or target is passed over."""
    placement = editor.placement
    schemes = placement.new_schemes(unit, key)
    anchors = []
    for token, start, end in spans:
        found = [
            placement.labelled_anchor(token),
            *(placement.finder.get(token, scheme) for scheme in schemes),
        ]
        fitting = [anchor for anchor in found if anchor and (anchor.start, anchor.end) == (start, end)]
        if fitting:
            anchors.append(fitting[0])
        else:
            editor.passed_over += 1
    return anchors


def _words_at(placement: Placement, tokens: Sequence[int]) -> list[LabelledWord]:
    """Return the labelled words that have a use at one of these tokens."""
    words = {identity: word for identity, word in placement.words.items() if word.examples}
    found = []
    for scheme in dict.fromkeys(word.scheme for word in words.values()):
        uses = scheme.find(placement.run, [word.value for word in words.values() if word.scheme == scheme])
        values = by_word(uses[np.isin(uses["token_id"], tokens)])
        found += [words[scheme, value] for value in values if (scheme, value) in words]
    return found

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
from ...inputs.labels import GIVEN, NO_LABEL, SETTINGS, SPREAD, SPREAD_TO, Cells, Spot, checked_label
from ...store.lock import editing_labels
from ...store.run import StoredRun
from ...wording import counted, listed
from ..groupings import Items
from .current import Label, labels_in, spread_labels
from .history import History, State, carry_over, differences, read_kept, save
from .locating import Scheme, Use, occurrences_of
from .words import LabelledWord, Placement, WordId, settings_cells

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
        self.placement, self.history = placement, history
        self.rows: State = dict(placement.rows)
        # The use of each row, and the rows of each use, which follow the changes.
        self.uses = dict(placement.uses)
        self._at_token = dict(placement.at_token)
        self.deeds: list[str] = []
        self.passed_over = 0
        self.number: int | None = None

    @cached_property
    def shown(self) -> dict[int, Label]:
        """Each use's label before this edit, whether given or guessed."""
        return labels_in(self.placement, spread_labels(self.placement.run))

    def set_label(self, use: Use, label: str, source: str = GIVEN, own: Cells | None = None) -> None:
        """Give a use a label, or with "" take it away. The user's own cells in its row stay."""
        spots = self._at_token.get(use.token, [])
        earlier = {name: cell for spot in spots for name, cell in self.rows[spot].items()}
        if source == SPREAD and earlier.get("source") == GIVEN:
            return  # the model's word never replaces the user's
        own = {name: cell for name, cell in earlier.items() if name not in ("label", "source", *SETTINGS)} | (
            own or {}
        )
        same = [spot for spot in spots if (spot.start, spot.end) == (use.start, use.end)]
        spot = same[-1] if same else use.spot
        for other in spots:
            if other != spot or not (label or own):
                del self.rows[other]
        self.uses[spot] = use
        self._at_token[use.token] = []
        if label or own:
            labelled = {"label": label, "source": source} if label else {}
            self.rows[spot] = labelled | self.placement.cells_of(use) | own
            self._at_token[use.token] = [spot]

    def remove(self, use: Use) -> None:
        """Take a given label away. Any other use is marked, so that it gets no guess."""
        example = self.placement.examples.get(use.token)
        self.set_label(use, "" if example and example.source == GIVEN else NO_LABEL)

    def gather(self, words: Iterable[WordId]) -> None:
        """Move into these words every row that is of one of their uses, whichever word it was of before.

        A word that is new takes over the other settings of the first such row.
        """
        wanted = set(words)
        for scheme in dict.fromkeys(scheme for scheme, _ in wanted):
            settings: dict[str, Cells] = {}
            for spot in [spot for spot in self.rows if spot in self.uses]:
                use = self.placement.finder.get(spot, scheme)
                if use and (scheme, use.word) in wanted:
                    word = self.placement.words.get((scheme, use.word))
                    cells = word.cells if word else settings_cells(scheme, self.rows[spot])
                    self.uses[spot] = use
                    self._set_settings(spot, settings.setdefault(use.word, cells))

    def configure(self, changes: Mapping[WordId, Cells]) -> None:
        """Change some settings of these words, in all their rows."""
        settings: dict[WordId, Cells] = {}
        for spot in self.rows:
            use = self.uses.get(spot)
            if use and (word := (use.scheme, use.word)) in changes:
                cells = settings_cells(use.scheme, self.rows[spot]) | changes[word]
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
        changed = differences(self.placement.rows, self.rows)
        words = sorted({self.uses[spot].word for spot in changed if spot in self.uses})
        return Edit(self.number, "; ".join(self.deeds), tuple(words), len(changed), self.passed_over)

    def _set_settings(self, spot: Spot, settings: Cells) -> None:
        self.rows[spot] = {
            name: cell for name, cell in self.rows[spot].items() if name not in SETTINGS
        } | settings


@contextmanager
def editing(run: StoredRun, wanted: Sequence[Spot | int] = ()) -> Iterator[Editor]:
    """Change the labels, of the uses `wanted` among others. An error changes nothing.

    Whatever was edited by hand since the last change goes into the history first.
    """
    with editing_labels(run.location):
        kept = read_kept(run.location)
        placement = Placement(run, kept.rows, wanted)
        if (completed := placement.completed()) != kept.rows:
            placement = Placement(run, completed, wanted)
        editor = Editor(placement, kept.history)
        yield editor
        editor.number = save(run.location, kept, placement.rows, editor.rows, "; ".join(editor.deeds))


def give_label(run: StoredRun, spans: Sequence[Span], label: str, items: Items | None = None) -> Edit:
    """Make this the user's label of these uses. `items` says what a word is, for one without labels yet."""
    label = checked_label(label)
    if label in ("", NO_LABEL):
        return remove_labels(run, spans)
    with editing(run, [token for token, _, _ in spans]) as editor:
        uses = _uses_at(editor, spans, items)
        for use in uses:
            editor.set_label(use, label)
        if items:
            editor.gather({(use.scheme, use.word) for use in uses} - editor.placement.words.keys())
        editor.deeds.append(f"labelled {_counted_uses(uses)} as “{label}”")
    if shared := next((use for use in uses if use.is_shared), None):
        note(
            f"The words of “{shared.written}” share one vector, and so one label, which counts for "
            f"“{shared.word}”."
        )
    return editor.edit


def remove_labels(run: StoredRun, spans: Sequence[Span]) -> Edit:
    """Take these uses' labels away. A guess that is removed does not come back."""
    with editing(run, [token for token, _, _ in spans]) as editor:
        uses = [use for use in _uses_at(editor, spans) if use.token in editor.shown]
        for use in uses:
            editor.remove(use)
        editor.deeds.append(f"took the label from {_counted_uses(uses)}")
    return editor.edit


def confirm_guesses(run: StoredRun, spans: Sequence[Span]) -> Edit:
    """Make the model's guesses for these uses the user's own labels."""
    with editing(run, [token for token, _, _ in spans]) as editor:
        guesses = {token: label for token, label in editor.shown.items() if label.source == SPREAD}
        uses = [use for use in _uses_at(editor, spans) if use.token in guesses]
        for use in uses:
            editor.set_label(use, guesses[use.token].label)
        editor.deeds.append(f"confirmed the guess for {_counted_uses(uses)}")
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
    after, before = history.state(number), history.state(max(number - 1, 0))
    with editing(run) as editor:
        editor.rows, clashes = carry_over(after, before, editor.rows, insist=False)
        editor.passed_over = len(clashes)
        editor.deeds.append(f"undid change {number}")
        returned = {spot: cells for spot, cells in editor.rows.items() if spot not in editor.uses}
        editor.uses |= Placement(run, returned).uses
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


def _counted_uses(uses: Sequence[Use]) -> str:
    return f"{counted(len(uses), 'use')} of {named(use.word for use in uses)}"


def _uses_at(editor: Editor, spans: Sequence[Span], items: Items | None = None) -> list[Use]:
    """A span that is not one whole word or target is passed over."""
    placement, uses = editor.placement, []
    schemes = [Scheme.of(items)] if items else placement.new_schemes(None, None)
    for token, start, end in spans:
        found = [placement.labelled_use(token), *(placement.finder.get(token, scheme) for scheme in schemes)]
        if use := next((use for use in found if use and (use.start, use.end) == (start, end)), None):
            uses.append(use)
        else:
            editor.passed_over += 1
    return uses


def _words_at(placement: Placement, tokens: Sequence[int]) -> list[LabelledWord]:
    """Return the labelled words that have a use at one of these tokens."""
    words, found = [word for word in placement.words.values() if word.examples], []
    for scheme in {word.scheme for word in words}:
        own = {word.value: word for word in words if word.scheme == scheme}
        for value, uses in occurrences_of(placement.run, scheme, list(own)).items():
            if value in own and np.isin(uses.rows, tokens).any():
                found.append(own[value])
    return found

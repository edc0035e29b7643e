"""The kept labels as they fall in one run: each row's use, and the words that they make up.

Each word has its own settings, which all its rows in the file carry.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...errors import DamageError, InputError
from ...inputs.labels import KEY, LAYERS, NO_LABEL, SETTINGS, SPACE, SPREAD_TO, UNIT, Cells, Spot
from ...store.given_labels import GIVEN_FILE, GIVEN_RESULT
from ...store.manifests import read_manifest
from ...store.run import StoredRun
from ...wording import counted
from ..groupings import Items, find_items
from ..occurrences import run_key
from ..space import RAW
from .history import State
from .locating import SPELLING, Finder, Scheme, Use
from .tables import LABELS

# A word is known by its scheme, and by the value of that scheme's key.
WordId = tuple[Scheme, str]


@dataclass(frozen=True)
class Settings:
    """How a word's labels are spread: to `no` other use, to those `near` an example, or to `all`."""

    layers: tuple[int, ...]
    space: str
    spread: str

    @classmethod
    def of(cls, run: StoredRun, cells: Cells) -> "Settings":
        """The last layer stands in where the row names none, or one that the run lacks."""
        layers = layers_in(cells)
        if not layers or not set(layers) <= set(run.layers):
            layers = (run.layers[-1],)
        return cls(layers, cells.get(SPACE, RAW), cells.get(SPREAD_TO, "no"))


@dataclass(frozen=True)
class Example:
    """A use that has a label in the file. Its source is `spread` if it is of a cluster that was named."""

    label: str
    source: str
    use: Use


@dataclass(frozen=True)
class LabelledWord:
    """A word that has rows in the file. `value` finds it among `items`, and `name` is what tables call it.

    The two differ only if two schemes have a word so spelt. `cells` are its settings as rows have them.
    """

    name: str
    scheme: Scheme
    value: str
    items: Items
    settings: Settings
    cells: Cells
    spots: list[Spot] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)

    @property
    def is_spread(self) -> bool:
        return self.settings.spread != "no" and bool(self.examples)


class Placement:
    """The file's `rows` in a run. `uses` lacks those whose use the run does not have."""

    def __init__(self, run: StoredRun, rows: State, wanted: Iterable[Spot | int] = ()) -> None:
        """`wanted` are further uses that the `finder` will be asked for."""
        self.run, self.rows = run, rows
        self.finder = Finder(run, [*rows, *wanted])
        self.uses: dict[Spot, Use] = {}
        self._unusable: set[Scheme] = set()
        self._cells: dict[WordId, Cells] = {}
        self._schemes: list[Scheme] = []
        for spot, cells in rows.items():
            scheme = scheme_in(cells)
            if scheme and (use := self.first_use(spot, [scheme])):
                self._add(spot, use, cells)
        unplaced = [spot for spot in rows if spot not in self.uses]
        earlier = _settings_of_release_1(run) if unplaced else {}
        schemes = [*filter(None, [scheme_in(earlier)]), self.usual_scheme, SPELLING]
        for spot in unplaced:
            if use := self.labelled_use(spot) or self.first_use(spot, schemes):
                self._add(spot, use, rows[spot] if UNIT in rows[spot] else earlier)

    @cached_property
    def usual_scheme(self) -> Scheme:
        return Scheme.of(find_items(self.run, None))

    def first_use(self, where: Spot | int, schemes: Iterable[Scheme]) -> Use | None:
        """Return the use under the first scheme that has it. One that this run cannot have is passed over."""
        for scheme in schemes:
            if scheme in self._unusable:
                continue
            try:
                if use := self.finder.get(where, scheme):
                    return use
            except DamageError:
                raise
            except InputError:
                self._unusable.add(scheme)
        return None

    def labelled_use(self, where: Spot | int) -> Use | None:
        """Return the use as one of a word that has rows already, if it is."""
        uses = (self.finder.get(where, scheme) for scheme in self._schemes)
        return next((use for use in uses if use and (use.scheme, use.word) in self._cells), None)

    def new_schemes(self, unit: str | None, key: str | None) -> list[Scheme]:
        """Return the schemes to try for a new word. Where plain words have labels, more of them can."""
        units = [unit]
        if unit is None and any(scheme.unit == "words" for scheme in self._schemes):
            units.append("words")
        return list(dict.fromkeys(Scheme.of(find_items(self.run, unit, key)) for unit in units))

    def cells_of(self, use: Use) -> Cells:
        """Return the settings of this use's word, for a row of the file."""
        return self._cells.get((use.scheme, use.word)) or settings_cells(use.scheme, {})

    @cached_property
    def at_token(self) -> dict[int, list[Spot]]:
        """The rows of each use, by its first token. Where there are several, the last counts."""
        spots = defaultdict(list)
        for spot in self.rows:
            if spot in self.uses:
                spots[self.uses[spot].token].append(spot)
        return dict(spots)

    @cached_property
    def examples(self) -> dict[int, Example]:
        """The uses that have a label, by their first token, in the order of the file."""
        last = {token: spots[-1] for token, spots in self.at_token.items()}
        return {
            token: Example(self.rows[spot]["label"], self.rows[spot]["source"], self.uses[spot])
            for token, spot in last.items()
            if self.rows[spot].get("label", NO_LABEL) != NO_LABEL
        }

    @cached_property
    def removed(self) -> set[int]:
        """The first tokens of the uses whose guess the user removed."""
        return {
            token for token, spots in self.at_token.items() if self.rows[spots[-1]].get("label") == NO_LABEL
        }

    @cached_property
    def words(self) -> dict[WordId, LabelledWord]:
        """In the order of their names. Each one's examples are in corpus order."""
        items = {scheme: scheme.items(self.run) for scheme in self._schemes}
        words, values = {}, set()
        for (scheme, value), cells in self._cells.items():
            name = f"{value} ({scheme.unit} by {items[scheme].key.name})" if value in values else value
            values.add(value)
            settings = Settings.of(self.run, cells)
            words[scheme, value] = LabelledWord(name, scheme, value, items[scheme], settings, cells)
        for spot, use in self.uses.items():
            words[use.scheme, use.word].spots.append(spot)
        for _, example in sorted(self.examples.items()):
            words[example.use.scheme, example.use.word].examples.append(example)
        return dict(sorted(words.items(), key=lambda pair: pair[1].name))

    def word_of(self, use: Use) -> LabelledWord:
        return self.words[use.scheme, use.word]

    def words_called(self, text: str) -> list[LabelledWord]:
        key = run_key(self.run, text)
        return [
            word for word in self.words.values() if text == word.name or key == run_key(self.run, word.value)
        ]

    def completed(self) -> State:
        """Return the rows, with their sentence's place and their word's settings where they lacked them."""
        rows: State = {}
        for spot, cells in self.rows.items():
            use = self.uses.get(spot)
            if use and UNIT not in cells:
                cells = cells | self.cells_of(use)
            if use and not spot.place and (placed := replace(spot, place=use.spot.place)) not in self.rows:
                spot = placed
            rows[spot] = cells
        return rows

    def notes(self) -> list[str]:
        """Return whatever in the file could not be followed as it stands."""
        labelled = [spot for spot, cells in self.rows.items() if cells.get("label", NO_LABEL) != NO_LABEL]
        unclear = sum(self.finder.is_unclear(spot) for spot in labelled)
        absent = sum(spot not in self.uses for spot in labelled) - unclear
        notes = []
        if absent:
            notes.append(
                f"{GIVEN_FILE} has {counted(absent, 'label')} of text that this run lacks. None is removed."
            )
        if unclear:
            notes.append(
                f"{GIVEN_FILE} has {counted(unclear, 'label')} of sentences that this run has only in other "
                "places, or in several that could be meant. None is used, and none is removed."
            )
        for spots in self.at_token.values():
            labels = [self.rows[spot].get("label", NO_LABEL) for spot in spots]
            if len(set(labels)) > 1:
                use = self.uses[spots[-1]]
                notes.append(
                    f"Rows of {GIVEN_FILE} disagree about {use.written!r} in {use.sentence.text!r:.80}: "
                    f"{', '.join(map(repr, labels))}. The last counts."
                )
        for word in self.words.values():
            if not set(layers_in(word.cells)) <= set(self.run.layers):
                notes.append(
                    f"This run lacks a layer that {word.name!r} was spread in, so its last one is used."
                )
            stated = [_settings_in(self.rows[spot]) for spot in word.spots if UNIT in self.rows[spot]]
            if any(scheme_in(cells) != word.scheme for cells in stated):
                notes.append(
                    f"This run lacks the unit or key of some labels of {word.name!r}, so they count among "
                    f"its {word.scheme.unit} by {word.items.key.name}."
                )
            elif any(cells != stated[0] for cells in stated):
                notes.append(
                    f"The rows of {word.name!r} in {GIVEN_FILE} differ in their settings. The first counts."
                )
        return notes

    def _add(self, spot: Spot, use: Use, cells: Cells) -> None:
        self.uses[spot] = use
        if (use.scheme, use.word) not in self._cells:
            self._cells[use.scheme, use.word] = settings_cells(use.scheme, cells)
        if use.scheme not in self._schemes:
            self._schemes = in_precedence([*self._schemes, use.scheme])


def in_precedence(schemes: Iterable[Scheme]) -> list[Scheme]:
    """A use can be of two labelled words. It belongs to a target or a lemma before it does to a spelling."""
    return sorted(set(schemes), key=lambda scheme: (scheme == SPELLING, scheme))


def scheme_in(cells: Cells) -> Scheme | None:
    return Scheme(cells[UNIT], cells.get(KEY, SPELLING.key)) if UNIT in cells else None


def layers_in(cells: Cells) -> tuple[int, ...]:
    return tuple(sorted(set(map(int, cells.get(LAYERS, "").split()))))


def layers_cell(layers: Sequence[int]) -> str:
    return " ".join(map(str, sorted(set(layers))))


def settings_cells(scheme: Scheme, cells: Cells) -> Cells:
    """Return the settings among these cells, for a word of this scheme."""
    return {SPREAD_TO: "no"} | _settings_in(cells) | {UNIT: scheme.unit, KEY: scheme.key}


def _settings_in(cells: Cells) -> Cells:
    return {name: cells[name] for name in SETTINGS if name in cells}


def _settings_of_release_1(run: StoredRun) -> Cells:
    """Releases up to 1.1 kept one set of settings for all words, in the manifests of their results."""
    cells: Cells = {}
    with suppress(InputError):
        given = read_manifest(run.location, GIVEN_RESULT)
        if not given or "layers" not in given.options:
            return {}
        options = given.options
        cells[SPACE] = options["space"]
        if options["layers"] != [run.layers[-1]]:
            cells[LAYERS] = layers_cell(options["layers"])
        spread = read_manifest(run.location, LABELS.name)
        if spread and spread.needs.get(GIVEN_RESULT) == given.identity:
            cells[SPREAD_TO] = "all" if spread.options["label_all"] else "near"
        # The usual unit is the one from before any append of marked targets.
        unit = options["unit"] or ("targets" if _targets_were_labelled(run) else "words")
        cells[UNIT], cells[KEY] = Scheme.of(find_items(run, unit, options["key"]))
    return cells


def _targets_were_labelled(run: StoredRun) -> bool:
    if not run.provenance["counts"].get("targets"):
        return False
    others = "FROM given_labels ANTI JOIN targets ON token_start = token_id WHERE token_id NOT NULL LIMIT 1"
    return not run.database.rows(others)

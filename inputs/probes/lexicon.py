"""Lexicons say which sense a focus word has when a given word fills the mask. The model never judges."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from ...errors import InputError
from ...wording import clean, counted, storable
from ..download import file_sha256
from ..text.decoding import Note
from ..text.delimited import open_table
from ..text.matching import spelling_key
from ..text.sheets import unguarded
from .probe import NEITHER, UNJUDGED, Findings, folded, sense_name

SHEET_COLUMNS = ("focus", "word", "sense", "choices", "context")
BUILT_IN = Path(__file__).parents[1] / "data" / "mapp_lexicon.csv"

# What one file says of each (focus, word): senses, or `neither`.
Labels = dict[tuple[str, str], frozenset[str]]


@dataclass(frozen=True)
class Judgement:
    """A lexicon's entry for a word that fills the mask.

    The word gives its focus `senses`, and none of the others in `considered`. Any further sense is unjudged.
    """

    senses: frozenset[str] = frozenset()
    considered: frozenset[str] = frozenset()
    is_word: bool = True

    def has(self, sense: str) -> bool | None:
        """Return whether the word gives its focus this sense, or None if that is unjudged."""
        return sense in self.senses if sense in self.considered or not self.is_word else None


@dataclass
class Lexicon:
    """Judgements by (focus, word), both in each word's `exact` spelling and `folded` to any case.

    `files` holds each file's name and checksum. Focus words are in lower case.
    """

    files: list[tuple[str, str]] = field(default_factory=list)
    senses: dict[str, frozenset[str]] = field(default_factory=dict)
    exact: dict[tuple[str, str], Judgement] = field(default_factory=dict)
    folded: dict[tuple[str, str], Judgement] = field(default_factory=dict)

    def judge(self, focus: str, word: str) -> Judgement | None:
        """Look a word up in its own spelling first, so that `Joy` is a person and `joy` a feeling."""
        focus = folded(focus)
        if listed := self.exact.get((focus, spelling_key(word))) or self.folded.get((focus, folded(word))):
            return listed
        if word.startswith("##") or not any(map(str.isalnum, word)):
            return Judgement(is_word=False)
        return None

    def without_case(self) -> "Lexicon":
        """Return the lexicon for an uncased model, whose `march` has the senses of `March` too."""
        return replace(self, exact={})


def open_lexicon(
    names: Sequence[str], note: Note, *, built_in: bool = True, encoding: str | None = None
) -> Lexicon:
    """Read the built-in lexicon, then each file. A later entry for a word replaces an earlier one."""
    lexicon = _built_in() if built_in else Lexicon()
    for name in names:
        lexicon = _extended(lexicon, Path(os.path.expanduser(name)), note, encoding)
    return lexicon


@cache
def _built_in() -> Lexicon:
    return _extended(Lexicon(), BUILT_IN, lambda message: None, "utf-8")


def _extended(earlier: Lexicon, path: Path, note: Note, encoding: str | None) -> Lexicon:
    """Return a copy of a lexicon with the entries of one more file."""
    lexicon = Lexicon([*earlier.files], {**earlier.senses}, {**earlier.exact}, {**earlier.folded})
    words, senses = _read(path, note, encoding)
    for focus, known in senses.items():
        lexicon.senses[focus] = lexicon.senses.get(focus, frozenset()) | known
    any_case: Labels = {}
    for (focus, word), found in words.items():
        _add(any_case, (focus, folded(word)), found)
    for focus, word in sorted(lexicon.exact.keys() - words.keys()):
        given = any_case.get((focus, folded(word)))
        if given and given - {NEITHER} != lexicon.exact[focus, word].senses:
            note(
                f"{storable(path.name)}: {word!r} after {focus!r} keeps its earlier entry. To change it, "
                "list it in that spelling."
            )
    for judgements, labels in ((lexicon.exact, words), (lexicon.folded, any_case)):
        judgements |= {key: _judgement(found, lexicon.senses[key[0]]) for key, found in labels.items()}
    name = "built-in (model-labelled)" if path is BUILT_IN else storable(path.name)
    lexicon.files.append((name, file_sha256(path)))
    return lexicon


@cache
def _judgement(names: frozenset[str], considered: frozenset[str]) -> Judgement:
    """Return a shared `Judgement`, since tens of thousands of words have only a few different ones."""
    return Judgement(names - {NEITHER}, considered)


def _add(labels: Labels, key: tuple[str, str], names: frozenset[str]) -> frozenset[str]:
    labels[key] = labels[key] | names if key in labels else names
    return labels[key]


def _read(path: Path, note: Note, encoding: str | None) -> tuple[Labels, dict[str, set[str]]]:
    """Return the senses of each (focus, word) in a file, and all the senses that it knows for each focus."""
    labels: Labels = {}
    senses: dict[str, set[str]] = defaultdict(set)
    findings = Findings(storable(path.name))
    blank = 0
    with open_table(path, ["focus", "word"], note=note, encoding=encoding) as table:
        columns = [table.column(name) for name in ("focus", "sense", "word")]
        choices = table.find("choices")
        for row in table.rows:
            focus, answer, words = (clean(unguarded(row.cells[column])) for column in columns)
            focus = folded(focus)
            given = _names(answer) - {UNJUDGED}
            offered = _names("" if choices is None else unguarded(row.cells[choices]))
            if not given:
                blank += 1
                continue
            with findings.at(row.line):
                if not focus or not words:
                    raise InputError(f"the {'word' if focus else 'focus'} is empty.")
                if offered and given - offered:
                    raise InputError(f"{answer!r} is not among the choices: {', '.join(sorted(offered))}.")
                senses[focus] |= (given | offered) - {NEITHER}
                for word in map(spelling_key, words.split()):
                    found = _add(labels, (focus, word), given)
                    if NEITHER in found and len(found) > 1:
                        raise InputError(f"{word!r} cannot be `neither` and have a sense of {focus!r} too.")
    findings.tell(note)
    if not labels:
        raise InputError(f"{path}: no word has a sense. Fill in the column `sense`.")
    if blank:
        note(f"{path.name}: passed over {counted(blank, 'row')} without a sense.")
    return labels, senses


def _names(cell: str) -> frozenset[str]:
    return frozenset(name for part in re.split(r"[|;,]", cell) if (name := sense_name(part)))


# The sheet of unjudged words that a person fills in. Once filled in, it is a lexicon.


@dataclass(frozen=True, order=True)
class Question:
    """A row of the sheet, which asks which of `choices` the focus has when `word` fills the mask."""

    focus: str
    word: str
    context: str
    choices: tuple[str, ...]


def question_rows(questions: Iterable[Question]) -> list[list[str]]:
    """Return a sheet's rows. They are in alphabetical order, which hides each word's rank and method."""
    return [
        [asked.focus, asked.word, "", " | ".join([*asked.choices, NEITHER]), asked.context]
        for asked in sorted(questions)
    ]

"""Which sense a focus word has when a given word fills the mask. A table says so; the model never does."""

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
from ..text.sheets import csv_bytes, unguarded
from .probe import NEITHER, UNJUDGED, Findings, folded, sense_name

BUILT_IN = Path(__file__).parents[1] / "data" / "mapp_lexicon.csv"

# What one file says of each (focus, word): senses, or `neither`.
Labels = dict[tuple[str, str], frozenset[str]]


@dataclass(frozen=True)
class Judgement:
    """A word gives its focus `senses`, and none of the others in `considered`. The rest are open."""

    senses: frozenset[str] = frozenset()
    considered: frozenset[str] = frozenset()
    is_word: bool = True

    def has(self, sense: str) -> bool | None:
        return sense in self.senses if sense in self.considered or not self.is_word else None


@dataclass
class Lexicon:
    """`files` holds each file's name and checksum. Focus words are keys in lower case."""

    files: list[tuple[str, str]] = field(default_factory=list)
    senses: dict[str, frozenset[str]] = field(default_factory=dict)
    exact: dict[tuple[str, str], Judgement] = field(default_factory=dict)
    folded: dict[tuple[str, str], Judgement] = field(default_factory=dict)

    def judge(self, focus: str, word: str) -> Judgement | None:
        """A word's own spelling first, so that `Joy` is a person and `joy` a feeling; then any case."""
        focus = folded(focus)
        if listed := self.exact.get((focus, spelling_key(word))) or self.folded.get((focus, folded(word))):
            return listed
        if word.startswith("##") or not any(map(str.isalnum, word)):
            return Judgement(is_word=False)
        return None

    def without_case(self) -> "Lexicon":
        """For an uncased model, whose `march` stands for `March` too: a word has every spelling's senses."""
        return replace(self, exact={})


def open_lexicon(
    names: Sequence[str], note: Note, *, built_in: bool = True, encoding: str | None = None
) -> Lexicon:
    """The built-in lexicon, then each file. A later file's entry for a word replaces an earlier one's."""
    lexicon = _built_in() if built_in else Lexicon()
    for name in names:
        lexicon = _extended(lexicon, Path(os.path.expanduser(name)), note, encoding)
    return lexicon


@cache
def _built_in() -> Lexicon:
    return _extended(Lexicon(), BUILT_IN, lambda message: None, "utf-8")


def _extended(earlier: Lexicon, path: Path, note: Note, encoding: str | None) -> Lexicon:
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
    """Tens of thousands of words share a few of these."""
    return Judgement(names - {NEITHER}, considered)


def _add(labels: Labels, key: tuple[str, str], names: frozenset[str]) -> frozenset[str]:
    labels[key] = labels[key] | names if key in labels else names
    return labels[key]


def _read(path: Path, note: Note, encoding: str | None) -> tuple[Labels, dict[str, set[str]]]:
    """The senses of each (focus, word), and all the senses that the file knows for each focus."""
    labels: Labels = {}
    senses: dict[str, set[str]] = defaultdict(set)
    findings, blank = Findings(storable(path.name)), 0
    with open_table(path, ["focus", "word"], note=note, encoding=encoding) as table:
        columns = [table.column(name) for name in ("focus", "sense", "word")]
        choices = table.find("choices")
        for row in table.rows:
            focus, answer, words = (clean(unguarded(row.cells[column])) for column in columns)
            focus, given = folded(focus), _names(answer) - {UNJUDGED}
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
    """Which of `choices` has `focus` when `word` fills the blank? Nothing here says what predicted it."""

    focus: str
    word: str
    context: str
    choices: tuple[str, ...]


def sheet_bytes(questions: Iterable[Question]) -> bytes:
    """CSV in alphabetical order, which hides rank and method."""
    rows = (
        [one.focus, one.word, "", " | ".join([*one.choices, NEITHER]), one.context]
        for one in sorted(questions)
    )
    return csv_bytes(["focus", "word", "sense", "choices", "context"], rows)

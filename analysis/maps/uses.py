"""The occurrences that a map shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...query.numerics import Rows
from ...query.old_joins import annotations
from ...query.old_selection import Selection, matches
from ...sql.fields import metadata_fields, spelling_among
from ...store.manifests import Manifest
from ...store.run import StoredRun
from ..change.tables import RESULT_PREFIX
from ..groupings import Items, find_items
from ..label.current import labelled_scheme
from ..occurrences import Occurrences, absence

MOST_POINTS, MOST_TERMS, LONGEST_TERM = 100_000, 12, 200
_OF_WORDS = "token_count, word_start, word_end, word"
_OF_PIECES = "1 AS token_count, char_start AS word_start, char_end AS word_end, type AS word"


@dataclass(frozen=True)
class Term:
    """A `word` may be a phrase. A `key` is a word of `change` or `label`, by whatever `--key` that had."""

    kind: Literal["word", "lemma", "piece", "key"]
    text: str

    def __str__(self) -> str:
        return self.text + (f" ({self.kind})" if self.kind in ("lemma", "piece") else "")


@dataclass(frozen=True)
class Uses:
    """In corpus order. `totals` counts each term's occurrences, and `columns` may hold only a sample."""

    terms: tuple[Term, ...]
    totals: tuple[int, ...]
    columns: dict[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.columns["term"])

    def __getitem__(self, which: Rows) -> "Uses":
        return replace(self, columns={name: column[which] for name, column in self.columns.items()})

    @property
    def occurrences(self) -> Occurrences:
        names = ("token_id", "token_count", "word_start", "word_end")
        return Occurrences(*(self.columns[name].astype(np.int64) for name in names))

    @property
    def sample_notes(self) -> list[str]:
        drawn = np.bincount(self.columns["term"], minlength=len(self.terms))
        return [
            f"“{term}” has {total:,} occurrences. A random sample of {count:,} is shown."
            for term, total, count in zip(self.terms, self.totals, drawn, strict=True)
            if count < total
        ]


def find_uses(run: StoredRun, terms: Sequence[Term], where: str | None = None) -> Uses:
    """Past the limit the commonest terms are sampled, so that a rare one beside them keeps its points."""
    if not 0 < len(terms := tuple(dict.fromkeys(terms))) <= MOST_TERMS:
        raise InputError(f"A map takes from 1 to {MOST_TERMS} words, and not {len(terms)}.")
    found = [_uses_of(run, term, where) for term in terms]
    totals = tuple(int(one.pop("total")[0]) for one in found)
    room, kept = MOST_POINTS, {}
    for rank, number in enumerate(np.argsort(totals, kind="stable").tolist()):
        kept[number] = min(totals[number], room // (len(terms) - rank))
        room -= kept[number]
        found[number]["term"] = np.full(kept[number], number)
    columns = {
        name: np.concatenate([_plain(one[name][: kept[number]]) for number, one in enumerate(found)])
        for name in found[0]
    }
    return Uses(terms, totals, columns)[
        np.lexsort([columns[name] for name in ("term", "word_start", "token_id")])
    ]


def lemma_items(run: StoredRun) -> Items | None:
    """A treebank's lemmas, or those of marked targets."""
    if "lemma" in annotations(run):
        return find_items(run, "words", "word.lemma")
    marked = find_items(run, None)
    return marked if marked.targets and spelling_among(metadata_fields(run), "lemma") else None


def term_of(items: Items, word: str) -> Term:
    """For a word as a result on these items names it."""
    return Term("word" if items.key.sql == "query" and not items.targets else "key", word)


def items_of(run: StoredRun, term: Term) -> Items | None:
    """What a lemma or a key is one word of."""
    if term.kind == "lemma":
        if not (items := lemma_items(run)):
            raise InputError(f"{run.location} has no lemmas. A treebank or a vertical file has.")
        return items
    if term.kind != "key":
        return None
    change = latest_change(run)
    known = [find_items(run, change.options["unit"], change.options["key"])] if change else []
    known.append(find_items(run, *labelled_scheme(run, term.text)))
    return next((one for one in known if term_of(one, term.text) == term), known[0])


def latest_change(run: StoredRun) -> Manifest | None:
    """One of the whole vocabulary comes before one of named words."""
    found = (one for name, one in run.results().items() if name.startswith(RESULT_PREFIX))
    return max(found, key=lambda one: (one.options["scope"] == "all", one.created), default=None)


def selection_of(run: StoredRun, term: Term, where: str | None = None) -> Selection:
    if len(term.text) > LONGEST_TERM:
        raise InputError(f"A word or phrase can have {LONGEST_TERM} characters, and not {len(term.text):,}.")
    if items := items_of(run, term):
        return items.selection(run, [term.text], where)
    if term.kind == "piece":
        return Selection(type=term.text, where=f"NOT special AND ({where or 'true'}\n)")
    return Selection(word=term.text, where=where)


def _uses_of(run: StoredRun, term: Term, where: str | None) -> dict[str, NDArray[Any]]:
    """In a random order, of which any beginning is a sample."""
    selection = replace(selection_of(run, term, where), limit=MOST_POINTS)
    # A marked target is no row of `words`.
    tags = [f"NULL::VARCHAR AS {name}" if selection.targets else name for name in annotations(run)]
    own = _OF_WORDS if selection.whole_words else _OF_PIECES
    columns = ", ".join(["token_id, sentence_id", own, *tags, "count(*) OVER () AS total"])
    found = matches(run, selection, columns, order="hash(token_id), word_start")
    if len(found["total"]):
        return found
    if where:
        raise InputError(f"No occurrence of {term.text!r} meets --where {where!r}.")
    if term.kind == "word":
        raise InputError(absence(run, term.text))
    raise InputError(f"The {term.kind} {term.text!r} does not occur in {run.location}.")


def _plain(column: Any) -> NDArray[Any]:
    """NULL becomes None."""
    return np.array(column.tolist(), object) if np.ma.is_masked(column) else np.asarray(column)

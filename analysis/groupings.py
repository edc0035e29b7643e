"""What a `--by` means, and what counts as one word: a metadata field, an annotation, or a SQL expression."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..query.labels import why_labels_are_behind
from ..query.old_joins import ANNOTATIONS, annotations, joins_for
from ..query.old_selection import Selection, matches
from ..sql.fields import check_fields, json_pointer, metadata_fields, no_such_field, spelling_among
from ..store.run import StoredRun
from .contract import Needs
from .label import GIVEN_LABELS, LABELLED_WORDS
from .occurrences import run_key, run_spelling

_BUILT_IN = {"word": "query", "document": "name"}


@dataclass(frozen=True)
class Grouping:
    """Each of `parts` is SQL that gives text, and can stand among the columns of `matches`."""

    name: str
    parts: tuple[str, ...]

    @property
    def sql(self) -> str:
        """A word's group. It is NULL if any part is."""
        return " || ', ' || ".join(self.parts)


@dataclass(frozen=True)
class Items:
    """The occurrences that are studied, and the `key` that says which of them are one word."""

    targets: bool
    key: Grouping

    @property
    def unit(self) -> str:
        return "targets" if self.targets else "words"

    def selection(self, run: StoredRun, words: Sequence[str] = (), where: str | None = None) -> Selection:
        """Without `words`, of all."""
        every = Selection(pool=run.usual_pool, where=where, targets=self.targets)
        if not words:
            return every
        if self.key.sql == _BUILT_IN["word"]:
            return replace(every, word=[run_spelling(run, one) for one in words])
        among = f"match_key({self.key.sql}, {run.provenance['lowercases']}) IN (SELECT unnest($_keys))"
        keys = [run_key(run, one) for one in words]
        return replace(every, where=both(among, where), parameters={"_keys": keys})


def find_items(run: StoredRun, unit: str | None, key: str | None = None) -> Items:
    """Marked targets are studied if there are any, and their field `lemma` says which are one word."""
    targets = unit == "targets" or (unit is None and bool(run.provenance["counts"].get("targets")))
    key = key or ("lemma" if targets and spelling_among(metadata_fields(run), "lemma") else "word.word")
    return Items(targets, find_grouping(run, key, "--key"))


def find_grouping(run: StoredRun, given: str, flag: str = "--by") -> Grouping:
    """Names with commas between them are crossed."""
    if found := _named(run, given, flag):
        return found
    if all(re.fullmatch(r"\s*\w*\s*", one) or _named(run, one, flag) for one in given.split(",")):
        parts = [_named(run, one, flag) or _column(run, one, flag) for one in given.split(",")]
        return Grouping(", ".join(one.name for one in parts), tuple(one.sql for one in parts))
    check_fields(run, given, {})
    return Grouping(given.strip(), (f"({given}\n)::VARCHAR",))


def check_grouping(run: StoredRun, selection: Selection, grouping: Grouping, flag: str = "--by") -> None:
    """SQL that cannot be bound is refused before any work."""
    matches(run, replace(selection, limit=0), "token_id", blame=f"--where {selection.where!r}")
    matches(run, replace(selection, limit=0), grouping.sql, blame=f"{flag} {grouping.name!r}")


def both(condition: str, other: str | None) -> str:
    return f"{condition} AND ({other or 'true'}\n)"


def past_sink(run: StoredRun, where: str | None) -> str | None:
    """The condition, less the words at a decoder's first position."""
    return both("position > 0", where) if run.text_in_sink else where


def reads_labels(*sql: str | None) -> bool:
    return any(re.search(r"\blabel(_source)?\b", re.sub("'[^']*'", "", one or ""), re.I) for one in sql)


def label_needs(run: StoredRun, *sql: str | None) -> Needs:
    """A result of SQL that reads labels goes stale when they change."""
    if not reads_labels(*sql):
        return Needs()
    contents = run.contents()
    if reason := why_labels_are_behind(run.location, contents):
        raise InputError(f"{run.location}: {reason}")
    if not contents.holder(LABELLED_WORDS.name):
        raise InputError(f"{run.location} has no current labels. `bertspace label RUN` spreads them.")
    return Needs(tables=(GIVEN_LABELS, LABELLED_WORDS))


def _named(run: StoredRun, given: str, flag: str) -> Grouping | None:
    fields, name = metadata_fields(run), given.strip().lower().removeprefix("word.")
    if field := spelling_among(fields, given):
        pointer = json_pointer(field).replace("'", "''")
        return Grouping(field, (f"(metadata ->> '{pointer}')",))
    if name not in (*_BUILT_IN, "label", *ANNOTATIONS):
        return None
    if name in ANNOTATIONS and name not in annotations(run):
        raise InputError(
            f"{flag} {given}: no word of {run.location} has a {name}. A treebank or a vertical file has."
        )
    shown = f"word.{name}" if spelling_among(fields, name) else name
    return Grouping(shown, (_BUILT_IN.get(name, f"{name}::VARCHAR"),))


def _column(run: StoredRun, given: str, flag: str) -> Grouping:
    if (name := given.strip()).isidentifier() and joins_for(run, name, ()):
        return Grouping(name, (f"{name}::VARCHAR",))
    others = ", ".join(["word", "label", *annotations(run)])
    error = no_such_field(name, sorted({"document", *metadata_fields(run)}))
    raise InputError(f"{error} {flag} also takes {others}, or a SQL expression.")

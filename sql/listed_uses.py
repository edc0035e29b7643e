"""Which rows are a word's uses, in a run whose `--only-words` gave several forms of it or was sampled.

The name of a line of the list stands for all its forms. In a sample, a listed word has only the uses that
were drawn, and any other word those in the ordinary sentences. Each is then a random sample of the corpus's
uses. Whatever else was encoded is left out, since it was chosen by the word that it stands beside.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import duckdb

from ..store.database import literal
from ..store.run import StoredRun
from ..wording import clean
from .corpus_size import is_sample, word_forms
from .word_search import MATCHES, by_key, searching

# The key is one text, since IN compares a pair that has a NULL with every row of the list.
_IS_SAMPLED = """
    (_line IS NULL AND sentence_id IN (SELECT sentence_id FROM ordinary_sentences))
    OR token_start || ' ' || _line IN (SELECT token_id || ' ' || word FROM sampled_uses)
"""
_OWN_MATCHES = """
    CREATE OR REPLACE TABLE {matches} AS
    WITH wanted AS (
        SELECT unnest($wanted::JSON::STRUCT(_query TEXT, _form TEXT, _line TEXT)[], recursive := true)
    )
    SELECT found.* REPLACE (_query AS query) FROM {matches} found JOIN wanted ON found.query = _form
    WHERE {is_kept}
"""
_EVERY_WORD = """(
    FROM words LEFT JOIN (
        SELECT unnest({lines}::JSON::STRUCT(_key TEXT, _line TEXT)[], recursive := true)
    ) ON _key = match_key(word, {fold})
    WHERE {is_kept}
)"""


class Meant(NamedTuple):
    """The `forms` that a word stands for, and the name of the `line` of the list that has them, if any."""

    forms: list[str]
    line: str | None


def has_forms(run: StoredRun) -> bool:
    """Whether this module decides the run's uses. If not, a word's uses are simply its matches."""
    return bool(run.header.settings.get("word_forms"))


def meanings(run: StoredRun, words: Iterable[str]) -> dict[str, Meant]:
    """Say what each word stands for. A form other than a line's first stands only for itself."""
    fold, lines = run.provenance["lowercases"], word_forms(run)
    line_of = lines_by_key(run)
    found = {}
    for key, word in by_key(run, words, fold_case=fold).items():
        line = line_of.get(key)
        if line is None:
            found[word] = Meant([word], None)
            continue
        forms = by_key(run, lines[line], fold_case=fold)
        is_name = key == next(iter(forms))
        found[word] = Meant(list(forms.values()) if is_name else [forms[key]], line)
    return found


def forms_of(run: StoredRun, words: Iterable[str]) -> list[str]:
    """Return all the forms that these words stand for."""
    if not has_forms(run):
        return list(words)
    return [form for meant in meanings(run, words).values() for form in meant.forms]


@contextmanager
def searching_uses(run: StoredRun, query: str, words: Iterable[str]) -> Iterator[duckdb.DuckDBPyConnection]:
    """Find the words' uses, and yield a connection on which a query can read them as `MATCHES`."""
    words = list(words)
    with searching(run, query, forms_of(run, words), fold_case=run.provenance["lowercases"]) as connection:
        if has_forms(run):
            wanted = [
                {"_query": word, "_form": clean(form), "_line": meant.line}
                for word, meant in meanings(run, words).items()
                for form in meant.forms
            ]
            statement = _OWN_MATCHES.format(matches=MATCHES, is_kept=_is_kept(run))
            run.database.rows(statement, {"wanted": json.dumps(wanted)})
        yield connection


def every_word(run: StoredRun) -> tuple[str, str]:
    """Return SQL for the rows of `words` that are some word's uses, and for the text that names that word."""
    if not has_forms(run):
        return "words", "word"
    lines = json.dumps([{"_key": key, "_line": line} for key, line in lines_by_key(run).items()])
    rows = _EVERY_WORD.format(lines=literal(lines), fold=run.provenance["lowercases"], is_kept=_is_kept(run))
    return rows, "coalesce(_line, word)"


def _is_kept(run: StoredRun) -> str:
    return _IS_SAMPLED if is_sample(run) else "true"


def lines_by_key(run: StoredRun) -> dict[str, str]:
    """Return the name of each form's line, by the form's key."""
    fold = run.provenance["lowercases"]
    return {
        key: line for line, forms in word_forms(run).items() for key in by_key(run, forms, fold_case=fold)
    }

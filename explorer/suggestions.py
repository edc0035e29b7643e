"""Words, lemmas and phrases that begin with what has been typed."""

import re
from collections import Counter
from typing import Any

from ..analysis.maps.uses import LONGEST_TERM, lemma_items
from ..analysis.occurrences import run_spelling
from ..inputs.text.matching import match_key
from ..query.old_lines import lines_of
from ..query.old_selection import Selection, matches
from ..store.run import StoredRun

_TABLE, _SUGGESTED, _PHRASES_READ = "vocabulary_of_words", 10, 2000
_WORDS = "SELECT 'word' AS kind, word AS text, count(*) AS count FROM words GROUP BY word"
_LEMMAS = "UNION ALL SELECT 'lemma', lemma, count(*) FROM words WHERE lemma NOT NULL GROUP BY lemma"
_MARKED = """
    UNION ALL SELECT 'lemma', {key} AS lemma, count(*) FROM targets JOIN documents USING (document_id)
    WHERE lemma NOT NULL GROUP BY lemma
"""
_VOCABULARY = """
    CREATE OR REPLACE TEMP TABLE {table} AS
    SELECT kind, first({spelling} ORDER BY count DESC, text) AS text, sum(count)::BIGINT AS count,
        any_value(match_key(text, true)) AS folded
    FROM ({rows}) GROUP BY kind, match_key(text, {fold})
"""
_BEGINNING = f"""
    SELECT kind, text, count FROM {_TABLE} WHERE starts_with(folded, $typed)
    ORDER BY folded <> $typed, count DESC, kind DESC, text LIMIT {_SUGGESTED}
"""


def vocabulary(run: StoredRun) -> str:
    """Makes the table of words and lemmas with their counts, once, and returns its name."""
    fold, rows = run.provenance["lowercases"], _WORDS
    if items := lemma_items(run):
        rows += _MARKED.format(key=items.key.sql) if items.targets else f" {_LEMMAS}"
    spelling = "lower(match_key(text, false))" if fold else "match_key(text, false)"
    run.database.once(_VOCABULARY.format(table=_TABLE, spelling=spelling, rows=rows, fold=fold))
    return _TABLE


def suggestions(run: StoredRun, typed: str) -> list[dict[str, Any]]:
    """A phrase has no `count`, since only some uses of its first words are read."""
    if not typed.strip() or len(typed) > LONGEST_TERM:
        return []
    vocabulary(run)
    words = run.database.rows(_BEGINNING, {"typed": match_key(typed, fold_case=True)})
    head, _, begun = typed.lstrip().rpartition(" ")
    if not head:
        return words
    found = matches(run, Selection(word=head, limit=_PHRASES_READ), "sentence_id, word_start, word_end")
    sentences, starts, ends = found.values()
    following = (re.match(r" (\w[\w'’-]*)", one) for one in lines_of(run, sentences, starts, ends, 80)[2])
    counts = Counter(run_spelling(run, one[1]) for one in following if one)
    begun = match_key(begun, fold_case=True)
    nexts = [one for one, _ in counts.most_common() if match_key(one, fold_case=True).startswith(begun)]
    return [{"kind": "word", "text": f"{head} {one}", "count": None} for one in nexts[:_SUGGESTED]]

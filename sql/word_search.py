"""The one search for a word that a user names. Its cost follows the corpus, however long a sentence is.

A word matches a row of `words`, or the text from the start of one row to the end of another, as `well-worn`
does. The search goes in steps, since most words need only the first, and each join has a fixed cost.
A rare word's rows come from the merged index (`word_forms.py`) or from `word_index`, and only a frequent one
costs a scan of `words`.
In a script without spaces one row may hold several words, and `inner_words.py` finds those.
"""

import json
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, product

import duckdb

from ..inputs.text.matching import UNSEEN, any_of, match_key
from ..store.run import StoredRun
from ..store.schema import WORD_PLACE
from ..wording import clean
from .inner_words import add_inner_words
from .word_forms import LISTS, merged_index, read_forms

# Has `word`, the `query` that was asked for, and the columns of `_PLACE`. `word_id` is the first row's.
MATCHES = "search.matches"
# The rows of what `by_key` gives, which is bound as JSON.
ASKED = "SELECT unnest(json_keys($_asked::JSON)) AS key, unnest($_asked::JSON ->> '$.*') AS query"

_PLACE = ", ".join(WORD_PLACE)
_UNSEEN, _LETTER = any_of(UNSEEN), r"[^\pP\pS\pZ\pC\p{Han}]"
# A word may end at a zero-width space, which is how Thai and Khmer mark its end.
_WITHIN = any_of(UNSEEN.replace("\u200b", ""))

# What follows is made once for a connection.
# Irregular rows by their text; and a treebank's words that are not their text, as `à` and `le` are not `au`.
_FRAGMENTS = """
    CREATE OR REPLACE TABLE search.fragments_{fold} AS
    WITH suspects AS (
        SELECT {place}, word FROM words WHERE sentence_id IN (
            SELECT sentence_id FROM words JOIN search.forms_{fold} USING (word) WHERE irregular
        )
    )
    SELECT {place}, match_key(match, {fold}) AS part FROM in_context('suspects', 1)
    WHERE match <> word OR regexp_matches(before || after, '{letter}|{unseen}');
    SELECT DISTINCT part FROM search.fragments_{fold}
"""
# The places where a soft hyphen or its like is a row of its own within a word.
_JOINTS = """
    CREATE OR REPLACE TABLE search.joints AS
    WITH unseen AS (
        SELECT {place} FROM words WHERE regexp_full_match(word, '{within}+') AND source_id IS NULL
    )
    SELECT sentence_id, unnest([word_start, word_end]) AS place FROM in_context('unseen', 8)
    WHERE regexp_matches(before, '{letter}{within}*$') AND regexp_matches(after, '^{within}*{letter}')
"""

# The steps of one search.
_WANTED = """
    CREATE OR REPLACE TABLE search.wanted AS
    SELECT word, part, listed, rare FROM search.forms_{fold}
    WHERE part IN (SELECT unnest($parts::JSON::TEXT[]))
"""
_SCANNED = "SELECT {place}, word, part FROM words JOIN search.wanted USING (word)"
_LISTED = "SELECT {lists}, word, part FROM word_index JOIN search.wanted USING (word)"
_MERGED = "SELECT {place}, word, part FROM ({places}) JOIN search.wanted USING (word)"
_ROWS = """
    CREATE OR REPLACE TABLE {matches} AS WITH asked AS ({asked})
    SELECT {place}, word, query FROM ({rows}) JOIN asked ON part = key
"""
# Rows are paired by their stretch of the sentence too, or in a long one each would meet every other.
_SPANS = """
    INSERT INTO {matches} WITH asked AS ({asked}),
    ends AS (SELECT unnest($ends::JSON::STRUCT(opening TEXT, closing TEXT, reach INT)[], recursive := true)),
    edges AS MATERIALIZED (SELECT {place}, part FROM ({rows}) {fragments}),
    openings AS (FROM edges SEMI JOIN ends ON part = opening),
    closings AS (FROM edges SEMI JOIN ends ON part = closing),
    spans AS (
        SELECT sentence_id, min(o.word_id) AS word_id, o.word_start, c.word_end,
            min(o.token_start) AS token_start,
            max(c.token_start + c.token_count) - min(o.token_start) AS token_count
        FROM (SELECT *, word_start // $reach + unnest([0, 1]) AS stretch FROM openings) o
        JOIN (SELECT *, word_end // $reach AS stretch FROM closings) c USING (sentence_id, stretch)
        WHERE c.word_id >= o.word_id AND c.word_end > o.word_start AND EXISTS (
            FROM ends WHERE opening = o.part AND closing = c.part AND c.word_end - o.word_start <= reach
        )
        GROUP BY ALL
    )
    SELECT {place}, match, query FROM in_context('spans', 0) JOIN asked ON key = match_key(match, {fold})
    ANTI JOIN {matches} USING (sentence_id, word_start, word_end, query)
"""
_HOLDERS = """
    SELECT DISTINCT part FROM search.forms_{fold}, unnest($edges::JSON::TEXT[]) AS asked(edge)
    WHERE unspaced AND contains(part, edge) AND part <> edge
"""
_NOT_AT_JOINTS = """
    DELETE FROM {matches} WHERE (sentence_id, word_start) IN (FROM search.joints);
    DELETE FROM {matches} WHERE (sentence_id, word_end) IN (FROM search.joints)
"""


@contextmanager
def searching(
    run: StoredRun, query: str, phrases: Iterable[str], *, fold_case: bool
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Find the phrases, and yield a connection on which a query can read their occurrences as `MATCHES`."""
    database = run.database
    asked = by_key(run, phrases, fold_case=fold_case)
    asked.pop("", None)
    names = {"matches": MATCHES, "place": _PLACE, "asked": ASKED, "fold": fold_case}
    names |= {"letter": _LETTER, "unseen": _UNSEEN, "within": _WITHIN}
    values: dict[str, object] = {"_asked": json.dumps(asked)}
    with database.reading(query) as connection:
        forms = read_forms(run, fold_case=fold_case)
        irregular = database.once(_FRAGMENTS.format(**names)) if forms["irregular"] else []
        fragments = {row["part"] for row in irregular}
        database.rows(_ROWS.format(**names, rows=_rows_of(run, asked, fold_case)), values)
        ends, parts = _ends(asked, fragments, forms["longest"])
        if ends:
            listed = [
                {"opening": opening, "closing": closing, "reach": reach}
                for (opening, closing), reach in ends.items()
            ]
            values |= {"ends": json.dumps(listed), "reach": max(ends.values())}
            more = f"UNION ALL FROM search.fragments_{fold_case}" if fragments else ""
            database.rows(
                _SPANS.format(**names, rows=_rows_of(run, parts, fold_case), fragments=more), values
            )
        if forms["unseen"]:
            database.once(_JOINTS.format(**names))
            connection.execute(_NOT_AT_JOINTS.format(**names))
        if forms["unspaced_share"]:
            holders = _rows_of(run, _holders(run, asked, fold_case, forms["irregular"]), fold_case)
            add_inner_words(run, MATCHES, asked, holders, fold_case=fold_case)
        yield connection
        connection.execute(f"DROP TABLE {MATCHES}")


def chunks(key: str) -> list[str]:
    """Cut a key wherever a row of `words` may end: into stretches of letters, and single other characters."""
    found: list[str] = []
    for are_letters, characters in groupby(key, _is_letter):
        stretch = "".join(characters)
        found += [stretch] if are_letters else list(stretch)
    return found


def by_key(run: StoredRun, phrases: Iterable[str], *, fold_case: bool) -> dict[str, str]:
    """Return each key that the phrases have, with the first phrase that has it."""
    found: dict[str, str] = {}
    for phrase in phrases:
        found.setdefault(match_key(phrase, fold_case=fold_case, turkic=run.turkic), clean(phrase))
    return found


def _rows_of(run: StoredRun, keys: Iterable[str], fold_case: bool) -> str:
    """Return the query for the rows of `words` that have these keys. It holds until the next call."""
    run.database.rows(_WANTED.format(fold=fold_case), {"parts": json.dumps(list(keys))})
    wanted = run.database.columns("SELECT word, listed, rare FROM search.wanted")
    if wanted["rare"].all() and (merged := merged_index(run)):
        return _MERGED.format(place=_PLACE, places=merged.places_of(wanted["word"].tolist()))
    return (_LISTED if wanted["listed"].all() else _SCANNED).format(place=_PLACE, lists=LISTS)


def _holders(run: StoredRun, keys: Iterable[str], fold_case: bool, irregular: bool) -> list[str]:
    """Return the keys of the rows inside which a match could begin or end."""
    # An irregular row may end between any two letters.
    divided = [list(key) if irregular else chunks(key) for key in keys]
    edges = {edge for parts in divided for edge in (parts[0], parts[-1])}
    rows = run.database.rows(_HOLDERS.format(fold=fold_case), {"edges": json.dumps(list(edges))})
    return [row["part"] for row in rows]


def _ends(
    keys: Iterable[str], fragments: Collection[str], longest: int
) -> tuple[dict[tuple[str, str], int], set[str]]:
    """Return how a match that spans several rows could begin and end.

    The first result has each pair of keys of an opening and a closing row, with the match's greatest length
    in the text. The second has those keys for which any row will do, and not only a fragment.
    """
    ends: dict[tuple[str, str], int] = {}
    parts: set[str] = set()
    for key in sorted(keys, key=len):
        cuts = [at for at in range(1, len(key)) if not all(map(_is_letter, key[at - 1 : at + 1]))]
        openings = {key[:at] for at in cuts if at <= longest}
        closings = {key[at:] for at in cuts if len(key) - at <= longest}
        parts |= openings | closings
        openings.update(key[:at] for at in range(1, len(key) + 1) if key[:at] in fragments)
        closings.update(key[at:] for at in range(len(key)) if key[at:] in fragments)
        # Text is longer than its key by what is not seen. This allows for more than one such sign a letter.
        ends |= dict.fromkeys(product(openings, closings), 2 * len(key) + 16)
    return ends, parts


def _is_letter(character: str) -> bool:
    """Return whether a character continues a word. An ideograph does not, as each is a row of its own."""
    ideograph = unicodedata.name(character, "").startswith("CJK")
    return unicodedata.category(character)[0] in "LNM" and not ideograph

"""Tells function words, such as `the` and `upon`, from content words.

A corpus's own tags decide where it has them. Otherwise a list for its language does, and for a language with
no list, the corpus's frequencies.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np

from ..inputs.corpus.languages import find_language
from ..inputs.text.matching import match_key
from ..sql.corpus_size import listed_words
from ..store.run import StoredRun
from .columns import OWN, annotations
from .occurrences import Occurrences

_CLOSED_TAGS = {
    "UD and BNC": "ADP AUX [CS]?CONJ DET NUM PART PRON PRT PUNCT SYM ART PREP",
    "Penn and TreeTagger": r"CC CD DT EX IN(/THAT)? MD PDT POS PR?P[$Z]? RP TO WDT WP\$? WRB",
    "CLAWS 5": "AT0 AV[PQ] CJ[CST] CRD DPS DT[0Q] EX0 PN[IPQX] PRF TO0 VM0 XX0",
    "CLAWS 7": "APPGE AT1? BCL CCB CS[ANTW]? DA[12RT]? DB2? DD[12]? DDQ(GE|V)? GE I[FIOW] MC[12]? PN1? "
    "PNQ[OSV] PNX1 PP(GE|H1|[HI][OS][12]|X[12]|Y) RPK R[GR]QV? VMK? XX",
    "STTS": "APPR(ART)? APPO APZR CARD KOU[IS] KON KOKOM P(D|I|POS|REL|W)(S|AT) PIDAT PPER PWAV P(RO)?AV "
    "PTK(ZU|NEG|VZ|A) V[AM](FIN|IMP|INF|PP)",
}
_CLOSED = re.compile("|".join(" ".join(_CLOSED_TAGS.values()).split()))
_NOUN = re.compile("N(?!EG).*|PROPN|SUBST")
_VERB = re.compile("V.*")
_MODIFIER = re.compile("AD[JV].*|A[JV].|[JR].*")

# A list fits a corpus if it has this share of the running words. A language's own has about half of them.
_FITTING_SHARE = 0.25
# The corpus is judged by about so many of its words, in so many stretches of equal length.
_WORDS_READ, _STRETCHES = 500_000, 20
# Without a list, a function word has this share of the running words, and a Juilland's D of this or more.
_FREQUENT_SHARE, _EVEN_SPREAD = 0.001, 0.9
# In a smaller vocabulary every word is frequent.
_LEAST_VOCABULARY = 1000
_COUNTS = rf"""
    SELECT match_key(word, true) AS key, flatten(list(stretches)) AS stretches FROM (
        SELECT word, list(token_start * {_STRETCHES} // {{tokens}}) AS stretches FROM words
        WHERE hash(sentence_id) % {{step}} = 0 GROUP BY word HAVING regexp_matches(word, '\p{{{{L}}}}')
    ) GROUP BY key
"""


@dataclass(frozen=True)
class _WordList:
    """Function words as `match_key` spells them in lower case. Some of them are `auxiliaries`."""

    words: frozenset[str]
    auxiliaries: frozenset[str] = frozenset()
    # None for words that were chosen by their frequency.
    language: str | None = None


def function_words_among(uses: Occurrences, words: Sequence[str]) -> set[str]:
    """Return those of `words`, which are values of the column `query` in `uses`, that are function words.

    A tagged word is one if most of its uses are in a closed class. Tag sets count `very` as an adverb, `many`
    as an adjective and often `be` as a verb, so within those classes the language's list decides. Numbers
    and punctuation count as function words, and so does a phrase that has nothing else.
    """
    known = _word_list(uses)
    tags = _tags(uses)
    crossed = uses.request.key is not None and len(uses.request.key.criteria) > 1
    found = set()
    for word in words:
        spelling = word.partition(", ")[0] if crossed else word
        parts = match_key(spelling, fold_case=True, turkic=uses.run.turkic).split()
        lettered = [part for part in parts if any(map(str.isalpha, part))]
        # A phrase's tag is only that of its first word.
        if word in tags and len(parts) == len(lettered) == 1:
            closed = sum(count for tag, count in tags[word].items() if _is_closed(parts[0], tag, known))
            if closed > tags[word].total() / 2:
                found.add(word)
        elif known.words.issuperset(lettered):
            found.add(word)
    return found


def listed_function_words(words: Sequence[str]) -> set[str]:
    """Return the function words among those of one sentence, by the language's list that has most of them."""
    keys = {word: match_key(word, fold_case=True) for word in words}
    found = [{word for word in words if keys[word] in listed.words} for listed in _lists().values()]
    return max(found, key=len)


def function_words_of_language(uses: Occurrences) -> frozenset[str]:
    """Return the function words of the corpus's language, also those that it lacks, as lower-case keys."""
    return _word_list(uses).words


def _is_closed(word: str, tag: str, known: _WordList) -> bool:
    if _CLOSED.fullmatch(tag):
        return True
    if _NOUN.fullmatch(tag):
        return False
    if _VERB.fullmatch(tag):
        return word in known.auxiliaries
    if _MODIFIER.fullmatch(tag) and known.language is None:
        return False
    return word in known.words


def _tags(uses: Occurrences) -> dict[str, Counter[str]]:
    """Count each word's tags, in capitals. A use that has none counts under the empty tag."""
    columns = [f"{OWN}.{name}" for name in ("pos", "xpos") if name in annotations(uses.run)]
    if not columns:
        return {}
    sql = f"upper(coalesce({', '.join(columns)}, ''))"
    with uses.request.reading(sql, held=uses.held) as cursor:
        rows = cursor.table(
            f"SELECT query, {sql} AS _tag, count(*) AS _uses FROM {cursor.source} GROUP BY ALL"
        )
    tags: dict[str, Counter[str]] = {}
    for word, tag, count in map(dict.values, rows.to_pylist()):
        # CLAWS puts the likelier of two tags first, as in AVP-PRP, and numbers the parts of an idiom: II21.
        plain = re.sub(r"[-_:].*|(?<=[A-Z])[2-9][1-9]$", "", tag)
        tags.setdefault(word, Counter())[plain] += count
    return tags


def _word_list(uses: Occurrences) -> _WordList:
    """Choose the list for the run's language, or make one from the corpus.

    English is what a run records if no `--language` was given, so the text itself must bear that out.
    """
    run, lists = uses.run, _lists()
    stated = find_language(run.provenance.get("reading", {}).get("language") or "english").name
    if stated != "english" and stated in lists:
        return lists[stated]
    counts = _counts_in_stretches(run)
    total = sum(sum(stretches) for stretches in counts.values())
    if stated == "english":
        covered = {
            language: sum(sum(counts[word]) for word in listed.words & counts.keys())
            for language, listed in lists.items()
        }
        best = max(covered, key=covered.__getitem__)
        if covered[best] >= _FITTING_SHARE * total:
            return lists[best]
        if len(counts) < _LEAST_VOCABULARY:
            return lists[stated]
    # Marked targets and listed words are frequent in a run because they were chosen.
    if len(counts) < _LEAST_VOCABULARY or uses.request.unit == "targets":
        return _WordList(frozenset())
    chosen = {match_key(word, fold_case=True, turkic=run.turkic) for word in listed_words(run)}
    frequent = (word for word, stretches in counts.items() if sum(stretches) >= _FREQUENT_SHARE * total)
    words = frozenset(word for word in frequent if _juilland(counts[word]) >= _EVEN_SPREAD) - chosen
    return _WordList(words, words)


def _counts_in_stretches(run: StoredRun) -> dict[str, list[int]]:
    """Count each word that has a letter in each stretch of the corpus, in a sample of a large one."""
    tokens = run.header.tokens
    rows = run.database.once(_COUNTS.format(tokens=tokens, step=tokens // _WORDS_READ + 1))
    return {row["key"]: np.bincount(row["stretches"], minlength=_STRETCHES).tolist() for row in rows}


def _juilland(counts: Sequence[int]) -> float:
    """Return Juilland's D, which is 1 for a word that is spread evenly, and 0 for one in a single stretch."""
    return float(1 - np.std(counts) / np.mean(counts) / np.sqrt(len(counts) - 1))


@cache
def _lists() -> dict[str, _WordList]:
    text = resources.files(__package__).joinpath("data/function_words.toml").read_text(encoding="utf-8")
    lists = {}
    for language, classes in tomllib.loads(text).items():
        keys = {name: frozenset(match_key(words, fold_case=True).split()) for name, words in classes.items()}
        lists[language] = _WordList(frozenset().union(*keys.values()), keys["auxiliaries"], language)
    return lists

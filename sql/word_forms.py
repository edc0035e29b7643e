"""A run's spellings with their keys, and the places of its rare words, merged over the whole corpus.

`word_index` has a file for each stretch of the corpus, so a search in it grows with their number. A large run
therefore keeps this merged form too, which `embed` writes with the index. Where it is missing, damaged, or
was made by another rule of matching, the same answers come from `word_index`.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from ..errors import DamageError
from ..inputs.text.boundaries import UNSPACED
from ..inputs.text.matching import UNSEEN, any_of, match_key_macro
from ..store.database import Row, selection
from ..store.header import digest
from ..store.layout import Store
from ..store.manifests import Manifest, Part, corpus_manifest, read_manifest
from ..store.results import columns_of, new_draft
from ..store.run import StoredRun
from ..store.schema import (
    CORPUS_TABLES,
    LISTED_PLACES,
    SENTENCES,
    WORD_INDEX,
    WORD_PLACE,
    WORDS,
    Column,
    Table,
)

# The index is merged from so many files on. A spelling with so many uses at most is rare.
MERGED_FROM = 3
MERGED_USES = 2048
ANNOTATIONS = ("lemma", "pos", "xpos", "feats", "head", "deprel")
COUNT_ANNOTATIONS = f"SELECT {', '.join(f'count({name}) AS {name}' for name in ANNOTATIONS)} FROM words"
LISTS = ", ".join(f"unnest({name}) AS {name}" for name in WORD_PLACE)

_RESULT = "word_forms"
_FILE_ROWS, _GROUP_ROWS = 1 << 19, 1 << 13
_WORD = Column("word", "VARCHAR", "as written")
_FORMS_TABLE = Table(
    "word_forms",
    "a spelling",
    (
        _WORD,
        Column("part", "VARCHAR", "its key"),
        Column("irregular", "BOOLEAN", "a row of it may end between two letters"),
        Column("listed", "BOOLEAN", "`word_index` has all its places"),
        Column("rare", "BOOLEAN", "so has `word_places`"),
        Column("unspaced", "BOOLEAN", "it may hold several words"),
    ),
)
_PLACES_TABLE = Table(
    "word_places",
    "a use of a rare spelling, in the order of the spellings",
    (_WORD, *(column for column in WORDS.columns if column.name in WORD_PLACE)),
)

# In plain text, no row ends between two letters. One may in a treebank (do|n't), where a byte-level tokenizer
# meets a soft hyphen, and where a word fills a whole window.
_FORMS = """
    CREATE SCHEMA IF NOT EXISTS search;
    CREATE OR REPLACE TABLE search.found_{fold} AS
    SELECT word, match_key(word, {fold}) AS part, regexp_matches(word, '^{unseen}|{unseen}$') AS unseen,
        unseen OR bool_or(annotated OR most_pieces >= {window}) AS irregular,
        bool_and(count <= {listed}) AS listed, listed AND sum(count) <= {rare} AS rare,
        if(strlen(word) > length(word) AND length(word) > 1, regexp_matches(word, '{unspaced}'), false)
            AND NOT bool_and(annotated) AS unspaced
    FROM {spellings} GROUP BY word;
    SELECT max(length(part)) AS longest, bool_or(unseen) AS unseen, bool_or(irregular) AS irregular,
        coalesce(avg(unspaced::INT), 0) AS unspaced_share
    FROM search.found_{fold}
"""
# For a run that release 1.0 began, which has no index of its first words.
_UNINDEXED = """(
    SELECT word, source_id IS NOT NULL AS annotated, token_count AS most_pieces, 'inf'::DOUBLE AS count
    FROM words
)"""
_SHOW = "CREATE SCHEMA IF NOT EXISTS search; CREATE OR REPLACE VIEW search.forms_{fold} AS FROM {source}"
_PLACES = f"""
    SELECT word, {LISTS} FROM word_index SEMI JOIN (FROM search.found_True WHERE rare) USING (word)
    ORDER BY word, sentence_id, word_id
"""


@dataclass(frozen=True)
class Merged:
    """The merged index of a run. Its files have passed their checks."""

    run: StoredRun
    manifest: Manifest

    @property
    def annotations(self) -> Row:
        """The answer to COUNT_ANNOTATIONS."""
        return dict(self.manifest.options["annotations"])

    def places_of(self, words: Collection[str]) -> str:
        """Return the query for the places of these rare spellings, from only the files that have them."""
        spans = zip(self._parts(_PLACES_TABLE), self.manifest.options["spans"], strict=True)
        holding = [part for part, (first, last) in spans if any(first <= word <= last for word in words)]
        return selection(_PLACES_TABLE, self.run.database.source(holding))

    def sentences_with(self, ids: NDArray[np.integer]) -> str:
        """Return a query for the table `sentences` that leaves out the files without any of these ids."""
        parts = _sentence_files(self.run)
        self.run.database.check(parts)
        numbers = np.unique(np.searchsorted(self.manifest.options["last_sentences"], ids))
        return selection(SENTENCES, self.run.database.source([parts[number] for number in numbers]))

    def forms(self, fold_case: bool) -> tuple[str, Row]:
        """Return the source of the spellings with their keys, and its summary."""
        source = self.run.database.source([self._parts(_FORMS_TABLE)[fold_case]])
        return f"({selection(_FORMS_TABLE, source)})", self.manifest.options["summaries"][fold_case]

    def _parts(self, table: Table) -> list[Part]:
        return [part for part in self.manifest.parts if part.table == table.name]


def merged_index(run: StoredRun) -> Merged | None:
    """Return the run's merged index, if it has one that is whole and that this release would have made."""
    with suppress(DamageError):
        if manifest := _current_manifest(run):
            run.database.check(manifest.parts)
            return Merged(run, manifest)
    return None


def read_forms(run: StoredRun, *, fold_case: bool) -> Row:
    """Make the view `search.forms_{fold_case}` of the run's spellings, and return its summary."""
    if merged := merged_index(run):
        source, summary = merged.forms(fold_case)
    else:
        source, summary = f"search.found_{fold_case}", _find_forms(run, fold_case)
    run.database.once(_SHOW.format(fold=fold_case, source=source))
    return summary


def merge_index(store: Store) -> None:
    """Write the merged index of a large run, unless it is there and whole."""
    run = StoredRun(store.location, store.header, CORPUS_TABLES)
    if _index_files(run) < MERGED_FROM or merged_index(run):
        return
    draft = new_draft(run, _RESULT)
    parts, summaries, spans = [], [], []
    with run.database.reading("word_index") as connection:
        # DuckDB sorts on disk beyond this.
        megabytes = max(200, round(30 * sqrt(run.header.tokens / 1e6)))
        connection.execute(f"SET memory_limit = '{megabytes}MB'; SET threads = 1")
        annotations = run.database.rows(COUNT_ANNOTATIONS)[0]
        names = [column.name for column in _FORMS_TABLE.columns]
        for fold_case in (False, True):
            summaries.append(_find_forms(run, fold_case))
            forms = connection.sql(f"FROM search.found_{fold_case} ORDER BY part, word").to_arrow_table()
            columns = {name: forms[name] for name in names}
            parts.append(draft.write(_FORMS_TABLE, columns, int(fold_case), _GROUP_ROWS))
        for number, batch in enumerate(connection.sql(_PLACES).to_arrow_reader(_FILE_ROWS)):
            columns = {name: batch[name] for name in batch.schema.names}
            parts.append(draft.write(_PLACES_TABLE, columns, number, _GROUP_ROWS))
            spans.append([batch["word"][0].as_py(), batch["word"][-1].as_py()])
    options: Row = {
        **_made_from(run),
        "summaries": summaries,
        "spans": spans,
        "annotations": annotations,
    }
    options["last_sentences"] = _last_sentences(run)
    draft.commit(parts, options=options, columns=columns_of([_FORMS_TABLE, _PLACES_TABLE]))


def _sentence_files(run: Store) -> tuple[Part, ...]:
    return tuple(
        part for part in corpus_manifest(run.location, run.header).parts if part.table == SENTENCES.name
    )


def _last_sentences(run: StoredRun) -> list[int]:
    """Return the highest id up to the end of each file of `sentences`."""
    parts = _sentence_files(run)
    run.database.check(parts)
    queries = (
        f"SELECT coalesce(max(sentence_id), -1) AS id FROM {run.database.source([part])}" for part in parts
    )
    return list(accumulate((run.database.rows(query)[0]["id"] for query in queries), max))


def _current_manifest(run: StoredRun) -> Manifest | None:
    manifest = read_manifest(run.location, _RESULT)
    if manifest and manifest.fingerprint == run.header.fingerprints["vectors"]:
        return manifest if manifest.options.items() >= _made_from(run).items() else None
    return None


def _made_from(run: StoredRun) -> Row:
    """Return what else the index depends on. A corpus that is read again may be cut into other files."""
    return {"rule": _rule(run.turkic), "sentences": digest([part.sha256 for part in _sentence_files(run)])}


@cache
def _rule(turkic: bool) -> str:
    """Return a digest of all that decides the keys and the flags of spellings."""
    return digest([match_key_macro(turkic=turkic), _FORMS, UNSEEN, UNSPACED])


def _find_forms(run: StoredRun, fold_case: bool) -> Row:
    """Make the table `search.found_{fold_case}` from the corpus's own tables, and return its summary."""
    statements = _FORMS.format(
        fold=fold_case,
        unseen=any_of(UNSEEN),
        unspaced=UNSPACED,
        spellings=WORD_INDEX.name if _index_files(run) else _UNINDEXED,
        window=run.header.settings["max_length"] - 3,
        listed=LISTED_PLACES,
        rare=MERGED_USES,
    )
    return run.database.once(statements)[0]


def _index_files(run: Store) -> int:
    """Count the files of `word_index`, or return 0 if it does not cover all of `words`."""
    files = Counter(part.table for part in corpus_manifest(run.location, run.header).parts)
    return files[WORD_INDEX.name] if files[WORD_INDEX.name] == files[WORDS.name] else 0

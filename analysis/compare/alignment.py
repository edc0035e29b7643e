"""Finds the words that two runs share: the same characters of the same sentence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...errors import InputError
from ...inputs.corpus.documents import WARNING
from ...query.numerics import Rows
from ...store.run import StoredRun
from ...wording import percent

# A repeated sentence's second occurrence goes with the other run's second.
_SENTENCES = """
    SELECT sentence_id, md5_number_lower(text) AS key,
        row_number() OVER (PARTITION BY key ORDER BY sentence_id) AS nth
    FROM sentences
"""
# A treebank's words can share their characters, as `de` and `le` share `du`.
_WORDS = """
    SELECT place, word_start, word_end, token_start, token_count, match_key(word, $fold) AS word,
        row_number() OVER (PARTITION BY place, word_start, word_end ORDER BY word_id) AS nth
    FROM words JOIN chosen USING (sentence_id)
"""
_LEAST_WORDS = 3


@dataclass(frozen=True)
class Alignment:
    """`rows` and `counts` are (run, word): each word's pieces in each of the two runs."""

    rows: Rows
    counts: Rows
    words: NDArray[np.object_]
    notes: list[str]


def shared_sentences(run: StoredRun, other: StoredRun) -> Rows:
    """(run, sentence): their ids. Runs of different text are refused."""
    ours, theirs = (pa.table(one.database.columns(_SENTENCES)) for one in (run, other))
    shared = ours.join(theirs, ["key", "nth"], join_type="inner", right_suffix="_other").sort_by(
        "sentence_id"
    )
    if 2 * len(shared) < min(len(ours), len(theirs)):
        raise InputError(
            f"{run.location} and {other.location} are runs of different text: they share {len(shared):,} of "
            f"their {len(ours):,} and {len(theirs):,} sentences. Embed one corpus with both models."
        )
    return np.stack([shared[name].to_numpy() for name in ("sentence_id", "sentence_id_other")])


def align(runs: tuple[StoredRun, StoredRun], sentences: Rows, sample: int, seed: int) -> Alignment:
    counts = [one.provenance["counts"]["sentences"] for one in runs]
    [total] = runs[0].database.rows("SELECT count(*) AS words FROM words")
    drawn = np.random.default_rng(seed).permutation(sentences.shape[1])[
        : -(-sample * counts[0] // total["words"])
    ]
    fold = any(one.provenance["lowercases"] for one in runs)
    ours, theirs = (_words(one, ids[np.sort(drawn)], fold) for one, ids in zip(runs, sentences, strict=True))
    keys = ["place", "word_start", "word_end", "nth"]
    found = ours.join(theirs, keys, join_type="inner", right_suffix="_other")
    found = found.sort_by([(key, "ascending") for key in keys])
    rows, pieces = (
        np.stack([found[name + side].to_numpy() for side in ("", "_other")]).astype(np.int64)
        for name in ("token_start", "token_count")
    )
    where = f"{sentences.shape[1]:,} shared sentences, of the runs' {counts[0]:,} and {counts[1]:,}"
    where = f"a random {len(drawn):,} of the {where}" if len(drawn) < sentences.shape[1] else f"the {where}"
    few = 2 * len(found) < max(len(ours), len(theirs))
    notes = [
        f"{WARNING + ' ' if few else ''}{len(found):,} words could be aligned in {where}. That is "
        f"{percent(len(found) / max(len(ours), 1))} of this run's words there and "
        f"{percent(len(found) / max(len(theirs), 1))} of the other's."
    ]
    kept = np.ones(len(found), bool)
    for one, own in zip(runs, rows, strict=True):
        if one.text_in_sink:
            kept &= one.column("position").gather(own) > 0
    if not kept.all():
        notes.append(f"{(~kept).sum():,} of them are left out, being at a decoder's first position.")
    if kept.sum() < _LEAST_WORDS:
        raise InputError(
            f"{runs[0].location} and {runs[1].location} have too few words in common. {notes[0]}"
        )
    return Alignment(rows[:, kept], pieces[:, kept], found["word"].to_numpy()[kept], notes)


def _words(run: StoredRun, sentence_ids: Rows, fold: bool) -> Any:
    with run.new_database().reading(_WORDS) as connection:
        connection.register(
            "chosen", pa.table({"sentence_id": sentence_ids, "place": range(len(sentence_ids))})
        )
        return connection.sql(_WORDS, params={"fold": fold}).to_arrow_table()

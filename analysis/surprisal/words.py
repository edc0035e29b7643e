"""Finds the words between spaces in a run's rows, and adds their pieces' surprisals up."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...query.numerics import Integers
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...wording import counted
from . import SURPRISAL, SURPRISAL_PIECES

# Three surprisals for each row: the piece's own, that of a word's beginning as this piece does, and that of
# a word's ending after it. The last two are 0 where there is no correction.
Terms = NDArray[np.float32]

_PART_ROWS = 1 << 18
_PIECES = """SELECT token_id, type_id, sentence_id, char_start, char_end FROM tokens
    WHERE token_id >= $start AND token_id < $stop AND NOT special ORDER BY token_id"""
_SENTENCES = """SELECT sentence_id, document_id, text FROM sentences
    WHERE sentence_id BETWEEN $first AND $last ORDER BY sentence_id"""
_LACKING = {
    "first": "nothing precedes them, as the run has no start token",
    "unknown": "they hold a piece that the model does not know",
    "cut": "the end of an input cuts them, or they share a piece with another word",
}


@dataclass(frozen=True)
class SpacedWords:
    """The pieces in some rows, without special tokens, and all the words of their sentences.

    `of_piece` is each piece's place among the `words`. A word `is_cut` if its pieces are not its alone, or
    the model did not get them together.
    """

    token_ids: Integers
    type_ids: Integers
    of_piece: Integers
    words: list[str]
    sentence_ids: Integers
    document_ids: Integers
    is_cut: NDArray[np.bool_]


def spaced_words(run: StoredRun, start: int, stop: int) -> SpacedWords | None:
    """Find the words that these rows are of. Return None if all are special tokens."""
    pieces = run.database.columns(_PIECES, {"start": start, "stop": stop})
    rows, of_sentence = pieces["token_id"], pieces["sentence_id"]
    if not len(rows):
        return None
    sentences = run.database.columns(_SENTENCES, {"first": int(of_sentence[0]), "last": int(of_sentence[-1])})
    texts = sentences["text"].tolist()
    words = " ".join(texts).split(" ")
    counts = np.array([text.count(" ") + 1 for text in texts])
    lengths = np.fromiter(map(len, words), np.int64)
    word_ends = np.cumsum(lengths + 1) - 1
    word_starts = word_ends - lengths
    offsets = word_starts[np.cumsum(counts) - counts][np.searchsorted(sentences["sentence_id"], of_sentence)]
    starts, ends = offsets + pieces["char_start"], offsets + pieces["char_end"]
    # A piece that is only a space belongs to the word after it.
    of_piece = np.searchsorted(word_ends, starts, side="right")

    is_apart = (np.diff(rows) > 1) | (run.column("position").gather(rows[1:]) == 0)
    opens_within = np.r_[True, is_apart] & (starts > word_starts[of_piece])
    closes_within = np.r_[is_apart, True] & (ends < word_ends[of_piece])
    last_reached = np.searchsorted(word_starts, ends) - 1
    is_shared = last_reached > of_piece
    is_cut = np.zeros(len(words), bool)
    is_cut[of_piece[opens_within | closes_within | is_shared]] = True
    is_cut[last_reached[is_shared]] = True
    sentence_ids, document_ids = (
        np.repeat(sentences[name], counts) for name in ("sentence_id", "document_id")
    )
    return SpacedWords(rows, pieces["type_id"], of_piece, words, sentence_ids, document_ids, is_cut)


def write_words(draft: Draft, run: StoredRun, terms: Iterable[Terms], unknown: int | None) -> Iterator[Part]:
    """Write both tables from the terms of all rows, which come in order. `unknown` is that piece's type."""
    is_numbered = not run.header.settings["only_words"]
    lacking: Counter[str] = Counter()
    last_document, last_number = -1, 0
    for start, block in _whole_sentences(run, terms):
        found = spaced_words(run, start, start + len(block))
        if found is None:
            continue
        own, beginning, ending = block[found.token_ids - start].astype(np.float64).T
        # A word of characters that the tokenizer drops has no piece, and no row, but it is counted.
        present, firsts, counts = np.unique(found.of_piece, return_index=True, return_counts=True)
        uncorrected = np.add.reduceat(own, firsts)
        reasons = {
            "cut": found.is_cut[present],
            "unknown": np.logical_or.reduceat(found.type_ids == unknown, firsts),
            "first": np.isnan(uncorrected),
        }
        is_lacking = np.zeros(len(present), bool)
        for reason, holds in reasons.items():
            lacking[reason] += int(np.count_nonzero(holds & ~is_lacking))
            is_lacking |= holds
        uncorrected[is_lacking] = np.nan
        surprisal = np.maximum(0, uncorrected - beginning[firsts] + ending[firsts + counts - 1])

        documents = found.document_ids
        numbers = 1 + np.arange(len(documents)) - np.searchsorted(documents, documents)
        numbers[documents == last_document] += last_number
        last_document, last_number = documents[-1], numbers[-1]
        spellings = pa.array(found.words, pa.string())
        of_words = {
            "token_id": found.token_ids[firsts],
            "word": spellings.take(present),
            "surprisal": surprisal,
            "uncorrected": uncorrected,
            "token_count": counts,
            "sentence_id": found.sentence_ids[present],
            "document_id": documents[present],
            "word_number": numbers[present] if is_numbered else None,
        }
        of_pieces = {
            "token_id": found.token_ids,
            "piece_surprisal": own,
            "word": spellings.take(found.of_piece),
            "surprisal": np.repeat(surprisal, counts),
        }
        yield draft.write(SURPRISAL, of_words, start)
        yield draft.write(SURPRISAL_PIECES, of_pieces, start)
    for reason, count in (+lacking).items():
        draft.notes.append(f"Words have no surprisal where {_LACKING[reason]}: {counted(count, 'word')}.")


def _whole_sentences(run: StoredRun, terms: Iterable[Terms]) -> Iterator[tuple[int, Terms]]:
    """Gather the terms into blocks that cut no sentence, and yield each after its first row."""
    start = stop = 0
    held: list[Terms] = []
    for arrived in terms:
        held.append(arrived)
        stop += len(arrived)
        if stop == run.header.tokens:
            yield start, np.concatenate(held)
        elif stop - start >= _PART_ROWS:
            sentences = run.column("sentence_id").read(start, stop)
            if whole := int(np.searchsorted(sentences, sentences[-1])):
                block = np.concatenate(held)
                yield start, block[:whole]
                held = [block[whole:]]
                start += whole

"""Aligns the words of two runs, keeps those that both models read alike, and says what still differs.

Two uses are aligned if they are the same characters of the same sentence.
"""

import json
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...encoder.architecture import DECODER
from ...errors import InputError
from ...inputs.corpus.documents import WARNING
from ...query.finding import find
from ...query.groups import Resampled, resampled
from ...query.numerics import Integers
from ...query.occurrences import Occurrences
from ...query.request import SPELLING, folds_case
from ...query.sampling import draw
from ...store.run import StoredRun
from ...wording import counted, percent

Runs = tuple[StoredRun, StoredRun]
Mask = NDArray[np.bool_]

# The jackknife leaves out each of so many folds of the documents in turn.
FOLDS = 10
_LEAST_WORDS = 3
# A repeated sentence's second copy goes with the other run's second.
_SENTENCES = """
    SELECT sentence_id, md5_number_lower(text) AS key,
        row_number() OVER (PARTITION BY key ORDER BY sentence_id) AS copy
    FROM sentences ORDER BY {order}
"""


class Aligned(NamedTuple):
    """Each run's uses of the compared words, in one order, and the `unit` that their folds keep whole.

    The uses have three more columns: `query` is the spelling that both runs share, `fold` is the jackknife's,
    and `unspaced` says that no space stands before the word.
    """

    uses: tuple[Occurrences, Occurrences]
    unit: Resampled


def shared_sentences(runs: Runs, seed: int) -> Integers:
    """Return the ids of the sentences that both runs have, as (run, sentence), in the seed's random order.

    Runs of different text are refused.
    """
    run, other = runs
    first = pd.DataFrame(run.database.columns(_SENTENCES.format(order=draw("sentence_id", seed))))
    second = pd.DataFrame(other.database.columns(_SENTENCES.format(order="sentence_id")))
    shared = first.merge(second, on=["key", "copy"])
    if 2 * len(shared) < min(len(first), len(second)):
        raise InputError(
            f"{run.location} and {other.location} are runs of different text: they share {len(shared):,} of "
            f"their {len(first):,} and {len(second):,} sentences. Embed one corpus with both models."
        )
    ids: Integers = shared[["sentence_id_x", "sentence_id_y"]].to_numpy(np.int64).T
    return ids


def align(runs: Runs, sentences: Integers, sample: int, notes: list[str]) -> Aligned:
    """Find the words that are compared, and note which are left out and how their contexts still differ.

    Of more than `sample` words, whole sentences are drawn. Their vectors lie together, and are read many
    times as fast as those of scattered words.
    """
    totals = [run.provenance["counts"]["sentences"] for run in runs]
    drawn = sentences[:, : math.ceil(sample * totals[0] / max(len(find(runs[0], unit="words")), 1))]
    drawn = drawn[:, np.argsort(drawn[0])]
    first, second = (_words_in(run, ids) for run, ids in zip(runs, drawn, strict=True))
    matches = _places(first, drawn[0]).merge(
        _places(second, drawn[1]), on=["sentence", "start", "end", "nth"]
    )

    where = f"the {sentences.shape[1]:,} shared sentences, of the runs' {totals[0]:,} and {totals[1]:,}"
    if drawn.shape[1] < sentences.shape[1]:
        where = f"a random {drawn.shape[1]:,} of {where}"
    note = (
        f"{len(matches):,} words could be aligned in {where}. That is "
        f"{percent(len(matches) / max(len(first), 1))} of this run's words there and "
        f"{percent(len(matches) / max(len(second), 1))} of the other's."
    )
    notes.append(f"{WARNING} {note}" if 2 * len(matches) < max(len(first), len(second)) else note)

    first, second = first[matches["row_x"].to_numpy()], second[matches["row_y"].to_numpy()]
    kept = np.ones(len(matches), bool)
    for reason, unlike in _unlike(first, second):
        if count := int((kept & unlike).sum()):
            notes.append(f"Left out: {counted(count, 'word')} {reason}.")
        kept &= ~unlike
    if kept.sum() < _LEAST_WORDS:
        raise InputError(
            f"{runs[0].location} and {runs[1].location} have too few words to compare. {' '.join(notes)}"
        )
    first, second = first[kept], second[kept]
    notes.extend(_differences(first, second))

    unit, folds = _folds(first)
    names = first.select(f"match_key({SPELLING}, {any(map(folds_case, runs))})")[0]
    first, second = (uses.with_columns(query=names, fold=folds) for uses in (first, second))
    return Aligned((first, second), unit)


def _words_in(run: StoredRun, sentence_ids: Integers) -> Occurrences:
    """Read these sentences' words. One is `opening` if only punctuation precedes it in its sentence."""
    condition = "word.sentence_id IN (SELECT unnest($sentences::JSON::BIGINT[]))"
    uses = find(run, unit="words").meeting(condition, sentences=json.dumps(sentence_ids.tolist()))[:]
    sentences, starts, ends = uses["sentence_id"], uses["word_start"], uses["word_end"]
    is_word = pd.Series([any(map(str.isalnum, word)) for word in uses["word"]], dtype=int)
    words_before = is_word.groupby(sentences).cumsum() - is_word
    unspaced = (starts == 0) | (starts == np.roll(ends, 1))
    return uses.with_columns(opening=words_before.to_numpy() == 0, unspaced=unspaced)


def _places(uses: Occurrences, sentence_ids: Integers) -> pd.DataFrame:
    """Say where each use is, in terms that both runs share: a `sentence` is its place in `sentence_ids`."""
    sentences = pd.Index(sentence_ids).get_indexer(pd.Index(uses["sentence_id"]))
    places = pd.DataFrame({"sentence": sentences, "start": uses["word_start"], "end": uses["word_end"]})
    # A treebank's words can share their characters, as `de` and `le` share `du`.
    return places.assign(nth=places.groupby(["sentence", "start", "end"]).cumcount(), row=places.index)


def _unlike(first: Occurrences, second: Occurrences) -> Iterator[tuple[str, Mask]]:
    """Yield each reason to leave words out, with the words that it holds for."""
    for uses, other in ((first, second), (second, first)):
        if uses.run.text_in_sink:
            yield "at a decoder's first position, whose vector says little of the word", uses["position"] == 0
        if uses.run.model_kind == DECODER:
            reason = "that a decoder read after another sentence in one run only"
            yield reason, uses["segment"] > other["segment"]

    opening = first["opening"]
    if (first.run.model_kind == DECODER) != (second.run.model_kind == DECODER):
        yield "at the start of a sentence, where only one of the models sees any context", opening
    elif first.run.text_in_sink != second.run.text_in_sink:
        yield "at the start of a sentence, where only one of the runs has a start token", opening
    elif (first["type_id"] != second["type_id"])[opening].any():
        yield "at the start of a sentence, where tokenizers treat a capital or a space differently", opening

    sentences = first["sentence_id"]
    _, first_rows, copies = np.unique(first.origins, return_index=True, return_inverse=True)
    repeated = sentences != sentences[first_rows][copies]
    yield "in a sentence that repeats an earlier one", repeated


def _differences(first: Occurrences, second: Occurrences) -> Iterator[str]:
    """Say how the compared words' inputs differ, where leaving words out cannot make them alike."""
    runs = first.run, second.run
    # A decoder's first sentence is read alike whether a second follows or not.
    in_company = [
        uses["segment"] == 1 if uses.run.model_kind == DECODER else uses["paired"] for uses in (first, second)
    ]
    inputs = [run.header.settings["inputs"] for run in runs]
    if first.run.by_document != second.run.by_document:
        yield (
            f"The inputs differ: this run has {inputs[0]}, and the other {inputs[1]}. So the words were read "
            "in their running document in one run only. To compare the models alone, give both the same "
            "--inputs."
        )
    elif inputs[0] != inputs[1] and (share := (in_company[0] != in_company[1]).mean()):
        yield (
            f"The inputs differ: this run has {inputs[0]}, and the other {inputs[1]}. So {percent(share)} of "
            "the words were read with a neighbouring sentence in one run only. To compare the models alone, "
            "embed both with --inputs single."
        )
    if all(run.model_kind == DECODER for run in runs) and runs[0].text_in_sink != runs[1].text_in_sink:
        without = "this run" if runs[0].text_in_sink else "the other run"
        yield f"The inputs differ: {without} has no start token, which bears on later words too."
    lengths = [run.header.settings["max_length"] for run in runs]
    by_document = all(run.by_document for run in runs)
    if lengths[0] != lengths[1] and (by_document or any(run.provenance["counts"]["windows"] for run in runs)):
        texts = "documents" if by_document else "sentences"
        yield (
            f"The inputs differ: long {texts} were cut at {lengths[0]:,} pieces in this run, and at "
            f"{lengths[1]:,} in the other. To compare the models alone, give both the same --max-length."
        )


def _folds(uses: Occurrences) -> tuple[Resampled, Integers]:
    """Deal the documents into folds. Where they are few, a fold is a stretch of consecutive sentences."""
    documents = uses.units("documents")
    unit = resampled(int(documents.max()) + 1)
    if unit == "documents":
        return unit, documents % FOLDS
    sentences = uses.units("sentences")
    count = int(sentences.max()) + 1
    return unit, sentences * min(FOLDS, count) // count

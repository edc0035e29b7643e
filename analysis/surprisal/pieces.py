"""Asks a run's model for the surprisal of every piece, in tasks on the cluster."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...compute.progress import note
from ...encoder.batch import Cloze, ModelInput
from ...encoder.causal import resident_causal_model
from ...encoder.masked import resident_masked_model
from ...encoder.source import ModelSource
from ...encoder.tokenizer import Tokenizer
from ...errors import ModelError
from ...pipeline.estimate import duration
from ...query.numerics import Integers
from ...store.arrays import Span, cut
from ...store.results import Draft
from ...store.run import StoredRun
from ...store.windows import Window, windows_between
from .words import Terms, spaced_words

# The stored layer is used if, in a trial, it moves no piece by more than so many nats.
TOLERANCE = 0.02
_TRIAL_INPUTS, _TRIAL_ROWS = 4, 64
# How byte-level and SentencePiece vocabularies write a space.
_SPACE_MARKS = ("Ġ", "▁")
# A task scores so many rows for a decoder, and passes about so many pieces through a masked model.
_TASK_ROWS, _TASK_MASKED_PIECES = 8192, 1 << 16
# A job is timed from so many operations on, by a trial of so many pieces, and announced from so many seconds.
_TIMED_OPERATIONS, _TIMED_PIECES, _LONG_SECONDS = 2e12, 1024, 60


@dataclass(frozen=True)
class _Decoder:
    """Scores rows by a decoder. Each row gets the three surprisals of `CausalModel` for what follows it."""

    run: StoredRun
    source: ModelSource
    device: str
    boundaries: Integers

    def by_model(self, span: Span) -> Terms:
        start, stop = span
        follows = self._follows(span)
        inputs, wanted = [], []
        for window in windows_between(self.run, start, stop):
            low, high = max(start, window.rows.start), min(stop, window.rows.stop)
            end = _place(window, high)
            inputs.append(ModelInput(window.ids[:end], window.segments[:end]))
            wanted.append(follows[low - start : high - start])
        model = resident_causal_model(self.source, self.device)
        return np.concatenate(model.surprisals(inputs, wanted, self.boundaries))

    def by_stored_layer(self, span: Span) -> Terms:
        states = self.run.vectors(self.source.depth).read(*span)
        model = resident_causal_model(self.source, self.device)
        return model.surprisals_from(states, self._follows(span), self.boundaries)

    def stored_error(self) -> float:
        """Return how far the stored layer's values are, at most, from the model's own in a few inputs."""
        tokens = self.run.header.tokens
        starts = {self.run.input_start(tokens * step // _TRIAL_INPUTS) for step in range(_TRIAL_INPUTS)}
        errors = []
        for start in starts:
            span = start, min(start + _TRIAL_ROWS, tokens)
            differences = np.abs(self.by_stored_layer(span) - self.by_model(span))
            errors.append(differences[:, : 3 if len(self.boundaries) else 1].max())
        return float(np.max(errors))

    def _follows(self, span: Span) -> NDArray[Any]:
        """Return the type of the row after each. The run's last row has none, and is given its own."""
        rows = np.arange(*span) + 1
        return self.run.column("type_id").gather(np.minimum(rows, self.run.header.tokens - 1))


def decoder_terms(
    draft: Draft, run: StoredRun, source: ModelSource, tokenizer: Tokenizer, *, corrected: bool
) -> Iterator[Terms]:
    """Yield the terms of all rows in order, with the correction of Pimentel and Meister (2024)."""
    cluster, tokens = current_cluster(), run.header.tokens
    boundaries = word_boundaries(tokenizer)
    if not len(boundaries):
        draft.notes.append(f"{source.name} puts no space before its words, so no correction is made.")
    decoder = _Decoder(run, source, cluster.device, boundaries)
    operations = 2.0 * source.dim * tokenizer.size * tokens
    cluster.expect_products(operations)
    cluster.expect_model(source, 0)
    error = np.inf
    if source.depth in run.layers:
        error = cluster.call("try the stored layer", decoder.stored_error, on_device=True)
    if error <= TOLERANCE:
        score = decoder.by_stored_layer
        draft.notes.append(f"The stored last layer was used. In a trial it was within {error:.1g} nats.")
    else:
        score = decoder.by_model
        cluster.expect_model(source, tokens)
        operations += _operations(source, tokens)
        lack = "is not exact enough" if source.depth in run.layers else "is not stored"
        draft.notes.append(f"The model was run again, since its last layer {lack}.")
    if operations >= _TIMED_OPERATIONS:
        trial = 0, min(tokens, _TIMED_PIECES)
        _announce(score, trial, tokens / trial[1], f"The surprisal of {tokens:,} tokens")

    cuts = sorted({0, tokens, *map(run.next_input, range(_TASK_ROWS, tokens, _TASK_ROWS))})
    spans = list(pairwise(cuts))
    previous = np.full((1, 3), np.nan, np.float32)
    for (start, stop), after in zip(spans, _scored(score, spans), strict=True):
        before = np.concatenate([previous, after[:-1]])
        previous = after[-1:]
        terms = np.zeros_like(after)
        terms[:, 0] = np.where(run.column("position").read(start, stop) == 0, np.nan, before[:, 0])
        if corrected and len(boundaries):
            # A text's first word has no space before it, unless the tokenizer adds one.
            has_space = np.isin(run.column("type_id").read(start, stop), boundaries)
            terms[:, 1] = np.where(has_space, before[:, 1], before[:, 2])
            terms[:, 2] = after[:, 1]
        yield terms


def word_boundaries(tokenizer: Tokenizer) -> Integers:
    """List the types that show a word to have ended: those that begin with a space, and the end of a text.

    There are none for a tokenizer that does not put the space before the word.
    """
    alone, two = tokenizer.split(["a", "a a"])
    mark = tokenizer.piece(two.ids[len(alone.ids)])[0]
    if mark not in _SPACE_MARKS:
        return np.empty(0, np.int64)
    spaced = [type_id for piece, type_id in tokenizer.backend.get_vocab().items() if piece.startswith(mark)]
    end = tokenizer.pretrained.eos_token_id
    return np.array(spaced if end is None else [*spaced, end], np.int64)


def masked_terms(run: StoredRun, source: ModelSource, tokenizer: Tokenizer) -> Iterator[Terms]:
    """Yield the terms of all rows in order, from one pass of the model for each piece."""
    mask = tokenizer.pretrained.mask_token_id
    if mask is None:
        raise ModelError(f"{source.name} has no mask token, so it gives no surprisal.")
    cluster, tokens = current_cluster(), run.header.tokens
    passed = _masked_pieces(run)
    cluster.expect_model(source, passed)
    score = partial(_score_masked, run, source, cluster.device, mask, len(tokenizer.first.after))
    length = passed / tokens
    if _operations(source, passed) >= _TIMED_OPERATIONS:
        trial = tokens // 2, min(tokens, tokens // 2 + 4 + int(_TIMED_PIECES / length))
        tried = sum(
            len(window.ids) * sum(row in window.rows for row in range(*trial))
            for window in windows_between(run, *trial)
        )
        _announce(
            score, trial, passed / tried, f"A masked model runs once for each of {tokens:,} tokens. That"
        )
    return _scored(score, cut((0, tokens), max(16, int(_TASK_MASKED_PIECES / length))))


def _masked_pieces(run: StoredRun) -> float:
    """Return about how many pieces the model will read, which is each input once for each of its rows."""
    length = "token_count"
    if run.by_document:  # only a document that fits one window has an input that holds all of it
        length = (
            f"least({run.header.settings['max_length']}, sum(token_count) OVER (PARTITION BY document_id))"
        )
    query = f"""SELECT sum(token_count::DOUBLE * length) AS pieces FROM (
        SELECT token_count, {length} AS length
        FROM inputs JOIN tokens ON token_id = token_start JOIN sentences USING (sentence_id))"""
    return float(run.database.rows(query)[0]["pieces"])


def _score_masked(
    run: StoredRun, source: ModelSource, device: str, mask: int, closing: int, span: Span
) -> Terms:
    """Score each piece with itself and the later pieces of its word masked (Kauf and Ivanova 2023).

    So many `closing` special tokens end an input, and are never masked.
    """
    start, stop = span
    terms = np.zeros((stop - start, 3), np.float32)
    found = spaced_words(run, start, stop + run.header.settings["max_length"])
    if found is None:
        return terms
    last_pieces = found.token_ids[np.searchsorted(found.of_piece, found.of_piece, side="right") - 1]
    last_piece_of = dict(zip(found.token_ids.tolist(), last_pieces.tolist(), strict=True))
    rows, clozes, answers = [], [], []
    for window in windows_between(run, start, stop):
        segments = tuple(window.segments.tolist())
        for row in window.rows:
            if start <= row < stop and row in last_piece_of:
                place = _place(window, row)
                ids = window.ids.copy()
                end = min(_place(window, last_piece_of[row] + 1), len(ids) - closing)
                ids[place:end] = mask
                rows.append(row - start)
                answers.append(int(window.ids[place]))
                # The focus keeps its own embedding, and so can be any other place.
                clozes.append(Cloze(tuple(ids.tolist()), segments, focus=(place + 1) % len(ids), mask=place))
    if clozes:
        terms[rows, 0] = resident_masked_model(source, device).surprisals(clozes, answers)
    return terms


def _place(window: Window, row: int) -> int:
    return int(row - window.first_row + window.stored.start)


def _operations(source: ModelSource, pieces: float) -> float:
    return 24.0 * source.depth * source.dim**2 * pieces


def _scored(score: Callable[[Span], Terms], spans: list[Span]) -> Iterator[Terms]:
    sizes = [stop - start for start, stop in spans]
    return current_cluster().map("surprisal", score, spans, sizes=sizes, unit="tokens", on_device=True)


def _announce(score: Callable[[Span], Terms], trial: Span, times: float, job: str) -> None:
    """Say how long a job will take that is so many `times` the `trial`, if that is long."""
    cluster = current_cluster()
    seconds = cluster.call("time model", partial(_seconds, score, trial), everywhere=True)
    seconds *= times / cluster.device_workers
    if seconds >= _LONG_SECONDS:
        note(f"{job} will take {duration(seconds)}.")


def _seconds(score: Callable[[Span], Terms], span: Span) -> float:
    score((span[0], min(span[0] + 3, span[1])))  # which loads the model
    began = time.perf_counter()
    score(span)
    return time.perf_counter() - began

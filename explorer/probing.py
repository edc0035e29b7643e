"""Questions about one use, or about a sentence that the user types: those that search or load the model."""

import re
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..analysis import nearest_uses
from ..compute.cluster import computing
from ..compute.options import ComputeOptions
from ..errors import InputError
from ..inputs.corpus.documents import Sentence
from ..inputs.probes.probe import Probe, Span, last_other_word, occurrences, overlap, word_spans
from ..query.numerics import Floats
from ..query.occurrences import Occurrences
from ..query.options import Pool
from ..query.space import Space, Vectors
from ..store.run import StoredRun
from ..wording import clean
from .calls import turn_at

LONGEST_SENTENCE = 2000
# Of a sentence that runs on for pages, so many characters on each side of a use are shown.
CONTEXT = 1000
_NEAREST, _PREDICTED = 20, 10
# A pseudoword is poor if it misses its use's vector by this share of that vector's length. In bert-base a fit
# that has converged misses by about 5%, and the unfitted word missed by 41% to 92% in six trial sentences.
_POOR_MISS = 0.25
_BRACKETED = re.compile(r"\[([^][\s](?:[^][]*[^][\s])?)]")
_WHOLE_WORDS = """
    SELECT token_start FROM words WHERE token_count = 1 AND token_start IN (SELECT unnest($tokens::BIGINT[]))
"""
# One call at a time uses the model.
MODEL_TURN = threading.Lock()


def nearest_pieces(use: Occurrences, space: Space) -> tuple[Occurrences, Floats]:
    """Return the word pieces of the whole corpus that are nearest to a use, best first, and their cosines."""
    with computing(ComputeOptions()):
        return nearest_uses.nearest_pieces(use, space, _NEAREST)


def whole_words(pieces: Occurrences) -> set[int]:
    """Return the tokens of those pieces that are a word by themselves."""
    found = pieces.run.database.columns(_WHOLE_WORDS, {"tokens": pieces["token_id"].tolist()})
    return set(found["token_start"].tolist())


def maskable(use: Occurrences) -> list[dict[str, Any]]:
    """List the other words of a use's sentence."""
    text, focus = _sentence(use)
    near = (max(focus[0] - CONTEXT, 0), focus[1] + CONTEXT)
    spans = [span for span in word_spans(text) if overlap(span, near) and not overlap(span, focus)]
    return [{"span": span, "word": text[slice(*span)]} for span in spans]


def predictions(use: Occurrences, mask: Span | None) -> dict[str, Any]:
    """Return what the model puts for the masked word, with the use as it is and with its pseudoword.

    Without a `mask`, the word is masked whose predictions the pseudoword changes most.
    """
    text, focus = _sentence(use)
    if mask is not None and mask not in word_spans(text):
        raise InputError("Choose a word of the sentence to mask.")
    span = mask or last_other_word(text, focus)
    if span[1] == len(text):
        text += "."  # or the model would only predict the full stop
    probe = Probe(text, focus, span, source="This occurrence", open_slot=mask is None)
    with turn_at(MODEL_TURN, "loading the model"):
        from ..analysis.mapp.pseudoword import decode_probe, fit_probe, with_slot
        from ..analysis.mapp.settings import FitSettings
        from ..pipeline.model import run_model

        source = run_model(use.run)
        probe = with_slot(probe, source, "auto")
        fit = fit_probe(probe, source, "auto", FitSettings.of())
        plain = decode_probe(None, probe, source, "auto", _PREDICTED)
        fitted = decode_probe(fit.vector, probe, source, "auto", _PREDICTED)
    miss = float(np.sqrt(fit.loss) / np.linalg.norm(fit.target))
    return {
        "frame": probe.frame,
        "masked_word": probe.masked_word,
        "plain": plain,
        "pseudoword": fitted,
        "is_poor": miss > _POOR_MISS,
    }


def marked_in(typed: str, words: Mapping[str, Iterable[str]]) -> tuple[str, Span]:
    """Return a typed sentence without its square brackets, and the place of the word that was in them.

    `words` has the map's words, each with its spellings. Without brackets the earliest of them in the map's
    order is taken, so that a word which is added to the map does not take the sentence over.
    """
    text = clean(typed)
    if len(text) > LONGEST_SENTENCE:
        raise InputError(f"A sentence can have {LONGEST_SENTENCE:,} characters, and not {len(text):,}.")
    if marked := _BRACKETED.search(text):
        return text[: marked.start()] + marked[1] + text[marked.end() :], (marked.start(), marked.end() - 2)
    for word, spellings in words.items():
        spans = [span for spelling in {word, *spellings} for span in occurrences(text, spelling)]
        if spans:
            return text, min(spans, key=lambda span: (span[0], -span[1]))
    raise InputError(
        f"The sentence lacks {', '.join(words)}. To place another word, put it in [square brackets]."
    )


def typed_vectors(run: StoredRun, pool: Pool | None, text: str, span: Span) -> dict[int, Vectors]:
    """Return the raw vector of a word of a typed sentence in each layer, read as the run's own were."""
    with turn_at(MODEL_TURN, "loading the model"), computing(ComputeOptions()):
        from ..pipeline.typed import encode_typed

        return encode_typed(run, [Sentence(text, target=span)], run.layers, pool or run.usual_pool)


def _sentence(use: Occurrences) -> tuple[str, Span]:
    return "".join(use.lines()[:, 0]), (int(use["word_start"][0]), int(use["word_end"][0]))

"""Questions about one occurrence, or about a sentence that the user types."""

import re
import threading
from typing import Any

import numpy as np

from ..analysis.maps.uses import Uses
from ..analysis.nearest import nearest_tokens
from ..analysis.occurrences import Occurrences
from ..api.embedding import embed
from ..compute.cluster import computing
from ..compute.options import ComputeOptions
from ..compute.progress import progress
from ..errors import InputError
from ..inputs.probes.probe import Probe, Span, occurrences, overlap, word_spans
from ..query.finding import find
from ..query.old_lines import lines_of
from ..query.space import model_space
from ..store.run import StoredRun
from ..wording import clean
from .following import turn_at
from .lines import CONTEXT, lines_at

LONGEST_SENTENCE = 2000
_NEAREST, _PREDICTED = 20, 10
_PIECES = """
    SELECT token_id, sentence_id, char_start, char_end FROM tokens
    WHERE token_id BETWEEN $low AND $high AND token_id IN (SELECT unnest($rows::BIGINT[]))
    ORDER BY list_position($rows::BIGINT[], token_id)
"""
_WORDS = (
    "SELECT token_start FROM words WHERE token_count = 1 AND token_start IN (SELECT unnest($rows::BIGINT[]))"
)
_MODEL = threading.Lock()


def nearest_lines(run: StoredRun, found: Occurrences, layer: int) -> list[dict[str, Any]]:
    """The word pieces of the whole corpus that are nearest to the first occurrence, by cosine."""
    first = find(run, unit="pieces").meeting("word.token_id = $token", token=int(found.rows[0]))
    use = first.with_columns(token_count=found.counts[:1])
    with computing(ComputeOptions()):
        best = nearest_tokens(model_space(run, layer), use, _NEAREST)
    rows = best.token_ids.tolist()
    bounds = {"low": min(rows, default=0), "high": max(rows, default=0)}
    lines = lines_at(run, *run.database.columns(_PIECES, {"rows": rows} | bounds).values())
    words = run.database.columns(_WORDS, {"rows": rows})["token_start"].tolist()
    return [
        line | {"cosine": cosine, "is_word": line["token"] in words}
        for line, cosine in zip(lines, best.cosines.tolist(), strict=True)
    ]


def maskable(run: StoredRun, use: Uses) -> list[dict[str, Any]]:
    """The sentence's other words. The `usual` one is the longest, the likeliest to tell the sense."""
    text, focus = _sentence(run, use)
    near = (max(focus[0] - CONTEXT, 0), focus[1] + CONTEXT)
    spans = [one for one in word_spans(text) if overlap(one, near) and not overlap(one, focus)]
    usual = max(spans, key=lambda one: one[1] - one[0], default=None)
    return [{"span": one, "word": text[slice(*one)], "usual": one == usual} for one in spans]


def predictions(run: StoredRun, use: Uses, mask: Span) -> dict[str, Any]:
    """What the model puts for the masked word, with the focus as it is and with its pseudoword."""
    text, focus = _sentence(run, use)
    if mask not in word_spans(text):
        raise InputError("Choose a word of the sentence to mask.")
    probe = Probe(text + "." * (mask[1] == len(text)), focus, mask, source="This occurrence")
    with turn_at(_MODEL, "loading the model"):
        from ..analysis.mapp.pseudoword import decode_probe, fit_probe
        from ..analysis.mapp.settings import FitSettings
        from ..pipeline.model import run_model

        source, settings = run_model(run), FitSettings.of()
        with progress("fitting the pseudoword", settings.evaluations, "steps") as reach:
            fit = fit_probe(probe, source, "auto", settings, reach)
        plain, fitted = (decode_probe(one, probe, source, "auto", _PREDICTED) for one in (None, fit.vector))
    miss = float(np.sqrt(fit.loss) / np.linalg.norm(fit.target))
    return {"frame": probe.frame, "plain": plain, "pseudoword": fitted, "miss": miss}


def marked_in(typed: str, uses: Uses) -> tuple[str, Span]:
    """The sentence without its square brackets, and the word in them; or else the first word of the map."""
    if len(text := clean(typed)) > LONGEST_SENTENCE:
        raise InputError(f"A sentence can have {LONGEST_SENTENCE:,} characters, and not {len(text):,}.")
    if marked := re.search(r"\[([^][\s](?:[^][]*[^][\s])?)]", text):
        return text[: marked.start()] + marked[1] + text[marked.end() :], (marked.start(), marked.end() - 2)
    spellings = {*uses.columns["word"], *(term.text for term in uses.terms)}
    if not (spans := [span for one in spellings for span in occurrences(text, one)]):
        words = ", ".join(term.text for term in uses.terms)
        raise InputError(f"The sentence lacks {words}. To place another word, put it in [square brackets].")
    return text, min(spans, key=lambda one: (one[0], -one[1]))


def typed_vectors(run: StoredRun, text: str, span: Span) -> Any:
    """(layer, dim), from a temporary run with this one's settings."""
    with turn_at(_MODEL, "loading the model"):
        from ..pipeline.model import run_model

        settings = {name: run.header.settings.get(name) for name in ("max_length", "no_start_token")}
        typed = embed(
            texts=[{"text": text, "span": span}],
            span_column="span",
            model=run_model(run).folder,
            layers=run.layers,
            max_length=settings["max_length"],
            no_start_token=bool(settings["no_start_token"]),
            dtype="float32",
        )
        return typed.select(targets=True, layer="all").values[:, 0]


def _sentence(run: StoredRun, use: Uses) -> tuple[str, Span]:
    sentences, starts, ends = (use.columns[name] for name in ("sentence_id", "word_start", "word_end"))
    return "".join(lines_of(run, sentences, starts, ends, None)[:, 0]), (int(starts[0]), int(ends[0]))

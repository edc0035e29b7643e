"""Probes as the model sees them, joined to their targets: the vectors that a store holds for their foci."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from ...encoder.batch import Cloze
from ...encoder.masked import Floats
from ...encoder.tokenizer import Tokenizer
from ...errors import InputError, ModelError, StoreError
from ...inputs.corpus.corpus import Corpus
from ...inputs.corpus.sources import corpus_of
from ...inputs.probes.probe import PROBE_CORPUS, Probe, ProbeSet, Span
from ...query.space import model_space
from ...store.header import digest
from ...store.run import StoredRun
from ...store.windows import windows_between
from .fitting import Problem
from .settings import FitSettings

# The rows and characters of the pieces in each focus's sentence.
_SPANS = """
SELECT focus.token_id, list((piece.token_id, piece.char_start, piece.char_end))
FROM tokens focus JOIN tokens piece USING (sentence_id)
WHERE focus.token_id IN (SELECT unnest($tokens)) AND NOT piece.special
GROUP BY focus.token_id
"""


@dataclass(frozen=True)
class Site:
    """A probe in pieces: the `whole` input that gives the target, and the `cloze` with a word masked.

    `position` is the focus's place in `whole`. Masking a long word before it moves it in `cloze`.
    """

    whole: tuple[int, ...]
    position: int
    cloze: Cloze
    focus_pieces: int

    @property
    def identity(self) -> str:
        return digest(astuple(self))

    @property
    def unmasked(self) -> Cloze:
        """The whole input with its segments, in which the plain word's output is the target."""
        segments, mask = self.cloze.segments, self.cloze.mask
        restored = (segments[mask],) * (len(self.whole) - len(segments))
        return Cloze(
            self.whole,
            (*segments[:mask], *restored, *segments[mask:]),
            focus=self.position,
            mask=mask,
        )


def word_of(tokenizer: Tokenizer, type_id: int) -> str:
    """Return a piece as text, without the mark that some vocabularies put for a space before it."""
    # A model's output layer can be wider than its vocabulary.
    piece = tokenizer.backend.id_to_token(type_id) or f"<{type_id}>"
    text = tokenizer.backend.decode([type_id], skip_special_tokens=False).strip()
    return str(text if text.isprintable() and len(text.split()) == 1 and "\ufffd" not in text else piece)


def site_of(probe: Probe, tokenizer: Tokenizer, max_length: int) -> Site:
    """Make the site of a probe whose sentence is an input of its own."""
    [pieces] = tokenizer.split([probe.sentence])
    before, after = tokenizer.first.before, tokenizer.first.after
    ids = (*before, *pieces.ids, *after)
    if len(ids) > max_length:
        raise InputError(
            f"{probe.place}: the sentence has {len(ids)} pieces, and the model takes {max_length}."
        )
    spans = [*[None] * len(before), *zip(pieces.starts, pieces.ends, strict=True), *[None] * len(after)]
    return site_in(probe, tokenizer, ids, (0,) * len(ids), spans)


def site_in(
    probe: Probe,
    tokenizer: Tokenizer,
    ids: Sequence[int],
    segments: Sequence[int],
    spans: Sequence[Span | None],
) -> Site:
    """Make a probe's site in an input. `spans` has the characters of its sentence's pieces, else None."""
    mask_id = tokenizer.pretrained.mask_token_id
    if mask_id is None:
        raise ModelError("the model's tokenizer has no mask token")
    focus, masked = (_pieces(probe, spans, word) for word in (probe.focus_span, probe.mask_span))
    first, stop = masked[0], masked[-1] + 1
    # Some vocabularies give the space before a word a piece of its own.
    if first > 0 and spans[first - 1] == (probe.mask_span[0], probe.mask_span[0]):
        first -= 1
    removed_before_focus = stop - first - 1 if first < focus[0] else 0
    cloze = Cloze(
        (*ids[:first], mask_id, *ids[stop:]),
        (*segments[: first + 1], *segments[stop:]),
        focus=focus[0] - removed_before_focus,
        mask=first,
    )
    return Site(tuple(ids), focus[0], cloze, len(focus))


def _pieces(probe: Probe, spans: Sequence[Span | None], word: Span) -> list[int]:
    """Return the positions of a word's pieces. A word that shares a piece with its neighbour is refused."""
    found = {
        at: span for at, span in enumerate(spans) if span and max(span[0], word[0]) < min(span[1], word[1])
    }
    text = probe.sentence[slice(*word)]
    if not found:
        raise InputError(f"{probe.place}: this model's tokenizer gives no piece for {text!r}.")
    start, end = min(found.values())[0], max(found.values())[1]
    if start < word[0] or end > word[1]:
        raise InputError(
            f"{probe.place}: this model's tokenizer joins {text!r} to its neighbour, in "
            f"{probe.sentence[start:end]!r}. Name the whole of that."
        )
    return list(found)


@dataclass(frozen=True)
class Study:
    """Probes with their sites and targets. `rows` and `targets` are by probe id, without test frames."""

    probes: ProbeSet
    sites: Sequence[Site]
    tokenizer: Tokenizer
    store: StoredRun
    layer: int
    rows: Mapping[int, int]
    targets: Mapping[int, Floats]

    def problems(self, members: Sequence[int], settings: FitSettings) -> list[Problem]:
        """Return a problem for each start. `members` are one probe, or a family's training sentences."""
        clozes = tuple(self.sites[probe_id].cloze for probe_id in members)
        targets = np.stack([self.targets[probe_id] for probe_id in members])
        # Half precision changes a target by more than rounding, so it makes another problem.
        precisions = sorted({way["precision"] for way in self.store.provenance["encoded_by"]})
        exact = self.store.header.dtype == "float32" and precisions == ["float32"]
        parts = [self.sites[probe_id].identity for probe_id in members]
        identity = digest(parts if exact else [parts, self.store.header.dtype, precisions])
        return [Problem(clozes, targets, identity, start) for start in settings.start_names]


def probe_corpus(probes: ProbeSet) -> Corpus:
    """Make a corpus of every sentence with a target, so that another experiment needs no new store."""
    return corpus_of(PROBE_CORPUS, probes.sentences)


def study_of_files(probes: ProbeSet, sites: Sequence[Site], tokenizer: Tokenizer, store: StoredRun) -> Study:
    """Read the targets from a store that was embedded from `probe_corpus(probes)`, a sentence an input."""
    firsts = np.flatnonzero(store.column("position").read(0, store.header.tokens) == 0).tolist()
    by_sentence = dict(zip(probes.sentences, firsts, strict=True))
    starts = {probe_id: by_sentence[probes.probes[probe_id].sentence] for probe_id in probes.with_targets}
    input_rows = [start + np.arange(len(sites[probe_id].whole)) for probe_id, start in starts.items()]
    stored = store.column("type_id").gather(np.concatenate(input_rows))
    if stored.tolist() != [piece for probe_id in starts for piece in sites[probe_id].whole]:
        raise StoreError(f"{store.location} holds other pieces than the probes have with this tokenizer.")
    return _read_targets(probes, sites, tokenizer, store, starts)


def sites_in_corpus(probes: ProbeSet, run: StoredRun, tokenizer: Tokenizer) -> Callable[[Probe], Site]:
    """Return a function that makes the site of any of these probes, with any of its words masked."""
    inputs = _inputs(probes, run)
    return lambda probe: site_in(probe, tokenizer, *inputs[probe.token_id][1:])


def study_of_corpus(probes: ProbeSet, sites: Sequence[Site], tokenizer: Tokenizer, run: StoredRun) -> Study:
    """Read the targets from a corpus's run. A cloze is the target's whole input: a pair, if that was one."""
    inputs = _inputs(probes, run)
    starts = {probe_id: inputs[probes.probes[probe_id].token_id][0] for probe_id in probes.with_targets}
    return _read_targets(probes, sites, tokenizer, run, starts)


def _inputs(probes: ProbeSet, run: StoredRun) -> dict[int | None, list[Any]]:
    """Return each focus's input: the row of its position 0, its pieces, their segments, and their spans."""
    with run.database.reading(_SPANS) as connection:
        found = connection.execute(_SPANS, {"tokens": [probe.token_id for probe in probes.probes]}).fetchall()
    inputs: dict[int | None, list[Any]] = {}
    for token_id, pieces in found:
        (window,) = windows_between(run, token_id, token_id + 1)
        start = window.first_row - window.stored.start
        span_at = {row: (low, high) for row, low, high in pieces}
        spans = [span_at.get(start + position) for position in range(len(window.ids))]
        if run.by_document:  # a window's own special tokens stand where the store has the text around it
            frame = run.provenance["windowing"]
            spans[: len(frame["before"])] = [None] * len(frame["before"])
            spans[len(spans) - len(frame["after"]) :] = [None] * len(frame["after"])
        inputs[token_id] = [start, window.ids.tolist(), window.segments.tolist(), spans]
    return inputs


def _read_targets(
    probes: ProbeSet, sites: Sequence[Site], tokenizer: Tokenizer, store: StoredRun, starts: Mapping[int, int]
) -> Study:
    """Join the probes to their vectors in the last layer. `starts` has the first row of each one's input."""
    layer = store.provenance["model"]["depth"]
    rows = {probe_id: start + sites[probe_id].position for probe_id, start in starts.items()}
    vectors = model_space(store, layer).at(np.array(list(rows.values())))
    return Study(probes, sites, tokenizer, store, layer, rows, dict(zip(rows, vectors, strict=True)))

"""Probes joined to their targets, which are read from a store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...encoder.masked import Floats
from ...encoder.tokenizer import Tokenizer
from ...errors import StoreError
from ...inputs.corpus.corpus import Corpus
from ...inputs.corpus.sources import corpus_of
from ...inputs.probes.probe import ProbeSet
from ...store.header import digest
from ...store.mapp import PROBE_CORPUS
from ...store.run import StoredRun
from .fitting import Problem
from .settings import FitSettings
from .sites import Site, site_in

_INPUTS = """
SELECT focus.token_id, min(t.token_id),
       list(t.type_id ORDER BY t.token_id), list(t.segment ORDER BY t.token_id),
       list(CASE WHEN t.sentence_id = focus.sentence_id AND NOT t.special THEN (t.char_start, t.char_end) END
            ORDER BY t.token_id)
FROM tokens focus JOIN tokens t USING (input_id)
WHERE focus.token_id IN (SELECT unnest($tokens))
GROUP BY focus.token_id
"""


@dataclass(frozen=True)
class Study:
    """`rows` and `targets` are by probe id, and leave out the test frames."""

    probes: ProbeSet
    sites: Sequence[Site]
    tokenizer: Tokenizer
    store: StoredRun
    layer: int
    rows: Mapping[int, int]
    targets: Mapping[int, Floats]

    def problems(self, members: Sequence[int], settings: FitSettings) -> list[Problem]:
        """One for each start. `members` are one probe, or the training sentences of a family."""
        clozes = tuple(self.sites[one].cloze for one in members)
        targets = np.stack([self.targets[one] for one in members])
        # Half precision changes a target by more than rounding, so it makes another problem.
        precisions = sorted({way["precision"] for way in self.store.provenance["encoded_by"]})
        exact = self.store.header.dtype == "float32" and precisions == ["float32"]
        parts = [self.sites[one].identity for one in members]
        identity = digest(parts if exact else [parts, self.store.header.dtype, precisions])
        return [Problem(clozes, targets, identity, start) for start in settings.start_names]


def probe_corpus(probes: ProbeSet) -> Corpus:
    """Every sentence with a target, whatever the experiments, so that adding one needs no new store."""
    return corpus_of(PROBE_CORPUS, probes.sentences)


def study_of_files(probes: ProbeSet, sites: Sequence[Site], tokenizer: Tokenizer, store: StoredRun) -> Study:
    """`store` was embedded from `probe_corpus(probes)`, a sentence an input."""
    firsts = np.flatnonzero(store.column("position").read(0, store.header.tokens) == 0).tolist()
    starts = dict(zip(probes.sentences, firsts, strict=True))
    return _read_targets(
        probes,
        sites,
        tokenizer,
        store,
        {one: starts[probes.probes[one].sentence] for one in probes.with_targets},
    )


def study_of_corpus(probes: ProbeSet, run: StoredRun, tokenizer: Tokenizer) -> Study:
    """A cloze is the whole input that the target was encoded in: both sentences, where that was a pair."""
    with run.database.reading(_INPUTS) as connection:
        found = connection.execute(_INPUTS, {"tokens": [probe.token_id for probe in probes.probes]})
        inputs = {token_id: rest for token_id, *rest in found.fetchall()}
    sites = [site_in(probe, tokenizer, *inputs[probe.token_id][1:]) for probe in probes.probes]
    starts = {one: inputs[probes.probes[one].token_id][0] for one in probes.with_targets}
    return _read_targets(probes, sites, tokenizer, run, starts)


def _read_targets(
    probes: ProbeSet, sites: Sequence[Site], tokenizer: Tokenizer, store: StoredRun, starts: Mapping[int, int]
) -> Study:
    """`starts` has the first row of each probe's input."""
    stored = store.column("type_id").gather(
        np.concatenate([start + np.arange(len(sites[one].whole)) for one, start in starts.items()])
    )
    if stored.tolist() != [piece for one in starts for piece in sites[one].whole]:
        raise StoreError(f"{store.location} holds other pieces than the probes have with this tokenizer.")
    layer = store.provenance["model"]["depth"]
    rows = {one: start + sites[one].position for one, start in starts.items()}
    vectors = store.vectors(layer).gather(np.array(list(rows.values()))).astype(np.float32)
    return Study(probes, sites, tokenizer, store, layer, rows, dict(zip(rows, vectors, strict=True)))

"""Probes joined to their targets, which are read from a store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...encoder.masked import Floats
from ...inputs.corpus import Corpus, corpus_of
from ...inputs.probe_set import ProbeSet
from ...store.errors import StoreError
from ...store.header import Header, digest
from ...store.run import Run
from .fitting import Fit, Problem
from .settings import FitSettings
from .sites import Site

# The probes that one vector is fitted to: one probe, or a family's training sentences.
Members = tuple[int, ...]
Fits = Mapping[Members, Sequence[Fit]]

_PROBE_CORPUS = "mapp:probes"


@dataclass(frozen=True)
class Study:
    """`rows` and `targets` are by probe id, and leave out the test frames."""

    probes: ProbeSet
    sites: Sequence[Site]
    store: Run
    layer: int
    rows: Mapping[int, int]
    targets: Mapping[int, Floats]

    def problems(self, members: Members, settings: FitSettings) -> list[Problem]:
        """One for each start."""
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
    return corpus_of(_PROBE_CORPUS, _sentences(probes))


def holds_probes(header: Header) -> bool:
    return bool(header.provenance["corpus"] == [_PROBE_CORPUS])


def study_of_files(probes: ProbeSet, sites: Sequence[Site], store: Run) -> Study:
    """`store` was embedded from `probe_corpus(probes)`, a sentence an input."""
    firsts = np.flatnonzero(store.column("position").read(0, store.header.tokens) == 0).tolist()
    starts = dict(zip(_sentences(probes), firsts, strict=True))
    return read_targets(
        probes, sites, store, {one: starts[probes.probes[one].sentence] for one in probes.with_targets}
    )


def read_targets(probes: ProbeSet, sites: Sequence[Site], store: Run, starts: Mapping[int, int]) -> Study:
    """`starts` has the first row of each probe's input."""
    stored = store.column("type_id").gather(
        np.concatenate([start + np.arange(len(sites[one].whole)) for one, start in starts.items()])
    )
    if stored.tolist() != [piece for one in starts for piece in sites[one].whole]:
        raise StoreError(f"{store.location} holds other pieces than the probes have with this tokenizer.")
    layer = store.provenance["model"]["depth"]
    rows = {one: start + sites[one].position for one, start in starts.items()}
    vectors = store.vectors(layer).gather(np.array(list(rows.values()))).astype(np.float32)
    return Study(probes, sites, store, layer, rows, dict(zip(rows, vectors, strict=True)))


def _sentences(probes: ProbeSet) -> list[str]:
    return sorted({probes.probes[one].sentence for one in probes.with_targets})

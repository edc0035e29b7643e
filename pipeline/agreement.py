"""Encodes a sample of a store's inputs again, through plain transformers in float32, and compares."""

from dataclasses import dataclass

import numpy as np

from ..encoder.cosine import cosine
from ..encoder.forward import reference_encoder
from ..store.layout import Store
from .encode import EncodeJob, inputs_between
from .options import SAMPLE_INPUTS

# The least cosine that is still rounding. Products in 16 bits move a few tokens much more than most.
_EXACT, _REDUCED = 0.99999, 0.95


@dataclass(frozen=True)
class Agreement:
    tokens: int
    least_cosine: float
    mean_cosine: float
    largest_norm_error: float

    def holds(self, *, reduced_precision: bool) -> bool:
        least, norm = (_REDUCED, 0.1) if reduced_precision else (_EXACT, 0.002)
        return self.least_cosine >= least and self.largest_norm_error <= norm


def measure_agreement(store: Store, job: EncodeJob, inputs: int = SAMPLE_INPUTS) -> Agreement:
    """Over all stored layers, for inputs spread evenly from the first row to the last."""
    rows = np.linspace(0, store.header.tokens - 1, inputs).astype(np.int64).tolist()
    sample = dict(inputs_between(store, row, row + 1) for row in rows)
    taken = np.concatenate([first + np.arange(len(one)) for first, (one,) in sample.items()])
    stored = np.stack([store.vectors(layer).gather(taken) for layer in store.header.layers]).astype(
        np.float32
    )
    fresh = reference_encoder(job.source, job.device).encode(
        [one for (one,) in sample.values()], store.header.layers
    )
    cosines = cosine(stored, fresh)
    norms = np.linalg.norm(stored, axis=-1) / np.linalg.norm(fresh, axis=-1)
    return Agreement(len(taken), float(cosines.min()), float(cosines.mean()), float(np.abs(norms - 1).max()))

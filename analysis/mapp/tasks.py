"""What a worker does: fit a batch of problems, saving each as it ends; or decode a batch of trials."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...encoder.masked import Floats, MaskedModel, resident_masked_model
from ...encoder.source import ModelSource
from ...store.header import digest
from ...store.location import Location
from ...store.mapp import save_fit, saved_fit
from .experiments import Trial
from .fitting import FITTER_VERSION, Fit, Problem, fit_all
from .settings import OWN_START, TOP, FitSettings

# On a CPU a larger batch is hardly faster, and a kill loses the fits that are under way.
_BATCH_PIECES = {"cpu": 160, "cuda": 4096, "mps": 2048}


@dataclass(frozen=True)
class Fitter:
    """All that a task needs besides its batch."""

    run: Location
    source: ModelSource
    device: str
    settings: FitSettings

    def model(self) -> MaskedModel:
        return resident_masked_model(self.source, self.device)

    def key(self, problem: Problem) -> str:
        """The number of starts is not in it, nor the seed of a start that is not random."""
        settings = self.settings
        seed = None if problem.start == OWN_START else settings.seed
        optimizer = FITTER_VERSION, settings.optimizer, settings.evaluations
        return digest([self.source.weights, optimizer, problem.identity, problem.start, seed])

    def saved(self, problem: Problem) -> Fit | None:
        found = saved_fit(self.run, self.key(problem))
        return Fit(np.array(found.pop("vector"), np.float32), **found) if found else None


@dataclass(frozen=True)
class Decoded:
    """(vector, rank): the likeliest types for each vector of a trial."""

    type_ids: NDArray[np.int64]
    probabilities: Floats


def load(fitter: Fitter) -> int:
    """Raise now if the model is unusable. Returns how many pieces a batch of fits should have here."""
    return _BATCH_PIECES[fitter.model().device.type]


def batches(sizes: Sequence[int], limit: int, workers: int) -> list[slice]:
    """Runs of about equal size, near `limit` or under, and so many that every worker has the same number."""
    count = workers * -(-sum(sizes) // (limit * workers))
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    cuts = sorted({*np.searchsorted(middles, np.linspace(0, sum(sizes), count + 1)).tolist()})
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def fit_batch(fitter: Fitter, problems: Sequence[Problem]) -> None:
    # Dask runs a task again when its worker dies, and then part of it is done.
    waiting = [problem for problem in problems if fitter.saved(problem) is None]
    for number, fit in fit_all(fitter.model(), waiting, fitter.settings):
        save_fit(fitter.run, fitter.key(waiting[number]), asdict(fit) | {"vector": fit.vector.tolist()})


def decode_batch(fitter: Fitter, trials: Sequence[Trial], at_focus: bool = False) -> list[Decoded]:
    model = fitter.model()
    own = model.embeddings([trial.cloze for trial in trials])
    vectors = [trial.vectors(one) for trial, one in zip(trials, own, strict=True)]
    clozes = [trial.cloze for trial, found in zip(trials, vectors, strict=True) for _ in found]
    bounds = np.cumsum([len(found) for found in vectors])[:-1]
    ids, probabilities = model.predict(clozes, np.concatenate(vectors), TOP, at_focus=at_focus)
    return list(map(Decoded, np.split(ids, bounds), np.split(probabilities, bounds)))


def mean_fit(fitter: Fitter, family: tuple[Problem, Sequence[Fit]]) -> Fit:
    """The mean of a family's pseudowords, with its loss summed over the family's sentences."""
    problem, fits = family
    vector = np.mean([fit.vector for fit in fits], axis=0)
    outputs = fitter.model().outputs(problem.clozes, np.tile(vector, (len(problem.clozes), 1)))
    loss = float(np.square(outputs - problem.targets, dtype=np.float64).sum())
    starts = " ".join(sorted({fit.start for fit in fits}))
    return Fit(vector, loss, sum(fit.evaluations for fit in fits), starts)

"""Fits many pseudowords at once. They share the model's passes and nothing else."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from ...encoder.batch import Cloze
from ...encoder.masked import Floats, MaskedModel
from ...errors import ModelError
from ...store.header import digest
from .optimizers import Vector, adam, lbfgs
from .settings import OWN_START, FitSettings

# Raise this with any change that alters a fit, so that saved fits are not taken for new ones.
FITTER_VERSION = 1


@dataclass(frozen=True)
class Problem:
    """One vector to find: in each cloze, its output should be that cloze's row of `targets`.

    `identity` says what the clozes and targets are. It holds no target's bytes, whose last digits depend on
    what the sentence was batched with.
    """

    clozes: tuple[Cloze, ...]
    targets: Floats
    identity: str
    start: str = OWN_START

    @property
    def pieces(self) -> int:
        return sum(map(len, set(self.clozes)))


@dataclass(frozen=True)
class Fit:
    vector: Floats
    loss: float
    evaluations: int
    start: str

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.vector.astype(np.float64)))


@dataclass(frozen=True)
class _Loss:
    """A problem with equal clozes merged: sum |y - x_i|^2 = n |y - mean x|^2 + `floor`.

    That saves passes, and keeps the floor, which no vector can lower, out of the rule for stopping.
    """

    clozes: list[Cloze]
    means: Floats
    counts: Vector
    floor: float

    @classmethod
    def of(cls, problem: Problem) -> "_Loss":
        clozes = list(dict.fromkeys(problem.clozes))
        groups = [problem.targets[[one == cloze for one in problem.clozes]].astype(float) for cloze in clozes]
        return cls(
            clozes,
            np.array([group.mean(axis=0) for group in groups], np.float32),
            np.array([len(group) for group in groups], float),
            sum(float(np.square(group - group.mean(axis=0)).sum()) for group in groups),
        )


def seeded(*parts: object) -> np.random.Generator:
    """Random numbers that depend on `parts` alone, and so not on the other probes of a run."""
    return np.random.default_rng(int(digest(parts), 16))


def start_of(model: MaskedModel, problem: Problem, seed: int) -> Vector:
    own: Vector = model.embeddings(problem.clozes).mean(axis=0, dtype=np.float64)
    if problem.start == OWN_START:
        return own
    return seeded("start", seed, problem.start, problem.identity).normal(0, model.start_spread, len(own))


def fit_all(
    model: MaskedModel,
    problems: Sequence[Problem],
    settings: FitSettings,
    reach: Callable[[int], object] = int,
) -> Iterator[tuple[int, Fit]]:
    """Each problem's number and its fit, as soon as that one stops. `reach` hears each round's number."""
    optimizer = adam if settings.optimizer == "adam" else lbfgs
    losses = [_Loss.of(problem) for problem in problems]
    searches = [optimizer(start_of(model, one, settings.seed), settings.evaluations) for one in problems]
    points = {number: next(search) for number, search in enumerate(searches)}
    rounds = count()
    while points:
        reach(next(rounds))
        answers = _evaluate(model, [losses[number] for number in points], list(points.values()))
        for number, answer in zip(list(points), answers, strict=True):
            try:
                points[number] = searches[number].send(answer)
            except StopIteration as stop:
                del points[number]
                found = stop.value
                if not np.isfinite(found.loss):
                    raise ModelError("the model's output is not finite, so nothing can be fitted") from None
                loss = found.loss + losses[number].floor
                yield (
                    number,
                    Fit(found.point.astype(np.float32), loss, found.evaluations, problems[number].start),
                )


def best_of(fits: Sequence[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.loss)


def _evaluate(
    model: MaskedModel, losses: Sequence[_Loss], points: Sequence[Vector]
) -> list[tuple[float, Vector]]:
    """Each loss above its floor, and its gradient, at its own point."""
    sizes = [len(loss.clozes) for loss in losses]
    values, gradients = model.loss_and_gradient(
        [cloze for loss in losses for cloze in loss.clozes],
        np.repeat(np.array(points, np.float32), sizes, axis=0),
        np.concatenate([loss.means for loss in losses]),
    )
    counts, firsts = np.concatenate([loss.counts for loss in losses]), np.cumsum([0, *sizes[:-1]])
    summed = np.add.reduceat(gradients * counts[:, None], firsts)
    return list(zip(np.add.reduceat(values * counts, firsts).tolist(), summed, strict=True))

"""Fits pseudowords, many at once, by L-BFGS or Adam.

An optimiser is a generator: it yields a point, and is sent the loss and the gradient there. A fit's whole
state lives in its generator, so any number of fits can share a pass through the model without sharing a step
length, a curvature estimate or a stopping rule.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from ...encoder.batch import Cloze
from ...encoder.masked import Floats, MaskedModel
from ...errors import ModelError
from ...store.header import digest
from .settings import OWN_START, FitSettings

# Raise this with any change that alters a fit, so that saved fits are not taken for new ones.
FITTER_VERSION = 1


Vector = NDArray[np.float64]

# How many steps L-BFGS remembers.
MEMORY = 200
# A fit stops when the loss has fallen by less than this share over this many steps.
STALL_SHARE, STALL_STEPS = 0.002, 10
_SUFFICIENT_DECREASE = 1e-4
_BACKTRACKS = 12
_NEGLIGIBLE_LOSS = 1e-8

ADAM_RATE = 0.3
_BETAS = (0.9, 0.999)
_ADAM_EPSILON = 1e-8
_CLIP = 1.0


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
    """A fitted vector, with its loss, the passes that it took, and the name of its start."""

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
        groups = [
            problem.targets[[other == cloze for other in problem.clozes]].astype(float) for cloze in clozes
        ]
        return cls(
            clozes,
            np.array([group.mean(axis=0) for group in groups], np.float32),
            np.array([len(group) for group in groups], float),
            sum(float(np.square(group - group.mean(axis=0)).sum()) for group in groups),
        )


def seeded(*parts: object) -> np.random.Generator:
    """Return random numbers that depend on `parts` alone, and so not on the other probes of a run."""
    return np.random.default_rng(int(digest(parts), 16))


def start_of(model: MaskedModel, problem: Problem, seed: int) -> Vector:
    """Return the point at which a fit begins: the word's own embedding, or a random one."""
    embedding: Vector = model.embeddings(problem.clozes).mean(axis=0, dtype=np.float64)
    if problem.start == OWN_START:
        return embedding
    return seeded("start", seed, problem.start, problem.identity).normal(
        0, model.start_spread, len(embedding)
    )


def fit_all(
    model: MaskedModel,
    problems: Sequence[Problem],
    settings: FitSettings,
    reach: Callable[[int], object] = int,
) -> Iterator[tuple[int, Fit]]:
    """Yield each problem's number and its fit, as soon as it stops. `reach` hears each round's number."""
    optimizer = adam if settings.optimizer == "adam" else lbfgs
    losses = [_Loss.of(problem) for problem in problems]
    searches = [
        optimizer(start_of(model, problem, settings.seed), settings.evaluations) for problem in problems
    ]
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
                vector = found.point.astype(np.float32)
                yield number, Fit(vector, loss, found.evaluations, problems[number].start)


def best_of(fits: Sequence[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.loss)


def _evaluate(
    model: MaskedModel, losses: Sequence[_Loss], points: Sequence[Vector]
) -> list[tuple[float, Vector]]:
    """Return each loss above its floor, and its gradient, at its own point."""
    sizes = [len(loss.clozes) for loss in losses]
    values, gradients = model.loss_and_gradient(
        [cloze for loss in losses for cloze in loss.clozes],
        np.repeat(np.array(points, np.float32), sizes, axis=0),
        np.concatenate([loss.means for loss in losses]),
    )
    counts = np.concatenate([loss.counts for loss in losses])
    firsts = np.cumsum([0, *sizes[:-1]])
    summed = np.add.reduceat(gradients * counts[:, None], firsts)
    return list(zip(np.add.reduceat(values * counts, firsts).tolist(), summed, strict=True))


@dataclass(frozen=True)
class Minimum:
    """Where an optimiser ended."""

    point: Vector
    loss: float
    evaluations: int


Search = Generator[Vector, tuple[float, Vector], Minimum]


class _Curvature:
    """The last steps and gradient changes, in the compact form of Byrd, Nocedal and Schnabel."""

    def __init__(self, size: int) -> None:
        self.steps, self.changes = np.empty((MEMORY, size)), np.empty((MEMORY, size))
        self.products = np.zeros((MEMORY, MEMORY))
        self.count = 0

    def add(self, step: Vector, change: Vector) -> None:
        if step @ change <= 1e-8 * np.linalg.norm(step) * np.linalg.norm(change):
            return  # Without positive curvature the next direction might point uphill.
        if self.count == MEMORY:
            self.steps[:-1], self.changes[:-1] = self.steps[1:], self.changes[1:]
            self.products[:-1, :-1] = self.products[1:, 1:]
            self.count -= 1
        self.steps[self.count], self.changes[self.count] = step, change
        self.products[: self.count + 1, self.count] = self.steps[: self.count + 1] @ change
        self.count += 1

    def direction(self, gradient: Vector) -> Vector:
        steps, changes = self.steps[: self.count], self.changes[: self.count]
        products = self.products[: self.count, : self.count]
        first = solve_triangular(products, steps @ gradient, check_finite=False)
        scaled = (gradient - first @ changes) * (products[-1, -1] / (changes[-1] @ changes[-1]))
        second = solve_triangular(
            products, products.diagonal() * first - changes @ scaled, trans="T", check_finite=False
        )
        direction: Vector = -(scaled + second @ steps)
        return direction


def lbfgs(start: Vector, evaluations: int) -> Search:
    """Minimise by L-BFGS with a backtracking line search, until it stalls or has used its evaluations."""
    point = start
    loss, gradient = yield point
    used = 1
    losses = [loss]
    curvature = _Curvature(len(start))
    while used < evaluations and loss > _NEGLIGIBLE_LOSS and gradient.any():
        if curvature.count:
            direction = curvature.direction(gradient)
        else:
            # Embeddings differ in scale from model to model, so the first step is relative to the point.
            direction = gradient * (-0.1 * (np.linalg.norm(point) or 1.0) / np.linalg.norm(gradient))
        slope = float(gradient @ direction)
        length = 1.0
        for _ in range(min(_BACKTRACKS, evaluations - used)):
            trial = point + length * direction
            trial_loss, trial_gradient = yield trial
            used += 1
            if trial_loss < loss and trial_loss <= loss + _SUFFICIENT_DECREASE * length * slope:
                break
            length = _shorter(length, slope, trial_loss - loss)
        else:
            if not curvature.count:
                break
            curvature.count = 0
            continue
        curvature.add(trial - point, trial_gradient - gradient)
        point, loss, gradient = trial, trial_loss, trial_gradient
        losses.append(loss)
        if len(losses) > STALL_STEPS and losses[-1 - STALL_STEPS] - loss < STALL_SHARE * loss:
            break
    return Minimum(point, loss, used)


def _shorter(length: float, slope: float, rise: float) -> float:
    """Return the next step length: the fitted parabola's minimum, within a tenth and a half of `length`."""
    bend = rise - slope * length
    guess = -slope * length**2 / (2 * bend) if bend > 0 else 0.0
    return min(max(guess, 0.1 * length), 0.5 * length)


def adam(start: Vector, evaluations: int) -> Search:
    """Minimise by Adam as the authors do: a rate that falls from 0.3 to 0, and gradients clipped at 1.

    It takes a step for each evaluation, and one more evaluation gives the loss of the point returned.
    """
    point = start
    mean, square = np.zeros_like(start), np.zeros_like(start)
    for step in range(1, evaluations + 1):
        _, gradient = yield point
        gradient = gradient * min(1.0, _CLIP / (float(np.linalg.norm(gradient)) + 1e-6))
        mean = _BETAS[0] * mean + (1 - _BETAS[0]) * gradient
        square = _BETAS[1] * square + (1 - _BETAS[1]) * gradient**2
        rate = ADAM_RATE * (1 - (step - 1) / evaluations) / (1 - _BETAS[0] ** step)
        point = point - rate * mean / (np.sqrt(square / (1 - _BETAS[1] ** step)) + _ADAM_EPSILON)
    loss, _ = yield point
    return Minimum(point, loss, evaluations + 1)

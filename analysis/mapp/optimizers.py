"""Optimisers as generators: each yields a point and is sent the loss and gradient there.

A fit's whole state lives in its generator, so any number of fits can share a forward pass without sharing
a step length, a curvature estimate or a stopping rule.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

Vector = NDArray[np.float64]

MEMORY = 200
# A fit stops when the loss has fallen by less than this share over this many steps.
STALL_SHARE, STALL_STEPS = 0.002, 10
_SUFFICIENT_DECREASE = 1e-4
_BACKTRACKS = 12
_NEGLIGIBLE_LOSS = 1e-8

ADAM_RATE = 0.3
_BETAS, _ADAM_EPSILON, _CLIP = (0.9, 0.999), 1e-8, 1.0


@dataclass(frozen=True)
class Minimum:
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
    """L-BFGS with a backtracking line search. It ends when it stalls or has used its evaluations."""
    point = start
    loss, gradient = yield point
    used, losses, curvature = 1, [loss], _Curvature(len(start))
    while used < evaluations and loss > _NEGLIGIBLE_LOSS and gradient.any():
        if curvature.count:
            direction = curvature.direction(gradient)
        else:
            # Embeddings differ in scale from model to model, so the first step is relative to the point.
            direction = gradient * (-0.1 * (np.linalg.norm(point) or 1.0) / np.linalg.norm(gradient))
        slope, length = float(gradient @ direction), 1.0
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
    """The minimum of the parabola through what is known, kept within a tenth and a half of `length`."""
    bend = rise - slope * length
    guess = -slope * length**2 / (2 * bend) if bend > 0 else 0.0
    return min(max(guess, 0.1 * length), 0.5 * length)


def adam(start: Vector, evaluations: int) -> Search:
    """The authors' settings: a rate of 0.3 decaying linearly to zero, and the gradient's norm clipped at 1.

    It takes a step for each evaluation, and one more evaluation gives the loss of the point returned.
    """
    point, mean, square = start, np.zeros_like(start), np.zeros_like(start)
    for step in range(1, evaluations + 1):
        _, gradient = yield point
        gradient = gradient * min(1.0, _CLIP / (float(np.linalg.norm(gradient)) + 1e-6))
        mean = _BETAS[0] * mean + (1 - _BETAS[0]) * gradient
        square = _BETAS[1] * square + (1 - _BETAS[1]) * gradient**2
        rate = ADAM_RATE * (1 - (step - 1) / evaluations) / (1 - _BETAS[0] ** step)
        point = point - rate * mean / (np.sqrt(square / (1 - _BETAS[1] ** step)) + _ADAM_EPSILON)
    loss, _ = yield point
    return Minimum(point, loss, evaluations + 1)

"""Cross-validated ridge regression from sums of outer products, so that no layer is ever held in memory.

One read of a layer gives each fold's sums, from which all the probes are solved. A second read lets each use
be answered by the probe that has not seen its fold. Classes are fitted as columns of 0 and 1, and the highest
score wins, which gives the answers of scikit-learn's `RidgeClassifier`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...compute.cluster import current_cluster
from ...query.numerics import Floats, Integers
from ...query.scan import GroupSums, RunningSums
from ...query.space import Space, Vectors
from ...store.arrays import cut

# The penalties that are tried, as multiples of a dimension's mean sum of squares. So scale does not matter.
_STRENGTHS = 10.0 ** np.arange(-3, 3)
# The penalty is chosen for so many of the commonest classes.
_TUNED_CLASSES = 64
_ORIGIN_USES, _BLOCK_USES, _TASK_USES = 64, 4096, 65536


@dataclass(frozen=True)
class Examples:
    """The uses that are probed. `values` is (use, task): the target's value, and then the control task's.

    Values are the numbers of so many `classes`, or plain numbers if that is 0.
    """

    token_ids: Integers
    token_counts: Integers
    folds: Integers
    values: NDArray[Any]
    classes: int

    def __len__(self) -> int:
        return len(self.folds)

    @property
    def width(self) -> int:
        """The number of columns that are fitted for one task."""
        return self.classes or 1

    def parts(self, size: int) -> Iterator["Examples"]:
        for start, stop in cut((0, len(self)), size):
            columns = (self.token_ids, self.token_counts, self.folds, self.values)
            token_ids, token_counts, folds, values = (column[start:stop] for column in columns)
            yield Examples(token_ids, token_counts, folds, values, self.classes)


class _Sums(NamedTuple):
    """The sums of x xᵀ and of y xᵀ, where x is a vector with a 1 appended, and y has the fitted columns."""

    products: Floats
    crossed: Floats

    def solved(self, penalty: float) -> Floats:
        """Return the weights as (dimension, column). The last row is the intercept, which has no penalty."""
        penalties = np.append(np.full(len(self.products) - 1, penalty), 0)
        return np.asarray(np.linalg.solve(self.products + np.diag(penalties), self.crossed.T), np.float64)

    def squared_error(self, weights: Floats) -> float:
        """Return the squared error of these weights on the uses that were summed, less a constant."""
        return float(np.sum(weights * (self.products @ weights - 2 * self.crossed.T)))

    @property
    def spread(self) -> float:
        """A dimension's mean sum of squares about its mean, or 1 if the vectors do not vary."""
        count, totals = self.products[-1, -1], self.products[-1, :-1]
        squares = np.diag(self.products)[:-1]
        # The floor keeps rounding errors from passing for variance.
        return float(max(np.mean(squares - totals**2 / count), 1e-3 * squares.mean())) or 1.0


def cross_validate(space: Space, examples: Examples, penalty: float | None) -> tuple[NDArray[Any], Floats]:
    """Return each use's held-out answers, in the shape of `examples.values`, and each fold's penalty."""
    cluster = current_cluster()
    fold_count = int(examples.folds.max()) + 1
    size = space.store.header.dim + 1
    parts = list(examples.parts(_TASK_USES))
    sizes = [len(part) for part in parts]
    space = _centred(space, next(examples.parts(_ORIGIN_USES)))

    products = np.zeros((fold_count, size, size))
    crossed = RunningSums.zero(np.arange(fold_count * 2 * examples.width), size)
    task = partial(_summed, space)
    for by_fold, by_column in cluster.map(
        f"sums of layer {space.layer}", task, parts, sizes=sizes, unit="words"
    ):
        crossed += by_column
        for fold, of_fold in by_fold.items():
            products[fold] += of_fold
    sums = _Sums(products, crossed.sums.reshape(fold_count, -1, size))

    fit = partial(_fitted, sums, examples.classes, penalty)
    weights, penalties = cluster.call(f"probes of layer {space.layer}", fit)
    answer = partial(_answered, space, weights)
    answers = cluster.map(f"answers in layer {space.layer}", answer, parts, sizes=sizes, unit="words")
    return np.concatenate(list(answers)), penalties


def expect_work(examples: Examples, dim: int, layers: int) -> None:
    """Tell the cluster how large the job is, so that it can choose its size."""
    cluster = current_cluster()
    cluster.expect_holding(24 * (int(examples.folds.max()) + 1) * dim * (dim + 2 * examples.width))
    cluster.expect_reading(2 * layers * len(examples) * dim)
    cluster.expect_numpy(layers * len(examples) * dim * (dim + 4 * examples.width))


def _centred(space: Space, examples: Examples) -> Space:
    """Move the origin among these uses, so that float32 is exact enough. The intercept undoes the move."""
    origin = np.median(space.at(examples.token_ids, examples.token_counts), axis=0)
    means: NDArray[Any] = (space.means + origin * space.scale).astype(np.float32)
    scale: NDArray[Any] = space.scale.astype(np.float32)
    return replace(space, transform="centered", means=means, scale=scale)


def _by_fold(space: Space, block: Examples) -> Iterator[tuple[int, Integers, Vectors]]:
    """Yield each fold in a block, the places of its uses, and their vectors."""
    order = np.argsort(block.folds, kind="stable")
    vectors = space.at(block.token_ids[order], block.token_counts[order])
    folds, starts = np.unique(block.folds[order], return_index=True)
    return zip(folds.tolist(), np.split(order, starts[1:]), np.split(vectors, starts[1:]), strict=True)


def _summed(space: Space, examples: Examples) -> tuple[dict[int, Floats], GroupSums]:
    """Return the `products` by fold, and the `crossed` sums by a key of fold, task and class."""
    size = space.store.header.dim + 1
    products = {fold: np.zeros((size, size)) for fold in np.unique(examples.folds).tolist()}
    crossed = RunningSums.zero(np.unique(_keys(examples)), size)
    for block in examples.parts(_BLOCK_USES):
        keys = _keys(block)
        factors = np.ones(keys.shape, np.float32) if block.classes else block.values.astype(np.float32)
        for fold, places, vectors in _by_fold(space, block):
            products[fold][:-1, :-1] += vectors.T @ vectors
            products[fold][-1] += np.append(vectors.sum(axis=0), len(places))
            distinct, columns = np.unique(keys[places].ravel(), return_inverse=True)
            fitted = sparse.csr_array((factors[places].ravel(), (columns, np.arange(len(columns)) // 2)))
            crossed += GroupSums(distinct, np.column_stack([fitted @ vectors, fitted.sum(axis=1)]))
    for of_fold in products.values():
        of_fold[:, -1] = of_fold[-1]
    return products, crossed


def _keys(examples: Examples) -> Integers:
    firsts: Integers = (2 * examples.folds[:, None] + np.arange(2)) * examples.width
    return firsts + examples.values if examples.classes else firsts


def _fitted(by_fold: _Sums, classes: int, penalty: float | None) -> tuple[Vectors, Floats]:
    """Return the weights as (fold, dimension, column), and the penalties. Each is from the other folds."""
    fold_count, columns, size = by_fold.crossed.shape
    strengths = _chosen_strengths(by_fold, columns // 2) if penalty is None else None
    weights = np.empty((fold_count, size, columns), np.float32)
    penalties = np.full(fold_count, penalty, np.float64)
    for fold in range(fold_count):
        training = _without(by_fold, fold)
        if strengths is not None:
            penalties[fold] = strengths[fold] * training.spread
        weights[fold] = training.solved(penalties[fold])
        if classes:  # one that the training folds lack is never the answer
            weights[fold, -1, training.crossed[:, -1] == 0] = -np.finfo(np.float32).max
    return weights, penalties


def _chosen_strengths(by_fold: _Sums, width: int) -> Floats:
    """Choose each fold's strength by cross-validation among the other folds, for the least squared error.

    A probe that is fitted without two folds serves both: its error on the one counts for the other.
    """
    fold_count = len(by_fold.products)
    commonest = np.argsort(-by_fold.crossed[:, :width, -1].sum(axis=0), kind="stable")[:_TUNED_CLASSES]
    tuned = _Sums(by_fold.products, by_fold.crossed[:, commonest])
    errors = np.zeros((fold_count, len(_STRENGTHS)))
    for pair in combinations(range(fold_count), 2):
        training = _without(tuned, *pair)
        for at, strength in enumerate(_STRENGTHS):
            weights = training.solved(strength * training.spread)
            for tested, validating in (pair, pair[::-1]):
                validation = _Sums(tuned.products[validating], tuned.crossed[validating])
                errors[tested, at] += validation.squared_error(weights)
    strengths: Floats = _STRENGTHS[errors.argmin(axis=1)]
    return strengths


def _without(by_fold: _Sums, *left_out: int) -> _Sums:
    kept = [fold for fold in range(len(by_fold.products)) if fold not in left_out]
    return _Sums(by_fold.products[kept].sum(axis=0), by_fold.crossed[kept].sum(axis=0))


def _answered(space: Space, weights: Vectors, examples: Examples) -> NDArray[Any]:
    answers = []
    for block in examples.parts(_BLOCK_USES):
        answers.append(np.empty_like(block.values))
        for fold, places, vectors in _by_fold(space, block):
            scores = (vectors @ weights[fold, :-1] + weights[fold, -1]).reshape(len(places), 2, -1)
            answers[-1][places] = scores.argmax(axis=2) if block.classes else scores[:, :, 0]
    return np.concatenate(answers)

"""Keeps NumPy's threads out of PyTorch's way."""

from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_POOLS = ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that calls the two in turn. Each one's idle threads spin on the cores that the other needs."""
    with _POOLS.limit(limits=1, user_api="blas"):
        yield

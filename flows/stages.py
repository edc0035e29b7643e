"""A stage is a coarse Prefect task. Resuming rests on the run's own files, so Prefect caches nothing."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar, cast

from prefect import task
from prefect.cache_policies import NO_CACHE

from ..store.lock import writing
from ..store.run import Run, open_run

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

RETRY_SECONDS = [2.0, 15.0]
_LASTING = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}


def stage(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a function a Prefect task that is tried again after a passing fault."""
    made = task(
        name=function.__name__.strip("_").replace("_", " "),
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_worth_retrying,
    )(function)
    return cast(Callable[Parameters, Result], made)


@contextmanager
def holding(run: str) -> Iterator[Run]:
    """A finished run that no other command can write to meanwhile."""
    with writing(open_run(run).location):
        yield open_run(run)


def is_passing(error: object) -> bool:
    """A lost connection or a failed read may pass. Bad input, a full disk and a bug do not."""
    if isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError | IsADirectoryError):
        return False
    return isinstance(error, OSError) and error.errno not in _LASTING


def _worth_retrying(task: Any, task_run: Any, state: Any) -> bool:
    return is_passing(state.data)

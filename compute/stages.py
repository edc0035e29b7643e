"""A stage is a coarse part of a call. It is tried again after a passing fault, through every door."""

import errno
import time
from collections.abc import Callable

from ..errors import RETRY_SECONDS as RETRY_SECONDS
from .observer import Result, observer
from .progress import note

_LASTING = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EPIPE}


def stage(name: str, work: Callable[[], Result]) -> Result:
    """`work` must be safe to begin again."""
    if following := observer.get():
        return following.stage(name, work)
    tries = 0
    while True:
        tries += 1
        try:
            return work()
        except OSError as error:
            if not announce_retry(name, error, tries):
                raise
        time.sleep(RETRY_SECONDS[tries - 1])


def announce_retry(name: str, error: object, tries: int) -> bool:
    """Whether a stage that has failed so many times gets another try. If it does, a note says so."""
    again = tries <= len(RETRY_SECONDS) and _is_passing(error)
    if again:
        seconds = RETRY_SECONDS[tries - 1]
        note(f"The stage `{name}` failed ({error}), and is tried again in {seconds:g} seconds.")
    return again


def _is_passing(error: object) -> bool:
    """A lost connection or a failed read may pass. Bad input, a full disk and a bug do not."""
    if isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError | IsADirectoryError):
        return False
    return isinstance(error, OSError) and error.errno not in _LASTING

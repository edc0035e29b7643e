"""One writer at a time holds a run. Readers take no lock."""

import errno
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import filelock

from ..errors import BUSY, StoreError
from .lease import leased
from .location import Location
from .permissions import create_folder

LOCK = ".bertspace.lock"
_LABELS, _LABEL_SECONDS = f"{LOCK}.labels", 150
# How Lustre without `flock`, NFS without its lock service and some FUSE mounts refuse a file lock.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)

_held: ContextVar[frozenset[Location]] = ContextVar("held", default=frozenset())


@contextmanager
def writing(run: Location) -> Iterator[None]:
    """Hold the run, or refuse at once. A flow that holds it may call others that ask again."""
    if run in _held.get():
        yield
        return
    with _file_lock(run, LOCK) if run.local else leased(run, LOCK):
        token = _held.set(_held.get() | {run})
        try:
            yield
        finally:
            _held.reset(token)


@contextmanager
def editing_labels(run: Location) -> Iterator[None]:
    """Their file has a lock of its own, so that no long command keeps anybody from labelling. It waits."""
    deadline = time.monotonic() + _LABEL_SECONDS
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(_file_lock(run, _LABELS) if run.local else leased(run, _LABELS))
                break
            except StoreError as error:
                if BUSY not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        yield


@contextmanager
def _file_lock(run: Location, name: str) -> Iterator[None]:
    """Hold the system's file lock, which ends with its holder. Where there is none, hold a lease."""
    folder, fresh = Path(run.url), not run.exists()
    lock = filelock.FileLock(folder / name, timeout=0, thread_local=False, fallback_to_soft=False)
    with ExitStack() as held:
        try:
            create_folder(folder)
            lock.acquire()
        except filelock.Timeout:
            raise StoreError(f"{run} {BUSY}.") from None
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise StoreError(f"{run} cannot be written as a folder ({error.strerror}).") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            held.enter_context(leased(run, f"{name}.lease"))
        try:
            yield
        finally:
            held.close()
            empty = fresh and run.names() in ([], [name])  # bad input leaves no empty run behind
            if empty:
                with suppress(PermissionError):  # on Windows, releasing the lock removes it
                    (folder / name).unlink(missing_ok=True)
            lock.release()
            if empty:
                with suppress(OSError):
                    folder.rmdir()

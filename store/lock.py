"""One writer at a time holds a run. Readers take no lock.

On a disk the lock is the system's. Where there is none, as in an object store, it is a lease: a small file
that its holder keeps renewing. Under either, a worker checks before each write that its command still holds
the run, since it may outlive that command.
"""

import errno
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import BUSY, StoreError
from .location import Location, guarded
from .permissions import create_folder

LOCK = ".bertspace.lock"
_HOLDER = f"{LOCK}.holder-"
_WAITING_SECONDS = 150
# How Lustre without `flock`, NFS without its lock service and some FUSE mounts refuse a file lock.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_RENEW_SECONDS = 15
_LEASE_SECONDS = 120
# A lease older than this is renewed before a write, so that the write ends before anyone may take it over.
_SAFE_SECONDS = 45
_NO_FILES_TAG = f'"{"0" * 32}"'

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
def editing_apart(run: Location, name: str) -> Iterator[None]:
    """Wait for the lock of this name, for a user's files that can be edited while a command holds the run."""
    lock = f"{LOCK}.{name}"
    deadline = time.monotonic() + _WAITING_SECONDS
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(_file_lock(run, lock) if run.local else leased(run, lock))
                break
            except StoreError as error:
                if BUSY not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        yield


@contextmanager
def _file_lock(run: Location, name: str) -> Iterator[None]:
    """Hold the system's file lock, which ends with its holder. Where there is none, hold a lease."""
    import filelock  # here, since a command that only reads should not wait for it

    folder = Path(run.url)
    fresh = not run.exists()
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
            if name == LOCK and lock.is_locked:  # no worker writes under the other locks
                held.enter_context(_shown_to_workers(run))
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


@contextmanager
def _shown_to_workers(run: Location) -> Iterator[None]:
    """Keep an empty file by which workers know that their command holds the file lock.

    Each holder's file has a new name, so a network file system has no stale answer about it. Those of killed
    holders are removed first, which stops their workers.
    """
    folder = Path(run.url)
    for stale in folder.glob(f"{_HOLDER}*"):
        stale.unlink(missing_ok=True)
    sign = folder / f"{_HOLDER}{uuid.uuid4().hex}"
    try:
        sign.touch()
    except PermissionError as error:
        raise StoreError(f"{run} cannot be written as a folder ({error.strerror}).") from None
    try:
        with guarded(run, partial(_confirm_sign, sign, socket.gethostname(), os.getpid())):
            yield
    finally:
        with suppress(OSError):
            sign.unlink()


def _confirm_sign(sign: Path, host: str, pid: int) -> None:
    """Raise StoreError in a worker whose command no longer holds the run."""
    if (host, pid) == (socket.gethostname(), os.getpid()):
        return
    try:
        sign.read_bytes()  # NFS asks its server when a file is opened, but not when it is only looked at
    except FileNotFoundError:
        raise _lost_hold(sign.parent) from None


def _lost_hold(run: Location | Path) -> StoreError:
    return StoreError(
        f"{run}: this command lost its hold, and another bertspace command may have taken over. "
        "It stopped before its next write. Run it again once the other has ended."
    )


def _cannot_lock(run: Location, fault: str) -> StoreError:
    return StoreError(
        f"{run} cannot be locked: its server {fault} conditional writes (If-None-Match and If-Match), so two "
        "commands could write over each other. Upgrade the server, or make the run on a disk and upload it."
    )


@dataclass(frozen=True)
class Lease:
    """A hold on a run that lapses unless it is renewed. Workers get a copy, and confirm it too."""

    run: Location
    file: Location
    id: str
    host: str
    pid: int

    def take(self) -> None:
        """Take the lease, or raise StoreError. Of several who find it lapsed, only one can replace it."""
        holder, tag = self._read()
        # A request whose answer was lost is sent again, and is then refused for its own first success.
        if not _lapsed(holder) or not (self._write(tag) or self._read()[0].get("id") == self.id):
            raise StoreError(
                f"{self.run} {BUSY}; if it was killed, its hold lapses within {_LEASE_SECONDS} seconds."
            )
        # Some servers ignore the condition of a write, and would give the lease to everyone who asks at once.
        if not self.file.local and (self._write(None) or self._write(_NO_FILES_TAG)):
            self.file.remove()
            raise _cannot_lock(self.run, "ignores")

    def confirm(self, renew_after: float = _SAFE_SECONDS) -> None:
        """Raise StoreError unless the lease is still ours, and renew it if it is older than this."""
        while True:
            holder, tag = self._read()
            if holder.get("id") != self.id:
                raise _lost_hold(self.run)
            if 0 <= time.time() - holder["renewed"] < renew_after or self._write(tag):
                return
            if self._read()[1] == tag:  # not refused for a rival's write, nor for a worker's renewal
                raise ConnectionError(None, "the server did not renew the lease", self.file.url)

    def _read(self) -> tuple[dict[str, Any], str | None]:
        try:
            content, tag = self.file.read_tagged()
        except FileNotFoundError:
            return {}, None
        with suppress(ValueError, TypeError):
            return dict(json.loads(content)), tag
        return {}, tag  # no lease: the lock file of a run that was copied from a disk

    def _write(self, tag: str | None) -> bool:
        content = {"id": self.id, "host": self.host, "pid": self.pid, "renewed": time.time()}
        return self.file.write_if(tag, json.dumps(content).encode())


@contextmanager
def leased(run: Location, name: str) -> Iterator[None]:
    """Hold a lease. Within this, every write to the run first confirms that it is still ours."""
    lease = Lease(run, run / name, uuid.uuid4().hex, socket.gethostname(), os.getpid())
    stop = threading.Event()

    def renew() -> None:
        while not stop.wait(_RENEW_SECONDS):
            with suppress(OSError, StoreError):  # the next write meets it too
                lease.confirm(renew_after=0)

    try:
        lease.take()
    except (FileNotFoundError, PermissionError) as error:
        raise StoreError(f"{run} cannot be written ({error.strerror or error}).") from None
    except NotImplementedError:
        raise StoreError(f"{run} cannot be written: this kind of URL is only for reading.") from None
    except OSError as error:
        if error.errno != errno.ENOSYS:  # which s3fs makes of S3's `NotImplemented`
            raise
        with suppress(OSError, StoreError):
            lease.confirm()
            lease.file.remove()
        raise _cannot_lock(run, "refuses") from None
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    with guarded(run, lease.confirm):
        try:
            yield
        finally:
            stop.set()
            renewing.join()
            with suppress(OSError, StoreError):  # another's lease stays
                run.remove_paths([name])


def _lapsed(holder: dict[str, Any]) -> bool:
    """Whether a lease's holder has died on this machine, or has not renewed it in time."""
    try:
        dead = holder["host"] == socket.gethostname() and not _alive(holder["pid"])
        return bool(dead or time.time() - holder["renewed"] > _LEASE_SECONDS)
    except (KeyError, TypeError):
        return True


def _alive(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False

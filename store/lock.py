"""One writer at a time holds a run. Readers take no lock."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import filelock
import psutil

from .errors import StoreError
from .location import Location

LOCK = ".bertspace.lock"
_RENEW_SECONDS = 15
_LEASE_SECONDS = 120

_held: ContextVar[frozenset[Location]] = ContextVar("held", default=frozenset())


@contextmanager
def writing(run: Location) -> Iterator[None]:
    """Hold the run, or refuse at once. A flow that holds it may call others that ask again."""
    if run in _held.get():
        yield
        return
    with _file_lock(run) if run.local else _lease(run):
        token = _held.set(_held.get() | {run})
        try:
            yield
        finally:
            _held.reset(token)


@contextmanager
def _file_lock(run: Location) -> Iterator[None]:
    """The system lets go of this lock however its holder ends."""
    folder, fresh = Path(run.url), not run.exists()
    lock = filelock.FileLock(folder / LOCK, timeout=0, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise StoreError(
            f"{run} is being written by another bertspace command. Wait for it to end."
        ) from None
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise StoreError(f"{run} cannot be written as a folder ({error.strerror}).") from None
    try:
        yield
    finally:
        if fresh and run.names() == [LOCK]:  # bad input leaves no empty run behind
            run.remove()
        lock.release()


@contextmanager
def _lease(run: Location) -> Iterator[None]:
    """Object stores have no locks, so the holder creates a small object and keeps renewing it."""
    file, stop = run / LOCK, threading.Event()
    me = {"id": uuid.uuid4().hex, "host": socket.gethostname(), "pid": os.getpid()}

    def claim() -> bytes:
        return json.dumps(me | {"renewed": time.time()}).encode()

    def still_mine() -> bool:
        return bool(json.loads(file.read_bytes())["id"] == me["id"])

    def renew() -> None:
        while not stop.wait(_RENEW_SECONDS):
            with suppress(OSError, ValueError):
                if still_mine():
                    file.write_bytes(claim())

    try:
        if _abandoned(file):
            file.remove()
        file.create(claim())
    except FileExistsError:
        raise StoreError(
            f"{run} is being written by another bertspace command. Wait for it to end; "
            f"if it was killed, its hold lapses within {_LEASE_SECONDS} seconds."
        ) from None
    except (FileNotFoundError, PermissionError) as error:
        raise StoreError(f"{run} cannot be written ({error.strerror or error}).") from None
    except NotImplementedError:
        raise StoreError(f"{run} cannot be written: this kind of URL is only for reading.") from None
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        stop.set()
        renewing.join()
        with suppress(OSError, ValueError):
            if still_mine():
                file.remove()


def _abandoned(file: Location) -> bool:
    try:
        holder = json.loads(file.read_bytes())
        dead = holder["host"] == socket.gethostname() and not _alive(holder["pid"])
        return bool(dead or time.time() - holder["renewed"] > _LEASE_SECONDS)
    except FileNotFoundError:
        return False
    except (json.JSONDecodeError, KeyError):  # no lease: the lock file of a run that was copied from a disk
        return True


def _alive(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False

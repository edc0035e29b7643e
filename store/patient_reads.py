"""The file system through which DuckDB reads a run at a URL.

DuckDB turns every fault of a file system into an error of its own, and cannot go on with the query. So a lost
connection is waited out here, beneath it, and the query notices nothing.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from ..errors import RETRY_SECONDS, StoreError
from .location import Location

Answer = TypeVar("Answer")


class PatientReads(AbstractFileSystem):  # type: ignore[misc]
    """Passes calls on to the run's own file system. Those that read are tried again if they fail."""

    cachable = False

    def __init__(self, run: Location) -> None:
        super().__init__()
        self._run = run
        self._remote = run.filesystem
        self.protocol = self._remote.protocol
        self._strip_protocol = self._remote._strip_protocol
        self._failure: StoreError | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """If a read within this was given up, say so, whatever DuckDB or Arrow made of it."""
        try:
            yield
        except Exception:
            if not self._failure:
                raise
        finally:
            failure, self._failure = self._failure, None
        if failure:
            raise failure

    def info(self, path: str, **options: Any) -> Any:
        return self._patiently(path, lambda: self._remote.info(path))

    def ls(self, path: str, detail: bool = True, **options: Any) -> Any:
        return self._patiently(path, lambda: self._remote.ls(path, detail=detail))

    def glob(self, path: str, **options: Any) -> Any:
        return self._patiently(path, lambda: self._remote.glob(path, **options))

    def modified(self, path: str) -> Any:
        return self._patiently(path, lambda: self._remote.modified(path))

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **options: Any) -> Any:
        return self._patiently(path, lambda: self._remote.cat_file(path, start=start, end=end))

    def mv(self, source: str, target: str, **options: Any) -> None:
        """A user's `COPY ... TO` moves and removes files."""
        self._remote.mv(source, target, **options)

    def rm_file(self, path: str) -> None:
        self._remote.rm_file(path)

    def _open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        if mode != "rb":
            return self._remote.open(path, mode)
        return AbstractBufferedFile(self, path, block_size=getattr(self._remote, "default_block_size", None))

    def _patiently(self, path: str, request: Callable[[], Answer]) -> Answer:
        """Make a request, and try again if it fails. Once one was given up, the others fail at once."""
        waits = iter(RETRY_SECONDS)
        while not self._failure:
            try:
                with Location(path).remote_errors():
                    return request()
            except (FileNotFoundError, PermissionError):
                raise
            except OSError as error:
                if (seconds := next(waits, None)) is not None:
                    time.sleep(seconds)
                    continue
                self._failure = StoreError(
                    f"{self._run}: a query could not read {path} in {len(RETRY_SECONDS) + 1} tries "
                    f"({error.strerror or error}). Check the connection, and run the same command again."
                )
        raise self._failure

"""A file or folder of a run, on a local disk or behind an fsspec URL."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from .errors import StoreError

_PARTIAL = ".partial"


@dataclass(frozen=True)
class Location:
    """`url` is an absolute path or a URL, so it means the same to a worker in another folder."""

    url: str

    @classmethod
    def of(cls, given: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(given, Location):
            return given
        text = os.fspath(given).removeprefix("file://")
        if not text.strip():
            raise StoreError("The run's name is empty. Give a folder or a URL.")
        return cls(text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text)))

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url}/{name}")

    @property
    def local(self) -> bool:
        return "://" not in self.url

    @property
    def filesystem(self) -> Any:
        import fsspec

        protocol = self.url.partition("://")[0] if not self.local else "file"
        try:
            # Another process may be writing, so a remembered listing would go stale.
            return fsspec.filesystem(protocol, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise StoreError(f"{self}: {error}") from None

    def exists(self) -> bool:
        return os.path.lexists(self.url) if self.local else bool(self._ask("exists"))

    def names(self) -> list[str]:
        """What this folder holds, if it exists."""
        try:
            if self.local:
                return sorted(os.listdir(self.url))
            below = [path.rstrip("/") for path in self._ask("ls", detail=False)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        itself = self.filesystem._strip_protocol(self.url)
        return sorted(path.rpartition("/")[2] for path in below if path != itself)

    def files(self) -> list[str]:
        """Every file below this folder, by its path from here."""
        itself = self.filesystem._strip_protocol(self.url)
        return sorted(path.removeprefix(f"{itself}/") for path in self._ask("find"))

    def size(self) -> int:
        return os.stat(self.url).st_size if self.local else int(self._ask("size"))

    def open(self) -> BinaryIO:
        return open(self.url, "rb") if self.local else self._ask("open", "rb")

    def read_bytes(self) -> bytes:
        return Path(self.url).read_bytes() if self.local else bytes(self._ask("cat_file"))

    def read_spans(self, spans: Sequence[tuple[int, int]]) -> Iterator[bytes]:
        """The bytes of each (start, stop). Fewer come back where the file ends early."""
        if not self.local:
            starts, stops = map(list, zip(*spans, strict=True))
            with self._remote_errors():
                parts = self.filesystem.cat_ranges([self.url] * len(spans), starts, stops)
                if failures := [part for part in parts if isinstance(part, Exception)]:
                    raise failures[0]
            yield from parts
            return
        with open(self.url, "rb") as file:
            for start, stop in spans:
                file.seek(start)
                yield file.read(stop - start)

    def write_bytes(self, content: bytes) -> None:
        """Replace the file in one step: a reader sees the old content or the new, even after a power cut."""
        self.write_parts([content])

    def write_parts(self, parts: Iterable[bytes | memoryview]) -> None:
        if not self.local:
            self._ask("pipe_file", b"".join(parts))
            return
        with self._replacing() as file:
            file.writelines(parts)

    def create(self, content: bytes) -> None:
        """Write an object at a URL, or raise FileExistsError if there is one."""
        self._ask("pipe_file", content, mode="create")

    def take(self, source: Path) -> None:
        """Move a local file here."""
        if not self.local:
            with self._remote_errors():
                self.filesystem.put_file(str(source), self.url)
            source.unlink()
            return
        with source.open("rb") as file:
            os.fsync(file.fileno())
        os.makedirs(os.path.dirname(self.url), exist_ok=True)
        shutil.move(source, self.url)

    def remove(self) -> None:
        """Delete this file, or this folder with all that it holds. It need not exist."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if not self.local:
                # Not `rm(recursive=True)`, which takes brackets in a name for a pattern.
                with self._remote_errors():
                    for path in self.filesystem.find(self.url):
                        self.filesystem.rm_file(path)
            elif os.path.isdir(self.url) and not os.path.islink(self.url):
                shutil.rmtree(self.url)
            else:
                os.unlink(self.url)

    def sweep(self) -> None:
        """Delete the half-written files that a killed writer left below this folder."""
        if self.local:
            for path in Path(self.url).rglob(f".*{_PARTIAL}"):
                path.unlink(missing_ok=True)

    def _ask(self, method: str, *given: object, **named: object) -> Any:
        with self._remote_errors():
            return getattr(self.filesystem, method)(self.url, *given, **named)

    @contextmanager
    def _remote_errors(self) -> Iterator[None]:
        """An object store's client has errors of its own, and they name no file."""
        try:
            yield
        except (FileNotFoundError, FileExistsError, StoreError):
            raise
        except OSError as error:
            raise type(error)(error.errno, error.strerror or str(error), self.url) from error
        except Exception as error:
            kinds = {kind.__name__ for kind in type(error).__mro__}  # by name, as the client is optional
            if kinds & {"ConnectionError", "HTTPClientError", "ClientError"}:
                raise ConnectionError(None, str(error), self.url) from error
            if kinds & {"BotoCoreError", "ValueError"}:  # no credentials, or an impossible bucket name
                raise StoreError(f"{self}: {' '.join(str(error).split())}") from None
            raise

    @contextmanager
    def _replacing(self) -> Iterator[BinaryIO]:
        target = Path(self.url)
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}{_PARTIAL}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:
            error.filename = self.url  # a failed write names no file by itself
            raise
        finally:
            with suppress(OSError):
                partial.unlink()

"""A file or folder of a run, on a local disk or behind an fsspec URL."""

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO

from ..errors import StoreError
from ..wording import storable
from .permissions import Access, access_for, create_file, create_folder

PARTIAL = ".bertspace.{}.partial"
# How a server refuses a conditional write. The body of its answer differs from one server to the next.
_REFUSED = (409, 412)
_TURN_SECONDS = 30

# A folder's URL, and a function that raises once it may no longer be written.
Guard = tuple[str, Callable[[], None]]
_guards: ContextVar[tuple[Guard, ...]] = ContextVar("guards", default=())


@dataclass(frozen=True)
class Location:
    """The place of a file or folder, with the few operations that a run needs.

    `url` is an absolute path or a URL, so it means the same to a worker in another folder.
    """

    url: str
    # In a worker: the guards of the command that sent it.
    sent_with: tuple[Guard, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, given: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(given, Location):
            return given
        text = os.fspath(given).removeprefix("file://")
        if not text.strip():
            raise StoreError("The run's name is empty. Give a folder or a URL.")
        url = text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text))
        if storable(url) != url or "\0" in url:
            raise StoreError(f"{url}: this path is not UTF-8 text, which a run's tables need. Rename it.")
        return cls(url)

    def __reduce__(self) -> tuple[Any, ...]:
        return Location, (self.url, self._guards)

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url}/{name}", self.sent_with)

    @property
    def local(self) -> bool:
        return "://" not in self.url

    @property
    def filesystem(self) -> Any:
        import fsspec

        protocol = self.url.partition("://")[0] if not self.local else "file"
        # A run's files are small, and s3fs would ask for each one's size first, to fetch it in parts.
        options = {"max_concurrency": 1} if self._is_s3 else {}
        try:
            # Another process may be writing, so a remembered listing would go stale.
            return fsspec.filesystem(protocol, use_listings_cache=False, **options)
        except (ImportError, ValueError) as error:
            raise StoreError(f"{self}: {error}") from None

    def exists(self) -> bool:
        return os.path.lexists(self.url) if self.local else bool(self._ask("exists"))

    def names(self) -> list[str]:
        """List what this folder holds, if it exists."""
        return list(self.listing())

    def listing(self) -> dict[str, str | None]:
        """List what this folder holds, each with a version that changes with it, if a server gives one."""
        try:
            if self.local:
                return dict.fromkeys(sorted(os.listdir(self.url)))
            below = {entry["name"].rstrip("/"): entry for entry in self._ask("ls", detail=True)}
        except (FileNotFoundError, NotADirectoryError):
            return {}
        below.pop(self.filesystem._strip_protocol(self.url), None)
        return {
            path.rpartition("/")[2]: entry.get("ETag") and f"{entry['ETag']} {entry.get('LastModified')}"
            for path, entry in sorted(below.items())
        }

    def files(self) -> list[str]:
        """List every file below this folder, by its path from here. Links to folders are followed."""
        if self.local:
            walk = os.walk(self.url, onerror=_raise_unless_gone, followlinks=True)
            paths = (Path(folder, name) for folder, _, names in walk for name in names)
            return sorted(path.relative_to(self.url).as_posix() for path in paths)
        itself = self.filesystem._strip_protocol(self.url)
        return sorted(path.removeprefix(f"{itself}/") for path in self._ask("find"))

    def size(self) -> int:
        return os.stat(self.url).st_size if self.local else int(self._ask("size"))

    def open(self) -> BinaryIO:
        return open(self.url, "rb") if self.local else self._ask("open", "rb")

    def read_bytes(self) -> bytes:
        return Path(self.url).read_bytes() if self.local else bytes(self._ask("cat_file"))

    def read_spans(self, spans: Sequence[tuple[int, int]]) -> Iterator[bytes]:
        """Yield the bytes of each (start, stop). Fewer come back where the file ends early."""
        if not self.local:
            starts, stops = map(list, zip(*spans, strict=True))
            with self.remote_errors():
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

    def write_parts(self, parts: Iterable[bytes | memoryview], access: Access | None = None) -> None:
        if not self.local:
            content = b"".join(parts)
            self._confirm()
            self._ask("pipe_file", content)
            return
        with self.replacing(access) as file:
            file.writelines(parts)
            self._confirm()

    def read_tagged(self) -> tuple[bytes, str]:
        """Return a small file's bytes, and the tag by which `write_if` knows that it is unchanged."""
        if not self._is_s3:
            content = self.read_bytes()
            return content, hashlib.sha256(content).hexdigest()
        from fsspec.asyn import sync

        async def get(filesystem: Any) -> tuple[bytes, str]:
            bucket, key, _ = filesystem.split_path(self.url)
            answer = await filesystem._call_s3("get_object", Bucket=bucket, Key=key)
            async with answer["Body"] as body:
                return await body.read(), answer["ETag"]

        with self.remote_errors():
            found: tuple[bytes, str] = sync(self.filesystem.loop, get, self.filesystem)
        return found

    def write_if(self, tag: str | None, content: bytes) -> bool:
        """Write a small file if it still has this tag or, for None, if there is none."""
        if self.local:
            return self._write_on_disk_if(tag, content)
        try:
            if tag is None:
                self._ask("pipe_file", content, mode="create")
            elif self._is_s3:
                self._ask("pipe_file", content, IfMatch=tag)
            elif self.read_tagged()[1] == tag:  # fsspec has no way to do the two in one step
                self._ask("pipe_file", content)
            else:
                return False
        except OSError as error:
            gone = tag is not None and isinstance(error, FileNotFoundError)
            if gone or isinstance(error, FileExistsError) or _status(error) in _REFUSED:
                return False
            raise
        return True

    def _write_on_disk_if(self, tag: str | None, content: bytes) -> bool:
        """Compare and write while a marker file keeps rivals out. That lapses if its maker dies."""
        import filelock

        turn = f"{self.url}.turn"
        with filelock.SoftFileLease(turn, lease_duration=_TURN_SECONDS, timeout=3 * _TURN_SECONDS):
            found = None
            with suppress(FileNotFoundError):
                found = self.read_tagged()[1]
            if found != tag:
                return False
            with self.replacing() as file:
                file.write(content)
        return True

    def remove(self) -> None:
        """Delete this file, or this folder with all that it holds. It need not exist."""
        if self.local:
            self._confirm()
        with suppress(FileNotFoundError, NotADirectoryError):
            if not self.local:
                # Not `rm(recursive=True)`, which takes brackets in a name for a pattern.
                with self.remote_errors():
                    for path in self.filesystem.find(self.url):
                        self._confirm()
                        self.filesystem.rm_file(path)
            elif os.path.isdir(self.url) and not os.path.islink(self.url):
                shutil.rmtree(self.url)
            else:
                os.unlink(self.url)

    def remove_paths(self, paths: Iterable[str]) -> None:
        """Delete these files below this folder, in order, and the folders that this leaves empty.

        A path that ends in `/` is a folder to delete whole. One that leads out of this folder is passed over.
        """
        for path in filter(_leads_down, paths):
            target = self / path.rstrip("/")
            with suppress(FileNotFoundError, NotADirectoryError):
                if path.endswith("/"):
                    target.remove()
                elif not self.local:
                    self._confirm()
                    target._ask("rm_file")
                elif not os.path.isdir(target.url):
                    self._confirm()
                    os.unlink(target.url)
            with suppress(OSError):
                for parent in Path(path).parents[:-1] if self.local else ():
                    os.rmdir(self.url / parent)

    def sweep(self) -> None:
        """Delete the half-written files that a killed writer left below this folder."""
        if self.local:
            for path in Path(self.url).rglob(PARTIAL.format("*")):
                path.unlink(missing_ok=True)

    @property
    def _is_s3(self) -> bool:
        return self.url.startswith(("s3://", "s3a://"))

    @property
    def _guards(self) -> tuple[Guard, ...]:
        in_force = tuple(guard for guard in _guards.get() if f"{self.url}/".startswith(f"{guard[0]}/"))
        return in_force or self.sent_with

    def _confirm(self) -> None:
        for _, confirm in self._guards:
            confirm()

    def _ask(self, method: str, *given: object, **named: object) -> Any:
        with self.remote_errors():
            return getattr(self.filesystem, method)(self.url, *given, **named)

    @contextmanager
    def remote_errors(self) -> Iterator[None]:
        """Turn the errors of an object store's client, which name no file, into ours."""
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
    def replacing(self, access: Access | None = None) -> Iterator[BinaryIO]:
        """Yield a local file to write, which takes this one's place when it is whole.

        It has the mode of the file that it replaces, unless `access` is given. A link stays a link, and the
        file that it leads to is replaced.
        """
        named, target = Path(self.url), Path(os.path.realpath(self.url))
        partial = target.with_name(PARTIAL.format(uuid.uuid4().hex))
        try:
            if named.exists() and not named.is_file():  # a pipe or a device must not be renamed over
                with named.open("wb") as stream:
                    yield stream
                return
            create_folder(named.parent)
            with create_file(partial, access or access_for(named)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _replace(partial, target)
        except OSError as error:
            if error.filename is None or str(error.filename) in (str(partial), str(named.parent)):
                error.filename = self.url  # a failed write names no file by itself
            raise
        finally:
            with suppress(OSError):
                partial.unlink()


@contextmanager
def guarded(folder: Location, confirm: Callable[[], None]) -> Iterator[None]:
    """Call `confirm` before each write and removal below this folder, also in the workers."""
    token = _guards.set((*_guards.get(), (folder.url, confirm)))
    try:
        yield
    finally:
        _guards.reset(token)


def _replace(source: Path, target: Path) -> None:
    """Rename over a file. Windows refuses while a reader has it open, which is only for a moment."""
    for seconds in (0.01, 0.1, 0.5, 1.0):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def _raise_unless_gone(error: OSError) -> None:
    """A folder that cannot be listed must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise error


def _leads_down(path: str) -> bool:
    """Whether a path stays within its folder. A run's records may come from anyone, and any system."""
    found = PureWindowsPath(path)
    return bool(found.parts) and not found.anchor and ".." not in found.parts


def _status(error: BaseException | None) -> int | None:
    """Return the HTTP status behind an error that s3fs has translated."""
    while error and not isinstance(getattr(error, "response", None), dict):
        error = error.__cause__
    status: int | None = getattr(error, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return status

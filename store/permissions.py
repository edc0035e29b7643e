"""Who may read the files that bertspace writes on a disk.

A file that is replaced keeps its mode and group. A new file gets what the umask gives it, unless it belongs
to a run that is closed to other users, or is made from one: then it is closed in the same way.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

# The file that marks a folder as a run. It is written before anything else and never removed, so that a run
# cut short at any point is still known as ours.
CLAIM = ".bertspace"
# If a user has closed one of these to others, the run is private. `chmod -R go= RUN/*` misses the first.
_TELLING = (CLAIM, "store.zarr", "tables", "tables/corpus.json")

_source_run: ContextVar[Path | None] = ContextVar("source_run", default=None)


@dataclass(frozen=True)
class Access:
    """A file's mode and group. `original` is a file whose access control list is to be copied too."""

    mode: int
    group: int
    original: Path | None = None
    owner: int = -1

    @classmethod
    def of(cls, path: Path) -> "Access":
        """Return the access that a copy of this file or folder should get."""
        state = path.stat()
        return cls(stat.S_IMODE(state.st_mode) & 0o777, state.st_gid, path)

    def give_to(self, path: Path) -> None:
        """Set this access on a path that only its owner can open so far."""
        mode = self.mode
        if hasattr(os, "chown"):
            with suppress(OSError):  # only root may give a file away
                os.chown(path, self.owner, -1)
            with suppress(OSError):
                os.chown(path, -1, self.group)
        # On a file system without modes, such as FAT, these calls fail and there is nothing to keep.
        with suppress(OSError):
            if path.stat().st_gid != self.group:
                mode &= 0o707 | (mode & 0o007) << 3  # another group gets no more than everyone does
            elif self.original and path.is_file():
                shutil.copystat(self.original, path)
                os.utime(path)
        with suppress(OSError):
            if path.is_dir():
                # Whoever may read a folder may enter it, and its owner may fill it.
                mode |= 0o700 | (mode & 0o044) >> 2 | path.stat().st_mode & stat.S_ISGID
            path.chmod(mode)


@contextmanager
def made_from(run: str) -> Iterator[None]:
    """Within this, new files outside the run, such as exports, are as private as the run is."""
    token = _source_run.set(None if "://" in run else Path(run))
    try:
        yield
    finally:
        _source_run.reset(token)


def private_access(run: Path, *, outside: bool) -> Access | None:
    """Return the access for a new file of a private run, or None if everyone may read the run.

    The run's own folder shields the files within it, so its mode counts only for files `outside`.
    """
    mode, group = 0o666, None
    telling = [run / name for name in _TELLING]
    for path in [*telling, run] if outside else telling:
        with suppress(FileNotFoundError, NotADirectoryError):
            state = path.stat()
            everyone = stat.S_IXOTH if stat.S_ISDIR(state.st_mode) else stat.S_IROTH
            if not state.st_mode & everyone:
                mode &= state.st_mode & (0o770 if group in (None, state.st_gid) else 0o700)
                group = state.st_gid
    return None if group is None else Access(mode | 0o600, group)


def access_for(path: Path) -> Access | None:
    """Return the access for a file or folder that is about to be written. None leaves it to the umask."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return replace(Access.of(path), owner=path.stat().st_uid)
    source = _source_run.get()
    home = next((folder for folder in path.parents if os.path.isfile(folder / CLAIM)), None)
    if source and not path.is_relative_to(source) and (access := private_access(source, outside=True)):
        return access
    return private_access(home, outside=False) if home else None


def create_file(path: Path, access: Access | None) -> BinaryIO:
    """Create a file to write. At no moment can it be opened by someone whom `access` shuts out."""
    file = open(path, "xb", opener=partial(os.open, mode=0o600 if access else 0o666))  # noqa: SIM115
    if access:
        access.give_to(path)
    return file


def create_folder(path: Path, access: Access | None = None) -> None:
    """Create a folder and those above it, unless they exist."""
    if path.is_dir():
        return
    if path.parent != path:
        create_folder(path.parent)
    access = access or access_for(path)
    try:
        path.mkdir(0o700 if access else 0o777)
    except FileExistsError:
        if not path.is_dir():  # else another worker was first
            raise
    else:
        if access:
            access.give_to(path)

"""Copies a run to another folder or URL."""

from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from ..errors import StoreError
from .header import ROOT
from .ledger import Ledger, write_ledger
from .location import PARTIAL, Location
from .lock import LOCK, writing
from .ownership import STAGING
from .permissions import CLAIM, Access, create_folder, private_access

_BLOCK_BYTES = 1 << 24


def copy_run(run: Location, target: Location) -> None:
    """Copy a run's files with their modes. What a link leads to is copied, so the two runs share nothing.

    The run is not locked, since it may be someone else's, to be read only.
    """
    if f"{target}/".startswith(f"{run}/"):
        raise StoreError(f"{target} is the run itself, or inside it. Choose another place.")
    with writing(target):
        if any(not name.startswith(LOCK) for name in target.names()):
            raise StoreError(f"{target} is not empty. Choose a new folder.")
        header, names = (run / ROOT).read_bytes(), _files(run)
        try:
            _copy(run, target, names, header)
        except BaseException as error:
            with suppress(OSError):
                target.remove_paths([*(name for name in names if name != CLAIM), CLAIM])
            if isinstance(error, FileNotFoundError):
                _refuse_if_changed(run, names, header)
            raise


def _copy(run: Location, target: Location, names: list[str], header: bytes) -> None:
    """The header goes last, so that a copy which was killed is not taken for a run."""
    on_disks = run.local and target.local
    limit = _close_like(Path(run.url), Path(target.url)) if on_disks else None

    def access(name: str | Path) -> Access | None:
        return (limit or Access.of(Path(run.url, name))) if on_disks else None

    write_ledger(target, Ledger())
    for name in sorted(names, key=lambda name: name == ROOT):
        for folder in reversed(Path(name).parents[:-1]) if on_disks else ():
            create_folder(target.url / folder, access(folder))
        if name == ROOT:
            _refuse_if_changed(run, names, header)
            (target / name).write_parts([header], access(name))
            continue
        with (run / name).open() as file:
            (target / name).write_parts(iter(partial(file.read, _BLOCK_BYTES), b""), access(name))


def _close_like(run: Path, target: Path) -> Access | None:
    """Close the copy's folder to whoever cannot enter the run's, before anything is in it.

    If that fails, as in a folder of someone else's, return the access that every file must get instead.
    """
    source, before = Access.of(run), Access.of(target)
    if source.mode & 0o001:
        return None
    Access(source.mode & before.mode, source.group).give_to(target)
    after = Access.of(target)
    group_is_kept_out = after.group == source.group or not after.mode & 0o070
    closed = not after.mode & ~source.mode & 0o077 and group_is_kept_out
    return None if closed else private_access(run, outside=True)


def _refuse_if_changed(run: Location, names: list[str], header: bytes) -> None:
    """Every result that is committed brings files with new names, and an append changes the header."""
    if _files(run) != names or (run / ROOT).read_bytes() != header:
        raise StoreError(f"{run} was written to while it was copied. Save it again once that has ended.")


def _files(run: Location) -> list[str]:
    names = (name for name in run.files() if not name.startswith((LOCK, STAGING)))
    return [name for name in names if not fnmatch(name, f"*{PARTIAL.format('*')}")]

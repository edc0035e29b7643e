"""The files of one export. Each appears whole or not at all, and only one that the user named is replaced."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import InputError
from ..inputs.download import file_sha256
from ..store.header import ROOT
from ..store.label_files import refuse_label_file
from ..store.location import Location
from ..store.run import StoredRun


def check_free(run: StoredRun, paths: list[Path], *, overwrite: bool) -> None:
    """Refuse a path that an export must not write, however it is spelt and wherever its links lead."""
    own_folder = Path(run.location.url).resolve() if run.location.local else None
    for path in paths:
        # As `Location` reads it, which takes `..` away before it follows any link.
        target = Path(Location.of(path).url)
        if target.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        refuse_label_file(target)
        for place in (target.resolve(), target.parent.resolve() / target.name):
            if target.exists() and any((folder / ROOT).exists() for folder in place.parents):
                raise InputError(f"{path} is in a run's own folder, where an export replaces nothing.")
            if own_folder in place.parent.parents:
                raise InputError(f"{path} would be taken for a file of the run. Name one outside it.")
        if target.exists() and not overwrite:
            raise InputError(f"{path} exists. Name another file, or give --overwrite.")


@contextmanager
def opened(named: Path, beside: Path | None = None) -> Iterator[list[BinaryIO]]:
    """Open the file that the user named, and the one that some formats have beside it.

    If that second one exists, it is never written. It must hold what this export would put in it, or else
    the export fails and changes nothing.
    """
    with ExitStack() as stack:
        files = [stack.enter_context(Location.of(named).replacing())]
        if beside and Location.of(beside).exists():
            files.append(stack.enter_context(_compared_with(beside, named)))
        elif beside:
            files.append(stack.enter_context(Location.of(beside).replacing()))
        yield files


@contextmanager
def _compared_with(existing: Path, named: Path) -> Iterator[BinaryIO]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, existing.name)
        with scratch.open("wb") as file:
            yield file
        if file_sha256(scratch) != file_sha256(Path(Location.of(existing).url)):
            raise InputError(
                f"{existing} exists, and holds something else than the rows that go with {named.name}. "
                "Only the file that --out names is ever replaced. Move the other, or choose another --out."
            )

"""The files of one export. Each appears whole or not at all."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ...inputs.errors import InputError
from ...store.given_labels import GIVEN_FILE
from ...store.location import Location
from ...store.run import StoredRun


def check_free(run: StoredRun, paths: list[Path], *, overwrite: bool) -> None:
    folder = Path(run.location.url).resolve() if run.location.local else None
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        if folder and path.resolve().is_relative_to(folder):
            if path.exists():
                raise InputError(f"{path} is in the run's own folder, where an export replaces nothing.")
            if path.resolve().parent != folder or path.name.casefold() == GIVEN_FILE:
                raise InputError(f"{path} would be taken for a file of the run. Name one outside it.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Name another file, or give --overwrite.")


@contextmanager
def opened(paths: list[Path]) -> Iterator[list[BinaryIO]]:
    with ExitStack() as stack:
        yield [stack.enter_context(Location.of(path).replacing()) for path in paths]

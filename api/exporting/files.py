"""The files of one export. Each appears whole or not at all."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ...inputs.errors import InputError
from ...store.location import Location
from ...store.run import StoredRun


def check_free(run: StoredRun, paths: list[Path], *, overwrite: bool) -> None:
    for path in (one for one in paths if one.exists()):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        if run.location.local and path.resolve().is_relative_to(Path(run.location.url).resolve()):
            raise InputError(f"{path} is in the run's own folder, where an export replaces nothing.")
        if not overwrite:
            raise InputError(f"{path} exists. Name another file, or give --overwrite.")


@contextmanager
def opened(paths: list[Path]) -> Iterator[list[BinaryIO]]:
    with ExitStack() as stack:
        yield [stack.enter_context(Location.of(path).replacing()) for path in paths]

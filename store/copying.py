"""Copies a run to another folder or URL."""

from functools import partial

from .errors import StoreError
from .header import ROOT
from .location import Location
from .lock import LOCK, writing
from .ownership import STAGING, claim

_BLOCK_BYTES = 1 << 24


def copy_run(run: Location, target: Location) -> None:
    """The header goes last, so that a copy which was cut short is not taken for a run."""
    if f"{target}/".startswith(f"{run}/"):
        raise StoreError(f"{target} is the run itself, or inside it. Choose another place.")
    with writing(run), writing(target):
        if set(target.names()) - {LOCK}:
            raise StoreError(f"{target} is not empty. Choose a new folder.")
        claim(target)
        for name in sorted(run.files(), key=lambda name: name == ROOT):
            if not name.startswith((LOCK, STAGING)):
                with (run / name).open() as file:
                    (target / name).write_parts(iter(partial(file.read, _BLOCK_BYTES), b""))

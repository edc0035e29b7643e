"""The ledger lists the files that a run wrote, beyond those that its header implies.

A file is listed before it exists, so that what a killed command leaves is still known as the run's.
"""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from .location import Location
from .permissions import CLAIM as CLAIM


@dataclass(frozen=True)
class Ledger:
    """The listed paths within a run. One that ends in `/` is a draft's folder, which tasks fill as they go.

    It is `whole` if it was kept from the run's beginning, which release 1.0 did not do.
    """

    paths: frozenset[str] = frozenset()
    whole: bool = False

    def under(self, folder: str) -> set[str]:
        return {path for path in self.paths if path.startswith(f"{folder}/")}


@dataclass(frozen=True)
class OtherFiles:
    """Declares the `folders` that an analysis keeps in a run beside its tables, and what in them is its own.

    `files` lists its files, which the ledger may lack, and `inner_runs` the folders that are runs of their
    own. Both give paths within the run. They are removed when the run is replaced.
    """

    folders: tuple[str, ...]
    files: Callable[[Location], Iterable[str]]
    inner_runs: Callable[[Location], Iterable[str]]


def read_ledger(run: Location) -> Ledger:
    """Read a run's ledger. A lost or damaged one lists nothing, so less is removed."""
    try:
        content = (run / CLAIM).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return Ledger()
    try:
        found = json.loads(content)
        return Ledger(frozenset(map(str, found["written"])), bool(found["whole"]))
    except (ValueError, KeyError, TypeError):
        return Ledger()


def write_ledger(run: Location, ledger: Ledger) -> None:
    about = "This folder is a bertspace run."
    content = {"about": about, "whole": ledger.whole, "written": sorted(ledger.paths)}
    (run / CLAIM).write_bytes(json.dumps(content, indent=0).encode())


def record(run: Location, paths: Iterable[str], *, instead_of: Collection[str] = ()) -> None:
    """List these paths in the ledger, and strike off those that they replace."""
    before = read_ledger(run)
    if (after := before.paths.difference(instead_of).union(paths)) != before.paths:
        write_ledger(run, Ledger(after, before.whole))

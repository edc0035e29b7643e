"""What in a run's folder is bertspace's, so that nothing else is ever replaced or removed."""

from .errors import StoreError
from .location import Location
from .lock import LOCK
from .manifests import generations, read_manifest

STAGING = ".bertspace.staging"
# Written before anything else and removed never, so that a run cut short at any point is still known as ours.
CLAIM = ".bertspace"
_FOLDERS = ("store.zarr", "marks", "tokenizer", "mapp.zarr", "mapp-fits", "mapp-probes")
_FILES = ("views.sql", "report.html")
_FIGURES = "figures/.bertspace"


def refuse_foreign(run: Location) -> None:
    """Refuse a folder in which someone else's files have the names that a run needs."""
    names = set(run.names()) - {LOCK, STAGING}
    if CLAIM in names or {"store.zarr", "marks"} <= names:
        return
    if taken := sorted(names & {*_FOLDERS, *_FILES, "tables", "figures"}):
        raise StoreError(
            f"{run} already holds {', '.join(taken)}, which bertspace did not write. Choose another --out."
        )


def claim(run: Location) -> None:
    refuse_foreign(run)
    (run / CLAIM).write_bytes(b"This folder is a bertspace run.\n")


def clear(run: Location) -> None:
    """Remove the run. A user's own files stay, also those in `tables/` and `figures/`."""
    # The root goes first: a kill after that leaves no run, rather than half of one.
    (run / "store.zarr/zarr.json").remove()
    for name in (*_FOLDERS, *_FILES):
        (run / name).remove()
    for name in result_names(run):
        remove_result(run, name)
    replace_figures(run, {})


def result_names(run: Location) -> list[str]:
    """Results that were committed or begun: they have a manifest, or generations of Parquet files."""
    names = sorted({name.removesuffix(".json") for name in (run / "tables").names()})
    return [name for name in names if generations(run, name) or read_manifest(run, name)]


def remove_result(run: Location, name: str) -> None:
    (run / f"tables/{name}.json").remove()
    folder = run / f"tables/{name}"
    for generation in generations(run, name):
        (run / generation).remove()
    if not folder.names():
        folder.remove()


def replace_figures(run: Location, figures: dict[str, bytes]) -> None:
    """Write these files in `figures/`, and remove the others that were written this way."""
    listing, before = run / _FIGURES, _listed_figures(run)
    if figures:
        listing.write_bytes("\n".join(sorted(before | figures.keys())).encode())
    for name, content in figures.items():
        (run / f"figures/{name}").write_bytes(content)
    for name in (before & set((run / "figures").names())) - figures.keys():
        (run / f"figures/{name}").remove()
    if figures:
        listing.write_bytes("\n".join(sorted(figures)).encode())
    else:
        listing.remove()


def has_figures(run: Location) -> bool:
    """Whether every figure that was written is still there."""
    return _listed_figures(run) <= set((run / "figures").names())


def _listed_figures(run: Location) -> set[str]:
    listing = run / _FIGURES
    return set(listing.read_bytes().decode().splitlines()) if listing.exists() else set()

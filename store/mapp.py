"""MaPP's own files in a run: a checkpoint for each finished fit, and the vectors in mapp.zarr."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .header import Header, digest
from .location import Location

if TYPE_CHECKING:
    import xarray as xr

RESULT = "mapp"
FITS, VECTORS, NESTED = "mapp-fits", "mapp.zarr", "mapp-probes"
PROBE_CORPUS = "mapp:probes"
_ROOT = "zarr.json"


def holds_probes(header: Header) -> bool:
    """Whether a store was embedded by `mapp`, and not from a user's corpus."""
    return bool(header.provenance["corpus"] == [PROBE_CORPUS])


def save_fit(run: Location, key: str, fit: dict[str, Any]) -> None:
    """`key` is a digest of all that determines the fit."""
    content = {"fit": fit, "sha256": digest([key, fit])}
    (run / f"{FITS}/{key}.json").write_bytes(json.dumps(content).encode())


def saved_fit(run: Location, key: str) -> dict[str, Any] | None:
    """None where the checkpoint is missing or damaged, so that the fit is made again."""
    try:
        content = json.loads((run / f"{FITS}/{key}.json").read_bytes())
        return dict(content["fit"]) if content["sha256"] == digest([key, content["fit"]]) else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


@contextmanager
def keeping_fits(run: Location) -> Iterator[None]:
    """Replacing a store clears its run. A checkpoint names all that it depends on, so it can outlive that."""
    files = [run / FITS / name for name in (run / FITS).names() if name.endswith(".json")]
    contents = {file: file.read_bytes() for file in files}
    try:
        yield
    finally:
        for file, content in contents.items():
            if not file.exists():
                file.write_bytes(content)


@contextmanager
def replacing_vectors(run: Location, vectors: "xr.Dataset") -> Iterator[None]:
    """Commit the tables inside this. mapp.zarr does not open meanwhile, so it is never another result's."""
    from zarr.storage import MemoryStore

    files: dict[str, Any] = {}
    # One chunk an array, written even if it is all zeros: a missing chunk would be read as fill values.
    encoding = {name: {"chunks": array.shape} for name, array in vectors.variables.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        vectors.to_zarr(MemoryStore(files), zarr_format=3, encoding=encoding, write_empty_chunks=True)
    folder = run / VECTORS
    (folder / _ROOT).remove()
    folder.remove()
    yield
    for name in sorted(files, key=lambda name: name == _ROOT):
        (folder / name).write_bytes(files[name].to_bytes())

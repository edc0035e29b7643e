"""MaPP's own files in a run: a checkpoint for each finished fit, and the vectors in mapp.zarr."""

import json
import warnings
from typing import Any

import xarray as xr
from zarr.storage import MemoryStore

from .header import digest
from .location import Location

FITS, VECTORS = "mapp-fits", "mapp.zarr"
_ROOT = "zarr.json"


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


def write_vectors(run: Location, vectors: xr.Dataset) -> None:
    """Replace mapp.zarr. Its root goes first and comes last, so that half of it never opens."""
    files: dict[str, Any] = {}
    # One chunk an array, written even if it is all zeros: a missing chunk would be read as fill values.
    encoding = {name: {"chunks": array.shape} for name, array in vectors.variables.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        vectors.to_zarr(MemoryStore(files), zarr_format=3, encoding=encoding, write_empty_chunks=True)
    folder = run / VECTORS
    (folder / _ROOT).remove()
    folder.remove()
    for name in sorted(files, key=lambda name: name == _ROOT):
        (folder / name).write_bytes(files[name].to_bytes())

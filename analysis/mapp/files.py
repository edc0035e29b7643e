"""MaPP's own files in a run: a checkpoint for each finished fit, and the vectors in mapp.zarr."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ...errors import DamageError
from ...inputs.probes.probe import PROBE_CORPUS
from ...store.header import Header, digest, read_header
from ...store.ledger import OtherFiles, read_ledger, record
from ...store.location import Location
from ...store.older_formats import unlisted_zarr_files
from ...store.permissions import CLAIM

if TYPE_CHECKING:
    import xarray as xr

RESULT = "mapp"
FITS, VECTORS, NESTED = "mapp-fits", "mapp.zarr", "mapp-probes"
_ROOT = "zarr.json"


def holds_probes(header: Header) -> bool:
    """Whether a store was embedded by `mapp`, and not from a user's corpus."""
    return bool(header.provenance["corpus"] == [PROBE_CORPUS])


def save_fit(run: Location, key: str, fit: dict[str, Any]) -> None:
    """Write a fit's checkpoint. `key` is a digest of all that determines the fit."""
    content = {"fit": fit, "sha256": digest([key, fit])}
    (run / f"{FITS}/{key}.json").write_bytes(json.dumps(content).encode())


def saved_fit(run: Location, key: str) -> dict[str, Any] | None:
    """Return a saved fit, or None if its checkpoint is missing or damaged, so that it is made again."""
    try:
        content = json.loads((run / f"{FITS}/{key}.json").read_bytes())
        return dict(content["fit"]) if content["sha256"] == digest([key, content["fit"]]) else None
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        return None


def _fit_files(run: Location) -> list[str]:
    """List the checkpoints that bertspace wrote. Each is its own record: its checksum covers its name."""
    keys = [name.removesuffix(".json") for name in (run / FITS).names() if name.endswith(".json")]
    return [f"{FITS}/{key}.json" for key in keys if saved_fit(run, key) is not None]


def _vector_files(run: Location) -> set[str]:
    """List the files of mapp.zarr that bertspace wrote."""
    ledger = read_ledger(run)
    files = ledger.under(VECTORS)
    if not ledger.whole and (run / f"tables/{RESULT}.json").exists():
        files |= {f"{VECTORS}/{name}" for name in unlisted_zarr_files(run / VECTORS)}
    return files


def _own_files(run: Location) -> set[str]:
    return {*_fit_files(run), *_vector_files(run)}


def _probe_runs(run: Location) -> list[str]:
    """List the nested run in which the probes are embedded, if this is a corpus's run that has one."""
    with suppress(DamageError):
        if header := read_header(run / NESTED):
            return [NESTED] if holds_probes(header) else []
    return [NESTED] if CLAIM in (run / NESTED).names() else []


MAPP_FILES = OtherFiles((VECTORS, FITS, NESTED), _own_files, _probe_runs)


@contextmanager
def keeping_fits(run: Location) -> Iterator[None]:
    """Keep the checkpoints while a store is replaced. Each names all it depends on, so it stays true."""
    contents = {run / path: (run / path).read_bytes() for path in _fit_files(run)}
    try:
        yield
    finally:
        for file, content in contents.items():
            if not file.exists():
                file.write_bytes(content)


@contextmanager
def replacing_vectors(run: Location, vectors: "xr.Dataset") -> Iterator[None]:
    """Replace mapp.zarr, around the commit of the tables.

    It does not open meanwhile, so it is never that of another result than the tables'.
    """
    from zarr.storage import MemoryStore

    files: dict[str, Any] = {}
    # One chunk an array, written even if it is all zeros: a missing chunk would be read as fill values.
    encoding = {name: {"chunks": array.shape} for name, array in vectors.variables.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        vectors.to_zarr(MemoryStore(files), zarr_format=3, encoding=encoding, write_empty_chunks=True)
    old = _vector_files(run)
    new = {f"{VECTORS}/{name}" for name in files}
    record(run, old | new)
    run.remove_paths([f"{VECTORS}/{_ROOT}", *old])
    record(run, new, instead_of=old)
    yield
    # The root goes last, since it is what makes the folder open.
    for name in sorted(files, key=lambda name: name == _ROOT):
        (run / VECTORS / name).write_bytes(files[name].to_bytes())

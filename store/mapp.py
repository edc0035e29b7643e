"""MaPP's own files in a run: a checkpoint for each finished fit, and the vectors in mapp.zarr."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ..errors import DamageError
from .header import Header, digest, read_header
from .ledger import OtherFiles, read_ledger, record
from .location import Location
from .permissions import CLAIM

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
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        return None


def fit_files(run: Location) -> list[str]:
    """A checkpoint is its own record: its checksum covers its name."""
    keys = [name.removesuffix(".json") for name in (run / FITS).names() if name.endswith(".json")]
    return [f"{FITS}/{key}.json" for key in keys if saved_fit(run, key) is not None]


def vector_files(run: Location) -> set[str]:
    """Those of mapp.zarr. For a run of release 1.0, its root lists the arrays, and each is one chunk."""
    ledger, files = read_ledger(run), set[str]()
    if not ledger.whole and (run / f"tables/{RESULT}.json").exists():
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            root = json.loads((run / VECTORS / _ROOT).read_bytes())
            for name, node in root["consolidated_metadata"]["metadata"].items():
                files |= {_ROOT, f"{name}/{_ROOT}", f"{name}/c" + "/0" * len(node["shape"])}
    return ledger.under(VECTORS) | {f"{VECTORS}/{name}" for name in files}


def _own_files(run: Location) -> set[str]:
    return {*fit_files(run), *vector_files(run)}


def _probe_runs(run: Location) -> list[str]:
    """Within a corpus's run, MaPP keeps its probes in a run of their own."""
    with suppress(DamageError):
        if header := read_header(run / NESTED):
            return [NESTED] if holds_probes(header) else []
    return [NESTED] if CLAIM in (run / NESTED).names() else []


MAPP_FILES = OtherFiles((VECTORS, FITS, NESTED), _own_files, _probe_runs)


@contextmanager
def keeping_fits(run: Location) -> Iterator[None]:
    """Replacing a store clears its run. A checkpoint names all that it depends on, so it can outlive that."""
    contents = {run / path: (run / path).read_bytes() for path in fit_files(run)}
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
    folder, old = run / VECTORS, vector_files(run)
    new = {f"{VECTORS}/{name}" for name in files}
    record(run, old | new)
    run.remove_paths([f"{VECTORS}/{_ROOT}", *old])
    record(run, new, instead_of=old)
    yield
    for name in sorted(files, key=lambda name: name == _ROOT):
        (folder / name).write_bytes(files[name].to_bytes())

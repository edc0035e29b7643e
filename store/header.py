"""The store's root attributes: its shape, what it was made from, and whether it is finished."""

import hashlib
import json
import shlex
from dataclasses import asdict, dataclass, fields
from typing import Any

from .errors import DamageError, StoreError
from .location import Location

FORMAT_VERSION = "1.0"
ROOT = "store.zarr/zarr.json"


@dataclass(frozen=True)
class Header:
    """`settings` decide the content and are compared when a run is resumed. `provenance` is for people."""

    tokens: int
    dim: int
    layers: tuple[int, ...]
    dtype: str
    shard_rows: int
    vocabulary: int
    fingerprints: dict[str, str]
    settings: dict[str, Any]
    provenance: dict[str, Any]
    complete: bool = False
    format_version: str = FORMAT_VERSION


def digest(value: Any) -> str:
    """SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def read_header(run: Location) -> Header | None:
    """None where there is no store."""
    try:
        attributes = json.loads((run / ROOT).read_bytes())["attributes"]
        version = str(attributes["format_version"])
        major = int(version.partition(".")[0])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise DamageError(f"{run / ROOT} is damaged, or was not written by bertspace.") from None
    if major > int(FORMAT_VERSION.partition(".")[0]):
        raise StoreError(
            f"{run} has store format {version}, and this bertspace reads format {FORMAT_VERSION}. "
            "Upgrade bertspace to open it."
        )
    try:
        # A later minor version may add attributes.
        known: dict[str, Any] = {field.name: attributes[field.name] for field in fields(Header)}
    except KeyError as error:
        raise DamageError(f"{run / ROOT} is damaged: it lacks the attribute {error}.") from None
    known["layers"] = tuple(known["layers"])
    return Header(**known)


def complete_header(run: Location) -> Header:
    header = read_header(run)
    if header is None:
        raise StoreError(f"{run} is not a run: it has no store.zarr. `bertspace embed` makes one.")
    if not header.complete:
        raise StoreError(
            f"{run} is incomplete. To finish it, run again: "
            f"{header.provenance.get('command', 'bertspace embed ...')} --out {shlex.quote(run.url)}"
        )
    return header


def write_header(run: Location, header: Header, nodes: dict[str, dict[str, Any]] | None = None) -> None:
    """Write the root group. With `nodes`, their metadata is written first, then consolidated in the root."""
    root: dict[str, Any] = {"zarr_format": 3, "node_type": "group", "attributes": asdict(header)}
    if nodes:
        for name, node in nodes.items():
            (run / f"store.zarr/{name}/zarr.json").write_bytes(json.dumps(node, indent=1).encode())
        root["consolidated_metadata"] = {"kind": "inline", "must_understand": False, "metadata": nodes}
    (run / ROOT).write_bytes(json.dumps(root, indent=1).encode())

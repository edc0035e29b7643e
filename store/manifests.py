"""Which Parquet files make up a run's tables. A result exists once its manifest does, and not before."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, fields
from typing import Any

from .errors import REPAIR, DamageError
from .header import Header, digest
from .location import Location

CORPUS = "corpus"


@dataclass(frozen=True)
class Part:
    """One Parquet file. `path` is relative to the run."""

    table: str
    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    """One analysis's result. `needs` has the identity of each other result that it was computed from."""

    name: str
    fingerprint: str
    options: dict[str, Any]
    needs: dict[str, str]
    parts: tuple[Part, ...]
    notes: tuple[str, ...]
    version: str
    created: str

    @property
    def identity(self) -> str:
        return digest([self.fingerprint, self.options, self.needs])


def write_manifest(run: Location, manifest: Manifest) -> None:
    (run / f"tables/{manifest.name}.json").write_bytes(json.dumps(asdict(manifest), indent=1).encode())


def read_manifest(run: Location, name: str) -> Manifest | None:
    file = run / f"tables/{name}.json"
    try:
        content = file.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    try:
        found = json.loads(content)
        known = {field.name: found[field.name] for field in fields(Manifest)}
        parts = [Part(*(part[field.name] for field in fields(Part))) for part in known["parts"]]
        known |= {"parts": tuple(parts), "notes": tuple(known["notes"])}
        if known["name"] == name and all(f"/{part.table}-" in part.path for part in parts):
            return Manifest(**known)
    except (ValueError, KeyError, TypeError):
        pass
    if not generations(run, name):  # a file of the user's own
        return None
    raise DamageError(f"{file} is damaged. {remedy(name)}")


def manifest_names(run: Location) -> list[str]:
    names = (run / "tables").names()
    return [name.removesuffix(".json") for name in names if name.endswith(".json") and name[0] != "."]


def generations(run: Location, name: str) -> list[str]:
    """The folders of a result's Parquet files, relative to the run: one for each time it was begun."""
    found = (run / f"tables/{name}").names()
    return [f"tables/{name}/{one}" for one in found if re.fullmatch("[0-9a-f]{12}", one)]


def corpus_manifest(run: Location, header: Header) -> Manifest:
    manifest = read_manifest(run, CORPUS)
    if manifest is None or manifest.fingerprint != header.fingerprints["plan"]:
        raise DamageError(f"{run}/tables/{CORPUS}.json is missing or from another run. {remedy(CORPUS)}")
    return manifest


def current_manifests(run: Location, header: Header) -> dict[str, Manifest]:
    """The corpus and the results that still hold: those made from these vectors, and from current results."""
    found = [read_manifest(run, name) for name in manifest_names(run) if name != CORPUS]
    current = {one.name: one for one in found if one and one.fingerprint == header.fingerprints["vectors"]}
    while stale := [
        name
        for name, one in current.items()
        if any(need not in current or current[need].identity != was for need, was in one.needs.items())
    ]:
        current = {name: one for name, one in current.items() if name not in stale}
    return {CORPUS: corpus_manifest(run, header)} | current


def read_part(run: Location, part: Part) -> bytes:
    """A small file's checked bytes."""
    try:
        content = (run / part.path).read_bytes()
    except FileNotFoundError:
        raise _damage(run, part, "is missing") from None
    if hashlib.sha256(content).hexdigest() != part.sha256:
        raise _damage(run, part, "was altered (it fails its checksum)")
    return content


def check_part(run: Location, part: Part, *, content: bool = True) -> None:
    """Raise DamageError unless the file has its size and, with `content`, its checksum."""
    file = run / part.path
    try:
        if (size := file.size()) != part.size:
            raise _damage(run, part, f"has {size:,} bytes, not {part.size:,}")
        if content:
            with file.open() as stream:
                found = hashlib.sha256()
                while block := stream.read(1 << 24):
                    found.update(block)
            if found.hexdigest() != part.sha256:
                raise _damage(run, part, "was altered (it fails its checksum)")
    except FileNotFoundError:
        raise _damage(run, part, "is missing") from None


def remedy(name: str) -> str:
    if name == CORPUS:
        return REPAIR
    return f"Compute the result `{name}` again, or delete tables/{name}.json to go on without it."


def _damage(run: Location, part: Part, what: str) -> DamageError:
    return DamageError(f"Table file {run / part.path} {what}. {remedy(part.path.split('/')[1])}")

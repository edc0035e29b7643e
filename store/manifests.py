"""Which Parquet files make up a run's tables. A result exists once its manifest does, and not before."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import lru_cache
from typing import Any

from ..errors import REPAIR, DamageError, StoreError
from .header import ASIDE, Header, digest, later_header
from .ledger import read_ledger
from .location import Location
from .older_formats import adapt_manifest

CORPUS = "corpus"
# So begins the name of a result that holds only the reason why another was not computed.
SKIPPED = "skipped-"
# The `analysis` of a table that a user's function made. No command can compute it again.
MAP = "map"


@dataclass(frozen=True)
class Part:
    """One Parquet file. `path` is relative to the run."""

    table: str
    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class EarlierCorpus:
    """The corpus before an append: the first `shared` files of the grown one, and its own table of types."""

    fingerprint: str
    shared: int
    types: Part


@dataclass(frozen=True)
class Manifest:
    """The record of one result: its files, and what it was made from.

    `options` are the settings that decide its numbers. `needs` has the identity of each other result that it
    was computed from.
    """

    name: str
    fingerprint: str
    options: dict[str, Any]
    needs: dict[str, str]
    parts: tuple[Part, ...]
    # A field that is added needs a default, which is what older manifests read as.
    notes: tuple[str, ...] = ()
    version: str = ""
    created: str = ""
    # Of the corpus only, for readers that opened the run before an append.
    earlier: tuple[EarlierCorpus, ...] = ()
    # The command that computes it again, and that command's options. A file is a path from the run.
    # There is none for the corpus, for a fact that is kept for speed, and for a result that was skipped.
    analysis: str = ""
    asked: dict[str, Any] = field(default_factory=dict)
    # How messages name it, as in `senses bank --by genre`.
    key: str = ""
    # Each table's columns with their types. Releases before 1.2 recorded none.
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    # Whether new rows leave it true.
    survives_append: bool = False
    # The tables whose columns chose or grouped its uses. A later result that adds rows to one makes it stale.
    tables_read: tuple[str, ...] = ()
    # Of one that was read: its identity before older_formats adapted it, which is what other results name.
    stored_identity: str = field(default="", compare=False)

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(part.table for part in self.parts))

    @property
    def is_internal(self) -> bool:
        """Whether this is the corpus, or a fact that is only kept for speed and has nothing to tell."""
        return self.name == CORPUS or not (self.analysis or self.notes)

    @property
    def identity(self) -> str:
        return self.stored_identity or digest([self.fingerprint, self.options, self.needs])


@dataclass(frozen=True)
class Contents:
    """The results that hold, and those that are `stale` since an append or a change in what they rest on.

    `damaged` has, for each table that a damaged manifest bears on, the message. `withheld` has it for each
    table that may not be read, as `Table.withheld` decides.
    """

    results: dict[str, Manifest]
    damaged: dict[str, str] = field(default_factory=dict)
    stale: dict[str, Manifest] = field(default_factory=dict)
    withheld: dict[str, str] = field(default_factory=dict)

    @property
    def staleness(self) -> str | None:
        if not self.stale:
            return None
        mapped = any(result.analysis == MAP for result in self.stale.values())
        exception = ", except a table of `map`: for that, call run.map again" if mapped else ""
        return (
            f"Stale, and not shown: {'; '.join(commands_of(self.stale.values()))}. The corpus, or a result "
            f"that they rest on, has changed. `bertspace refresh RUN` computes them again{exception}."
        )

    @property
    def shown(self) -> dict[str, Manifest]:
        """The results that a user is told of, by name."""
        return {name: result for name, result in self.results.items() if not result.is_internal}

    def results_of(self, analysis: str) -> list[Manifest]:
        """Return the results that this command made, and that hold."""
        return [result for result in self.results.values() if result.analysis == analysis]

    def holders(self, table: str) -> list[Manifest]:
        """Return all the results that have rows of this table."""
        return [result for result in self.results.values() if table in result.tables]

    def parts(self, table: str) -> tuple[Part, ...]:
        return tuple(part for result in self.results.values() for part in result.parts if part.table == table)

    def holder(self, table: str) -> Manifest | None:
        """Return the result that has this table, for a table that only one result writes."""
        return next(iter(self.holders(table)), None)


def commands_of(results: Iterable[Manifest]) -> list[str]:
    """Name these results as the commands that made them, each command once."""
    return list(dict.fromkeys(result.key for result in results if result.key))


def write_manifest(run: Location, manifest: Manifest) -> None:
    saved = asdict(manifest)
    del saved["stored_identity"]
    (run / f"tables/{manifest.name}.json").write_bytes(json.dumps(saved, indent=1).encode())


def read_manifest(run: Location, name: str, version: str | None = None) -> Manifest | None:
    """Read a manifest, if it is there. With the `version` from a listing, it is fetched only once."""
    file = run / f"tables/{name}.json"
    try:
        content = _fetched(file, version) if version else file.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    # A large corpus's manifest lists thousands of files, and every query asks for it several times.
    manifest = (_parsed_once if name == CORPUS else _parsed)(name, content)
    if manifest or not _files_of(run, name):  # without any, it is a file of the user's own
        return manifest
    raise DamageError(f"{file} is damaged. {remedy(name)}")


def _parsed(name: str, content: bytes) -> Manifest | None:
    """Return the manifest of this name that a file holds, or None if it holds anything else."""
    try:
        found = json.loads(content)
        found["stored_identity"] = digest([found["fingerprint"], found["options"], found["needs"]])
        adapt_manifest(found)
        known = {entry.name: found[entry.name] for entry in fields(Manifest) if entry.name in found}
        parts = tuple(map(_part, known["parts"]))
        earlier = tuple(
            EarlierCorpus(state["fingerprint"], state["shared"], _part(state["types"]))
            for state in known.get("earlier", ())
        )
        known |= {"parts": parts, "notes": tuple(known.get("notes", ())), "earlier": earlier}
        known["tables_read"] = tuple(known.get("tables_read", ()))
        if known["name"] == name and all(f"/{part.table}-" in part.path for part in parts):
            return Manifest(**known)
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    return None


_parsed_once = lru_cache(maxsize=4)(_parsed)


def _part(saved: dict[str, Any]) -> Part:
    return Part(*(saved[column.name] for column in fields(Part)))


@lru_cache(maxsize=256)
def _fetched(file: Location, version: str) -> bytes:
    return file.read_bytes()


def manifest_names(run: Location) -> dict[str, str | None]:
    """List the manifests with their versions. A user's JSON files are among them."""
    found = (run / "tables").listing().items()
    return {name[:-5]: version for name, version in found if name.endswith(".json") and name[0] != "."}


def sound_manifests(run: Location) -> list[Manifest]:
    """Return all manifests that can be read, whether their results still hold or not."""
    found = []
    for name, version in manifest_names(run).items():
        with suppress(DamageError):
            found.append(read_manifest(run, name, version))
    return list(filter(None, found))


def _files_of(run: Location, name: str) -> list[str]:
    """The names of a result's Parquet files, found without its manifest.

    A run of release 1.0 has no record of them. A guess is good enough to report damage, but not to remove.
    """
    ledger, folder = read_ledger(run), run / f"tables/{name}"
    names = [path.rpartition("/")[2] for path in ledger.under(f"tables/{name}")]
    if not ledger.whole:
        generations = (entry for entry in folder.names() if re.fullmatch("[0-9a-f]{12}", entry))
        names += [file for generation in generations for file in (folder / generation).names()]
    return [file for file in names if re.fullmatch(r"\w+-.+\.parquet", file)]


def corpus_home(run: Location, header: Header) -> Location:
    """Where `tables/corpus.json` is."""
    return run / ASIDE if header.aside else run


def corpus_manifest(run: Location, header: Header, version: str | None = None) -> Manifest:
    """Return the corpus that belongs to this header, even if the run has grown since it was read."""
    plan = header.fingerprints["plan"]
    manifest = read_manifest(corpus_home(run, header), CORPUS, None if header.aside else version)
    if manifest and manifest.fingerprint == plan:
        return manifest
    if not (later := later_header(run, header)):
        raise DamageError(f"{run}/tables/{CORPUS}.json is missing or from another run. {remedy(CORPUS)}")
    grown = corpus_manifest(run, later)
    if grown.fingerprint == plan:
        return grown
    for number, state in enumerate(grown.earlier):
        if state.fingerprint == plan:
            parts, earlier = (*grown.parts[: state.shared], state.types), grown.earlier[:number]
            as_it_was = replace(grown, fingerprint=plan, options=header.settings, stored_identity="")
            return replace(as_it_was, parts=parts, earlier=earlier)
    # A repair writes the tables anew, and release 1.1 kept no record of what it appended to.
    raise StoreError(f"{run} has grown since it was opened. Open it again.")


def read_contents(run: Location, header: Header) -> Contents:
    """Read the manifests. A result holds if it was made from these vectors, and from results that hold."""
    current: dict[str, Manifest] = {}
    outdated: dict[str, Manifest] = {}
    broken: dict[str, str] = {}  # the message, by result
    damaged: dict[str, str] = {}  # the message, by table
    versions = manifest_names(run)
    before_appends = {state["vectors"] for state in header.earlier}
    for name, version in versions.items():
        try:
            found = None if name == CORPUS else read_manifest(run, name, version)
        except DamageError as error:
            broken[name] = str(error)
            damaged |= {file.partition("-")[0]: str(error) for file in _files_of(run, name)}
            continue
        if found and found.fingerprint == header.fingerprints["vectors"]:
            current[name] = found
        elif found and found.fingerprint in before_appends:
            (current if found.survives_append else outdated)[name] = found
    while unmet := _unmet_need(current) or _unseen_source(current):
        name, need = unmet
        dropped = current.pop(name)
        if need in broken:  # it may or may not hold, and must not pass for not computed
            broken[name] = broken[need]
            damaged |= dict.fromkeys(dropped.tables, broken[need])
        else:
            outdated[name] = dropped
    stale = {name: result for name, result in outdated.items() if result.analysis}
    return Contents({CORPUS: corpus_manifest(run, header, versions.get(CORPUS))} | current, damaged, stale)


def _unmet_need(results: dict[str, Manifest]) -> tuple[str, str] | None:
    """Find a result that rests on one which is gone or has changed, and return the names of both."""
    for name, result in results.items():
        for need, identity in result.needs.items():
            if need not in results or results[need].identity != identity:
                return name, need
    return None


def _unseen_source(results: dict[str, Manifest]) -> tuple[str, str] | None:
    """Find a result that read a table to which another has added rows since, and return the names of both."""
    for name, result in results.items():
        if not result.tables_read:
            continue
        for other in results.values():
            adds_rows = other.name not in result.needs and set(other.tables) & set(result.tables_read)
            if adds_rows and not rests_on(other, name, results):
                return name, other.name
    return None


def rests_on(result: Manifest, name: str, results: dict[str, Manifest]) -> bool:
    """Whether a result has this name, or was computed from the one that has, directly or through others."""
    return result.name == name or any(rests_on(results[need], name, results) for need in result.needs)


def read_part(run: Location, part: Part) -> bytes:
    """Return a small file's bytes, once they have passed their checksum."""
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
    return f"Run the command that made it again, or delete tables/{name}.json to go on without it."


def _damage(run: Location, part: Part, what: str) -> DamageError:
    return DamageError(f"Table file {run / part.path} {what}. {remedy(part.path.split('/')[1])}")

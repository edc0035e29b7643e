"""What in a run's folder is bertspace's, so that nothing else is ever replaced or removed.

A file is ours if a record of the run names it: the ledger, the header, a manifest or the list of figures. An
analysis that keeps other files says which they are in an `OtherFiles`. All the rest is the user's.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import DamageError, StoreError
from .header import ASIDE, ROOT, Header, read_header
from .layout import Store
from .ledger import Ledger, OtherFiles, read_ledger, record, write_ledger
from .location import Location
from .lock import LOCK
from .manifests import CORPUS, manifest_names, read_manifest
from .permissions import CLAIM, private_access

STAGING = ".bertspace.staging"
_FOLDERS = ("store.zarr", "marks", "tokenizer", "tables", "figures")
_FILES = ("views.sql", "report.html")
_TOKENIZER = {"tokenizer/tokenizer.json", "tokenizer/tokenizer_config.json"}
_FIGURES = "figures/.bertspace"


def refuse_foreign(run: Location, others: Sequence[OtherFiles] = ()) -> None:
    """Refuse a folder in which someone else's files have the names that a run needs."""
    names = set(run.names())
    taken = sorted(names & {*_folders(others), *_FILES})
    # A run that was copied with `cp RUN/*` has lost its claim.
    if taken and CLAIM not in names and not _sound_header(run) and not _parts(run, CORPUS):
        raise StoreError(
            f"{run} already holds {', '.join(taken)}, which bertspace did not write. Choose another --out."
        )


def claim(run: Location) -> None:
    """Mark a folder that `refuse_foreign` has passed as a run, before anything else is written to it."""
    names = run.names()
    if CLAIM not in names:
        write_ledger(run, Ledger(whole="tables" not in names))


def clear(run: Location, others: Sequence[OtherFiles] = ()) -> None:
    """Remove the run. A user's own files stay, whichever of its folders they are in."""
    manifests = [f"tables/{name}.json" for name in result_names(run) if _is_recorded(run, name)]
    files = {
        *read_ledger(run).paths,
        *_store_files(run),
        f"{ASIDE}/",
        *(path for name in manifest_names(run) for path in _parts(run, name)),
        *manifests,
        *(path for other in others for path in other.files(run)),
        *_TOKENIZER,
        *_FILES,
    }
    record(run, files)  # the other records are about to go
    if run.local and (private := private_access(Path(run.url), outside=False)):
        private.give_to(Path(run.url, CLAIM))  # and so are the other signs that the run is private
    # The root goes first: a kill after that leaves no run, rather than half of one.
    (run / ROOT).remove()
    for name in [name for other in others for name in other.inner_runs(run)]:
        clear(run / name, others)
        run.remove_paths(f"{name}/{path}" for path in (f"{STAGING}/", LOCK, CLAIM))
    replace_figures(run, {})
    for name in _folders(others):
        (run / name).sweep()
    # While the corpus has its manifest, the next --overwrite knows that there is more to remove.
    corpus = f"tables/{CORPUS}.json"
    run.remove_paths(sorted(files, key=lambda path: (path == corpus, path not in manifests, path)))
    write_ledger(run, Ledger(whole=True))


def tokenizer_files(run: Location) -> set[str]:
    return _TOKENIZER | read_ledger(run).under("tokenizer")


def replace_tokenizer(run: Location, files: Mapping[str, bytes]) -> None:
    """Write these files in `tokenizer/`. Another model's, which a killed command may have left, go."""
    contents = {f"tokenizer/{name}": content for name, content in files.items()}
    stale = tokenizer_files(run).difference(contents)
    run.remove_paths(stale)
    record(run, contents, instead_of=stale)
    for path, content in contents.items():
        (run / path).write_bytes(content)


def result_names(run: Location) -> list[str]:
    """List the results that have a manifest, even a damaged one."""
    names = []
    for name in manifest_names(run):
        with suppress(DamageError):
            if read_manifest(run, name) is None:
                continue
        names.append(name)
    return names


def begin_result(run: Location, name: str, folder: str) -> None:
    """Record a new draft's folder, and remove the result's files that no manifest uses.

    Those were replaced, or left by a command that failed. On a full disk this try needs their room.
    """
    file = run / f"tables/{name}.json"
    listed = read_ledger(run).under(f"tables/{name}")
    used = listed  # a damaged manifest may be of any of them
    with suppress(DamageError):
        current = read_manifest(run, name)
        if current is None and file.exists():
            raise StoreError(f"{file} was not written by bertspace, which needs that name. Move the file.")
        used = _parts(run, name) if current else set()
    unused = {path for path in listed - used if not path.startswith(f"{folder}/")}
    try:
        run.remove_paths(unused)
    except PermissionError:  # Windows keeps a file that a query has open
        unused = set()
    record(run, {*used, f"{folder}/"}, instead_of=unused)


def remove_result(run: Location, name: str) -> None:
    """Remove a result's manifest and files, if the run records it as its own."""
    if _is_recorded(run, name):
        files = _parts(run, name) | read_ledger(run).under(f"tables/{name}")
        run.remove_paths([f"tables/{name}.json", *files])
        record(run, (), instead_of=files)


def replace_figures(run: Location, figures: dict[str, bytes]) -> None:
    """Write these files in `figures/`, and remove the others that were written this way."""
    listing = run / _FIGURES
    before = _listed_figures(run)
    if figures and not before >= figures.keys():
        listing.write_bytes("\n".join(sorted(before | figures.keys())).encode())
    for name, content in figures.items():
        (run / f"figures/{name}").write_bytes(content)
    (run / "figures").remove_paths(before - figures.keys())
    if not figures:
        listing.remove()
    elif before - figures.keys():
        listing.write_bytes("\n".join(sorted(figures)).encode())


def has_figures(run: Location) -> bool:
    """Whether every figure that was written is still there."""
    return _listed_figures(run) <= set((run / "figures").names())


def _folders(others: Sequence[OtherFiles]) -> list[str]:
    return [*_FOLDERS, *(folder for other in others for folder in other.folders)]


def _listed_figures(run: Location) -> set[str]:
    listing = run / _FIGURES
    return set(listing.read_bytes().decode(errors="replace").splitlines()) if listing.exists() else set()


def _sound_header(run: Location) -> Header | None:
    with suppress(DamageError):
        return read_header(run)
    return None


def _parts(run: Location, name: str) -> set[str]:
    """Return the files that a sound manifest names in its own folder."""
    with suppress(DamageError):
        if manifest := read_manifest(run, name):
            parts = [*manifest.parts, *(state.types for state in manifest.earlier)]
            return {part.path for part in parts if part.path.startswith(f"tables/{name}/")}
    return set()


def _is_recorded(run: Location, name: str) -> bool:
    try:
        return read_manifest(run, name) is not None
    except DamageError:
        return bool(read_ledger(run).under(f"tables/{name}"))


def remove_strays(store: Store) -> None:
    """Remove the shards past the store's end, which an append that was given up has left."""
    store.location.remove_paths(list(_marked(store.location, store.files())))


def _store_files(run: Location) -> set[str]:
    header = _sound_header(run)
    known = Store(run, replace(header, aside=False)).files() if header else set()
    return known.union(_marked(run, known))


def _marked(run: Location, known: Collection[str]) -> Iterator[str]:
    """Yield the shards, with their marks, that no header tells of. Each mark vouches for its shard."""
    for name in (run / "marks").names():
        if f"marks/{name}" in known:
            continue
        file = f"store.zarr/{name.removesuffix('.json').replace('.', '/')}"
        with suppress(OSError, ValueError, KeyError, TypeError):
            if json.loads((run / f"marks/{name}").read_bytes())["size"] == (run / file).size():
                yield from (file, f"marks/{name}")

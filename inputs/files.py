"""The files that a path stands for, and names for them that do not depend on where they are kept."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError
from .text.decoding import Note
from .text.unicode import storable

# What Windows, macOS and editors leave in a folder, besides names that begin with a dot.
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")


@dataclass(frozen=True)
class CorpusFile:
    """`depth` is how many parts of the path, from the end, make the file's name."""

    path: Path
    depth: int


def list_files(path: Path, note: Note) -> list[CorpusFile]:
    """A file itself, or the visible files in and under a folder that are not empty, sorted."""
    if not os.path.isdir(path):
        if not os.path.exists(path):
            raise InputError(f"{path}: no such file or folder.")
        return [CorpusFile(path, 1)]
    files, empty = [], []
    for file in _walk(path, set()):
        if not os.path.isfile(file):
            raise InputError(f"{file}: a broken link, or not an ordinary file.")
        if os.path.getsize(file):
            files.append(CorpusFile(file, len(file.relative_to(path).parts)))
        else:
            empty.append(file.name)
    if not files:
        cause = f"holds only empty files, such as {empty[0]}" if empty else "is empty"
        raise InputError(f"{path}: the folder {cause}.")
    if empty:
        note(f"{path.name}: passed over {len(empty):,} empty file(s), such as {empty[0]}.")
    return files


def distinct_names(files: Sequence[CorpusFile]) -> list[str]:
    """Each file's name, with as many folders before it as it takes to tell it from the others."""
    parts = [Path(os.path.abspath(file.path)).parts[1:] for file in files]
    depths = [file.depth for file in files]
    while True:
        names = [storable("/".join(part[-depth:])) for part, depth in zip(parts, depths, strict=True)]
        counts = Counter(names)
        clashes = [i for i, name in enumerate(names) if counts[name] > 1 and depths[i] < len(parts[i])]
        if not clashes:
            return names
        for index in clashes:
            depths[index] += 1


def _walk(folder: Path, visited: set[str]) -> Iterator[Path]:
    # A link can lead back up the tree.
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}).") from error
    for name in names:
        if name.startswith((".", "~$")) or name.endswith("~") or name.lower() in _CLUTTER:
            continue
        if not os.path.isdir(entry := folder / name):
            yield entry
        # A run that was written inside its own corpus folder must not become part of the corpus.
        elif not os.path.isdir(entry / "store.zarr"):
            yield from _walk(entry, visited)

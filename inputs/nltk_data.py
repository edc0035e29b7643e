"""Data sets on NLTK's data path, found without the seconds that importing NLTK takes."""

import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from .download import fetch

CORPORA_URL = "https://raw.githubusercontent.com/nltk/nltk_data/550b6625bcef1f2abff2ff770a5a0d272c9c6b2a/packages/corpora"


def locate_package(name: str, sha256: str) -> Path:
    """The folder or zip file of one of NLTK's corpora: on its data path, or else downloaded."""
    for root in _data_path():
        if os.path.isdir(folder := root / "corpora" / name):
            return folder
        if os.path.isfile(archive := root / "corpora" / f"{name}.zip"):
            return archive
    try:
        return fetch(f"{CORPORA_URL}/{name}.zip", sha256, f"{name}.zip")
    except InputError as error:
        raise InputError(
            f"NLTK's corpus {name!r} is not on NLTK's data path. Run `python -m nltk.downloader {name}`, "
            f"or set NLTK_DATA to a folder that holds corpora/{name}.zip. {error}"
        ) from error


def package_files(package: Path) -> list[str]:
    """The names of a package's files, sorted."""
    try:
        return sorted(entry.name for entry in _root(package).iterdir() if entry.is_file())
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise _damaged(package, error) from error


def read_package_file(package: Path, name: str) -> bytes:
    """One file of a package."""
    try:
        return (_root(package) / name).read_bytes()
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise _damaged(package, error) from error


def _root(package: Path) -> Path | zipfile.Path:
    return package if package.is_dir() else zipfile.Path(package, f"{package.stem}/")


def _damaged(package: Path, error: Exception) -> InputError:
    return InputError(f"{package}: cannot be read ({error}). Remove it and download it again.")


def _data_path() -> Iterator[Path]:
    folders = os.environ.get("NLTK_DATA", "").split(os.pathsep)
    folders += ["~/nltk_data", *(f"{sys.prefix}/{part}nltk_data" for part in ("", "share/", "lib/"))]
    folders += [f"/usr/{part}/nltk_data" for part in ("share", "local/share", "lib", "local/lib")]
    if appdata := os.environ.get("APPDATA"):
        folders.append(f"{appdata}/nltk_data")
    return (Path(os.path.expanduser(folder)) for folder in folders if folder)

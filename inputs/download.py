"""Public data sets: downloaded once and checked against a pinned checksum, or found on NLTK's data path."""

import hashlib
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError

# A machine without a network should learn so quickly. This bounds each wait, not the whole transfer.
TIMEOUT_SECONDS = 10.0


def cache_folder() -> Path:
    """Return the folder in which downloads are kept. It need not exist yet."""
    if chosen := os.environ.get("BERTSPACE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "bertspace"


def file_sha256(path: Path) -> str:
    """Return the checksum of a file's bytes."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error


def fetch(url: str, sha256: str, name: str) -> Path:
    """Return the cached file called `name`. It is downloaded unless it is there with the right checksum."""
    target = cache_folder() / name
    cached = os.path.isfile(target)
    if cached and file_sha256(target) == sha256:
        return target
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(
            url, sha256, name, target.parent, downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        )
    except (OSError, ValueError) as error:
        damaged = " The copy in the cache has the wrong checksum." if cached else ""
        raise InputError(
            f"Could not download {name}: {str(error).partition('. ')[0]}.{damaged} "
            f"Get {url} by hand (SHA-256 {sha256}) and save it as {target}."
        ) from None
    return target


# NLTK's data sets are found here without the seconds that importing NLTK takes.


CORPORA_URL = "https://raw.githubusercontent.com/nltk/nltk_data/550b6625bcef1f2abff2ff770a5a0d272c9c6b2a/packages/corpora"


def locate_package(name: str, sha256: str) -> Path:
    """Return the folder or zip file of one of NLTK's corpora: on its data path, or else downloaded."""
    for root in _data_path():
        folder = root / "corpora" / name
        archive = root / "corpora" / f"{name}.zip"
        if os.path.isdir(folder):
            return folder
        if os.path.isfile(archive):
            return archive
    try:
        return fetch(f"{CORPORA_URL}/{name}.zip", sha256, f"{name}.zip")
    except InputError as error:
        raise InputError(
            f"NLTK's corpus {name!r} is not on NLTK's data path. Run `python -m nltk.downloader {name}`, "
            f"or set NLTK_DATA to a folder that holds corpora/{name}.zip. {error}"
        ) from error


def package_files(package: Path) -> list[str]:
    """Return the names of a package's files, sorted."""
    try:
        return sorted(entry.name for entry in _root(package).iterdir() if entry.is_file())
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise _damaged(package, error) from error


def read_package_file(package: Path, name: str) -> bytes:
    """Return the bytes of one file of a package."""
    try:
        return (_root(package) / name).read_bytes()
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise _damaged(package, error) from error


def _root(package: Path) -> Path | zipfile.Path:
    return package if package.is_dir() else zipfile.Path(package, f"{package.stem}/")


def _damaged(package: Path, error: Exception) -> InputError:
    return InputError(f"{package}: cannot be read ({error}). Remove it and download it again.")


def _data_path() -> Iterator[Path]:
    """Return the folders in which NLTK looks for its data."""
    folders = os.environ.get("NLTK_DATA", "").split(os.pathsep)
    folders += ["~/nltk_data", *(f"{sys.prefix}/{part}nltk_data" for part in ("", "share/", "lib/"))]
    folders += [f"/usr/{part}/nltk_data" for part in ("share", "local/share", "lib", "local/lib")]
    if appdata := os.environ.get("APPDATA"):
        folders.append(f"{appdata}/nltk_data")
    return (Path(os.path.expanduser(folder)) for folder in folders if folder)

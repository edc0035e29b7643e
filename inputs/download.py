"""Public data sets, downloaded once and checked against a pinned checksum."""

import hashlib
import os
from pathlib import Path

from ..errors import InputError

# A machine without a network should learn so quickly. This bounds each wait, not the whole transfer.
TIMEOUT_SECONDS = 10.0


def cache_folder() -> Path:
    """Where downloads are kept. The folder need not exist yet."""
    if own := os.environ.get("BERTSPACE_CACHE"):
        return Path(own).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "bertspace"


def file_sha256(path: Path) -> str:
    """The checksum of a file's bytes."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error


def fetch(url: str, sha256: str, name: str) -> Path:
    """The cached file called `name`, downloaded from `url` unless it is there with the right checksum."""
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

"""Public data sets, downloaded once and checked against a pinned checksum."""

import hashlib
import os
import shutil
import uuid
from pathlib import Path

from .errors import InputError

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
    problem = _download(url, sha256, target)
    if problem is None:
        return target
    damaged = " The copy in the cache has the wrong checksum." if cached else ""
    raise InputError(
        f"Could not download {name}: {problem}.{damaged} "
        f"Get {url} by hand (SHA-256 {sha256}) and save it as {target}."
    )


def _download(url: str, sha256: str, target: Path) -> str | None:
    """Replace `target` in one step, or say what went wrong."""
    # Imported here because most commands never download, and should start quickly.
    import http.client
    import urllib.request

    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply, partial.open("wb") as file:
                shutil.copyfileobj(reply, file)
            if (found := file_sha256(partial)) != sha256:
                return f"what arrived has the checksum {found}"
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except (OSError, http.client.HTTPException) as error:
        return str(error) or type(error).__name__
    return None

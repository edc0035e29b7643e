"""Opens a user's file as bytes, unpacked if it is compressed with gzip, bzip2, xz or Zstandard."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from ...errors import InputError
from .limits import Allowance

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Reddit's dumps need a window of 2 GB, which is more than Zstandard allows unasked.
_LONG_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}
# How each kind begins, and what opens it. pzstd writes a frame of its own before the first of data.
_OPENERS: dict[str, tuple[bytes, Callable[[BinaryIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d(1AY|\x17rE)", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
    "Zstandard": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", partial(zstd.open, options=_LONG_WINDOW)),
}
# A decompressor reads ahead by up to a block, which in bzip2 holds 900 kB.
_RATIO_BYTES = 1 << 22
_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|zstd)$", re.IGNORECASE)


def unpacked_name(name: str) -> str:
    """Return a file's name without the suffix of its compression: `a.csv` for `a.csv.xz`."""
    return _SUFFIX.sub("", name)


def is_compressed(path: Path) -> bool:
    """Return whether `open_bytes` unpacks this file."""
    with open_bytes(path) as file:
        return isinstance(getattr(file, "raw", None), _Unpacked)


def packing_ratio(path: Path) -> float:
    """Return how many bytes each stored byte of a file gives, judged by its beginning."""
    with open_bytes(path) as file:
        unpacked = getattr(file, "raw", None)
        if not isinstance(unpacked, _Unpacked):
            return 1.0
        size = len(file.read(_RATIO_BYTES))
        return size / unpacked.packed.tell()


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file's bytes. They show whether it is compressed, whatever it is called."""
    try:
        file = path.open("rb")
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    with file:
        if not file.seekable():
            raise InputError(f"{path}: is a pipe, but is read more than once. Save it to a file first.")
        for kind, (beginning, opener) in _OPENERS.items():
            if re.match(beginning, file.peek(8)):
                with opener(file) as stream:
                    yield io.BufferedReader(_Unpacked(stream, kind, path, file))
                return
        yield file


class _Unpacked(io.RawIOBase):
    """A decompressor's output, refused by the file's name if it is damaged or expands past the limit."""

    def __init__(self, stream: Any, kind: str, path: Path, packed: BinaryIO) -> None:
        self.packed = packed
        self._stream = stream
        self._kind = kind
        self._allowance = Allowance.for_file(path)
        # Python takes damage at the start of a later stream for the end of the file, and has no option
        # against that. Wikipedia's dumps have thousands of streams.
        stream._buffer.raw._trailing_error = ()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._checked(self._stream.seek, offset, whence)

    def readinto(self, buffer: Any) -> int:
        return self._checked(self._stream.readinto, buffer)

    def _checked(self, method: Callable[..., int], *arguments: Any) -> int:
        try:
            result = method(*arguments)
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            path = self._allowance.path
            raise InputError(f"{path}: the {self._kind} data is damaged or cut short ({error}).") from error
        self._allowance.spend(self._stream.tell() - self._allowance.spent)
        return result

"""Bytes to text: compression, encodings, and files that are not text at all."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from ..errors import InputError

Note = Callable[[str], None]

# Characters in one line or table cell. The whole Bible as one record has 4.3 million.
MAX_RECORD = 32_000_000

_BLOCK = 1 << 20
# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = (
    (rb"%PDF-", "a PDF; extract its text first"),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive (or a .docx, .xlsx or .epub); unpack it, or save it as text"),
    (rb"\xd0\xcf\x11\xe0", "a Word or Excel file; save it as text or CSV"),
    (rb"\{\\rtf", "an RTF document; save it as plain text"),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a", "compressed, and not with gzip; unpack it"),
    (rb"(?s).{257}ustar[\x00 ][0 ]", "a tar archive; unpack it"),
    (rb"PAR1[\x00-\x1f]", "a Parquet file"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image"),
)
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
# Western letters and punctuation in UTF-8. Windows-1252 text holds these byte runs only as mojibake.
_SURELY_UTF8 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_ASCII = bytes(range(128))


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """A file's bytes, unzipped if they are gzip, whatever the file is called."""
    try:
        raw = path.open("rb")
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    with raw:
        if not raw.seekable():
            raise InputError(f"{path}: is a pipe, but is read more than once. Save it to a file first.")
        if raw.peek(2)[:2] != b"\x1f\x8b":
            yield raw
            return
        try:
            with gzip.GzipFile(fileobj=raw) as unzipped:
                yield cast(BinaryIO, unzipped)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path}: the gzip data is damaged or cut short ({error}).") from error


@contextmanager
def open_text(path: Path, encoding: str | None = None, note: Note | None = None) -> Iterator[TextIO]:
    """Stream a file as text, with every kind of line end read as a newline.

    A byte that does not decode is an `InputError` with its line, never a replacement character.
    """
    codec = text_encoding(path, encoding)
    if note and encoding is None:
        note_guess(path, codec, note)
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, encoding=codec) as text:
            yield text
    except UnicodeError as error:
        raise _undecodable(path, codec) from error


def note_guess(path: Path, codec: str, note: Note) -> None:
    """Say so if the codec that `text_encoding` chose is one that the bytes cannot prove."""
    if codec == "cp1252":
        note(f"{path.name}: not UTF-8, so read as Windows-1252 (Latin-1).")


def numbered_lines(text: TextIO, path: Path) -> Iterator[tuple[int, str]]:
    """Lines with their ends, counted from 1. One over the limit is refused before it fills the memory."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD + 1), ""), 1):
        if len(line) > MAX_RECORD and not line.endswith("\n"):
            raise InputError(f"{path}, line {number}: longer than the limit of {MAX_RECORD:,} characters.")
        # Files that were joined end to end keep their byte order marks.
        yield number, line.removeprefix("\ufeff")


def first_line(path: Path, encoding: str | None = None) -> str:
    """The start of the first line that is not blank, for telling formats apart."""
    with open_text(path, encoding) as text:
        return next((line for part in iter(lambda: text.readline(4096), "") if (line := part.strip())), "")


def codec_name(encoding: str) -> str:
    """The one name of an encoding that has several."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"Unknown encoding {encoding!r}. Examples: utf-8, cp1251, shift_jis.") from error
    return codecs.lookup(encoding).name


def text_encoding(path: Path, encoding: str | None = None) -> str:
    """The codec to read a file with: by its byte order mark, else `encoding`, else by its content."""
    given = codec_name(encoding) if encoding else None
    with open_bytes(path) as raw:
        head = raw.read(4096)
    if not head:
        raise InputError(f"{path}: the file is empty.")
    for pattern, kind in _NOT_TEXT:
        if re.match(pattern, head):
            raise InputError(f"{path}: not a text file. It is {kind}.")
    for mark, codec in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return codec
    if given and given.startswith(("utf-16", "utf-32")):
        return given
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(_CONTROLS.findall(head)) > max(4, len(head) / 20):
        raise InputError(f"{path}: not a text file. It holds binary data.")
    return given or _utf8_or_western(path)


def _utf8_or_western(path: Path) -> str:
    # The first block that is not ASCII settles it for UTF-8: a bad byte after that is refused on reading.
    with open_bytes(path) as raw:
        block = next((block for block in _blocks(raw) if not block.isascii()), b"")
        try:
            codecs.getincrementaldecoder("utf-8")().decode(block, final=not raw.read(1))
            return "utf-8"
        except UnicodeDecodeError:
            pass
    size = high = as_utf8 = 0
    with open_bytes(path) as raw:
        for block in _blocks(raw):
            if _SURELY_UTF8.search(block):
                raise _undecodable(path, "utf-8")
            size += len(block)
            high += len(block.translate(None, _ASCII))
            as_utf8 += sum(map(len, _UTF8_CHARACTER.findall(block)))
    if as_utf8 >= high / 2:
        raise _undecodable(path, "utf-8")
    # Any bytes decode as Western text, but no Western language has this many accents.
    if high > max(8, size * 0.3):
        raise InputError(
            f"{path}: neither UTF-8 nor Western European text. "
            "Save it as UTF-8, or name its encoding (such as cp1251, gb18030 or shift_jis)."
        )
    return "cp1252"


def _blocks(raw: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: raw.read(_BLOCK), b"")


def _undecodable(path: Path, codec: str) -> InputError:
    decoder = codecs.getincrementaldecoder(codec)()
    line = 1
    with open_bytes(path) as raw:
        try:
            for block in _blocks(raw):
                line += decoder.decode(block).count("\n")
        except UnicodeDecodeError as error:
            line += error.object[: error.start].decode(codec, "replace").count("\n")
        except UnicodeError:
            pass
    return InputError(
        f"{path}, line {line}: bytes that are not valid {codec.removesuffix('-sig').upper()}. The file is "
        "damaged, or in another encoding, or mixes two. Repair the line, or name the file's encoding."
    )

"""Turns a file's bytes into text and lines, and refuses files that are not text at all."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Annotated

from ...errors import InputError
from ...options import Option
from .compression import open_bytes
from .limits import MAX_RECORD

Note = Callable[[str], None]
Encoding = Annotated[str | None, Option("The text encoding of your files; by default detected.", "NAME")]

# Rarer code pages must be named: as candidates, they win short Western texts by chance.
# Latin-1 must be among them, since it is what wins a tie with the code pages of DOS.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{number}" for number in (437, 850, 866, 874, 932, 949, *range(1250, 1259))),
    *("mac-roman", "iso8859-1", "iso8859-2", "iso8859-5", "iso8859-7", "koi8-r", "koi8-u"),
    *("gb18030", "big5hkscs", "euc_jis_2004"),
)
# The part of a file that chardet has not seen may have accents, or curly quotes.
_SUPERSETS = {"ascii": "utf-8", "iso8859-1": "cp1252"}
# The codecs that drop a byte order mark.
_MARKED = {"utf-8": "utf-8-sig"} | {f"utf-{n}-{end}": f"utf-{n}" for n in (16, 32) for end in ("le", "be")}
_HEAD, _BLOCK, _SAMPLE_BLOCKS = 1024, 1024, 16
# A program that writes CR LF through Windows's text mode doubles the CR.
LINE_END = re.compile(r"\r{0,3}\n|\r")
_LINE = re.compile(r"[^\r\n]*+(?:\r{0,3}\n|\r{1,3}\Z|\r)|[^\r\n]+")
_NOT_TEXT = (
    (rb"%PDF-", "a PDF; extract its text first"),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive (or a .docx, .xlsx or .epub); unpack it, or save it as text"),
    (rb"\xd0\xcf\x11\xe0", "a Word or Excel file; save it as text or CSV"),
    (rb"\{\\rtf", "an RTF document; save it as plain text"),
    (rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18", "compressed with 7-Zip, RAR or LZ4; unpack it"),
    (rb"(?s).{257}ustar[\x00 ][0 ]", "a tar archive; unpack it"),
    (rb"PAR1[\x00-\x1f]", "a Parquet file"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image"),
)


@contextmanager
def open_text(
    path: Path, encoding: str | None = None, note: Note | None = None
) -> Iterator[io.TextIOWrapper]:
    """Stream a file as text. To read it line by line, pass it to `numbered_lines`.

    A byte that does not decode is an `InputError` with its line, never a replacement character.
    """
    codec = text_encoding(path, encoding)
    if note and encoding is None:
        note_guess(path, codec, note)
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, codec) as text:
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{path}, line {_first_bad_line(path, codec)}: bytes that are not valid "
            f"{codec.removesuffix('-sig').upper()}. The file is damaged, or in another encoding, or mixes "
            "two. Repair the line, or give --encoding."
        ) from error


def note_guess(path: Path, codec: str, note: Note) -> None:
    """Say so if the codec that `text_encoding` chose is a guess, and show what it makes of the text."""
    if codec.startswith("utf"):
        return
    with open_text(path, codec) as text:
        found = (re.search(r".{0,20}[^\0-\x7f].{0,30}", part) for part in iter(lambda: text.read(4096), ""))
        example = next((match[0] for match in found if match), "")
    note(
        f"{path.name}: not UTF-8 (line {_first_bad_line(path, 'utf-8')}), so read as "
        f"{re.sub('^cp(?=125)', 'Windows-', codec)}, which is a guess: {example!r}. "
        "If that looks wrong, give --encoding, or repair the line."
    )


def numbered_lines(text: io.TextIOWrapper, path: Path, *, exact: bool = False) -> Iterator[tuple[int, str]]:
    """Yield the lines of a text that has just been opened, counted from 1, each ending in a newline.

    With `exact`, a line keeps its own end and any byte order mark, which files that were joined have.
    A line over the limit is refused before it fills memory.
    """
    text.reconfigure(newline="")
    number = 0
    rest = ""
    while (block := text.read(max(8192, min(len(rest), MAX_RECORD // 8)))) or rest:
        lines = _LINE.findall(rest + block)
        # The last line may go on in the next block.
        rest = lines.pop() if block and len(lines[-1]) < MAX_RECORD + 5 else ""
        for line in lines:
            number += 1
            content = line.rstrip("\r\n")
            if len(content) > MAX_RECORD:
                limit = f"longer than the limit of {MAX_RECORD:,} characters"
                raise InputError(f"{path}, line {number}: {limit}.")
            end = "" if content == line else "\n"
            yield number, line if exact else content.removeprefix("\ufeff") + end


def first_characters(path: Path, encoding: str | None, characters: int) -> str:
    """Return the first characters of a file, with every kind of line end as a newline."""
    with open_text(path, encoding) as text:
        text.reconfigure(newline="")
        return with_newlines(text.read(4 * characters))[:characters]


def with_newlines(text: str) -> str:
    """Return a text with every kind of line end as a newline."""
    return LINE_END.sub("\n", text) if "\r" in text else text


def first_line(path: Path, encoding: str | None = None) -> str:
    """Return the start of the first line that is not blank."""
    with open_text(path, encoding) as text:
        return next((line for part in iter(lambda: text.readline(4096), "") if (line := part.strip())), "")


def codec_name(encoding: str) -> str:
    """Return Python's one name for an encoding that has several, or refuse an unknown one."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"Unknown encoding {encoding!r}. Examples: utf-8, cp1251, shift_jis.") from error
    return codecs.lookup(encoding).name


def text_encoding(path: Path, encoding: str | None = None) -> str:
    """Return the codec to read a file with: `encoding`, or else chardet's. Refuse a file that is not text."""
    given = codec_name(encoding) if encoding else None
    with open_bytes(path) as raw:
        head = raw.read(_HEAD)
    if not head:
        raise InputError(f"{path}: the file is empty.")
    for pattern, kind in _NOT_TEXT:
        if re.match(pattern, head):
            raise InputError(f"{path}: not a text file. It is {kind}.")
    if given:
        return _MARKED[given] if given in _MARKED and head.startswith("\ufeff".encode(given)) else given
    status = path.stat()
    return _detected(path, head, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=256)
def _detected(path: Path, head: bytes, version: object) -> str:
    """Ask chardet for a file's codec. `version` only keeps a changed file from getting the cached answer."""
    import chardet

    # A file may not fit in memory, and its first accent may come late. Plain ASCII tells chardet nothing,
    # unless it has the zeros of UTF-16.
    def telling(data: bytes) -> bool:
        return not data.isascii() or b"\0" in head

    with open_bytes(path) as raw:
        stretches = (part for part in iter(lambda: raw.read(256 * _BLOCK), b"") if telling(part))
        blocks = (part[at : at + _BLOCK] for part in stretches for at in range(0, len(part), _BLOCK))
        sample = b"".join(islice((block for block in blocks if telling(block)), _SAMPLE_BLOCKS))
    codec = chardet.detect(sample, include_encodings=_CANDIDATES)["encoding"]
    if codec is None:
        raise InputError(f"{path}: not a text file. It holds binary data.")
    name = codec_name(codec)
    return _SUPERSETS.get(name, name)


def _first_bad_line(path: Path, codec: str) -> int:
    """Return the number of the first line that a codec cannot decode."""
    decoder = codecs.getincrementaldecoder(codec)()
    line = 1
    with open_bytes(path) as raw:
        try:
            while block := raw.read(1 << 16):
                line += decoder.decode(block).count("\n")
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(codec, "replace")
            line += before.count("\n") or before.count("\r")
        except UnicodeError:
            pass
    return line

"""Which reader a corpus file gets."""

from functools import partial
from pathlib import Path

from .decoding import text_encoding
from .documents import ReadOptions, Source
from .download import file_sha256
from .languages import find_language
from .plain_text import read_lines, read_text

FORMATS = ("auto", "text", "lines")


def file_source(path: Path, name: str, options: ReadOptions) -> Source:
    """Check a file as far as that is cheap."""
    settings = {"format": "lines", "encoding": text_encoding(path, options.encoding)}
    read = read_lines
    if options.format != "lines":
        settings |= {"format": "text", "language": find_language(options.language).name}
        read = read_text
    return Source(name, settings, partial(file_sha256, path), partial(read, path, name, options))

"""Takes a few short excerpts from a large corpus, from which the size of the whole can be estimated.

An excerpt is copied to a file of its own and read like any other, so that markup is not taken for text.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..text.compression import is_compressed, open_bytes, packing_ratio, unpacked_name
from .corpus import Corpus, CorpusPart, Heading, Item, Remark, size_of
from .documents import Source
from .formats import file_source

PLACES = 16
_EXCERPT_BYTES = 1 << 15
# Markup can have a long head without any text.
_HEAD_BYTES = 1 << 20
_LONGEST_LINE = 1 << 20
# These can be read from any line on.
_BY_LINES = ("text", "lines", "jsonl")


@dataclass(frozen=True)
class Excerpt:
    """Some `items` of a corpus, and how many `times` as much lies in the `places` that they stand for.

    One that is `from_head` is the beginning of a file that cannot be entered elsewhere, and may be unlike it.
    """

    items: list[Item]
    times: float
    places: int
    from_head: bool


def excerpts(corpus: Corpus, scratch: Path) -> Iterator[Excerpt]:
    """Yield excerpts for PLACES places, which are spread evenly over the stored bytes of the corpus.

    A place that cannot be tried gives an excerpt without items. The folder `scratch` holds the copies.
    """
    ends = np.cumsum([source.size for source in corpus.sources])
    stride = float(ends[-1]) / PLACES
    places = (np.arange(PLACES) + 0.5) * stride
    numbers = np.searchsorted(ends, places, side="right")
    for number, count in Counter(numbers.tolist()).items():
        source = corpus.sources[number]
        if _can_be_entered(source):
            for offset in places[numbers == number] - (ends[number] - source.size):
                items, stored = _lines_at(source, int(offset), scratch)
                yield Excerpt(items, stride / stored, 1, from_head=False)
        else:
            # Many files are tried less far than a single one.
            items, stored = _head(source, _HEAD_BYTES * max(count, PLACES // 8) // PLACES, scratch)
            yield Excerpt(items, count * stride / stored, count, from_head=stored < source.size)


def _can_be_entered(source: Source) -> bool:
    is_wide = source.settings.get("encoding", "").startswith(("utf-16", "utf-32"))
    if not source.origin or source.settings["format"] not in _BY_LINES or is_wide:
        return False
    return source.size > 2 * _EXCERPT_BYTES and not is_compressed(source.origin[0])


def _lines_at(source: Source, offset: int, scratch: Path) -> tuple[list[Item], float]:
    """Return the items of some whole lines that follow an offset, and the bytes that those take."""
    assert source.origin
    with open_bytes(source.origin[0]) as file:
        file.seek(min(offset, source.size - _EXCERPT_BYTES))
        file.readline(_LONGEST_LINE)
        content = file.read(_EXCERPT_BYTES) + file.readline(_LONGEST_LINE)
    return _items_of_copy(source, content, scratch), max(1, len(content))


def _head(source: Source, size: int, scratch: Path) -> tuple[list[Item], float]:
    """Return the items in about the first `size` bytes of a source, and the stored bytes that those take."""
    if not source.origin or source.settings["format"] == "excel":
        return [], source.size
    path = source.origin[0]
    if source.settings["format"] == "parquet":
        return ([], source.size) if is_compressed(path) else _first_rows(source, path, size)
    with open_bytes(path) as file:
        content = file.read(size) + file.readline(_LONGEST_LINE)
        if not file.read(1):
            return _items_of_copy(source, content, scratch), source.size
    stored = len(content) / packing_ratio(path)
    if source.settings["format"] == "xml":
        content = _closed(content)
        source = replace(source, settings=source.settings | {"encoding": "utf-8"})
    elif source.settings["format"] == "csv":
        content = _whole_rows(content)
    return _items_of_copy(source, content, scratch), stored


def _closed(head: bytes) -> bytes:
    """Close the elements that are open at the end of an XML file's head."""
    from lxml import etree

    parser = etree.XMLParser(recover=True, resolve_entities=False, load_dtd=False, no_network=True)
    try:
        root = etree.fromstring(head, parser)
    except etree.XMLSyntaxError:
        return b""
    return b"" if root is None else etree.tostring(root, encoding="utf-8")


def _whole_rows(head: bytes) -> bytes:
    """Drop the last lines of a table's head, if they end within a quoted cell."""
    lines = head.splitlines(keepends=True)
    outside_quotes = np.flatnonzero(np.cumsum([line.count(b'"') for line in lines]) % 2 == 0)
    return b"".join(lines[: max(outside_quotes, default=0) + 1])


def _first_rows(source: Source, path: Path, size: int) -> tuple[list[Item], float]:
    """Return a Parquet file's first rows, with their share of its bytes."""
    import pyarrow.parquet as pq

    items: list[Item] = []
    for item in CorpusPart("", [source]).items():
        if isinstance(item, Heading) and size <= 0:
            rows = sum(isinstance(taken, Heading) for taken in items)
            with path.open("rb") as file:
                return items, source.size * rows / pq.read_metadata(file).num_rows
        items.append(item)
        size -= size_of(item)
    return items, source.size


def _items_of_copy(source: Source, content: bytes, scratch: Path) -> list[Item]:
    """Read some bytes as their source is read, up to where the cut has broken them."""
    assert source.origin
    path, options = source.origin
    copy = scratch / unpacked_name(path.name)
    copy.write_bytes(content)
    settled = {name: source.settings.get(name) for name in ("format", "encoding", "text_column")}
    try:
        copied = file_source(copy, source.name, replace(options, **settled))  # type: ignore[arg-type]
    except InputError:
        return []
    return [item for item in CorpusPart("", [copied]).items() if not isinstance(item, Remark)]

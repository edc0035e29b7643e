"""A corpus cut into parts, each of which can be read on without the others."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from gzip import GzipFile

from ...errors import InputError
from ..text.decoding import open_bytes
from .corpus import Corpus, documents_of
from .documents import Sentence, Source
from .prose.running_text import RunningText

# What an item costs beside its text, in characters.
OVERHEAD = 32
# Parsing these is much of the work and little of the file is text, so a file of several parts' size is one.
_PARSED = dict.fromkeys(("conllu", "vrt", "xml", "html"), 16)
_PACKED = ("parquet", "excel")


@dataclass(frozen=True)
class Heading:
    """A document without its sentences. `metadata` is JSON."""

    name: str
    metadata: str
    file: str


@dataclass(frozen=True)
class Remark:
    """A reader's note. One that `refuses` its file is the last item."""

    text: str
    file: str
    refuses: bool = False


Item = Heading | Sentence | Remark


@dataclass(frozen=True)
class CorpusPart:
    """Two parts with the same `place` have the same content."""

    place: str
    contents: list[Item | RunningText | Source]

    def items(self) -> Iterator[Item]:
        try:
            for content in self.contents:
                for item in _streamed(content) if isinstance(content, Source) else [content]:
                    yield from item if isinstance(item, RunningText) else [item]
        except InputError as error:
            yield Remark(str(error), "", refuses=True)


def cut_corpus(corpus: Corpus, size: int, *, whole_files: bool) -> Iterator[CorpusPart]:
    """Parts of about `size` characters. With `whole_files`, a small file is left for its part to open."""
    contents: list[Item | RunningText | Source] = []
    firsts: dict[str, int] = {}
    filled = 0

    def part() -> CorpusPart:
        return CorpusPart(json.dumps([size, whole_files, firsts, len(contents)]), contents)

    try:
        for source, identity in zip(corpus.sources, corpus.identities, strict=True):
            for at, item in enumerate(
                [source] if whole_files and _small(source, size) else _streamed(source)
            ):
                firsts.setdefault(identity, at)
                contents.append(item)
                if (filled := filled + _size(item) + OVERHEAD) >= size:
                    yield part()
                    contents, firsts, filled = [], {}, 0
    except InputError as error:
        contents.append(Remark(str(error), "", refuses=True))
    if contents:
        yield part()


def _small(source: Source, size: int) -> bool:
    """A compressed file may hold any amount."""
    format = source.settings["format"]
    if not source.origin or format in _PACKED or source.size > size * _PARSED.get(format, 1):
        return False
    with open_bytes(source.origin[0]) as file:
        return not isinstance(file, GzipFile)


def _streamed(source: Source) -> Iterator[Item | RunningText]:
    remarks: list[Remark] = []

    def read() -> Iterator[Item | RunningText]:
        for document in documents_of(source, lambda text: remarks.append(Remark(text, source.name))):
            yield Heading(document.name, json.dumps(document.metadata, ensure_ascii=False), source.name)
            text = document.sentences
            yield from text.blocks() if isinstance(text, RunningText) else text

    for item in read():
        yield from remarks
        remarks.clear()
        yield item
    yield from remarks


def _size(item: Item | RunningText | Source) -> int:
    if isinstance(item, RunningText):
        return sum(map(len, item.lines))
    return item.size if isinstance(item, Source) else size_of(item)


def size_of(item: Item) -> int:
    if isinstance(item, Sentence):
        return len(item.text) + OVERHEAD * len(item.annotations)
    return len(item.metadata if isinstance(item, Heading) else item.text)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    batch, filled = list[Item](), 0
    for item in items:
        batch.append(item)
        if (filled := filled + size_of(item) + OVERHEAD) >= size:
            yield batch
            batch, filled = [], 0
    yield batch

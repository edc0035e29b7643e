"""A corpus that has been found and checked: its fingerprint, and its documents as a stream or in parts."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from gzip import GzipFile
from typing import Any, TypeVar

from ...errors import InputError
from ...wording import counted, storable
from ..text.decoding import Note, open_bytes
from .documents import WARNING, Document, Sentence, Source
from .splitter import SPLITTER_VERSION, RunningText

MAX_NOTES = 20
# A note that differs only in the file's name is shown this often.
_ALIKE = 3


class Log:
    def __init__(self) -> None:
        self.files: dict[str, list[str]] = defaultdict(list)
        self.warnings: list[str] = []
        self._alike, self._shown, self._hidden = Counter[str](), Counter[bool](), Counter[bool]()

    def tell(self, note: Note, file: str, message: str) -> None:
        """`file` is empty for a remark on the whole corpus."""
        message, warns, bare = storable(message), message.startswith(WARNING), file.rpartition("/")[2]
        self._alike[kind := message.replace(bare, "")] += 1
        if file not in message:  # a reader knows its file by the bare name, which others may have too
            message = message.replace(bare, file, 1)
        if len(self.files[file]) < MAX_NOTES or warns:
            self.files[file].append(message)
        if self._shown[warns] < MAX_NOTES and (warns or self._alike[kind] <= _ALIKE):
            self._shown[warns] += 1
            note(message)
            self.warnings += [message] * warns
        else:
            self._hidden[warns] += 1

    def close(self, note: Note) -> None:
        for warns, count in self._hidden.items():
            more = f"{WARNING} {counted(count, 'more warning')}" if warns else counted(count, "more note")
            note(message := f"{more} on the corpus cannot be shown here. The table `files` has each file's.")
            self.warnings += [message] * warns


Text = TypeVar("Text", str, Sentence)

# Raise it with any change to a reader that gives a file other documents, sentences or words.
READER_VERSION = 2
_FILES_NAMED = 5


@dataclass(frozen=True)
class Corpus:
    """`names` is what the user asked for, without the folders above it; `arguments` has them."""

    names: tuple[str, ...]
    sources: tuple[Source, ...]
    remarks: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()

    @cached_property
    def checksums(self) -> list[str]:
        return [source.sha256() for source in self.sources]

    @cached_property
    def identities(self) -> list[str]:
        """Each source's changes with its content, its name and the way it is read, but not with its path."""
        return [
            _digest([one.name, one.settings, one.metadata, checksum, SPLITTER_VERSION, READER_VERSION])
            for one, checksum in zip(self.sources, self.checksums, strict=True)
        ]

    @property
    def fingerprint(self) -> str:
        return self.fingerprint_after("")

    def fingerprint_after(self, fingerprint: str) -> str:
        """Of another corpus followed by this one. It is the same as if the two were given at once."""
        for identity in self.identities:
            fingerprint = _digest([fingerprint, identity])
        return fingerprint

    @cached_property
    def content(self) -> str:
        """As `fingerprint`, without the way of reading, which a later release may better."""
        return self.digest([source.metadata for source in self.sources])

    def digest(self, details: Iterable[Any], **versions: int) -> str:
        names = [source.name for source in self.sources]
        return _digest({**versions, "sources": list(zip(names, details, self.checksums, strict=True))})

    def formats(self) -> list[str]:
        """Which format each file is read as, in words."""
        files = defaultdict(list)
        for source in self.sources:
            files[source.settings["format"]].append(source.name)
        return [f"{format}: {some_of(names)}" for format, names in files.items()]

    def documents(self, note: Note, log: Log | None = None) -> Iterator[Document]:
        """Stream the documents. `note` hears the first few of what was cut, guessed or skipped."""
        log = log or Log()
        for remark in self.remarks:
            log.tell(note, "", remark)
        for source in self.sources:
            yield from documents_of(source, partial(log.tell, note, source.name))
        log.close(note)


def some_of(names: Iterable[str], most: int = _FILES_NAMED) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def documents_of(source: Source, note: Note) -> Iterator[Document]:
    """With the file's name and metadata. A file that gives nothing is never passed over in silence."""
    found, replaced = False, set[str]()

    def watched(texts: Iterable[Text]) -> Iterator[Text]:
        nonlocal found
        for one in texts:
            text = one if isinstance(one, str) else one.text
            found = found or any(map(str.isprintable, text.replace(" ", "")))
            yield one

    for document in source.documents(note):
        own = document.metadata
        given = {key: one for key, one in source.metadata.items() if one is not None or key not in own}
        replaced |= {key for key, one in given.items() if own.get(key) not in (None, one)}
        text = document.sentences
        text = replace(text, lines=watched(text.lines)) if isinstance(text, RunningText) else watched(text)
        yield Document(document.name, own | given, text, source.name)
    if replaced:
        note(f"{source.name}: --metadata replaces its own {', '.join(sorted(replaced))}.")
    if not found:
        note(f"{WARNING} {source.name} has no sentence when it is read as {source.settings['format']}.")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


# Cutting a corpus into parts, each of which a worker can read without the others.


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

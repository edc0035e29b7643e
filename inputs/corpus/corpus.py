"""A corpus that has been found and checked: its fingerprint, and its documents as a stream or in parts."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from ...errors import InputError
from ...wording import counted, storable
from ..text.compression import is_compressed
from ..text.decoding import Note
from .documents import WARNING, Document, Sentence, Source
from .splitter import SPLITTER_VERSION, RunningText

MAX_NOTES = 20
# A note that differs only in the file's name is shown this often.
_ALIKE = 3


class Log:
    """Keeps the readers' notes for each file, and shows the user the first of them."""

    def __init__(self) -> None:
        self.files: dict[str, list[str]] = defaultdict(list)
        self.warnings: list[str] = []
        self._alike = Counter[str]()
        # These two count warnings (True) apart from other notes (False).
        self._shown = Counter[bool]()
        self._hidden = Counter[bool]()

    def tell(self, note: Note, file: str, message: str) -> None:
        """Keep a message, and pass it to `note` unless enough have been shown.

        `file` is empty for a remark on the whole corpus.
        """
        warns = message.startswith(WARNING)
        message = storable(message)
        bare = file.rpartition("/")[2]
        kind = message.replace(bare, "")
        self._alike[kind] += 1
        if file not in message:  # a reader knows its file by the bare name, which others may have too
            message = message.replace(bare, file, 1)
        if len(self.files[file]) < MAX_NOTES or warns:
            self.files[file].append(message)
        if self._shown[warns] < MAX_NOTES and (warns or self._alike[kind] <= _ALIKE):
            self._shown[warns] += 1
            note(message)
            if warns:
                self.warnings.append(message)
        else:
            self._hidden[warns] += 1

    def close(self, note: Note) -> None:
        """Say how many notes and warnings were not shown."""
        for warns, count in self._hidden.items():
            more = f"{WARNING} {counted(count, 'more warning')}" if warns else counted(count, "more note")
            message = f"{more} on the corpus cannot be shown here. The table `files` has each file's."
            note(message)
            if warns:
                self.warnings.append(message)


Text = TypeVar("Text", str, Sentence)

# Raise it with any change to a reader that gives a file other documents, sentences or words.
READER_VERSION = 4
_FILES_NAMED = 5


@dataclass(frozen=True)
class Corpus:
    """The sources of a corpus, checked but not read yet.

    `names` is what the user asked for, without the folders above it, and `arguments` has the whole paths.
    `remarks` are notes on the corpus as a whole.
    """

    names: tuple[str, ...]
    sources: tuple[Source, ...]
    remarks: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()

    @cached_property
    def checksums(self) -> list[str]:
        return [source.sha256() for source in self.sources]

    @cached_property
    def identities(self) -> list[str]:
        """A checksum for each source: of its content, its name and the way it is read, but not its path."""
        versions = [SPLITTER_VERSION, READER_VERSION]
        return [
            _digest([source.name, source.settings, source.metadata, checksum, *versions])
            for source, checksum in zip(self.sources, self.checksums, strict=True)
        ]

    @property
    def fingerprint(self) -> str:
        """A checksum of all the sources, by which a run knows its corpus again."""
        return self.fingerprint_after("")

    def fingerprint_after(self, fingerprint: str) -> str:
        """Return the fingerprint of another corpus followed by this one, as if both were given at once."""
        for identity in self.identities:
            fingerprint = _digest([fingerprint, identity])
        return fingerprint

    @cached_property
    def content(self) -> str:
        """A checksum like `fingerprint`, but without the way of reading, which a release may improve."""
        return self.digest([source.metadata for source in self.sources])

    def digest(self, details: Iterable[Any], **versions: int) -> str:
        names = [source.name for source in self.sources]
        return _digest({**versions, "sources": list(zip(names, details, self.checksums, strict=True))})

    def formats(self) -> list[str]:
        """Return a line for each format, which names the files that are read as it."""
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
    """List the first few names for a message, and say how many more there are."""
    names = list(names)
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def documents_of(source: Source, note: Note) -> Iterator[Document]:
    """Stream a source's documents, with the file's name and metadata. Warn if it gives no sentence."""
    found = False
    replaced: set[str] = set()

    def watched(texts: Iterable[Text]) -> Iterator[Text]:
        nonlocal found
        for item in texts:
            text = item if isinstance(item, str) else item.text
            found = found or any(map(str.isprintable, text.replace(" ", "")))
            yield item

    for document in source.documents(note):
        recorded = document.metadata
        given = {
            key: value for key, value in source.metadata.items() if value is not None or key not in recorded
        }
        replaced |= {key for key, value in given.items() if recorded.get(key) not in (None, value)}
        text = document.sentences
        text = replace(text, lines=watched(text.lines)) if isinstance(text, RunningText) else watched(text)
        yield Document(document.name, recorded | given, text, source.name)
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
    """The start of a document, without its sentences. `metadata` is JSON."""

    name: str
    metadata: str
    file: str


@dataclass(frozen=True)
class Remark:
    """A reader's note. A remark that `refuses` its file is the last item of a corpus."""

    text: str
    file: str
    refuses: bool = False


Item = Heading | Sentence | Remark
Batched = TypeVar("Batched", bound=Item | RunningText)


@dataclass(frozen=True)
class CorpusPart:
    """A stretch of a corpus that one task reads. Two parts with the same `place` have the same content."""

    place: str
    contents: list[Item | RunningText | Source]

    def items(self) -> Iterator[Item]:
        """Stream the headings, sentences and remarks. Files are opened, and running text is split, here."""
        try:
            for item in self.unsplit():
                if isinstance(item, RunningText):
                    yield from item
                else:
                    yield item
        except InputError as error:
            yield Remark(str(error), "", refuses=True)

    def unsplit(self) -> Iterator[Item | RunningText]:
        """Stream the items as `items` does, but leave running text in blocks of lines."""
        try:
            for content in self.contents:
                yield from _streamed(content) if isinstance(content, Source) else [content]
        except InputError as error:
            yield Remark(str(error), "", refuses=True)


def cut_corpus(corpus: Corpus, size: int, *, whole_files: bool, largest: int = 0) -> Iterator[CorpusPart]:
    """Yield parts of about `size` characters.

    With `whole_files`, a small file is left for its part to open. A caller that streams its parts may allow
    any file of up to `largest` bytes.
    """
    contents: list[Item | RunningText | Source] = []
    firsts: dict[str, int] = {}
    filled = 0

    def part() -> CorpusPart:
        return CorpusPart(json.dumps([size, whole_files, firsts, len(contents)]), contents)

    try:
        for source, identity in zip(corpus.sources, corpus.identities, strict=True):
            left_whole = whole_files and (_small(source, size) or (source.origin and source.size < largest))
            for at, item in enumerate([source] if left_whole else _streamed(source)):
                firsts.setdefault(identity, at)
                contents.append(item)
                filled += _size(item) + OVERHEAD
                if filled >= size:
                    yield part()
                    contents, firsts, filled = [], {}, 0
    except InputError as error:
        contents.append(Remark(str(error), "", refuses=True))
    if contents:
        yield part()


def _small(source: Source, size: int) -> bool:
    """Return whether a file is surely small enough for one part. A compressed file may hold any amount."""
    format = source.settings["format"]
    if not source.origin or format in _PACKED or source.size > size * _PARSED.get(format, 1):
        return False
    return not is_compressed(source.origin[0])


def _streamed(source: Source) -> Iterator[Item | RunningText]:
    """Stream a source's items, each after the remarks that were made while it was read."""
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
    """Return about how many characters an item holds."""
    if isinstance(item, Sentence):
        return len(item.text) + OVERHEAD * len(item.annotations)
    return len(item.metadata if isinstance(item, Heading) else item.text)


def batches(items: Iterable[Batched], size: int) -> Iterator[list[Batched]]:
    """Group items into lists of about `size` characters. The last list may be empty."""
    batch, filled = list[Batched](), 0
    for item in items:
        batch.append(item)
        filled += _size(item) + OVERHEAD
        if filled >= size:
            yield batch
            batch, filled = [], 0
    yield batch

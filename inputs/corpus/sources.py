"""A corpus, from the names that a user gives.

corpus = open_corpus(["gutenberg:carroll-alice.txt", "letters/"], ReadOptions())
for document in corpus.documents(note=print):
    for sentence in document.sentences:
        print(document.name, sentence.text)
"""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ..errors import InputError
from ..files import CorpusFile, distinct_names, list_files
from ..text.decoding import Note, codec_name
from ..text.unicode import clean, storable
from .documents import Document, ReadOptions, Sentence, Source, within_limit
from .formats import TABLE_FORMATS, file_source
from .languages import find_language
from .nltk_gutenberg import gutenberg_sources
from .splitter import SPLITTER_VERSION

SAMPLE = Path(__file__).parents[1] / "data" / "sample.txt"
MAX_NOTES = 20
# With a suffix, or with a slash and no space.
_PATH_LIKE = re.compile(r".*\.[A-Za-z]\w*|\S*/\S*")
_BUILT_IN = ("sample", "gutenberg")


@dataclass(frozen=True)
class Corpus:
    """`names` is what the user asked for, without the folders above it."""

    names: tuple[str, ...]
    sources: tuple[Source, ...]
    remarks: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the content, the documents' names and the way they are read, but not with paths."""
        sources = [[source.name, source.settings, source.sha256()] for source in self.sources]
        identity = json.dumps({"splitter": SPLITTER_VERSION, "sources": sources}, sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()

    def documents(self, note: Note) -> Iterator[Document]:
        """Stream the documents. `note` hears what was cut, guessed or skipped."""
        count = 0

        def capped(message: str) -> None:
            nonlocal count
            count += 1
            if count <= MAX_NOTES:
                note(storable(message))

        for remark in self.remarks:
            capped(remark)
        for source in self.sources:
            yield from source.documents(capped)
        if count > MAX_NOTES:
            note(f"{count - MAX_NOTES:,} more note(s) on the corpus are not shown.")


def open_corpus(corpus: Sequence[str], options: ReadOptions) -> Corpus:
    """Files, folders, `gutenberg`, `gutenberg:FILEID` or `sample`, checked as far as that is cheap."""
    if options.encoding:
        codec_name(options.encoding)
    language = find_language(options.language)
    names: list[str] = []
    remarks: list[str] = []
    members: dict[str, Source | CorpusFile] = {}
    for given in corpus or ["sample"]:
        found: dict[str, Source | CorpusFile]
        if given == "sample":
            found = {given: file_source(SAMPLE, SAMPLE.name, ReadOptions(language=language.name))}
        elif given == "gutenberg" or given.startswith("gutenberg:"):
            books = gutenberg_sources(given.partition(":")[2] if ":" in given else None, language)
            found = {f"gutenberg:{book.name}": book for book in books}
        else:
            found = _files(given, remarks.append)
        built_in = isinstance(next(iter(found.values())), Source)
        if built_in and corpus and os.path.exists(given):
            remarks.append(f"{given} is the built-in corpus. For your own of that name, write ./{given}.")
        if repeats := len(found.keys() & members.keys()):
            remarks.append(f"{given}: {repeats:,} file(s) were named before, and are read once.")
        if repeats < len(found):
            own = storable(Path(os.path.abspath(given)).name)
            names.append(given if built_in else "./" * (own.partition(":")[0] in _BUILT_IN) + own)
        members |= {key: member for key, member in found.items() if key not in members}
    sources = _sources(list(members.values()), options)
    formats = Counter(source.settings["format"] for source in sources)
    if options.text_column and not formats.keys() & TABLE_FORMATS:
        raise InputError(
            f"--text-column is for tables, but {sources[0].name} is read as {sources[0].settings['format']}. "
            f"Leave it out, or give --format {' or '.join(TABLE_FORMATS)}."
        )
    if len(formats) > 1:
        counts = ", ".join(f"{count:,} as {name}" for name, count in formats.items())
        remarks.append(f"The corpus mixes formats. Its files are read {counts}.")
    return Corpus(tuple(names), sources, tuple(remarks))


def corpus_of(name: str, sentences: Sequence[str]) -> Corpus:
    """One document, in which each string is exactly one sentence, even an empty one."""
    texts = tuple(within_limit(clean(text), f"{name}, sentence {n}") for n, text in enumerate(sentences, 1))
    source = Source(name, {"format": "sentences"}, partial(_sha256, texts), partial(_listed, name, texts))
    return Corpus((name,), (source,))


def _files(given: str, note: Note) -> dict[str, Source | CorpusFile]:
    if not given.strip():
        raise InputError("A corpus name is empty.")
    if not os.path.exists(os.path.expanduser(given)) and not _PATH_LIKE.fullmatch(given):
        raise InputError(
            f"{given[:200]}: no such file or folder. To embed the text itself from Python, pass it as texts=."
        )
    if "://" in given and not os.path.exists(given):
        raise InputError(f"{given}: a corpus is read from local files. Download it first.")
    files = list_files(Path(os.path.expanduser(given)), note)
    return {os.path.realpath(file.path): file for file in files}


def _sources(members: list[Source | CorpusFile], options: ReadOptions) -> tuple[Source, ...]:
    names = iter(distinct_names([member for member in members if isinstance(member, CorpusFile)]))
    return tuple(
        member if isinstance(member, Source) else file_source(member.path, next(names), options)
        for member in members
    )


def _sha256(texts: tuple[str, ...]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _listed(name: str, texts: tuple[str, ...], note: Note) -> Iterator[Document]:
    yield Document(name, {}, [Sentence(text) for text in texts])

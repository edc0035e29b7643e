"""A corpus, from the names that a user gives.

corpus = open_corpus(["gutenberg:carroll-alice.txt", "letters/"], ReadOptions())
for document in corpus.documents(note=print):
    for sentence in document.sentences:
        print(document.name, sentence.text)
"""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ...errors import InputError
from ...wording import clean, counted, storable
from ..download import file_sha256
from ..files import CorpusFile, distinct_names, list_files
from ..text.decoding import Note, codec_name
from .corpus import Corpus, some_of
from .documents import Document, ReadOptions, Sentence, Source, within_limit
from .file_metadata import with_metadata
from .formats import RECORDS, TOKEN_FORMATS, file_source
from .nltk_gutenberg import gutenberg_sources
from .prose.languages import find_language

SAMPLE = Path(__file__).parents[1] / "data" / "sample.txt"
# With a suffix, or with a slash and no space.
_PATH_LIKE = re.compile(r".*\.[A-Za-z]\w*|\S*/\S*")
_BUILT_IN = ("sample", "gutenberg")
_MOST_NAMES = 50


def open_corpus(corpus: Sequence[str], options: ReadOptions, *, keep_refused: bool = False) -> Corpus:
    """Files, folders, patterns, `gutenberg`, `gutenberg:FILEID` or `sample`, checked as far as that is cheap.

    With `keep_refused`, a file that cannot be read is refused only when it is reached.
    """
    if options.encoding:
        codec_name(options.encoding)
    language = find_language(options.language)
    names: list[str] = []
    arguments: list[str] = []
    remarks: list[str] = []
    members: dict[str, Source | CorpusFile] = {}
    table = Path(os.path.expanduser(options.metadata)) if options.metadata else None
    for given in (name for pattern in corpus or ["sample"] for name in _expanded(pattern)):
        found: dict[str, Source | CorpusFile]
        if given == "sample":
            found = {given: file_source(SAMPLE, SAMPLE.name, ReadOptions(language=language.name))}
        elif given == "gutenberg" or given.startswith("gutenberg:"):
            books = gutenberg_sources(given.partition(":")[2] if ":" in given else None, language)
            found = {f"gutenberg:{book.name}": book for book in books}
        else:
            found = _files(given, options, remarks.append)
        built_in = isinstance(next(iter(found.values())), Source)
        if built_in and corpus and os.path.exists(given):
            remarks.append(f"{given} is the built-in corpus. For your own of that name, write ./{given}.")
        if repeats := sum(key in members for key in found):
            remarks.append(
                f"{given}: {counted(repeats, 'file was', 'files were')} named before. Each is read once."
            )
        if repeats < len(found):
            arguments.append(given if built_in else os.path.abspath(os.path.expanduser(given)))
            own = storable(os.path.basename(arguments[-1]))
            names.append(given if built_in else "./" * (own.partition(":")[0] in _BUILT_IN) + own)
        members |= {key: member for key, member in found.items() if key not in members}
    if table and members.pop(os.path.realpath(table), None) and not members:
        raise InputError(f"{table}: is the table of --metadata, and the corpus has no other file.")
    sources = _sources(list(members.values()), options, keep_refused)
    if not keep_refused:
        _refuse_idle_options(sources, options, arguments)
    if table:
        sources = with_metadata(sources, table, options, remarks.append)
    names = names if len(names) <= _MOST_NAMES else [some_of(names)]
    return Corpus(tuple(names), tuple(sources), tuple(remarks), tuple(arguments))


def corpus_of(name: str, sentences: Sequence[str]) -> Corpus:
    """One document, in which each string is exactly one sentence, even an empty one."""
    texts = tuple(within_limit(clean(text), f"{name}, sentence {n}") for n, text in enumerate(sentences, 1))
    source = Source(name, {"format": "sentences"}, partial(_sha256, texts), partial(_listed, name, texts))
    return Corpus((name,), (source,))


def _expanded(given: str) -> list[str]:
    """As a shell would, which Python, a form and Windows do not."""
    pattern = os.path.expanduser(given)
    if os.path.exists(pattern) or not re.search(r"[*?[]", given) or not _PATH_LIKE.fullmatch(given):
        return [given]
    found = sorted(glob.glob(pattern, recursive=True))
    # `**` finds the folders and also all that is in them.
    found = [one for one in found if os.path.isfile(one)] if "**" in given else found
    if not found:
        raise InputError(f"{given[:200]}: no such file or folder, and none matches it as a pattern.")
    return [f"./{one}" if one.partition(":")[0] in _BUILT_IN else one for one in found]


def _files(given: str, options: ReadOptions, note: Note) -> dict[str, Source | CorpusFile]:
    if not given.strip():
        raise InputError("A corpus name is empty.")
    if not os.path.exists(os.path.expanduser(given)) and not _PATH_LIKE.fullmatch(given):
        raise InputError(
            f"{given[:200]}: no such file or folder. To embed the text itself from Python, pass it as texts=."
        )
    if "://" in given and not os.path.exists(given):
        raise InputError(f"{given}: a corpus is read from local files. Download it first.")
    files = list_files(Path(os.path.expanduser(given)), note, options.include or ())
    return {os.path.realpath(file.path): file for file in files}


def _sources(members: list[Source | CorpusFile], options: ReadOptions, keep_refused: bool) -> list[Source]:
    def source(path: Path, name: str) -> Source:
        try:
            return file_source(path, name, options)
        except InputError as error:
            if not keep_refused:
                raise
            read = partial(_refuse, error)
            return Source(name, {"format": "refused"}, partial(file_sha256, path), read, (path, options))

    names = iter(distinct_names([member for member in members if isinstance(member, CorpusFile)]))
    return [one if isinstance(one, Source) else source(one.path, next(names)) for one in members]


def _refuse_idle_options(sources: list[Source], options: ReadOptions, arguments: list[str]) -> None:
    formats = {source.settings["format"] for source in sources}
    for flag, given, suited in (
        ("--text-column", options.text_column, [*RECORDS, "xml"]),
        ("--span-column", options.span_column, RECORDS),
        ("--token-columns", options.token_columns, TOKEN_FORMATS),
    ):
        if given and formats.isdisjoint(suited):
            kind = "files with a token a line" if suited is TOKEN_FORMATS else "tables"
            raise InputError(
                f"{flag} is for {kind}, but {sources[0].name} is read as {sources[0].settings['format']}. "
                f"Leave it out, or give --format {' or '.join(suited)}."
            )
    if options.include and not any(os.path.isabs(one) and os.path.isdir(one) for one in arguments):
        raise InputError("--include picks files within a folder, but the corpus has no folder.")


def _refuse(error: InputError, note: Note) -> Iterator[Document]:
    raise error


def _sha256(texts: tuple[str, ...]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _listed(name: str, texts: tuple[str, ...], note: Note) -> Iterator[Document]:
    yield Document(name, {}, [Sentence(text) for text in texts])

"""Opens a corpus from the names that a user gives.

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
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from ...errors import InputError
from ...wording import clean, counted, storable
from ..files import CorpusFile, distinct_names, list_files
from ..text.compression import unpacked_name
from ..text.decoding import Note, codec_name
from ..text.limits import Allowance
from ..text.table import find_column, list_columns
from .corpus import Corpus, some_of
from .documents import (
    WARNING,
    Document,
    ReadOptions,
    Sentence,
    Source,
    json_safe,
    metadata_keys,
    within_limit,
)
from .formats import RECORDS, TOKEN_FORMATS, binary_format, file_source, settled_format, suffix
from .languages import find_language
from .readers.gutenberg import gutenberg_sources
from .readers.records import typed_csv_records

SAMPLE = Path(__file__).parents[1] / "data" / "sample.txt"
# With a suffix, or with a slash and no space.
_PATH_LIKE = re.compile(r".*\.[A-Za-z]\w*|\S*/\S*")
_BUILT_IN = ("sample", "gutenberg")
_MOST_NAMES = 50


def open_corpus(corpus: Sequence[str], options: ReadOptions) -> Corpus:
    """Files, folders, patterns, `gutenberg`, `gutenberg:FILEID` or `sample`, checked where that is cheap."""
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
            names.append(given if built_in else _as_path(storable(os.path.basename(arguments[-1]))))
        members |= {key: member for key, member in found.items() if key not in members}
    if table and members.pop(os.path.realpath(table), None) and not members:
        raise InputError(f"{table}: is the table of --metadata, and the corpus has no other file.")
    sources = _sources(list(members.values()), options)
    _refuse_idle_options(sources, options, arguments)
    if table:
        sources = with_metadata(sources, table, options, remarks.append)
    names = names if len(names) <= _MOST_NAMES else [some_of(names)]
    return Corpus(tuple(names), tuple(sources), tuple(remarks), tuple(arguments))


def corpus_of(name: str, sentences: Sequence[str]) -> Corpus:
    """Make a corpus of one document, in which each string is exactly one sentence, even an empty one."""
    texts = tuple(within_limit(clean(text), f"{name}, sentence {n}") for n, text in enumerate(sentences, 1))
    source = Source(name, {"format": "sentences"}, partial(_sha256, texts), partial(_listed, name, texts))
    return Corpus((name,), (source,))


def _as_path(name: str) -> str:
    """Put `./` before a file's name if it would otherwise mean a built-in corpus."""
    return f"./{name}" if name.partition(":")[0] in _BUILT_IN else name


def _expanded(given: str) -> list[str]:
    """Expand a pattern as a shell would, since Python, a form and Windows do not."""
    pattern = os.path.expanduser(given)
    if os.path.exists(pattern) or not re.search(r"[*?[]", given) or not _PATH_LIKE.fullmatch(given):
        return [given]
    found = sorted(glob.glob(pattern, recursive=True))
    # `**` finds the folders and also all that is in them.
    found = [name for name in found if os.path.isfile(name)] if "**" in given else found
    if not found:
        raise InputError(f"{given[:200]}: no such file or folder, and none matches it as a pattern.")
    return [_as_path(name) for name in found]


def _files(given: str, options: ReadOptions, note: Note) -> dict[str, Source | CorpusFile]:
    """Return the files that a name stands for, by their real paths, so that none is read twice."""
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


def _sources(members: list[Source | CorpusFile], options: ReadOptions) -> list[Source]:
    names = iter(distinct_names([member for member in members if isinstance(member, CorpusFile)]))
    return [
        member if isinstance(member, Source) else file_source(member.path, next(names), options)
        for member in members
    ]


def _refuse_idle_options(sources: list[Source], options: ReadOptions, arguments: list[str]) -> None:
    """Refuse an option that applies to none of the corpus's files, and so must be a mistake."""
    formats = {source.settings["format"] for source in sources}
    for flag, given, suited in (
        ("--text-column", options.text_column, [*RECORDS, "xml"]),
        ("--span-column", options.span_column, RECORDS),
        ("--token-columns", options.token_columns, TOKEN_FORMATS),
        ("--word-columns", options.word_columns, ["words"]),
    ):
        if given and formats.isdisjoint(suited):
            kind = "files with a token a line" if suited is TOKEN_FORMATS else "tables"
            raise InputError(
                f"{flag} is for {kind}, but {sources[0].name} is read as {sources[0].settings['format']}. "
                f"Leave it out, or give --format {' or '.join(suited)}."
            )
    if options.include and not any(os.path.isabs(name) and os.path.isdir(name) for name in arguments):
        raise InputError("--include picks files within a folder, but the corpus has no folder.")


def _sha256(texts: tuple[str, ...]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _listed(name: str, texts: tuple[str, ...], note: Note) -> Iterator[Document]:
    yield Document(name, {}, [Sentence(text) for text in texts])


# Metadata for whole files (--metadata), from a table that has a row for each.


_KEY_COLUMNS = ("file", "filename", "path", "name", "document", "id")


def with_metadata(sources: Sequence[Source], path: Path, options: ReadOptions, note: Note) -> list[Source]:
    """Return the sources, each with its row of the table at `path` as metadata.

    A row names its file by the end of its path, in any case, with or without the suffix.
    """
    named: dict[str, set[int]] = defaultdict(set)
    for at, source in enumerate(sources):
        for name in _names_of_file(source):
            named[name].add(at)
    rows = _metadata_rows(path, options, note)
    key = _key_column(path, rows, named)
    found: dict[int, tuple[str, dict[str, Any]]] = {}
    unused = []
    for place, row in rows:
        given = row.get(key)
        matching = sorted(named.get(_spelling(given), ()))
        # A file's very name wins over another's that differs in case or in a suffix.
        matching = [at for at in matching if sources[at].name == given] or matching
        if len(matching) > 1:
            files = " and ".join(sources[at].name for at in matching[:2])
            raise InputError(f"{path}, {place}: {given!r} could be {files}. Write more of its path.")
        if not matching:
            unused.append(f"{given!r:.60} at {place}")
        elif matching[0] in found:
            raise InputError(
                f"{path}, {place}: {sources[matching[0]].name} has a row at {found[matching[0]][0]} too."
            )
        else:
            found[matching[0]] = place, {name: value for name, value in row.items() if name != key}
    if unused:
        note(
            f"{path.name}: {counted(len(unused), 'row names', 'rows name')} no file of the corpus, "
            f"such as {unused[0]}."
        )
    if missing := [source.name for at, source in enumerate(sources) if at not in found]:
        note(
            f"{WARNING} {counted(len(missing), 'file has', 'files have')} no row in {path.name}: "
            f"{some_of(missing)}."
        )
    return [
        replace(source, metadata=found[at][1]) if at in found else source for at, source in enumerate(sources)
    ]


def _metadata_rows(path: Path, options: ReadOptions, note: Note) -> list[tuple[str, dict[str, Any]]]:
    """Read the table of --metadata, as each row's place and its values by column."""
    if binary_format(path) == "parquet" or suffix(path) in (".json", ".jsonl", ".ndjson"):
        settled = settled_format(path, ReadOptions(encoding=options.encoding))
        records = RECORDS[settled.format](path, settled, note)
    else:
        records = typed_csv_records(path, ReadOptions(encoding=options.encoding), note, _KEY_COLUMNS)
    rows = []
    allowance = Allowance.for_file(path, held=True)
    keys_of = lru_cache(metadata_keys)
    for place, columns, values in records:
        written = str(values)
        # Each list or object among the values takes the memory of a cell, or more.
        allowance.spend(len(written), len(values) + written.count("[") + written.count("{"))
        row = {
            key: json_safe(value.replace("\xa0", " ") if isinstance(value, str) else value)
            for key, column, value in zip(keys_of(columns), columns, values, strict=True)
            if column or value is not None
        }
        rows.append((place, row))
    return rows


def _key_column(path: Path, rows: list[tuple[str, dict[str, Any]]], named: dict[str, set[int]]) -> str:
    """Return the column that names most files. Of several, prefer one with a name such as `file`."""
    files: dict[str, set[str]] = defaultdict(set)
    for _, row in rows:
        for column, value in row.items():
            files[column] |= named.keys() & {_spelling(value)}
    columns = list(files)
    hits = {column: len(names) for column, names in files.items()}
    if not any(hits.values()):
        raise InputError(
            f"{path}: no column names the corpus's files, such as {min(named, key=len)!r}. It needs a "
            f"header, and a row for each file. The columns are: {list_columns(columns)}."
        )
    most = max(hits.values())
    best = [column for column in columns if hits[column] == most]
    return best[find_column(path, best, _KEY_COLUMNS) or 0]


def _names_of_file(source: Source) -> set[str]:
    """Return every way in which a row may name a source."""
    whole = PurePosixPath(_spelling(os.path.abspath(source.origin[0]) if source.origin else source.name))
    ends = {"/".join(whole.parts[at:]).replace("//", "/") for at in range(len(whole.parts))}
    unpacked = set(map(unpacked_name, ends))
    return ends | unpacked | {os.path.splitext(end)[0] for end in unpacked}


def _spelling(name: Any) -> str:
    return "" if name is None else clean(str(name)).casefold().replace("\\", "/").removeprefix("./")

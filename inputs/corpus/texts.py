"""A corpus that is in memory: strings, dicts, a pandas or Arrow table, or any iterable of the first two."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from ...errors import InputError
from ..text.decoding import Note
from .corpus import Corpus
from .documents import Document, ReadOptions, Record, Sentence, Source, json_safe
from .languages import find_language
from .readers.records import find_text_column, record_texts, text_columns
from .readers.word_tables import is_word_table, word_documents, word_table

TEXTS = "texts"
_BATCH_ROWS = 1024


@contextmanager
def texts_corpus(texts: Any, options: ReadOptions, *, split: bool) -> Iterator[Corpus]:
    """Make a corpus of texts in memory, which can be read while the context lasts.

    Each item is a document, even one without text, so that `document_id` is the item's position. The items
    are copied to a temporary file, since a generator can be read only once, and a corpus is read for its
    fingerprint first.
    """
    language = find_language(options.language).name
    with tempfile.TemporaryFile() as file:
        checksum = hashlib.sha256()
        remarks = []
        if hasattr(texts, "to_frame") and hasattr(texts, "iloc"):
            texts = _series_items(texts, text_columns(options)[0])
        for index, item in enumerate(_items(texts)):
            if index == 0 and isinstance(item, str) and item.strip(".") and os.path.exists(item):
                remarks.append(
                    f"{item!r} is embedded as text. To read that file, give it as the first argument."
                )
            line = json.dumps(_columns_and_values(item, index, text_columns(options)[0])).encode() + b"\n"
            checksum.update(line)
            file.write(line)
        if not (size := file.tell()):
            raise InputError("texts= is empty. A generator is used up once it has been read.")
        if is_word_table(next(_records(file))[1], options):
            words = word_table(_records(file), TEXTS, options.word_columns)
            reading = {"format": "words", "language": language, "word_columns": options.word_columns or ""}
            texts_of = partial(word_documents, words, TEXTS, options.language)
            yield Corpus((TEXTS,), (Source(TEXTS, reading, checksum.hexdigest, texts_of, size=size),))
            return
        column = find_text_column(_records(file), Path(TEXTS), options)
        settings = {"format": TEXTS, "text_column": column}
        if split:
            settings["language"] = language
        if options.span_column:
            settings["span_column"] = options.span_column
        read = partial(_documents, file, replace(options, text_column=column), split)
        if column != text_columns(options)[0]:
            remarks.append(f"The text is taken from the column {column!r}.")
        yield Corpus(
            (TEXTS,), (Source(TEXTS, settings, checksum.hexdigest, read, size=size),), tuple(remarks)
        )


def _items(texts: Any) -> Iterable[Any]:
    """Return the strings or records that any accepted kind of collection holds."""
    if isinstance(texts, Mapping):
        if not all(isinstance(value, Iterable) and not isinstance(value, str) for value in texts.values()):
            return [texts]
        columns = [list(_items(column)) for column in texts.values()]
        if len(set(map(len, columns))) > 1:
            raise InputError(f"texts=: the columns {', '.join(map(str, texts))} differ in length.")
        return (dict(zip(texts, row, strict=True)) for row in zip(*columns, strict=True))
    if hasattr(texts, "itertuples"):
        return _frame_rows(texts)
    if hasattr(texts, "iloc"):  # a pandas Series, which may mix types that Arrow would refuse
        # pandas turns whole numbers into floats when one is missing, and 1850 must not become 1850.0.
        values: Iterable[Any] = texts.convert_dtypes() if texts.hasnans else texts
        return values
    if hasattr(texts, "__arrow_c_stream__") or hasattr(texts, "__arrow_c_array__"):
        return _arrow_rows(texts)
    return texts if isinstance(texts, Iterable) and not isinstance(texts, str | bytes) else [texts]


def _frame_rows(frame: Any) -> Iterator[dict[Any, Any]]:
    """Return the rows of a DataFrame as dicts.

    The index is a column too, unless it only counts the rows, since a sorted frame is joined by it.
    """
    if frame.index.names == [None] and frame.index.tolist() != list(range(len(frame))):
        frame = frame.rename_axis("index")
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    if frame.columns.has_duplicates:
        raise InputError(f"texts=: two columns are called {frame.columns[frame.columns.duplicated()][0]!r}.")
    columns = [_items(series) for _, series in frame.items()]
    return (dict(zip(frame.columns, row, strict=True)) for row in zip(*columns, strict=True))


def _series_items(series: Any, column: str) -> Iterator[Any]:
    """Yield the items of a pandas Series with its index as metadata, as a DataFrame has it."""
    for at, row in enumerate(_frame_rows(series.to_frame(column))):
        item = row.pop(column)
        yield row | dict(zip(*_columns_and_values(item, at, column), strict=True)) if row else item


def _arrow_rows(table: Any) -> Iterator[Any]:
    import pyarrow as pa

    for chunk in pa.chunked_array(table).chunks:
        for start in range(0, len(chunk), _BATCH_ROWS):
            yield from chunk.slice(start, _BATCH_ROWS).to_pylist()


def _columns_and_values(item: Any, index: int, column: str) -> tuple[list[str], list[Any]]:
    record = item._asdict() if hasattr(item, "_asdict") else item
    if isinstance(record, Mapping):
        return list(map(str, record)), list(map(_as_given, record.values()))
    if isinstance(item, os.PathLike):
        raise InputError(f"texts=, item {index}: {item} is a path. Give files as the first argument instead.")
    if not isinstance(item, str) and json_safe(item) is not None:
        raise InputError(f"texts=, item {index}: {item!r:.60} is neither a string nor a dict.")
    return [column], [_as_given(item)]


def _as_given(value: Any) -> Any:
    """Make a value fit for JSON, but leave strings alone, since a span counts their characters as given."""
    if isinstance(value, dict):
        return {str(key): _as_given(item) for key, item in value.items()}
    return value if isinstance(value, str) else json_safe(value)


def _records(file: IO[bytes]) -> Iterator[Record]:
    file.seek(0)
    for index, (columns, values) in enumerate(map(json.loads, file)):
        yield f"item {index}", tuple(columns), values


def _documents(file: IO[bytes], options: ReadOptions, split: bool, note: Note) -> Iterator[Document]:
    records = record_texts(lambda note: _records(file), Path(TEXTS), options, note, split=split)
    for index, (metadata, sentences) in enumerate(records):
        if sentences is None:
            # Without splitting, an empty text keeps its sentence id too.
            sentences = [] if split else [Sentence("")]
        yield Document(f"{TEXTS}[{index}]", metadata, sentences)

"""Turns planned inputs into the corpus tables and the store's columns, a block at a time."""

import hashlib
import json
from bisect import bisect_right
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..encoder.pieces import Tokenizer
from ..inputs.corpus.documents import Document
from ..store.arrays import ArrayWriter
from ..store.corpus_tables import DOCUMENTS, INPUTS, SENTENCES, TABLES, TOKENS, TYPES, WORDS
from ..store.layout import COLUMNS, Store
from ..store.results import arrow_schema, arrow_table
from ..store.schema import Table
from .pairing import Passage, PlannedInput

_BLOCK_ROWS = 1 << 16


class RowWriter:
    """Writes `folder/TABLE-0.parquet` for each corpus table, and the columns of `store`."""

    def __init__(self, store: Store, folder: Path, tokenizer: Tokenizer, files: ExitStack) -> None:
        self.counts: Counter[str] = Counter()
        # Of what the model is fed: a plan that is made again must agree with the vectors already stored.
        self.checksum = hashlib.sha256()
        self._frames = (tokenizer.first, tokenizer.second)
        self._controls = list({piece for frame in self._frames for piece in frame.before + frame.after})
        self._piece = cache(tokenizer.piece)
        self._frequency = np.zeros(store.header.vocabulary, np.int64)
        self._columns = {name: ArrayWriter(store.column(name)) for name in COLUMNS}
        self._held: dict[Table, list[tuple[Any, ...]]] = defaultdict(list)
        self._tokens: dict[str, list[int]] = defaultdict(list)
        self._last_sentence = -1
        folder.mkdir(parents=True)
        self._files = {
            table: files.enter_context(
                pq.ParquetWriter(folder / f"{table.name}-0.parquet", arrow_schema(table), compression="zstd")
            )
            for table in TABLES
        }

    def add_document(self, document: Document) -> None:
        metadata = json.dumps(document.metadata, ensure_ascii=False)
        self._held[DOCUMENTS].append((self.counts["documents"], document.name, metadata))
        self.counts["documents"] += 1
        if len(self._held[DOCUMENTS]) >= _BLOCK_ROWS // 8:
            self._flush()

    def add_input(self, planned: PlannedInput) -> None:
        tokens, start, input_id = self._tokens, self.counts["tokens"], self.counts["inputs"]
        for segment, (passage, frame) in enumerate(zip(planned.passages, self._frames, strict=False)):
            self._add_text(passage, self.counts["tokens"] + len(frame.before))
            pieces, body = passage.pieces, slice(passage.start, passage.stop)
            tokens["type_id"] += [*frame.before, *pieces.ids[body], *frame.after]
            for name, values in (
                ("word_id", pieces.words),
                ("char_start", pieces.starts),
                ("char_end", pieces.ends),
            ):
                tokens[name] += [-1] * len(frame.before) + values[body] + [-1] * len(frame.after)
            rows = len(frame) + len(passage)
            tokens["segment"] += [segment] * rows
            tokens["sentence_id"] += [passage.sentence_id] * rows
            self.counts["tokens"] += rows
        rows = self.counts["tokens"] - start
        tokens["position"] += range(rows)
        tokens["input_id"] += [input_id] * rows
        tokens["paired"] += [planned.kind == "pair"] * rows
        self._held[INPUTS].append((input_id, start, rows, planned.kind))
        self.counts.update(["inputs", f"{planned.kind}s"])
        if len(tokens["type_id"]) >= _BLOCK_ROWS:
            self._flush()

    def finish(self) -> None:
        self._flush()
        for column in self._columns.values():
            column.flush()
        seen = np.flatnonzero(self._frequency)
        self.counts["types"] = len(seen)
        types = {"type_id": seen, "type": self._names(seen), "count": self._frequency[seen]}
        self._write(TYPES, types | {"is_special": np.isin(seen, self._controls)})

    def _add_text(self, passage: Passage, row: int) -> None:
        """The sentence and its words. `row` is that of the passage's first piece."""
        text, annotations, pieces = passage.sentence.text, passage.sentence.annotations, passage.pieces
        if passage.sentence_id != self._last_sentence:
            self._last_sentence = passage.sentence_id
            self._held[SENTENCES].append((passage.sentence_id, passage.document_id, text))
            self.counts["sentences"] += 1
        openings, words = [one.char_start for one in annotations], self._held[WORDS]
        for first, stop in passage.words():
            start, end = pieces.starts[first], pieces.ends[stop - 1]
            lemma = pos = None
            if (at := bisect_right(openings, start)) and start < annotations[at - 1].char_end:
                lemma, pos = annotations[at - 1].lemma, annotations[at - 1].pos
            rows = (row + first - passage.start, stop - first)
            words.append(
                (passage.sentence_id, pieces.words[first], text[start:end], *rows, start, end, lemma, pos)
            )

    def _flush(self) -> None:
        for table, rows in self._held.items():
            self._write(
                table, dict(zip((one.name for one in table.columns), zip(*rows, strict=True), strict=True))
            )
        self._held.clear()
        if not self._tokens:
            return
        columns: dict[str, Any] = {name: np.array(values, np.int64) for name, values in self._tokens.items()}
        self._tokens.clear()
        columns["special"] = special = columns["word_id"] < 0
        for name, column in self._columns.items():
            column.append(columns[name])
        fed = np.stack([columns[name] for name in ("type_id", "segment", "position")], axis=1)
        self.checksum.update(fed.astype("<i8").tobytes())
        self._frequency += np.bincount(columns["type_id"], minlength=len(self._frequency))
        del columns["paired"]
        columns |= {
            name: pa.array(columns[name], mask=special) for name in ("word_id", "char_start", "char_end")
        }
        columns["token_id"] = np.arange(self.counts["tokens"] - len(special), self.counts["tokens"])
        self._write(TOKENS, columns | {"type": self._names(columns["type_id"])})

    def _names(self, type_ids: NDArray[np.integer]) -> Any:
        distinct, places = np.unique(type_ids, return_inverse=True)
        return pa.array(list(map(self._piece, distinct.tolist())), pa.string()).take(places)

    def _write(self, table: Table, columns: dict[str, Any]) -> None:
        self._files[table].write_table(arrow_table(table, columns))

"""Turns entries, once their place in the corpus is known, into the store's columns and the corpus tables."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..encoder.tokenizer import Numbers
from ..store.layout import COLUMNS
from ..store.schema import (
    CORPUS_COUNTS,
    DOCUMENTS,
    INPUTS,
    LISTED_PLACES,
    ORDINARY_SENTENCES,
    SAMPLED_USES,
    SENTENCE_SIZES,
    SENTENCES,
    TARGETS,
    TOKENS,
    WORD_INDEX,
    WORD_PLACE,
    WORDS,
    Table,
)
from .entries import Kind, Rules, lay_out, takes_id

Columns = dict[str, NDArray[Any]]


class GroupRows:
    """The rows that a group of entries gives. The entries begin and end with a whole input.

    `before` has the counts of all that precedes them.
    """

    def __init__(self, entries: Any, rules: Rules, before: Mapping[str, int]) -> None:
        self._entries = entries
        self._cutter = rules.cutter
        self._before = before
        self._leaves_out = bool(rules.only_words)
        self._sampled = rules.sampled
        self._layout = layout = lay_out(entries, rules)
        self._kinds = kinds = entries["kind"].to_numpy()
        self._document_ids = before["documents"] + np.cumsum(kinds == Kind.HEADING) - 1
        self._sentence_ids = (before["sentence_ids"] + np.cumsum(takes_id(kinds)) - 1)[layout.at]
        # For each passage: its first row among these, and that of its first piece.
        self._starts = np.cumsum(layout.rows) - layout.rows
        self._bodies = self._starts + layout.opens * np.where(
            layout.second, len(rules.cutter.second.before), len(rules.cutter.first.before)
        )

    def columns(self) -> Columns:
        return {name: self._tokens[name].astype(dtype) for name, (dtype, _) in COLUMNS.items()}

    def tables(self) -> dict[Table, dict[str, Any]]:
        words = self._placed(*self._listed("words"))
        tables = {
            DOCUMENTS: self.documents(),
            SENTENCES: self._sentences(),
            INPUTS: self._inputs(),
            TOKENS: self._token_table(),
            WORDS: words,
            WORD_INDEX: word_index(words),
            TARGETS: self._targets(),
        }
        if self._leaves_out:
            tables[SENTENCE_SIZES] = self._sentence_sizes()
        if self._sampled:
            tables |= self._drawn() | self._tallies()
        return tables

    @cached_property
    def _tokens(self) -> Columns:
        layout = self._layout
        pieces, owners = self._listed("pieces")
        rows = self._bodies[owners] + _counting(np.bincount(owners, minlength=len(layout.at)))
        tokens: Columns = {}
        for field, values in zip(pieces.type, pieces.flatten(), strict=True):
            tokens[field.name] = np.full(layout.rows.sum(), -1, np.int64)
            tokens[field.name][rows] = values.to_numpy()
        for frame, chosen in (
            (self._cutter.first, ~layout.paired),
            (self._cutter.leading, layout.paired & ~layout.second),
            (self._cutter.second, layout.second),
        ):
            starts = self._starts[chosen & layout.opens, None]
            stops = (self._starts + layout.rows)[chosen & layout.closes, None]
            tokens["type_id"][starts + np.arange(len(frame.before))] = frame.before
            tokens["type_id"][stops + np.arange(-len(frame.after), 0)] = frame.after
        repeated = {
            "segment": layout.second.astype(np.int8),
            "paired": layout.paired,
            "sentence_id": self._sentence_ids,
        }
        tokens |= {name: np.repeat(values, layout.rows) for name, values in repeated.items()}
        inputs = np.repeat(np.arange(len(layout.input_rows)), layout.input_rows)
        return tokens | {
            "input_id": self._before["inputs"] + inputs,
            "position": layout.first_positions[inputs] + _counting(layout.input_rows),
            "special": tokens["word_id"] < 0,
        }

    def _token_table(self) -> dict[str, Any]:
        tokens: dict[str, Any] = {name: values for name, values in self._tokens.items() if name != "paired"}
        for name in ("word_id", "char_start", "char_end"):
            tokens[name] = pa.array(tokens[name], mask=tokens["special"])
        occurs = np.bincount(tokens["type_id"]) > 0
        names = pa.array(self._cutter.names(np.flatnonzero(occurs)), pa.string())
        return tokens | {
            "token_id": self._before["tokens"] + np.arange(len(tokens["special"])),
            "type": names.take(np.cumsum(occurs)[tokens["type_id"]] - 1),
        }

    def documents(self) -> dict[str, Any]:
        at = np.flatnonzero(self._kinds == Kind.HEADING)
        names = {"name": "name", "metadata": "details", "file_name": "file"}
        return {"document_id": self._document_ids[at]} | self._taken(names, at)

    def _sentences(self) -> dict[str, Any]:
        new = self._layout.new_sentence
        at = self._layout.opening[new]
        ids = {"sentence_id": self._sentence_ids[new], "document_id": self._document_ids[at]}
        return ids | self._taken({"text": "text", "sentence_attributes": "details"}, at)

    def _sentence_sizes(self) -> dict[str, Any]:
        """Count every sentence's words, over all its windows, whether it is encoded or not."""
        at = np.flatnonzero(np.isin(self._kinds, (Kind.SENTENCE, Kind.FIRST_WINDOW)))
        words_before = np.r_[0, np.cumsum(pc.list_value_length(self._entries["words"]).to_numpy())]
        return {
            "sentence_id": self._before["sentence_ids"] + np.cumsum(takes_id(self._kinds))[at] - 1,
            "document_id": self._document_ids[at],
            "word_count": np.diff(words_before[np.r_[at, len(self._kinds)]]),
        } | self._taken({"sentence_attributes": "details"}, at)

    def _drawn(self) -> dict[Table, dict[str, Any]]:
        """Return the tables that say what each sentence of a sample was drawn for."""
        uses = self._placed(*self._listed("drawn"))
        uses["token_id"] = uses.pop("token_start")
        ordinary = self._entries["ordinary"].take(self._layout.at).to_numpy() & self._layout.new_sentence
        return {SAMPLED_USES: uses, ORDINARY_SENTENCES: {"sentence_id": self._sentence_ids[ordinary]}}

    def _tallies(self) -> dict[Table, dict[str, Any]]:
        """Return the tables that count all the text that a sample was drawn from."""
        at = np.flatnonzero(self._kinds == Kind.TALLY)
        ids = -1 - self._before["tallies"] - np.arange(len(at))

        def texts(chosen: Numbers) -> dict[str, Any]:
            columns = {"sentence_id": ids[chosen], "document_id": self._document_ids[at[chosen]]}
            return columns | self._taken({"sentence_attributes": "details"}, at[chosen])

        lists = self._entries["counts"].take(at).combine_chunks()
        counts = {name: lists.flatten().field(name) for name in ("word", "form", "uses")}
        return {
            SENTENCE_SIZES: texts(np.arange(len(at))) | self._taken({"word_count": "word_count"}, at),
            CORPUS_COUNTS: texts(pc.list_parent_indices(lists).to_numpy()) | counts,
        }

    def _inputs(self) -> dict[str, Any]:
        layout = self._layout
        rows = layout.input_rows
        if layout.running:
            kinds = pa.repeat("document", len(rows))
        else:
            codes = (layout.paired + 2 * layout.window)[~layout.second]
            kinds = pa.array(["single", "pair", "window"]).take(codes)
        return {
            "input_id": self._before["inputs"] + np.arange(len(rows)),
            "token_start": self._before["tokens"] + np.cumsum(rows) - rows,
            "token_count": rows,
            "kind": kinds,
        }

    def _targets(self) -> dict[str, Any]:
        targets = self._entries["target"].take(self._layout.at).combine_chunks()
        owners = np.flatnonzero(targets.is_valid().to_numpy(zero_copy_only=False))
        return self._placed(targets.take(owners), owners) | {
            "target_id": self._before["targets"] + np.arange(len(owners)),
            "document_id": self._document_ids[self._layout.at[owners]],
        }

    def _listed(self, name: str) -> tuple[Any, Numbers]:
        """Return the pieces or words of the passages that are encoded, and the passage that each is of."""
        lists = self._entries[name].take(self._layout.at).combine_chunks()
        return lists.flatten(), pc.list_parent_indices(lists).to_numpy()

    def _placed(self, spans: Any, owners: Numbers) -> dict[str, Any]:
        """Return words or targets as columns, with their sentence and their first row in the store."""
        columns = dict(zip((field.name for field in spans.type), spans.flatten(), strict=True))
        starts = self._before["tokens"] + self._bodies[owners] + columns["token_start"].to_numpy()
        return columns | {"sentence_id": self._sentence_ids[owners], "token_start": starts}

    def _taken(self, names: dict[str, str], at: Numbers) -> dict[str, Any]:
        return {name: self._entries[field].take(at) for name, field in names.items()}


def _counting(lengths: Numbers) -> Numbers:
    """Count from 0 up to each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def word_index(words: dict[str, Any]) -> dict[str, Any]:
    """Turn a stretch of the table `words` round: each spelling with its places.

    Spellings that differ in case are neighbours, so that a search reads one row group of the file.
    """
    coded = words["word"].dictionary_encode()
    spellings, codes = coded.dictionary, coded.indices.to_numpy()
    order = pc.sort_indices(pc.utf8_lower(spellings)).to_numpy()
    ranks = np.argsort(order)[codes]
    counts = np.bincount(ranks, minlength=len(order))
    rare = np.flatnonzero(counts[ranks] <= LISTED_PLACES)
    listed = rare[np.argsort(ranks[rare], kind="stable")]
    bounds = np.r_[0, np.cumsum(np.where(counts <= LISTED_PLACES, counts, 0))].astype(np.int32)
    annotated = np.zeros(len(order), bool)
    most_pieces = np.zeros(len(order), np.int32)
    annotated[ranks[words["source_id"].is_valid().to_numpy(zero_copy_only=False)]] = True
    np.maximum.at(most_pieces, ranks, np.asarray(words["token_count"]))
    places = {name: pa.ListArray.from_arrays(bounds, np.asarray(words[name])[listed]) for name in WORD_PLACE}
    return places | {
        "word": spellings.take(order),
        "count": counts,
        "annotated": annotated,
        "most_pieces": most_pieces,
    }

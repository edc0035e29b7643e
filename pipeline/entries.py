"""Tokenises a part of a corpus into entries, and lays entries out as model inputs.

Entries are the rows of an Arrow table: one for each heading, remark, blank sentence and passage. An entry
knows nothing of its place in the corpus, so a part can be tokenised alone.
"""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..encoder.tokenizer import Cut, Cutter, Numbers
from ..inputs.corpus.corpus import OVERHEAD, CorpusPart, Heading, Item, Remark, batches, size_of
from ..inputs.corpus.documents import Sentence
from ..inputs.corpus.splitter import RunningText
from ..store.results import arrow_schema
from ..store.schema import TARGETS, WORDS
from ..store.windows import Windowing
from .marking import MarkedInput, Marks, marked_inputs
from .passages import Passage, Tokenised, own_rows, own_words, passages, word_filter

Flags = NDArray[np.bool_]
_BATCH_CHARACTERS = 1 << 17


class Kind(IntEnum):
    """What an entry is. Those from SENTENCE on are passages, which are encoded."""

    # The counts of some text that a sample was drawn from.
    TALLY = -1
    HEADING = 0
    REMARK = 1
    REFUSAL = 2
    # A sentence with nothing to encode. It uses up an id, so that ids do not depend on the model.
    BLANK = 3
    SENTENCE = 4
    FIRST_WINDOW = 5
    LATER_WINDOW = 6


def _struct(table: Any, *without: str) -> Any:
    return pa.struct([field for field in arrow_schema(table) if field.name not in without])


_WORD = _struct(WORDS, "sentence_id")
_PIECE = pa.struct([(name, pa.int32()) for name in ("type_id", "word_id", "char_start", "char_end")])
_FIELDS = pa.schema(
    {
        "kind": pa.int8(),
        "length": pa.int32(),
        # It holds one of --only-words, or there are none.
        "wanted": pa.bool_(),
        # The source's words that have no piece.
        "unseen": pa.int32(),
        # Roughly what it takes in memory, in characters.
        "size": pa.int64(),
        "file": pa.string(),
        "name": pa.string(),
        # A remark, or why a passage cannot be used.
        "message": pa.string(),
        "target": _struct(TARGETS, "target_id", "document_id", "sentence_id"),
        "text": pa.string(),
        # A document's metadata, or a sentence's attributes.
        "details": pa.string(),
    }
)
# What tells where entries belong, without their bulk.
OUTLINE = _FIELDS.names[:-2]


@dataclass(frozen=True)
class Rules:
    """How sentences become inputs. `fingerprint` is the tokenizer's, and `room` is for a lone sentence.

    If they are `sampled`, the sentences have been chosen already, and there are no `only_words` to test. With
    `windowing`, a document's sentences run on, and it is the document that is cut into inputs.
    """

    cutter: Cutter
    fingerprint: str
    room: int
    pairs: bool
    only_words: tuple[str, ...]
    lowercase: bool
    marks: Marks | None = None
    sampled: bool = False
    windowing: Windowing | None = None


def tokenise(part: CorpusPart, rules: Rules, *, after_text: bool = False) -> Any:
    """Return a part's entries. A passage has `pieces`, and `words` that count from its first piece.

    `after_text` says that the part begins in a document which has had some text.
    """
    tables = []
    for batch in batches(part.items(), _BATCH_CHARACTERS):
        tables.append(_entries(batch, rules, after_text=after_text))
        after_text = _ends_after_text(batch, after_text=after_text)
    return pa.concat_tables(tables)


def with_beginnings(parts: Iterable[CorpusPart], rules: Rules) -> Iterator[tuple[CorpusPart, bool]]:
    """Yield each part with its `after_text`, on which only running documents depend."""
    after_text = False
    for part in parts:
        yield part, after_text
        if rules.windowing:
            after_text = _ends_after_text(part.contents, after_text=after_text)


def _ends_after_text(contents: list[Any], *, after_text: bool) -> bool:
    """Whether the document that is open at the end of these contents has had some text."""
    for item in reversed(contents):
        if isinstance(item, Heading):
            return False
        if isinstance(item, Sentence) and _visible(item.text):
            return True
        if isinstance(item, RunningText) and any(_visible(sentence.text) for sentence in item):
            return True
    return after_text


def _following(batch: list[Item], texts: list[str], *, after_text: bool) -> list[bool]:
    """Return which items are sentences that follow another of their document."""
    follows = []
    for item, text in zip(batch, texts, strict=True):
        follows.append(after_text and bool(text))
        after_text = bool(text) or (after_text and not isinstance(item, Heading))
    return follows


def _entries(batch: list[Item], rules: Rules, *, after_text: bool = False) -> Any:
    texts = [item.text if isinstance(item, Sentence) and _visible(item.text) else "" for item in batch]
    if rules.marks:
        sentences = [item if isinstance(item, Sentence) and _visible(item.text) else None for item in batch]
        cut, marked = marked_inputs(sentences, rules.cutter, rules.marks, rules.room)
    elif rules.windowing:
        cut, marked = rules.cutter.cut_running(texts, _following(batch, texts, after_text=after_text)), []
    else:
        cut, marked = rules.cutter.cut(texts), []
    rows: list[dict[str, Any]] = []
    owners: list[int] = []
    given_words: dict[int, list[tuple[Any, ...]]] = {}
    for at, item in enumerate(batch):
        length = cut.bounds[at + 1] - cut.bounds[at]
        row: dict[str, Any] = {
            "length": length,
            "wanted": True,
            "unseen": 0,
            "size": size_of(item) + OVERHEAD,
        }
        if isinstance(item, Heading):
            row |= {"kind": Kind.HEADING, "file": item.file, "name": item.name, "details": item.metadata}
        elif isinstance(item, Remark):
            row |= {"kind": Kind.REFUSAL if item.refuses else Kind.REMARK, "file": item.file}
            row["message"] = item.text
        elif not length:
            row["kind"] = Kind.BLANK
        else:
            details = json.dumps(item.attributes, ensure_ascii=False) if item.attributes else None
            row |= {"kind": Kind.SENTENCE, "text": item.text, "details": details}
            if marked:
                row |= _marked_fields(item, marked[at], rules)
            elif length > rules.room or item.annotations or item.target or rules.only_words:
                for passage, words in _passage_rows(Tokenised(item, cut.of(at)), row, rules, cut, at):
                    if item.annotations:
                        given_words[len(rows)] = words
                    rows.append(passage)
                    owners.append(at)
                continue
        rows.append(row)
        owners.append(at)
    table = pa.Table.from_pylist(rows, _FIELDS)
    bounds = np.r_[0, np.cumsum(table["length"].to_numpy(), dtype=np.int64)]
    pieces = pa.StructArray.from_arrays(
        [values.astype(np.int32) for values in (cut.ids, cut.words, cut.starts, cut.ends)],
        fields=list(_PIECE),
    )
    words = _words(cut, bounds, [texts[at] for at in owners], given_words)
    return table.append_column("pieces", _lists(bounds, pieces)).append_column("words", words)


def _visible(text: str) -> bool:
    return any(unicodedata.category(character) not in ("Cc", "Cf", "Zs") for character in text)


def _marked_fields(sentence: Sentence, marked: MarkedInput, rules: Rules) -> dict[str, Any]:
    """Return the fields in which the entry of a marked input differs from that of a plain sentence."""
    fields: dict[str, Any] = {"message": marked.fault}
    if marked.is_window:
        fields["kind"] = Kind.FIRST_WINDOW
    if sentence.target and not marked.fault:
        start, end = sentence.target
        fields["target"] = (sentence.text[start:end], start, end, marked.target.start, len(marked.target))
    if rules.only_words:
        whole = Tokenised(sentence, rules.cutter.cut([sentence.text]).of(0))
        holds_word = word_filter(rules.only_words, lowercase=rules.lowercase)
        fields["wanted"] = holds_word(Passage(whole, 0, len(whole.pieces.ids)))
    return fields


def _passage_rows(
    whole: Tokenised, row: dict[str, Any], rules: Rules, cut: Cut, at: int
) -> list[tuple[dict[str, Any], list[tuple[Any, ...]]]]:
    """Return each passage's entry with the source's own words in it, and renumber the words in `cut`."""
    found = passages(whole, len(whole.pieces.ids) if rules.windowing else rules.room)
    sentence = whole.sentence
    rows = []
    given_words = own_words(whole) if sentence.annotations else None
    cut.words[cut.bounds[at] : cut.bounds[at + 1]] = (
        given_words.of_piece if given_words else found[0].whole.pieces.words
    )
    if given_words:
        row["unseen"] = len(sentence.annotations) - len(given_words.kept)
    for passage in found:
        entry = (
            row | {"length": len(passage)} | (_target(passage, *sentence.target) if sentence.target else {})
        )
        if passage.start:
            entry |= {"kind": Kind.LATER_WINDOW, "text": None, "details": None, "size": OVERHEAD}
        elif len(found) > 1:
            entry["kind"] = Kind.FIRST_WINDOW
        if rules.only_words:
            entry["wanted"] = word_filter(rules.only_words, lowercase=rules.lowercase)(passage)
        rows.append((entry, own_rows(passage, given_words) if given_words else []))
    return rows


def _target(passage: Passage, start: int, end: int) -> dict[str, Any]:
    """Return the field that tells of a marked target in this passage, or of why it cannot be used."""
    under = passage.whole.under(start, end)
    text = passage.whole.sentence.text[start:end]
    if not under or under.start < passage.stop < under.stop:
        cause = "is too long for one input of the model" if under else "has no piece in this model"
        return {"message": f"the target {text[:60]!r} {cause}."}
    within = passage.start <= under.start < passage.stop
    return {"target": (text, start, end, under.start - passage.start, len(under)) if within else None}


def _words(cut: Cut, bounds: Numbers, texts: list[str], given_words: dict[int, list[tuple[Any, ...]]]) -> Any:
    """Return each entry's words: those that its source gives, or else by the rule for plain text."""
    entry = np.repeat(np.arange(len(texts)), np.diff(bounds))
    firsts = np.flatnonzero(np.diff(cut.words, prepend=-1) | np.diff(entry, prepend=-1))
    stops = np.r_[firsts, len(entry)][1:]
    plain = ~np.isin(entry[firsts], list(given_words)) & (cut.words[firsts] >= 0)  # a mark is no word
    firsts, stops = firsts[plain], stops[plain]
    entry, starts, ends = entry[firsts], cut.starts[firsts], cut.ends[stops - 1]
    spans = zip(entry.tolist(), starts.tolist(), ends.tolist(), strict=True)
    written = [texts[at][start:end] for at, start, end in spans]
    given = [cut.words[firsts], written, firsts - bounds[entry], stops - firsts, starts, ends]
    columns = [
        pa.nulls(len(entry), field.type) if values is None else pa.array(values, field.type)
        for field, values in zip(_WORD, [*given, *repeat(None, len(_WORD) - len(given))], strict=True)
    ]
    words = pa.StructArray.from_arrays(columns, fields=list(_WORD))
    if given_words:
        entry = np.r_[entry, np.repeat(list(given_words), list(map(len, given_words.values())))]
        words = pa.concat_arrays(
            [words, pa.array([row for rows in given_words.values() for row in rows], _WORD)]
        )
        words = words.take(np.argsort(entry, kind="stable"))
    return _lists(np.r_[0, np.cumsum(np.bincount(entry, minlength=len(texts)))], words)


def _lists(bounds: Numbers, values: Any) -> Any:
    return pa.ListArray.from_arrays(bounds.astype(np.int32), values)


@dataclass(frozen=True)
class Layout:
    """How passages make up model inputs, with a value for every passage that is encoded.

    `at` is its entry and `opening` its sentence's. `second` says that it is the second of a pair.
    `opens` and `closes` say whether it has the special tokens that go before and after it. `input_rows` and
    `first_positions` have a value for every input.
    """

    at: Numbers
    opening: Numbers
    second: Flags
    paired: Flags
    window: Flags
    # With the special tokens.
    rows: Numbers
    opens: Flags
    closes: Flags
    input_rows: Numbers
    first_positions: Numbers
    # The inputs are stretches of running documents.
    running: bool = False

    @property
    def new_sentence(self) -> Flags:
        return np.diff(self.opening, prepend=-1) > 0


def lay_out(entries: Any, rules: Rules) -> Layout:
    """Take a document's sentences two by two. Two that do not fit into one input go in alone."""
    if rules.windowing:
        return _lay_out_documents(entries, rules.windowing)
    kinds = entries["kind"].to_numpy()
    alone, leading, following = map(len, (rules.cutter.first, rules.cutter.leading, rules.cutter.second))
    at = np.flatnonzero(kinds >= Kind.SENTENCE)
    lengths = entries["length"].to_numpy()[at].astype(np.int64)
    window = kinds[at] != Kind.SENTENCE
    opening = np.maximum.accumulate(np.where(kinds[at] == Kind.LATER_WINDOW, 0, at))
    pair_room = rules.room + alone - leading - following
    fits = ~window & ~np.roll(window, 1) & (lengths + np.roll(lengths, 1) <= pair_room)
    second = rules.pairs & fits & (_ranks(kinds)[at] % 2 == 0)
    paired = second | np.roll(second, -1)
    wanted = entries["wanted"].to_numpy()[at]
    kept = wanted | (paired & np.where(second, np.roll(wanted, 1), np.roll(wanted, -1)))
    rows = lengths + np.select([second, paired], [following, leading], alone)
    at, opening, second, paired, window, rows = (
        values[kept] for values in (at, opening, second, paired, window, rows)
    )
    framed = np.ones(len(at), bool)
    input_rows = np.diff((np.cumsum(rows) - rows)[~second], append=rows.sum())
    return Layout(at, opening, second, paired, window, rows, framed, framed, input_rows, 0 * input_rows)


def _lay_out_documents(entries: Any, windowing: Windowing) -> Layout:
    """Join each whole document's sentences, frame them once, and cut their rows into windows."""
    kinds = entries["kind"].to_numpy()
    at = np.flatnonzero(kinds >= Kind.SENTENCE)
    lengths = entries["length"].to_numpy()[at].astype(np.int64)
    opens = np.diff(np.cumsum(kinds == Kind.HEADING)[at], prepend=-1) > 0
    closes = np.roll(opens, -1)
    rows = lengths + opens * len(windowing.before) + closes * len(windowing.after)
    input_rows, first_positions = windowing.inputs(np.diff(np.cumsum(lengths)[closes], prepend=0))
    never = np.zeros(len(at), bool)
    return Layout(at, at, never, never, never, rows, opens, closes, input_rows, first_positions, running=True)


def settled(entries: Any, rules: Rules) -> int:
    """Count the entries that no later one bears on.

    Those are all but a last sentence that may yet get a partner, or a running document that may yet go on.
    """
    kinds = entries["kind"].to_numpy()
    if rules.windowing:
        return int(np.flatnonzero(kinds == Kind.HEADING).max(initial=0))
    if rules.pairs and len(kinds) and _ranks(kinds)[-1] % 2:
        return int(np.flatnonzero(_opens_sentence(kinds))[-1])
    return len(kinds)


def counts_of(entries: Any, layout: Layout) -> Counter[str]:
    """Count the documents, sentences, inputs and tokens that these entries give."""
    kinds = entries["kind"].to_numpy()
    counts = {
        "documents": kinds == Kind.HEADING,
        "tallies": kinds == Kind.TALLY,
        "sentences": layout.new_sentence,
        "blank_sentences": kinds == Kind.BLANK,
        "sentence_ids": takes_id(kinds),
        "inputs": layout.input_rows > 0,
        "overlapping": layout.first_positions > 0,
        "pairs": layout.second,
        "singles": ~layout.paired & ~layout.window & (not layout.running),
        "windows": layout.window,
        "targets": entries["target"].is_valid().to_numpy()[layout.at],
        "tokens": layout.rows,
        "unseen_words": entries["unseen"].to_numpy()[layout.at[layout.new_sentence]],
    }
    return Counter({name: int(values.sum()) for name, values in counts.items()})


def takes_id(kinds: NDArray[np.int8]) -> Flags:
    """Return which entries use up a `sentence_id`."""
    return np.isin(kinds, (Kind.BLANK, Kind.SENTENCE, Kind.FIRST_WINDOW))


def _opens_sentence(kinds: NDArray[np.int8]) -> Flags:
    return np.isin(kinds, (Kind.SENTENCE, Kind.FIRST_WINDOW))


def _ranks(kinds: NDArray[np.int8]) -> Numbers:
    """Return, at each entry, how many sentences its document has had."""
    sentences = np.cumsum(_opens_sentence(kinds), dtype=np.int64)
    ranks: Numbers = sentences - np.maximum.accumulate(np.where(kinds == Kind.HEADING, sentences, 0))
    return ranks

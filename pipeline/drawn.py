"""Fetches the sentences that a sample has drawn from a scanned batch, as entries for the plan.

Only the paragraphs that hold something drawn are split into sentences, and only the sentences that were drawn
are tokenised. The counts of all the batch's text go with them, as entries of the kind TALLY.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..encoder.tokenizer import Numbers
from ..errors import StoreError
from ..inputs.corpus.corpus import OVERHEAD, CorpusPart, Item
from ..inputs.corpus.documents import Sentence
from ..inputs.corpus.splitter import RunningText
from ..store.header import digest
from ..store.location import Location
from .entries import OUTLINE, Kind, Rules, tokenise
from .listed_uses import Matching, Use, UseFinder, use_finder
from .saved_parts import load, save
from .word_scan import SLOT_SIZE, saved_items, uses_of, values_of

_DRAWN = pa.list_(pa.struct({"word": pa.string(), "token_start": pa.int64()}))


@dataclass(frozen=True)
class Listed:
    """The listed `words`, the word that each form is of, and the field of --per. `name` tells one sample."""

    matching: Matching
    words: tuple[str, ...]
    word_of_form: Numbers
    per: str | None
    name: str


@dataclass(frozen=True)
class Draw:
    """What was drawn from the batch in `file`. `groups` has the group of each of the batch's values.

    `picks` has three rows: a word, a group, and which of the batch's uses of that word in that group is
    meant. A word after the last stands for the slots of ordinary text.
    """

    file: Location
    groups: Numbers
    picks: Numbers


@dataclass
class _Wanted:
    """What was drawn from one text: the places of some of its uses, and some of its slots."""

    uses: set[int] = field(default_factory=set)
    slots: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class _Chosen:
    """A heading, a remark or a drawn sentence, and the row of the batch that it is from."""

    row: int
    item: Item
    uses: tuple[Use, ...] = ()
    ordinary: bool = False


def drawn_outline(rules: Rules, listed: Listed, folder: Location, draw: Draw) -> tuple[Location, Any]:
    """Make a batch's entries as a task, unless that was done before. Return their file and their outline."""
    file = folder / f"{digest([listed.name, str(draw.file)])}.part"
    if (saved := load(file, range(len(OUTLINE)))) is not None:
        return file, saved
    batch = load(draw.file)
    if batch is None:
        raise StoreError(f"A part of the scan was lost from {draw.file}. Run the command again.")
    passages, rows = _entries(list(_chosen(batch, draw, listed)), rules, listed)
    tallies, tally_rows = _tallies(batch, listed)
    entries = pa.concat_tables([passages, tallies], promote_options="default")
    entries = entries.take(np.argsort(np.r_[rows, tally_rows], kind="stable"))
    save(file, entries)
    return file, entries.select(OUTLINE)


def _wanted(batch: Any, draw: Draw, listed: Listed) -> dict[int, _Wanted]:
    """Turn the picks into places within the batch's rows."""
    groups = draw.groups[values_of(batch, listed.per)[1]]
    use_rows, forms = uses_of(batch)
    use_words, use_groups = listed.word_of_form[forms], groups[use_rows]
    wanted: dict[int, _Wanted] = defaultdict(_Wanted)
    for (word, group), picks in groupby(draw.picks.T.tolist(), lambda pick: pick[:2]):
        ranks = [pick[2] for pick in picks]
        if word < len(listed.words):
            for use in np.flatnonzero((use_words == word) & (use_groups == group))[ranks]:
                row = int(use_rows[use])
                wanted[row].uses.add(int(use - np.searchsorted(use_rows, row)))
        else:
            starts = np.r_[0, np.cumsum(batch["slots"].to_numpy() * (groups == group))]
            for rank in ranks:
                row = int(np.searchsorted(starts, rank, side="right")) - 1
                wanted[row].slots.add(int(rank - starts[row]))
    return wanted


def _chosen(batch: Any, draw: Draw, listed: Listed) -> Iterator[_Chosen]:
    finder = use_finder(listed.matching)
    wanted = _wanted(batch, draw, listed)
    kept = batch["kind"].to_numpy() != Kind.SENTENCE
    kept[list(wanted)] = True
    rows = np.flatnonzero(kept)
    for row, item in zip(rows.tolist(), saved_items(batch, rows), strict=True):
        if isinstance(item, RunningText):
            places = list(zip(batch["forms"][row].as_py(), batch["use_lines"][row].as_py(), strict=True))
            yield from _in_running_text(row, item, places, wanted[row], finder)
        elif isinstance(item, Sentence):
            uses = finder.in_sentence(item).uses if wanted[row].uses else ()
            yield _Chosen(
                row, item, tuple(uses[at] for at in sorted(wanted[row].uses)), bool(wanted[row].slots)
            )
        else:
            yield _Chosen(row, item)


def _in_running_text(
    row: int, text: RunningText, places: list[tuple[int, int]], wanted: _Wanted, finder: UseFinder
) -> Iterator[_Chosen]:
    """Yield a block's drawn sentences. `places` has the form and the line of each of its uses.

    A sentence belongs to the one slot in which it begins, so long and short ones are as likely to be drawn.
    """
    lines = list(text.lines)
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    drawn_lines = {places[at][1] for at in wanted.uses}
    for paragraph in _paragraphs(lines):
        offset, end = offsets[paragraph.start], offsets[paragraph.stop] - 1
        has_use = not drawn_lines.isdisjoint(paragraph)
        if not has_use and wanted.slots.isdisjoint(range(offset // SLOT_SIZE, end // SLOT_SIZE + 1)):
            continue
        # For each form: whether each of its uses in the paragraph was drawn.
        coming: dict[int, list[bool]] = defaultdict(list)
        for at, (form, line) in enumerate(places):
            if line in paragraph:
                coming[form].append(at in wanted.uses)
        for sentence in replace(text, lines=lines[paragraph.start : paragraph.stop]):
            found = finder.in_sentence(sentence).uses if has_use else ()
            uses = tuple(use for use in found if coming[use.form] and coming[use.form].pop(0))
            ordinary = min(offset, end) // SLOT_SIZE in wanted.slots
            offset += len(sentence.text) + 1
            if uses or ordinary:
                yield _Chosen(row, sentence, uses, ordinary)


def _paragraphs(lines: list[str]) -> Iterator[range]:
    """Yield the stretches of lines between blank ones, each of which is split as it is in the whole text."""
    blanks = [at for at, line in enumerate(lines) if not line.strip()]
    for before, stop in zip([-1, *blanks], [*blanks, len(lines)], strict=True):
        if stop > before + 1:
            yield range(before + 1, stop)


def _entries(chosen: list[_Chosen], rules: Rules, listed: Listed) -> tuple[Any, Numbers]:
    """Tokenise what was chosen, and mark what it was drawn for. Return also each entry's row of the batch."""
    entries = tokenise(CorpusPart("", [choice.item for choice in chosen]), rules)
    # A long sentence has an entry for each of its windows.
    owners = np.cumsum(entries["kind"].to_numpy() != Kind.LATER_WINDOW) - 1
    pieces = entries["pieces"].combine_chunks()
    bounds = pieces.offsets.to_numpy()
    starts, ends = (pieces.flatten().field(name).to_numpy() for name in ("char_start", "char_end"))
    drawn: list[list[tuple[str, int]]] = [[] for _ in owners]
    for number, choice in enumerate(chosen):
        for use in choice.uses:
            own = slice(*bounds[np.searchsorted(owners, [number, number + 1])])
            piece = own.start + int(np.argmax((ends[own] > use.start) | (starts[own] >= use.start)))
            entry = int(np.searchsorted(bounds, piece, side="right")) - 1
            drawn[entry].append((listed.words[listed.word_of_form[use.form]], int(piece - bounds[entry])))
    ordinary = np.array([choice.ordinary for choice in chosen], bool)[owners]
    entries = entries.append_column("drawn", pa.array(drawn, _DRAWN)).append_column(
        "ordinary", pa.array(ordinary)
    )
    return entries, np.array([choice.row for choice in chosen], np.int64)[owners]


def _tallies(batch: Any, listed: Listed) -> tuple[Any, Numbers]:
    """Return an entry with the counts of each document's text of the same attributes, and its first row."""
    kinds = batch["kind"].to_numpy()
    texts = np.flatnonzero(kinds == Kind.SENTENCE)
    attributes = pc.fill_null(batch["details"], "").combine_chunks().dictionary_encode().indices.to_numpy()
    keys = (np.cumsum(kinds == Kind.HEADING) * len(batch) + attributes)[texts]
    _, firsts, of_text = np.unique(keys, return_index=True, return_inverse=True)
    rows = texts[firsts]
    use_rows, use_forms = uses_of(batch)
    width = len(listed.matching.forms)
    pairs, uses = np.unique(of_text[np.searchsorted(texts, use_rows)] * width + use_forms, return_counts=True)
    owners, forms = np.divmod(pairs, width)
    words = pa.array(listed.words).take(listed.word_of_form[forms])
    counts = pa.StructArray.from_arrays(
        [words, pa.array(listed.matching.forms).take(forms), uses], ["word", "form", "uses"]
    )
    bounds = np.searchsorted(owners, np.arange(len(rows) + 1)).astype(np.int32)
    details = batch["details"].take(rows)
    tallies = {
        "kind": np.full(len(rows), Kind.TALLY, np.int8),
        "length": np.zeros(len(rows), np.int32),
        "wanted": np.zeros(len(rows), bool),
        "unseen": np.zeros(len(rows), np.int32),
        "size": OVERHEAD + pc.binary_length(details).fill_null(0).to_numpy().astype(np.int64),
        "details": details,
        "word_count": np.bincount(of_text, batch["words"].to_numpy()[texts]).astype(np.int64),
        "counts": pa.ListArray.from_arrays(bounds, counts),
    }
    return pa.table(tallies), rows

"""The first step of a sample: every part of the corpus is read once, and its words are counted.

No sentence is split. The text is kept, compressed, in the staging folder with its counts, so that the uses
which are drawn need no second reading of the corpus, and a scan that is stopped goes on where it was.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import EllipsisType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..encoder.tokenizer import Numbers
from ..errors import InputError
from ..inputs.corpus.corpus import CorpusPart, Heading, Item, Remark, batches
from ..inputs.corpus.documents import Annotation, Sentence, Word
from ..inputs.corpus.languages import find_language
from ..inputs.corpus.quotations import Quotations
from ..inputs.corpus.splitter import RunningText
from ..sql.fields import attribute_among, spelling_among
from ..store.header import digest, version
from ..store.location import Location
from ..wording import storable
from .entries import Kind
from .listed_uses import Matching, UseFinder, use_finder
from .saved_parts import load, save

# In characters: the text that is counted at once, and kept as one file.
BATCH_SIZE = 1 << 22
# Ordinary text is drawn by slots. A sentence is one slot, and running text has one for so many characters.
SLOT_SIZE = 128
# The name by which --per means each document, unless there is such a field.
DOCUMENT = "document"
# What a document's own name is called among its fields.
BY_NAME = ""

# A row is a heading, a remark or a text, which is a sentence or a block of running text.
_ITEMS = pa.schema(
    {
        "kind": pa.int8(),
        "file": pa.string(),
        # A document's name, a remark, or where running text is from.
        "name": pa.string(),
        # A document's metadata, or a sentence's attributes.
        "details": pa.string(),
        # Only running text has one.
        "language": pa.string(),
        # As JSON: a sentence with words of its own, which has no lines; or running text's open quotations.
        "extra": pa.string(),
        "lines": pa.list_(pa.string()),
    }
)
_COUNTED = ("words", "slots", "forms", "use_lines")
_WITHOUT_TEXT = [*range(4), *range(len(_ITEMS), len(_ITEMS) + len(_COUNTED))]

# The name and the text of each field that --per may mean. Which one it does mean depends on the whole corpus.
Candidates = tuple[tuple[str, str | None], ...]
# What a text has for --per: its document's candidates, and its own attributes'. A batch does not know those
# of a document that began before it, and has an ellipsis there.
Values = tuple[Candidates | EllipsisType, Candidates]


@dataclass(frozen=True)
class Summary:
    """The counts of a batch that is saved in `file`, for each of the `values` of --per that it has.

    `uses` has three rows: a value's place, a form's number, and how often that form occurs with that value.
    `last` is the value of the batch's last document, and `fields` names those of its first ones.
    """

    file: Location
    values: list[Values]
    last: Candidates | EllipsisType
    fields: list[str]
    words: Numbers
    slots: Numbers
    uses: Numbers


def scan_part(matching: Matching, per: str | None, folder: Location, part: CorpusPart) -> list[Summary]:
    """Count a part's words as a task, unless that was done before."""
    made_by = [matching.forms, matching.fold_case, matching.turkic, matching.fingerprint]
    name = digest([part.place, made_by, version("bertspace")])
    receipt = folder / f"{name}.scanned"

    def saved_summary(number: int) -> Summary | None:
        file = folder / f"{name}-{number}.text"
        saved = load(file, _WITHOUT_TEXT)
        return None if saved is None else _summary(file, saved, per)

    if (done := load(receipt)) is not None:
        summaries = list(filter(None, map(saved_summary, done["number"].to_pylist())))
        if len(summaries) == len(done):
            return summaries
    summaries = []
    for number, items in enumerate(filter(None, batches(part.unsplit(), BATCH_SIZE))):
        if isinstance(items[-1], Remark) and items[-1].refuses:
            raise InputError(items[-1].text)
        summary = saved_summary(number)
        if summary is None:
            file = folder / f"{name}-{number}.text"
            batch = _counted(items, use_finder(matching))
            save(file, batch, "zstd")
            summary = _summary(file, batch, per)
        summaries.append(summary)
    save(receipt, pa.table({"number": np.arange(len(summaries))}))
    return summaries


def _counted(items: list[Item | RunningText], finder: UseFinder) -> Any:
    """Return the items as a table, with their running words and slots, and each use's form and line."""
    *columns, lines = zip(*map(_row, items), strict=True)
    try:
        texts = pa.array(lines, _ITEMS.field("lines").type)
    except UnicodeEncodeError:
        texts = pa.array([list(map(storable, some)) for some in lines], _ITEMS.field("lines").type)
    batch = pa.table([*columns, texts], schema=_ITEMS)
    first_lines = texts.offsets.to_numpy()
    chunks = pc.utf8_split_whitespace(texts.flatten())
    first_chunks = chunks.offsets.to_numpy()
    coded = chunks.flatten().dictionary_encode()
    codes = coded.indices.to_numpy()
    contents = finder.in_chunks(coded.dictionary.to_pylist())
    words_in = np.array([content.words for content in contents], np.int32)
    words = _sums(words_in[codes], first_chunks[first_lines])

    forms_in = {code: content.uses for code, content in enumerate(contents) if content.uses}
    has_use = np.zeros(len(contents), bool)
    has_use[list(forms_in)] = True
    holders = np.flatnonzero(has_use[codes])
    held = [forms_in[code] for code in codes[holders].tolist()]
    forms = [use.form for uses in held for use in uses]
    in_lines = np.searchsorted(first_chunks, np.repeat(holders, list(map(len, held))), side="right") - 1
    rows = np.searchsorted(first_lines, in_lines, side="right") - 1
    use_lines = (in_lines - first_lines[rows]).tolist()
    use_rows = rows.tolist()
    for row, item in enumerate(items):
        if isinstance(item, Sentence) and item.annotations:
            words[row], uses = finder.in_sentence(item)
            forms += [use.form for use in uses]
            use_rows += [row] * len(uses)
            use_lines += [0] * len(uses)

    characters = _sums(pc.utf8_length(texts.flatten()).to_numpy() + 1, first_lines)
    is_running = batch["language"].is_valid().to_numpy()
    slots = np.where(is_running, -(-characters // SLOT_SIZE), 1) * (words > 0)
    order = np.argsort(use_rows, kind="stable")
    bounds = np.searchsorted(np.sort(use_rows), np.arange(len(items) + 1)).astype(np.int32)
    of_uses = [
        pa.ListArray.from_arrays(bounds, np.array(each, np.int32)[order]) for each in (forms, use_lines)
    ]
    for name, column in zip(_COUNTED, [pa.array(words), pa.array(slots), *of_uses], strict=True):
        batch = batch.append_column(name, column)
    return batch


def _sums(values: Any, bounds: Any) -> Numbers:
    """Add up the values from each bound to the next."""
    sums: Numbers = np.diff(np.r_[0, np.cumsum(values, dtype=np.int64)][bounds])
    return sums


def _row(item: Item | RunningText) -> tuple[Any, ...]:
    if isinstance(item, RunningText):
        state = item.quotations and json.dumps([sorted(item.quotations.awaited), item.quotations.inward])
        return Kind.SENTENCE, None, storable(item.where), None, item.language.name, state, item.lines
    if isinstance(item, Heading):
        return Kind.HEADING, item.file, item.name, item.metadata, None, None, []
    if isinstance(item, Remark):
        return Kind.REMARK, item.file, storable(item.text), None, None, None, []
    details = json.dumps(item.attributes, ensure_ascii=False) if item.attributes else None
    if item.annotations:
        words = [[word.char_start, word.char_end, vars(word.word)] for word in item.annotations]
        return Kind.SENTENCE, None, None, details, None, json.dumps([item.text, words]), []
    return Kind.SENTENCE, None, None, details, None, None, [item.text]


def saved_items(batch: Any, rows: Numbers) -> Iterator[Item | RunningText]:
    """Return some rows of a saved batch as the items that they were made from."""
    for row in batch.select(_ITEMS.names).take(rows).to_pylist():
        if row["kind"] == Kind.HEADING:
            yield Heading(row["name"], row["details"], row["file"])
        elif row["kind"] == Kind.REMARK:
            yield Remark(row["name"], row["file"])
        elif row["language"]:
            state = row["extra"] and json.loads(row["extra"])
            quotations = Quotations(frozenset(state[0]), state[1]) if state else None
            yield RunningText(row["lines"], find_language(row["language"]), row["name"], quotations)
        else:
            text, words = json.loads(row["extra"]) if row["extra"] else (row["lines"][0], [])
            annotations = tuple(Annotation(start, end, Word(**word)) for start, end, word in words)
            yield Sentence(text, annotations, row["details"] and json.loads(row["details"]))


def uses_of(batch: Any) -> tuple[Numbers, Numbers]:
    """Return the row and the form of each use in a batch."""
    forms = batch["forms"].combine_chunks()
    return pc.list_parent_indices(forms).to_numpy(), forms.flatten().to_numpy().astype(np.int64)


def values_of(batch: Any, per: str | None) -> tuple[list[Values], Numbers]:
    """Return a batch's distinct values of the field `per`, and the place among them of each row's."""
    if per is None:
        return [((), ())], np.zeros(len(batch), np.int64)
    places: dict[Values, int] = {}
    codes = []
    of_document: Candidates | EllipsisType = ...
    for kind, name, details in zip(
        *batch.select(["kind", "name", "details"]).to_pydict().values(), strict=True
    ):
        value = candidates(json.loads(details), per, of_document=kind == Kind.HEADING) if details else ()
        if kind == Kind.HEADING:
            of_document = (*value, (BY_NAME, name)) if per.lower() == DOCUMENT else value
            value = ()
        codes.append(places.setdefault((of_document, value), len(places)))
    return list(places), np.array(codes, np.int64)


def candidates(fields: dict[str, Any], per: str, *, of_document: bool) -> Candidates:
    """Return the fields that `per` may mean, each with the text that SQL reads from the stored JSON."""
    values = ((name, fields[name]) for name in _may_be_meant(tuple(fields), per, of_document))
    return tuple(
        (name, value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False))
        for name, value in values
    )


@lru_cache(maxsize=256)
def _may_be_meant(names: tuple[str, ...], per: str, of_document: bool) -> list[str]:
    meant_among = spelling_among if of_document else attribute_among
    return [name for name in names if meant_among([name], per)]


def _summary(file: Location, batch: Any, per: str | None) -> Summary:
    values, codes = values_of(batch, per)
    rows, forms = uses_of(batch)
    width = forms.max(initial=0) + 1
    pairs, counts = np.unique(codes[rows] * width + forms, return_counts=True)
    words, slots = (
        np.bincount(codes, batch[name].to_numpy(), len(values)).astype(np.int64)
        for name in ("words", "slots")
    )
    details = batch["details"].drop_null().slice(0, 20).to_pylist()
    fields = sorted({name for text in details for name in json.loads(text)})
    uses = np.stack([*np.divmod(pairs, width), counts])
    return Summary(file, values, values[codes[-1]][0], fields, words, slots, uses)

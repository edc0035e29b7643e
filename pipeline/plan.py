"""The first half of the plan: each part of the corpus is tokenised alone, and their counts are added up.

The tokenised parts are kept in the run's staging folder until write_plan.py has made the tables from them,
so a plan that is stopped goes on where it was.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..compute.cluster import current_cluster
from ..compute.progress import progress
from ..errors import BertspaceError, InputError, StoreError
from ..inputs.corpus.corpus import CorpusPart, Log, cut_corpus
from ..inputs.corpus.documents import WARNING
from ..inputs.corpus.sources import SAMPLE
from ..inputs.text.decoding import Note
from ..store.header import Header, digest, version
from ..store.location import Location
from ..store.ownership import STAGING
from ..store.windows import windows_in_words
from ..wording import counted
from .drawn import drawn_outline
from .entries import OUTLINE, Kind, Rules, counts_of, lay_out, settled, tokenise, with_beginnings
from .recipe import Recipe
from .rows import GroupRows
from .sample import draw_sample
from .saved_parts import load, save

# In characters: what a task tokenises, and what a task writes as one file of each table.
PART_SIZE = 1 << 20
GROUP_SIZE = 1 << 22
# With --limit, a part is not much more than is needed.
_INPUT_SIZE, _LEAST_PART = 400, 1 << 14
# In pieces. A running document is laid out by one task, which has to hold it.
LONGEST_DOCUMENT = 5_000_000
_SINK = (
    f"{WARNING} Without a start token, each {{}}'s first piece is at the decoder's first position, where "
    "vectors are many times as long as elsewhere. The commands about words, `analyze`, `geometry` and "
    "`compare` leave those pieces out. In exported vectors they can swamp means and variances."
)
_RECORDED = (
    *("documents", "sentences", "blank_sentences", "sentence_ids"),
    *("inputs", "pairs", "singles", "windows", "targets"),
)


@dataclass(frozen=True)
class Group:
    """A stretch of the corpus that one task writes: `length` entries of some parts, after the first `skip`.

    `before` has the counts of all that precedes it.
    """

    number: int
    files: tuple[Location, ...]
    skip: int
    length: int
    before: Counter[str]

    def rows(self, rules: Rules) -> GroupRows:
        tables = list(map(load, self.files))
        if any(table is None for table in tables):
            raise StoreError(f"A part of the plan was lost from {self.files[0]} on. Run the command again.")
        return GroupRows(pa.concat_tables(tables).slice(self.skip, self.length), rules, self.before)


@dataclass
class Plan:
    """A corpus that has been tokenised into the staging `folder`, and cut into `groups` that tasks can write.

    `counts` include those that the run had `before`. `reached` has the names of the files that were opened.
    `sample` is the record of what `--per-word` found and drew.
    """

    recipe: Recipe
    rules: Rules
    folder: Location
    before: Counter[str]
    counts: Counter[str]
    groups: list[Group] = field(default_factory=list)
    reached: set[str] = field(default_factory=set)
    log: Log = field(default_factory=Log)
    sample: dict[str, Any] | None = None

    def header(self, note: Note) -> Header:
        """Return the store's header. Refuse a corpus that gave nothing, and tell what was left out."""
        recipe, added = self.recipe, self.counts - self.before
        if not self.counts["tokens"] or added["sentence_ids"] == added["blank_sentences"]:
            cause = (
                "none of the --only-words occurs" if self.rules.only_words else "there is no text to encode"
            )
            raise InputError(f"{', '.join(recipe.corpus.names)}: {cause}.")
        if added["blank_sentences"]:
            note(f"Skipped {counted(added['blank_sentences'], 'sentence')} with nothing to encode.")
        if added["unseen_words"]:
            note(f"{added['unseen_words']:,} of the source's words have no piece, and so no row in `words`.")
        if added["windows"]:
            limit = recipe.settings["max_length"]
            note(f"Sentences over the limit of {limit} pieces became {added['windows']:,} windows.")
        if self.rules.windowing:
            note(windows_in_words(recipe.settings["max_length"], self.rules.windowing))
        warnings = list(self.log.warnings)
        if recipe.text_in_sink and not self.before["tokens"]:
            warnings.append(_SINK.format("document" if self.rules.windowing else "input"))
            note(warnings[-1])
        header = recipe.header()
        counts = {name: self.counts[name] for name in _RECORDED}
        found: dict[str, Any] = {"counts": counts, "warnings": warnings}
        if self.rules.windowing:
            counts["overlapping"] = self.counts["overlapping"]
        if self.sample:
            found["sample"] = self.sample
        return replace(header, tokens=self.counts["tokens"], provenance=header.provenance | found)

    def metadata(self) -> list[str]:
        """Return each document's metadata, as the table `documents` would hold it."""
        documents = (group.rows(self.rules).documents() for group in self.groups)
        return [metadata for columns in documents for metadata in columns["metadata"].to_pylist()]


def read_corpus(
    recipe: Recipe, folder: Location, note: Note, before: Mapping[str, int] | None = None
) -> Plan:
    """Tokenise the corpus into the staging `folder`. For an append, `before` has the run's counts."""
    cluster = current_cluster()
    corpus = recipe.corpus
    limit = recipe.settings["limit"]
    plan = Plan(recipe, recipe.rules, folder, Counter(before), Counter(before))
    if any(source.origin and source.origin[0] != SAMPLE for source in corpus.sources):
        for line in corpus.formats():
            note(f"Read as {line}.")
    for remark in corpus.remarks:
        plan.log.tell(note, "", remark)
    tally = _Tally(plan, limit, note)
    if plan.rules.sampled:
        sample = draw_sample(recipe, folder, partial(plan.log.tell, note, ""))
        plan.sample = sample.record
        fetch = partial(drawn_outline, plan.rules, sample.listed, folder)
        outlines = cluster.stream("tokenise", fetch, sample.draws)
    else:
        size = sum(source.size for source in corpus.sources)
        needed = _INPUT_SIZE * limit if limit and not plan.rules.only_words else None
        cluster.expect_text(min(size, needed or size))
        part_size = min(PART_SIZE, max(_LEAST_PART, needed or PART_SIZE))
        parts = cut_corpus(corpus, part_size, whole_files=cluster.sees_files)
        outlines = cluster.stream(
            "tokenise", partial(_outline, plan.rules, folder), with_beginnings(parts, plan.rules)
        )
    with progress("plan", None, "pieces") as reach, closing(outlines):
        for file, outline in outlines:
            tally.add(file, outline)
            reach(plan.counts["tokens"] - plan.before["tokens"])
            if plan.counts["inputs"] == limit:
                break
    tally.finish()
    plan.log.close(note)
    return plan


def _outline(rules: Rules, folder: Location, placed: tuple[CorpusPart, bool]) -> tuple[Location, Any]:
    """Tokenise a part as a task, unless that was done before. Return its file and its entries' outline."""
    part, after_text = placed
    made_by = [rules.fingerprint, rules.room, rules.only_words, bool(rules.marks), version("bertspace")]
    if rules.windowing:
        made_by += ["document", after_text]
    file = folder / f"{digest([part.place, made_by])}.part"
    saved = load(file, range(len(OUTLINE)))
    if saved is not None and Kind.REFUSAL not in saved["kind"].to_numpy():
        return file, saved
    entries = tokenise(part, rules, after_text=after_text)
    save(file, entries)
    return file, entries.select(OUTLINE)


class _Tally:
    """Takes the parts in order, and cuts their entries into groups that begin and end with an input."""

    def __init__(self, plan: Plan, limit: int | None, note: Note) -> None:
        self._plan, self._limit, self._note = plan, limit, note
        self._unsettled: Any = None
        # Of the group that is being filled: its parts with their lengths, and where in them it lies.
        self._parts: list[tuple[Location, int]] = []
        self._skip = self._length = self._size = 0
        self._before = plan.counts.copy()
        self._document = ""

    def add(self, file: Location, outline: Any) -> None:
        self._parts.append((file, len(outline)))
        entries = pa.concat_tables([self._unsettled, outline]) if self._unsettled else outline
        refusals = np.flatnonzero(entries["kind"].to_numpy() == Kind.REFUSAL)
        stop = settled(entries.slice(0, min(refusals, default=None)), self._plan.rules)
        self._take(entries.slice(0, stop))
        self._unsettled = entries.slice(stop)
        if len(refusals) and self._plan.counts["inputs"] != self._limit:
            raise InputError(entries["message"][refusals[0]].as_py())
        if self._plan.rules.windowing and self._unsettled["length"].to_numpy().sum() > LONGEST_DOCUMENT:
            raise InputError(
                f"{self._document_of(self._unsettled)}: --inputs document takes documents of up to "
                f"{LONGEST_DOCUMENT:,} word pieces. Divide this one into its texts, or give --inputs single."
            )
        if self._size >= GROUP_SIZE:
            self._close_group()

    def finish(self) -> None:
        if self._unsettled and self._plan.counts["inputs"] != self._limit:
            self._take(self._unsettled)
        if self._length:
            self._close_group()

    def _take(self, entries: Any) -> None:
        """Count entries whose inputs are settled, up to the limit, and pass on their remarks."""
        plan = self._plan
        layout = lay_out(entries, plan.rules)
        inputs = plan.counts["inputs"] + np.cumsum(~layout.second)
        if self._limit in inputs:
            entries = entries.slice(0, layout.at[inputs == self._limit][-1] + 1)
            layout = lay_out(entries, plan.rules)
        told = entries["message"].is_valid().to_numpy()
        for at in np.flatnonzero(told).tolist():
            message = entries["message"][at].as_py()
            if entries["kind"][at].as_py() == Kind.REMARK:
                plan.log.tell(self._note, entries["file"][at].as_py(), message)
            elif at in layout.at:
                raise InputError(f"{self._document_of(entries.slice(0, at))}: {message}")
        self._document = self._document_of(entries)
        plan.reached.update(entries["file"].unique().to_pylist())
        plan.counts.update(counts_of(entries, layout))
        self._length += len(entries)
        self._size += int(entries["size"].to_numpy().sum())

    def _document_of(self, entries: Any) -> str:
        names = entries["name"].drop_null()
        return str(names[-1]) if len(names) else self._document

    def _close_group(self) -> None:
        files = tuple(file for file, _ in self._parts)
        groups = self._plan.groups
        groups.append(Group(len(groups), files, self._skip, self._length, self._before))
        self._skip += self._length
        self._length = self._size = 0
        self._before = self._plan.counts.copy()
        while self._parts and self._skip >= self._parts[0][1]:
            self._skip -= self._parts.pop(0)[1]


@contextmanager
def staging(run: Location) -> Iterator[Location]:
    """Yield the staging folder, and remove it at the end.

    After a fault it stays for the next try, unless it holds next to nothing.
    """
    folder = run / STAGING
    try:
        yield folder
    except Exception:
        with suppress(OSError, BertspaceError):
            if len(folder.names()) < 2:
                folder.remove()
        raise
    folder.remove()

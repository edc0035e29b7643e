"""The units that a test between groups moves whole: documents, or the authors or speakers that they share.

Uses in one document resemble each other, and so do the documents of one author. Where each author writes in
one group, a test that moved single documents would take the authors' habits for a difference of the groups.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..sql.fields import Field, typed_fields
from ..store.schema import DOCUMENTS, SENTENCES, Table
from ..wording import counted
from .columns import FIELD, OWN, Columns, Grouping, quoted
from .groups import Groups, corpus_values
from .numerics import Integers, numbered, ratio
from .occurrences import Occurrences, document_units
from .request import Request

BY_DOCUMENTS, BY_SENTENCES = "documents", "sentences"
# With fewer units than this in each of two groups, no p below 0.05 can be had from shuffling them.
ENOUGH_UNITS = 4

_IDS = {BY_DOCUMENTS: "document_id", BY_SENTENCES: "sentence_id"}
_LEAST_KAPPA, _LEAST_PURE = 0.5, 0.9
# In a larger corpus, fields are first tried on about so many documents or sentences.
_SCREENED = 20_000
_SOURCE = re.compile(
    r"(author|speaker|writer|\b(?:autor|auteur|sprecher|who|poet|translator|journalist|byline|president"
    r"|politician|user|account|screen ?name|handle|blogger|participant|informant|respondent|interviewee"
    r"|student|learner|child|person|creator|artist|source|newspaper|outlet|publication|publisher|journal"
    r"|magazine|channel|blog|site|website|book|novel))s?"
    r"(?: ?(?:id|ids|name|names|surname|full|first|last|screen|code|key|no|nr|number|title|\d+))*$"
)


@dataclass(frozen=True)
class Resampling:
    """What a test moves whole. `name` is `documents`, `sentences`, or a field's name.

    `sql` gives a use's unit as a BIGINT from 0 to 2**45, which is never NULL. `counts` has the number of
    units in each group, in all the text that meets `--where`. `notes` say why a field was chosen, and which
    fields cannot be told from the groups.

    A unit may have uses in several groups, as a president has whose term spans two periods.
    """

    name: str
    sql: str
    counts: tuple[int, ...]
    notes: tuple[str, ...] = ()

    def of(self, uses: Occurrences) -> Integers:
        """Number these uses' units from 0. A repeat goes with the unit of its first copy."""
        if self.name == BY_SENTENCES:
            return uses.units("sentences")
        if self.name == BY_DOCUMENTS:
            return uses.units("documents")
        return document_units(uses.select(self.sql)[0].to_numpy(), uses.origins)


def resampling_for(
    groups: Groups[Occurrences], asked: str | None, held: Sequence[Grouping] = ()
) -> Resampling:
    """Return the unit that was `asked` for with `--resample`, or else choose it.

    That is documents, however few they are, unless a field such as `author` nests within the groups. The
    fields that `held` names are never chosen, nor are those of the grouping.
    """
    if asked is not None:
        name = asked.strip().lower()
        if name in _IDS:
            return Resampling(name, _IDS[name], _counts(groups, *_members(groups, _IDS[name]).T))
        grouping = groups.uses.grouping(asked, "--resample")
        return _by_field(groups, grouping.name, grouping.sql)

    codes, documents = _members(groups, "document_id").T
    document_count = len(np.unique(documents))
    documents_nest = document_count == len(documents)
    fitting, notes = [], []
    for nesting in _nesting_fields(groups, held, codes, documents):
        if _source_named(nesting.field.name):
            # Speakers within documents that each lie in one group would only make the units smaller.
            if nesting.field.table is DOCUMENTS or not documents_nest or nesting.values < document_count:
                fitting.append(nesting)
        elif nesting.pure_share >= _LEAST_PURE and nesting.values <= min(document_count, nesting.texts) / 2:
            if nesting.fewest_in_group >= ENOUGH_UNITS:
                fitting.append(nesting)
            else:
                notes.append(
                    f"The field {nesting.field.name} goes with {groups.grouping.name}, so a difference by "
                    "the one cannot be told apart from a difference by the other."
                )
    if not fitting:
        return Resampling(BY_DOCUMENTS, "document_id", _counts(groups, codes, documents), tuple(notes))
    chosen = min(fitting, key=lambda nesting: nesting.values)
    name = chosen.field.name
    reason = (
        f"Texts with the same {name} tend to lie in one group, so tests move each {name} whole "
        f"({counted(chosen.values, 'value')}). --resample chooses another unit."
    )
    return replace(_by_field(groups, name, quoted(FIELD + name)), notes=(reason, *notes))


def resampled_fields(uses: Occurrences, asked: str | None) -> list[Grouping]:
    """List the field that `--resample` names, if any. A result goes stale with the table that has it."""
    if not asked or asked.strip().lower() in _IDS:
        return []
    return [uses.grouping(asked, "--resample")]


def _source_named(name: str) -> str | None:
    """Return the kind of source that a field's name stands for: `author` for `author_id`.

    `author_gender` names something about a source, and gives None.
    """
    spaced = re.sub(r"[\W_]+", " ", name).lower().strip()
    found = _SOURCE.search(spaced)
    return found[1] if found else None


@dataclass(frozen=True)
class _Nesting:
    """How a field's values lie among the groups.

    `kappa` is 0 if two texts that share a value are in one group as often as any two texts are, and 1 if
    they always are. So many `texts` have a value. `pure_share` is the share of the values that lie in one
    group.
    """

    field: Field
    kappa: float
    texts: int
    values: int
    pure_share: float
    fewest_in_group: int

    @classmethod
    def of(cls, field: Field, codes: Integers, values: Integers) -> "_Nesting":
        """Measure it from each text's group and value. A missing value is -1."""
        by_chance = ratio(_equal_pairs(codes), _equal_pairs(np.zeros_like(codes)))
        known_codes, known = codes[values >= 0], numbered(values[values >= 0])
        cells = numbered(known, known_codes)
        observed = ratio(_equal_pairs(cells), _equal_pairs(known))
        firsts = np.unique(cells, return_index=True)[1]
        groups_of_value = np.bincount(known[firsts])
        values_of_group = np.bincount(known_codes[firsts], minlength=codes.max(initial=0) + 1)
        return cls(
            field,
            float(ratio(observed - by_chance, 1 - by_chance)),
            len(known),
            len(groups_of_value),
            float(ratio(np.count_nonzero(groups_of_value == 1), len(groups_of_value))),
            int(values_of_group.min()),
        )


def _equal_pairs(numbers: Integers) -> float:
    counts = np.bincount(numbers).astype(np.float64)
    return float(counts @ (counts - 1) / 2)


def _nesting_fields(
    groups: Groups[Occurrences], held: Sequence[Grouping], codes: Integers, documents: Integers
) -> Iterator[_Nesting]:
    """Yield the fields that nest within the groups, given the groups' `codes` with their `documents`."""
    request = groups.uses.request
    for table in (DOCUMENTS, SENTENCES):
        fields = _candidates(request, table, [groups.grouping, *held])
        if not fields:
            continue
        member_codes, ids = (codes, documents) if table is DOCUMENTS else _members(groups, "sentence_id").T
        if len(ids) > 2 * _SCREENED:
            drawn = np.random.default_rng(0).choice(len(ids), _SCREENED, replace=False)
            screened = _measured(request, fields, member_codes[drawn], ids[drawn])
            fields = [nesting.field for nesting in screened if nesting.kappa >= _LEAST_KAPPA / 2]
        if fields:
            measured = _measured(request, fields, member_codes, ids)
            yield from (nesting for nesting in measured if nesting.kappa >= _LEAST_KAPPA)


def _candidates(request: Request, table: Table, excluded: Sequence[Grouping]) -> list[Field]:
    """List a table's fields of text, and its numbered sources, that these groupings do not name."""
    named = {name for grouping in excluded for name in _fields_named(request.columns, grouping)}
    # With `--by author`, the field `author_id` is the same thing under another name.
    sources_named = {_source_named(name) for name in named} - {None}
    candidates = []
    for name, field in typed_fields(request.run, table, request.date_format).items():
        source = _source_named(name)
        is_text = field.reading.type == "VARCHAR" and not field.reading.doubt
        if name in named or source in sources_named or request.columns.field(name) != field:
            continue
        if is_text or (source and field.reading.type in ("BIGINT", "DOUBLE")):
            candidates.append(field)
    return candidates


def _fields_named(columns: Columns, grouping: Grouping) -> Iterator[str]:
    names = [found.name for found in columns.references(grouping.sql) if not found.qualified]
    if {"metadata", "sentence_attributes"} & {name.lower() for name in names}:
        names += re.findall(r"'(?:\$\.|/)?([^']+)'", grouping.sql)
    for name in names:
        if field := columns.field(name.removeprefix(FIELD)):
            yield field.name


def _measured(request: Request, fields: Sequence[Field], codes: Integers, ids: Integers) -> list[_Nesting]:
    """Measure fields of one table on the rows with these `ids`, which are in the groups with these codes."""
    table = fields[0].table.name
    key = _IDS[table]
    values = ", ".join(f"{field.sql} AS _{at}" for at, field in enumerate(fields))
    hashes = ", ".join(
        f"if(_{at} IS NULL, -1, (hash(_{at}) >> 2)::BIGINT) AS _{at}" for at in range(len(fields))
    )
    wanted, places = np.unique(ids, return_inverse=True)
    query = f"""
        WITH chosen AS MATERIALIZED (FROM {table} SEMI JOIN wanted_ids USING ({key}))
        SELECT {hashes} FROM (SELECT {key}, {values} FROM chosen) ORDER BY {key}
    """
    with request.run.database.reading(query) as connection:
        connection.register("wanted_ids", pa.table({key: wanted}))
        found = connection.sql(query).to_arrow_table()
        connection.unregister("wanted_ids")
    return [_Nesting.of(field, codes, found[at].to_numpy()[places]) for at, field in enumerate(fields)]


def _by_field(groups: Groups[Occurrences], name: str, value: str) -> Resampling:
    """Make each of a field's values a unit, and each document that has no value."""
    hashed = f"(md5_number_lower(({value})::VARCHAR) >> 20)::BIGINT + {1 << 44}"
    codes, values, documents = _members(groups, f"coalesce({hashed}, -1)", "document_id").T
    counts = _counts(groups, codes, np.where(values < 0, documents, values))
    return Resampling(name, f"coalesce({hashed}, document_id)", counts)


def _members(groups: Groups[Occurrences], *sql: str) -> Integers:
    """Return the distinct rows of a group's code and these whole numbers, in all the text under `--where`."""
    request = groups.uses.request
    # Where the groups are the words that were named, no other word is in one.
    if not any(criterion.sql == f"{OWN}.query" for criterion in groups.grouping.criteria):
        request = replace(request, words=None)
    found = corpus_values(request, groups.grouping.sql, *sql)
    columns = [groups.codes_of_values(found[0]), *(column.to_numpy() for column in found.columns[1:])]
    rows = np.column_stack(columns).astype(np.int64)[columns[0] >= 0]
    distinct = numbered(*(numbered(column) for column in rows.T))
    members: Integers = rows[np.unique(distinct, return_index=True)[1]]
    return members


def _counts(groups: Groups[Occurrences], codes: Integers, units: Integers) -> tuple[int, ...]:
    firsts = np.unique(numbered(units, codes), return_index=True)[1]
    return tuple(np.bincount(codes[firsts], minlength=len(groups)).tolist())

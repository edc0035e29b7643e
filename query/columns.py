"""The columns that `--where`, `--by` and `--key` can name, and the joins that bring them to occurrences.

There are three kinds: the corpus's own (`word`, `lemma`, `text`, `position`), those that a result offers
(`label`, `cluster`, and the columns of `run.map`), and metadata fields (`year`). A table is joined only if
one of its columns is named.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ..errors import InputError, StoreError
from ..sql.comparisons import comparisons, refuse_other_type
from ..sql.corpus_size import is_sample
from ..sql.fields import Field, attribute_among, check_fields, no_such_field, spelling_among, typed_fields
from ..sql.values import Precision
from ..sql.word_forms import ANNOTATIONS, COUNT_ANNOTATIONS, merged_index
from ..store.database import literal
from ..store.layout import Store
from ..store.run import StoredRun
from ..store.schema import DOCUMENTS, INPUTS, SENTENCES, TOKENS, WORDS, Table

# `word.label` is always the use's own column, and `"metadata.label"` the field of that name.
OWN, FIELD = "word", "metadata."
# What stands between the values of crossed criteria.
CROSSED = "\x1f"

# Each table's keys come from the occurrences themselves, or from a table before it.
_KEYS = {
    TOKENS: ("token_id",),
    INPUTS: ("input_id",),
    WORDS: ("sentence_id", "word_id"),
    SENTENCES: ("sentence_id",),
    DOCUMENTS: ("document_id",),
}
# The columns that occurrences have without any join.
_BASIC = ("token_id", "token_count", "query", "spelling", "target_id")
# Each expression's syntax tree, which is only ever read. It depends on the text alone, so all runs share it.
_PARSED: dict[str, Any] = {}
_MOST_PARSED = 256
_FEATURES = """
    SELECT DISTINCT unnest(regexp_extract_all(feats, '([^|=]+)=', 1)) AS feature
    FROM (SELECT DISTINCT feats FROM words) ORDER BY feature
"""
_RESERVED = "FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"


class Source(NamedTuple):
    """Where a column comes from: its table, and its SQL there."""

    table: Table
    sql: str


class Reference(NamedTuple):
    """A name in a SQL expression. It is `qualified` if it was written `word.NAME`."""

    name: str
    qualified: bool
    in_subquery: bool


@dataclass(frozen=True)
class Columns:
    """The names of one run. The clusters of this `layer`, `key` and unit are preferred to others."""

    run: StoredRun
    date_format: str | None = None
    layer: int | None = None
    key: str | None = None
    targets: bool = False

    def field(self, name: str, *, of_sentences: bool = True) -> Field | None:
        """Find a metadata field by its name in any case, or else an attribute of sentences."""
        fields = typed_fields(self.run, DOCUMENTS, self.date_format)
        if found := spelling_among(list(fields), name):
            return fields[found]
        if not of_sentences:
            return None
        attributes = typed_fields(self.run, SENTENCES, self.date_format)
        found = attribute_among(list(attributes), name)
        return attributes[found] if found else None

    def is_own(self, name: str) -> bool:
        """Whether this names a column of the corpus or of a result, be it empty in this run or not."""
        return name.lower() in _BASIC or self._own_source(name) is not None

    @property
    def built_in(self) -> list[str]:
        """The names of the columns that every run has, filled or not."""
        return [*_BASIC, *self._own]

    def no_such_column(self, name: str) -> InputError:
        fields = [*typed_fields(self.run, DOCUMENTS), *typed_fields(self.run, SENTENCES)]
        mapped = dict.fromkeys(
            name for table in self.run.database.mapped_tables() for name, _ in table.offers
        )
        others = ", ".join(["word", "document", "text", "label", *annotations(self.run), *mapped])
        return InputError(
            f"{no_such_field(name, fields)} You can also name {others}, and the other columns of the tables "
            "tokens, words, sentences and documents."
        )

    def check(self, sql: str, blame: str, parameters: Mapping[str, Any] | None = None) -> None:
        """Refuse a user's SQL expression if it would run and yet give a wrong answer."""
        check_fields(self.run, sql, parameters or {})
        named: dict[str, Field] = {}
        for name, qualified, in_subquery in self.references(sql, blame):
            source = self._own_source(name) if qualified else self._source(name, of_sentences=False)
            if source and source.table.offers:
                self._require_result(source.table, name)
            if qualified or in_subquery:
                continue
            field = self.field(name.removeprefix(FIELD), of_sentences=not self.is_own(name))
            if field and self.is_own(name) and self._is_filled(name.lower()):
                raise InputError(
                    f'{blame}: {name} is both a metadata field and a column of the run. Write "{FIELD}'
                    f'{field.name}", in double quotes, for the field, or {OWN}.{name} for the column.'
                )
            if field:
                field.reading.refuse_unclear_dates(field.name)
                named[name] = field
        for table in self._mapped_in_subqueries(sql):
            self._require_result(table, table.name)
        for comparison in comparisons(self.parse(sql, blame), parameters or {}):
            field = named.get(comparison.name)
            if comparison.as_stored:
                field = self.field(comparison.name, of_sentences=False)
            # The parts of a nested field have no type that could be checked.
            if field and field.reading.type != "JSON":
                refuse_other_type(self.run, field, comparison, blame)

    def results_read(self, *sql: str | None) -> tuple[Table, ...]:
        """Return the results' tables, such as `labels`, that these expressions read."""
        sources = self._sources(*sql).values()
        offering = [source.table for source in sources if source.table.offers]
        return tuple(dict.fromkeys([*offering, *self._mapped_in_subqueries(*sql)]))

    def only_of_documents(self, *sql: str | None) -> bool:
        """Whether these expressions have one value for all the words of a document."""
        basic = any(found.name.lower() in _BASIC for text in sql if text for found in self.references(text))
        return not basic and all(source.table is DOCUMENTS for source in self._sources(*sql).values())

    def only_of_texts(self, references: Collection[Reference]) -> bool:
        """Whether there are names here, and all are of documents, or of sentences' attributes and ids."""
        for name, qualified, in_subquery in references:
            source = self._own_source(name) if qualified else self._source(name)
            if source is None:
                of_texts = name.lower() not in _BASIC
            elif name.lower() == "sentence_id":
                # A sample numbers only the sentences that it drew.
                of_texts = not in_subquery and not is_sample(self.run)
            else:
                of_wording = name.lower() in ("text", "sentence_length")
                of_texts = source.table is DOCUMENTS or (source.table is SENTENCES and not of_wording)
            if not of_texts:
                return False
        return bool(references)

    def joined(self, rows: str, present: Collection[str], *sql: str | None) -> str:
        """Return a FROM clause: the query `rows`, whose columns are `present`, and all that `sql` names."""
        needed = {name: source for name, source in self._sources(*sql).items() if name not in present}
        joins = []
        offering = dict.fromkeys(source.table for source in needed.values() if source.table.offers)
        for table in (*offering, *reversed(_KEYS)):
            columns = [
                f"{source.sql} AS {quoted(name)}" for name, source in needed.items() if source.table == table
            ]
            if not columns:
                continue
            if table.mapped:
                joins.append(self._mapped_join(table, columns))
                continue
            keys = _KEYS.get(table, ("token_id",))
            needed |= {key: self._own[key] for key in keys if key not in present}
            selected = f"SELECT {', '.join([*keys, *columns])} FROM {table.name}"
            if table.offers:
                selected += " GROUP BY token_id"
            # A special token has no word, and most words have no label.
            join = "LEFT JOIN" if table is WORDS or table.offers else "JOIN"
            joins.append(f"{join} ({selected}) USING ({', '.join(keys)})")
        return f"(FROM ({rows}) {' '.join(reversed(joins))}) AS {OWN}"

    def _mapped_join(self, table: Table, columns: list[str]) -> str:
        """Give a word its first piece's values; in a decoder its last's, which has seen the whole word."""
        piece = "token_id + token_count - 1" if self.run.usual_pool == "last" else "token_id"
        key = f"_piece_of_{table.name}"
        # By its full name, which no temporary table can hide.
        selected = f"SELECT token_id AS {key}, {', '.join(columns)} FROM memory.main.{table.name}"
        return f"LEFT JOIN ({selected}) ON {key} = {piece}"

    def references(self, sql: str, blame: str = "SQL") -> list[Reference]:
        """List the column names in an expression, as DuckDB's parser sees them."""
        return references_in(self.parse(sql, blame))

    def parse(self, sql: str, blame: str = "SQL") -> Any:
        """Return the syntax tree of a SELECT of this expression. It is shared, and must not be changed."""
        if (tree := _PARSED.get(sql)) is None:
            query = "SELECT json_serialize_sql($sql) AS tree"
            tree = json.loads(self.run.database.rows(query, {"sql": f"SELECT ({sql}\n)"})[0]["tree"])
            if tree["error"]:
                raise InputError(f"{blame}: {tree['error_message']}{self._quoting_hint(sql)}")
            if len(_PARSED) >= _MOST_PARSED:
                _PARSED.clear()
            _PARSED[sql] = tree
        return tree

    def _quoting_hint(self, sql: str) -> str:
        """Name a field that this SQL has without the double quotes that it needs."""
        keywords = reserved_words(self.run)
        for name in (*typed_fields(self.run, DOCUMENTS), *typed_fields(self.run, SENTENCES)):
            bare = re.search(rf"(?<![\w\"']){re.escape(name)}(?![\w\"'])", sql, re.IGNORECASE)
            if bare and (name.lower() in keywords or not name.isidentifier()):
                return f". Write the field {quoted(name)} in double quotes."
        return ""

    @cached_property
    def _own(self) -> dict[str, Source]:
        own = {
            "kind": Source(INPUTS, "kind"),
            "document": Source(DOCUMENTS, "name"),
            "sentence_length": Source(SENTENCES, "length(text)"),
        }
        for table in (TOKENS, WORDS, SENTENCES, DOCUMENTS):
            for column in table.columns:
                if column.name not in ("token_start", "token_count"):
                    own.setdefault(column.name, Source(table, column.name))
        layer = word_layer(self.run, self.layer)
        in_use = {"layer": layer, "key": literal(self.key) if self.key else "NULL", "targets": self.targets}
        for table in self.run.tables:
            own |= {name: Source(table, sql.format(**in_use)) for name, sql in table.offers}
        return own

    def _own_source(self, name: str) -> Source | None:
        """Find a built-in column, or else one of `run.map`, which may have been made a moment ago.

        A mapped table's own name stands for its whole row, so that `lengths.length` names a column too.
        """
        name = name.lower()
        if name in self._own or name in _BASIC or name.startswith(FIELD):
            return self._own.get(name)
        tables = self.run.database.mapped_tables()
        if not tables or self.field(name):
            return None
        found = [
            Source(table, sql)
            for table in tables
            for column, sql in table.offers
            if name in (column.lower(), f"{table.name}.{column.lower()}")
        ]
        if len(found) > 1:
            choices = " or ".join(quoted(f"{source.table.name}.{name}") for source in found)
            raise InputError(f"Several tables of map have a column {name}. Write {choices}.")
        for table in tables:
            if table.name == name and table.offers:
                found.append(Source(table, f"struct_pack({', '.join(sql for _, sql in table.offers)})"))
        return found[0] if found else None

    def _mapped_in_subqueries(self, *sql: str | None) -> list[Table]:
        """Return the tables of `run.map` that these expressions select from."""
        trees = json.dumps([self.parse(text) for text in sql if text])
        named = set(re.findall(r'"table_name": "(\w+)"', trees.lower()))
        return [table for table in self.run.database.mapped_tables() if table.name in named] if named else []

    def _sources(self, *sql: str | None) -> dict[str, Source]:
        """Resolve every name in these expressions. One that is unknown is left for DuckDB to refuse."""
        sources = {}
        for name, qualified, _ in (found for text in sql if text for found in self.references(text)):
            source = self._own_source(name) if qualified else self._source(name)
            if source:
                sources[name.lower()] = source
        return sources

    def _source(self, name: str, *, of_sentences: bool = True) -> Source | None:
        """A field gets its plain name, unless a column that is filled in this run has that name."""
        own = self._own_source(name)
        if self.is_own(name) and not (own and (name.lower() in ANNOTATIONS or own.table.offers)):
            return own
        field = self.field(name.removeprefix(FIELD), of_sentences=of_sentences and not own)
        if field and not (own and self._is_filled(name.lower())):
            return Source(field.table, field.sql)
        return own

    def _is_filled(self, name: str) -> bool:
        if name in ANNOTATIONS:
            return name in annotations(self.run)
        if name == "target_id":
            return has_targets(self.run)
        source = self._own_source(name)
        return bool(self.run.contents().parts(source.table.name)) if source and source.table.offers else True

    def _require_result(self, table: Table, name: str) -> None:
        """A result that is missing or out of date would select the wrong rows, or none, in silence."""
        contents = self.run.contents()
        if table.withheld and (reason := table.withheld(self.run.location, contents)):
            raise StoreError(f"{self.run.location}: {reason}")
        if any(table.name in result.tables for result in contents.stale.values()):
            raise InputError(f"{self.run.location}: `{name}` is out of date. {contents.staleness}")
        if not contents.parts(table.name) and table.name not in contents.damaged:
            raise InputError(f"{self.run.location} has no {table.name} yet, so no use has a `{name}`.")


def word_layer(run: Store, layer: int | None) -> int:
    """Choose the layer in which words are studied.

    By default it is the stored one nearest to three quarters of the model's depth. The last layers serve the
    model's own task, and agree less with people's judgments of meaning.
    """
    if layer is not None:
        return run.stored_layer(layer)
    if run.pools_targets:  # such a model was tuned on its last layer
        return run.header.layers[-1]
    best = 0.75 * run.header.provenance["model"].get("depth", run.header.layers[-1])
    return min(reversed(run.header.layers), key=lambda stored: abs(stored - best))


def annotations(run: StoredRun) -> list[str]:
    """List the annotations, such as `lemma`, that some word of the run has."""
    merged = merged_index(run)
    counts = merged.annotations if merged else run.database.once(COUNT_ANNOTATIONS)[0]
    return [name for name, count in counts.items() if count]


def features(run: StoredRun) -> list[str]:
    """List the names in a treebank's `feats`, such as Number."""
    return [row["feature"] for row in run.database.once(_FEATURES)] if "feats" in annotations(run) else []


def reserved_words(run: StoredRun) -> list[str]:
    """List the keywords that SQL takes for a name only in double quotes."""
    return [row["keyword_name"] for row in run.database.once(_RESERVED)]


def has_targets(run: StoredRun) -> bool:
    return bool(run.provenance["counts"].get("targets"))


def quoted(name: str) -> str:
    """Quote a column's name for SQL."""
    return '"' + name.replace('"', '""') + '"'


def references_in(node: Any) -> list[Reference]:
    """List the column names in a part of a syntax tree."""
    return list(_references(node, in_subquery=False))


def _references(node: Any, in_subquery: bool) -> Iterator[Reference]:
    if isinstance(node, list):
        for item in node:
            yield from _references(item, in_subquery)
    elif isinstance(node, dict):
        # In `text.lower()`, the parser takes the column for the function's schema.
        chained = [node.get("catalog"), node.get("schema")] if node.get("class") == "FUNCTION" else []
        if names := node.get("column_names") or list(filter(None, chained)):
            qualified = len(names) > 1 and names[0].lower() == OWN
            yield Reference(names[1] if qualified else names[0], qualified, in_subquery)
        for key, child in node.items():
            yield from _references(child, in_subquery or key == "subquery")


@dataclass(frozen=True)
class Criterion:
    """One thing by which uses are told apart. `precision` is the coarsest unit of a field's dates."""

    sql: str
    kind: Literal["field", "column", "expression"]
    precision: Precision = "day"


@dataclass(frozen=True)
class Grouping:
    """One criterion, or several that are crossed. `name` is how results show it, and finds it again."""

    name: str
    criteria: tuple[Criterion, ...]

    @property
    def sql(self) -> str:
        """SQL for a text that is the same for uses with the same values. It is NULL if any value is."""
        return f" || chr({ord(CROSSED)}) || ".join(
            f"({criterion.sql})::VARCHAR" for criterion in self.criteria
        )

    def of_texts(self, columns: Columns) -> list[int]:
        """Return the places of the criteria that tell texts apart, and not the words within them."""
        named = (columns.references(criterion.sql) for criterion in self.criteria)
        return [at for at, references in enumerate(named) if columns.only_of_texts(references)]


def find_grouping(columns: Columns, given: str, flag: str = "--by") -> Grouping:
    """Read a `--by` or a `--key`. A field has first right to its name; `word.NAME` is the column."""
    blame = f"{flag} {given!r}"
    if found := _named(columns, given, blame):
        return found
    crossed = {name: _named(columns, name, blame) for name in given.split(",")}
    unknown = [name.strip() for name, grouping in crossed.items() if grouping is None]
    if not all(re.fullmatch(r"\w*", name) for name in unknown):
        columns.check(given, blame)
        return Grouping(given.strip(), (Criterion(f"({given}\n)", "expression"),))
    if unknown:
        raise columns.no_such_column(unknown[0])
    parts = [grouping for grouping in crossed.values() if grouping]
    return Grouping(", ".join(part.name for part in parts), tuple(part.criteria[0] for part in parts))


def _named(columns: Columns, given: str, blame: str) -> Grouping | None:
    if in_quotes := re.fullmatch(r'\s*"([^"]+)"\s*', given):
        given = in_quotes[1]
    name = given.strip().lower().removeprefix(f"{OWN}.")
    is_own = columns.is_own(name)
    field = columns.field(given, of_sentences=not is_own and name.isidentifier())
    if field := field or columns.field(given.strip().removeprefix(FIELD), of_sentences=False):
        field.reading.refuse_unclear_dates(field.name)
        return Grouping(
            field.name, (Criterion(quoted(FIELD + field.name), "field", field.reading.precision),)
        )
    if not is_own:
        return _feature(columns.run, name)
    if name in ANNOTATIONS and name not in annotations(columns.run):
        raise InputError(
            f"{blame}: no word of {columns.run.location} has a {name}. A treebank or a vertical file has."
        )
    # Uses are one `word` if they have one key, whatever their spelling in the text.
    column = "query" if name == "word" else name
    sql = f"{OWN}.{column if column.isidentifier() else quoted(column)}"
    columns.check(sql, blame)
    shown = f"{OWN}.{name}" if columns.field(name, of_sentences=False) else name
    return Grouping(shown, (Criterion(sql, "column"),))


def _feature(run: StoredRun, name: str) -> Grouping | None:
    """Find one of a treebank's `feats`, such as Number, by its name in lower case."""
    if not re.fullmatch(r"\w+(\[\w+\])?", name):
        return None
    for feature in features(run):
        if feature.lower() == name:
            pattern = literal(rf"(?:^|\|){re.escape(feature)}=([^|]*)")
            sql = f"nullif(regexp_extract({OWN}.feats, {pattern}, 1), '')"
            return Grouping(feature, (Criterion(sql, "column"),))
    return None

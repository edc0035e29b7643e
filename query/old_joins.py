"""The columns that a selection can name. A table is joined only if one of its columns is named."""

import re
from collections.abc import Collection

from ..sql.fields import metadata_fields
from ..store.run import StoredRun
from ..store.schema import DOCUMENTS, INPUTS, SENTENCES, TOKENS, WORDS

ANNOTATIONS = ("lemma", "pos", "xpos", "feats", "head", "deprel")
# Each table's keys come from the rows selected, or from a table before it.
_JOINS = (
    (TOKENS, ("token_id",)),
    (INPUTS, ("input_id",)),
    (WORDS, ("sentence_id", "word_id")),
    (SENTENCES, ("sentence_id",)),
    (DOCUMENTS, ("document_id",)),
)
_LABELS = "SELECT token_id, label, source AS label_source FROM labels"


def annotations(run: StoredRun) -> list[str]:
    """Those that some word of the run has."""
    counts = ", ".join(f"count({name}) AS {name}" for name in ANNOTATIONS)
    return [name for name, count in run.database.once(f"SELECT {counts} FROM words")[0].items() if count]


def fields_as_annotations(run: StoredRun, names: Collection[str] = ANNOTATIONS) -> list[str]:
    """A metadata field called `lemma` stands in for that annotation, in a run that has none."""
    named = [name for name in ANNOTATIONS if name in names and name in metadata_fields(run)]
    return [name for name in named if name not in annotations(run)]


def joins_for(run: StoredRun, sql: str, present: Collection[str]) -> str:
    """The JOIN clauses that add the columns which `sql` names to rows with the columns `present`."""
    named = set(re.findall(r"\w+", sql.lower()))
    fields = fields_as_annotations(run, named)
    offered: list[dict[str, str]] = []
    taken = {*present, *fields, "token_start"}
    for table, _ in _JOINS:
        own = [one.name for one in table.columns if table is not INPUTS or one.name == "kind"]
        offered.append({name: name for name in own if name not in taken})
        taken.update(own)
    offered[-1] |= {name: f"metadata ->> '{name}' AS {name}" for name in fields}
    clauses = []
    if named & {"label", "label_source"}:
        clauses.append(f"LEFT JOIN ({_LABELS}) USING (token_id)")
    for (table, keys), columns in reversed(list(zip(_JOINS, offered, strict=True))):
        if wanted := [column for name, column in columns.items() if name in named]:
            named.update(keys)
            # A special token has no word.
            join = "LEFT JOIN" if table is WORDS else "JOIN"
            rows = f"SELECT {', '.join([*keys, *wanted])} FROM {table.name}"
            clauses.append(f"{join} ({rows}) USING ({', '.join(keys)})")
    return " ".join(reversed(clauses))

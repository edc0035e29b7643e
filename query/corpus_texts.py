"""The texts of the whole corpus that a request is about, whether their sentences were encoded or not.

Metadata fields, the names and ids of documents, and the attributes and ids of sentences choose texts. Every
other column, such as `pos`, `label` or the `text` around a use, chooses among the words of those texts.
"""

import copy
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from ..sql.corpus_size import knows_its_size, listed_words
from .columns import OWN, Columns, references_in
from .request import Cursor, Request

# Under this name, the sentences that were left out get their attributes as the encoded ones do.
_ALL_SENTENCES = "WITH sentences AS (FROM sentence_sizes) "


def text_values(request: Request, *sql: str, count_words: bool = False) -> pa.Table:
    """Return the distinct values of these expressions among the texts that the request's conditions allow.

    With `count_words`, a last column has the running words of the texts with those values.
    """
    run = request.run
    opening = ""
    if listed_words(run) and knows_its_size(run):
        opening = _ALL_SENTENCES
        rows = "SELECT sentence_id, word_count AS _words FROM sentence_sizes"
    elif count_words:
        rows = "SELECT sentence_id, count(*) AS _words FROM words GROUP BY sentence_id"
    else:
        rows = "SELECT sentence_id FROM sentences"
    selected = [f"{text} AS _{at}" for at, text in enumerate(sql)]
    if count_words:
        selected.append("coalesce(sum(_words), 0)::BIGINT AS words")
    return _grouped(request, opening, rows, selected, sql)


def text_uses(request: Request, *sql: str) -> pa.Table:
    """Count each listed form in the allowed texts of a sampled run, by these expressions' values.

    The form is the first column, and its count the last.
    """
    rows = "SELECT sentence_id, form AS _form, uses AS _uses FROM corpus_counts"
    selected = ["_form", *(f"{text} AS _{at}" for at, text in enumerate(sql)), "sum(_uses)::BIGINT AS uses"]
    return _grouped(request, _ALL_SENTENCES, rows, selected, sql)


def _grouped(request: Request, opening: str, rows: str, selected: list[str], sql: Sequence[str]) -> pa.Table:
    """Group the `rows`, which are texts, after joining them with what the expressions `sql` name."""
    conditions = [_on_texts(request.columns, condition) for condition in request.conditions]
    source = request.columns.joined(rows, ["sentence_id"], *conditions, *sql)
    allowed = " AND ".join(f"({condition}\n)" for condition in conditions) or "true"
    query = (
        f"{opening}SELECT {', '.join(selected)} FROM (FROM {source} WHERE {allowed}) AS {OWN} GROUP BY ALL"
    )
    with request.run.database.reading(query) as connection:
        return Cursor(connection, source, dict(request.values)).table(query)


def _on_texts(columns: Columns, condition: str) -> str:
    """Return the condition that a text meets if some word in it could meet this one.

    So `year > 1800 AND pos = 'NOUN'` allows the texts after 1800, and the same with OR allows every text.
    """
    if columns.only_of_texts(columns.references(condition)):
        return condition

    def expressions(tree: Any) -> Any:
        return tree["statements"][0]["node"]["select_list"]

    def relaxed(node: Any, wanted: bool) -> Any:
        if node["type"] in ("CONJUNCTION_AND", "CONJUNCTION_OR"):
            return node | {"children": [relaxed(child, wanted) for child in node["children"]]}
        if node["type"] == "OPERATOR_NOT":
            return node | {"children": [relaxed(child, not wanted) for child in node["children"]]}
        if columns.only_of_texts(references_in(node)):
            return node
        return expressions(columns.parse(str(wanted)))[0]

    tree = copy.deepcopy(columns.parse(condition))
    expressions(tree)[0] = relaxed(expressions(tree)[0], True)
    query = "SELECT json_deserialize_sql($tree::JSON) AS sql"
    statement: str = columns.run.database.rows(query, {"tree": json.dumps(tree)})[0]["sql"]
    return statement.removeprefix("SELECT ")

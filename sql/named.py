"""The named queries that ship with bertspace. Parameters are always bound.

A named query is a file in `queries/`. Its opening comment says what it gives, and declares each parameter:

    -- The tokens of one type.
    -- $type VARCHAR: the word piece
    -- $limit BIGINT = 20: how many

A default of NULL means that the query chooses, as it does for `$layer`. A query that reads `search.matches`
finds the occurrences of its `$word` there. `{field}` stands for the typed value of its `$field`, in a query
of `documents`. `$_fold_case` is true if the model ignores case, and so every door does.
`{sizes}` stands for a query of each document's running words, and `{uses}` for one of the `uses` of `$word`
by `document_id`. `$_is_counted` is false if the corpus may have more of them, and `$_is_sample` is true in a
run made with `--per-word`. `{words}` is the table `words`, or in a sample its ordinary sentences' rows.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..store.layout import Store
from .corpus_size import is_sample

_ORDINARY_WORDS = "(FROM words SEMI JOIN ordinary_sentences USING (sentence_id))"
_PARAMETER = re.compile(r"\$(?P<name>\w+) (?P<type>[A-Z]+)(?: = (?P<default>.+?))?: (?P<meaning>.+)")
_TYPES: dict[str, Any] = {"BIGINT": int, "DOUBLE": float, "VARCHAR": str}


@dataclass(frozen=True)
class Parameter:
    """A parameter of a named query. `default` is None where it is required."""

    name: str
    type: str
    default: str | None
    meaning: str


@dataclass(frozen=True)
class NamedQuery:
    """A query that ships with bertspace, as read from its file."""

    name: str
    description: str
    parameters: tuple[Parameter, ...]
    text: str

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return every parameter's value, in its type."""
        names = [parameter.name for parameter in self.parameters]
        if unknown := sorted(given.keys() - set(names)):
            raise InputError(
                f"The query {self.name} has no parameter {unknown[0]}. It has: {', '.join(names) or 'none'}."
            )
        return {known.name: self._value(known, given.get(known.name)) for known in self.parameters}

    def _value(self, parameter: Parameter, value: Any) -> Any:
        if value is None:
            if parameter.default is None:
                raise InputError(
                    f"The query {self.name} needs --param {parameter.name}=... ({parameter.meaning})."
                )
            if parameter.default == "NULL":
                return None
            value = parameter.default
        try:
            return _TYPES[parameter.type](value)
        except (ValueError, TypeError):
            raise InputError(
                f"--param {parameter.name}={value}: it must be a number ({parameter.meaning})."
            ) from None


@cache
def named_queries() -> dict[str, NamedQuery]:
    return {file.stem: _read(file) for file in sorted((Path(__file__).parent / "queries").glob("*.sql"))}


def find_query(name: str) -> NamedQuery:
    queries = named_queries()
    if (found := queries.get(name.replace("-", "_"))) is None:
        raise InputError(f"There is no query named {name}. The queries are: {', '.join(queries)}.")
    return found


def bound(run: Store, name: str, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return a named query's text and values. `$layer` is by default the last layer stored."""
    query = find_query(name)
    values = query.bind(given)
    # Some queries choose a layer for themselves.
    if "layer" in values and not (values["layer"] is None and "$layer IS NULL" in query.text):
        values["layer"] = run.stored_layer(values["layer"])
    if "$_fold_case" in query.text:
        values["_fold_case"] = run.header.provenance["lowercases"]
    if values.get("width", 0) < 0:
        raise InputError(f"--param width={values['width']}: it cannot be negative.")
    return query.text.replace("{words}", _ORDINARY_WORDS if is_sample(run) else "words"), values


def _read(file: Path) -> NamedQuery:
    text = file.read_text(encoding="utf-8")
    heading = re.match(r"(-- .*\n)+", text)
    assert heading, f"{file.name} opens with a comment"
    lines = [line.removeprefix("-- ") for line in heading[0].splitlines()]
    parameters = tuple(
        Parameter(**match.groupdict()) for line in lines if (match := _PARAMETER.fullmatch(line))
    )
    return NamedQuery(
        file.stem, " ".join(line for line in lines if not line.startswith("$")), parameters, text
    )

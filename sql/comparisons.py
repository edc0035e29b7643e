"""Refuses a comparison of a metadata field with a value of another type.

SQL would make some of these, and wrongly. As text, '950' comes after '1800'. As numbers, the sections 1.1 and
1.10 are one.
"""

import re
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, NamedTuple

from ..errors import InputError
from ..store.run import StoredRun
from .fields import Field
from .values import stray_among

_ORDERINGS = ("COMPARE_LESSTHAN", "COMPARE_GREATERTHAN", "COMPARE_BETWEEN", "COMPARE_NOT_BETWEEN")
_NUMBER_OR_DATE = re.compile(r"-?\d[\d.,:/ T-]*")


class Comparison(NamedTuple):
    """A plain column's `name`, compared with a number or with a text that spells a number or a date."""

    name: str
    with_number: bool


def comparisons(node: Any, parameters: Mapping[str, Any]) -> Iterator[Comparison]:
    """List such comparisons in DuckDB's parse of an expression, outside its subqueries.

    Testing whether two texts are equal is always right, and is left out.
    """
    if isinstance(node, list):
        for item in node:
            yield from comparisons(item, parameters)
    elif isinstance(node, dict):
        kind = str(node.get("type"))
        if kind.startswith("COMPARE_"):
            sides = [node[side] for side in ("left", "right", "input", "lower", "upper") if side in node]
            sides += node.get("children", [])
            values = [_value(side, parameters) for side in sides]
            number = any(isinstance(value, Number) for value in values)
            spelt = any(isinstance(value, str) and _NUMBER_OR_DATE.fullmatch(value) for value in values)
            if number or (spelt and kind.startswith(_ORDERINGS)):
                names = (side.get("column_names", []) for side in sides)
                yield from (Comparison(name[0], number) for name in names if len(name) == 1)
        yield from comparisons([child for key, child in node.items() if key != "subquery"], parameters)


def refuse_other_type(run: StoredRun, field: Field, comparison: Comparison, blame: str) -> None:
    """Raise an error that says what to write, if the field's values cannot be compared so."""
    name = comparison.name if comparison.name.isidentifier() else f'"{comparison.name}"'
    if field.reading.type in ("DATE", "TIMESTAMP") and comparison.with_number:
        raise InputError(
            f"{blame}: {field.name} has dates. Write year({name}) for their years, or a date in quotes, "
            "as in '2020-03-15'."
        )
    if field.reading.type == "VARCHAR":
        query = f"SELECT DISTINCT {field.sql} AS value FROM {field.table.name} WHERE value NOT NULL"
        texts = run.database.columns(query)["value"]
        if not len(texts):
            raise InputError(f"{blame}: every value of {field.name} is missing.")
        stray = stray_among(texts)
        raise InputError(
            f"{blame}: {field.name} has text, such as {stray!r:.60}, which cannot be compared as numbers or "
            f"dates. To match one value, put it in quotes after =. try_cast({name} AS DOUBLE) gives those "
            "that are numbers, and --date-format says how dates are written."
        )


def _value(node: Mapping[str, Any], parameters: Mapping[str, Any]) -> Any:
    """Return a constant or a parameter as a number or a text, and None for anything else."""
    if node["class"] == "PARAMETER":
        return parameters.get(node["identifier"])
    literal = node.get("literal", {})
    if literal.get("kind") in ("INTEGER", "NUMERIC"):
        return float(literal["text"])
    return literal.get("text") if literal.get("kind") == "STRING" else None

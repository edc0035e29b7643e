"""A flow's parameters, and so its form in Prefect's UI, from a command's options."""

import inspect
import operator
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, WithJsonSchema

from ..api.commands import RUN_HELP, Command
from ..errors import InputError
from ..options import Declared, declared

# After the run and the corpus, and before all the other options.
_FIRST = ("model", "limit", "layers", "workers")
# The UI opens the tab whose type is that of the default. Written as a list, this type is never that one.
_NONE = {"type": ["null"], "title": "None"}


def signature_of(command: Command) -> inspect.Signature:
    """The form has its fields in this order."""

    def place(one: Declared) -> tuple[bool, bool, int]:
        return (
            not one.required,
            not one.positional,
            _FIRST.index(one.name) if one.name in _FIRST else len(_FIRST),
        )

    options = sorted((one for one in declared(command.options) if one.option.in_flow), key=place)
    run = [_parameter("run", str, RUN_HELP, inspect.Parameter.empty)] * command.takes_run
    return inspect.Signature([*run, *map(_option, options)], return_annotation=str)


def with_plain_boxes(schema: dict[str, Any]) -> dict[str, Any]:
    """Without the tab for None. Prefect's server accepts None for any optional field that has no default."""

    def plain(field: dict[str, Any]) -> dict[str, Any]:
        box, *others = field.get("anyOf", [{}])
        if others != [_NONE] or "enum" in box:  # None is not among a list of choices
            return field
        return {key: value for key, value in field.items() if key not in ("anyOf", "default")} | dict(box)

    return schema | {"properties": {name: plain(field) for name, field in schema["properties"].items()}}


def as_meant(typed: dict[str, Any]) -> dict[str, Any]:
    """Enter in a box of the form adds a line break. In a list's box, each line is an item."""
    values = dict(typed)
    for name, value in typed.items():
        if isinstance(value, list):
            values[name] = [item for one in value for item in (_lines(one) if _is_broken(one) else [one])]
        elif _is_broken(value):
            values[name] = value.strip()
            if name in ("run", "out") and len(_lines(value)) != 1:
                raise InputError(f"{name} {value!r}: give one folder or URL, on one line.")
            if not values[name]:
                del values[name]
    return values


def _is_broken(value: object) -> bool:
    return isinstance(value, str) and "\n" in value


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _option(one: Declared) -> inspect.Parameter:
    """In JSON's types: a path is a string, and a sequence a list."""
    kinds: list[Any] = [Literal[one.choices]] if one.choices else [*one.single]
    kinds += [list[one.item]] if one.item else []  # type: ignore[name-defined]
    if one.many and one.name == "by":  # as in Python, by="year" is a list of one
        kinds.append(str)
    hint = reduce(operator.or_, kinds)
    if one.optional and not one.required:
        tabs = [*(TypeAdapter(kind).json_schema() for kind in kinds), _NONE]
        if one.choices:  # also of a lone choice, which would otherwise get an empty box
            tabs[0] = {"type": "string", "enum": list(one.choices)}
        hint = Annotated[hint | None, WithJsonSchema({"anyOf": tabs})]
    default = inspect.Parameter.empty if one.required else [] if one.default == () else one.default
    return _parameter(one.name, hint, one.option.help, default)


def _parameter(name: str, hint: Any, help: str, default: Any) -> inspect.Parameter:
    described = Annotated[hint, Field(description=help.replace("`", '"'))]
    return inspect.Parameter(
        name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=described
    )

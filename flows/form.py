"""What comes from the form in Prefect's UI: the boxes that it shows, their text, and the run's name."""

import re
from pathlib import PurePath
from typing import Any

from coolname.data import config as word_lists
from prefect.context import FlowRunContext

from ..errors import InputError
from .showing import shown

# The UI opens the tab whose type is that of the default. Written as a list, this type is never that one.
NONE_TAB = {"type": ["null"], "title": "None"}

# The form proposes a name such as Rustic-Zebra, and the server makes up one such as quaint-otter.
_FORM_NAME = re.compile(
    "(Awesome|Ergonomic|Fantastic|Generic|Gorgeous|Handcrafted|Handmade|Incredible|Intelligent|Licensed"
    "|Practical|Refined|Rustic|Sleek|Small|Tasty|Unbranded)-[A-Z][A-Za-z ]{1,5}"
)
_SERVER_WORDS = ("adj_any", "subj")


def with_plain_boxes(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop the tab for None from each field of one type. The server accepts None there all the same."""

    def plain(field: dict[str, Any]) -> dict[str, Any]:
        *tabs, last = field.get("anyOf", [{}])
        if last != NONE_TAB or len(tabs) > 1 or "enum" in tabs[0]:  # None is not among a list of choices
            return field
        rest = {key: value for key, value in field.items() if key not in ("anyOf", "default")}
        return rest | dict(tabs[0])

    return schema | {"properties": {name: plain(field) for name, field in schema["properties"].items()}}


def as_meant(typed: dict[str, Any]) -> dict[str, Any]:
    """Drop the spaces and line breaks around a box's text, which nobody sees.

    In a list's box, a line is an item. A box with nothing else in it means the default.
    """
    values = dict(typed)
    for name, value in typed.items():
        if isinstance(value, list):
            values[name] = [
                line for item in value for line in (_lines(item) if isinstance(item, str) else [item])
            ]
        elif isinstance(value, str):
            values[name] = value.strip()
            if name in ("run", "out") and len(_lines(value)) != 1:
                raise InputError(f"{name} {value!r}: give one folder or URL, on one line.")
            if not values[name]:
                del values[name]
    return values


def run_name() -> str:
    """Name the flow run in hand after its folder, unless its user has named it."""
    context = FlowRunContext.get()
    assert context and context.flow_run
    if context.flow_run.deployment_id and not is_made_up(context.flow_run.name):
        return context.flow_run.name
    given = context.parameters or {}
    folder = str(given.get("run") or given.get("out") or "").strip()
    return shown(PurePath(folder).name or folder or "no folder")


def is_made_up(name: str) -> bool:
    """Say whether Prefect made up this name for a run. It records nothing of where a name came from."""
    words = name.split("-")
    if len(words) == len(_SERVER_WORDS) and all(map(_is_listed, words, _SERVER_WORDS)):
        return True
    return bool(_FORM_NAME.fullmatch(name))


def _is_listed(word: str, list_name: str) -> bool:
    """Look a word up in one of the lists that the server draws from, which may be made of other lists."""
    found: Any = word_lists[list_name]
    return word in found.get("words", ()) or any(_is_listed(word, inner) for inner in found.get("lists", ()))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]

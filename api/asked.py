"""The options that a result was asked with: as its manifest keeps them, and as a command line."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from ..compute.options import ComputeOptions
from ..errors import InputError
from ..options import Declared, declared
from ..store.location import Location
from ..wording import storable

# The options with these placeholders may name a file or a folder.
_PLACES = {"FILE", "SET", "SOURCE", "OTHER", "NAME_OR_DIR", "PROBES"}
_SHOWN_VALUES = 5


def recorded(options: Any, run: Location) -> dict[str, Any]:
    """Return the options in JSON's types. A file is kept as its way from the run, so both can be moved."""
    asked: dict[str, Any] = {}
    for option, value in _deciding(options):
        if isinstance(value, tuple):
            asked[option.name] = [_recorded_value(option, item, run) for item in value]
        else:
            asked[option.name] = _recorded_value(option, value, run)
    return asked


def restored(asked: Mapping[str, Any], run: Location) -> dict[str, Any]:
    """Turn recorded options into keywords again. A file that is gone is refused."""

    def restore(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(restore, value))
        if not isinstance(value, dict):
            return value
        path = os.path.normpath(os.path.join(run.url, value["path"])) if run.local else value["path"]
        if not os.path.exists(path):
            raise InputError(f"{path} is not there any more.")
        return path

    return {name: restore(value) for name, value in asked.items()}


def command_line(name: str, options: Any) -> str:
    """Write a call as a user would type it, without the run and the options that have their defaults."""
    words = [name]
    for option, value in _deciding(options):
        if value in (option.default, None, ()):
            continue
        values = value if isinstance(value, tuple) else (value,)
        for item in values[:_SHOWN_VALUES]:
            if not option.argument:
                words.append(option.flag)
            if item is not True:
                is_place = _is_file(option, item) or _is_url(option, item)
                words.append(_quoted(PurePath(item).name if is_place else str(item)))
        if len(values) > _SHOWN_VALUES:
            words.append("…")
    return storable(" ".join(words))


def _deciding(options: Any) -> Iterator[tuple[Declared, Any]]:
    """Yield the options and their values, except those that only say where to compute and to write."""
    elsewhere = {"out", *(option.name for option in declared(ComputeOptions))}
    for option in declared(type(options)):
        if option.name not in elsewhere and option.option.in_command:
            yield option, getattr(options, option.name)


def _recorded_value(option: Declared, value: Any, run: Location) -> Any:
    if _is_url(option, value):
        return re.sub(r"://[^/]*@", "://", value)  # a run may be shared, and must hold no password
    if not _is_file(option, value):
        return value
    path = os.path.abspath(os.path.expanduser(value))
    if run.local and PurePath(path).drive == PurePath(run.url).drive:
        path = os.path.relpath(path, run.url)
    return {"path": path}


def _names_a_place(option: Declared, value: Any) -> bool:
    return isinstance(value, str) and (option.option.metavar or option.flag) in _PLACES


def _is_file(option: Declared, value: Any) -> bool:
    """Whether the value names something on this machine. A bare name such as `men` is a public set's."""
    if not _names_a_place(option, value):
        return False
    path = os.path.expanduser(value)
    if value.isalnum() and option.option.metavar in ("SET", "SOURCE"):
        return False
    return os.path.exists(path)


def _is_url(option: Declared, value: Any) -> bool:
    return _names_a_place(option, value) and "://" in value


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w.,:/=-]+", text) else shlex.quote(text)

"""How an option is declared: once, as a field of a frozen dataclass.

    @dataclass(frozen=True, kw_only=True)
    class SampleOptions(Options):
        draws: Annotated[int, Option("How many samples to draw.", least=2)] = 10

The flag, the field in Prefect's form, the Python keyword, the check and the reference page follow from that.
"""

import inspect
import os
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from .errors import InputError

PathName = str | os.PathLike[str]
# A lone string counts as a list of one.
PathNames = Sequence[PathName] | os.PathLike[str]
Other = TypeVar("Other", bound="Options")

_NO_DEFAULT = inspect.Parameter.empty
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "True or False"}


@dataclass(frozen=True)
class Option:
    """`required` holds for the command and the flow, where only Python has a use for the default."""

    help: str
    metavar: str | None = None
    least: float | None = None
    most: float | None = None
    required: bool = False
    in_command: bool = True
    in_flow: bool = True


@dataclass(frozen=True)
class Declared:
    """One field, taken apart. `single` has the types of a lone value, and `item` that of a list's items."""

    name: str
    hint: Any
    option: Option
    default: Any
    positional: bool
    optional: bool
    single: tuple[type, ...]
    item: type | None
    choices: tuple[str, ...]

    @property
    def many(self) -> bool:
        """Whether the value is always a list, so that its flag may be repeated."""
        return self.item is not None and not self.single

    @property
    def required(self) -> bool:
        return self.option.required or self.default is _NO_DEFAULT

    @property
    def argument(self) -> bool:
        """Whether a command takes it by position. Python takes `out` so too, but a command has `--out`."""
        return self.positional and self.name != "out"

    @property
    def flag(self) -> str:
        return (self.option.metavar or self.name.upper()) if self.argument else flag(self.name)

    def checked(self, value: Any) -> Any:
        """In plain form: a path as a string, a NumPy number as Python's, a list as a tuple."""
        if self.hint is Any or (value is None and self.optional):
            return value
        if self.item is None:
            return self._plain(value, self.single)
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            return tuple(self._plain(one, (self.item,)) for one in value)
        return (self._plain(value, (self.item,)),) if self.many else self._plain(value, self.single)

    def _plain(self, value: Any, kinds: tuple[type, ...]) -> Any:
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif getattr(value, "ndim", None) == 0:
            value = value.item()
        if type(value) is int and float in kinds:
            value = float(value)
        least, most = self.option.least, self.option.most
        if not isinstance(value, kinds) or (isinstance(value, bool) and bool not in kinds):
            wanted = " or ".join(_KINDS[kind] for kind in kinds)
            raise InputError(f"{self.flag} {value!r:.60}: it must be {wanted}.")
        given: Any = value
        if self.choices and given not in self.choices:
            raise InputError(f"{self.flag} {given}: choose from {', '.join(self.choices)}.")
        if (least is not None and not given >= least) or (most is not None and not given <= most):
            limit = f"it must be at least {least}" if most is None else f"it must be at most {most}"
            remedy = limit if None in (least, most) else f"choose from {least} to {most}"
            raise InputError(f"{self.flag} {given}: {remedy}.")
        return given


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checks each field against its declaration. A check of several fields extends `__post_init__`."""

    def __post_init__(self) -> None:
        kind: Any = type(self)
        for one in declared(kind):
            object.__setattr__(self, one.name, one.checked(getattr(self, one.name)))

    def part(self, kind: type[Other], **changes: Any) -> Other:
        """Options of another kind, with this one's values for the fields that both have."""
        shared = {one.name for one in fields(kind)} & {one.name for one in fields(self)}
        return kind(**{name: getattr(self, name) for name in shared} | changes)


Seed = Annotated[int, Option("Seeds every random draw.", least=0, most=2**32 - 1)]


def path_names(checked: PathNames | None) -> list[str]:
    """A field of this type, once it has been checked."""
    assert not isinstance(checked, str | os.PathLike)
    return [str(name) for name in checked or ()]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@cache
def declared(kind: Any) -> tuple[Declared, ...]:
    """Positional fields first. Then the class's own, before those that it inherits."""
    order = [name for base in kind.__mro__ for name in inspect.get_annotations(base)]
    found = [_taken_apart(one.name, one.type, one.default, not one.kw_only) for one in fields(kind)]
    return tuple(sorted(found, key=lambda one: -1 if one.positional else order.index(one.name)))


def _taken_apart(name: str, annotated: Any, default: Any, positional: bool) -> Declared:
    hint, option = get_args(annotated)
    default = _NO_DEFAULT if default is MISSING else default
    members = _members(hint)
    choices = tuple(value for one in members if get_origin(one) is Literal for value in get_args(one))
    single = (str,) if choices else tuple(one for one in members if one in _KINDS)
    item = next((_members(get_args(one)[0])[0] for one in members if get_origin(one) is Sequence), None)
    return Declared(name, hint, option, default, positional, NoneType in members, single, item, choices)


def _members(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)

"""How an option is declared: once, as a field of a frozen dataclass.

    @dataclass(frozen=True, kw_only=True)
    class SampleOptions(Options):
        draws: Annotated[int, Option("How many samples to draw.", least=2)] = 10

The flag, the field in Prefect's form, the Python keyword, the check and the reference page follow from that.
"""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import MISSING, dataclass, fields
from difflib import get_close_matches
from functools import cache, wraps
from textwrap import fill, indent
from types import NoneType, UnionType
from typing import Annotated, Any, Concatenate, Literal, ParamSpec, TypeVar, Union, cast, get_args, get_origin

from .errors import InputError

PathName = str | os.PathLike[str]
# A lone string counts as a list of one.
PathNames = Sequence[PathName] | os.PathLike[str]
Other = TypeVar("Other", bound="Options")
Keywords = ParamSpec("Keywords")
Given = TypeVar("Given")
Owner = TypeVar("Owner")
Returned = TypeVar("Returned")
Public = TypeVar("Public", bound=Callable[..., Any])

_POSITIONAL = inspect.Parameter.POSITIONAL_OR_KEYWORD
_NO_DEFAULT = inspect.Parameter.empty
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "True or False"}


@dataclass(frozen=True)
class Option:
    """An option's help and limits. With `required`, only Python may leave it at its default."""

    help: str
    metavar: str | None = None
    least: float | None = None
    most: float | None = None
    required: bool = False
    in_command: bool = True
    in_flow: bool = True


@dataclass(frozen=True)
class Declared:
    """One option, taken apart. `single` has the types of a lone value, and `items` those in a list."""

    name: str
    hint: Any
    option: Option
    default: Any
    positional: bool
    optional: bool
    single: tuple[type, ...]
    items: tuple[type, ...]
    choices: tuple[str, ...]

    @property
    def many(self) -> bool:
        """Whether the value is always a list, so that its flag may be repeated."""
        return bool(self.items) and not self.single

    @property
    def required(self) -> bool:
        return self.option.required or self.default is _NO_DEFAULT

    @property
    def shown_default(self) -> str:
        """The default as a user would type it. It is empty where there is nothing to show."""
        if self.default is None or self.default is False or self.default is _NO_DEFAULT:
            return ""
        return ", ".join(map(str, self.default)) if isinstance(self.default, tuple) else str(self.default)

    @property
    def argument(self) -> bool:
        """Whether a command takes it by position. Python takes `out` so too, but a command has `--out`."""
        return self.positional and self.name != "out"

    @property
    def flag(self) -> str:
        return (self.option.metavar or self.name.upper()) if self.argument else flag(self.name)

    def checked(self, value: Any) -> Any:
        """Return a checked value: a path as text, a NumPy number as Python's, a list as a tuple."""
        if self.hint is Any or (value is None and self.optional):
            return value
        if Any in _members(self.hint) and is_frame(value):
            return value
        if not self.items:
            return self._plain(value, self.single)
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            return tuple(self._plain(item, self.items) for item in value)
        return (self._plain(value, self.items),) if self.many else self._plain(value, self.single)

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
        for option in declared(kind):
            object.__setattr__(self, option.name, option.checked(getattr(self, option.name)))

    def part(self, kind: type[Other], **changes: Any) -> Other:
        """Return options of another kind, with this one's values for the fields that both have."""
        shared = {field.name for field in fields(kind)} & {field.name for field in fields(self)}
        return kind(**{name: getattr(self, name) for name in shared} | changes)


Seed = Annotated[int, Option("Seeds every random draw.", least=0, most=2**32 - 1)]


def is_frame(value: object) -> bool:
    """Whether a value is a pandas DataFrame, which an option takes if `Any` is among its types."""
    return hasattr(value, "itertuples")


def path_names(checked: PathNames | None) -> list[str]:
    """Return the names in a checked option of this type."""
    assert not isinstance(checked, str | os.PathLike)
    return [str(name) for name in checked or ()]


def flag(name: str) -> str:
    """Return an option's flag. A name that Python reserves has a closing underscore, which the flag lacks."""
    return "--" + name.removesuffix("_").replace("_", "-")


@cache
def declared(kind: Any) -> tuple[Declared, ...]:
    """List a class's options: the positional ones, then its own, then those that it inherits."""
    order = [name for base in kind.__mro__ for name in inspect.get_annotations(base)]
    found = [_taken_apart(field.name, field.type, field.default, not field.kw_only) for field in fields(kind)]
    return tuple(sorted(found, key=lambda option: -1 if option.positional else order.index(option.name)))


def _taken_apart(name: str, annotated: Any, default: Any, positional: bool) -> Declared:
    hint, option = get_args(annotated)
    default = _NO_DEFAULT if default is MISSING else default
    members = _members(hint)
    choices: tuple[str, ...] = ()
    items: tuple[type, ...] = ()
    for member in members:
        if get_origin(member) is Literal:
            choices += get_args(member)
        elif get_origin(member) is Sequence:
            items = tuple(kind for kind in _members(get_args(member)[0]) if kind in _KINDS)
    single = (str,) if choices else tuple(member for member in members if member in _KINDS)
    return Declared(name, hint, option, default, positional, NoneType in members, single, items, choices)


def _members(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def refuse_unknown_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise an InputError that names the right keywords, if one that was given is not among them."""
    for name in sorted(given):
        if name not in known:
            names = [keyword for keyword in known if keyword != "self"]
            guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, names, 1))
            raise InputError(
                f"{function} has no option {name!r}.{guess} It takes: {', '.join(names) or 'none'}."
            )


def checks_keywords(target: Public) -> Public:
    """Make a public function, or each public method of a class, answer a wrong keyword with an InputError."""
    if isinstance(target, type):
        for name, member in list(vars(target).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(target, name, checks_keywords(member))
        return cast(Public, target)
    parameters = inspect.signature(target).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return target

    @wraps(target)
    def checked(*given: Any, **named: Any) -> Any:
        refuse_unknown_keywords(target.__name__, named, parameters)
        return target(*given, **named)

    return cast(Public, checked)


def function_of(
    kind: Callable[Keywords, Given],
) -> Callable[[Callable[[Given], Returned]], Callable[Keywords, Returned]]:
    """Give a function of one options object those options' fields as its parameters."""

    def decorate(inner: Callable[[Given], Returned]) -> Callable[Keywords, Returned]:
        def function(*given: Keywords.args, **named: Keywords.kwargs) -> Returned:
            return inner(kind(*given, **named))

        _describe(function, inner, kind, [])
        return checks_keywords(function)

    return decorate


def method_of(
    kind: Callable[Keywords, Given],
) -> Callable[[Callable[[Owner, Given], Returned]], Callable[Concatenate[Owner, Keywords], Returned]]:
    """Give a method of one options object those options' fields as its parameters."""

    def decorate(
        inner: Callable[[Owner, Given], Returned],
    ) -> Callable[Concatenate[Owner, Keywords], Returned]:
        def method(self: Owner, /, *given: Keywords.args, **named: Keywords.kwargs) -> Returned:
            return inner(self, kind(*given, **named))

        _describe(method, inner, kind, [inspect.Parameter("self", _POSITIONAL)])
        return checks_keywords(method)

    return decorate


def _describe(outer: Any, inner: Any, kind: Any, leading: list[inspect.Parameter]) -> None:
    """Set what `help` and notebooks show. Type checkers read the parameters off the dataclass instead."""
    parameters = [*leading]
    lines = ["", "Parameters", "----------"]
    for option in declared(kind):
        style = _POSITIONAL if option.positional else inspect.Parameter.KEYWORD_ONLY
        parameters.append(
            inspect.Parameter(option.name, style, default=option.default, annotation=option.hint)
        )
        lines += [option.name, indent(fill(option.option.help, 96), "    ")]
    outer.__signature__ = inspect.Signature(parameters, return_annotation=inner.__annotations__["return"])
    outer.__doc__ = "\n".join([inspect.cleandoc(inner.__doc__ or kind.__doc__), *lines])
    for name in ("__module__", "__name__", "__qualname__"):
        setattr(outer, name, getattr(inner, name))

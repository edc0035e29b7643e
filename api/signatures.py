"""Gives a function that takes an options object the options' own fields as its parameters."""

import inspect
from collections.abc import Callable
from textwrap import fill
from typing import Any, Concatenate, ParamSpec, TypeVar

from ..options import declared

Keywords = ParamSpec("Keywords")
Given = TypeVar("Given")
Owner = TypeVar("Owner")
Returned = TypeVar("Returned")

_POSITIONAL, _KEYWORD = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY


def function_of(
    kind: Callable[Keywords, Given],
) -> Callable[[Callable[[Given], Returned]], Callable[Keywords, Returned]]:
    """Type checkers read the parameters off the dataclass; `help` and notebooks off `__signature__`."""

    def decorate(inner: Callable[[Given], Returned]) -> Callable[Keywords, Returned]:
        def function(*given: Keywords.args, **named: Keywords.kwargs) -> Returned:
            return inner(kind(*given, **named))

        _describe(function, inner, kind, [])
        return function

    return decorate


def method_of(
    kind: Callable[Keywords, Given],
) -> Callable[[Callable[[Owner, Given], Returned]], Callable[Concatenate[Owner, Keywords], Returned]]:
    """The same for a method."""

    def decorate(
        inner: Callable[[Owner, Given], Returned],
    ) -> Callable[Concatenate[Owner, Keywords], Returned]:
        def method(self: Owner, /, *given: Keywords.args, **named: Keywords.kwargs) -> Returned:
            return inner(self, kind(*given, **named))

        _describe(method, inner, kind, [inspect.Parameter("self", _POSITIONAL)])
        return method

    return decorate


def _describe(outer: Any, inner: Any, kind: Any, leading: list[inspect.Parameter]) -> None:
    parameters, lines = [*leading], ["", "Parameters", "----------"]
    for one in declared(kind):
        style = _POSITIONAL if one.positional else _KEYWORD
        parameters.append(inspect.Parameter(one.name, style, default=one.default, annotation=one.hint))
        lines += [one.name, fill(one.option.help, 100, initial_indent="    ", subsequent_indent="    ")]
    outer.__signature__ = inspect.Signature(parameters, return_annotation=inner.__annotations__["return"])
    outer.__doc__ = "\n".join([inspect.cleandoc(inner.__doc__ or kind.__doc__), *lines])
    outer.__module__, outer.__name__, outer.__qualname__ = (
        inner.__module__,
        inner.__name__,
        inner.__qualname__,
    )

"""Click's parameters, from declared options."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import click

from ..api.commands import description
from ..options import Declared, declared
from .printing import FORMATS

RUN = click.Argument(["run"], metavar="RUN")
FORMAT = click.Option(["--format"], type=click.Choice(FORMATS), default="table", show_default=True)

_TYPES = {int: (click.INT, "N"), float: (click.FLOAT, "X"), str: (click.STRING, "TEXT")}


def command_of(
    name: str, options: Any, handle: Callable[..., int | None], others: Sequence[click.Parameter] = ()
) -> click.Command:
    """`handle` gets a dict of the options that were given, and the `others` as keywords."""
    own = [one for one in declared(options) if one.option.in_command]

    def callback(**values: Any) -> int | None:
        given = {one.name: values.pop(one.name) for one in own}
        return handle({key: value for key, value in given.items() if value not in (None, ())}, **values)

    parameters = [_argument(one) if one.argument else _flag(one) for one in own]
    explained = [f"{one.flag}: {one.option.help}" for one in own if one.argument]
    text = "\n\n".join([description(options), *explained]).replace("`", "")
    return click.Command(
        name, callback=callback, params=[*others, *parameters], help=text, short_help=text.partition("\n")[0]
    )


def _argument(one: Declared) -> click.Argument:
    shown = one.flag + "..." * one.many
    return click.Argument(
        [one.name],
        nargs=-1 if one.many else 1,
        required=one.required,
        metavar=shown if one.required else f"[{shown}]",
    )


def _flag(one: Declared) -> click.Option:
    """Defaults are left to the options, which can then tell what was not given."""
    names, text = [one.flag, one.name], one.option.help.replace("`", "")
    if one.single == (bool,):
        return click.Option(names, is_flag=True, default=None, help=text)
    kind, metavar = _TYPES[one.single[0] if one.single else one.item or str]
    text += " May be repeated." * one.many
    text += f"  [default: {one.default}]" * (one.default not in (None, (), inspect.Parameter.empty))
    return click.Option(
        names,
        type=click.Choice(one.choices) if one.choices else kind,
        metavar=None if one.choices else one.option.metavar or metavar,
        multiple=one.many,
        required=one.required,
        help=text,
    )

"""Makes a flow of a command, with a form that follows from its options."""

import inspect
import operator
import signal
from collections.abc import Callable
from functools import reduce
from typing import Annotated, Any, Literal

from prefect import Flow, get_client
from pydantic import Field

from ..api.commands import RUN_HELP, Command, Outcome, description
from ..compute.observer import observer
from ..inputs.options import Declared, declared
from .observer import FlowObserver, publish


class _Flow(Flow[..., str]):
    def __call__(self, *given: Any, **named: Any) -> Any:
        """With no server configured, a client starts Prefect's temporary one, which inherits this mask.

        Ctrl-C would otherwise end that server too, and every later flow of the process would fail.
        """
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            get_client(sync_client=True)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return super().__call__(*given, **named)


def flow_of(command: Command, keep: Callable[[Outcome], None] | None = None) -> Flow[..., str]:
    """`keep` is for the command line, which prints the notes and the outcome itself."""
    parameters = [_parameter(one) for one in declared(command.options) if one.option.in_flow]
    if command.takes_run:
        hint = Annotated[str, Field(description=RUN_HELP)]
        parameters.append(inspect.Parameter("run", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=hint))
    parameters.sort(key=lambda one: (one.name != "run", one.default is not one.empty))
    signature = inspect.Signature(parameters, return_annotation=str)

    def function(*given: Any, **named: Any) -> str:
        values = signature.bind(*given, **named).arguments
        run = [values.pop("run")] if command.takes_run else []
        token = observer.set(FlowObserver(echo=keep is not None))
        try:
            outcome = command.call(*run, command.options(**values))
        finally:
            observer.reset(token)
        publish(command.name, outcome)
        if keep:
            keep(outcome)
        return outcome.returned

    vars(function)["__signature__"] = signature
    function.__annotations__ = {one.name: one.annotation for one in parameters} | {"return": str}
    function.__name__ = function.__qualname__ = command.name
    function.__module__, function.__doc__ = f"{__package__}.deployments", description(command.options)
    return _Flow(function, name=command.name, persist_result=False)


def _parameter(one: Declared) -> inspect.Parameter:
    """In JSON's types: a path is a string, and a sequence a list."""
    kinds: list[Any] = [Literal[one.choices]] if one.choices else [*one.single]
    kinds += [list[one.item]] if one.item else []  # type: ignore[name-defined]
    kinds += [None] if one.optional and not one.required else []
    hint = Annotated[reduce(operator.or_, kinds), Field(description=one.option.help)]  # type: ignore[valid-type]
    default = inspect.Parameter.empty if one.required else [] if one.default == () else one.default
    return inspect.Parameter(
        one.name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=hint
    )

"""Makes a flow of a command: its parameters, its form in Prefect's UI, and the call of the library."""

import inspect
import json
import logging
import operator
import os
from collections.abc import Callable
from datetime import date
from functools import reduce
from typing import Annotated, Any, Literal

import prefect.main  # sets up the log handlers
from prefect import Flow
from prefect.context import FlowRunContext
from prefect.exceptions import PrefectHTTPStatusError
from prefect.logging.handlers import APILogHandler
from pydantic import BeforeValidator, Field, TypeAdapter, WithJsonSchema

from ..api.commands import RUN_HELP, Command, Outcome, description
from ..compute.progress import observer
from ..errors import InputError
from ..options import Declared, declared, refuse_unknown_keywords
from .artifact import publish
from .form import NONE_TAB, as_meant, run_name
from .showing import FlowObserver, dask_kept_quiet, plain_errors, shown, tidy_run_logs

# Bytes of JSON for one parameter. A server refuses a flow run whose parameters come to 512 KiB.
_RECORDED_BYTES = 32 << 10
_RECORDED_ITEMS = 10
# After the run and the corpus, and before all the other options.
_FIRST = ("model", "limit", "layers", "workers")


class _Flow(Flow[..., str]):
    """A flow that refuses a wrong keyword as the library does, and records long parameters in short."""

    def __call__(self, *given: Any, **named: Any) -> Any:
        keywords = named.keys() - {"return_state", "wait_for"}  # which are Prefect's own
        refuse_unknown_keywords(self.name, keywords, inspect.signature(self.fn).parameters)
        return super().__call__(*given, **named)

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return what the server records of a call. The flow itself gets the values whole."""
        return {name: _recorded(value) for name, value in super().serialize_parameters(parameters).items()}


def flow_of(command: Command, keep: Callable[[Outcome], None] | None = None) -> Flow[..., str]:
    """Make a command's flow. `keep` is for the command line, which prints the outcome itself."""
    signature = signature_of(command)
    tidy_run_logs()

    def function(*given: Any, **named: Any) -> str:
        typed = signature.bind(*given, **named).arguments
        context = FlowRunContext.get()
        assert context and context.flow_run
        token = observer.set(
            FlowObserver(keep is not None, context.flow_run_suspension_request.raise_if_requested)
        )
        try:
            with plain_errors(), dask_kept_quiet():
                values = as_meant(typed) if context.flow_run.deployment_id else typed
                run = [values.pop("run")] if command.takes_run else []
                outcome = command.call(*run, command.options(**values))
            publish(command.name, outcome)
        finally:
            observer.reset(token)
            APILogHandler().flush()  # a run's page asks for no more of the log once the run has ended
        if keep:
            keep(outcome)
        return outcome.returned

    vars(function)["__signature__"] = signature
    function.__annotations__ = {
        name: parameter.annotation for name, parameter in signature.parameters.items()
    }
    function.__annotations__["return"] = str
    function.__name__ = function.__qualname__ = command.name
    function.__module__ = f"{__package__}.deployments"
    function.__doc__ = description(command.options)
    return _Flow(function, name=command.name, flow_run_name=run_name, persist_result=False)


def call_through(server: str, command: Command, values: dict[str, Any]) -> Outcome:
    """Call a command through its flow, so that it shows on the user's server."""
    # Prefect's console would show even a caught error's tracebacks.
    for name in (None, "prefect", "prefect.flow_runs", "prefect.task_runs"):
        for handler in logging.getLogger(name).handlers:
            if handler.name == "console":
                handler.setLevel(logging.CRITICAL + 1)
    with prefect.main.get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    if isinstance(error, PrefectHTTPStatusError) and error.response.status_code in (401, 403):
        raise InputError(
            f"PREFECT_API_URL is {server}, and that server does not let this command in. If it is `bertspace "
            "serve`, run the `export` line that it printed, which is new at each start. Or unset the setting "
            "to do without a server."
        )
    if error:
        raise InputError(
            f"PREFECT_API_URL is {server}, and no Prefect server answers there ({error}). "
            "Start that server, or unset the setting to do without one."
        )
    outcomes: list[Outcome] = []
    flow_of(command, outcomes.append)(**values)
    return outcomes[0]


def signature_of(command: Command) -> inspect.Signature:
    """Return the flow's parameters, in the order that the form shows them."""

    def place(option: Declared) -> tuple[bool, bool, int]:
        rank = _FIRST.index(option.name) if option.name in _FIRST else len(_FIRST)
        return not option.required, not option.positional, rank

    options = sorted((option for option in declared(command.options) if option.option.in_flow), key=place)
    run = [_parameter("run", str, RUN_HELP, inspect.Parameter.empty)] if command.takes_run else []
    return inspect.Signature([*run, *map(_parameter_for, options)], return_annotation=str)


def _parameter_for(option: Declared) -> inspect.Parameter:
    """Declare an option in JSON's types: a path is a string, and a sequence a list or one lone item."""
    kinds: list[Any] = [Literal[option.choices]] if option.choices else [*option.single]
    kinds.sort(key=lambda kind: kind is not str)  # the form opens the first tab, and text can say the most
    if option.items:
        items = (int, *option.items) if float in option.items else option.items  # 1900 must not become 1900.0
        kinds.append(list[reduce(operator.or_, items)])  # type: ignore[misc]
    if option.many:
        kinds += option.items
    hint = reduce(operator.or_, kinds)
    if option.optional and not option.required:
        tabs = [*(TypeAdapter(kind).json_schema() for kind in kinds), NONE_TAB]
        if option.choices:  # also of a lone choice, which would otherwise get an empty box
            tabs[0] = {"type": "string", "enum": list(option.choices)}
        hint = Annotated[hint | None, WithJsonSchema({"anyOf": tabs})]
    default = [] if option.default == () else option.default
    if option.required:
        default = inspect.Parameter.empty
    return _parameter(option.name, hint, option.option.help, default)


def _parameter(name: str, hint: Any, help: str, default: Any) -> inspect.Parameter:
    described = Annotated[hint, BeforeValidator(_in_json_types), Field(description=help.replace("`", '"'))]
    return inspect.Parameter(
        name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=described
    )


def _in_json_types(value: Any) -> Any:
    """Convert the paths, dates and arrays that the library takes too, for a flow called from Python."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return list(map(_in_json_types, value))
    if isinstance(value, date):
        return str(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _recorded(value: Any) -> Any:
    if len(json.dumps(value)) > _RECORDED_BYTES:
        if not isinstance(value, list):
            return f"{shown(str(value)[:1000])} ..."
        more = len(value) - _RECORDED_ITEMS
        if more > 0:
            value = [*value[:_RECORDED_ITEMS], f"... and {more:,} more"]
    if isinstance(value, list):
        return list(map(_recorded, value))
    return "\n".join(map(shown, value.split("\n"))) if isinstance(value, str) else value

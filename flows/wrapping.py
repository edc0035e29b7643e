"""Makes a flow of a command."""

import json
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import Any

from prefect import Flow
from prefect.context import FlowRunContext

from ..api.commands import Command, Outcome, description
from ..compute.progress import observer
from .artifacts import publish
from .form import as_meant, signature_of
from .log_filters import dask_kept_quiet, tidy_run_logs
from .observer import FlowObserver, plain_errors
from .text import shown

# Bytes of JSON for one parameter. A server refuses a flow run whose parameters come to 512 KiB.
_RECORDED_BYTES = 32 << 10
_RECORDED_ITEMS = 10


class _Flow(Flow[..., str]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What the server records of a call. The flow itself gets the values whole."""
        return {name: _recorded(value) for name, value in super().serialize_parameters(parameters).items()}


def flow_of(
    command: Command, keep: Callable[[Outcome], None] | None = None, chosen: Collection[str] = ()
) -> Flow[..., str]:
    """`keep` is for the command line, which prints the outcome itself, and knows what was `chosen`."""
    signature = signature_of(command)
    tidy_run_logs()

    def function(*given: Any, **named: Any) -> str:
        typed = signature.bind(*given, **named).arguments
        token = observer.set(FlowObserver(echo=keep is not None))
        try:
            with plain_errors(), dask_kept_quiet():
                values = typed if keep else as_meant(typed)
                run = [values.pop("run")] if command.takes_run else []
                # Prefect fills in every default, which must not pass for the user's choice.
                values = {
                    name: one
                    for name, one in values.items()
                    if name in chosen or one != signature.parameters[name].default
                }
                outcome = command.call(*run, command.options(**values))
        finally:
            observer.reset(token)
        publish(command.name, outcome)
        if keep:
            keep(outcome)
        return outcome.returned

    vars(function)["__signature__"] = signature
    function.__annotations__ = {name: one.annotation for name, one in signature.parameters.items()}
    function.__annotations__["return"] = str
    function.__name__ = function.__qualname__ = command.name
    function.__module__, function.__doc__ = f"{__package__}.deployments", description(command.options)
    return _Flow(function, name=command.name, flow_run_name=_folder_name, persist_result=False)


def _folder_name() -> str:
    context = FlowRunContext.get()
    given = (context and context.parameters) or {}
    folder = str(given.get("run") or given.get("out") or "").strip()
    return shown(PurePath(folder).name or folder or "no folder")


def _recorded(value: Any) -> Any:
    if len(json.dumps(value)) > _RECORDED_BYTES:
        if not isinstance(value, list):
            return f"{shown(str(value)[:1000])} ..."
        more = len(value) - _RECORDED_ITEMS
        value = value[:_RECORDED_ITEMS] + [f"... and {more:,} more"] * (more > 0)
    if isinstance(value, list):
        return list(map(_recorded, value))
    return "\n".join(map(shown, value.split("\n"))) if isinstance(value, str) else value

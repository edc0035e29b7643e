"""An observer that keeps the cost of each stage of a call."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from peak import Cost, measured


@dataclass
class Stopwatch:
    echo: bool = True
    has_bar: bool = False
    costs: dict[str, Cost] = field(default_factory=dict)

    def stage(self, name: str, work: Callable[[], Any]) -> Any:
        cost = measured(work)
        self.costs[name] = replace(cost, answer=None)
        return cost.answer

    def log(self, message: str) -> None:
        """Notes go to standard error already."""

    def progress(self, name: str) -> Callable[[float], object]:
        return float

"""What the benchmarks share. It needs only the standard library."""

import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

COMMAND = str(Path(sys.executable).with_name("bertspace"))


def alternate(ways: Mapping[str, Callable[[], Any]], rounds: int) -> tuple[dict[str, float], dict[str, Any]]:
    """Each way's median seconds and its last answer. The ways take turns, so that a slow minute hits all."""
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    answers = {}
    for _ in range(rounds):
        for name, way in ways.items():
            began = time.perf_counter()
            answers[name] = way()
            seconds[name].append(time.perf_counter() - began)
    return {name: statistics.median(times) for name, times in seconds.items()}, answers


def machine() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    name = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )
    return f"{name}, {os.cpu_count()} cores"


class Targets:
    """Prints each figure beside its target. `status` is 1 if any was missed."""

    def __init__(self) -> None:
        self.status = 0
        print(machine())

    def at_least(self, name: str, value: float, target: float) -> None:
        self._show(name, value, f"at least {target:g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._show(name, value, f"at most {target:g}", value <= target)

    def _show(self, name: str, value: float, target: str, met: bool) -> None:
        print(f"{'ok    ' if met else 'MISSED'} {name}: {value:.7g} ({target})", flush=True)
        self.status |= not met

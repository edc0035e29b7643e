"""What the benchmarks share: timing in turns, peak memory, other processes, and figures beside targets.

It imports only the standard library, so that gpu.py runs on a machine that has little else.
"""

import io
import multiprocessing
import os
import platform
import runpy
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

COMMAND = str(Path(sys.executable).with_name("bertspace"))
# A real BERT of 2 layers and 128 dimensions, with bert-base-uncased's tokenizer.
TINY = "google/bert_uncased_L-2_H-128_A-2"
# A script's exit status if a target is missed, if it cannot run here, and if an answer is wrong.
MISSED, NOT_RUN, WRONG = 1, 2, 3
# toy.py sets this, so that PyTorch is imported once. Times and memory then mean nothing.
ONE_PROCESS = False


class Targets:
    """Prints each figure beside its target, and keeps the script's exit status."""

    def __init__(self) -> None:
        self.status = 0
        print(machine())

    def at_least(self, name: str, value: float, target: float) -> None:
        self._show(name, value, f"at least {target:g}", value >= target, MISSED)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._show(name, value, f"at most {target:g}", value <= target, MISSED)

    def agrees(self, name: str, error: float, tolerance: float) -> None:
        """Check an answer against an independent one. Unlike a target, this must hold at any size."""
        self._show(name, error, f"at most {tolerance:g}", error <= tolerance, WRONG)

    def _show(self, name: str, value: float, target: str, met: bool, status: int) -> None:
        verdict = "ok"
        if not met:
            verdict = "WRONG" if status == WRONG else "MISSED"
            self.status = max(self.status, status)
        print(f"{verdict:<6} {name}: {value:.7g} ({target})", flush=True)


def machine() -> str:
    """Name the processor, and count its cores."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return f"{next(names, platform.machine())}, {os.cpu_count()} cores"


def alternate(ways: Mapping[Any, Callable[[], Any]], rounds: int) -> tuple[dict[Any, float], dict[Any, Any]]:
    """Return each way's median seconds and its last answer. They take turns, so a slow minute hits all."""
    seconds: dict[Any, list[float]] = {name: [] for name in ways}
    answers = {}
    for _ in range(rounds):
        for name, way in ways.items():
            began = time.perf_counter()
            answers[name] = way()
            seconds[name].append(time.perf_counter() - began)
    return {name: statistics.median(times) for name, times in seconds.items()}, answers


@dataclass(frozen=True)
class Cost:
    """The time and the peak resident memory of a piece of work, and what it returned."""

    seconds: float
    peak_bytes: int
    answer: Any


def measured(work: Callable[[], Any], *, children_only: bool = False, every: float = 0.2) -> Cost:
    """Do some work, and read the memory of this process and its children every so many seconds.

    Files that they map, such as libraries and weights, count once on Linux.
    """
    import psutil

    this_process = psutil.Process()
    done = threading.Event()
    readings = [0]

    def read() -> None:
        with suppress(psutil.Error):
            processes = this_process.children(recursive=True)
            if ONE_PROCESS or not children_only:
                processes.append(this_process)
            sizes = [process.memory_info() for process in processes]
            mapped = [getattr(size, "shared", 0) for size in sizes]
            readings.append(sum(size.rss for size in sizes) - sum(mapped) + max(mapped, default=0))

    def watch() -> None:
        while not done.wait(every):
            read()

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    try:
        answer = work()
    finally:
        done.set()
    seconds = time.perf_counter() - began
    read()
    return Cost(seconds, max(readings), answer)


@dataclass
class Stopwatch:
    """An observer for `bertspace.compute.progress`, which keeps the cost of each stage of a call."""

    echo: bool = True
    has_bar: bool = False
    costs: dict[str, Cost] = field(default_factory=dict)

    def stage(self, name: str, work: Callable[[], Any]) -> Any:
        cost = measured(work)
        self.costs[name] = replace(cost, answer=None)
        return cost.answer

    def log(self, message: str) -> None:
        """Do nothing, since notes go to standard error already."""

    def progress(self, name: str) -> Callable[[float], object]:
        return lambda share: None


def chromium() -> str | None:
    """Return the program of Chromium, or of its headless shell."""
    return shutil.which("chromium") or shutil.which("chromium-headless-shell")


def hold_to_cores(*numbers: int) -> None:
    """Keep the calling thread, and all that it starts, on these cores. Only Linux can do that."""
    if hasattr(os, "sched_setaffinity") and not ONE_PROCESS:
        allowed = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [allowed[number] for number in numbers])


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a process that has imported and cached nothing yet, and return its answer."""
    if ONE_PROCESS:
        return function(*arguments)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@dataclass(frozen=True)
class Checkout:
    """A copy of bertspace for new processes to import: the one in `folder`, or else the installed one."""

    name: str = "this"
    folder: Path | None = None

    def python(self, *arguments: object) -> str:
        """Run a script, or `-c` and some code, and return what it prints."""
        words = list(map(str, arguments))
        if ONE_PROCESS:
            return _run_here(words)
        environment = os.environ | ({"PYTHONPATH": str(self.folder)} if self.folder else {})
        # Without -P, code would import a `bertspace` in the current folder.
        flags = ["-P"] if words[0] == "-c" else []
        ended = subprocess.run(
            [sys.executable, *flags, *words], env=environment, capture_output=True, text=True, check=False
        )
        if ended.returncode:
            raise RuntimeError(f"{' '.join(words)} failed in the checkout {self.name!r}:\n{ended.stderr}")
        return ended.stdout

    def command(self, *arguments: object) -> str:
        """Run the command `bertspace`, and return what it prints."""
        return self.python(COMMAND, *arguments)


def checkouts(beside: Path | None) -> list[Checkout]:
    """Return this checkout and any that --beside names, and say where each one is."""
    found = [Checkout()]
    if beside:
        # Python would otherwise import the installed one, and every ratio would be 1.
        if not (beside / "bertspace/__init__.py").is_file():
            raise SystemExit(f"{beside} must hold a checkout in a folder called bertspace.")
        found.append(Checkout("beside", beside.absolute()))
    for checkout in found:
        place = checkout.python("-c", "import bertspace as bs; print(bs.__version__, *bs.__path__)")
        print(f"{checkout.name}: bertspace {place.strip()}")
    return found


def side_by_side(name: str, figures: list[float], unit: str) -> None:
    """Print this checkout's figure and, if there is another checkout, its figure and the ratio."""
    line = f"{name:<44}{figures[0]:10.2f} {unit:<3}"
    if len(figures) > 1:
        line += f"beside {figures[1]:10.2f} {unit:<3}ratio {figures[0] / figures[1]:.2f}"
    print(line, flush=True)


def _run_here(words: list[str]) -> str:
    from unittest import mock

    is_code = words[0] == "-c"
    arguments = ["-c", *words[2:]] if is_code else words
    with mock.patch.object(sys, "argv", arguments), redirect_stdout(io.StringIO()) as printed:
        try:
            if is_code:
                exec(words[1], {})
            else:
                runpy.run_path(words[0], run_name="__main__")
        except SystemExit as ended:
            if ended.code:
                raise RuntimeError(f"{' '.join(words)} exited with {ended.code}.") from ended
    return printed.getvalue()

"""A real run of 100 million pieces beside one of 10 million: each stage's time and peak memory, and look-ups.

Nine tenths of the corpus are embedded and the rest is appended. Each of the two is killed once half-way
through a stage, and then finished. The larger run needs 35 GB of disk.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peak import Cost, apart, measured
from shuffled import FILE_PIECES, shuffled_books
from stopwatch import Stopwatch
from timing import COMMAND, Targets, alternate

import bertspace as bs
from bertspace.compute.progress import observer

MODEL = "google/bert_uncased_L-2_H-128_A-2"
RARE, COMMON = "hedgehog", "whale"


def killed(arguments: list[Any], when: Callable[[], bool]) -> None:
    with subprocess.Popen([COMMAND, "embed", *map(str, arguments)], start_new_session=True) as command:
        while not when():
            assert command.poll() is None, "the command ended before it could be killed"
            time.sleep(0.2)
        os.killpg(command.pid, signal.SIGKILL)


def stages_of(job: str, run: Path, files: list[Path]) -> dict[str, Cost]:
    observer.set(watch := Stopwatch())
    calls = {
        "embed": lambda: bs.embed(files, run, model=MODEL, workers=os.cpu_count()),
        "append": lambda: bs.open_run(run).append(files, workers=os.cpu_count()),
        "analyze": lambda: bs.open_run(run).analyze(
            skip=["cohesion", "cosines"], reencode=0, workers=os.cpu_count()
        ),
    }
    watch.stage("in all", calls[job])
    return {f"{job}: {name}": cost for name, cost in watch.costs.items()}


def build(run: Path, files: list[Path]) -> dict[str, Cost]:
    """The costs of a killed command are apart from those of the call that finishes its work."""
    first, more = files[: len(files) * 9 // 10], files[len(files) * 9 // 10 :]
    flags = ["--out", run, "--workers", os.cpu_count()]

    def kill(arguments: list[Any], pattern: str, count: int) -> Cost:
        return measured(partial(killed, arguments, lambda: len(list(run.glob(pattern))) >= count), own=False)

    parts = ".bertspace.staging/*.part"
    costs = {"embed: until killed": kill([*first, *flags, "--model", MODEL], parts, len(first) // 2)}
    costs |= apart(stages_of, "embed", run, first)
    before, shards = bs.open_run(run).select(word=RARE), "store.zarr/embedding/c/0/*"
    halfway = round(len(list(run.glob(shards))) * (1 + len(more) / len(first) / 2))
    costs["append: until killed"] = kill([*more, *flags, "--append"], shards, halfway)
    assert bs.open_run(run).select(word=RARE).identical(before), "the kill changed the run"
    return costs | apart(stages_of, "append", run, more) | apart(stages_of, "analyze", run, [])


def check(run: bs.Run, files: list[Path], targets: Targets) -> None:
    word = re.compile(rf"\b{RARE}\b", re.IGNORECASE)
    written = sum(len(word.findall(file.read_text(encoding="utf-8"))) for file in files)
    print(f"{run.info()['tokens']:,} pieces, with {RARE!r} {written} times")
    targets.at_most("occurrences missed or added", abs(len(run.select(word=RARE)) - written), 0)
    (stored,) = run.sql("SELECT centroid FROM centroids WHERE type = $type", type=COMMON).centroid
    error = np.abs(run.select(type=COMMON).values.mean(axis=0, dtype=np.float64) - stored).max()
    targets.at_most("error of a centroid", error, 1e-5)
    targets.at_most("problems that verify finds", len(run.verify().problems), 0)


def look_up(run: Path, targets: Targets) -> None:
    """Each on a run that was just opened, and as a whole process, with its start and its imports."""
    calls = {
        "select": lambda: bs.open_run(run).select(word=RARE),
        "concordance": lambda: bs.open_run(run).sql(name="concordance", word=RARE),
        "neighbors": lambda: bs.open_run(run).neighbors(RARE),
    }
    for name, seconds in alternate(calls, 5)[0].items():
        targets.at_most(f"{name}, seconds", seconds, 2)
    select = "import sys, bertspace as bs; bs.open_run(sys.argv[1]).select(word=sys.argv[2])"
    commands = {
        "select": [sys.executable, "-c", select, run, RARE],
        "concordance": [COMMAND, "sql", run, "--name", "concordance", "--param", f"word={RARE}"],
        "neighbors": [COMMAND, "neighbors", run, RARE],
    }
    ways = {
        name: partial(subprocess.run, one, check=True, capture_output=True) for name, one in commands.items()
    }
    for name, seconds in alternate(ways, 5)[0].items():
        print(f"{name}, as a whole process: {seconds:.2f} s", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[10, 100], help="of pieces")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="make the runs here, and leave them")
    given, targets, found = parser.parse_args(), Targets(), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        counts = {size: round(size * 1e6 / FILE_PIECES) for size in given.millions}
        corpus = shuffled_books(folder / "corpus", max(counts.values()))
        for size, count in counts.items():
            found[size] = build(run := folder / f"run-{size:g}", corpus[:count])
            for name, cost in found[size].items():
                print(f"{name:<24}{cost.seconds:8.1f} s {cost.peak_bytes / 1e6:8,.0f} MB", flush=True)
            check(bs.open_run(run), corpus[:count], targets)
            look_up(run, targets)
    small, large = found[min(found)], found[max(found)]
    for name in (name for name in large if name.endswith("in all")):
        growth = large[name].seconds / small[name].seconds / (max(found) / min(found))
        targets.at_most(f"{name}, growth of the time for a piece", growth, 1.2)
        growth = large[name].peak_bytes / small[name].peak_bytes
        targets.at_most(f"{name}, growth of memory", growth, 1.25)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

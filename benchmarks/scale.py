"""Makes real runs of 10 and of 100 million pieces, and compares each stage's time and peak memory.

Nine tenths of the corpus are embedded and the rest is appended. Each of the two is killed once half-way
through a stage, and then finished. Last, a rare word is looked up. The larger run needs 35 GB of disk.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from shuffled import FILE_PIECES, add_books_option, shuffled_files
from timing import COMMAND, TINY, Checkout, Cost, Stopwatch, Targets, alternate, in_new_process, measured

import bertspace as bs
from bertspace.compute.progress import observer

SELECT = "import sys, bertspace as bs; bs.open_run(sys.argv[1]).select(word=sys.argv[2])"


def embed_until_killed(run: Path, arguments: list[object], pattern: str, count: int) -> Cost:
    """Run `embed`, and kill it once the run has `count` files that match `pattern`."""

    def work() -> None:
        words = [COMMAND, "embed", *map(str, arguments), "--out", run]
        with subprocess.Popen(words, start_new_session=True) as command:
            while len(list(run.glob(pattern))) < count:
                assert command.poll() is None, "the command ended before it could be killed"
                time.sleep(0.2)
            os.killpg(command.pid, signal.SIGKILL)

    return measured(work, children_only=True)


def stages_of(job: str, run: Path, files: list[Path], workers: int | None) -> dict[str, Cost]:
    """Do one job, and return the cost of each of its stages."""
    calls = {
        "embed": lambda: bs.embed(files, run, model=TINY, workers=workers),
        "append": lambda: bs.open_run(run).append(files, workers=workers),
        "analyze": lambda: bs.open_run(run).analyze(
            skip=["cohesion", "cosines"], reencode=0, workers=workers
        ),
    }
    watch = Stopwatch()
    token = observer.set(watch)
    watch.stage("in all", calls[job])
    observer.reset(token)
    return {f"{job}: {name}": cost for name, cost in watch.costs.items()}


def build(run: Path, files: list[Path], given: argparse.Namespace) -> dict[str, Cost]:
    """Make a run. The costs of a killed command are kept apart from those of the call that finishes it."""
    first, more = files[: len(files) * 9 // 10], files[len(files) * 9 // 10 :]
    workers = given.workers or None
    flags = ["--workers", workers] if workers else []
    costs = {}
    if given.kill:
        arguments = [*first, *flags, "--model", TINY]
        parts = ".bertspace.staging/*.part"
        costs["embed: until killed"] = embed_until_killed(run, arguments, parts, len(first) // 2)
    costs |= in_new_process(stages_of, "embed", run, first, workers)
    if given.kill:
        before = bs.open_run(run).select(word=given.rare)
        shards = "store.zarr/embedding/c/0/*"
        halfway = round(len(list(run.glob(shards))) * (1 + len(more) / len(first) / 2))
        costs["append: until killed"] = embed_until_killed(run, [*more, *flags, "--append"], shards, halfway)
        assert bs.open_run(run).select(word=given.rare).identical(before), "the kill changed the run"
    costs |= in_new_process(stages_of, "append", run, more, workers)
    return costs | in_new_process(stages_of, "analyze", run, [], workers)


def check(run: bs.Run, files: list[Path], given: argparse.Namespace, targets: Targets) -> None:
    """Hold a rare word's count against the files, and a centroid against its vectors."""
    word = re.compile(rf"\b{given.rare}\b", re.IGNORECASE)
    written = sum(len(word.findall(file.read_text(encoding="utf-8"))) for file in files)
    print(f"{run.info()['tokens']:,} pieces, with {given.rare!r} {written} times")
    targets.agrees("occurrences missed or added", abs(len(run.find(given.rare)) - written), 0)
    (stored,) = run.sql("SELECT centroid FROM centroids WHERE type = $type", type=given.common).centroid
    error = np.abs(run.select(type=given.common).values.mean(axis=0, dtype=np.float64) - stored).max()
    targets.agrees("error of a centroid", error, 1e-5)
    targets.agrees("problems that verify finds", len(run.verify().problems), 0)


def look_up(run: Path, word: str, rounds: int, targets: Targets) -> None:
    """Time the look-up of a word on a run that was just opened, and as a whole process with its imports."""
    calls = {
        "select": lambda: bs.open_run(run).select(word=word),
        "concordance": lambda: bs.open_run(run).sql(name="concordance", word=word),
        "neighbors": lambda: bs.open_run(run).neighbors(word),
    }
    for name, seconds in alternate(calls, rounds)[0].items():
        targets.at_most(f"{name}, seconds", seconds, 2)
    this = Checkout()
    processes = {
        "select": partial(this.python, "-c", SELECT, run, word),
        "concordance": partial(this.command, "sql", run, "--name", "concordance", "--param", f"word={word}"),
        "neighbors": partial(this.command, "neighbors", run, word),
    }
    for name, seconds in alternate(processes, rounds)[0].items():
        print(f"{name}, as a whole process: {seconds:.2f} s", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[10, 100], help="of pieces")
    parser.add_argument("--file-pieces", type=int, default=FILE_PIECES)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="make the runs here, and leave them")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="0 leaves it to bertspace")
    parser.add_argument("--kill", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--rare", default="hedgehog", help="a word to look up")
    parser.add_argument("--common", default="whale", help="a piece whose centroid is checked")
    parser.add_argument("--rounds", type=int, default=5, help="of the look-ups")
    add_books_option(parser)
    given = parser.parse_args()
    targets = Targets()
    costs = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        counts = {size: round(size * 1e6 / given.file_pieces) for size in given.millions}
        corpus = shuffled_files(given.books, folder / "corpus", max(counts.values()), given.file_pieces)
        for size, count in counts.items():
            run = folder / f"run-{size:g}"
            costs[size] = build(run, corpus[:count], given)
            for name, cost in costs[size].items():
                print(f"{name:<24}{cost.seconds:8.1f} s {cost.peak_bytes / 1e6:8,.0f} MB", flush=True)
            check(bs.open_run(run), corpus[:count], given, targets)
            look_up(run, given.rare, given.rounds, targets)
    small, large = costs[min(costs)], costs[max(costs)]
    for name in large:
        if name.endswith("in all"):
            growth = large[name].seconds / small[name].seconds / (max(costs) / min(costs))
            targets.at_most(f"{name}, growth of the time for a piece", growth, 1.2)
            growth = large[name].peak_bytes / small[name].peak_bytes
            targets.at_most(f"{name}, growth of memory", growth, 1.25)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

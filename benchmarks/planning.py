"""The plan on one core and on two, and release 1.0's on one. It needs Linux, to hold a process to its cores.

Each is timed in a new process, once the tokenizer is loaded. The time on two cores includes starting the
workers. Two plans that run side by side, each on its own core, show the most that this machine could give.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from peak import cost_of
from shuffled import FILE_PIECES, shuffled_books
from timing import Targets

MODEL = "google/bert_uncased_L-2_H-128_A-2"  # for BERT's tokenizer
RELEASE_1 = f"""
import sys, tempfile, time, pathlib
from bertspace.inputs.corpus import ReadOptions, open_corpus
from bertspace.pipeline.options import EmbedOptions
from bertspace.pipeline.plan import write_plan
from bertspace.pipeline.recipe import make_recipe
recipe = make_recipe(open_corpus([sys.argv[1]], ReadOptions()), EmbedOptions({MODEL!r}))
with tempfile.TemporaryDirectory() as folder:
    began = time.perf_counter()
    tokens = write_plan(recipe, pathlib.Path(folder), len, int).tokens
    print(time.perf_counter() - began, tokens)
"""


@contextmanager
def planning(path: Path, format: str = "auto", cores: tuple[int, ...] = (0,)) -> Iterator[Callable[[], int]]:
    os.sched_setaffinity(0, cores)
    from bertspace.compute.cluster import computing
    from bertspace.compute.options import ComputeOptions
    from bertspace.inputs.corpus.documents import ReadOptions
    from bertspace.inputs.corpus.sources import open_corpus
    from bertspace.pipeline.options import EmbedOptions
    from bertspace.pipeline.plan import read_corpus, staging
    from bertspace.pipeline.recipe import make_recipe
    from bertspace.pipeline.write_plan import write_plan
    from bertspace.store.layout import Store
    from bertspace.store.location import Location

    options = EmbedOptions(model=MODEL, format=format)
    recipe = make_recipe(open_corpus([str(path)], options.part(ReadOptions)), options)
    with tempfile.TemporaryDirectory() as run, computing(ComputeOptions(device="cpu")):

        def plan() -> int:
            with staging(out := Location.of(run)) as folder:
                found = read_corpus(recipe, folder, len)
                return write_plan(found, Store(out, found.header(len)), is_new=True).header.tokens

        yield plan


def rate(corpus: Path, *cores: int) -> float:
    cost = cost_of(planning, corpus, "auto", cores)
    return cost.answer / cost.seconds


def side_by_side(corpus: Path) -> float:
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(rate, [corpus] * 2, (0, 1)))


def rate_of_release_1(corpus: Path, checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bertspace").symlink_to(checkout.absolute())
        command = ["taskset", "--cpu-list", "0", sys.executable, "-c", RELEASE_1, corpus]
        seconds, tokens = subprocess.check_output(command, cwd=folder).split()
    return int(tokens) / float(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=20, help="of pieces")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--release-1", type=Path, metavar="FOLDER", help="a checkout. It gets 2 million pieces"
    )
    given, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        corpus, small = Path(scratch, "large"), Path(scratch, "small")
        shuffled_books(corpus, round(given.millions * 1e6 / FILE_PIECES))
        ways = {
            "one core": lambda: rate(corpus, 0),
            "two cores": lambda: rate(corpus, 0, 1),
            "two plans side by side": lambda: side_by_side(corpus),
        }
        if given.release_1:
            shuffled_books(small, 8)
            ways["release 1.0"] = lambda: rate_of_release_1(small, given.release_1)
        rounds = [{name: way() for name, way in ways.items()} for _ in range(given.rounds)]
    rates = {name: statistics.median(one[name] for one in rounds) for name in ways}
    for name, found in rates.items():
        print(f"{name}: {found:,.0f} pieces a second")
    targets.at_least("two cores over one", rates["two cores"] / rates["one core"], 1.7)
    if given.release_1:
        targets.at_least("one core over release 1.0", rates["one core"] / rates["release 1.0"], 1)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""Times the plan of a corpus on one core and on two. It needs Linux, to hold a process to its cores.

Each plan is timed in a new process, once the tokenizer is loaded. The time on two cores includes starting the
workers. Two plans that run side by side, each on its own core, show the most that this machine could give.
"""

import argparse
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from shuffled import FILE_PIECES, add_books_option, shuffled_files
from timing import TINY, Targets, hold_to_cores, in_new_process


def plan(corpus: Path, cores: tuple[int, ...]) -> float:
    """Plan a corpus on these cores, and return the pieces a second."""
    hold_to_cores(*cores)  # before the imports, which count the cores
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

    recipe = make_recipe(open_corpus([str(corpus)], ReadOptions()), EmbedOptions(model=TINY))
    with tempfile.TemporaryDirectory() as run, computing(ComputeOptions(device="cpu")):
        out = Location.of(run)
        began = time.perf_counter()
        with staging(out) as folder:
            found = read_corpus(recipe, folder, len)
            store = write_plan(found, Store(out, found.header(len)), is_new=True)
        return store.header.tokens / (time.perf_counter() - began)


def rate(corpus: Path, *cores: int) -> float:
    return in_new_process(plan, corpus, cores)


def two_at_once(corpus: Path) -> float:
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(partial(rate, corpus), (0, 1)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=20, help="of pieces")
    parser.add_argument("--rounds", type=int, default=3)
    add_books_option(parser)
    given = parser.parse_args()
    targets = Targets()
    pieces = round(given.millions * 1e6)
    files = max(1, round(pieces / FILE_PIECES))
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch)
        shuffled_files(given.books, corpus, files, pieces // files)
        ways = {
            "one core": partial(rate, corpus, 0),
            "two cores": partial(rate, corpus, 0, 1),
            "two plans side by side": partial(two_at_once, corpus),
        }
        rounds = [{name: way() for name, way in ways.items()} for _ in range(given.rounds)]
    rates = {name: statistics.median(found[name] for found in rounds) for name in ways}
    for name, found in rates.items():
        print(f"{name}: {found:,.0f} pieces a second")
    targets.at_least("two cores over one", rates["two cores"] / rates["one core"], 1.7)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""Time and peak memory as the work grows tenfold.

`plan` takes Gutenberg's books once and ten times over. `stores` indexes and analyses synthetic stores of
1 and 10 million rows, the analysis on a local Dask cluster.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from peak import Cost, cost_of
from synthetic import NOISE, synthetic_store
from timing import Targets

import bertspace as bs
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.pipeline.index import write_index
from bertspace.pipeline.options import EmbedOptions
from bertspace.store.layout import Store

MODEL = "google/bert_uncased_L-2_H-128_A-2"  # for BERT's tokenizer
Work = Iterator[Callable[[], object]]


@contextmanager
def planning(folder: Path, copies: int) -> Work:
    from bertspace.pipeline.plan import write_plan
    from bertspace.pipeline.recipe import make_recipe

    books = open_corpus(["gutenberg"], ReadOptions())
    recipe = make_recipe(replace(books, sources=books.sources * copies), EmbedOptions(model=MODEL))
    next(iter(next(books.documents(print)).sentences))  # imports the splitter
    yield lambda: write_plan(recipe, folder, lambda message: None, lambda done: None).tokens


@contextmanager
def indexing(store: Store) -> Work:
    yield partial(write_index, store)


@contextmanager
def analysing(store: Store) -> Work:
    from bertspace.compute.cluster import computing
    from bertspace.compute.options import ComputeOptions

    store.declare_complete(store.header.provenance)

    def mean_cohesion() -> float:
        summary = bs.open_run(store.location.url).analyze(reencode=0).table("summary")
        return summary.set_index("metric").value["mean_cohesion"]

    with computing(ComputeOptions(device="cpu", workers=os.cpu_count())) as cluster:
        cluster.client.run(exec, "import bertspace.analysis.analyze.experiments", {})
        yield mean_cohesion


def compare(stage: str, small: Cost, large: Cost, targets: Targets) -> None:
    for size, cost in (("1 x", small), ("10 x", large)):
        print(
            f"{stage} {size}: {cost.seconds:.1f} s, {cost.bytes_before / 1e6:,.0f} MB before, "
            f"{cost.peak_bytes / 1e6:,.0f} MB at most"
        )
    targets.at_most(f"{stage}: growth of time", large.seconds / small.seconds, 12)
    targets.at_most(f"{stage}: growth of peak memory", large.peak_bytes / small.peak_bytes, 1.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("plan", "stores"))
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the smaller store")
    parser.add_argument("--dim", type=int, default=128)
    parser.add_argument("--types", type=int, default=2000)
    given, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        folders = {size: Path(scratch, str(size)) for size in (1, 10)}
        if given.what == "plan":
            small, large = (cost_of(planning, folder, size) for size, folder in folders.items())
            assert large.answer == 10 * small.answer
            print(f"{small.answer:,} and {large.answer:,} pieces")
            compare("plan", small, large, targets)
            return targets.status
        stores = [
            synthetic_store(folder, size * given.rows, given.dim, given.types)
            for size, folder in folders.items()
        ]
        compare("index", *(cost_of(indexing, store) for store in stores), targets)
        small, large = (cost_of(analysing, store) for store in stores)
        compare("analysis", small, large, targets)
    targets.at_most(
        "error of the mean cohesion", abs(large.answer / (NOISE * (given.dim - 0.5) ** 0.5) - 1), 0.002
    )
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

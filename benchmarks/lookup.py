"""Times the look-up of a rare word in runs of 10 and of 100 million pieces, each opened anew.

The runs are put together, since tokenising and encoding them takes most of an hour. One stretch of shuffled
books is tokenised, as much as the plan puts in one file of each table. The plan's own writers repeat it with
shifted ids, so the files have the number, size and row groups of a real run's, and the vocabulary does not
grow. Ten stretches, evenly spread, also get a document with the word `quokka`, which therefore has 50 uses at
any size. A vector has 4 dimensions, and is computed from its row's number. There is no index of pieces, which
no look-up of a word reads. The larger run needs 6 GB of disk.
"""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from shuffled import add_books_option, shuffled_files
from timing import TINY, Targets, alternate

import bertspace as bs

RARE = "quokka"
RARE_TEXT = f"They saw a {RARE} by the river. " * 5
RARE_DOCUMENTS = 10
# This is a little less than one file of each table holds.
STRETCH_PIECES = 760_000
_PERIODS = np.array([2039, 1021, 509, 251])


def vectors_of(rows: NDArray[Any]) -> NDArray[np.float16]:
    """Return vectors that tell their rows apart, and that float16 holds exactly."""
    return (rows[:, None] % _PERIODS).astype(np.float16)


def build(run: Path, body: Path, pieces: float) -> None:
    """Write a run of about so many pieces, which repeats the text of the file `body`."""
    from bertspace.api.store_writing import corpus_for
    from bertspace.compute.cluster import computing
    from bertspace.compute.options import ComputeOptions
    from bertspace.pipeline.index import with_unknown_pieces
    from bertspace.pipeline.options import EmbedOptions
    from bertspace.pipeline.plan import read_corpus, staging
    from bertspace.pipeline.recipe import make_recipe
    from bertspace.pipeline.write_plan import write_plan
    from bertspace.sql.word_forms import merge_index
    from bertspace.store.header import write_header
    from bertspace.store.layout import Store
    from bertspace.store.location import Location
    from bertspace.store.ownership import claim

    location = Location.of(run)
    run.mkdir()
    claim(location)
    rare_file = body.with_name("rare.txt")
    rare_file.write_text(RARE_TEXT)
    with computing(ComputeOptions()), staging(location) as folder:
        options = [EmbedOptions(str(file), model=TINY) for file in (body, rare_file)]
        plan, rare = (read_corpus(make_recipe(corpus_for(given), given), folder, print) for given in options)
        (stretch,), (rare_document,) = plan.groups, rare.groups
        count = round(pieces / plan.counts["tokens"])
        documents = Counter(np.linspace(0, count - 1, RARE_DOCUMENTS).astype(int).tolist())
        groups, before = [], Counter[str]()
        for number in range(count):
            files = rare_document.files * documents[number] + stretch.files
            length = rare_document.length * documents[number] + stretch.length
            groups.append(replace(stretch, number=number, files=files, length=length, before=before))
            before = sum([rare.counts] * documents[number], before + plan.counts)
        plan = replace(plan, groups=groups, counts=before)
        header = replace(plan.header(print), dim=len(_PERIODS))
        store = with_unknown_pieces(write_plan(plan, Store(location, header), is_new=True))
    vectors = store.vectors()
    for shard in range(vectors.shards):
        vectors.write(shard, vectors_of(np.arange(*vectors.span(shard))))
    merge_index(store)
    provenance = store.header.provenance | {"encoded_by": [], "drift": None}
    write_header(location, replace(store.header, complete=True, provenance=provenance), store.nodes())


def check(run: bs.Run, word: str, written: int, targets: Targets) -> None:
    """Hold the uses against the text's count and a scan of `words`, and their vectors against their rows."""
    found = run.select(word=word, pool="first")
    rows = found["token_id"].values
    scanned = run.sql("SELECT token_start FROM words WHERE lower(word) = $word", word=word).token_start
    targets.agrees(f"uses of {word!r} missed or added, of {written}", abs(len(rows) - written), 0)
    targets.agrees("rows that a scan does not give", len(set(rows) ^ set(scanned)), 0)
    targets.agrees("error of a vector", np.abs(found.values - vectors_of(rows)).max(), 0)
    lines = run.sql(name="concordance", word=word)
    targets.agrees("wrong lines", abs((lines["match"].str.lower() == word).sum() - written), 0)


def time_look_ups(run: Path, word: str, rounds: int, *, neighbors: bool) -> dict[str, float]:
    """Return the seconds of each way to look a word up, as the first call on a run that was just opened."""

    def find_and_read() -> Any:
        opened = bs.open_run(run)
        return opened.space(transform="raw")[opened.find(word)]

    calls = {
        "select": lambda: bs.open_run(run).select(word=word),
        "concordance": lambda: bs.open_run(run).sql(name="concordance", word=word),
        "occurrences": lambda: bs.open_run(run).occurrences(word),
        "find and space": find_and_read,
    }
    if neighbors:
        calls["neighbors"] = lambda: bs.open_run(run).neighbors(word)
    alternate(calls, 1)  # imports, and what a run computes once and keeps
    return alternate(calls, rounds)[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[10, 100], help="of pieces")
    parser.add_argument("--stretch-pieces", type=int, default=STRETCH_PIECES)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="make the runs here, or use those there")
    parser.add_argument("--growing", default="walrus", help="a rare word that every stretch has")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--neighbors", action="store_true", help="time that too; its first call on a run reads every word"
    )
    add_books_option(parser)
    given = parser.parse_args()
    targets = Targets()
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        body = folder / "0000.txt"
        if not body.exists():
            shuffled_files(given.books, folder, 1, given.stretch_pieces)
        in_stretch = len(re.findall(rf"\b{given.growing}\b", body.read_text("utf-8"), re.IGNORECASE))
        for size in given.millions:
            path = folder / f"run-{size:g}"
            if not path.exists():
                build(path, body, size * 1e6)
            run = bs.open_run(path)
            stretches = len(run.table("documents")) - RARE_DOCUMENTS
            print(f"{run.info()['tokens']:,} pieces in {stretches} stretches")
            check(run, RARE, RARE_DOCUMENTS * RARE_TEXT.count(RARE), targets)
            check(run, given.growing, in_stretch * stretches, targets)
            seconds[size] = time_look_ups(path, RARE, given.rounds, neighbors=given.neighbors)
            for name, taken in seconds[size].items():
                targets.at_most(f"{name}, seconds", taken, 0.3)
            began = time.perf_counter()
            bs.open_run(path).select(word=given.growing)
            print(f"select of {given.growing!r}, whose uses grow: {time.perf_counter() - began:.2f} s")
    for name, taken in seconds[max(seconds)].items():
        print(f"{name} grows {taken / seconds[min(seconds)][name]:.2f} times")
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

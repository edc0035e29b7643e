"""Times the analyses that read a whole layer, on one core and at two sizes, and takes their peak memory.

They are held against a plain scan, in which Zarr reads every vector and adds them up, and with --beside
against another checkout. Each checkout embeds the same shuffled books, in bert-base's layer 0, which is quick
to make. Each job is one call of the public interface, in a new process and on a run that has no results yet.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from shuffled import add_books_option, shuffled_texts
from timing import Checkout, Cost, Targets, checkouts, hold_to_cores, measured, side_by_side

PLAIN = "a plain scan"
# Each job's target, in plain scans of the smaller run.
JOBS = {
    "analyze": 1.3,
    "geometry": 6,
    "change of all words, without the test": 10,
    "change of all words": 60,
    "change of one word": None,
    "select": 0.05,
    "search": 1.5,
}
DOCUMENT_PIECES, FEWEST_DOCUMENTS = 5000, 8
SELECTED = 200


def do_job(name: str, folder: str, word: str, show: int) -> tuple[float, float]:
    """Return a job's seconds, and a figure by which its answer is checked."""
    import bertspace as bs

    began = time.perf_counter()
    if name == PLAIN:
        mean = plain_scan(folder)
        return time.perf_counter() - began, mean
    run = bs.open_run(folder)
    if name == "search":
        return search_job(run, word)
    change = partial(run.change, by="period", show=show)
    calls = {
        "analyze": partial(run.analyze, skip=["cohesion"], keep_special=True, reencode=0),
        "geometry": run.geometry,
        "change of all words, without the test": partial(change, permutations=0),
        "change of all words": change,
        "change of one word": partial(change, word),
        "select": partial(run.select, type=word, limit=SELECTED),
    }
    result = calls[name]()
    seconds = time.perf_counter() - began
    if name == "analyze":
        query = "SELECT sum(count * list_sum(centroid)) / sum(count) AS mean FROM centroids"
        return seconds, float(run.sql(query)["mean"][0])
    if name == "select":
        stored = stored_vectors(folder).oindex[0, result.token_id.values]
        return seconds, float(abs(result.values - stored).max())
    return seconds, len(result.table("geometry" if name == "geometry" else "changed_words"))


def search_job(run, word: str) -> tuple[float, float]:
    """Time a search of all words, and return the error of its cosines too.

    A run's first search also saves the layer's means and the table of repeats, so a narrow one goes before.
    """
    example = run.find(word)[0]
    run.search(example, where="sentence_id < 10")
    began = time.perf_counter()
    hits = run.search(example)
    seconds = time.perf_counter() - began
    space = run.space()
    vectors = space.at(hits["token_id"].to_numpy(), hits["token_count"].to_numpy()).astype(float)
    wanted = space[example][0].astype(float)
    cosines = vectors @ wanted / ((vectors**2).sum(axis=1) * (wanted**2).sum()) ** 0.5
    return seconds, float(abs(cosines - hits["cosine"]).max())


def stored_vectors(folder: str):
    import zarr

    return zarr.open_array(f"{folder}/store.zarr/embedding", mode="r")


def plain_scan(folder: str) -> float:
    """Read the vectors a shard at a time, and return the sum of their mean's dimensions."""
    array = stored_vectors(folder)
    rows, step = array.shape[1], array.shards[1]
    sums = (array[0, at : at + step].sum(axis=0, dtype="float32") for at in range(0, rows, step))
    return float(sum(part.sum(dtype=float) for part in sums) / rows)


def job_process(name: str, word: str, show: str, *folders: str) -> None:
    """Do a job on each run, and print the last one's result. An earlier run is there to warm up."""
    hold_to_cores(0)  # before NumPy, Zarr and DuckDB start their threads
    results = [do_job(name, folder, word, int(show)) for folder in folders]
    print(json.dumps(results[-1]))


def cost_of_job(side: Checkout, name: str, given: argparse.Namespace, runs: list[Path]) -> Cost:
    """Do a job in a new process, on copies of the runs, since a run keeps its results."""

    def link_or_copy(source: str, target: str) -> None:
        is_vectors = "embedding" in Path(source).parts[-5:]
        (os.link if is_vectors else shutil.copy2)(source, target)

    with tempfile.TemporaryDirectory(dir=runs[-1].parent) as scratch:
        copies = [
            shutil.copytree(run, Path(scratch, str(place)), copy_function=link_or_copy)
            for place, run in enumerate(runs)
        ]
        job = partial(side.python, __file__, "--job", name, given.word, given.show, *copies)
        cost = measured(job, children_only=True, every=0.05)
    seconds, answer = json.loads(cost.answer.splitlines()[-1])
    return replace(cost, seconds=seconds, answer=answer)


def embedded(given: argparse.Namespace, sides: list[Checkout], folder: Path, pieces: int) -> list[Path]:
    """Return each checkout's run of about so many pieces, whose documents alternate between two periods.

    One that an earlier call has left in --keep is used again.
    """
    folder = given.keep or folder
    runs = [folder / f"{side.name}-{pieces}" for side in sides]
    count = max(FEWEST_DOCUMENTS, pieces // DOCUMENT_PIECES)
    corpus = folder / f"corpus-{pieces}.jsonl"
    if not corpus.exists():
        texts = islice(shuffled_texts(given.books, pieces // count), count)
        lines = [json.dumps({"text": text, "period": number % 2}) for number, text in enumerate(texts)]
        corpus.write_text("\n".join(lines) + "\n", encoding="utf-8")
    for side, run in zip(sides, runs, strict=True):
        if not run.exists():
            side.command("embed", corpus, "--out", run, "--model", given.model, "--layers", 0)
    return runs


def measure_size(
    given: argparse.Namespace, sides: list[Checkout], runs: list[list[Path]], targets: Targets
) -> dict[str, Cost]:
    """Print every job's cost at one size, and return this checkout's. `runs` has a list for each checkout."""
    print(f"\n{stored_vectors(str(runs[0][-1])).shape[1]:,} pieces")
    results = {}
    for name in [PLAIN, *given.jobs]:
        costs = defaultdict(list)
        for _ in range(given.rounds):
            for side, its_runs in zip(sides, runs, strict=True):
                costs[side].append(cost_of_job(side, name, given, its_runs))
        seconds = [statistics.median(cost.seconds for cost in costs[side]) for side in sides]
        peaks = [statistics.median(cost.peak_bytes for cost in costs[side]) for side in sides]
        answers = [costs[side][-1].answer for side in sides]
        side_by_side(name, seconds, "s")
        side_by_side("    peak memory", [peak / 1e6 for peak in peaks], "MB")
        results[name] = Cost(seconds[0], peaks[0], answers[0])
        if name == "analyze":
            error = max(abs(answer - results[PLAIN].answer) for answer in answers)
            targets.agrees("the centroids' mean, from the plain scan's", error, 1e-3)
        elif name == "select":
            targets.agrees("the selected vectors, from Zarr's", max(answers), 0)
        elif name == "search":
            targets.agrees("the cosines, from those of the results' own vectors", max(answers), 1e-6)
        elif name != PLAIN:
            assert all(answers), f"{name} gave no rows"
            print("    rows of its table:", *answers)
    return results


def main() -> int:
    if sys.argv[1:2] == ["--job"]:
        job_process(*sys.argv[2:])
        return 0
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, metavar="PATH", help="holds another checkout, as bertspace/")
    parser.add_argument(
        "--pieces", type=int, nargs="+", default=[300_000, 3_000_000], help="of each size; 1.5 kB a piece"
    )
    parser.add_argument(
        "--jobs", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB", help="|".join(JOBS)
    )
    parser.add_argument("--word", default="little", help="for the jobs on one word; it must be one piece")
    parser.add_argument("--show", type=int, default=10, help="words at which `change` takes a closer look")
    parser.add_argument("--model", default="bert-base-uncased")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--warm-up",
        type=int,
        default=20_000,
        help="pieces of a run that each job does first, for its imports",
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keeps the runs for the next call")
    add_books_option(parser)
    given = parser.parse_args()
    targets = Targets()
    sides = checkouts(given.beside)
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = [embedded(given, sides, Path(scratch), given.warm_up)] if given.warm_up else []
        for pieces in sorted(given.pieces):
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                timed = embedded(given, sides, Path(folder), pieces)
                runs = [list(its_runs) for its_runs in zip(*warm_up, timed, strict=True)]
                costs.append(measure_size(given, sides, runs, targets))
    print()
    small, large = costs[0], costs[-1]
    for name in given.jobs:
        if JOBS[name]:
            targets.at_most(f"{name}, in plain scans", small[name].seconds / small[PLAIN].seconds, JOBS[name])
        if len(costs) > 1:
            growth = large[name].peak_bytes / small[name].peak_bytes
            targets.at_most(f"{name}, growth of memory", growth, 1.25)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

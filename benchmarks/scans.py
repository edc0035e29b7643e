"""Analyses and a selection against plain scans of a run's last layer, each on one core.

A plain scan reads every vector through Zarr, a shard at a time, and adds them up. The same through
bertspace's own reader is shown too. The run must be local.
"""

import argparse
import math
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import zarr
from synthetic import finished_store
from threadpoolctl import threadpool_limits
from timing import Targets, alternate

import bertspace as bs
from bertspace.analysis.analyze.centroids import Centroids, Pass, first_pass, join_moments
from bertspace.analysis.analyze.cosines import tally_cosines
from bertspace.analysis.analyze.segments import SegmentEffect
from bertspace.compute import cluster
from bertspace.compute.options import ComputeOptions
from bertspace.query.numerics import widened
from bertspace.query.scan import scan
from bertspace.store.arrays import cut
from bertspace.store.location import Location
from bertspace.store.run import RunFolder, StoredRun
from bertspace.store.word_types import read_types

FETCHED = 200


def measure(run: StoredRun, rounds: int, targets: Targets) -> None:
    layer, types, spans = run.layers[-1], read_types(run), cut((0, run.header.tokens), run.header.shard_rows)
    array = zarr.open_array((run.location / "store.zarr/embedding").url, mode="r")
    everywhere = run.column("type_id").read(0, run.header.tokens)
    # Of the types with enough tokens, the one whose first 200 lie in the most shards.
    wanted = max(
        types.ids[types.counts >= FETCHED].tolist(),
        key=lambda one: len(np.unique(np.flatnonzero(everywhere == one)[:FETCHED] // run.header.shard_rows)),
    )

    def centroids() -> Any:
        groups, moments = zip(*first_pass(Pass(run, layer, keep_special=True, null_draws=10)), strict=True)
        effect = SegmentEffect(join_moments(moments))
        effect.tables(types), effect.metrics(0)
        return Centroids.joined(groups)

    def cosines() -> Any:
        tally = scan("cosines", run, layer, tally_cosines)
        return tally.metrics(0), tally.p_value_columns(0)

    ways = {
        "plain scan": lambda: sum(
            array[-1, low:high].sum(axis=0, dtype=np.float32).astype(float) for low, high in spans
        ),
        "our scan": lambda: sum(
            widened(run.vectors().read(*span)).sum(axis=0).astype(float) for span in spans
        ),
        "centroids and segments": centroids,
        "cosines": cosines,
        "select": lambda: bs.open_run(run.location.url).select(type=wanted, limit=FETCHED),
    }
    seconds, answers = alternate(ways, rounds)
    found, selected = answers["centroids and segments"], answers["select"]
    for total in (answers["our scan"], found.counts @ found.vectors.astype(float)):
        np.testing.assert_allclose(
            total / run.header.tokens, answers["plain scan"] / run.header.tokens, atol=1e-3
        )
    np.testing.assert_array_equal(selected, array.oindex[len(run.layers) - 1, selected.token_id.values])
    shards = len(np.unique(selected.token_id // run.header.shard_rows))
    print(
        f"{run.header.tokens:,} rows of {run.header.dim}; the {len(selected)} selected lie in {shards} shards"
    )
    for name, time in seconds.items():
        print(
            f"{name:<24}{time:8.3f} s {time / seconds['plain scan']:8.4f} plain scans "
            f"{time / seconds['our scan']:8.4f} of ours"
        )
    analyses = seconds["centroids and segments"] + seconds["cosines"]
    targets.at_most("the analyses but silhouettes, in plain scans", analyses / seconds["plain scan"], 3)
    targets.at_most("the selection, in plain scans", seconds["select"] / seconds["plain scan"], 0.05)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", help="default: a synthetic store of a million rows of BERT's width")
    parser.add_argument("--rounds", type=int, default=3)
    given, targets = parser.parse_args(), Targets()
    if hasattr(os, "sched_setaffinity"):  # Zarr reads in threads
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    cluster.SMALL_SECONDS = math.inf  # so that all of it runs in this process
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1), cluster.computing(ComputeOptions()):
        run = RunFolder(
            Location.of(given.run or finished_store(Path(folder), 1_000_000, 768, 15_000)), ()
        ).open()
        measure(run, given.rounds, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""The search for the nearest other centroid against scikit-learn's, on an analysed run's vectors."""

import argparse
import sys

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits
from timing import Targets, alternate

from bertspace.analysis.analyze.centroids import read_centroids
from bertspace.analysis.cohesion.nearest import CentroidSearch
from bertspace.store.arrays import cut
from bertspace.store.location import Location
from bertspace.store.run import RunFolder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--tokens", type=int, default=16384)
    parser.add_argument("--threads", type=int, default=1, help="for each side; a Dask worker has one")
    parser.add_argument("--rounds", type=int, default=3)
    given, targets = parser.parse_args(), Targets()
    run = RunFolder(Location.of(given.run), ()).open()
    centroids = read_centroids(run.location, run.contents().parts("centroids"), run.layers[-1])
    types = run.column("type_id").read(0, run.header.tokens)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(types, centroids.ids)))[: given.tokens]
    vectors, own = run.vectors().gather(rows).astype(np.float32), np.searchsorted(centroids.ids, types[rows])

    def ours() -> np.ndarray:
        search = CentroidSearch(centroids.vectors, torch.device("cpu"))
        blocks = (slice(*span) for span in cut((0, len(rows)), search.block_rows))
        return np.concatenate([search.nearest_other(vectors[block], own[block])[1] for block in blocks])

    def theirs() -> np.ndarray:
        distances, nearest = (
            NearestNeighbors(n_neighbors=2, algorithm="brute").fit(centroids.vectors).kneighbors(vectors)
        )
        return np.where(nearest[:, 0] == own, distances[:, 1], distances[:, 0])

    torch.set_num_threads(given.threads)
    with threadpool_limits(given.threads):
        seconds, answers = alternate({"bertspace": ours, "scikit-learn": theirs}, given.rounds)
    print(f"{len(rows):,} tokens, {len(centroids.ids):,} centroids, {run.header.dim} dimensions")
    print(", ".join(f"{name} {time:.2f} s" for name, time in seconds.items()))
    targets.at_least("speed over scikit-learn", seconds["scikit-learn"] / seconds["bertspace"], 2)
    targets.at_most(
        "largest difference in separation", np.abs(answers["bertspace"] - answers["scikit-learn"]).max(), 1e-4
    )
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

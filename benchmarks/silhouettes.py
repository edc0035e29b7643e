"""Times the search for the nearest other centroid against scikit-learn's, on an analysed run's vectors."""

import argparse
import sys

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits
from timing import Targets, alternate

import bertspace as bs
from bertspace.analysis.cohesion.nearest import CentroidSearch


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--tokens", type=int, default=16384)
    parser.add_argument("--threads", type=int, default=1, help="for each side; a Dask worker has one")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    targets = Targets()
    run = bs.open_run(given.run)
    table = run.sql("FROM centroids WHERE layer = $layer ORDER BY type_id", layer=run.layers[-1])
    centroids = np.stack(table.centroid).astype(np.float32)
    pieces = run.find(unit="pieces", where="NOT special").sample(given.tokens)
    vectors = run.space(layer=-1, transform="raw")[pieces]
    own_centroid = np.searchsorted(table.type_id, pieces["type_id"])

    def bertspace() -> np.ndarray:
        search = CentroidSearch(centroids, torch.device("cpu"))
        blocks = (slice(at, at + search.block_rows) for at in range(0, len(vectors), search.block_rows))
        return np.concatenate([search.nearest_other(vectors[rows], own_centroid[rows])[1] for rows in blocks])

    def scikit_learn() -> np.ndarray:
        distances, nearest = (
            NearestNeighbors(n_neighbors=2, algorithm="brute").fit(centroids).kneighbors(vectors)
        )
        return np.where(nearest[:, 0] == own_centroid, distances[:, 1], distances[:, 0])

    torch.set_num_threads(given.threads)
    with threadpool_limits(given.threads):
        seconds, answers = alternate({"bertspace": bertspace, "scikit-learn": scikit_learn}, given.rounds)
    print(f"{len(vectors):,} tokens, {len(centroids):,} centroids, {vectors.shape[1]} dimensions")
    print(", ".join(f"{name} {time:.2f} s" for name, time in seconds.items()))
    targets.at_least("speed over scikit-learn", seconds["scikit-learn"] / seconds["bertspace"], 4)
    targets.agrees(
        "largest difference in separation", np.abs(answers["bertspace"] - answers["scikit-learn"]).max(), 1e-4
    )
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""How fast one worker could store a GPU's vectors if the forward pass cost nothing, against the disk itself.

It times the encode stage as a GPU runs it: reading the inputs, batching, checksums, and synced shards with
their marks. The model is replaced by vectors that are ready. The CPU checks and copies them, which a card
would do by itself. The disk gets the same number of bytes as one file, synced once.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from timing import Targets, alternate

from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.encoder.batch import Batch, Batcher
from bertspace.encoder.forward import Encoder, gpu_call_pieces
from bertspace.pipeline.encode import EncodeJob, encode_missing
from bertspace.pipeline.options import SHARD_ROWS
from bertspace.store.arrays import cut
from bertspace.store.header import Header
from bertspace.store.layout import Store
from bertspace.store.location import Location

DIM, LONGEST, BATCH = 768, 512, 32768
READY = torch.randn(BATCH + LONGEST, DIM, generator=torch.Generator().manual_seed(0)).half()


class Free:
    name = "packed"

    def __call__(self, batch: Batch, layers: Sequence[int]) -> list[torch.Tensor]:
        return [READY[: len(batch.ids)]]


@dataclass(frozen=True)
class FreeJob(EncodeJob):
    @staticmethod
    @cache
    def encoder() -> Any:
        encoder = Encoder(Free(), SimpleNamespace(dim=DIM), torch.device("cpu"), torch.float16)
        encoder.batcher = Batcher(torch.device("cuda"), BATCH, padded=False)
        encoder.call_pieces = gpu_call_pieces
        return encoder


def planned(folder: Path, pieces: int) -> Store:
    """Random inputs with the lengths of Gutenberg's sentence pairs."""
    random, prints = np.random.default_rng(0), dict.fromkeys(("corpus", "plan", "vectors"), "random")
    lengths = random.lognormal(np.log(47), 0.62, pieces // 5).clip(5, LONGEST).astype(int)
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), pieces) + 1]
    positions = np.concatenate([np.arange(length) for length in lengths])[:pieces]
    shape = pieces, DIM, (12,), "float16", SHARD_ROWS, 30000
    store = Store(Location.of(folder), Header(*shape, prints, {"max_length": LONGEST}, {}))
    columns = {
        "type_id": random.integers(30000, size=pieces),
        "segment": positions > 20,
        "position": positions,
    }
    for name, values in columns.items():
        for shard, (start, stop) in enumerate(cut((0, pieces), store.column(name).shard_rows)):
            store.column(name).write(shard, values[start:stop])
    return store


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--pieces", type=int, default=1 << 20, help="each round keeps 3 kB on the disk for each"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", help="on the disk to measure; by default the temporary directory")
    given, targets = parser.parse_args(), Targets()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        # Each round has new files, and none is deleted until the end, since that keeps a disk busy too.
        stores = [planned(Path(folder, str(number)), given.pieces) for number in range(given.rounds)]
        waiting, cpu_seconds = iter(stores), []

        def encode() -> None:
            store, began = next(waiting), time.process_time()
            with computing(ComputeOptions(device="cpu")):
                encode_missing(store, FreeJob(None, "cpu", "float16"), range(store.vectors().shards))
            cpu_seconds.append(time.process_time() - began)

        def write() -> None:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                for start, stop in cut((0, given.pieces), SHARD_ROWS):
                    file.write(READY[: stop - start].numpy().data)
                file.flush()
                os.fsync(file.fileno())

        seconds, _ = alternate({"the encode stage": encode, "a plain write": write}, given.rounds)
        vectors = stores[-1].vectors()
        for shard in range(vectors.shards):
            vectors.check(shard)
        assert np.array_equal(vectors.read(0, 5), READY[:5])
    for name, took in seconds.items():
        print(f"{name}: {given.pieces / took:,.0f} pieces/s, {given.pieces * DIM * 2 / took / 1e6:,.0f} MB/s")
    print(f"the stage, for each second of CPU time: {given.pieces / np.median(cpu_seconds):,.0f} pieces")
    rate, disk = (given.pieces / took for took in seconds.values())
    print(f"the stage's share of the disk's rate: {rate / disk:.2f}")
    targets.at_least("pieces a second (500,000, or 80% of the disk's)", rate, min(500_000, round(0.8 * disk)))
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""Times and checks bertspace on a GPU. The model has a real shape and random weights.

encoder   against transformers, on inputs with the lengths of Gutenberg's sentence pairs
fitter    the pseudoword fitter's losses and gradients
search    the search for the nearest centroid
stages    where the time of a whole job goes: each stage of `embed` and `analyze`
bound     the same job with a card that costs nothing, and which of its seconds spread over CPU workers
host      how fast a worker could store vectors if the forward pass cost nothing, against the disk itself

The first three are the default. They need only torch, transformers and numpy (`pip install --no-deps .`), and
download nothing, so the others import the rest of bertspace for themselves. `bound` and `host` need no GPU.
"""

import argparse
import copy
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import transformers
from plain_transformers import encode_padded
from timing import NOT_RUN, TINY, Stopwatch, Targets, alternate

from bertspace.cli.device_checks import SHAPES, Trial, Trials, trials_with
from bertspace.encoder.batch import Batch, Batcher, ModelInput
from bertspace.encoder.cosine import cosine
from bertspace.encoder.device import choose_device
from bertspace.encoder.forward import Encoder, gpu_call_pieces, load_encoder
from bertspace.errors import ModelError

SHARD = 8192
# bert-base's width and longest input, and the pieces in a batch on a GPU.
DIM, LONGEST, BATCH = 768, 512, 32768


def product_rate(like: Any) -> float:
    """Return the operations a second in a long run of large products, which shows a throttled card."""
    side, count = (8192, 200 if like.dtype.itemsize == 2 else 20) if like.device.type == "cuda" else (1024, 5)
    x = torch.randn(side, side, device=like.device, dtype=like.dtype)
    seconds, _ = alternate(
        {"products": lambda: torch.stack([(x @ x)[0, 0].clone() for _ in range(count)]).cpu()}, 3
    )
    return count * 2 * side**3 / seconds["products"]


def encoder(trials: Trials, given: argparse.Namespace, targets: Targets) -> None:
    """Time the encoder.

    Inputs are new in every round, since kernels planned by shape look fast on repeats.
    """
    source, network = trials.source, trials.network
    loaded = load_encoder(source, given.device, given.precision)
    last = [source.depth]
    peer = copy.deepcopy(network.bert).to(loaded.device, getattr(torch, loaded.precision))
    torch.backends.cuda.enable_cudnn_sdp(False)  # or the peer spends its time on a plan for each shape
    ways: dict[tuple[str, int], Callable[[list[ModelInput]], Any]] = {}
    for call in (given.pieces, min(SHARD, given.pieces)):
        for dtype in ("float16", "float32"):
            ways[f"bertspace, as {dtype}", call] = partial(loaded.encode, layers=last, dtype=dtype)
        for size in (16, 64, 256):
            ways[f"sorted transformers, {size}", call] = partial(encode_padded, peer, size=size)
    rates: dict[tuple[str, int], list[float]] = {way: [] for way in ways}
    for _ in range(1 + given.rounds):
        calls = {call: [trials.inputs(call) for _ in range(given.pieces // call)] for _, call in ways}
        for (name, call), way in ways.items():
            began = time.perf_counter()
            for inputs in calls[call]:
                way(inputs)
            seconds = time.perf_counter() - began
            rates[name, call].append(sum(sum(map(len, inputs)) for inputs in calls[call]) / seconds)
    print(loaded.made_by, f"a large product: {product_rate(peer) / 1e12:.0f} TFLOP/s")
    for (name, call), (first, *later) in rates.items():
        print(
            f"{name:<26} calls of {call:>7,}: {statistics.median(later):9,.0f} pieces/s "
            f"({min(later):,.0f} to {max(later):,.0f}; the first round, left out, {first:,.0f})"
        )
    inputs = trials.inputs(given.pieces)
    expected = encode_padded(network.bert, inputs[-16:], 1)
    found = loaded.encode(inputs, last)[0, -len(expected) :]
    print(f"the peer's least cosine: {cosine(encode_padded(peer, inputs[-16:], 16), expected).min():.8f}")
    tolerance = {"float32": 1e-5, "float16": 1e-4, "bfloat16": 5e-3}[loaded.precision]
    targets.agrees("1 less the least cosine with the CPU", 1 - cosine(found, expected).min(), tolerance)
    if given.model == "base" and loaded.precision == "float16":
        rate = statistics.median(rates["bertspace, as float16", given.pieces][1:])
        targets.at_least("pieces a second (the target is an H100's)", rate, 800_000)


def fitter(trials: Trials, given: argparse.Namespace, targets: Targets) -> None:
    exact = replace(trials, network=copy.deepcopy(trials.network).double())
    show("fitter's losses and gradients", replace(exact.fitter(given.device), limit=5e-5), targets)


def search(trials: Trials, given: argparse.Namespace, targets: Targets) -> None:
    show("search among 30,000 centroids", trials.search(given.device), targets)


def show(name: str, trial: Trial, targets: Targets) -> None:
    print(f"{name}: {trial.rate:,.0f} {trial.unit} a second")
    targets.agrees("relative error, against float64", trial.error, trial.limit)


@contextmanager
def random_model(shape: str) -> Iterator[str]:
    """Yield the folder of a BERT with random weights and a real tokenizer."""
    with tempfile.TemporaryDirectory() as folder:
        transformers.AutoTokenizer.from_pretrained(TINY).save_pretrained(folder)
        depth, dim = SHAPES[shape]
        config = transformers.BertConfig(
            num_hidden_layers=depth, hidden_size=dim, num_attention_heads=dim // 64, intermediate_size=4 * dim
        )
        transformers.BertModel(config).save_pretrained(folder)
        yield folder


def stages(given: argparse.Namespace, targets: Targets) -> None:
    import bertspace as bs
    from bertspace.compute.progress import observer

    watch = Stopwatch()
    token = observer.set(watch)
    with random_model(given.model) as model:
        run = bs.embed(given.corpus, model=model, device=given.device, precision=given.precision)
        run.analyze(device=given.device)
        observer.reset(token)
        verdict = run.verify()
    pieces = run.info()["tokens"]
    print(f"{pieces:,} pieces, {run.provenance['counts']['types']:,} types, {run.provenance['encoded_by']}")
    for name, cost in watch.costs.items():
        print(f"{name:<14}{cost.seconds:7.1f} s {pieces / cost.seconds:12,.0f} pieces a second")
    print(verdict)
    targets.agrees("problems that verify finds", len(verdict.problems), 0)


def bound(given: argparse.Namespace, targets: Targets) -> None:
    """Time the host's part of the job of `stages`, in this process, and work out what more cores could save.

    Re-encoding is left out, since it is the card's work.
    """
    from free_device import TaskWatch, free_device

    import bertspace as bs
    from bertspace.compute.progress import observer

    watch = TaskWatch()
    with random_model(given.model) as model, tempfile.TemporaryDirectory(dir=given.folder) as folder:
        token = observer.set(watch)
        with free_device(SHAPES[given.model][1]):
            began = time.perf_counter()
            run = bs.embed(given.corpus, Path(folder, "run"), model=model)
            run.analyze(reencode=0)
            total = time.perf_counter() - began
        observer.reset(token)
        pieces = run.info()["tokens"]
        (scored,) = run.sql("SELECT count(*) AS tokens FROM silhouettes")["tokens"]
        (expected,) = run.sql("SELECT count(*) AS tokens FROM tokens WHERE NOT special")["tokens"]
    print(f"{pieces:,} pieces")
    print(f"{'seconds':<16}{'one process':>12}{f'{given.cores} workers':>12}   tasks that spread")
    shared = {name: watch.with_workers(name, given.cores) for name in watch.seconds}
    for name, seconds in watch.seconds.items():
        kinds = [tasks for tasks in watch.cpu_tasks[name].values() if len(tasks) > 1]
        spread = ", ".join(f"{len(tasks)} of {sum(tasks):.1f} s in all" for tasks in kinds)
        print(f"{name:<16}{seconds:12.1f}{shared[name]:12.1f}   {spread}")
    between = total - sum(watch.seconds.values())
    print(f"{'between stages':<16}{between:12.1f}{between:12.1f}")
    print(f"{'all':<16}{total:12.1f}{between + sum(shared.values()):12.1f}")
    print("The second column is worked out, and leaves out the workers' start.")
    targets.agrees("tokens without a silhouette", abs(expected - scored), 0)
    targets.at_most(f"seconds with {given.cores} workers", between + sum(shared.values()), 15)


class ReadyVectors:
    """Stands in for the forward pass, and returns vectors that exist already."""

    name = "packed"

    def __init__(self, count: int) -> None:
        self.vectors = torch.randn(count, DIM, generator=torch.Generator().manual_seed(0)).half()

    def __call__(self, batch: Batch, layers: Sequence[int]) -> list[torch.Tensor]:
        return [self.vectors[: len(batch.ids)]]


def planned_store(folder: Path, pieces: int) -> Any:
    """Return a store without vectors, of random inputs with the lengths of Gutenberg's sentence pairs."""
    from bertspace.store.arrays import cut
    from bertspace.store.header import Header
    from bertspace.store.layout import Store
    from bertspace.store.location import Location

    random = np.random.default_rng(0)
    lengths = random.lognormal(np.log(47), 0.62, pieces // 5).clip(5, LONGEST).astype(int)
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), pieces) + 1]
    positions = np.concatenate([np.arange(length) for length in lengths])[:pieces]
    fingerprints = dict.fromkeys(("corpus", "plan", "vectors"), "random")
    settings = {"max_length": LONGEST, "inputs": "pairs"}
    header = Header(pieces, DIM, (12,), "float16", SHARD, 30000, fingerprints, settings, {})
    store = Store(Location.of(folder), header)
    columns = {
        "type_id": random.integers(30000, size=pieces),
        "segment": positions > 20,
        "position": positions,
    }
    for name, values in columns.items():
        for shard, (start, stop) in enumerate(cut((0, pieces), store.column(name).shard_rows)):
            store.column(name).write(shard, values[start:stop])
    return store


def host(given: argparse.Namespace, targets: Targets) -> None:
    """Time the encode stage as a GPU runs it: reading inputs, batching, checksums, and synced shards.

    The CPU checks and copies the vectors, which a card would do by itself. The disk gets the same number of
    bytes as one file, synced once.
    """
    from bertspace.compute.cluster import computing
    from bertspace.compute.options import ComputeOptions
    from bertspace.pipeline.encode import EncodeJob, encode_missing

    pieces = given.host_pieces
    ready = ReadyVectors(min(pieces, BATCH) + LONGEST)
    free = Encoder(ready, SimpleNamespace(dim=DIM), torch.device("cpu"), torch.float16)
    free.batcher = Batcher(torch.device("cuda"), BATCH, padded=False)
    free.call_pieces = gpu_call_pieces

    class FreeJob(EncodeJob):
        def encoder(self) -> Encoder:
            return free

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        # Each round has new files, and none is deleted until the end, since that keeps a disk busy too.
        stores = [planned_store(Path(folder, str(number)), pieces) for number in range(given.rounds)]
        cpu_seconds = []

        def encode() -> None:
            store = stores[len(cpu_seconds)]
            began = time.process_time()
            with computing(ComputeOptions(device="cpu")):
                encode_missing(store, FreeJob(None, "cpu", "float16"), range(store.vectors().shards))
            cpu_seconds.append(time.process_time() - began)

        def write() -> None:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                for start in range(0, pieces, SHARD):
                    file.write(ready.vectors[: min(SHARD, pieces - start)].numpy().data)
                file.flush()
                os.fsync(file.fileno())

        seconds, _ = alternate({"the encode stage": encode, "a plain write": write}, given.rounds)
        vectors = stores[-1].vectors()
        for shard in range(vectors.shards):
            vectors.check(shard)
        assert np.array_equal(vectors.read(0, 5), ready.vectors[:5])
    for name, took in seconds.items():
        print(f"{name}: {pieces / took:,.0f} pieces/s, {pieces * DIM * 2 / took / 1e6:,.0f} MB/s")
    print(f"the stage, for each second of CPU time: {pieces / np.median(cpu_seconds):,.0f} pieces")
    rate, disk = (pieces / took for took in seconds.values())
    print(f"the stage's share of the disk's rate: {rate / disk:.2f}")
    targets.at_least("pieces a second (500,000, or 80% of the disk's)", rate, min(500_000, round(0.8 * disk)))


def main() -> int:
    kernels = {part.__name__: part for part in (encoder, fitter, search)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--only", nargs="+", choices=[*kernels, "stages", "bound", "host"], default=list(kernels)
    )
    parser.add_argument("--model", choices=SHAPES, default="base")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--pieces", type=int, default=16 * SHARD, help="for each way in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--seconds", type=float, default=1, help="the fitter's and search's calls grow to this"
    )
    parser.add_argument("--corpus", default="gutenberg", help="for `stages` and `bound`")
    parser.add_argument("--cores", type=int, default=16, help="of the host that `bound` works out")
    parser.add_argument("--host-pieces", type=int, default=1 << 20, help="for `host`; 3 kB each a round")
    parser.add_argument(
        "--folder", help="on the disk that `host` and `bound` measure; by default the temporary one"
    )
    given = parser.parse_args()
    targets = Targets()
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, numpy {np.__version__}")
    if set(given.only) - {"bound", "host"}:
        try:
            choose_device(given.device)
        except ModelError as error:
            print(f"not run: {error}")
            return NOT_RUN
    if chosen := [part for name, part in kernels.items() if name in given.only]:
        with trials_with(given.model, given.seconds, given.rounds) as trials:
            for part in chosen:
                part(trials, given, targets)
    for part in (stages, bound, host):
        if part.__name__ in given.only:
            part(given, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""The encoder, the pseudoword fitter and the centroid search on a GPU, each timed and checked.

It needs only torch, transformers and numpy (`pip install --no-deps .`), and downloads nothing: the model has
a real shape and random weights. The encoder's inputs have the lengths of Gutenberg's sentence pairs. All are
new in every round, since a kernel that is planned for each shape looks fast on inputs that repeat.
"""

import argparse
import copy
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from plain_transformers import encode_padded
from timing import Targets, alternate

from bertspace.cli.device_checks import SHAPES, Trial, Trials, trials_with
from bertspace.encoder.batch import ModelInput
from bertspace.encoder.cosine import cosine
from bertspace.encoder.device import choose_device
from bertspace.encoder.forward import load_encoder
from bertspace.errors import ModelError

SHARD = 8192


def product_rate(like: Any) -> float:
    """Operations a second in a long run of large products, which shows a card that is throttled."""
    side, count = (8192, 200 if like.dtype.itemsize == 2 else 20) if like.device.type == "cuda" else (1024, 5)
    x = torch.randn(side, side, device=like.device, dtype=like.dtype)
    seconds, _ = alternate(
        {"products": lambda: torch.stack([(x @ x)[0, 0].clone() for _ in range(count)]).cpu()}, 3
    )
    return count * 2 * side**3 / seconds["products"]


def encoder(trials: Trials, given: argparse.Namespace, targets: Targets) -> None:
    source, network = trials.source, trials.network
    ours, last = load_encoder(source, given.device, given.precision), [source.depth]
    peer = copy.deepcopy(network.bert).to(ours.device, getattr(torch, ours.precision))
    torch.backends.cuda.enable_cudnn_sdp(False)  # or the peer spends its time on a plan for each shape
    ways: dict[tuple[str, int], Callable[[list[ModelInput]], Any]] = {}
    for call in (given.pieces, min(SHARD, given.pieces)):
        for dtype in ("float16", "float32"):
            ways[f"bertspace, as {dtype}", call] = partial(ours.encode, layers=last, dtype=dtype)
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
            rates[name, call].append(sum(len(one) for inputs in calls[call] for one in inputs) / seconds)
    print(ours.made_by, f"a large product: {product_rate(peer) / 1e12:.0f} TFLOP/s")
    for (name, call), (first, *later) in rates.items():
        print(
            f"{name:<26} calls of {call:>7,}: {statistics.median(later):9,.0f} pieces/s "
            f"({min(later):,.0f} to {max(later):,.0f}; the first round, left out, {first:,.0f})"
        )
    inputs = trials.inputs(given.pieces)
    expected = encode_padded(network.bert, inputs[-16:], 1)
    found = ours.encode(inputs, last)[0, -len(expected) :]
    print(f"the peer's least cosine: {cosine(encode_padded(peer, inputs[-16:], 16), expected).min():.8f}")
    least = {"float32": 0.99999, "float16": 0.9999, "bfloat16": 0.995}[ours.precision]
    targets.at_least("least cosine with float32 on the CPU", cosine(found, expected).min(), least)
    if given.model == "base" and ours.precision == "float16":
        rate = statistics.median(rates["bertspace, as float16", given.pieces][1:])
        targets.at_least("pieces a second (the target is an H100's)", rate, 800_000)


def fitter(trials: Trials, given: argparse.Namespace, targets: Targets) -> None:
    exact = replace(trials, network=copy.deepcopy(trials.network).double())
    show("fitter's losses and gradients", replace(exact.fitter(given.device), limit=5e-5), targets)


def search(trials: Trials, given: argparse.Namespace, targets: Targets) -> None:
    show("search among 30,000 centroids", trials.search(given.device), targets)


def show(name: str, trial: Trial, targets: Targets) -> None:
    print(f"{name}: {trial.rate:,.0f} {trial.unit} a second")
    targets.at_most("relative error, against float64", trial.error, trial.limit)


def main() -> int:
    parts = {part.__name__: part for part in (encoder, fitter, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--model", choices=SHAPES, default="base")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--pieces", type=int, default=16 * SHARD, help="for each way in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--seconds", type=float, default=1, help="the fitter's and search's calls grow to this"
    )
    given, targets = parser.parse_args(), Targets()
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, numpy {np.__version__}")
    try:
        choose_device(given.device)
    except ModelError as error:
        print(f"not run: {error}")
        return 2
    with trials_with(given.model, given.seconds, given.rounds) as trials:
        for name in [given.only] if given.only else parts:
            parts[name](trials, given, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

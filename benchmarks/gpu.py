"""The encoder, the pseudoword fitter and the centroid search on a GPU, each timed and checked.

It needs only torch, transformers and numpy (`pip install --no-deps .`), and downloads nothing: the model has
a real shape and random weights. The encoder's inputs have the lengths of Gutenberg's sentence pairs, and are
new in every round, since a kernel that is planned for each shape looks fast on inputs that repeat.
"""

import argparse
import copy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from plain_transformers import encode_padded
from timing import Targets, alternate

from bertspace.analysis.cohesion.nearest import CentroidSearch
from bertspace.encoder.batch import ModelInput
from bertspace.encoder.cloze import Cloze
from bertspace.encoder.cosine import cosine
from bertspace.encoder.device import choose_device
from bertspace.encoder.forward import load_encoder
from bertspace.encoder.masked import load_masked_model
from bertspace.encoder.source import ModelSource, find_model

LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
SHARD = 8192
RANDOM = np.random.default_rng(0)


def random_inputs(pieces: int) -> list[ModelInput]:
    lengths = RANDOM.lognormal(np.log(47), 0.62, pieces).clip(5, 512).astype(int)
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), pieces) + 1]
    return [ModelInput(RANDOM.integers(1000, 30000, n), np.arange(n) * 2 // n) for n in lengths]


def product_rate(like: Any) -> float:
    """Operations a second in a long run of large products, which shows a card that is throttled."""
    side, count = (8192, 200 if like.dtype.itemsize == 2 else 20) if like.device.type == "cuda" else (1024, 5)
    x = torch.randn(side, side, device=like.device, dtype=like.dtype)
    seconds, _ = alternate(
        {"products": lambda: torch.stack([(x @ x)[0, 0].clone() for _ in range(count)]).cpu()}, 3
    )
    return count * 2 * side**3 / seconds["products"]


def encoder(source: ModelSource, network: Any, given: argparse.Namespace, targets: Targets) -> None:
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
        calls = {call: [random_inputs(call) for _ in range(given.pieces // call)] for _, call in ways}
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
    inputs = random_inputs(given.pieces)
    expected = encode_padded(network.bert, inputs[-16:], 1)
    found = ours.encode(inputs, last)[0, -len(expected) :]
    print(f"the peer's least cosine: {cosine(encode_padded(peer, inputs[-16:], 16), expected).min():.8f}")
    least = {"float32": 0.99999, "float16": 0.9999, "bfloat16": 0.995}[ours.precision]
    targets.at_least("least cosine with float32 on the CPU", cosine(found, expected).min(), least)
    if given.model == "base" and ours.precision == "float16":
        rate = statistics.median(rates["bertspace, as float16", given.pieces][1:])
        targets.at_least("pieces a second (the target is an H100's)", rate, 800_000)


def fitter(source: ModelSource, network: Any, given: argparse.Namespace, targets: Targets) -> None:
    model, exact = load_masked_model(source, given.device), copy.deepcopy(network.bert).double()
    lengths = RANDOM.integers(6, 14, given.clozes).tolist()
    clozes = [Cloze(tuple(RANDOM.integers(1000, 30000, n).tolist()), (0,) * n, 2, 4) for n in lengths]
    vectors, wanted = (RANDOM.normal(0, sd, (len(clozes), source.dim)).astype(np.float32) for sd in (0.02, 1))
    way = partial(model.loss_and_gradient, clozes, vectors, wanted)
    (losses, gradients), errors = way(), []
    for at in (0, len(clozes) // 2, -1):
        words = exact.get_input_embeddings()(torch.tensor([clozes[at].ids]))
        words[0, 2] = vector = torch.tensor(vectors[at], dtype=torch.float64, requires_grad=True)
        loss = (exact(inputs_embeds=words)[0][0, 2] - torch.tensor(wanted[at])).square().sum()
        gradient = torch.autograd.grad(loss, vector)[0].numpy()
        errors.append(np.linalg.norm(gradients[at] - gradient) / np.linalg.norm(gradient))
        errors.append(abs(losses[at] / loss.item() - 1))
    seconds = alternate({"fitter": way}, given.rounds)[0]["fitter"]
    print(f"fitter, {model.forward.name}: {len(clozes) / seconds:,.0f} losses and gradients a second")
    targets.at_most("their relative error, against float64", np.max(errors), 5e-5)


def search(source: ModelSource, network: Any, given: argparse.Namespace, targets: Targets) -> None:
    centroids = RANDOM.standard_normal((30000, source.dim), np.float32)
    searcher = CentroidSearch(centroids, choose_device(given.device))
    own = RANDOM.integers(len(centroids), size=searcher.block_rows)
    vectors = centroids[own] + RANDOM.standard_normal((len(own), source.dim), np.float32)
    way = partial(searcher.nearest_other, vectors, own)
    nearest, separation = way()
    exact = torch.cdist(torch.from_numpy(vectors).double(), torch.from_numpy(centroids).double()).numpy()
    exact[np.arange(len(own)), own] = np.inf
    seconds = alternate({"search": way}, given.rounds)[0]["search"]
    print(f"search among {len(centroids):,} centroids: {len(own) / seconds:,.0f} tokens a second")
    targets.at_most("wrong centroids", (nearest != exact.argmin(axis=1)).sum(), 0)
    targets.at_most(
        "error in separation, against float64", np.abs(separation - exact.min(axis=1)).max(), 1e-9
    )


def main() -> int:
    parts = {part.__name__: part for part in (encoder, fitter, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--model", choices=["base", "large"], default="base")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--pieces", type=int, default=16 * SHARD, help="for each way in each round")
    parser.add_argument("--clozes", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=5)
    given, targets = parser.parse_args(), Targets()
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, numpy {np.__version__}")
    torch.manual_seed(0)
    config = transformers.BertConfig(**(LARGE if given.model == "large" else {}))
    network = transformers.BertForMaskedLM(config).eval().requires_grad_(False)
    with tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        Path(folder, "vocab.txt").touch()
        source = find_model(folder)
        for name in [given.only] if given.only else parts:
            parts[name](source, network, given, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

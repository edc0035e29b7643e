"""Times the encoder against CTranslate2, OpenVINO and transformers, on the CPU, on random pairs of sentences.

It compares in float32 and, where the processor has it, in bfloat16. The extra `peers` installs the engines.
What cannot be compared here is reported as "not run".
"""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from plain_transformers import encode_padded, encode_sorted, padded
from shuffled import add_books_option, sentences_of
from timing import Targets, alternate

from bertspace.encoder.batch import ModelInput
from bertspace.encoder.cosine import cosine
from bertspace.encoder.device import has_bfloat16
from bertspace.encoder.forward import load_encoder
from bertspace.encoder.linear import Linear
from bertspace.encoder.padded import load_model
from bertspace.encoder.source import ModelSource, find_model
from bertspace.encoder.tokenizer import load_tokenizer
from bertspace.pipeline.options import DEFAULT_MODEL

BATCH_SIZES = (1, 2, 4, 8, 16)
# For each precision, the peers, and how many times as fast as each bertspace is to be.
TARGETS = {
    "float32": {"CTranslate2": 1.1, "OpenVINO": 1, "sorted transformers": 1.35, "one at a time": 2},
    "bfloat16": {"OpenVINO": 1},
}
# Inputs and a batch size -> the last layer
Peer = Callable[[list[ModelInput], int], np.ndarray]


class NotRun(Exception):
    """Why a peer cannot be measured here."""


def random_pairs(source: ModelSource, books: str, count: int) -> list[ModelInput]:
    pairs: list[tuple[str, str]] = []
    for texts in sentences_of(books):
        pairs += zip(texts[::2], texts[1::2], strict=False)
    chosen = [pairs[at] for at in np.random.default_rng(0).choice(len(pairs), count, replace=False)]
    encoded = load_tokenizer(source).backend.encode_batch(chosen)
    return [
        ModelInput(np.array(pair.ids), np.array(pair.type_ids))
        for pair in encoded
        if len(pair) <= source.max_length
    ]


def ctranslate2_peer(source: ModelSource) -> Peer:
    if not find_spec("ctranslate2"):
        raise NotRun("it is not installed")
    import ctranslate2

    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(source.folder).convert(folder, force=True)
        engine = ctranslate2.Encoder(folder, compute_type="float32", intra_threads=torch.get_num_threads())

    def states(batch: list[ModelInput]) -> np.ndarray:
        ids = [pair.ids.tolist() for pair in batch]
        segments = [pair.segments.tolist() for pair in batch]
        return np.array(engine.forward_batch(ids, token_type_ids=segments).last_hidden_state)

    return partial(encode_sorted, states)


class LastLayer(torch.nn.Module):
    """What OpenVINO traces: tensors in, and one out."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, segments: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(ids, token_type_ids=segments, attention_mask=mask).last_hidden_state


def openvino_peer(model: Any, precision: str) -> Peer:
    if not find_spec("openvino"):
        raise NotRun("it is not installed")
    sys.modules["openvino_telemetry"] = None  # or its converter reports each use to its makers
    import openvino

    # One example is padded, so that the trace keeps the mask.
    example = padded([ModelInput(np.arange(1000, 1000 + n), np.zeros(n, int)) for n in (5, 9)])
    with warnings.catch_warnings(action="ignore"):
        traced = openvino.convert_model(LastLayer(model), example_input=tuple(torch.from_numpy(example)))
    hint = {"float32": openvino.Type.f32, "bfloat16": openvino.Type.bf16}[precision]
    settings = {"INFERENCE_PRECISION_HINT": hint, "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    # Pinning would bind the thread that the other ways run in too.
    engine = openvino.Core().compile_model(traced, "CPU", settings | {"ENABLE_CPU_PINNING": False})
    if engine.get_property("INFERENCE_PRECISION_HINT") != hint:
        raise NotRun(f"it will not compute in {precision} on this processor")
    return partial(encode_sorted, lambda batch: engine(list(padded(batch)))[0])


def best_product_rate(dtype: torch.dtype, side: int) -> float:
    """Return the operations a second in a large product, by the best library that has this type."""
    x, weight = torch.randn(2, side, side, dtype=dtype)
    ways = {"PyTorch": lambda: x @ weight, "ours": partial(Linear(weight, None, dtype), x)}
    if dtype == torch.float32:
        ways["NumPy"] = lambda: x.numpy() @ weight.numpy()
    return 2 * side**3 / min(alternate({name: way}, 9)[0][name] for name, way in ways.items())


def compare(
    source: ModelSource, inputs: list[ModelInput], precision: str, given: argparse.Namespace, targets: Targets
) -> None:
    encoder = load_encoder(source, "cpu", precision)
    model = load_model(source, torch.device("cpu"))
    expected = encode_padded(model, inputs, 1)
    wanted = TARGETS[precision]
    ways = {"bertspace": lambda: encoder.encode(inputs, [source.depth])[0]}
    peers = {
        "CTranslate2": partial(ctranslate2_peer, source),
        "OpenVINO": partial(openvino_peer, model, precision),
        "sorted transformers": lambda: partial(encode_padded, model),
        "one at a time": lambda: partial(encode_padded, model),
    }
    sizes = {}
    for name in wanted:
        try:
            encode = partial(peers[name](), inputs)
        except NotRun as reason:
            print(f"not run: {name} in {precision}, since {reason}")
            continue
        sizes[name] = 1 if name == "one at a time" else best_size(encode)
        ways[name] = partial(encode, sizes[name])
    ways["bertspace"]()  # the peers have seen these shapes too
    seconds, answers = alternate(ways, given.rounds)
    lengths = np.array([len(pair) for pair in inputs])
    cosines = {name: cosine(found, expected) for name, found in answers.items()}
    print(f"In {precision}, on {lengths.sum():,} pieces; our products are {encoder.made_by['products']}")
    for name in ways:
        label = f"{name}, {sizes[name]}" if name in sizes else name
        print(
            f"{label:<26}{lengths.sum() / seconds[name]:8,.0f} pieces/s   cosine with float32: "
            f"median {np.median(cosines[name]):.8f}, mean {cosines[name].mean():.8f}, "
            f"least {cosines[name].min():.8f}"
        )
    work = source.depth * (24 * source.dim**2 * lengths.sum() + 4 * source.dim * (lengths**2).sum())
    rate = work / seconds["bertspace"]
    best = best_product_rate(getattr(torch, precision), given.product_side)
    print(f"{rate / 1e9:.0f} GFLOP/s, {rate / best:.0%} of the best product's {best / 1e9:.0f}")
    for name in sizes:
        targets.at_least(f"speed over {name}", seconds[name] / seconds["bertspace"], wanted[name])
    if precision == "float32":
        targets.agrees("1 less the least cosine with transformers", 1 - cosines["bertspace"].min(), 1e-5)
    elif "OpenVINO" in sizes:
        # One or two unstable tokens decide the mean, and any change of rounding changes which.
        medians = (np.median(cosines[name]) for name in ("bertspace", "OpenVINO"))
        targets.at_least("median cosine, beside OpenVINO's", *medians)


def best_size(encode: Callable[[int], np.ndarray]) -> int:
    """Return the fastest batch size. Each is timed on its second pass, once an engine has its kernels."""
    seconds = {}
    for size in BATCH_SIZES:
        encode(size)
        seconds[size] = alternate({"": partial(encode, size)}, 1)[0][""]
    return min(seconds, key=seconds.__getitem__)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--pairs", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", choices=list(TARGETS), help="one precision")
    parser.add_argument(
        "--product-side", type=int, default=2048, help="of the product that gives the best rate"
    )
    add_books_option(parser)
    given = parser.parse_args()
    targets = Targets()
    source = find_model(given.model)
    inputs = random_pairs(source, given.books, given.pairs)
    for precision in [given.only] if given.only else TARGETS:
        if precision == "float32" or has_bfloat16():
            compare(source, inputs, precision, given, targets)
        else:
            print("not run: bfloat16, since this processor has neither AVX-512 BF16 nor AMX")
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

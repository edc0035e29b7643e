"""The encoder against CTranslate2 and transformers: float32, on the CPU, on random Gutenberg pairs.

Needs the extra `peers`.
"""

import argparse
import sys
import tempfile
from functools import partial
from typing import Any

import ctranslate2
import numpy as np
import torch
from plain_transformers import encode_padded, sorted_batches
from timing import Targets, alternate

from bertspace.encoder.batch import ModelInput
from bertspace.encoder.cosine import cosine
from bertspace.encoder.forward import load_encoder
from bertspace.encoder.linear import Linear
from bertspace.encoder.padded import load_model
from bertspace.encoder.pieces import load_tokenizer
from bertspace.encoder.source import ModelSource, find_model
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.pipeline.options import DEFAULT_MODEL

BATCH_SIZES = (2, 4, 8, 16)


def gutenberg_pairs(source: ModelSource, count: int) -> list[ModelInput]:
    pairs: list[tuple[str, str]] = []
    for book in open_corpus(["gutenberg"], ReadOptions()).documents(lambda message: None):
        texts = [sentence.text for sentence in book.sentences]
        pairs += zip(texts[::2], texts[1::2], strict=False)
    chosen = [pairs[at] for at in np.random.default_rng(0).choice(len(pairs), count, replace=False)]
    encoded = load_tokenizer(source).backend.encode_batch(chosen)
    return [
        ModelInput(np.array(one.ids), np.array(one.type_ids))
        for one in encoded
        if len(one) <= source.max_length
    ]


def encode_ctranslate2(encoder: Any, inputs: list[ModelInput], size: int) -> np.ndarray:
    found = {}
    for batch in sorted_batches(inputs, size):
        ids, segments = ([getattr(inputs[at], name).tolist() for at in batch] for name in ("ids", "segments"))
        states = np.array(encoder.forward_batch(ids, token_type_ids=segments).last_hidden_state)
        found |= {at: state[: len(inputs[at])] for at, state in zip(batch, states, strict=True)}
    return np.concatenate([found[at] for at in range(len(inputs))])


def best_product_rate() -> float:
    """Operations a second in a large float32 product, by the best of three libraries."""
    x, weight = torch.randn(2048, 2048), torch.randn(2048, 2048)
    ways = {
        "PyTorch": lambda: x @ weight,
        "NumPy": lambda: x.numpy() @ weight.numpy(),
        "ours": partial(Linear(weight, None, torch.float32), x),
    }
    return 2 * 2048**3 / min(alternate({name: way}, 9)[0][name] for name, way in ways.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--pairs", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=7)
    given, targets = parser.parse_args(), Targets()
    source = find_model(given.model)
    inputs, ours, model = (
        gutenberg_pairs(source, given.pairs),
        load_encoder(source, "cpu"),
        load_model(source, torch.device("cpu")),
    )
    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(source.folder).convert(folder, force=True)
        peer = ctranslate2.Encoder(folder, compute_type="float32", intra_threads=torch.get_num_threads())
    ways = {
        "bertspace": lambda: ours.encode(inputs, [source.depth])[0],
        "one at a time": partial(encode_padded, model, inputs, 1),
    }
    for name, encode in (
        ("CTranslate2", partial(encode_ctranslate2, peer, inputs)),
        ("sorted transformers", partial(encode_padded, model, inputs)),
    ):
        tried, _ = alternate({str(size): partial(encode, size) for size in BATCH_SIZES}, 1)
        size = min(tried, key=tried.__getitem__)  # each peer gets its best batch size
        ways[f"{name}, {size}"] = partial(encode, int(size))
    seconds, answers = alternate(ways, given.rounds)
    lengths = np.array([len(one) for one in inputs])
    cosines = {name: cosine(found, answers["one at a time"]).min() for name, found in answers.items()}
    for name in ways:
        print(f"{name:<26}{lengths.sum() / seconds[name]:8,.0f} pieces/s   least cosine {cosines[name]:.8f}")
    print("our products:", ours.made_by["products"])
    work = source.depth * (24 * source.dim**2 * lengths.sum() + 4 * source.dim * (lengths**2).sum())
    rate, best = work / seconds["bertspace"], best_product_rate()
    print(
        f"{lengths.sum():,} pieces;",
        f"{rate / 1e9:.0f} GFLOP/s, {rate / best:.0%} of the best product's {best / 1e9:.0f}",
    )
    for peer_name, target in (("CTranslate2", 1.1), ("sorted transformers", 1.35), ("one at a time", 2)):
        fastest = min(time for name, time in seconds.items() if name.startswith(peer_name))
        targets.at_least(f"speed over {peer_name}", fastest / seconds["bertspace"], target)
    targets.at_least("least cosine with transformers", cosines["bertspace"], 0.99999)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

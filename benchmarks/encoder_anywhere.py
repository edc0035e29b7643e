"""The encoder against transformers on any machine, a GPU's above all.

It needs only torch, transformers and numpy, and downloads nothing: the model has bert-large's shape and
random weights, and the inputs have the lengths of Gutenberg's sentence pairs.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from plain_transformers import encode_padded
from timing import Targets, alternate
from transformers import BertConfig, BertModel

sys.path.append(str(Path(__file__).resolve().parent.parent))  # so that bertspace need not be installed

from encoder.batch import ModelInput
from encoder.device import choose_device
from encoder.forward import load_encoder, token_cosines
from encoder.source import find_model

LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}


def random_inputs(count: int) -> list[ModelInput]:
    generator = np.random.default_rng(0)
    lengths = generator.lognormal(np.log(47), 0.62, count).clip(5, 512).astype(int)
    return [ModelInput(generator.integers(1000, 30000, n), np.arange(n) * 2 // n) for n in lengths]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--inputs", type=int, help="default: 4096 on a GPU, 32 on a CPU")
    parser.add_argument("--rounds", type=int, default=3)
    given, targets = parser.parse_args(), Targets()
    device = choose_device(given.device)
    on_gpu = device.type == "cuda"
    inputs = random_inputs(given.inputs or (4096 if on_gpu else 32))
    torch.manual_seed(0)
    model = BertModel(BertConfig(**LARGE)).eval().to(device)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        Path(folder, "vocab.txt").touch()
        ours = load_encoder(find_model(folder), given.device, given.precision)
    checked = inputs[:16]
    expected = encode_padded(model, checked, 1)
    model.to(getattr(torch, ours.precision))
    ways = {"bertspace": lambda: ours.encode(inputs, [24])[0]}
    for size in (64, 256) if on_gpu else (8,):
        ways[f"sorted transformers, {size}"] = partial(encode_padded, model, inputs, size)
    seconds, answers = alternate(ways, given.rounds)
    print(f"{torch.cuda.get_device_name(device) if on_gpu else 'CPU'}, {ours.precision}, {ours.forward.name}")
    cosines = {name: token_cosines(found[: len(expected)], expected).min() for name, found in answers.items()}
    for name, time in seconds.items():
        print(
            f"{name:<26}{sum(map(len, inputs)) / time:10,.0f} pieces/s   {time / seconds['bertspace']:.2f} x "
            f"bertspace's time   least cosine {cosines[name]:.8f}"
        )
    targets.at_least(
        "least cosine with float32", cosines["bertspace"], 0.99999 if ours.precision == "float32" else 0.99
    )
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""Measures the peak memory of a whole `embed` of a few sentences on the CPU, in checkpoints.

The figures are above what the process holds after embedding with a tiny model, and so above its imports.
`own` is the memory that the process needs. `with the file` adds the mapped pages of the checkpoint, which all
workers share, and which the system takes back when memory is short. With --beside, another checkout runs too.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import TINY, Targets, checkouts, side_by_side

from bertspace.encoder.cosine import cosine

PRECISIONS = ("float32", "bfloat16")
EMBED = """
import json, sys, threading, time
import numpy, psutil
import bertspace as bs

tiny, model, precision, vectors = sys.argv[1:]
texts = ["We sat on the bank.", "The river was low.", "The bank refused the loan."]
options = {"texts": texts, "device": "cpu", "precision": precision, "dtype": "float32", "inputs": "single"}
bs.embed(model=tiny, **options)
readings, done = [], threading.Event()

def read():
    memory = psutil.Process().memory_info()
    readings.append((memory.rss - getattr(memory, "shared", 0), memory.rss))

def watch():
    while not done.wait(0.01):
        read()

read()
threading.Thread(target=watch, daemon=True).start()
began = time.process_time()
run = bs.embed(model=model, **options)
seconds = time.process_time() - began
done.set()
own, mapped = (numpy.max(readings, axis=0) - readings[0]) / run.provenance["model"]["size"]
numpy.save(vectors, run.select().values)
print(json.dumps({"own": own, "with the file": mapped, "seconds": seconds} | run.provenance, default=str))
"""


def save_decoder(folder: Path, layers: int) -> None:
    """Save a Llama with random weights in bfloat16. It has 63 million parameters, and 45 million a layer."""
    import torch
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TINY)
    sizes = {
        "hidden_size": 2048,
        "intermediate_size": 5632,
        "num_key_value_heads": 4,
        "num_hidden_layers": layers,
    }
    config = AutoConfig.for_model("llama", vocab_size=len(tokenizer), **sizes)
    torch.manual_seed(0)
    AutoModel.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="google-bert/bert-large-uncased")
    parser.add_argument("--decoder", type=int, metavar="LAYERS", help="first save a random one at --model")
    parser.add_argument("--beside", type=Path, metavar="PATH", help="holds another checkout, as bertspace/")
    given = parser.parse_args()
    targets = Targets()
    sides = checkouts(given.beside)
    if given.decoder and not Path(given.model).exists():
        save_decoder(Path(given.model), given.decoder)
    found, vectors = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "vectors.npy")
        for precision in PRECISIONS:
            for side in sides:
                found[precision, side] = json.loads(
                    side.python("-c", EMBED, TINY, given.model, precision, file)
                )
                vectors[precision, side] = np.load(file)
            for figure, unit in (("own", "x"), ("with the file", "x"), ("seconds", "s")):
                side_by_side(
                    f"{precision}: {figure}", [found[precision, side][figure] for side in sides], unit
                )
    this = sides[0]
    print(f"The checkpoint has {found['float32', this]['model']['size'] / 1e9:.2f} GB.")
    for side in sides[1:]:
        difference = np.abs(vectors["float32", this] - vectors["float32", side]).max()
        targets.agrees("float32: the largest difference between the checkouts", difference, 0)
    # The drift's sample is all of these few inputs.
    drift = 1 - found["bfloat16", this]["drift"]["mean_cosine"]
    between_runs = 1 - cosine(vectors["bfloat16", this], vectors["float32", this]).mean()
    targets.agrees(
        "the recorded drift's relative error, by the float32 run", abs(drift / between_runs - 1), 0.01
    )
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""What bertspace adds to a small job: from a cold start, and in a process that has embedded before.

The cold commands get four sentences and a tiny BERT, against a script that only imports transformers, loads
that model and encodes a sentence. The warm call gets 100 sentences, against the bare encoder on the same.
"""

import argparse
import subprocess
import sys
import tempfile
from itertools import count, islice
from pathlib import Path

import numpy as np
from timing import COMMAND, Targets, alternate

import bertspace as bs
from bertspace.encoder.batch import ModelInput
from bertspace.encoder.cosine import cosine
from bertspace.encoder.forward import resident_encoder
from bertspace.encoder.source import find_model
from bertspace.encoder.tokenizer import load_tokenizer
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.pipeline.options import DEFAULT_MODEL

TINY = "google/bert_uncased_L-2_H-128_A-2"
TEXT = "We sat on the bank. The river was low. The bank refused the loan. We left the bank."
BARE = """
import sys, torch
from transformers import AutoModel, AutoTokenizer
tokenizer, model = AutoTokenizer.from_pretrained(sys.argv[1]), AutoModel.from_pretrained(sys.argv[1])
with torch.inference_mode():
    print(model(**tokenizer("We sat on the bank.", return_tensors="pt")).last_hidden_state.shape)
"""


def cold(folder: Path, rounds: int, targets: Targets) -> None:
    (corpus := folder / "four.txt").write_text(TEXT)
    numbers = count()

    def call(*words: object) -> str:
        return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout

    def ours(command: str) -> str:
        return call(COMMAND, command, corpus, "--model", TINY, "--out", folder / str(next(numbers)))

    # By its folder, so that the script asks the hub nothing, as bertspace does not.
    model = find_model(TINY).folder
    ways = {"bare": lambda: call(sys.executable, "-c", BARE, model)}
    seconds, answers = alternate(ways | {"embed": lambda: ours("embed"), "run": lambda: ours("run")}, rounds)
    assert "4 sentences" in answers["embed"] and "mean_silhouette" in answers["run"]
    print(", ".join(f"{name} {time:.2f} s" for name, time in seconds.items()))
    targets.at_most("embed, in bare scripts", seconds["embed"] / seconds["bare"], 1.5)
    targets.at_most("run, in bare scripts", seconds["run"] / seconds["bare"], 2.5)


def warm(model: str, rounds: int, targets: Targets) -> None:
    document = next(open_corpus(["sample"], ReadOptions()).documents(print))
    texts = [sentence.text for sentence in islice(document.sentences, 100)]
    bs.embed(texts=[TEXT], model=model, device="cpu")
    source = find_model(model)
    tokenizer, encoder = load_tokenizer(source), resident_encoder(source, "cpu", "auto")
    framed = [(*tokenizer.first.before, *one.ids, *tokenizer.first.after) for one in tokenizer.split(texts)]
    inputs = [ModelInput(np.array(ids), np.zeros(len(ids), int)) for ids in framed]
    ways = {
        "model": lambda: encoder.encode(inputs, [source.depth]),
        "embed": lambda: bs.embed(texts=texts, model=model, device="cpu", split=False),
    }
    seconds, answers = alternate(ways, rounds)
    assert cosine(answers["embed"].select().values, answers["model"][0]).min() > 0.99999
    print(f"{model}: the model {seconds['model']:.3f} s, embed {seconds['embed']:.3f} s")
    targets.at_most("seconds that embed adds", seconds["embed"] - seconds["model"], 0.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    given, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as folder:
        cold(Path(folder), given.rounds, targets)
    for model in (TINY, DEFAULT_MODEL):
        warm(model, given.rounds, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""Times what bertspace adds to a small job. With --beside, `quick` and `cold` time another checkout too.

quick   commands that only read an analysed run, each as a whole process
cold    `embed` and `run` on four sentences, against a script that loads the same tiny BERT and encodes one
warm    `bs.embed` of 100 sentences in a process that has embedded before, against the bare encoder
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from shuffled import sentences_of
from timing import TINY, Checkout, Targets, alternate, checkouts, side_by_side

import bertspace as bs
from bertspace.encoder.batch import ModelInput
from bertspace.encoder.cosine import cosine
from bertspace.encoder.forward import resident_encoder
from bertspace.encoder.source import find_model
from bertspace.encoder.tokenizer import load_tokenizer

TEXT = "We sat on the bank. The river was low. The bank refused the loan. We left the bank."
BARE = """
import sys, torch
from transformers import AutoModel, AutoTokenizer
tokenizer, model = AutoTokenizer.from_pretrained(sys.argv[1]), AutoModel.from_pretrained(sys.argv[1])
with torch.inference_mode():
    print(model(**tokenizer("We sat on the bank.", return_tensors="pt")).last_hidden_state.shape)
"""
SELECT = "import sys, bertspace as bs; print(len(bs.open_run(sys.argv[1]).select(word=sys.argv[2])))"


def compare(
    ways: Mapping[str, Callable[[Checkout], str]], sides: list[Checkout], rounds: int
) -> tuple[dict[str, float], dict[str, list[str]]]:
    """Time each way in each checkout. Return this checkout's seconds, and what every checkout printed."""
    calls = {(name, side): partial(way, side) for name, way in ways.items() for side in sides}
    seconds, answers = alternate(calls, rounds)
    for name in ways:
        side_by_side(name, [seconds[name, side] for side in sides], "s")
    printed = {name: [answers[name, side] for side in sides] for name in ways}
    return {name: seconds[name, sides[0]] for name in ways}, printed


def quick(given: argparse.Namespace, sides: list[Checkout], folder: Path, targets: Targets) -> None:
    runs = {side: folder / side.name for side in sides}
    for side, run in runs.items():
        side.command("embed", given.corpus, "--out", run, "--model", TINY)
        side.command("analyze", run, "--reencode", 0)
    concordance = ["--name", "concordance", "--param", f"word={given.word}"]
    ways = {
        "Python itself": lambda side: side.python("-c", "pass"),
        "--help": lambda side: side.command("--help"),
        "info": lambda side: side.command("info", runs[side]),
        "a SQL query": lambda side: side.command("sql", runs[side], "FROM summary"),
        "a rare word's concordance": lambda side: side.command("sql", runs[side], *concordance),
        "a rare word's vectors": lambda side: side.python("-c", SELECT, runs[side], given.word),
    }
    seconds, printed = compare(ways, sides, given.rounds)
    assert all("mean_silhouette" in text for text in printed["a SQL query"])
    assert all(given.word.lower() in text.lower() for text in printed["a rare word's concordance"])
    assert all(int(text) > 0 for text in printed["a rare word's vectors"])
    targets.at_most("seconds for --help", seconds["--help"], 0.3)
    targets.at_most("seconds for sql", seconds["a SQL query"], 1)


def cold(given: argparse.Namespace, sides: list[Checkout], folder: Path, targets: Targets) -> None:
    corpus = folder / "four.txt"
    corpus.write_text(TEXT)
    # The script gets the model's folder, so that it asks the hub nothing, as bertspace does not.
    model = find_model(TINY).folder

    def job(command: str, side: Checkout) -> str:
        return side.command(command, corpus, "--model", TINY, "--out", tempfile.mkdtemp(dir=folder))

    ways = {
        "the bare script": lambda side: side.python("-c", BARE, model),
        "embed": partial(job, "embed"),
        "run": partial(job, "run"),
    }
    seconds, printed = compare(ways, sides, given.rounds)
    assert all("4 sentences" in text for text in printed["embed"])
    assert all("mean_silhouette" in text for text in printed["run"])
    targets.at_most("embed, in bare scripts", seconds["embed"] / seconds["the bare script"], 1.5)
    targets.at_most("run, in bare scripts", seconds["run"] / seconds["the bare script"], 2.5)


def warm(model: str, rounds: int, targets: Targets) -> None:
    texts = sentences_of("sample")[0][:100]
    bs.embed(texts=[TEXT], model=model, device="cpu")
    source = find_model(model)
    tokenizer = load_tokenizer(source)
    encoder = resident_encoder(source, "cpu", "auto")
    frame = tokenizer.first
    framed = [(*frame.before, *pieces.ids, *frame.after) for pieces in tokenizer.split(texts)]
    inputs = [ModelInput(np.array(ids), np.zeros(len(ids), int)) for ids in framed]
    ways = {
        "model": lambda: encoder.encode(inputs, [source.depth]),
        "embed": lambda: bs.embed(texts=texts, model=model, device="cpu", split=False),
    }
    seconds, answers = alternate(ways, rounds)
    print(f"{model}: the model {seconds['model']:.3f} s, embed {seconds['embed']:.3f} s")
    least = cosine(answers["embed"].select().values, answers["model"][0]).min()
    targets.agrees("1 less the least cosine with the bare encoder", 1 - least, 1e-5)
    targets.at_most("seconds that embed adds", seconds["embed"] - seconds["model"], 0.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = ["quick", "cold", "warm"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--beside", type=Path, metavar="PATH", help="holds another checkout, as bertspace/")
    parser.add_argument("--corpus", default="gutenberg:carroll-alice.txt", help="of the run for `quick`")
    parser.add_argument("--word", default="hedgehog", help="a rare word of that corpus")
    parser.add_argument("--models", nargs="+", default=[TINY, "bert-base-uncased"], help="for `warm`")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    targets = Targets()
    sides = checkouts(given.beside)
    for part in (quick, cold):
        if part.__name__ in given.only:
            with tempfile.TemporaryDirectory() as folder:
                part(given, sides, Path(folder), targets)
    if "warm" in given.only:
        for model in given.models:
            warm(model, given.rounds, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

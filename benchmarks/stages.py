"""Where a whole job's time goes: each stage of `embed` and `analyze`.

The model has random weights of bert-base's shape. This is meant for a GPU, where it is not the slowest part.
"""

import argparse
import sys
import tempfile

from stopwatch import Stopwatch
from timing import Targets
from transformers import AutoTokenizer, BertConfig, BertModel

import bertspace as bs
from bertspace.compute.progress import observer

TOKENIZER = "google/bert_uncased_L-2_H-128_A-2"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default="gutenberg")
    parser.add_argument("--limit", type=int)
    given, targets = parser.parse_args(), Targets()
    observer.set(watch := Stopwatch())
    with tempfile.TemporaryDirectory() as model:
        BertModel(BertConfig()).save_pretrained(model)
        AutoTokenizer.from_pretrained(TOKENIZER).save_pretrained(model)
        run = bs.embed(given.corpus, model=model, limit=given.limit)
        run.analyze()
        costs, verdict = dict(watch.costs), run.verify()
    pieces = run.info()["tokens"]
    print(f"{pieces:,} pieces, {run.provenance['counts']['types']:,} types, {run.provenance['encoded_by']}")
    for name, cost in costs.items():
        print(f"{name:<14}{cost.seconds:7.1f} s {pieces / cost.seconds:12,.0f} pieces a second")
    print(verdict)
    targets.at_most("problems that verify finds", len(verdict.problems), 0)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

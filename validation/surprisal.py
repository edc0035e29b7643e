"""Holds GPT-2's surprisal on Natural Stories against the values that Pimentel and Meister (2024) published.

The data folder has naturalstories/all_stories.tok and published/surprisal-natural-stories-gpt2.tsv, which
covers eight of the ten stories.
"""

import argparse
import csv
import sys
from pathlib import Path

import pandas as pd
from targets import Targets

import bertspace as bs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path, help="where the stories are embedded, unless they are there")
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--stories", type=int, default=8, help="only the first so many")
    parser.add_argument("--words", type=int, default=2000, help="only the first so many of each")
    options = parser.parse_args()

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(options.data / name, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)

    stories = read("naturalstories/all_stories.tok")
    stories = stories[(stories["item"] <= options.stories) & (stories.zone <= options.words)]
    if options.run.exists():
        run = bs.open_run(options.run)
    else:
        run = bs.embed(texts=stories, out=options.run, model=options.model, inputs="document")
    ours = run.with_surprisal(stories).merge(run.table("surprisal")[["token_id", "uncorrected"]])
    published = read("published/surprisal-natural-stories-gpt2.tsv")
    published = published.assign(item=published.text_id + 1, zone=published.word_id + 1)
    both = ours.merge(published, on=["item", "zone"], suffixes=("", "_published"))
    print(f"{len(both):,} words, of which {(both.word != both.word_published).sum()} are spelt otherwise.")
    targets = Targets()
    for own, theirs in (("surprisal", "surprisal_published"), ("uncorrected", "surprisal_buggy")):
        errors = (both[own] - both[theirs]).abs()
        print(
            f"{own}: the median difference is {errors.median():.4f} nats, and the largest {errors.max():.3f}."
        )
        targets.at_most(f"{own}: mean difference, in nats", errors.mean(skipna=False), 0.02)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

"""Scores `label` on CoarseWSD-20: beside the published accuracies, and from a few examples of each sense.

FOLDER has a folder for each word. PUBLISHED is the authors' table, with the columns word, sense and acc.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from targets import Targets

import bertspace as bs
from bertspace.analysis.label.spreading import Examples
from bertspace.query.numerics import unit

# The authors add up the last four layers of bert-base.
LAYERS = [9, 10, 11, 12]


def records(folder: Path, wanted: list[str] | None) -> Iterator[dict[str, Any]]:
    """Yield a record for each sentence of these words, or of all.

    One for training has its sense as `known`.
    """
    for classes in sorted(folder.glob("*/classes_map.txt")):
        word = classes.parent.name
        if wanted and word not in wanted:
            continue
        names = json.loads(classes.read_bytes())
        for part in ("train", "test"):
            lines, gold = (
                classes.with_name(f"{part}.{kind}.txt").read_text(encoding="utf-8").splitlines()
                for kind in ("data", "gold")
            )
            for line, number in zip(lines, gold, strict=True):
                place, text = line.split("\t")
                words, sense = text.split(" "), names[number].removeprefix(f"{word}_")
                end = len(" ".join(words[: int(place) + 1]))
                yield {
                    "text": text,
                    "span": f"{end - len(words[int(place)])}:{end}",
                    "lemma": word,
                    "sense": sense,
                    "known": sense if part == "train" else None,
                }


def accuracy(run: bs.Run, uses: pd.DataFrame, **options: Any) -> pd.DataFrame:
    labels = run.label(column="known", **options).table("labels").set_index("token_id").label
    tested = uses[uses.known.isna()]
    spread = tested.token_id.map(labels)
    found = pd.DataFrame({"right": spread == tested.sense, "unlabelled": spread.isna()})
    return found.groupby(tested.lemma).mean()


def few_examples(uses: pd.DataFrame, count: int, draws: int) -> dict[str, float]:
    """Classify from `count` examples of each sense, and return means over words and draws.

    `new sense` is about the uses of a sense that was given no example.
    """
    generator, rows = np.random.default_rng(0), []
    for _, of_word in uses.groupby("lemma"):
        vectors, senses = unit(np.stack(of_word.vector).astype(float)), pd.factorize(of_word.sense)[0]
        test = of_word.known.isna().to_numpy()
        for _ in range(draws):
            pools = [np.flatnonzero(~test & (senses == sense)) for sense in range(senses.max() + 1)]
            some = np.concatenate([generator.permutation(pool)[:count] for pool in pools])
            found, _, near = _classify(vectors[some], senses[some], vectors[test])
            right, hidden = found == senses[test], generator.integers(len(pools))
            row = {
                "right": right.mean(),
                "unlabelled": 1 - near.mean(),
                "right if labelled": right[near].mean(),
            }
            some = some[senses[some] != hidden]
            near = _classify(
                vectors[some], pd.factorize(senses[some])[0], vectors[test & (senses == hidden)]
            )[2]
            rows.append(row | {"new sense unlabelled": 1 - near.mean() if len(pools) > 2 else np.nan})
    return pd.DataFrame(rows).mean().to_dict()


def _classify(examples: np.ndarray, labels: np.ndarray, others: np.ndarray) -> Any:
    return Examples(examples, labels, np.arange(len(labels))).classifier(label_all=False)(others)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("published", type=Path)
    parser.add_argument("run", type=Path, help="made if it is not there")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--model", default="bert-base-uncased")
    parser.add_argument("--layers", type=int, nargs="+", default=LAYERS)
    parser.add_argument("--words", nargs="+", help="by default all")
    parser.add_argument("--draws", type=int, default=50, help="of a few examples")
    given = parser.parse_args()
    targets = Targets()
    run = bs.embed(
        texts=list(records(given.folder, given.words)),
        out=given.run,
        span_column="span",
        model=given.model,
        layers=given.layers,
        precision=given.precision,
    )
    uses = run.occurrences(targets=True, vectors=True)
    table = pd.read_csv(given.published).query("sense == 'ALL'").set_index("word")[["acc"]]
    table = table[table.index.isin(uses.lemma)].copy()
    table["their setting"] = accuracy(run, uses, layer=given.layers, space="raw", label_all=True).right
    table = table.join(accuracy(run, uses, layer=given.layers[-1:], space="raw").add_prefix("last layer: "))
    print((100 * pd.concat([table, table.mean().to_frame("mean").T])).round(1).to_string())
    from_few = {count: few_examples(uses, count, given.draws) for count in (1, 3, 10)}
    print((100 * pd.DataFrame(from_few)).round(1))
    apart = 100 * (table["their setting"] - table.acc)
    targets.at_most("points from the published mean", abs(apart.mean()), 1)
    targets.at_most("points from a word's published figure", apart.abs().max(), 1)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

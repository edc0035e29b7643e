"""Holds `change` against people's judgments in DWUG EN, for each method, space and layer.

FOLDER is the data set, with data/*/uses.csv and stats/opt/stats_groupings.csv. The run takes 8 GB.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from targets import Targets

import bertspace as bs
from bertspace.api.runner import holding
from bertspace.compute.options import ComputeOptions

SPACES = ("raw", "centered", "standardized")


def spearman(scores: pd.Series, judged: pd.Series) -> tuple[float, float, float]:
    """Return Spearman's correlation with the judgments, and its 95% bootstrap interval over the words."""
    pairs = np.array([scores[judged.index], judged])
    drawn = pairs[:, np.random.default_rng(0).integers(len(judged), size=(2000, len(judged)))]
    low, high = np.quantile(stats.pearsonr(*stats.rankdata(drawn, axis=2), axis=1).statistic, [0.025, 0.975])
    return stats.spearmanr(*pairs).statistic, low, high


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("run", type=Path, help="made if it is not there")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--model", default="bert-base-uncased")
    parser.add_argument("--layers", default="all")
    parser.add_argument("--spaces", nargs="+", choices=SPACES, default=SPACES)
    parser.add_argument("--words", nargs="+", help="such as plane_nn; by default all")
    given = parser.parse_args()
    targets = Targets()
    people = pd.read_csv(given.folder / "stats/opt/stats_groupings.csv", sep="\t", index_col="lemma")
    if given.words:
        people = people.loc[given.words]
    run = bs.embed(
        given.folder / "data",
        given.run,
        include=[f"{word}/uses.csv" for word in given.words] if given.words else ["uses.csv"],
        span_column="indexes_target_token",
        model=given.model,
        layers=given.layers,
        precision=given.precision,
    )
    found = {}
    with holding(run._folder, ComputeOptions()):  # so that the report is written once
        for layer in run.layers:
            for space in given.spaces:
                rows = run.change(by="grouping", layer=layer, space=space, permutations=0, show=0)
                for method, scores in rows.table("change").set_index("word").groupby("method"):
                    found[space, layer, method] = spearman(scores.score, people.change_graded)
    cells = pd.Series({key: "{:.2f} ({:.2f} to {:.2f})".format(*figures) for key, figures in found.items()})
    for space in given.spaces:
        print(space, cells[space].unstack().to_string(), sep="\n")
    tested = run.change(by="grouping").table("changed_words").set_index("word")
    print(tested.head(10)[["layer", "score", "q_value", "doubts"]].to_string())
    print(pd.crosstab(tested.q_value < 0.05, people.change_binary))
    default = spearman(tested.score, people.change_graded)[0]
    targets.at_least(f"Spearman's correlation of the default, over {len(people)} words", default, 0.55)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

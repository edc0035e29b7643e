"""Holds the `change` scores of samples (`embed --per-word`) against those of the whole corpus.

FOLDER has the State of the Union addresses, a file each, named YEAR_... Those before 1900 are compared with
the later ones. The run of the whole corpus is kept in WORK, and used again.
"""

import argparse
import csv
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from targets import TINY, Targets

import bertspace as bs

# Some of these changed in the addresses, and some did not.
WORDS = """
    act address bill business care case citizens course defense duty effect force foreign free future hope
    interest labor land law means measure office order peace policy post power present question right secure
    security service subject support trade view want works
"""
GROUPS: dict[str, Any] = {"by": "year", "bins": [1900]}


def embed(given: argparse.Namespace, out: Path, **options: Any) -> bs.Run:
    years = given.work / "years.csv"
    files = sorted({file.name for pattern in given.include for file in given.folder.glob(pattern)})
    with years.open("w", newline="") as sheet:
        csv.writer(sheet).writerows([("file", "year"), *((name, name[:4]) for name in files)])
    return bs.embed(given.folder, out, include=given.include, metadata=years, model=given.model, **options)


def scores(run: bs.Run, words: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each word's row of `changed_words`, and its count and rate in each group."""
    result = run.change(words, resample="documents", show=0, **GROUPS)
    counts = result.table("change_uses").set_index(["word", "place"])[["corpus_uses", "per_million"]]
    return result.table("changed_words").set_index("word").sort_index(), counts.sort_index()


def agreement(sample: pd.DataFrame, full: pd.DataFrame) -> dict[str, float]:
    full = full.loc[sample.index]
    return {
        "covered": full.score.between(sample.low, sample.high).mean(),
        "spearman": sample.score.corr(full.score, method="spearman"),
        "mean difference": (sample.score - full.score).mean(),
        "threshold": sample.threshold.median(),
        "same verdict": (sample.stands_out == full.stands_out).mean(),
        "out in both": (sample.stands_out & full.stands_out).sum(),
        "only in sample": (sample.stands_out & ~full.stands_out).sum(),
        "only in full": (~sample.stands_out & full.stands_out).sum(),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--include", nargs="+", default=["*[02468]_*"], help="by default the even years")
    parser.add_argument("--words", nargs="+", default=WORDS.split())
    parser.add_argument("--model", default=TINY)
    parser.add_argument("--per-word", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--inputs",
        choices=["single", "pairs"],
        default="single",
        help="of the full run; a sample's are single",
    )
    given = parser.parse_args()
    targets = Targets()
    given.work.mkdir(parents=True, exist_ok=True)
    kept = given.work / f"full_{given.inputs}"
    whole = bs.open_run(kept) if kept.exists() else embed(given, kept, inputs=given.inputs)
    full, true_counts = scores(whole, given.words)
    print(
        f"The full run: {full.stands_out.sum()} of {len(full)} words stand out, and the median threshold is "
        f"{full.threshold.median():.3f}."
    )

    rows, count_errors = [], []
    for seed in range(given.seeds):
        with tempfile.TemporaryDirectory(dir=given.work) as folder:
            drawing = {"per_word": given.per_word, "per": GROUPS["by"], "bins": GROUPS["bins"], "seed": seed}
            run = embed(given, Path(folder, "run"), only_words=given.words, **drawing)
            sample, counts = scores(run, given.words)
            share = run.info()["tokens"] / whole.info()["tokens"]
        rows.append({"share of pieces": share} | agreement(sample, full))
        count_errors.append((counts - true_counts).abs().to_numpy().max())
    by_seed = pd.DataFrame(rows).rename_axis("seed")
    print(by_seed.round(3).to_string())
    targets.agrees("greatest error of a count or a rate", pd.Series(count_errors).max(skipna=False), 1e-6)
    targets.at_least(
        "share of the samples' intervals that cover the full run's score", by_seed.covered.mean(), 0.9
    )
    targets.at_least("Spearman's correlation with the full run's scores", by_seed.spearman.mean(), 0.7)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

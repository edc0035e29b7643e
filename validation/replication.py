"""Computes an analysed run's figures again by brute force, and under choices that Mickus et al. leave open.

It holds the last layer's vectors in memory: 3.6 GB for the paper's setting.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from targets import Targets

from bertspace import open_run
from bertspace.report.charts import BLUE, GREY, ORANGE, chart_style, new_chart, saved

AS_RUN, SPECIAL, SHORT = "as run", "special tokens kept", "without long vectors"
BLOCK = 2048

Figures = dict[str, float]


@dataclass(frozen=True)
class Tokens:
    vectors: np.ndarray
    type_id: np.ndarray
    segment: np.ndarray
    position: np.ndarray
    sentence_id: np.ndarray
    special: np.ndarray
    paired: np.ndarray

    def blocks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
        for start in range(0, len(rows), BLOCK):
            part = rows[start : start + BLOCK]
            yield part, torch.from_numpy(self.vectors[part]).double()

    def groups(self, keep: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, torch.Tensor, np.ndarray]:
        """Return each group's count, centroid and mean squared distance to it, over the kept tokens."""
        counts = np.bincount(group[keep], minlength=group.max() + 1)
        sums = torch.zeros(len(counts), self.vectors.shape[1], dtype=torch.float64)
        squares = torch.zeros(len(counts), dtype=torch.float64)
        for rows, block in self.blocks(np.flatnonzero(keep)):
            sums.index_add_(0, torch.from_numpy(group[rows]), block)
            squares.index_add_(0, torch.from_numpy(group[rows]), block.norm(dim=1) ** 2)
        sizes = torch.from_numpy(counts).clamp(min=1)
        centroids = sums / sizes[:, None]
        return counts, centroids, (squares / sizes - centroids.norm(dim=1) ** 2).numpy()


def read_tokens(run: str, layer: int) -> Tokens:
    store = xr.open_zarr(f"{run}/store.zarr", chunks=None)
    columns = {name: store[name].values for name in Tokens.__annotations__ if name != "vectors"}
    return Tokens(store.embedding.sel(layer=layer).values, **columns)


def pooled_d(first: np.ndarray, second: np.ndarray) -> float:
    """Return Cohen's d for two samples of one size."""
    return (first.mean() - second.mean()) / np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)


def paired_d(first: np.ndarray, second: np.ndarray) -> float:
    return (first - second).mean() / (first - second).std(ddof=1)


def distances(tokens: Tokens, keep: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return these rows' cohesion and separation among the kept tokens, and their types' counts."""
    counts, centroids, _ = tokens.groups(keep, tokens.type_id)
    ids = np.flatnonzero(counts)
    centroids, cohesion, separation = centroids[ids], [], []
    narrow = centroids.float()
    for part, block in tokens.blocks(rows):
        own = np.searchsorted(ids, tokens.type_id[part])
        table = torch.cdist(block.float(), narrow)
        table[np.arange(len(part)), own] = torch.inf
        cohesion.append((block - centroids[own]).norm(dim=1))
        separation.append((block - centroids[table.argmin(1)]).norm(dim=1))
    return np.concatenate(cohesion), np.concatenate(separation), counts[tokens.type_id[rows]]


def cohesion_figures(cohesion: np.ndarray, separation: np.ndarray) -> Figures:
    silhouettes = (separation - cohesion) / np.maximum(separation, cohesion)
    return {
        "mean": silhouettes.mean(),
        "median": np.median(silhouettes),
        "negative": (silhouettes < 0).mean(),
        "d": pooled_d(cohesion, separation),
        "paired d": paired_d(cohesion, separation),
    }


def segment_figures(tokens: Tokens, keep: np.ndarray) -> Figures:
    kinds = tokens.type_id.max() + 1
    counts, centroids, errors = tokens.groups(keep & tokens.paired, tokens.type_id + kinds * tokens.segment)
    first = np.flatnonzero(counts[: len(counts) - kinds] * counts[kinds:])
    both = np.stack([first, first + kinds])
    own = errors[both]
    other = own + (centroids[first] - centroids[first + kinds]).norm(dim=1).numpy() ** 2
    several = counts[both] > 1
    return {
        "d": pooled_d(own, other),
        "paired d": paired_d(own, other),
        "d, two tokens or more": pooled_d(own[several], other[several]),
    }


def cosine_figures(tokens: Tokens, choices: dict[str, np.ndarray]) -> dict[str, Figures]:
    masks = np.stack(list(choices.values())).astype(np.float32)
    sums = np.zeros((3, 2, len(choices)))  # of the cosines' powers 0, 1 and 2, by segment and choice
    opens = np.flatnonzero((np.diff(tokens.sentence_id, prepend=-1) != 0) | (tokens.position == 0))
    for start, stop in pairwise([*opens, len(tokens.vectors)]):
        if tokens.paired[start]:
            units = torch.nn.functional.normalize(torch.from_numpy(tokens.vectors[start:stop]).float())
            cosines, kept = (units @ units.T).numpy(), masks[:, start:stop]
            powers = np.triu([np.ones_like(cosines), cosines, cosines * cosines], 1)
            sums[:, tokens.segment[start]] += (kept @ powers * kept).sum(axis=2)
    counts, means = sums[0], sums[1] / sums[0]
    spread = np.sqrt((sums[2] - counts * means**2).sum(axis=0) / (counts.sum(axis=0) - 2))
    return {
        name: {"first": first, "second": second, "d": (first - second) / sd}
        for name, first, second, sd in zip(choices, *means, spread, strict=True)
    }


def long_figures(tokens: Tokens, rows: np.ndarray, negative: np.ndarray) -> Figures:
    """Describe a set of tokens. `negative` has a value for each of the rows."""
    total = sum(torch.nn.functional.normalize(block).sum(0) for _, block in tokens.blocks(rows))
    count = len(rows)
    return {
        "tokens": count,
        "negative": negative.mean(),
        "mean cosine": (float(total @ total) - count) / (count * (count - 1)),
    }


def draw_lengths(lengths: np.ndarray, negative: np.ndarray, limit: float, file: Path) -> None:
    with chart_style():
        figure, axes = new_chart("length of the vector", "tokens")
        labels = ["negative silhouette", "the others"]
        parts = [lengths[negative], lengths[~negative]]
        axes.hist(parts, 100, histtype="stepfilled", stacked=True, color=[ORANGE, BLUE], label=labels)
        axes.axvline(limit, color=GREY, linewidth=1, linestyle="--")
        figure.legend(loc="outside upper center", ncols=2)
        file.write_bytes(saved(figure, file.suffix[1:]))


def show(title: str, rows: dict[str, Figures]) -> None:
    print(f"\n{title}")
    for name, figures in rows.items():
        print(f"  {name}: " + ", ".join(f"{key} {round(value, 4)}" for key, value in figures.items()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="analysed without --keep-special")
    parser.add_argument("--tokens", type=int, default=50_000, help="sampled for the silhouettes")
    parser.add_argument("--long", type=float, default=20, help="the least length of a long vector")
    parser.add_argument("--figure", type=Path, help="a PNG or SVG file for the histogram of lengths")
    given = parser.parse_args()
    targets = Targets()
    run = open_run(given.run)
    tokens = read_tokens(given.run, run.layers[-1])
    with run.connect() as database:
        layer = [run.layers[-1]]
        query = "SELECT experiment, value FROM summary WHERE layer = ? AND metric = 'cohens_d'"
        reported = dict(database.execute(query, layer).fetchall())
        stored = database.execute("FROM silhouettes WHERE layer = ? ORDER BY token_id", layer).fetchnumpy()
    measured, everything = stored["token_id"], np.ones(len(tokens.vectors), bool)
    if not np.array_equal(measured, np.flatnonzero(~tokens.special)):
        parser.error(f"{given.run} must be analysed first, without --keep-special")
    lengths = np.concatenate([block.norm(dim=1) for _, block in tokens.blocks(np.flatnonzero(everything))])
    long, negative = lengths >= given.long, stored["silhouette"] < 0
    choices = {AS_RUN: ~tokens.special, SPECIAL: everything, SHORT: ~tokens.special & ~long}

    # Every choice takes its tokens from one sample, so that their differences are not the sample's.
    sample = np.random.default_rng(0).permutation(len(lengths))[: given.tokens]
    cohesions = {}
    for name, keep in choices.items():
        rows = sample[keep[sample]]
        cohesion, separation, counts = distances(tokens, keep, rows)
        cohesions[name] = cohesion_figures(cohesion, separation)
        several = counts > 1
        left_out = cohesion[several] * counts[several] / (counts[several] - 1)
        cohesions[f"{name}, token left out"] = cohesion_figures(left_out, separation[several])
        if name == AS_RUN:
            for column, values in (("cohesion", cohesion), ("separation", separation)):
                errors = np.abs(stored[column][np.searchsorted(measured, rows)] - values)
                targets.agrees(f"largest difference in {column}", errors.max(), 1e-3)
    segments = {name: segment_figures(tokens, keep) for name, keep in choices.items()}
    later = tokens.position > 0
    cosines = cosine_figures(
        tokens,
        {AS_RUN: later, "[CLS] kept": everything, "without [SEP]": ~tokens.special, SHORT: later & ~long},
    )
    for name, found in (("segments", segments), ("cosines", cosines)):
        targets.agrees(f"difference in the {name}' d", abs(found[AS_RUN]["d"] - reported[name]), 1e-5)

    show(f"silhouettes, from a sample of {len(sample):,} tokens", cohesions)
    show("segments", segments)
    show("cosines", cosines)
    sides = {"long": long[measured], "the others": ~long[measured]}
    show(
        f"vectors of length {given.long:g} or more",
        {
            name: long_figures(tokens, measured[on], negative[on])
            for name, on in sides.items()
            if on.sum() > 1
        },
    )
    with run.connect() as database:
        database.register("long", {"token_id": measured[sides["long"]]})
        commonest = database.sql("SELECT type, count(*) FROM tokens JOIN long USING (token_id) GROUP BY 1")
        print("  commonest long:", commonest.order("2 DESC, 1").limit(10).fetchall())
    if given.figure:
        draw_lengths(lengths[measured], negative, given.long, given.figure)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())

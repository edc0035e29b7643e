"""Each token's cohesion, separation and silhouette, as a statistic of the scan."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...encoder.device import choose_device
from ...query.numerics import Floats, ratio, squared_norms, sums_by
from ...query.repeats import copies_at
from ...query.scan import Block, GroupSums, TableRows
from ...store.arrays import cut
from ...store.database import Database
from ...store.location import Location
from ...store.manifests import Part
from ...store.results import Draft
from ...store.schema import Table
from ...store.word_types import Types
from ..cohesion.nearest import CentroidSearch
from ..intervals import BUCKETS, bootstrap
from ..statistics import Sample, cohens_d, doubling_bins, doubling_range, paired_d, paired_t_test
from ..summary import Metric, of_one_input, significance_metrics
from .centroids import Centroids, read_centroids
from .tables import COHESION_BY_FREQUENCY, POSITION_EFFECT, SILHOUETTE_HISTOGRAM, SILHOUETTES, TYPE_COHESION

# What is added up over tokens. "loo" is the leave-one-out silhouette, which a type seen once lacks.
# "copies" is how often the token's sentence occurs.
MEASURES = (
    *("tokens", "silhouette", "negative"),
    *("cohesion", "cohesion2", "separation", "separation2", "difference2"),
    *("loo_tokens", "loo", "loo_negative"),
    "copies",
)
EDGES = np.arange(-200, 201, 2) / 200
_POSITION_BINS = 20
_LOADING = threading.Lock()


class SilhouetteTally(NamedTuple):
    """The MEASURES by bucket of inputs, type and position bin. `residuals` are tokens less centroids."""

    rows: TableRows
    histogram: NDArray[np.int64]
    by_bucket: Floats
    by_type: GroupSums
    by_position: Floats
    residuals: Floats


def silhouette(cohesion: Floats, separation: Floats) -> Floats:
    """0 where both distances are."""
    larger = np.maximum(cohesion, separation)
    return (separation - cohesion) / np.where(larger == 0, 1, larger)


def tally_silhouettes(draft: Draft, parts: tuple[Part, ...], device: str, block: Block) -> SilhouetteTally:
    """For the tokens of every type that has a centroid in `parts`."""
    with _LOADING:
        centroids, search = _prepared(block.store.location, parts, block.layer, device)
    types = block.column("type_id")
    kept = np.flatnonzero(np.isin(types, centroids.ids))
    rows, own = block.rows[kept], np.searchsorted(centroids.ids, types[kept])
    positions = doubling_bins(block.column("position")[kept])
    cohesion, separation, nearest, residuals = _distances(block, search, kept, own, positions)
    score, counts = silhouette(cohesion, separation), centroids.counts[own]
    repeats = copies_at(block.store, rows)
    # The same input gives the same vector, so a token's copies in it would stand in for the token.
    others = counts - repeats.input_copies
    loo = silhouette(cohesion * ratio(counts, others), separation)
    columns = {
        "layer": np.full(len(rows), block.layer),
        "token_id": rows,
        "type_id": types[kept],
        "cohesion": cohesion,
        "separation": separation,
        "silhouette": score,
        "nearest_type_id": centroids.ids[nearest],
        "loo_silhouette": loo,
    }
    distances = [cohesion, cohesion**2, separation, separation**2, (cohesion - separation) ** 2]
    measures = np.stack(
        [
            np.ones(len(rows)),
            score,
            score < 0,
            *distances,
            others > 0,
            np.nan_to_num(loo),
            loo < 0,
            repeats.copies,
        ],
        axis=1,
    )
    return SilhouetteTally(
        TableRows.of(draft, SILHOUETTES, block, columns),
        np.histogram(score, EDGES)[0],
        sums_by(repeats.first_input_id % BUCKETS, measures, BUCKETS),
        GroupSums.of(types[kept], measures),
        sums_by(positions, measures, _POSITION_BINS),
        residuals,
    )


def _distances(
    block: Block,
    search: CentroidSearch,
    rows: NDArray[np.int64],
    own: NDArray[np.int64],
    bins: NDArray[np.int64],
) -> tuple[Floats, Floats, NDArray[np.int64], Floats]:
    cohesion, separation, nearest = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows), np.int64)
    residuals = np.zeros((_POSITION_BINS, block.store.header.dim))
    for low, high in cut((0, len(rows)), search.block_rows):
        some, vectors = slice(low, high), block.vectors(rows[low:high])
        residual = (vectors - search.centroids[own[some]]).astype(np.float64)
        cohesion[some] = np.sqrt(squared_norms(residual))
        residuals += np.eye(_POSITION_BINS)[bins[some]].T @ residual
        nearest[some], separation[some] = search.nearest_other(vectors, own[some])
    return cohesion, separation, nearest, residuals


@lru_cache(maxsize=1)
def _prepared(
    run: Location, parts: tuple[Part, ...], layer: int, device: str
) -> tuple[Centroids, CentroidSearch]:
    centroids = read_centroids(run, parts, layer)
    return centroids, CentroidSearch(centroids.vectors, choose_device(device))


Sums = dict[str, Any]


def cohesion_metrics(tally: SilhouetteTally, seed: int) -> list[Metric]:
    total, by_type = _named(tally.by_bucket.sum(axis=0)), _named(tally.by_type.sums.T)
    differences = Sample(total["tokens"], total["cohesion"] - total["separation"], total["difference2"])

    def estimate(name: str, statistic: Callable[[Sums], Any]) -> Metric:
        return Metric(
            name, statistic(total), bootstrap(tally.by_bucket, lambda sums: statistic(_named(sums)), seed)
        )

    def distance(sums: Sums, name: str) -> Sample:
        return Sample(sums["tokens"], sums[name], sums[f"{name}2"])

    types, repeated = len(tally.by_type.keys), by_type["loo_tokens"] > 0
    counts = [
        Metric("tokens", total["tokens"]),
        Metric("types", types),
        Metric("types_seen_once", types - repeated.sum()),
    ]
    figures = [
        estimate("mean_silhouette", lambda sums: ratio(sums["silhouette"], sums["tokens"])),
        Metric("median_silhouette", _median(tally)),
        estimate("negative_token_share", lambda sums: ratio(sums["negative"], sums["tokens"])),
        Metric("all_negative_type_share", ratio((by_type["negative"] == by_type["tokens"]).sum(), types)),
        Metric("mean_cohesion", distance(total, "cohesion").mean),
        Metric("mean_separation", distance(total, "separation").mean),
        estimate("cohens_d", lambda sums: cohens_d(distance(sums, "cohesion"), distance(sums, "separation"))),
        Metric("paired_d", paired_d(differences)),
        *significance_metrics(paired_t_test(differences.distinct(total["copies"])), "t"),
        estimate("loo_mean_silhouette", lambda sums: ratio(sums["loo"], sums["loo_tokens"])),
        estimate("loo_negative_token_share", lambda sums: ratio(sums["loo_negative"], sums["loo_tokens"])),
        Metric(
            "loo_all_negative_type_share",
            ratio((by_type["loo_negative"] == by_type["tokens"]).sum(), repeated.sum()),
        ),
        Metric(
            "position_variance_share",
            ratio(np.nansum(_shifts(tally) * tally.by_position[:, 0]), total["cohesion2"]),
        ),
    ]
    if not repeated.any():  # every token is its own centroid, and scores 1 whatever the model does
        return counts + [Metric(one.name, np.nan) for one in figures]
    return counts + (figures if np.count_nonzero(tally.by_bucket[:, 0]) > 1 else of_one_input(figures))


def cohesion_tables(tally: SilhouetteTally, types: Types) -> dict[Table, dict[str, Any]]:
    type_ids, by_type = tally.by_type.keys, tally.by_type.sums
    counts = by_type[:, 0].astype(np.int64)
    frequencies, by_frequency = np.unique(doubling_bins(counts), return_inverse=True)
    positions = np.flatnonzero(tally.by_position[:, 0])
    by_position = _named(tally.by_position[positions].T)
    return {
        SILHOUETTE_HISTOGRAM: {"bin_low": EDGES[:-1], "bin_high": EDGES[1:], "count": tally.histogram},
        TYPE_COHESION: {"type_id": type_ids, "type": types.names_of(type_ids), **_means(by_type)},
        COHESION_BY_FREQUENCY: {
            **dict(zip(("count_low", "count_high"), doubling_range(frequencies), strict=True)),
            "types": np.bincount(by_frequency),
            **_means(sums_by(by_frequency, by_type, len(frequencies))),
        },
        POSITION_EFFECT: {
            **dict(zip(("position_low", "position_high"), doubling_range(positions), strict=True)),
            **_means(tally.by_position[positions]),
            "squared_shift": _shifts(tally)[positions],
            "chance_shift": by_position["cohesion2"] * by_position["copies"] / by_position["tokens"] ** 3,
        },
    }


def _named(sums: Floats) -> Sums:
    return dict(zip(MEASURES, sums, strict=True))


def _means(rows: Floats) -> dict[str, Any]:
    sums = _named(rows.T)
    return {
        "tokens": sums["tokens"].astype(np.int64),
        "mean_cohesion": sums["cohesion"] / sums["tokens"],
        "mean_separation": sums["separation"] / sums["tokens"],
        "mean_silhouette": sums["silhouette"] / sums["tokens"],
        "negative_share": sums["negative"] / sums["tokens"],
        "loo_mean_silhouette": ratio(sums["loo"], sums["loo_tokens"]),
    }


def _shifts(tally: SilhouetteTally) -> Any:
    """The squared length of each position bin's mean residual."""
    return ratio((tally.residuals**2).sum(axis=1), tally.by_position[:, 0] ** 2)


def _median(tally: SilhouetteTally) -> float:
    """Exact. The histogram says which bins hold the middle ranks, and only their values are sorted."""
    below = np.concatenate([[0], np.cumsum(tally.histogram)])
    if not below[-1]:
        return np.nan
    ranks = np.array([(below[-1] - 1) // 2, below[-1] // 2])
    first, last = np.searchsorted(below, ranks, side="right") - 1
    with Database.of_parts(
        tally.rows.draft.run.location, [SILHOUETTES], tally.rows.parts
    ).reading() as database:
        middle = database.execute(
            "SELECT silhouette FROM silhouettes WHERE silhouette BETWEEN ? AND ? ORDER BY 1 LIMIT ? OFFSET ?",
            [EDGES[first], EDGES[last + 1], int(ranks[1] - ranks[0] + 1), int(ranks[0] - below[first])],
        ).fetchnumpy()
    return float(middle["silhouette"].mean())

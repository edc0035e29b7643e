"""The cohesion experiment's figures, from what the scan added up."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...query.numerics import Floats, ratio, sums_by
from ...store.database import Database
from ...store.schema import Table
from ...store.word_types import Types
from ..statistics import Sample, bootstrap, cohens_d, doubling_bins, doubling_range, paired_d, paired_t_test
from ..summary import Metric, of_one_input, significance_metrics
from .silhouettes import EDGES, MEASURES, SilhouetteTally
from .tables import COHESION_BY_FREQUENCY, POSITION_EFFECT, SILHOUETTE_HISTOGRAM, SILHOUETTES, TYPE_COHESION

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

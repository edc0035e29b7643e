"""The cohesion experiment: every token's silhouette, with the tokens grouped by their word piece.

The silhouettes are those of `cohesion/silhouettes.py`. Here they are a statistic of the scan, so that no
token need be held, and they are also added up by frequency and by position.
"""

import threading
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ...encoder.device import choose_device, computing_on
from ...query.numerics import Floats, Integers, ratio, sums_by
from ...query.repeats import copies_at
from ...query.scan import Block, GroupSums, TableRows
from ...report.verdicts import SHARE, SIGNED
from ...store.arrays import cut
from ...store.database import Database
from ...store.location import Location
from ...store.manifests import Part
from ...store.results import Draft
from ...store.schema import Table
from ...store.word_types import Types
from ..cohesion.nearest import CentroidSearch
from ..cohesion.silhouettes import Distances, Scores, figure, measure_distances, sum_of
from ..resampling import Documents, UnitSums
from ..statistics import Sample, cohens_d, doubling_bins, doubling_range, paired_d, paired_t_test
from ..summary import Metric, of_one_input, significance_metrics
from .centroids import Centroids, read_centroids
from .tables import COHESION_BY_FREQUENCY, POSITION_EFFECT, SILHOUETTE_HISTOGRAM, SILHOUETTES, TYPE_COHESION

EDGES = np.arange(-200, 201, 2) / 200
_POSITION_BINS = 20
# The place, after the MEASURES, of one more sum: how often the token's sentence occurs.
_COPIES = -1
_MEANS = ("mean_cohesion", "mean_separation", "mean_silhouette", "negative_share", "loo_mean_silhouette")
_MIDDLE = "SELECT silhouette FROM silhouettes WHERE silhouette BETWEEN ? AND ? ORDER BY 1 LIMIT ? OFFSET ?"
_LOADING = threading.Lock()


class SilhouetteTally(NamedTuple):
    """The sums of the MEASURES by unit, by type and by position bin.

    `offsets` adds up, for each position bin, the tokens less their centroids.
    """

    rows: TableRows
    histogram: Integers
    by_unit: UnitSums
    by_type: GroupSums
    by_position: Floats
    offsets: Floats


def tally_silhouettes(
    draft: Draft, parts: tuple[Part, ...], documents: Documents, device: str, block: Block
) -> SilhouetteTally:
    """Score the block's tokens of every type that has a centroid in `parts`."""
    with _LOADING:
        centroids, search = _loaded_search(block.store.location, parts, block.layer, device)
    scored = np.isin(block.column("type_id"), centroids.ids)
    if block.store.text_in_sink:
        scored &= block.column("position") > 0
    kept = np.flatnonzero(scored)
    rows = block.rows[kept]
    type_ids = block.column("type_id")[kept]
    groups = np.searchsorted(centroids.ids, type_ids)
    positions = doubling_bins(block.column("position")[kept])

    distances, offsets = _measure_block(search, block, kept, groups, positions)
    repeats = copies_at(block.store, rows)
    scores = Scores.of(distances, centroids.counts[groups], repeats.input_copies)
    columns = scores._asdict() | {
        "layer": np.full(len(rows), block.layer),
        "token_id": rows,
        "type_id": type_ids,
        "nearest_type_id": centroids.ids[distances.nearest],
    }
    measures = np.column_stack([scores.measures(), repeats.copies])
    return SilhouetteTally(
        TableRows.of(draft, SILHOUETTES, block, columns),
        np.histogram(scores.silhouette, EDGES)[0],
        UnitSums.of(documents, repeats.first_input_id, measures),
        GroupSums.of(type_ids, measures),
        sums_by(positions, measures, _POSITION_BINS),
        offsets,
    )


def cohesion_metrics(tally: SilhouetteTally) -> list[Metric]:
    """Return the experiment's rows of `summary`."""
    total = tally.by_unit.by_input.sum(axis=0)
    by_type = tally.by_type.sums.T
    tokens = sum_of("members", total)
    types = len(tally.by_type.keys)
    recurring_types = np.count_nonzero(sum_of("loo_members", by_type))
    differences = Sample(
        tokens, sum_of("cohesion", total) - sum_of("separation", total), sum_of("difference2", total)
    )
    position_squares = np.nansum(_squared_shifts(tally) * sum_of("members", tally.by_position.T))

    members = partial(sum_of, "members")
    loo_members = partial(sum_of, "loo_members")
    estimate = tally.by_unit.estimate

    def types_with_only(measure: str) -> int:
        return int((sum_of(measure, by_type) == sum_of("members", by_type)).sum())

    counts = [
        Metric("tokens", tokens),
        Metric("types", types),
        Metric("types_seen_once", int(types - recurring_types)),
    ]
    figures = [
        estimate("mean_silhouette", partial(figure, "mean_silhouette"), members, SIGNED),
        Metric("median_silhouette", _median(tally)),
        estimate("negative_token_share", partial(figure, "negative_share"), members, SHARE),
        Metric("all_negative_type_share", ratio(types_with_only("negative"), types)),
        Metric("mean_cohesion", figure("mean_cohesion", total)),
        Metric("mean_separation", figure("mean_separation", total)),
        estimate("cohens_d", _cohesion_against_separation, members),
        tally.by_unit.test(_cohesion_against_separation, members),
        Metric("paired_d", paired_d(differences)),
        *significance_metrics(paired_t_test(differences.distinct(total[_COPIES])), "t"),
        estimate("loo_mean_silhouette", partial(figure, "loo_mean_silhouette"), loo_members, SIGNED),
        estimate("loo_negative_token_share", partial(figure, "loo_negative_share"), loo_members, SHARE),
        Metric("loo_all_negative_type_share", ratio(types_with_only("loo_negative"), recurring_types)),
        Metric("position_variance_share", ratio(position_squares, sum_of("cohesion2", total))),
    ]
    if not recurring_types:  # every token is its own centroid, and scores 1 whatever the model does
        figures = [Metric(metric.name, np.nan) for metric in figures]
    elif np.count_nonzero(sum_of("members", tally.by_unit.by_input.T)) < 2:
        figures = of_one_input(figures)
    return counts + figures


def cohesion_tables(tally: SilhouetteTally, types: Types) -> dict[Table, dict[str, Any]]:
    """Return the columns of the experiment's small tables. The scan has written `silhouettes` itself."""
    type_ids = tally.by_type.keys
    by_type = tally.by_type.sums
    counts = sum_of("members", by_type.T).astype(np.int64)
    frequencies, frequency_of = np.unique(doubling_bins(counts), return_inverse=True)
    count_low, count_high = doubling_range(frequencies)
    positions = np.flatnonzero(sum_of("members", tally.by_position.T))
    position_low, position_high = doubling_range(positions)
    by_position = tally.by_position[positions].T
    chance = sum_of("cohesion2", by_position) * by_position[_COPIES] / sum_of("members", by_position) ** 3
    return {
        SILHOUETTE_HISTOGRAM: {"bin_low": EDGES[:-1], "bin_high": EDGES[1:], "count": tally.histogram},
        TYPE_COHESION: {"type_id": type_ids, "type": types.names_of(type_ids), **_means(by_type.T)},
        COHESION_BY_FREQUENCY: {
            "count_low": count_low,
            "count_high": count_high,
            "types": np.bincount(frequency_of),
            **_means(sums_by(frequency_of, by_type, len(frequencies)).T),
        },
        POSITION_EFFECT: {
            "position_low": position_low,
            "position_high": position_high,
            **_means(by_position),
            "squared_shift": _squared_shifts(tally)[positions],
            "chance_shift": chance,
        },
    }


def _measure_block(
    search: CentroidSearch, block: Block, kept: Integers, groups: Integers, positions: Integers
) -> tuple[Distances, Floats]:
    """Return the distances of the block's `kept` tokens, and their offsets added up by position bin."""
    distances = Distances(np.empty(len(kept)), np.empty(len(kept)), np.empty(len(kept), np.int64))
    with computing_on(search.device, "a block of vectors"):
        stored = block.stored_on(search.device)
        bins = torch.eye(_POSITION_BINS, dtype=torch.float64, device=search.device)
        sums = bins.new_zeros(_POSITION_BINS, block.store.header.dim)
        for low, high in cut((0, len(kept)), search.block_rows):
            some = slice(low, high)
            vectors = stored.index_select(0, search.placed(kept[some]))
            found, offsets = measure_distances(search, vectors, groups[some])
            distances.cohesion[some], distances.separation[some], distances.nearest[some] = found
            # A product adds in a fixed order, which a card's `index_add_` does not.
            sums.addmm_(bins[search.placed(positions[some])].T, offsets)
        return distances, sums.cpu().numpy()


@lru_cache(maxsize=1)
def _loaded_search(
    run: Location, parts: tuple[Part, ...], layer: int, device: str
) -> tuple[Centroids, CentroidSearch]:
    """Read a layer's centroids and prepare the search, once in each worker."""
    centroids = read_centroids(run, parts, layer)
    return centroids, CentroidSearch(centroids.vectors, choose_device(device))


def _cohesion_against_separation(sums: Floats) -> Any:
    tokens = sum_of("members", sums)
    cohesion = Sample(tokens, sum_of("cohesion", sums), sum_of("cohesion2", sums))
    separation = Sample(tokens, sum_of("separation", sums), sum_of("separation2", sums))
    return cohens_d(cohesion, separation)


def _means(sums: Floats) -> dict[str, Any]:
    return {"tokens": sum_of("members", sums).astype(np.int64)} | {
        name: figure(name, sums) for name in _MEANS
    }


def _squared_shifts(tally: SilhouetteTally) -> Any:
    """Return the squared length of each position bin's mean offset."""
    return ratio((tally.offsets**2).sum(axis=1), sum_of("members", tally.by_position.T) ** 2)


def _median(tally: SilhouetteTally) -> float:
    """Find the exact median. The histogram says which bins hold the middle, and only those are sorted."""
    below = np.concatenate([[0], np.cumsum(tally.histogram)])
    if not below[-1]:
        return np.nan
    ranks = np.array([(below[-1] - 1) // 2, below[-1] // 2])
    first, last = np.searchsorted(below, ranks, side="right") - 1
    values = [EDGES[first], EDGES[last + 1], int(ranks[1] - ranks[0] + 1), int(ranks[0] - below[first])]
    database = Database.of_parts(tally.rows.draft.run.location, [SILHOUETTES], tally.rows.parts)
    with database.reading() as connection:
        return float(connection.execute(_MIDDLE, values).fetchnumpy()["silhouette"].mean())

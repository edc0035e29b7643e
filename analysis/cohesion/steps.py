"""A result for each grouping and condition, so that they accumulate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...compute.cluster import current_cluster
from ...query.numerics import Floats, ratio, sums_by
from ...query.old_selection import Selection
from ...query.repeats import save_repeats
from ...store.header import digest
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...wording import counted
from ..contract import Step
from ..groupings import Grouping, check_grouping, find_grouping, find_items, label_needs, reads_labels
from ..intervals import BUCKETS, bootstrap
from ..space import space_of
from ..summary import Metric
from . import GROUP_COHESION, GROUP_SILHOUETTES, GROUP_SUMMARY, RESULT_PREFIX, CohesionOptions
from .members import Grouped, Members, find_members
from .scoring import MEASURES, NULL_WORDS, Scorer, Scores

# Each figure is one of the MEASURES over another.
_FIGURES = {
    "mean_silhouette": ("silhouette", "words"),
    "negative_share": ("negative", "words"),
    "loo_mean_silhouette": ("loo", "loo_words"),
    "loo_negative_share": ("loo_negative", "loo_words"),
}


def steps(run: StoredRun, options: CohesionOptions) -> Iterator[Step]:
    layers = list(run.layers) if options.layer is None else [run.stored_layer(options.layer)]
    unit = find_items(run, options.unit).unit
    selection = Selection(pool=options.pool or run.usual_pool, where=options.where, targets=unit == "targets")
    groupings = list(dict.fromkeys(find_grouping(run, one) for one in options.by))
    for grouping in groupings:
        check_grouping(run, selection, grouping)
    save_repeats(run)
    settings = {name: getattr(options, name) for name in ("space", "null_draws", "sample", "seed")}
    settings |= {"layers": layers, "unit": unit, "pool": selection.pool}
    for grouping in groupings:
        key = {"grouped_by": grouping.name, "selection": options.where}
        compute = partial(_write, run, selection, grouping, layers, options)
        yield Step(
            f"{RESULT_PREFIX}{digest(key)[:16]}",
            f"cohesion by {grouping.name}",
            key | settings,
            compute,
            label_needs(run, grouping.sql, options.where),
            asked=replace(options, by=[grouping.name]),
        )


def _write(
    run: StoredRun,
    selection: Selection,
    grouping: Grouping,
    layers: list[int],
    options: CohesionOptions,
    draft: Draft,
) -> Iterator[Part]:
    found = find_members(run, selection, grouping, options.sample, options.seed)
    members, names, cluster = found.members, pa.array(found.names, pa.string()), current_cluster()
    values, pool = len(layers) * run.header.dim, selection.pool or run.usual_pool
    cluster.expect_holding(20 * len(names) * run.header.dim)
    cluster.expect_reading(values * len(members) * (options.null_draws + 2))
    searched = len(members) + options.null_draws * min(len(members), NULL_WORDS)
    cluster.expect_products(2 * values * len(names) * searched)
    setting = {"unit": "targets" if selection.targets else "words", "shuffled": found.level}
    setting |= {"pool": pool, "space": options.space}
    draft.notes.extend(_notes(run, grouping, found))
    for layer in layers:
        scorer = Scorer(run, layer, pool, space_of(run, layer, options.space), cluster.device)
        scores, null = scorer.observed(members), scorer.null(members, options.null_draws, options.seed)
        key = {"layer": layer, "grouped_by": grouping.name, "selection": options.where}
        metrics = _metrics(members, scores, null, options.seed)
        yield draft.write(GROUP_SUMMARY, [key | setting | one.row for one in metrics], layer)
        yield draft.write(GROUP_COHESION, key | _by_group(members, scores, names), layer)
        each = {name: getattr(scores, name) for name in ("cohesion", "separation", "silhouette")}
        each |= {"token_id": members.rows, "name": names.take(members.groups), "loo_silhouette": scores.loo}
        yield draft.write(GROUP_SILHOUETTES, key | each | {"nearest": names.take(scores.nearest)}, layer)


def _figure(name: str, sums: Floats) -> Any:
    """`sums` has the MEASURES along its first axis."""
    return ratio(*(sums[MEASURES.index(one)] for one in _FIGURES[name]))


def _metrics(members: Members, scores: Scores, null: Floats, seed: int) -> list[Metric]:
    alone = len(np.unique(members.groups[np.isnan(scores.loo)]))
    groups, buckets = members.groups.max() + 1, sums_by(members.draws % BUCKETS, scores.measures, BUCKETS)
    metrics = [Metric("words", len(members)), Metric("groups", groups), Metric("groups_of_one", alone)]
    for name in _FIGURES if alone < groups else ():  # otherwise each word is its own centroid
        figure = partial(_figure, name)
        value, draws = figure(buckets.sum(axis=0)), figure(null.T)
        metrics += [
            Metric(name, value, bootstrap(buckets, figure, seed)),
            Metric(f"null_{name}", draws.mean(), (draws.min(), draws.max())),
            Metric(f"excess_{name}", value - draws.mean()),
        ]
    return metrics


def _by_group(members: Members, scores: Scores, names: Any) -> dict[str, Any]:
    sums = sums_by(members.groups, scores.measures, len(names)).T
    votes = sparse.csr_array((np.ones(len(members)), (members.groups, scores.nearest)), (len(names),) * 2)
    means = {
        name: _figure(name, sums) for name in ("mean_silhouette", "negative_share", "loo_mean_silhouette")
    }
    return {"name": names, "words": sums[0].astype(np.int64), "nearest": names.take(votes.argmax(1)), **means}


def _notes(run: StoredRun, grouping: Grouping, found: Grouped) -> Iterator[str]:
    about = f"Cohesion by {grouping.name}"
    if found.sampled:
        drawn = len(found.members) + found.ungrouped
        yield f"{about} is of a random sample of {drawn:,} words. --sample sets its size."
    if found.ungrouped:
        yield f"{about} leaves out {counted(found.ungrouped, 'word')} without a group."
    if reads_labels(grouping.sql):
        yield (
            f"{about} counts spread labels, which are the model's, and cohere by the way they were made. "
            "--where \"label_source = 'given'\" leaves them out."
        )
    if run.text_in_sink:
        yield f"{about} leaves out each input's first word, which is at the decoder's first position."

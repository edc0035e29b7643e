"""Clusters a word's occurrences: fitted on a sample, then every one is assigned."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ...query.numerics import unit
from ...query.old_selection import Selection
from ...query.repeats import save_repeats
from ...store.header import digest
from ...store.layout import Store
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...wording import counted
from ..contract import Step
from ..groupings import Grouping, check_grouping, find_grouping, label_needs
from ..occurrences import Occurrences, coverage_notes, find_occurrences, run_key, run_spelling
from ..space import Space, space_of
from . import SensesOptions
from .clustering import POINTS_A_CLUSTER, STABLE, Clusters, Floats, Labels, explained_share, fit_clusters
from .shares import share_rows
from .stored import RESULT_PREFIX, word_results
from .tables import SENSE_CLUSTERS, SENSE_SHARES, SENSE_WORDS, SENSES

FITTED = 1000
_FOLLOWS = 1 / 3
# The cosine of one input's vector with itself, encoded in another batch, is above this.
_SAME = 0.9999


def steps(run: StoredRun, options: SensesOptions) -> Iterator[Step]:
    """A result for each word and layer, so that they accumulate."""
    layer, by = (
        run.stored_layer(options.layer),
        tuple(dict.fromkeys(find_grouping(run, one) for one in options.by)),
    )
    for grouping in by:
        check_grouping(run, Selection(pool=run.usual_pool), grouping)
    needs = label_needs(run, *(one.sql for one in by))
    # A word keeps the name that it was first clustered under, so that it has one result however it is spelt.
    earlier = [one.options["word"] for one in word_results(run.results())]
    names: dict[str, str] = {}
    for name in (*earlier, *(run_spelling(run, word) for word in options.words)):
        names.setdefault(run_key(run, name), name)
    found = {names[run_key(run, word)]: find_occurrences(run, word) for word in options.words}
    chosen: dict[str, object] = {
        "clusters": options.clusters,
        "seed": options.seed,
        "by": [one.name for one in by],
    }
    chosen["space"], space = options.space, cache(partial(space_of, run, layer, options.space))
    save_repeats(run)
    for word, occurrences in found.items():
        key = {"layer": layer, "word": word}
        compute = partial(_write, run, word, layer, occurrences, by, space, options)
        yield Step(
            f"{RESULT_PREFIX}{digest(key)[:16]}",
            f"senses of {word}",
            key | chosen,
            compute,
            needs,
            asked=replace(options, words=[word]),
        )


def _write(
    run: StoredRun,
    word: str,
    layer: int,
    found: Occurrences,
    by: tuple[Grouping, ...],
    space: Callable[[], Space],
    options: SensesOptions,
    draft: Draft,
) -> list[Part]:
    sample = found[np.sort(np.random.default_rng(options.seed).permutation(len(found))[:FITTED])]
    vectors = _without_repeats(unit(space()(sample.vectors(run, layer))))
    clusters = fit_clusters(vectors, options.clusters, options.seed)
    placed = found.map_blocks("assign senses", run, partial(_place, run, layer, space(), clusters))
    labels, distances, points = map(np.concatenate, zip(*placed, strict=True))
    sizes = np.bincount(labels, minlength=len(clusters.centres))
    order = np.argsort(-sizes, kind="stable")
    senses = np.argsort(order)[labels] + 1
    segments, positions = (run.column(name).gather(found.rows) for name in ("segment", "position"))
    figures = {
        "occurrences": len(found),
        "fitted": len(vectors),
        "clusters": len(order),
        "silhouette": clusters.silhouette,
        "null_silhouette": clusters.null_silhouette,
        "segment_share": explained_share(segments.astype(np.float64), labels),
        "position_share": explained_share(np.log1p(positions), labels),
        "map_share": clusters.map_share,
        "space": options.space,
    }
    key, stability = {"layer": layer, "word": word}, clusters.stability[order]
    each_cluster = {"sense": np.arange(len(order)) + 1, "size": sizes[order], "stability": stability}
    each_one = {"sense": senses, "token_id": found.rows, "word_start": found.starts, "word_end": found.ends}
    shares = [key | row for grouping in by for row in share_rows(run, word, grouping, senses)]
    draft.notes.extend(coverage_notes(run, [word]))
    draft.notes.extend(_evidence(word, figures, options.clusters) + _doubts(word, figures, stability))
    return [
        draft.write(SENSES, key | each_one | {"distance": distances, "x": points[:, 0], "y": points[:, 1]}),
        draft.write(SENSE_CLUSTERS, key | each_cluster | {"share": sizes[order] / len(found)}),
        draft.write(SENSE_WORDS, [key | figures]),
        draft.write(SENSE_SHARES, shares),
    ]


def _without_repeats(vectors: Floats) -> Floats:
    """A sentence that a corpus repeats would otherwise be a perfect cluster."""
    distinct: Floats = vectors[~np.tril(vectors @ vectors.T > _SAME, -1).any(axis=1)]
    return distinct


def _place(
    store: Store, layer: int, space: Space, clusters: Clusters, block: Occurrences
) -> tuple[Labels, Floats, Floats]:
    points = clusters.project(unit(space(block.vectors(store, layer))))
    return *clusters.assign(points), points[:, :2].copy()


def _evidence(word: str, figures: dict[str, Any], asked: int | None) -> list[str]:
    notes, silhouette, null = [], figures["silhouette"], figures["null_silhouette"]
    if asked and figures["clusters"] < asked:
        notes.append(f"{word!r} has too few distinct vectors for {asked} clusters.")
    elif not asked and figures["fitted"] < 2 * POINTS_A_CLUSTER:
        notes.append(
            f"{word!r} has {counted(figures['fitted'], 'distinct vector')}: too few to look for clusters, "
            f"which takes {2 * POINTS_A_CLUSTER}."
        )
    if silhouette <= null:
        notes.append(
            f"There is no evidence for {'these clusters' if asked else 'more than one cluster'} of {word!r}: "
            f"the silhouette is {silhouette:.3f}, and a single cloud of the same shape reaches {null:.3f}."
            + ("" if asked else " --clusters N splits it anyway.")
        )
    elif figures["clusters"] == 1 and silhouette > null:
        notes.append(
            f"There is no evidence for more than one cluster of {word!r}: it is no plain cloud, but no split "
            "of it is stable under resampling. --clusters N splits it anyway."
        )
    return notes


def _doubts(word: str, figures: dict[str, Any], stability: Floats) -> list[str]:
    remedies = {"segment": "Embed with --inputs single to rule that out.", "position": "Try another --layer."}
    notes = [
        f"Warning: the clusters of {word!r} follow {name} (they explain {share:.0%} of its variance), "
        f"so they may not be senses. {remedy}"
        for name, remedy in remedies.items()
        if (share := figures[f"{name}_share"]) >= _FOLLOWS
    ]
    if unstable := [str(at + 1) for at in np.flatnonzero(stability < STABLE)]:
        notes.append(
            f"Warning: these clusters of {word!r} are unstable under resampling: {', '.join(unstable)}."
        )
    return notes

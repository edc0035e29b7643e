"""The results of `cohesion`: one for each grouping and selection of uses, so that they stand side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...compute.cluster import current_cluster
from ...errors import InputError
from ...query.bins import Bins
from ...query.columns import Grouping
from ...query.finding import (
    coverage_notes,
    find_studied,
    groupings_of,
    named_words,
    refuse_absent,
    selection_of,
    settings_of,
)
from ...query.groups import Groups, groups_of
from ...query.numerics import Floats, Integers, sums_by
from ...query.occurrences import Occurrences
from ...query.repeats import copies_at, save_repeats
from ...query.request import SPELLING
from ...query.space import space_settings, word_space
from ...query.units import resampled_fields, resampling_for
from ...report.verdicts import LEAST_UNITS
from ...store.header import digest
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...wording import counted
from ..contract import Needs, Step
from ..intervals import BUCKETS, bootstrapped, null_range
from ..summary import Metric
from . import GROUP_COHESION, GROUP_SILHOUETTES, GROUP_SUMMARY, RESULT_PREFIX, CohesionOptions
from .partition import NULL_USES, Partition, layout_of, null_sums, observed_distances, p_value
from .permutation import CohesionTest
from .silhouettes import Scores, figure, sum_of

MOST_GROUPS = 200_000
_FIGURES = ("mean_silhouette", "negative_share", "loo_mean_silhouette", "loo_negative_share")


def steps(run: StoredRun, options: CohesionOptions) -> Iterator[Step]:
    uses = find_studied(run, options.words, options)
    refuse_absent(uses)
    groupings = groupings_of(uses, replace(options, by=options.by or (SPELLING,)))
    save_repeats(run)
    space = space_settings(run, options)
    layer = space.pop("layer")
    controls = [uses.grouping(name, "--control") for name in options.control]
    read = [*controls, *resampled_fields(uses, options.resample)]
    study = _Study(uses, list(run.layers) if options.all_layers else [layer], controls, options)
    settings = settings_of(uses) | space
    settings |= {name: getattr(options, name) for name in ("null_draws", "permutations", "sample", "seed")}
    settings |= {"resample": options.resample, "control": [control.name for control in controls]}
    settings |= {"words": named_words(uses), "layers": study.layers}
    for grouping, bins in groupings.items():
        key = {"grouped_by": grouping.name, "selection": selection_of(uses)}
        asked = replace(options, by=[grouping.name], bins=options.bins if bins else None)
        yield Step(
            f"{RESULT_PREFIX}{digest(key)[:16]}",
            f"cohesion by {grouping.name}",
            key | settings | {"bins": asked.bins},
            partial(study.write, grouping, bins),
            Needs(tables=uses.results_read(grouping, *read)),
            asked=asked,
        )


@dataclass(frozen=True)
class _Study:
    """The uses and layers that all the groupings of one call share."""

    uses: Occurrences
    layers: list[int]
    controls: list[Grouping]
    options: CohesionOptions

    @cached_property
    def sample(self) -> Occurrences:
        return self.uses.sample(self.options.sample, self.options.seed)

    @property
    def is_sampled(self) -> bool:
        return len(self.sample) == self.options.sample < len(self.uses)

    def write(self, grouping: Grouping, bins: Bins | None, draft: Draft) -> Iterator[Part]:
        """Score one grouping in each layer, and write its three tables."""
        options = self.options
        groups = groups_of(self.sample, grouping, bins)
        self._check_count(groups)
        resampling = resampling_for(groups, options.resample, self.controls)
        draft.notes.extend([*self._notes(groups), *resampling.notes])
        uses = self.sample[groups.codes >= 0]
        layout = layout_of(uses, groups.codes[groups.codes >= 0], resampling, self.controls, self.is_sampled)
        partition = Partition.of(uses, layout, resampling.name, options.seed)
        shuffle = partition.shuffle
        test = CohesionTest.of(shuffle, options.seed)
        self._expect_work(len(uses), len(groups))
        names = pa.array(groups.names, pa.string())
        resampled = resampling.of(uses)
        if resampled.max() + 1 < LEAST_UNITS:
            # Groups that vary within a few books are a finding about those books, whose inputs are drawn.
            within = test.possible and shuffle.name in ("passages", "words")
            resampled = copies_at(uses.run, uses["token_id"]).first_input_id if within else 0 * resampled
        for layer in self.layers:
            space = word_space(uses.run, layer, options.pool, options.space)
            distances = observed_distances(uses, partition, space)
            scores = partition.scores(distances)
            null = null_sums(uses, partition, space, options.null_draws, options.seed)
            metrics = _metrics(partition.groups, scores, resampled, null, options.seed)
            p = p_value(uses, shuffle, test, space, options.permutations, options.seed)
            metrics += [Metric("tested_units", len(test.bundles)), Metric("p_value", p)]

            key = {"layer": layer, "grouped_by": grouping.name, "selection": selection_of(self.uses)}
            setting = key | space.settings | {"unit": uses.request.unit, "shuffled": shuffle.name}
            yield draft.write(GROUP_SUMMARY, [setting | metric.row for metric in metrics], layer)
            by_group = _by_group(partition.groups, scores, distances.nearest, names)
            yield draft.write(GROUP_COHESION, key | by_group, layer)
            by_use = scores._asdict() | {
                "token_id": uses["token_id"],
                "name": names.take(partition.groups),
                "nearest": names.take(distances.nearest),
            }
            yield draft.write(GROUP_SILHOUETTES, key | by_use, layer)

    def _check_count(self, groups: Groups[Occurrences]) -> None:
        if 2 <= len(groups) <= MOST_GROUPS:
            return
        among = " among the uses selected" if selection_of(self.uses) else ""
        one_word = len(named_words(self.uses)) == 1
        remedy = " Name a second word, or give --by." if one_word and not self.options.by else ""
        raise InputError(
            f"--by {groups.grouping.name!r} gives {counted(len(groups), 'group')}{among} in "
            f"{self.uses.run.location}. Cohesion takes from 2 to {MOST_GROUPS:,}.{remedy}"
        )

    def _expect_work(self, uses: int, groups: int) -> None:
        """Tell the cluster how large the job is, so that it can choose its size."""
        cluster = current_cluster()
        dim = self.uses.run.header.dim
        draws = self.options.null_draws
        cluster.expect_holding(20 * groups * dim)
        cluster.expect_reading(len(self.layers) * dim * uses * (draws + 3))
        cluster.expect_products(2 * len(self.layers) * dim * groups * (uses + draws * min(uses, NULL_USES)))

    def _notes(self, groups: Groups[Occurrences]) -> Iterator[str]:
        about = f"Cohesion by {groups.grouping.name}"
        yield from coverage_notes(self.uses)
        if self.is_sampled:
            yield f"{about} is of a random sample of {len(self.sample):,} words. --sample sets its size."
        if groups.missing:
            yield f"{about} leaves out {counted(groups.missing, 'word')} without a group."
        read = self.uses.request.columns.results_read(groups.grouping.sql)
        if any(name == "label" for table in read for name, _ in table.offers):
            yield (
                f"{about} counts spread labels, which are the model's, and cohere by the way they were made. "
                "--where \"label_source = 'given'\" leaves them out."
            )
        if self.uses.run.text_in_sink:
            text = self.uses.run.opening_text
            yield f"{about} leaves out each {text}'s first word, which is at the decoder's first position."


def _metrics(groups: Integers, scores: Scores, resampled: Integers, null: Floats, seed: int) -> list[Metric]:
    """Return the rows of `group_summary`. Uses with the same `resampled` stay together in the bootstrap."""
    group_count = groups.max() + 1
    groups_of_one = len(np.unique(groups[np.isnan(scores.loo_silhouette)]))
    metrics = [
        Metric("words", len(groups)),
        Metric("groups", group_count),
        Metric("groups_of_one", groups_of_one),
    ]
    if groups_of_one == group_count:  # each use is its own centroid, and scores 1 whatever the model does
        return metrics
    by_bucket = sums_by(resampled % BUCKETS, scores.measures(), BUCKETS)
    for name in _FIGURES:
        observed = bootstrapped(name, by_bucket, partial(figure, name), seed)
        chance = null_range(f"null_{name}", figure(name, null))
        metrics += [observed, chance, Metric(f"excess_{name}", observed.value - chance.value)]
    return metrics


def _by_group(groups: Integers, scores: Scores, nearest: Integers, names: pa.Array) -> dict[str, Any]:
    """Return the columns of `group_cohesion`."""
    sums = sums_by(groups, scores.measures(), len(names)).T
    votes = sparse.csr_array((np.ones(len(groups)), (groups, nearest)), (len(names), len(names)))
    return {
        "name": names,
        "words": sum_of("members", sums).astype(np.int64),
        **{name: figure(name, sums) for name in ("mean_silhouette", "negative_share", "loo_mean_silhouette")},
        "nearest": names.take(votes.argmax(1)),
    }

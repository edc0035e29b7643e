"""The centroids and the three experiments, in two passes over each layer.

The first gives the centroids and the segments' moments, and the second the silhouettes and the cosines. A
result whose partner was current makes its pass alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import nan
from typing import Any

from ...compute.cluster import current_cluster
from ...query.repeats import census
from ...query.scan import Block, scan, together
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...store.schema import Table
from ...store.word_types import read_types
from ..centroids.first_pass import Pass, first_pass
from ..centroids.tables import CENTROIDS
from ..centroids.type_sums import SegmentMoments, join_moments
from ..cosines.tables import COSINE_HISTOGRAM, COSINE_P_VALUES, SINGLE_COSINE_HISTOGRAM
from ..cosines.tally import CosineTally, tally_cosines
from ..segments.effect import SegmentEffect
from ..space import RAW, space_of
from ..summary import SUMMARY, Metric, of_one_input, summary_rows
from ..type_cohesion.metrics import cohesion_metrics, cohesion_tables
from ..type_cohesion.silhouettes import tally_silhouettes
from . import AnalyzeOptions


@dataclass(frozen=True)
class Experiments:
    run: StoredRun
    options: AnalyzeOptions
    _moments: dict[int, SegmentMoments] = field(default_factory=dict)
    _cosines: dict[int, CosineTally] = field(default_factory=dict)

    def centroids(self, draft: Draft) -> Iterator[Part]:
        types = read_types(self.run)
        for layer in self.run.layers:
            moments = []
            for found, moment in first_pass(self._pass(layer)):
                moments.append(moment)
                columns = {"layer": layer, "type_id": found.ids, "type": types.names_of(found.ids)}
                columns |= {"count": found.counts, "centroid": found.vectors}
                yield draft.write(CENTROIDS, columns, f"{layer}-{found.ids[0]}")
            self._moments[layer] = join_moments(moments)

    def segments(self, draft: Draft) -> Iterator[Part]:
        for layer in self.run.layers:
            moments = self._moments.pop(layer, None)
            effect = SegmentEffect(moments or join_moments([one for _, one in first_pass(self._pass(layer))]))
            metrics = effect.metrics(self.options.seed)
            if census(self.run).pair_units < 2 or len(effect.both) < 2:
                metrics = of_one_input(metrics)
            yield from _written(draft, layer, effect.tables(read_types(self.run)), metrics)

    def cohesion(self, draft: Draft) -> Iterator[Part]:
        types, header, cluster = read_types(self.run), self.run.header, current_cluster()
        cluster.expect_products(2 * header.tokens * len(types.ids) * header.dim * len(header.layers))
        silhouettes = partial(
            tally_silhouettes, draft, self.run.contents().parts(CENTROIDS.name), cluster.device
        )
        for layer in self.run.layers:
            if (self.options.keep_special | ~types.special).sum() < 2:  # nothing to be separated from
                yield from _written(draft, layer, {}, [Metric("tokens", 0), Metric("mean_silhouette", nan)])
                continue
            also = [] if "cosines" in (self.options.skip or ()) else [self._cosines_in(layer)]
            name = f"silhouettes of layer {layer}"
            tally, *cosines = scan(name, self.run, layer, together(silhouettes, *also), on_device=True)
            self._cosines.update(zip([layer], cosines, strict=False))
            yield from tally.rows.parts
            metrics = cohesion_metrics(tally, self.options.seed)
            yield from _written(draft, layer, cohesion_tables(tally, types), metrics)

    def cosines(self, draft: Draft) -> Iterator[Part]:
        seed = self.options.seed
        for layer in self.run.layers:
            tally = self._cosines.pop(layer, None) or scan(
                f"cosines of layer {layer}", self.run, layer, self._cosines_in(layer)
            )
            tables = {
                COSINE_HISTOGRAM: tally.histogram_columns(),
                SINGLE_COSINE_HISTOGRAM: tally.single_histogram_columns(),
                COSINE_P_VALUES: {"method": "bert", **tally.p_value_columns(seed)},
            }
            metrics = tally.metrics(seed) + tally.single_metrics(seed)
            yield from _written(draft, layer, tables, metrics, self.options.space)

    def _cosines_in(self, layer: int) -> Callable[[Block], CosineTally]:
        return partial(tally_cosines, vectors=space_of(self.run, layer, self.options.space).of_block)

    def _pass(self, layer: int) -> Pass:
        return Pass(self.run, layer, self.options.keep_special, self.options.null_draws, self.options.seed)


def _written(
    draft: Draft, layer: int, tables: dict[Table, dict[str, Any]], metrics: list[Metric], space: str = RAW
) -> list[Part]:
    """An experiment is named as its result is."""
    parts = [draft.write(table, {"layer": layer, **columns}, layer) for table, columns in tables.items()]
    return [
        *parts,
        draft.write(SUMMARY, summary_rows(draft.run, layer, draft.name, metrics, space=space), layer),
    ]

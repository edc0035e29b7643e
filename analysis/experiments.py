"""The three experiments of Mickus et al. on one layer."""

from typing import Any

from ..store.manifests import Part
from ..store.results import Draft
from ..store.schema import Table
from ..store.schema.analysis import COSINE_HISTOGRAM, COSINE_P_VALUES, SUMMARY
from .cohesion import cohesion_metrics, cohesion_tables
from .cosines import tally_cosines
from .mapper import Mapper
from .metrics import Metric, summary_rows
from .moments import first_pass
from .options import AnalysisOptions
from .segments import SegmentEffect
from .silhouettes import second_pass
from .word_types import read_types


def analyze_layer(
    draft: Draft, layer: int, options: AnalysisOptions, device: str, mapper: Mapper
) -> list[Part]:
    """Write a layer's tables into the draft."""
    store, seed = draft.run, options.seed
    types = read_types(store)
    parts, moments = first_pass(draft, layer, options, mapper)
    effect = SegmentEffect(moments)
    tables: dict[Table, dict[str, Any]] = effect.tables(types)

    cosines = tally_cosines(store, store.vectors(layer).read, mapper, f"cosines of layer {layer}")
    tables[COSINE_HISTOGRAM] = cosines.histogram_columns()
    tables[COSINE_P_VALUES] = {"method": "bert", **cosines.p_value_columns(seed)}

    cohesion = [Metric("tokens", 0)]  # a lone type has nothing to be separated from
    if len(moments.type_ids) > 1:
        tally = second_pass(draft, layer, tuple(parts), device, mapper)
        parts += tally.parts
        tables |= cohesion_tables(tally, moments.type_ids, types)
        cohesion = cohesion_metrics(store.location, tally, seed)

    experiments = {"cohesion": cohesion, "segments": effect.metrics(seed), "cosines": cosines.metrics(seed)}
    summary = [
        row for name, metrics in experiments.items() for row in summary_rows(store, layer, name, metrics)
    ]
    parts += [draft.write(table, {"layer": layer, **columns}, layer) for table, columns in tables.items()]
    return [*parts, draft.write(SUMMARY, summary, layer)]

"""Both runs' main figures. The geometry is measured here, and the rest is what `analyze` stored."""

from typing import Any

from ...store.run import StoredRun
from ...store.schema import Table
from ..analyze.tables import COSINE_HISTOGRAM, SEGMENT_DIRECTION, TYPE_COHESION
from ..geometry import GeometryOptions
from ..geometry.steps import geometry_of

# An experiment, a metric and a space.
Figures = dict[tuple[str, str, str], float]

GEOMETRY = (
    *("anisotropy", "self_similarity", "adjusted_self_similarity"),
    *("intra_sentence", "adjusted_intra_sentence", "isoscore", "mean_norm"),
)
STORED = {
    "cohesion": ("mean_silhouette", "loo_mean_silhouette", "negative_token_share"),
    "segments": ("cohens_d",),
    "cosines": ("mean_first", "mean_second", "mean_single"),
}
_SUMMARY = """
    SELECT experiment, metric, coalesce(space, 'raw') AS space, value FROM summary
    WHERE layer = $layer AND value NOT NULL ORDER BY ALL
"""


def measured_figures(run: StoredRun, space: str) -> Figures:
    metrics = geometry_of(run, run.layers[-1], GeometryOptions(space=space)).metrics()  # type: ignore[arg-type]
    return {("geometry", one.name, space): float(one.value) for one in metrics if one.name in GEOMETRY}


def stored_figures(run: StoredRun) -> Figures:
    return {
        (row["experiment"], row["metric"], row["space"]): row["value"]
        for row in run.database.rows(_SUMMARY, {"layer": run.layers[-1]})
        if row["metric"] in STORED.get(row["experiment"], ())
    }


def stored_in(run: StoredRun) -> tuple[Table, ...]:
    """A table of each result that the stored figures come from."""
    contents = run.contents()
    return tuple(
        one for one in (TYPE_COHESION, SEGMENT_DIRECTION, COSINE_HISTOGRAM) if contents.holder(one.name)
    )


def side_by_side(ours: Figures, theirs: Figures) -> list[dict[str, Any]]:
    return [
        dict(zip(("experiment", "metric", "space"), key, strict=True))
        | {"value": ours.get(key), "other_value": theirs.get(key)}
        for key in ours | theirs
    ]

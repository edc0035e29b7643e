"""Silhouettes for any grouping of whole words. `type_cohesion` has those by word piece."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from ...errors import InputError
from ...options import Option, Seed
from ...store.schema import FIGURE, LAYER, SPACE, Column, Table
from ..contract import Analysis, AnalysisOptions, PoolName, SpaceName, Unit, Where


@dataclass(frozen=True, kw_only=True)
class CohesionOptions(AnalysisOptions):
    """Measure how well words cluster by lemma, part of speech or any other grouping, against chance.

    A word's silhouette is above 0 if it lies nearer to its own group's centre than to any other's. Few
    large groups and many small ones score differently by chance, so the groups are also shuffled.

    >>> groups = run.cohesion(by="word").table("group_cohesion")
    >>> "bank" in set(groups.name)
    True
    """

    by: Annotated[
        Sequence[str],
        Option(
            "`word`, `lemma`, `pos`, `label`, `document`, a metadata field, or a SQL expression.", "GROUPING"
        ),
    ] = ("word",)
    where: Where = None
    unit: Unit = None
    layer: Annotated[int | None, Option("The layer; by default every one stored.")] = None
    pool: PoolName = None
    space: SpaceName = "raw"
    null_draws: Annotated[int, Option("How often the groups are shuffled.", least=2, most=1000)] = 10
    sample: Annotated[int, Option("Of more words than this, so many are drawn at random.", least=2)] = (
        2_000_000
    )
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.by:
            raise InputError("cohesion needs a grouping: give --by.")


_KEY = (
    LAYER,
    Column("grouped_by", "VARCHAR", "the `--by`"),
    Column("selection", "VARCHAR", "the `--where`; NULL without one"),
)

GROUP_SUMMARY = Table(
    "group_summary",
    "a figure of a grouping",
    (
        *_KEY,
        *FIGURE,
        Column("unit", "VARCHAR", "`words` or `targets`"),
        Column("shuffled", "VARCHAR", "what the null shuffles: `documents`, `sentences` or `words`"),
        Column("pool", "VARCHAR", "`mean`, `first` or `last`"),
        SPACE,
    ),
)
GROUP_COHESION = Table(
    "group_cohesion",
    "a group of words",
    (
        *_KEY,
        Column("name", "VARCHAR", "the group"),
        Column("words", "BIGINT", "its words"),
        Column("mean_silhouette", "DOUBLE", "their mean silhouette"),
        Column("negative_share", "DOUBLE", "the share of them with a silhouette below 0"),
        Column("loo_mean_silhouette", "DOUBLE", "their mean leave-one-out silhouette"),
        Column("nearest", "VARCHAR", "the other group that is nearest to most of them"),
    ),
)
GROUP_SILHOUETTES = Table(
    "group_silhouettes",
    "a word in a grouping",
    (
        *_KEY,
        Column("token_id", "BIGINT", "its first piece"),
        Column("name", "VARCHAR", "its group"),
        Column("cohesion", "DOUBLE", "Euclidean distance to its group's centroid"),
        Column("separation", "DOUBLE", "to the nearest other centroid"),
        Column("silhouette", "DOUBLE", "(separation - cohesion) / the larger of the two"),
        Column("nearest", "VARCHAR", "whose centroid that is"),
        Column("loo_silhouette", "DOUBLE", "with it and its copies left out of its centroid, if any is left"),
    ),
)

TABLES = (GROUP_SUMMARY, GROUP_COHESION, GROUP_SILHOUETTES)
# So begins the name of a grouping's result.
RESULT_PREFIX = "groups_"

ANALYSIS = Analysis(__name__, CohesionOptions, TABLES, writes_report=True)

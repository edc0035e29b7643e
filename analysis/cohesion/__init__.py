"""Silhouettes for any grouping of whole words. `type_cohesion` has those by word piece."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from ...errors import InputError
from ...options import Option, Seed
from ..contract import Analysis, AnalysisOptions, PoolName, SpaceName, Unit, Where
from .tables import TABLES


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


ANALYSIS = Analysis(__name__, CohesionOptions, TABLES, writes_report=True)

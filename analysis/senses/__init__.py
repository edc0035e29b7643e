"""Clusters of a word's occurrences."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from ...errors import InputError
from ...options import Option, Seed
from ..contract import Analysis, AnalysisOptions, Layer, SpaceName
from .tables import TABLES


@dataclass(frozen=True, kw_only=True)
class SensesOptions(AnalysisOptions):
    """Cluster a word's occurrences, and show the clusters by metadata field.

    A cluster is a usage that the model tells apart. The table `senses` has each occurrence's cluster.

    >>> result = run.senses("bank", clusters=2)
    >>> result.table("sense_clusters").sense.tolist()
    [1, 2]
    """

    words: Annotated[Sequence[str], Option("Whole words, of any number of pieces.", "WORD")] = field(
        kw_only=False
    )
    by: Annotated[
        Sequence[str],
        Option(
            "A metadata field, `document`, `pos`, `label`, or some to cross, such as year,genre.", "FIELD"
        ),
    ] = ()
    clusters: Annotated[
        int | None, Option("How many; by default as many as the data support, up to 8.", least=1, most=50)
    ] = None
    layer: Layer = None
    space: SpaceName = "raw"
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.words:
            raise InputError("senses needs a WORD.")


ANALYSIS = Analysis(__name__, SensesOptions, TABLES, writes_report=True)

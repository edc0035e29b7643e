"""Clusters of a word's occurrences."""

from dataclasses import dataclass
from typing import Annotated

from ...errors import InputError
from ...options import Option, Seed
from ...query.options import WordOptions
from ..contract import Analysis, AnalysisOptions
from .tables import TABLES


@dataclass(frozen=True, kw_only=True)
class SensesOptions(WordOptions, AnalysisOptions):
    """Cluster a word's occurrences, and show the clusters in each group.

    A cluster is a usage that the model tells apart. The table `senses` has each occurrence's cluster.

    >>> result = run.senses("bank", clusters=2)
    >>> result.table("sense_clusters").sense.tolist()
    [1, 2]
    """

    clusters: Annotated[
        int | None, Option("How many; by default as many as the data support, up to 8.", least=1, most=50)
    ] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.words:
            raise InputError("senses needs a WORD.")


ANALYSIS = Analysis(__name__, SensesOptions, TABLES, writes_report=True)

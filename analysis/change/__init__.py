"""Which words differ between periods, genres or authors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from ...options import Option, Seed
from ..contract import Analysis, AnalysisOptions, Key, PoolName, SpaceName, Unit, Where
from .tables import TABLES


@dataclass(frozen=True, kw_only=True)
class ChangeOptions(AnalysisOptions):
    """Rank words by how much their use differs between periods, genres or other groups, and show how.

    Each score has an interval, a permutation test over documents and a q-value. For the words at the top
    there are typical sentences, nearest words and the shares of their senses in each group.

    >>> result = run.change("the", by="sentence_id < 30")
    >>> sorted(result.table("change").method)
    ['apd', 'jsd', 'prt', 'shift']
    """

    words: Annotated[Sequence[str], Option("By default, every word with enough uses.", "WORD")] = field(
        default=(), kw_only=False
    )
    by: Annotated[str, Option("A metadata field, `document`, `label`, or a SQL expression.", "GROUPING")]
    bins: Annotated[
        int | str | Sequence[float] | None,
        Option(
            "For numbers or dates: so many equal stretches, or where new ones begin, as in 1700,1800.", "BINS"
        ),
    ] = None
    min_count: Annotated[
        int | None, Option("Uses that a word needs in a group; by default 20, or 5 if it is named.", least=2)
    ] = None
    key: Key = None
    unit: Unit = None
    where: Where = None
    layer: Annotated[
        int | None, Option("The layer; by default the stored one nearest to three quarters of the depth.")
    ] = None
    pool: PoolName = None
    space: SpaceName = "standardized"
    permutations: Annotated[
        int,
        Option("At least so many, and more for promising words. 0 leaves the test out.", least=0, most=10**6),
    ] = 999
    resample: Annotated[
        Literal["documents", "sentences"] | None,
        Option("What tests and intervals move whole; by default documents, if both groups have four."),
    ] = None
    show: Annotated[int, Option("How many of the top words get a closer look.", least=0, most=100)] = 10
    sample: Annotated[
        int, Option("Of a word with more uses in a group, about so many are drawn at random.", least=100)
    ] = 5000
    seed: Seed = 0


ANALYSIS = Analysis(__name__, ChangeOptions, TABLES, writes_report=True)

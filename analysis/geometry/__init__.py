"""The shape of each layer's space."""

from dataclasses import dataclass
from typing import Annotated

from ...options import Option
from ..contract import Analysis, AnalysisOptions, SpaceName
from .tables import TABLES


@dataclass(frozen=True, kw_only=True)
class GeometryOptions(AnalysisOptions):
    """Measure every stored layer's anisotropy, self-similarity, IsoScore and dominant dimensions.

    These say how alike any two tokens are, how much a word's vector depends on its context, and how many
    dimensions the vectors really use. They are exact: no pair of tokens is sampled.

    >>> figures = run.geometry().table("geometry")
    >>> {"anisotropy", "self_similarity", "isoscore"} <= set(figures.metric)
    True
    """

    min_count: Annotated[int, Option("Tokens that a type needs for its self-similarity.", least=2)] = 5
    space: SpaceName = "raw"
    keep_first: Annotated[
        bool, Option("Keep the pieces at a decoder's first position, in a run without a start token.")
    ] = False


ANALYSIS = Analysis(__name__, GeometryOptions, TABLES)

"""Nearest neighbours: a question that is answered at once, and stores nothing."""

from dataclasses import dataclass, field
from typing import Annotated

from ...compute.options import ComputeOptions
from ...errors import InputError
from ...options import Option
from ..contract import Layer, SpaceName


@dataclass(frozen=True, kw_only=True)
class NeighborOptions(ComputeOptions):
    """List the types nearest to a word, or the tokens nearest to one occurrence."""

    word: Annotated[str | None, Option("A whole word, of any number of pieces.")] = field(
        default=None, kw_only=False
    )
    token: Annotated[
        int | None, Option("Search from this token_id, or from the word that holds it.", "ID")
    ] = None
    top: Annotated[int, Option("How many to list.", least=1)] = 10
    layer: Layer = None
    space: SpaceName = "raw"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.word is None and self.token is None:
            raise InputError("neighbors needs a WORD, or --token.")
